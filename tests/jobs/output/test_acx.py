"""`--preset acx`, with FFmpeg's own meters as the judge."""

import pytest

import speechqueue
from speechqueue import InputError
from speechqueue.jobs.output.audio.formats import ExportOptions
from speechqueue.jobs.output.audio.levels import acx
from speechqueue.jobs.output.audio.levels.meter import measure_file
from speechqueue.jobs.output.options import FolderOptions
from support.exports import export, results
from support.files import (
    loudness,
    packet_sizes,
    piece,
    probe,
    rms_db,
    sound_span,
    track,
    voiced,
)
from support.kokoro import make_config

CHAPTER = "The ferry left at six. Nobody on the quay waved, and the gulls kept perfectly still."


def assert_ffmpeg_agrees(path, checks):
    stream, (head, tail) = probe(path)["streams"][0], sound_span(path)
    ends = rms_db(path, "atrim=end=0.5"), rms_db(path, "areverse", "atrim=end=0.5")
    assert (stream["sample_rate"], stream["bit_rate"], stream["channels"]) == ("44100", "192000", 1)
    assert packet_sizes(path) == {626, 627}
    assert -23 <= rms_db(path) <= -18
    assert loudness(path)[1] < -3
    assert all(-80 < each < -60 for each in ends)
    assert 1 <= head <= 5
    assert 1 <= tail <= 5
    assert all(check.passed for check in checks)
    assert {check.rule: check.measured for check in checks if check.file == path.name} == {
        "sample rate": 44_100,
        "bit rate": 192,
        "RMS": pytest.approx(rms_db(path), abs=0.05),
        "peak": pytest.approx(loudness(path)[1], abs=0.1),
        "noise floor": pytest.approx(max(ends), abs=0.2),
        "room tone at the head": pytest.approx(head, abs=0.3),
        "room tone at the tail": pytest.approx(tail, abs=0.3),
        "length": pytest.approx(float(stream["duration"]) / 60, abs=0.01),
    }


@pytest.mark.parametrize("family", ["piper", "kokoro"])
def test_a_real_voice_meets_every_rule_and_a_podcasts_loudness(tmp_path, family):
    voice = {"voice": "kokoro", "config": make_config(tmp_path)} if family == "kokoro" else {}
    with speechqueue.Client() as client:
        job = {"id": "one", "text": CHAPTER}
        report = client.render(job, tmp_path / "acx", preset="acx", slots=1, **voice)
        loud = client.export(report.batch, tmp_path, format=["wav", "mp3"], loudness=-14)
    assert_ffmpeg_agrees(tmp_path / "acx/one.mp3", report.exported.checks)
    for lufs, peak_db in (loudness(tmp_path / name) for name in loud.files):
        assert lufs == pytest.approx(-14, abs=0.5)
        assert peak_db <= -1


def test_credits_of_a_second_meet_the_rules_and_a_skipped_file_is_still_reported(tmp_path):
    credits = track(piece(voiced(1)))
    first, again = (export(tmp_path, credits, preset="ACX") for _ in range(2))
    assert_ffmpeg_agrees(tmp_path / "a.mp3", first.checks)
    assert (again.written, again.checks) == (0, first.checks)


def test_a_broken_rule_is_reported_with_its_job(tmp_path):
    exported = export(tmp_path, track(piece(voiced(2), after=3 * 22_050)), preset="acx")
    problem = "its room tone at the tail is 6 s, and must be 1 to 5"
    assert (exported.warnings, exported.is_complete) == ([f"a: {problem}"], False)
    assert results(tmp_path)[0]["warnings"] == problem


def test_the_rules_are_measured_and_not_assumed(tmp_path, monkeypatch):
    options = {"format": "mp3", "sample_rate": 48_000, "bitrate": 128, "room_tone": -55}
    export(tmp_path, track(piece(voiced(2, level=0.9))), head_silence=0.6, **options)
    monkeypatch.setattr(acx, "_MAX_SECONDS", 2)
    encoding = ExportOptions(**options).encoding_for(22_050)
    with (tmp_path / "a.mp3").open("rb") as file:
        checks = acx.check_rules(file, encoding, measure_file(file, encoding, 2.6))
    assert [check.passed for check in checks] == [False] * 8


@pytest.mark.parametrize(
    "values",
    [
        {"format": "m4b"},
        {"format": ["mp3", "wav"]},
        {"sample_rate": 48_000},
        {"bitrate": 128},
        {"loudness": -20},
        {"peak": -1},
        {"head_silence": 0},
        {"tail_silence": 6},
        {"room_tone": -55},
        {"join": True},
    ],
)
def test_an_option_that_contradicts_the_preset_is_refused(values):
    with pytest.raises(InputError, match=f"(?i)acx.*{next(iter(values))}"):
        FolderOptions.from_values({"preset": "acx", **values})


def test_an_option_within_the_rules_is_taken():
    [options] = FolderOptions.from_values({"preset": "acx", "bitrate": 256, "peak": None}).formats
    assert (options.format, options.bitrate, options.peak) == ("mp3", 256, -3.5)
