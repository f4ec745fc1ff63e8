"""Finding voices by name: in the database, which Kokoro's names and Piper's catalogue top up."""

import json
from collections.abc import Collection
from dataclasses import fields, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

from speechqueue.domain.errors import SpeechQueueError
from speechqueue.domain.hub_cache import find_snapshot
from speechqueue.domain.publications import Published, plan_names
from speechqueue.domain.voices import PIPER_FAMILY, Voice, VoiceInfo, kokoro
from speechqueue.jobs.text.language import parse_language
from speechqueue.storage import listeners, voices
from speechqueue.storage.db.database import Database
from speechqueue.storage.publishing import publications

_REPOSITORY, _CATALOGUE = "rhasspy/piper-voices", "voices.json"
_IF_UNREACHABLE = "if the hub is unreachable, run `speechqueue publish` on a host that reaches it"


class CatalogueError(SpeechQueueError):
    """Piper's catalogue is neither cached nor reachable."""


def describe_voice(voice: Voice) -> VoiceInfo:
    return VoiceInfo(*(getattr(voice, field.name) for field in fields(VoiceInfo)))


def list_voices(db: Database, language: str | None = None) -> list[VoiceInfo]:
    """List the voices that are known without asking the hub."""
    published = publications.read(db)
    known = (_with_plans(voice, published) for _, voice in sorted(_all_voices(db).items()))
    return [describe_voice(voice) for voice in known if not language or speaks(voice, language)]


def _with_plans(voice: Voice, published: Published) -> Voice:
    """Add the published plans. They are not stored with the voice, since they can be withdrawn."""
    names = plan_names(
        published.plans_of(published.find_model(voice.name, voice.model, voice.added))
    )
    return replace(voice, plans=sorted({*voice.plans, *names})) if names else voice


def _all_voices(db: Database) -> dict[str, Voice]:
    return kokoro.hub_voices() | voices.read_all(db)


def load_catalogue(db: Database) -> None:
    """Add Piper's hub voices to the database, from the hub if it answers and else its cache."""
    from huggingface_hub import hf_hub_download

    try:
        path = hf_hub_download(_REPOSITORY, _CATALOGUE)
    except Exception as error:  # The hub client lets its HTTP library's own errors through.
        raise CatalogueError("Piper's catalogue of voices could not be downloaded") from error
    _add_voices(db, Path(path))


def _load_cached_catalogue(db: Database) -> None:
    if snapshot := find_snapshot(_REPOSITORY, [_CATALOGUE]):
        _add_voices(db, snapshot / _CATALOGUE)


def _add_voices(db: Database, path: Path) -> None:
    entries = json.loads(path.read_bytes())
    voices.add_from_catalogue(db, [_voice(name, entry) for name, entry in entries.items()])


def _voice(name: str, entry: dict[str, Any]) -> Voice:
    numbers = entry["speaker_id_map"]
    speakers = sorted(numbers, key=numbers.get)
    language = entry["language"]["code"]
    return Voice(name, PIPER_FAMILY, language, speakers=speakers, model=name)


class KnownVoices:
    """Looks up one submission's voices, and loads the catalogue only for an unknown one."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._found: dict[str, Voice | None] = {}
        self._loaders = [_load_cached_catalogue, load_catalogue]
        self._caveat = ""
        self._refusals: dict[str, str] = {}

    @cached_property
    def listened_languages(self) -> set[str]:
        return listeners.read_languages(self._db)

    @cached_property
    def _published(self) -> Published:
        return publications.read(self._db)

    def get(self, name: str) -> Voice | None:
        if name not in self._found:
            voice = self._look_up(name)
            self._found[name] = voice and _with_plans(voice, self._published)
        return self._found[name]

    def _look_up(self, name: str) -> Voice | None:
        while True:
            voice = voices.read_some(self._db, [name]).get(name)
            if not voice and kokoro.names_hub_speaker(name):
                return self._add_kokoro_voice(name)
            if voice or not self._load_more():
                return voice

    def _add_kokoro_voice(self, name: str) -> Voice | None:
        """Store one of Kokoro's speakers, or a blend, under the one spelling of its name."""
        try:
            voice = kokoro.hub_voice(name)
        except ValueError as error:
            self._refusals[name] = str(error)
            return None
        voices.add_from_catalogue(self._db, [voice])
        return voices.read_some(self._db, [voice.name])[voice.name]

    def suggest(self, language: str) -> str | None:
        """Suggest a voice for a language, preferring its region, medium quality and one speaker."""
        wanted = parse_language(language)
        while True:
            fitting = [v for v in voices.read_all(self._db).values() if speaks(v, wanted.code)]
            if fitting or not self._load_more():
                break

        def rank(voice: Voice) -> tuple[bool, ...]:
            is_local = parse_language(voice.language).region == (wanted.region or wanted.code)
            return is_local, voice.name.endswith("-medium"), not voice.speakers

        return max(fitting, key=rank).name if fitting else None

    def _load_more(self) -> bool:
        """Try the next source of the catalogue. Return False if there is none left."""
        if not self._loaders:
            return False
        try:
            self._loaders.pop(0)(self._db)
        except CatalogueError as error:
            self._caveat = f" ({error}; {_IF_UNREACHABLE})"
        return True

    def explain_unknown(self, name: str) -> str:
        if name in self._refusals:
            return self._refusals[name]
        hint = (
            nearest(name, _all_voices(self._db))
            or "; a worker, `publish` or `voices add` makes one known"
        )
        return f"unknown voice {name!r}{self._caveat}{hint} (`speechqueue voices` lists them)"


def speaks(voice: Voice, language: str) -> bool:
    """Tell whether the voice speaks a language, given as `de`, `German` or `en_GB`."""
    wanted, own = parse_language(language), parse_language(voice.language)
    return wanted.code in voice.languages or (
        wanted.code == own.code and wanted.region in ("", own.region)
    )


def nearest(name: str, known: Collection[str]) -> str:
    """Return a "did you mean" clause for a message, or "" if no known name is close."""
    by_lowercase = {candidate.lower(): candidate for candidate in known}
    matches = get_close_matches(name.lower(), by_lowercase, n=1)
    matches += [candidate for candidate in by_lowercase if name.lower() in candidate]
    return f"; did you mean {by_lowercase[matches[0]]!r}?" if matches else ""
