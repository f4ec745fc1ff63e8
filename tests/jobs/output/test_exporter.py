import io
import os
import resource
import signal
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from speechqueue.domain.errors import ExportError, InputError
from speechqueue.domain.jobs import Book
from speechqueue.jobs.output.exporter import Exporter
from speechqueue.jobs.output.names import find_collisions
from speechqueue.jobs.output.options import FolderOptions
from speechqueue.jobs.output.results import write_csv
from speechqueue.storage.reports.results import COLUMNS
from support.exports import export, listing, results
from support.files import decoded, picture, piece, probe, track, voiced

HELLO = track(piece(voiced(0.5)))


def test_ids_become_paths(tmp_path):
    ids = ["Sailor's Tale", "en/menu/1.5", "-é %d", "x" * 200]
    assert export(tmp_path, *(replace(HELLO, id=id) for id in ids)).written == 4
    assert listing(tmp_path) == sorted([*(f"{id}.wav" for id in ids), "results.csv"])


def test_results_give_the_path_of_each_file(tmp_path):
    rows = [{"id": "en/a"}, {"id": "-b"}, {"id": "failed"}]
    tracks = [replace(HELLO, id=row["id"]) for row in rows[:2]]
    exported = export(tmp_path, *tracks, rows=rows, format=["ulaw", "G722"], subtitles="srt")
    paths = [[row[c] for c in ("path", "path_g722", "path_srt")] for row in results(tmp_path)]
    assert paths == [
        ["en/a.ulaw", "en/a.g722", "en/a.srt"],
        ["./-b.ulaw", "./-b.g722", "./-b.srt"],
        ["", "", ""],
    ]
    assert sorted([*exported.files, "results.csv"]) == listing(tmp_path)
    assert (exported.written, exported.not_done, exported.is_complete) == (6, 1, False)


def test_each_of_several_formats_takes_the_options_that_it_has_a_use_for(tmp_path):
    options = {"sample_rate": 44_100, "bitrate": "128k", "chapter_pause": 1}
    export(tmp_path, HELLO, format=["wav", "mp3", "sln16", "m4b", "wav"], **options)
    assert listing(tmp_path) == ["a.mp3", "a.sln16", "a.wav", "batch.m4b", "results.csv"]
    streams = [probe(tmp_path / name)["streams"][0] for name in listing(tmp_path)[:4]]
    assert [each["sample_rate"] for each in streams] == ["44100", "16000", "44100", "44100"]
    assert streams[0]["bit_rate"] == "128000"
    with pytest.raises(InputError, match="ulaw cannot have a sample rate of 44100"):
        export(tmp_path, HELLO, format=["ulaw", "g722"], sample_rate=44_100)


def test_only_files_that_are_not_current_are_written_again(tmp_path):
    tracks = [replace(HELLO, id=id) for id in ("same", "changed", "deleted", "cut short")]
    export(tmp_path, *tracks)
    tracks[0] = replace(tracks[0], read=lambda: pytest.fail("a current file's audio was read"))
    tracks[1] = track(piece(voiced(0.6)), id="changed")
    (tmp_path / "deleted.wav").unlink()
    os.truncate(tmp_path / "cut short.wav", 100)
    again = export(tmp_path, *tracks)
    assert (again.written, again.skipped) == (3, 1)
    assert export(tmp_path, *tracks[1:], subtitles="srt").skipped == 3
    assert export(tmp_path, *tracks[1:], sample_rate=8000).skipped == 0


def test_a_killed_export_leaves_the_old_file_and_is_cleaned_up(tmp_path):
    export(tmp_path, HELLO)
    before = (tmp_path / "a.wav").read_bytes()
    script = """if True:
        import os, pathlib, sys
        from speechqueue.jobs.output.exporter import Book, Exporter, FolderOptions
        from speechqueue.domain.clips import Clip, Segment, Track
        def pieces():
            yield Segment("", ""), Clip(bytes(99_998), 8000)
            os.kill(os.getpid(), 9)
        exporter = Exporter(pathlib.Path(sys.argv[1]), FolderOptions(), "b", Book())
        exporter.add(Track("a", None, 8000, 99_999, "new", pieces))"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == -signal.SIGKILL
    assert (tmp_path / "a.wav").read_bytes() == before
    assert len(listing(tmp_path)) == 3
    assert export(tmp_path, HELLO).skipped == 1
    assert listing(tmp_path) == ["a.wav", "results.csv"]


def test_a_second_export_leaves_the_firsts_partial_file_alone(tmp_path):
    def pieces():
        export(tmp_path, replace(HELLO, id="b"), rows=rows)
        yield from HELLO.read()

    rows = [dict.fromkeys(COLUMNS)]
    export(tmp_path, replace(HELLO, read=pieces), rows=rows)
    assert listing(tmp_path) == ["a.wav", "b.wav", "results.csv"]


def test_links_never_lead_out_of_the_folder(tmp_path):
    out, outside = tmp_path / "out", tmp_path / "outside"
    out.mkdir()
    outside.mkdir()
    (outside / "kept").write_text("mine")
    (out / "away").symlink_to(outside)
    for name in ("a.wav", "results.csv", ".speechqueue-ledger"):
        (out / name).symlink_to(outside / "kept")
    export(out, HELLO, overwrite=True)
    with pytest.raises(ExportError, match="a link leads out"):
        export(out, replace(HELLO, id="away/deep/a"), overwrite=True)
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("kept", "mine")]


@pytest.mark.parametrize("format", ["wav", "flac", "m4b"])
def test_a_disk_that_takes_no_more_is_a_plain_error(tmp_path, format, capfd):
    exporter = Exporter(tmp_path, FolderOptions.from_values({"format": format}), "a", Book())
    long = track(piece(voiced(8)))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(ExportError, match=rf"cannot write .*a\.{format} \(File too large\)"):
            exporter.finish([long], [])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert listing(tmp_path) == []
    assert capfd.readouterr().err == ""


def test_a_folder_that_cannot_be_made_is_refused_at_once(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(InputError, match="a file has that name"):
        Exporter(tmp_path / "out", FolderOptions(), "b", Book())


def test_results_keep_users_text_as_text(tmp_path):
    moment = datetime(2026, 3, 4, 9, 5, tzinfo=UTC)
    rows = [
        {"id": "-a", "text": "=1+1", "snr_db": -3.5, "at": moment, "warnings": ["x", "y"]},
        {
            "id": "b",
            "text": 'é, "b"\n\0',
            "extra": {"id": " @x", "=n": ["é"], "t": "😀" * 20_000},
        },
    ]
    export(tmp_path, rows=rows)
    assert (tmp_path / "results.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    first, second = results(tmp_path)
    assert list(first) == ["id", "text", "snr_db", "at", "warnings", "path", "extra_id", "'=n", "t"]
    assert list(first.values()) == ["'-a", "'=1+1", "-3.5", moment.isoformat(), "x; y", *[""] * 4]
    assert list(second.values())[:-1] == ["b", 'é, "b"\n\ufffd', *[""] * 4, "' @x", '["é"]']
    assert second["t"] == "😀" * 16_383 + "…"


@pytest.mark.parametrize(
    "ids", [["Menu", "menu"], ["é/a", "e\u0301/A"], ["a", "A.wav/b"], ["Results.csv/a"]]
)
def test_ids_that_would_collide_are_caught(ids):
    (message,) = find_collisions(["other", *ids])
    assert all(repr(id) in message for id in ids)


def test_ids_that_only_look_alike_do_not_collide():
    assert find_collisions(["a", "a", "a/b", "A/c", "a.wav", "a.1/b", "e", "é"]) == []


@pytest.mark.parametrize("codec", ["png", "mjpeg"])
def test_an_audiobook_has_its_details_and_chapters_where_their_audio_is(tmp_path, codec):
    tracks = [
        track(piece(voiced(1.5)), id="1", title="Été; #1 = \\"),
        track(piece(voiced(2, 24_000, level=0.02)), id="2", rate=24_000),
        track(piece(voiced(1)), id="3", title="End"),
    ]
    book = Book("The Ferry", "Anonymous", picture(codec))
    options = {"format": "m4b", "chapter_pause": 1, "loudness": -20, "subtitles": "srt"}
    options["batch"] = "../my: book"
    assert export(tmp_path, *tracks, book=book, **options).warnings == []
    assert listing(tmp_path) == ["_my_ book.m4b", "_my_ book.srt", "results.csv"]
    path = tmp_path / "_my_ book.m4b"
    found = probe(path)
    assert [(c["tags"]["title"], float(c["start_time"])) for c in found["chapters"]] == [
        ("Été; #1 = \\", 0),
        ("2", 2.5),
        ("End", 5.5),
    ]
    assert found["format"]["tags"].items() >= {"title": "The Ferry", "artist": "Anonymous"}.items()
    assert [s["codec_name"] for s in found["streams"] if s["disposition"]["attached_pic"]] == [
        codec
    ]
    loud = np.flatnonzero(np.abs(decoded(path)) > 1000) / 24_000
    assert loud[1:][np.diff(loud) > 0.5] == pytest.approx([2.5, 5.5], abs=0.02)
    assert "00:00:05,500 --> 00:00:06,500" in path.with_suffix(".srt").read_text()
    assert export(tmp_path, *tracks, book=book, **options).written == 0
    assert export(tmp_path, *tracks, book=replace(book, cover=None), **options).written == 1


def test_an_audiobook_holds_more_than_255_chapters(tmp_path):
    export(tmp_path, *(track(piece(voiced(0.05)), id=str(n)) for n in range(300)), format="m4b")
    assert len(probe(tmp_path / "batch.m4b")["chapters"]) == 300


@pytest.mark.parametrize("cover", [b"<svg/>", b"\x89PNG cut short"])
def test_an_audiobook_says_what_it_lacks(tmp_path, cover):
    rows = [{"id": "a"}, {"id": "failed"}]
    exported = export(tmp_path, HELLO, rows=rows, batch="b", book=Book(cover=cover), format="m4b")
    assert exported.warnings == [
        "b: the cover is left out, because it is not a JPEG or PNG picture",
        "b: the book lacks 1 of 2 chapters, which are not done",
    ]


def test_a_table_with_no_rows_keeps_the_columns_that_it_is_given():
    write_csv([], table := io.StringIO(), ["id", "state", "extra"])
    assert table.getvalue() == '"id","state"\r\n'
