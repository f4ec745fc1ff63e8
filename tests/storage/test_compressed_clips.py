"""Clips are stored as FLAC, and come back as they were or not at all."""

import io
import sqlite3
from contextlib import closing

import numpy as np
import psutil
import pytest
import soundfile

import speechqueue
from speechqueue.domain.clips import Clip
from speechqueue.storage.db import flac
from speechqueue.storage.queue import clips
from speechqueue.storage.reports import tracks
from support.fleet import ask
from support.queue import claim, finish, job, queue
from support.slots import HandWorker

TONE = (9000 * np.sin(np.arange(9001) / 9)).astype("<i2").tobytes()
NOISE = np.random.default_rng(0).bytes(40_000)
SOUNDS = {
    "empty": b"",
    "one sample": b"\x00\x80",
    "silence": bytes(10_000),
    "full scale": b"\xff\x7f\x00\x80" * 5000,
    "tone": TONE,
    "noise": NOISE,
}


def store(db, pcm, rate=22050):
    finish(db, claim(db, queue(db, job("j"))), Clip(pcm, rate))


@pytest.mark.parametrize("pcm", SOUNDS.values(), ids=SOUNDS)
def test_any_audio_comes_back_as_it_was(db, pcm):
    store(db, pcm)

    [(_, clip)] = tracks.read_track(db, "b", "j").read()

    assert clip.pcm == pcm == clips.read(db, clip.id).pcm


@pytest.mark.parametrize("rate", [1, 11_025, 65_537, 96_001, 2_000_000])
def test_any_sample_rate_is_kept(db, rate):
    store(db, TONE, rate)

    [(_, clip)] = tracks.read_track(db, "b", "j").read()

    assert (clip.pcm, clip.sample_rate) == (TONE, rate)


def test_what_is_stored_is_a_smaller_flac_file(db, database_url):
    store(db, TONE)

    [(data, codec)] = ask(database_url, "SELECT data, codec FROM clip_audio")

    samples, rate = soundfile.read(io.BytesIO(data), dtype="int16")
    assert (codec, rate, samples.tobytes()) == ("flac", 22050, TONE)
    assert len(data) < len(TONE) / 2


def test_noise_hardly_grows():
    assert len(flac.encode(NOISE, 22050)) < 1.01 * len(NOISE)


def test_no_changed_byte_and_no_cut_gives_other_audio_or_leaks_a_file(capfd):
    data, open_files = flac.encode(TONE, 22050), psutil.Process().num_fds()
    places = [*range(100), *range(100, len(data), 7)]
    changed = (data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :] for at in places)

    assert {flac.decode(each, len(TONE) // 2) for each in changed} == {None, TONE}
    assert {flac.decode(data[:at], len(TONE) // 2) for at in places[1:]} == {None}
    assert psutil.Process().num_fds() <= open_files
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "damage",
    ["data = substr(data, 1, 900)", "data = substr(data, 1, 0)", "codec = NULL"],
    ids=["cut", "emptied", "taken for PCM"],
)
def test_a_damaged_clip_is_named_and_leaves_no_file(db, database_url, damage, tmp_path):
    store(db, TONE)
    ask(database_url, f"UPDATE clip_audio SET {damage}")

    with (
        speechqueue.Client() as client,
        pytest.raises(speechqueue.SpeechQueueError, match="segment 1 of job 'j': clip 1 is dam"),
    ):
        client.export("b", tmp_path / "out")

    assert not list(tmp_path.glob("out/*.wav"))
    assert clips.read(db, 1) is None


def test_rendering_without_reuse_mends_a_damaged_job(client, database_url, tiny_config):
    with HandWorker(tiny_config) as worker:
        client.submit("Hello there.", voice="tiny", batch="b")
        worker.drain()
        audio = client.audio("b", "text-1")
        ask(database_url, "UPDATE clip_audio SET data = substr(data, 1, 900)")

        client.submit("Hello there.", voice="tiny", batch="b", no_reuse=True)
        worker.drain()

    assert client.audio("b", "text-1") == audio


def test_a_slot_compresses_while_others_can_write(tiny_config, tmp_path, monkeypatch):
    encode, encoded = flac.encode, []

    def write_and_encode(pcm, rate):
        with closing(sqlite3.connect(tmp_path / "queue.db", timeout=0)) as other:
            other.execute("BEGIN IMMEDIATE")
        encoded.append(pcm)
        return encode(pcm, rate)

    monkeypatch.setattr(flac, "encode", write_and_encode)
    with speechqueue.Client() as client, HandWorker(tiny_config) as worker:
        client.submit("Hello there.", voice="tiny", batch="b")
        worker.drain()

        assert encoded == [client.samples("b", "text-1").tobytes()]
