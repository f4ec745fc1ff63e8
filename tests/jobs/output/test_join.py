"""`--join` writes a batch as one programme."""

import json
import tracemalloc
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from support.exports import export, listing, results
from support.files import RATE, decoded, loudness, piece, probe, track, voiced

HOST = track(piece(voiced(1.5), "Welcome."), id="1")
GUEST = track(piece(voiced(2, 24_000, level=0.02), "Thanks."), id="2", rate=24_000)
TWO_VOICES = [{"id": "1", "voice": "host"}, {"id": "2", "voice": "guest"}]


def test_one_voice_is_joined_sample_for_sample_with_a_pause(tmp_path):
    export(tmp_path, HOST, replace(HOST, id="2"), join=True)
    assert listing(tmp_path) == ["batch.wav", "results.csv"]
    assert decoded(tmp_path / "batch.wav").tobytes() == voiced(1.5) + bytes(RATE) + voiced(1.5)
    assert [row["path"] for row in results(tmp_path)] == ["batch.wav"] * 2


@pytest.mark.parametrize(("asked", "lufs"), [(None, -20), (-16, -16)])
def test_two_voices_get_one_rate_and_one_level(tmp_path, asked, lufs):
    export(tmp_path, HOST, GUEST, rows=TWO_VOICES, join=True, loudness=asked)
    path = tmp_path / "batch.wav"
    assert probe(path)["streams"][0]["sample_rate"] == "24000"
    assert loudness(path)[0] == pytest.approx(lufs, abs=0.5)
    host, guest = (loudness(path, f"atrim={span}")[0] for span in ("0:1.5", "2:4"))
    assert host == pytest.approx(guest, abs=0.2)


def test_every_format_has_the_jobs_where_the_one_subtitle_file_says(tmp_path):
    formats = ["wav", "flac", "mp3", "opus", "ulaw", "alaw", "g722", "sln16", "m4b"]
    options = {"chapter_pause": 1, "head_silence": 0.25, "subtitles": "json", "loudness": -18}
    exported = export(tmp_path, HOST, GUEST, join=True, format=formats, **options)
    assert exported.files == [f"batch.{extension}" for extension in [*formats, "json"]]
    cues = json.loads((tmp_path / "batch.json").read_text())
    assert [(cue["text"], cue["start"]) for cue in cues] == [("Welcome.", 0.25), ("Thanks.", 2.75)]
    for format in formats:
        loud = np.flatnonzero(abs(decoded(tmp_path / f"batch.{format}", "-ar", "8000")) > 1500)
        starts = [loud[0], *loud[1:][np.diff(loud) > 4000]]
        assert np.divide(starts, 8000) == pytest.approx([0.25, 2.75], abs=0.02), format


def test_a_programme_of_short_lines_meets_the_target_as_a_whole(tmp_path):
    lines = [track(piece(voiced(0.5, level=0.02 * n)), id=str(n)) for n in range(1, 9)]
    export(tmp_path, *lines, join=True, format="mp3", loudness=-14)
    lufs, peak_db = loudness(tmp_path / "batch.mp3")
    assert lufs == pytest.approx(-14, abs=0.5)
    assert peak_db <= -1


def test_a_programme_that_lacks_a_job_does_not_pass_as_whole(tmp_path):
    for _ in range(2):
        exported = export(tmp_path, HOST, rows=TWO_VOICES, join=True)
        assert exported.warnings == ["batch: the programme lacks 1 of 2 jobs, which are not done"]
        assert not exported.is_complete
    assert [row["path"] for row in results(tmp_path)] == ["batch.wav", ""]
    assert export(tmp_path, HOST, GUEST, rows=TWO_VOICES, join=True).files == ["batch.wav"]


def test_the_passes_over_one_job_follow_each_other(tmp_path):
    passes = []

    def watched(each):
        return replace(each, read=lambda: passes.append(each.id) or each.read())

    long = [watched(track(piece(voiced(8)), id=id)) for id in "ab"]
    export(tmp_path, *long, join=True, format="mp3", loudness=-18)
    assert [id for id, _ in groupby(passes)] == ["a", "b"]


def test_memory_does_not_grow_with_the_length_under_the_limiter(tmp_path):
    def peak_bytes(pieces):
        jobs = [track(*[piece(voiced(2))] * pieces, id=id) for id in "ab"]
        tracemalloc.start()
        exported = export(tmp_path, *jobs, join=True, loudness=-16, peak=-7)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (exported.written, exported.is_complete) == (1, True)
        return peak

    peak_bytes(1)  # Imports.
    assert peak_bytes(30) < 1.3 * peak_bytes(3)
