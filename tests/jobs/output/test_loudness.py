"""A target is met in the encoded file, as FFmpeg's own meter reads it."""

import json
from dataclasses import replace

import numpy as np
import pytest

from speechqueue import InputError
from speechqueue.jobs.output.audio.encoding import encode
from speechqueue.jobs.output.audio.formats import ExportOptions
from speechqueue.jobs.output.audio.levels.dips import apply_dips, deepen
from speechqueue.jobs.output.audio.levels.limiter import limit
from speechqueue.jobs.output.audio.levels.meter import measure
from support.exports import export, results
from support.files import RATE, decoded, loudness, piece, probe, track, voiced

LEDGER = ".speechqueue-ledger"


def peaky(seconds):
    """Quiet speech with a burst now and then, whose peaks leave no room for plain gain."""
    samples = np.frombuffer(voiced(seconds, level=0.05), "<i2").copy()
    for start in range(1000, len(samples) - 40, 9000):
        samples[start : start + 40] = 25_000 * np.hanning(40) * np.cos(np.arange(40) * 0.7)
    return samples.tobytes()


PEAKY = track(piece(peaky(2)), piece(peaky(1.5), before=4410))
SMOOTH = track(piece(voiced(2)), id="smooth")


def test_every_format_is_brought_to_the_target_under_the_peak(tmp_path):
    formats = ["wav", "flac", "mp3", "opus", "ulaw", "alaw", "g722", "sln16", "m4b"]
    exported = export(tmp_path, PEAKY, format=formats, loudness=-14)
    assert (exported.written, exported.warnings, exported.checks) == (9, [], [])
    for name in exported.files:
        lufs, peak_db = loudness(tmp_path / name)
        assert lufs == pytest.approx(-14, abs=0.5), name
        assert peak_db <= -1, name


def test_a_prompt_that_is_too_short_for_the_meter_is_limited_too(tmp_path):
    short = track(piece(peaky(0.25)))
    for name in export(tmp_path, short, format=["wav", "ulaw", "mp3"], loudness=-14).files:
        assert loudness(tmp_path / name, "aloop=20:99999")[0] == pytest.approx(-14, abs=0.5)
        assert loudness(tmp_path / name, "apad=pad_dur=1")[1] <= -1


def test_the_silence_around_a_prompt_counts_as_a_meter_counts_it(tmp_path):
    export(tmp_path, track(piece(voiced(0.6))), loudness=-18, head_silence=1, tail_silence=1)
    assert loudness(tmp_path / "a.wav")[0] == pytest.approx(-18, abs=0.5)


def test_limiting_moves_no_sample_and_repeats_its_bytes(tmp_path):
    for folder in ("one", "two"):
        export(tmp_path / folder, PEAKY, loudness=-16)
    assert (tmp_path / "one/a.wav").read_bytes() == (tmp_path / "two/a.wav").read_bytes()
    export(tmp_path, PEAKY)
    plain, limited = (decoded(tmp_path / name).astype(float) for name in ("a.wav", "one/a.wav"))
    assert len(limited) == len(plain)
    assert np.argmax([np.dot(plain, np.roll(limited, lag)) for lag in range(-200, 201)]) == 200


def test_audio_that_needs_no_limiting_gets_one_plain_gain(tmp_path):
    export(tmp_path, SMOOTH, loudness=-18)
    before, after = np.frombuffer(voiced(2), "<i2").astype(float), decoded(tmp_path / "smooth.wav")
    gain = np.dot(before, after) / np.dot(before, before)
    assert np.abs(after - gain * before).max() < 0.51


def test_an_mp3_leaves_24_khz_only_to_be_limited_and_only_if_it_may(tmp_path):
    tracks = track(piece(peaky(2)), rate=24_000), track(piece(voiced(2)), id="b", rate=24_000)
    for asked, rates in {None: ["22050", "24000"], 24_000: ["24000", "24000"]}.items():
        export(tmp_path, *tracks, format="mp3", loudness=-16, sample_rate=asked)
        streams = (probe(tmp_path / f"{each.id}.mp3")["streams"][0] for each in tracks)
        assert [stream["sample_rate"] for stream in streams] == rates


def test_a_peak_alone_limits_only_what_passes_it(tmp_path):
    export(tmp_path, PEAKY, SMOOTH, peak=-9)
    assert -10 < loudness(tmp_path / "a.wav")[1] <= -9
    assert decoded(tmp_path / "smooth.wav").tobytes() == voiced(2)


def test_the_limiter_sees_peaks_between_the_samples():
    tone = np.sin(np.pi / 2 * np.arange(8000) + np.pi / 4) * np.hanning(8000)
    assert np.abs(tone).max() < 0.71
    limited = limit(np.array_split(tone.astype(np.float32), 7), 8000, 0.75)
    assert measure(limited, 8000).peak_db == pytest.approx(20 * np.log10(0.75), abs=0.15)


def test_a_dip_takes_down_one_peak_and_leaves_the_rest():
    samples = np.frombuffer(voiced(1, level=0.05), "<i2").copy()
    samples[11_000:11_040] = 30_000 * np.hanning(40)
    dips = deepen({}, [samples / np.float32(32768)], RATE, peak_db=-3)
    chunks = [part.tobytes() for part in np.array_split(samples, 4)]
    dipped = np.frombuffer(b"".join(apply_dips(chunks, RATE, dips)), "<i2")
    assert -4 < 20 * np.log10(dipped.max() / 32768) < -3
    assert np.ptp(np.flatnonzero(dipped != samples)) < 0.06 * RATE


def test_a_target_out_of_reach_fails_a_check_that_outlives_a_skip(tmp_path):
    for written in (1, 0):
        exported = export(tmp_path, SMOOTH, loudness=-5, peak=-9)
        lufs, peak_db = loudness(tmp_path / "smooth.wav")
        [check] = exported.checks
        assert (check.file, check.rule, check.passed) == ("smooth.wav", "loudness", False)
        assert check.measured == pytest.approx(lufs, abs=0.06)
        assert peak_db <= -9
        assert (exported.written, exported.is_complete) == (written, False)
        assert exported.warnings == [f"smooth: {results(tmp_path)[0]['warnings']}"]


def test_a_caller_who_gets_only_bytes_gets_an_error_for_a_missed_target():
    with pytest.raises(
        InputError, match=r"'smooth' .* its loudness is -1\d.* LUFS, and must be -5"
    ):
        list(encode(SMOOTH, ExportOptions(loudness=-5, peak=-9)))


def test_silence_is_not_amplified(tmp_path):
    exported = export(tmp_path, track(piece(bytes(RATE))), loudness=-16)
    assert exported.warnings == ["a: too quiet to measure, so its loudness is unchanged"]
    assert not decoded(tmp_path / "a.wav").any()


def test_of_a_folder_from_before_the_limiter_only_what_missed_is_written_again(tmp_path):
    """The fingerprint is the one that those versions gave this digest and these options."""
    tracks = [replace(each, digest="d") for each in (PEAKY, SMOOTH)]
    export(tmp_path, *tracks, loudness=-16)
    missed = {"a": ["its loudness is -20.5 LUFS, not -16, to keep its peak at -1 dB"]}
    with (tmp_path / LEDGER).open("r+") as ledger:
        entries = [entry for entry in map(json.loads, ledger) if entry[0].endswith(".wav")]
        ledger.seek(ledger.truncate(0))
        for name, _, stamp, _, sha256, origin, *_ in entries:
            warnings = missed if name == "a.wav" else {}
            print(
                json.dumps(
                    [name, "be5a5c203c243128aa8ce011a3a62e82", stamp, warnings, sha256, origin[:3]]
                ),
                file=ledger,
            )
    again = export(tmp_path, *tracks, loudness=-16)
    assert (again.files, again.skipped, again.warnings) == (["a.wav"], 1, [])
