"""A submission that has passed every check, and is ready to be stored."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

from speechqueue.domain.job_ids import Numbering


class LaneKey(NamedTuple):
    voice: str
    clone_digest: str | None
    plan: str | None
    mode: str
    frames_per_event: int
    priority: int


class Mark(NamedTuple):
    """A named place in a text, whose time the subtitles give. It has no part in the sound."""

    name: str
    offset: int
    """How many of the written characters come before it."""
    pause_seconds: float = 0.0
    """For one within a pause: how long after the segment's audio, or if negative before it."""
    spoken_offset: int | None = None
    """The same place in what is spoken. None inside a reading, such as that of `$5 million`."""


class NewSegment(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def spoken(self) -> str: ...
    @property
    def speed(self) -> float: ...
    @property
    def pause_before_seconds(self) -> float: ...
    @property
    def pause_after_seconds(self) -> float: ...
    @property
    def marks(self) -> Sequence[Mark]: ...


SOUND = ("spoken", "speed", "pause_before_seconds", "pause_after_seconds")
"""What a segment adds to its job's audio."""
sound_of = attrgetter(*SOUND)


@dataclass(frozen=True, slots=True)
class NewJob:
    name: str
    text: str
    title: str | None
    extra: Mapping[str, Any]
    lane: LaneKey
    seed: int
    settings: Mapping[str, Any]
    """The options that only a worker reads."""
    segments: Sequence[NewSegment]
    warnings: Sequence[str]
    request_digest: str
    """Covers all that shapes the audio but the model, so an equal digest means an unchanged job."""
    numbering: Numbering | None = None
    """None where the user gave the id."""
    speed: float = 1.0
    language: str | None = None
    text_options: Mapping[str, Any] = field(default_factory=dict)
    """The other options that made `segments` from `text`, and the digest of their `lexicon`."""
    is_chapter: bool = False

    @property
    def is_unnamed(self) -> bool:
        """Its `name` holds only in an empty batch."""
        return self.numbering is not None and self.numbering.by_text


def job_warnings(jobs: Iterable[NewJob]) -> list[str]:
    return [f"{job.name}: {warning}" for job in jobs for warning in job.warnings]


@dataclass(frozen=True)
class Book:
    title: str | None = None
    author: str | None = None
    cover: bytes | None = None


@dataclass(frozen=True)
class StoredLexicon:
    entries: Mapping[str, str]

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(list(self.entries.items())).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Draft:
    jobs: Sequence[NewJob]
    book: Book = Book()
    warnings: Sequence[str] = ()
    lexicon: StoredLexicon | None = None
    is_partial: bool = False
    """Its jobs were chosen from among those of its inputs, so it drops none from its batch."""
    passed_over: Mapping[str, int] = field(default_factory=dict)
    """The ids that were not chosen, in order, each with how many of `jobs` come before it."""

    @property
    def voices(self) -> set[str]:
        return {job.lane.voice for job in self.jobs}
