"""What a voice's phonemiser needs of this host: packages, and a model that Piper downloads."""

import tarfile
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from speechqueue.speech.errors import MissingPackageError, ModelError
from speechqueue.speech.families.piper.config import PiperVoiceConfig
from speechqueue.speech.files.cache import cache_entry, read_entry


class _Extra(NamedTuple):
    language: str
    packages: str
    modules: tuple[str, ...]


_EXTRAS = {
    "pinyin": _Extra("Chinese", "'piper-tts[zh]'", ("g2pw", "transformers", "sentence_stream")),
    "japanese": _Extra("Japanese", "'piper-tts[ja]'", ("pyopenjtalk",)),
    # tltk imports requests, but does not declare it.
    "thai": _Extra("Thai", "'piper-tts[th]' requests", ("tltk", "pandas", "requests")),
}


def check_packages(config: PiperVoiceConfig) -> bool:
    """Raise if the phonemiser lacks a package. False if only starting it can tell that it works."""
    if extra := _EXTRAS.get(config.phoneme_type):
        if missing := [module for module in extra.modules if not find_spec(module)]:
            problem = f"Piper's {extra.language} phonemiser needs {', '.join(missing)}"
            raise MissingPackageError(problem, extra.packages)
        return True
    return config.phoneme_type == "text" or _has_espeak_file(config)


def _has_espeak_file(config: PiperVoiceConfig) -> bool:
    spec = find_spec("piper")
    if config.phoneme_type != "espeak" or not (spec and spec.origin):
        return False
    files = Path(spec.origin).parent.glob("espeak-ng-data/lang/*/*")
    return any(file.name.lower() == config.espeak_voice.lower() for file in files)


def fetch_downloads(config: PiperVoiceConfig) -> Path:
    """Cache what the phonemiser downloads (only Chinese's g2pW model), and return the folder.

    Piper would unpack that in the working directory, and take a half-written one for whole.
    """
    entry = cache_entry("phonemisers", config.phoneme_type)
    if config.phoneme_type == "pinyin":
        read_entry(entry, _download_g2pw, read=lambda _: None, prefixes=())
    return entry


def _download_g2pw(folder: Path) -> None:
    from piper.phonemize_chinese import G2PW_URL, download_model

    try:
        download_model(folder / "g2pW")
    except (OSError, tarfile.TarError) as error:
        raise ModelError(f"cannot download the Chinese phonemiser {G2PW_URL}: {error}") from error
