"""An export replaces and removes only files that are its own."""

import json
import os
import shutil

import pytest

import speechqueue
from speechqueue import InputError
from support.slots import HandWorker

LEDGER = ".speechqueue-ledger"


@pytest.fixture
def client(tiny_config):
    with speechqueue.Client() as client:
        yield client


@pytest.fixture
def store(client, tiny_config):
    def store(batch="b", how=None, **texts):
        jobs = [{"id": id, "text": text} for id, text in texts.items()]
        client.submit(jobs, voice="tiny", batch=batch, **(how or {}))
        worker.drain()

    with HandWorker(tiny_config) as worker:
        yield store


@pytest.fixture
def out(tmp_path):
    (out := tmp_path / "out").mkdir()
    return out


def listing(out):
    return sorted(str(path.relative_to(out)) for path in out.rglob("[!.]*"))


def as_format_0001_wrote_it(out):
    lines = [json.loads(line) for line in (out / LEDGER).read_text().splitlines()]
    older = [json.dumps(line[:4]) for line in lines if line[0] != "results.csv"]
    (out / LEDGER).write_text("\n".join(older) + "\n")


@pytest.mark.parametrize("name", ["welcome.wav", "welcome.json", "results.csv"])
def test_a_users_file_stops_the_export_unless_it_may_be_overwritten(client, store, out, name):
    store(welcome="Hello.", other="Bye.")
    (out / name).write_text("mine")
    with pytest.raises(InputError, match=rf"'{name}'.*--overwrite"):
        client.export("b", out, subtitles="json")
    assert listing(out) == [name]
    assert (out / name).read_text() == "mine"

    client.export("b", out, subtitles="json", overwrite=True)
    assert (out / name).read_bytes() != b"mine"


def test_render_names_every_such_file_before_it_queues_anything(client, out):
    for name in ("welcome.wav", "results.csv"):
        (out / name).write_text("mine")
    with pytest.raises(InputError, match=r"2 files .*'results.csv', 'welcome.wav'"):
        client.render({"id": "welcome", "text": "Hello."}, out, voice="tiny", batch="b")
    assert list(client.results()) == []


def test_a_file_of_ours_that_was_edited_is_the_users(client, store, out):
    store(a="One.")
    client.export("b", out)
    with (out / "a.wav").open("r+b") as file:
        file.seek(100)
        file.write(b"mastered")
    with pytest.raises(InputError, match=r"'a\.wav'"):
        client.export("b", out)


def test_without_a_ledger_files_are_known_by_their_bytes_and_header(client, store, out):
    store(a="One.")
    client.export("b", out, subtitles="srt")
    (out / LEDGER).unlink()
    client.export("b", out, subtitles="srt")

    store(a="Changed.")
    client.export("b", out, subtitles="srt")
    assert (out / "a.wav").read_bytes() == client.audio("b", "a")


def test_a_copied_folder_is_still_ours(client, store, out, tmp_path):
    store(a="One.")
    client.export("b", out)
    copy = shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copyfile)
    store(a="Changed.")
    assert client.export("b", copy).written == 1


@pytest.mark.parametrize("older_ledger", [False, True])
def test_no_file_of_the_old_audio_stays_beside_the_new(client, store, out, older_ledger):
    store(a="One.", b="Two.")
    client.export("b", out, format="mp3", subtitles="srt")
    client.export("b", out, format="m4b")
    if older_ledger:
        as_format_0001_wrote_it(out)
    store(a="Changed.")

    assert client.export("b", out).removed == 3
    assert listing(out) == ["a.wav", "b.mp3", "b.srt", "b.wav", "results.csv"]


def test_a_job_that_has_failed_since_leaves_no_file(client, store, out):
    store(a="One.")
    client.export("b", out, subtitles="vtt")
    store(a="Changed.", how={"min_snr_db": 151})
    client.export("b", out, subtitles="vtt")
    assert listing(out) == ["results.csv"]


@pytest.mark.parametrize("older_ledger", [False, True])
def test_dropped_jobs_lose_their_unchanged_files_and_keep_their_clips(
    client, store, out, older_ledger
):
    store(**{"a": "One.", "old/b": "Two.", "c": "Three."})
    client.export("b", out)
    if older_ledger:
        as_format_0001_wrote_it(out)
    (out / "c.wav").write_text("edited")
    (out / "notes.txt").write_text("mine")
    store(a="One.", how={"replace": True})

    exported = client.export("b", out)
    assert listing(out) == ["a.wav", "c.wav", "notes.txt", "results.csv"]
    assert "kept as they were changed: 'c.wav'" in exported.warnings[0]
    store(again="Two.")
    assert next(client.results("b", id="again")).segments_reused == 1


def test_another_batchs_files_in_the_folder_stay(client, store, out):
    store("other", x="Theirs.")
    client.export("other", out)
    store(a="One.", x="Ours.")
    store(a="One.", how={"replace": True})
    client.export("b", out)
    assert listing(out) == ["a.wav", "results.csv", "x.wav"]


def test_a_file_of_ours_that_a_power_cut_left_short_is_written_again(client, store, out):
    store(a="One.")
    client.export("b", out)
    os.truncate(out / "a.wav", 100)
    client.export("b", out)
    assert (out / "a.wav").read_bytes() == client.audio("b", "a")
