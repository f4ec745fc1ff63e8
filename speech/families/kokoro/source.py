"""Finds Kokoro's files, in a folder or on the Hugging Face hub.

A model is the hub's repository or a folder like it, with all its speakers. Or it is one of the
hub's speakers, or a blend, with only the files that this needs.
"""

import json
from pathlib import Path

from speechqueue.domain.hub_cache import find_snapshot
from speechqueue.domain.voices import Voice, kokoro
from speechqueue.speech.errors import ModelError
from speechqueue.speech.files import hub
from speechqueue.speech.files.file import expand_user

_CONFIG, _TOKENIZER, _GRAPH = _MODEL_FILES = "config.json", "tokenizer.json", "onnx/model.onnx"
_MODEL_TYPE = "style_text_to_speech_2"
_WHAT_IT_NEEDS = (
    f"Kokoro needs {kokoro.REPOSITORY} on the hub, or a folder with its "
    f"{', '.join(_MODEL_FILES)} and voices/*.bin"
)


def is_kokoro(source: str) -> bool:
    """Whether it is Kokoro, or is meant to be: then our errors say best what is wrong with it."""
    folder = expand_user(source)
    if kokoro.names_hub_speaker(source):
        return True
    if not folder.is_dir():
        return "/" in source and not source.endswith(".onnx") and "kokoro" in folder.name.lower()
    try:
        return bool(json.loads((folder / _CONFIG).read_bytes())["model_type"] == _MODEL_TYPE)
    except (OSError, ValueError, LookupError, TypeError):
        return (folder / "voices").is_dir()


def hub_voice(source: str) -> Voice:
    try:
        return kokoro.hub_voice(source)
    except ValueError as error:
        raise ModelError(str(error)) from None


def list_speakers(source: str) -> list[str]:
    """The model's speakers, with the default first. The hub is not asked."""
    if kokoro.names_hub_speaker(source):
        return sorted({term.name for term in kokoro.parse_blend(hub_voice(source).name)})
    names = kokoro.HUB_SPEAKERS if _is_repository(source) else _read_folder(source)
    return sorted(names, key=lambda name: (name != kokoro.DEFAULT_SPEAKER, name))


def locate_files(source: str, download: bool = True) -> list[Path]:
    """The config, the tokenizer, the speakers and the graph, which is the order of the digest.

    The graph comes last, so a speaker that cannot be had is known before its 326 MB.
    """
    speakers = [f"voices/{name}.bin" for name in list_speakers(source)]
    names = [_CONFIG, _TOKENIZER, *speakers, _GRAPH]
    if kokoro.names_hub_speaker(source) or _is_repository(source):
        # A new speaker joins the commit that is here, so that all of them share one folder.
        here = find_snapshot(kokoro.REPOSITORY, _MODEL_FILES)
        folder = hub.fetch(kokoro.REPOSITORY, names, download, here.name if here else None)
    else:
        folder = expand_user(source).absolute()
    return [folder / name for name in names]


def _is_repository(source: str) -> bool:
    return source == kokoro.REPOSITORY and not Path(source).is_dir()


def _read_folder(source: str) -> list[str]:
    folder = expand_user(source)
    if not folder.is_dir():
        raise ModelError(f"cannot open model {source}: there is no such folder; {_WHAT_IT_NEEDS}")
    # A Mac leaves a `._NAME` beside each file that it copies to another kind of disk.
    speakers = [path.stem for path in folder.glob("voices/[!.]*.bin")]
    missing = [name for name in _MODEL_FILES if not (folder / name).is_file()]
    if missing := missing or ([] if speakers else ["voices/*.bin"]):
        raise ModelError(f"cannot open model {source}: it has no {missing[0]}; {_WHAT_IT_NEEDS}")
    return speakers
