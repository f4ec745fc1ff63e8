"""A recogniser's files, in a folder or on the Hugging Face hub, and what its configs say."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speechqueue.speech.errors import ModelError
from speechqueue.speech.files import hub
from speechqueue.speech.files.file import expand_user

CONFIGS = "config.json", "preprocessor_config.json", "vocab.json"
SAFETENSORS = "model.safetensors"
_EXPORTS = "onnx/model.onnx", "model.onnx"
_WRITTEN_TYPES = "wav2vec2", "hubert"
"""The architectures whose graph we can write from their safetensors."""
_WHAT_IT_NEEDS = (
    f"a listener is a CTC model with {', '.join(CONFIGS)}, and either {_EXPORTS[0]} or, for "
    f"{' and '.join(_WRITTEN_TYPES)}, {SAFETENSORS}"
)


@dataclass(frozen=True)
class RecogniserConfig:
    fields: Mapping[str, Any]
    """All of `config.json`."""
    vocabulary: Mapping[str, int]
    blank: int
    sample_rate: int
    samples_per_frame: int
    normalises: bool
    """Its input has a mean of 0 and a variance of 1."""


def read_config(folder: Path) -> RecogniserConfig:
    try:
        fields, audio, vocabulary = (json.loads((folder / name).read_bytes()) for name in CONFIGS)
        if not any(name.endswith("ForCTC") for name in fields["architectures"]):
            raise ValueError(f"it is a {fields['architectures'][0]}")
        return RecogniserConfig(
            fields,
            {token: int(id) for token, id in vocabulary.items()},
            int(fields["pad_token_id"]),
            int(audio["sampling_rate"]),
            math.prod(fields["conv_stride"]),
            bool(audio.get("do_normalize", True)),
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(f"cannot open listener {folder}: {error}; {_WHAT_IT_NEEDS}") from None


def locate_files(source: str) -> list[Path]:
    """Find the `CONFIGS` and then the weights, which are downloaded only if those suit."""
    folder = expand_user(source)
    if is_local := folder.is_dir():
        folder = folder.absolute()
    elif source.count("/") == 1 and not source.startswith(("/", ".", "~")):
        folder = hub.fetch(source, CONFIGS)
    else:
        raise ModelError(f"cannot open listener {source}: there is no such folder")
    is_written = read_config(folder).fields.get("model_type") in _WRITTEN_TYPES
    names = [*[SAFETENSORS] * is_written, *_EXPORTS]
    found = next((name for name in names if (folder / name).is_file()), None)
    problems = []
    for name in () if found or is_local else names:
        try:
            folder, found = hub.fetch(source, [*CONFIGS, name], commit=folder.name), name
            break
        except ModelError as error:
            problems.append(str(error))
    if not found:
        problem = problems[0] if problems else f"it has no {names[0]}"
        raise ModelError(f"cannot open listener {source}: {problem}; {_WHAT_IT_NEEDS}")
    return [folder / name for name in (*CONFIGS, found)]
