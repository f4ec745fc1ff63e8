"""What the talker needs to know of a recording."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from speechqueue.domain.limits import MAX_RECORDING_SECONDS
from speechqueue.domain.voices import Recording
from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.errors import SegmentError
from speechqueue.speech.families.qwen3.checkpoint import Checkpoint
from speechqueue.speech.families.qwen3.cloning.speaker_encoder import embed_speaker
from speechqueue.speech.families.qwen3.cloning.speech_encoder import encode_speech
from speechqueue.speech.families.qwen3.config import SAMPLE_RATE
from speechqueue.speech.files.cache import cache_entry, read_entry

MIN_SECONDS = 0.1
SILENCE_SECONDS = 0.5
"""Follows a recording, whose last sound would otherwise open every segment."""


@dataclass(frozen=True)
class Clone:
    speaker: Array
    """The speaker embedding."""
    transcript: str
    frames: Array
    """The recording and its silence as [frames, 16] codes. Without a transcript there are none."""


def encode_recording(
    checkpoint: Checkpoint, recording: Recording, on_progress: Callable[[], None] = lambda: None
) -> Clone:
    """Encode a recording, once for each model on this host, and keep the result on disk."""
    transcript = (recording.transcript or "").strip()

    def encode(folder: Path) -> None:
        audio = np.pad(_samples(recording), (0, round(SILENCE_SECONDS * SAMPLE_RATE)))
        frames = np.zeros((0, checkpoint.config.talker_config.num_code_groups), np.int64)
        if transcript:
            frames = encode_speech(checkpoint, audio, on_progress)
        np.savez(folder / "clone.npz", speaker=embed_speaker(checkpoint, audio), frames=frames)

    def read(folder: Path) -> Clone:
        with np.load(folder / "clone.npz") as saved:
            return Clone(saved["speaker"], transcript, saved["frames"])

    key = recording.digest, SILENCE_SECONDS, [file.digest for file in checkpoint.files.values()]
    clone, _ = read_entry(cache_entry("qwen3-clones", key), encode, read, on_progress)
    return clone


def _samples(recording: Recording) -> Array:
    audio = np.frombuffer(recording.pcm, "<i2").astype(np.float32) / 32768
    seconds = len(audio) / recording.sample_rate
    if recording.sample_rate != SAMPLE_RATE or not MIN_SECONDS <= seconds <= MAX_RECORDING_SECONDS:
        raise SegmentError(
            f"the recording is {seconds:.2f} s at {recording.sample_rate} Hz; it must be "
            f"{MIN_SECONDS} to {MAX_RECORDING_SECONDS} s at {SAMPLE_RATE} Hz"
        )
    return audio
