"""Reading and checking a cloned voice's recording, and converting it for the database."""

import hashlib
from io import BytesIO
from pathlib import Path

import numpy as np
import soundfile
import soxr

from speechqueue.domain.errors import InputError
from speechqueue.domain.limits import MAX_RECORDING_SECONDS
from speechqueue.domain.voices import Recording
from speechqueue.jobs.voices.transcripts import check_transcript

SAMPLE_RATE = 24_000
_MIN_SECONDS = 0.5
_SILENT_BELOW = 10 ** (-50 / 20)  # A swing of -50 dBFS.
_UNKNOWN_FRAMES = 2**63 - 1  # libsndfile's SF_COUNT_MAX.


def read_recording(recording: Path | bytes, transcript: str | None) -> Recording:
    """Mix the recording down and resample it. A bad recording or transcript is refused."""
    name = recording if isinstance(recording, Path) else "the recording"
    try:
        source = recording.open("rb") if isinstance(recording, Path) else BytesIO(recording)
        with source, soundfile.SoundFile(source) as file:
            _check_length(name, file)
            mono = file.read(dtype="float32", always_2d=True).mean(axis=1)
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None
    except soundfile.SoundFileError:
        raise InputError(f"{name} is not audio that can be read; save it as WAV or FLAC") from None
    if not np.isfinite(mono).all():
        raise InputError(f"{name} holds samples that are not numbers; save it again")
    if np.ptp(mono) < _SILENT_BELOW:
        raise InputError(f"{name} is silent; choose a recording of clear speech")
    samples = soxr.resample(mono, file.samplerate, SAMPLE_RATE)
    pcm = np.clip(np.rint(samples * 32768), -32768, 32767).astype("<i2").tobytes()
    transcript = " ".join((transcript or "").split()) or None
    if transcript:
        check_transcript(transcript, samples, SAMPLE_RATE)
    digest = hashlib.sha256(pcm + repr(transcript).encode()).hexdigest()
    return Recording(digest, pcm, SAMPLE_RATE, transcript)


def _check_length(name: object, file: soundfile.SoundFile) -> None:
    if file.frames == _UNKNOWN_FRAMES:
        raise InputError(f"{name} does not state its length, as when piped; save it to a file")
    seconds = file.frames / file.samplerate
    if seconds > MAX_RECORDING_SECONDS:
        raise InputError(
            f"{name} lasts {seconds:.1f} s, past the limit of {MAX_RECORDING_SECONDS} s for a "
            "recording; cut it to a sentence or two"
        )
    if seconds < _MIN_SECONDS:
        raise InputError(
            f"{name} lasts {seconds:.2f} s; a recording needs {_MIN_SECONDS} s or more"
        )
