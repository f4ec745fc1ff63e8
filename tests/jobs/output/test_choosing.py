"""Exporting some of a batch's jobs leaves the others' files, and says nothing false of them."""

import json

import pytest

import speechqueue
from speechqueue import InputError, NotFoundError
from support.exports import listing, results
from support.slots import HandWorker


@pytest.fixture
def client(tiny_config):
    with speechqueue.Client() as client:
        yield client


@pytest.fixture
def store(client, tiny_config):
    def store(how=None, **texts):
        jobs = [{"id": id, "text": text} for id, text in texts.items()]
        client.submit(jobs, voice="tiny", batch="b", **(how or {}))
        worker.drain()

    with HandWorker(tiny_config) as worker:
        store(a="One.", c="Two.", d="Three.")
        yield store


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def paths(out):
    return {row["id"]: row["path"] for row in results(out)}


def test_ids_and_filters_both_narrow_the_choice(client, store, out):
    assert client.export("b", out, ["d", "a"], search="three").files == ["d.wav"]
    assert client.export("b", out, "a").files == ["a.wav"]
    assert paths(out) == {"a": "a.wav", "c": "", "d": "d.wav"}
    assert client.export("b", out, suspect=True).warnings == ["b: no job is among those chosen"]
    with pytest.raises(NotFoundError, match="no job 'z'"):
        client.export("b", out, ["a", "z"])


def test_the_files_of_other_jobs_stay_even_if_they_are_stale_or_the_users(client, store, out):
    client.export("b", out, format=["wav", "m4b"])
    store({"replace": True}, a="Changed.", c="Changed too.")
    exported = client.export("b", out, ["a"])
    assert (exported.files, exported.removed) == (["a.wav"], 0)
    assert listing(out) == ["a.wav", "b.m4b", "c.wav", "d.wav", "results.csv"]
    assert paths(out) == {"a": "a.wav", "c": ""}
    (out / "c.wav").write_text("mine")
    assert client.export("b", out, ["a"]).skipped == 1


def test_a_manifest_lists_every_clip_of_the_folder_that_is_still_right(client, store, out):
    client.export("b", out, layout="nemo")
    store(a="<speak>Take <emphasis>2</emphasis>.\nNow.</speak>", c="Changed too.")
    assert client.export("b", out, ["a"], layout="nemo").files == ["wavs/a.wav", "manifest.json"]
    lines = map(json.loads, (out / "manifest.json").read_text().splitlines())
    assert [(line["audio_filepath"], line["text"], line["normalized_text"]) for line in lines] == [
        ("wavs/a.wav", "Take 2. Now.", "Take two. Now."),
        ("wavs/d.wav", "Three.", "Three."),
    ]


def test_a_manifest_goes_when_a_file_that_it_lists_does(client, store, out):
    client.export("b", out, layout="ljspeech")
    store(a="Changed.")
    client.export("b", out, ["a"])
    assert listing(out) == ["a.wav", "results.csv", "wavs/c.wav", "wavs/d.wav"]


def test_an_id_that_ljspeech_cannot_hold_is_refused_before_anything_is_queued(client, store, out):
    with pytest.raises(InputError, match=r"rename 'x\|y'"):
        client.render({"id": "x|y", "text": "Hi."}, out, voice="tiny", layout="ljspeech")
    assert {row.batch for row in client.results()} == {"b"}


def test_a_joined_choice_never_takes_the_place_of_the_whole(client, store, out):
    assert client.export("b", out, state="done", join=True).files == ["b.wav"]
    assert client.export("b", out, ["a", "c"], join=True).files == ["b-selection.wav"]
    store(d="Changed.")
    assert client.export("b", out, join=True).removed == 0
    store(c="Changed.")
    client.export("b", out, join=True)
    assert listing(out) == ["b.wav", "results.csv"]


def test_the_exit_code_goes_by_the_chosen_jobs_and_their_checks(client, store, cli):
    client.submit({"id": "late", "text": "Later."}, voice="tiny", batch="b")
    formats = "--format", "ulaw", "--format", "g722"
    assert cli.json("export", "b", "a", "--out", "o", *formats)["files"] == ["a.ulaw", "a.g722"]
    assert "1 job not done" in cli("export", "b", "a", "late", "--out", "o", code=1).stderr
    loud = "--loudness", -5, "--peak", -20
    missed = cli("export", "b", "--state", "done", "--out", "o", *loud, code=1)
    assert "FAILED by 3 files" in missed.stdout
    assert "warning: a: its loudness is" in missed.stderr
