"""Piper voices: a phonemiser, a VITS acoustic model and a HiFi-GAN decoder in one ONNX file."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from speechqueue.domain.voices import Model, Voice
from speechqueue.speech.families.piper.config import locate, locate_files, read_config
from speechqueue.speech.families.piper.requirements import check_packages

if TYPE_CHECKING:
    from speechqueue.speech.families.weights import Weights


def claims(source: str) -> bool:
    return source.endswith(".onnx") or ("/" not in source and not Path(source).is_dir())


def describe(model: Model) -> Voice:
    config = read_config(locate(model.source, ".onnx.json"))
    return Voice(model.source, "piper_tts", config.language, speakers=config.speakers)


def check_host(model: Model) -> None:
    if not check_packages(config := read_config(locate(model.source, ".onnx.json"))):
        from speechqueue.speech.families.piper.phonemes import Phonemiser

        Phonemiser(config)


def phonemise(model: Model, words: list[str], speaker: str | None) -> list[str]:
    from speechqueue.speech.families.piper.phonemes import Phonemiser

    phonemiser = Phonemiser(read_config(locate(model.source, ".onnx.json")))
    return ["".join(phonemiser.read_word(word)) for word in words]


def revision(files: Sequence[Path]) -> str:
    """Tag a case-folded voice, so that it reuses no stored clip in which capitals went unsaid."""
    _, config = files
    return "case-folded" if read_config(config).case_folds else ""


def find_files(model: Model, download: bool) -> list[Path]:
    return locate_files(model.source, download)


def open_weights(model: Model) -> "Weights":
    from speechqueue.speech.families.piper.weights import PiperWeights

    return PiperWeights(model)
