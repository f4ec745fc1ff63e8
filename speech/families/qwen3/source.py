"""Finds a checkpoint's files, in a folder or on the Hugging Face hub."""

import re
from collections.abc import Sequence
from pathlib import Path

from speechqueue.speech.errors import ModelError
from speechqueue.speech.families.qwen3.config import ModelConfig, read_config
from speechqueue.speech.files import hub
from speechqueue.speech.files.file import expand_user

MODEL_WEIGHTS = "model.safetensors"
CODEC_WEIGHTS = "speech_tokenizer/model.safetensors"

FILES = (
    "config.json",
    "generation_config.json",
    "speech_tokenizer/config.json",
    "vocab.json",
    "merges.txt",
    MODEL_WEIGHTS,
    CODEC_WEIGHTS,
)
"""In the order in which they make the model's digest."""

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def read_model_config(source: str) -> ModelConfig:
    """Read `config.json` alone, so a model of another kind is refused before its gigabytes come."""
    return read_config(ModelConfig, locate(source, ["config.json"]) / "config.json")


def locate(source: str, names: Sequence[str], download: bool = True) -> Path:
    """The checkpoint's folder, with these files in it."""
    folder = expand_user(source)
    if not folder.is_dir():
        if not _HUB_NAME.fullmatch(source):
            raise ModelError(f"cannot open model {source}: there is no such folder")
        try:
            return hub.fetch(source, names, download)
        except ModelError as error:
            raise ModelError(f"{error} (and there is no folder of that name)") from error
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise ModelError(
            f"cannot open model {source}: it has no {missing[0]}; give the folder of a whole "
            "Qwen3-TTS 12Hz checkpoint"
        )
    return folder
