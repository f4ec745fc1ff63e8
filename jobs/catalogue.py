"""Finding voices by name: in the database, which Piper's catalogue on the hub tops up."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from speechqueue.jobs.text.language import parse_language
from speechqueue.storage import voices
from speechqueue.storage.database import Database
from speechqueue.storage.errors import SpeechQueueError
from speechqueue.storage.voices import Voice


class CatalogueError(SpeechQueueError):
    """Piper's catalogue is neither cached nor reachable."""


@dataclass(frozen=True)
class VoiceInfo:
    """What users are told of a voice."""

    name: str
    """What a job gives as its `voice`."""
    family: str
    """The kind of model, such as `piper_tts`."""
    language: str | None
    """Such as `en_US`; None for a voice that speaks many."""
    languages: Sequence[str]
    """The codes that a voice of many languages takes."""
    speakers: Sequence[str]
    """Their names, by index. Empty for a voice of one speaker."""
    plans: Sequence[str]
    """Every plan that a worker has offered for it."""
    clone_digest: str | None
    """Identifies the reference clip of a cloned voice."""


def describe_voice(voice: Voice) -> VoiceInfo:
    return VoiceInfo(*(getattr(voice, field.name) for field in fields(VoiceInfo)))


def list_voices(db: Database, language: str | None = None) -> list[VoiceInfo]:
    """The voices that the database knows. The hub is not asked."""
    known = voices.read_all(db).values()
    return [describe_voice(voice) for voice in known if not language or speaks(voice, language)]


def load_catalogue(db: Database) -> None:
    """Add Piper's hub voices to the database, from the hub if it answers and else its cache."""
    from huggingface_hub import hf_hub_download

    try:
        path = hf_hub_download("rhasspy/piper-voices", "voices.json")
    except Exception as error:  # The hub client lets its HTTP library's own errors through.
        raise CatalogueError("Piper's catalogue of voices could not be downloaded") from error
    _add_voices(db, Path(path))


def _load_cached_catalogue(db: Database) -> None:
    """Reads the hub's cache by its documented layout, as its downloader is slow to import."""
    from huggingface_hub.constants import HF_HUB_CACHE

    copies = Path(HF_HUB_CACHE).glob("models--rhasspy--piper-voices/snapshots/*/voices.json")
    if newest := max(copies, key=lambda path: path.stat().st_mtime, default=None):
        _add_voices(db, newest)


def _add_voices(db: Database, path: Path) -> None:
    entries = json.loads(path.read_bytes())
    voices.add_from_catalogue(db, [_voice(name, entry) for name, entry in entries.items()])


def _voice(name: str, entry: dict[str, Any]) -> Voice:
    numbers = entry["speaker_id_map"]
    speakers = sorted(numbers, key=numbers.get)
    language = entry["language"]["code"]
    return Voice(name, "piper_tts", language, speakers=speakers, model=name)


class KnownVoices:
    """The voices that one submission names."""

    def __init__(self, db: Database, names: Collection[str]) -> None:
        self._db = db
        self._found = voices.read_some(db, names)
        self._caveat = ""
        for load in (_load_cached_catalogue, load_catalogue):
            if len(self._found) < len(names):
                try:
                    load(db)
                except CatalogueError as error:
                    self._caveat = f" ({error})"
                self._found = voices.read_some(db, names)

    def get(self, name: str) -> Voice | None:
        return self._found.get(name)

    def explain_unknown(self, name: str) -> str:
        hint = (
            nearest(name, voices.read_all(self._db)) or "; a worker or `voices add` makes one known"
        )
        return f"unknown voice {name!r}{self._caveat}{hint} (`speechqueue voices` lists them)"


def speaks(voice: Voice, language: str) -> bool:
    """For `de`, `German` or `en_GB`."""
    wanted, own = parse_language(language), parse_language(voice.language)
    return wanted.code in voice.languages or (
        wanted.code == own.code and wanted.region in ("", own.region)
    )


def nearest(name: str, known: Collection[str]) -> str:
    """A "did you mean" clause for a message, or nothing."""
    by_lowercase = {candidate.lower(): candidate for candidate in known}
    matches = get_close_matches(name.lower(), by_lowercase, n=1)
    matches += [candidate for candidate in by_lowercase if name.lower() in candidate]
    return f"; did you mean {by_lowercase[matches[0]]!r}?" if matches else ""
