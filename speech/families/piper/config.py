"""Where a Piper voice's two files are, and what the JSON one says."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from speechqueue.speech.errors import ModelError, SegmentError
from speechqueue.speech.files import hub
from speechqueue.speech.files.file import expand_user

_REPOSITORY = "rhasspy/piper-voices"
_HUB_NAME = re.compile(r"(?P<locale>(?P<language>[a-z]+)_[A-Z]+)-(?P<name>\w+)-(?P<quality>\w+)")
_CASED_ALPHABETS = range(0x590)  # Latin, Greek, Cyrillic and Armenian, once accents are split off.


@dataclass(frozen=True)
class PiperVoiceConfig:
    fields: dict[str, Any]
    """The whole file, for Piper's own phonemiser."""
    sample_rate: int
    language: str | None
    speakers: tuple[str, ...]
    """In the order of their numbers; empty for a voice of one speaker."""

    @property
    def phoneme_type(self) -> str:
        """The type in lower case. Some voices give the enum's name, `PhonemeType.ESPEAK`."""
        return str(self.fields.get("phoneme_type") or "espeak").removeprefix("PhonemeType.").lower()

    @property
    def espeak_voice(self) -> str:
        return str((self.fields.get("espeak") or {}).get("voice", ""))

    @cached_property
    def case_folds(self) -> dict[int, str]:
        """For `str.translate`: the capitals that a voice of letters knows only in lower case."""
        known = self.fields.get("phoneme_id_map", {}) if self.phoneme_type == "text" else {}
        folds = (
            (code, chr(code).casefold()) for code in _CASED_ALPHABETS if chr(code) not in known
        )
        return {code: folded for code, folded in folds if all(c in known for c in folded)}

    def speaker_number(self, speaker: str | None) -> int:
        if speaker is None:
            return int(self.fields.get("default_speaker_id", 0))
        if speaker not in self.speakers:
            raise SegmentError(f"no speaker {speaker!r}: this model has none of that name")
        return self.speakers.index(speaker)


def read_config(path: Path) -> PiperVoiceConfig:
    try:
        fields = json.loads(path.read_bytes())
        count = fields["num_speakers"]
        names = {number: name for name, number in fields.get("speaker_id_map", {}).items()}
        return PiperVoiceConfig(
            fields,
            int(fields["audio"]["sample_rate"]),
            fields.get("language", {}).get("code") or _espeak_language(fields["espeak"]["voice"]),
            tuple(names.get(number, str(number)) for number in range(count)) if count > 1 else (),
        )
    except FileNotFoundError:
        raise ModelError(f"cannot open model {path}") from None
    except OSError as error:
        raise ModelError(f"cannot open model {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ModelError(f"{path} is not a Piper voice's config: {error!r}") from None


def _espeak_language(voice: str) -> str | None:
    """Make a locale of an espeak voice such as `en-us`, all that a user-trained voice names."""
    found = re.match(r"([a-z]{2,3})(?:-([a-z]{2}))?\b", voice)
    if not found:
        return None
    return f"{found[1]}_{found[2].upper()}" if found[2] else found[1]


def is_hub_name(name: str) -> bool:
    return bool(_HUB_NAME.fullmatch(name))


def locate_files(source: str, download: bool = True) -> list[Path]:
    """The voice's graph and its config, in the order in which they make the model's digest."""
    graph = locate(source, ".onnx", download)
    return [graph, graph.with_suffix(".onnx.json")]


def locate(source: str, suffix: str, download: bool = True) -> Path:
    """The voice's `.onnx` or `.onnx.json` file, downloaded if need be."""
    if source.endswith(".onnx"):
        path = expand_user(source).absolute()
        if not path.exists():
            raise ModelError(f"cannot open model {path}")
        return path.with_suffix(suffix)
    found = _HUB_NAME.fullmatch(source)
    if not found:
        raise ModelError(
            f"cannot open model {source}: it is neither an .onnx file "
            "nor a Piper voice's name, such as en_US-ljspeech-medium"
        )
    stem = "/".join([*found.group("language", "locale", "name", "quality"), source])
    names = list(dict.fromkeys([f"{stem}.onnx.json", stem + suffix]))
    return hub.fetch(_REPOSITORY, names, download) / names[-1]
