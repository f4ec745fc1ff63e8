"""Qwen3-TTS 12Hz: a talker and a code predictor make frames, and a decoder voices them."""

from pathlib import Path
from typing import TYPE_CHECKING

from speechqueue.domain.voices import Model, Voice
from speechqueue.speech.families.qwen3.source import FILES, locate, read_model_config

if TYPE_CHECKING:
    from speechqueue.speech.families.weights import Weights


def claims(source: str) -> bool:
    return "/" in source or Path(source).is_dir()


def describe(model: Model) -> Voice:
    config = read_model_config(model.source)
    return Voice(
        model.source,
        "qwen3_tts",
        language=None,
        languages=config.languages,
        speakers=config.speakers,
        packs_sentences=True,
        has_phonemiser=False,
        has_speed=False,
        clones=config.clones,
        designs=config.designs,
        takes_instructions=config.takes_instructions,
    )


def find_files(model: Model, download: bool) -> list[Path]:
    folder = locate(model.source, FILES, download)
    return [folder / name for name in FILES]


def open_weights(model: Model) -> "Weights":
    from speechqueue.speech.families.qwen3.weights import Qwen3Weights

    return Qwen3Weights(model)
