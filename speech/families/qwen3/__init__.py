"""Qwen3-TTS 12Hz Base: a talker and a code predictor make frames, and a decoder voices them."""

from pathlib import Path
from typing import TYPE_CHECKING

from speechqueue.domain.voices import Model, Voice
from speechqueue.speech.families.qwen3.config import LANGUAGES
from speechqueue.speech.families.qwen3.source import FILES, locate, read_model_config

if TYPE_CHECKING:
    from speechqueue.speech.families.weights import Weights


def claims(source: str) -> bool:
    return "/" in source or Path(source).is_dir()


def describe(model: Model) -> Voice:
    known = read_model_config(model.source).talker_config.codec_language_id
    return Voice(
        model.source,
        "qwen3_tts",
        language=None,
        languages=[code for code, name in LANGUAGES.items() if name in known],
        packs_sentences=True,
        has_phonemiser=False,
        clones=True,
    )


def find_files(model: Model, download: bool) -> list[Path]:
    folder = locate(model.source, FILES, download)
    return [folder / name for name in FILES]


def open_weights(model: Model) -> "Weights":
    from speechqueue.speech.families.qwen3.weights import Qwen3Weights

    return Qwen3Weights(model)
