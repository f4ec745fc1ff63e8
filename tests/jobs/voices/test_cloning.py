import subprocess

import numpy as np
import pytest
import soundfile

from speechqueue import InputError
from speechqueue.jobs.voices.cloning import SAMPLE_RATE, read_recording


def tone(seconds, rate):
    return 0.5 * np.sin(2 * np.pi * 220 * np.arange(int(seconds * rate)) / rate)


@pytest.mark.parametrize(
    ("rate", "format", "subtype"), [(44100, "WAVEX", "PCM_24"), (8000, "FLAC", "PCM_16")]
)
def test_a_stereo_recording_is_mixed_down_and_resampled(tmp_path, rate, format, subtype):
    left = tone(1, rate)
    soundfile.write(path := tmp_path / "clip", np.c_[left, 0 * left], rate, subtype, format=format)

    samples = np.frombuffer(read_recording(path, None).pcm, "<i2") / 32768

    assert np.abs(samples - tone(1, SAMPLE_RATE) / 2)[500:-500].max() < 0.001


def test_the_digest_covers_the_audio_and_the_transcript(tmp_path):
    for seconds in (1, 2):
        soundfile.write(tmp_path / f"{seconds}.wav", tone(seconds, 16000), 16000)
    clips = [("1.wav", None), ("1.wav", "Hm."), ("2.wav", "Hm."), ("2.wav", " Hm.\n")]
    assert len({read_recording(tmp_path / name, words).digest for name, words in clips}) == 3


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.full(8000, 0.2), "is silent"),
        (tone(61, 8000), "limit of 60 s"),
        (tone(0, 8000), "0.5 s or more"),
    ],
)
def test_an_unusable_recording_is_refused_by_name(tmp_path, samples, message):
    soundfile.write(path := tmp_path / "clip.wav", samples, 8000)
    with pytest.raises(InputError, match=f"clip.wav .*{message}"):
        read_recording(path, None)


def test_a_flac_that_was_written_to_a_pipe_is_refused_by_name():
    command = "ffmpeg -v error -f lavfi -i sine=220:d=2 -f flac -"
    with pytest.raises(InputError, match="does not state its length"):
        read_recording(subprocess.check_output(command.split()), None)


def test_what_is_not_audio_is_refused():
    with pytest.raises(InputError, match="not audio"):
        read_recording(b"RIFF and then nothing", None)
