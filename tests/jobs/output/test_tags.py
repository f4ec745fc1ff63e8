"""A book's chapters carry its details, and other files carry none."""

from dataclasses import replace

import pytest

from speechqueue import InputError
from speechqueue.domain.jobs import Book
from speechqueue.jobs.inputs.reader import read_inputs
from speechqueue.jobs.output.audio.encoding import encode
from speechqueue.jobs.output.audio.formats import ExportOptions
from support.exports import export
from support.files import cover_of, decoded, epub, picture, piece, probe, track, voiced

ONE = track(piece(voiced(0.5)), id="1")
TWO = replace(ONE, id="2", title="Été; #2 = 海")
TAGGED = ["mp3", "flac", "opus"]


def tags(path):
    found = probe(path)
    merged = found["format"].get("tags", {}) | found["streams"][0].get("tags", {})
    return {name.lower(): value for name, value in merged.items()}


@pytest.mark.parametrize("codec", ["png", "mjpeg"])
def test_a_chapter_has_its_title_number_album_author_and_cover(tmp_path, codec):
    book = Book("The Ferry", "Anonymous", picture(codec))
    rows = [{"id": "failed"}, {"id": "1"}, {"id": "2"}]
    export(tmp_path, ONE, TWO, rows=rows, book=book, format=TAGGED)
    for path in (tmp_path / f"2.{format}" for format in TAGGED):
        wanted = {"title": TWO.title, "track": "3", "album": "The Ferry", "artist": "Anonymous"}
        assert tags(path).items() >= wanted.items()
        assert cover_of(path) == book.cover
        assert probe(path)["streams"][1]["tags"]["comment"] == "Cover (front)"
    assert tags(tmp_path / "1.mp3")["title"] == "1"
    assert decoded(tmp_path / "2.flac").tobytes() == voiced(0.5)


def test_a_prompt_that_is_no_chapter_has_no_tags(tmp_path):
    export(tmp_path, ONE, format=TAGGED)
    for format in TAGGED:
        untagged = b"".join(encode(ONE, ExportOptions(format=format)))
        assert (tmp_path / f"1.{format}").read_bytes() == untagged


def test_details_that_are_given_win_and_outdate_only_the_files_that_hold_them(tmp_path):
    (cover := tmp_path / "art.png").write_bytes(picture())
    options = {"book": Book("Untitled", "Anonymous"), "format": ["mp3", "m4b", "wav"]}
    export(tmp_path, ONE, **options)
    exported = export(tmp_path, ONE, title="The Ferry", cover=cover, **options)
    assert exported.files == ["1.mp3", "batch.m4b"]
    for path in (tmp_path / name for name in exported.files):
        assert tags(path).items() >= {"album": "The Ferry", "artist": "Anonymous"}.items()
        assert cover_of(path) == picture()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"cover": "missing.jpg", "format": "mp3"}, "cannot read the cover missing.jpg"),
        ({"cover": __file__, "format": "mp3"}, "it is not a JPEG or PNG picture"),
        ({"title": "The Ferry"}, "needs mp3, flac, opus or m4b"),
    ],
)
def test_details_that_cannot_be_used_are_refused(tmp_path, values, message):
    with pytest.raises(InputError, match=message):
        export(tmp_path, ONE, **values)


def test_a_folders_cover_is_taken_unless_its_book_has_one(tmp_path):
    (folder := tmp_path / "book").mkdir()
    (folder / "1.md").write_text("# Dawn\n\nWe sail.")
    (folder / "Cover.JPG").write_bytes(picture("mjpeg"))
    manifest = read_inputs(folder)
    assert (manifest.cover, manifest.warnings) == (picture("mjpeg"), [])
    (folder / "0.epub").write_bytes(epub({"a.xhtml": "<p>We sail.</p>"}, cover=picture()))
    assert read_inputs(folder).cover == picture()
