"""Jobs, and the checked submission that brings them to the database."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, NamedTuple, Self

from speechqueue.domain.job_ids import Numbering
from speechqueue.domain.segments import Segment, SpeechOptions


class LaneKey(NamedTuple):
    """What the jobs of a lane share. Its `repr` is part of every stored `request_digest`."""

    voice: str
    clone_digest: str | None
    plan: str | None
    mode: str
    frames_per_event: int
    priority: int
    worker: str | None = None
    """The name of the only worker that may take them."""

    def __repr__(self) -> str:
        """Leave out a worker that is None, as the digests that are already stored do."""
        shown = {k: v for k, v in self._asdict().items() if (k, v) != ("worker", None)}
        return f"LaneKey({', '.join(f'{name}={value!r}' for name, value in shown.items())})"


@dataclass(frozen=True, slots=True)
class Job:
    """A request that has been checked against its voice and split into segments."""

    name: str
    text: str
    title: str | None
    extra: Mapping[str, Any]
    lane: LaneKey
    options: SpeechOptions
    segments: Sequence[Segment]
    warnings: Sequence[str]
    request_digest: str
    """Covers all that shapes the audio but the model, so an equal digest means an unchanged job."""
    numbering: Numbering | None = None
    """None where the user gave the id."""
    speed: float = 1.0
    language: str | None = None
    instructions: str | None = None
    text_options: Mapping[str, Any] = field(default_factory=dict)
    """The other options that made `segments` from `text`, and the digest of their `lexicon`."""
    is_chapter: bool = False

    @property
    def is_unnamed(self) -> bool:
        """Whether its id is yet to be chosen. If so, `name` is right only in an empty batch."""
        return self.numbering is not None and self.numbering.by_text

    def on_worker(self, worker: str | None) -> Self:
        """Return the job for that worker alone. On another worker, it is a changed job."""
        if worker == self.lane.worker:
            return self
        digest = hashlib.sha256(repr((self.request_digest, worker)).encode()).hexdigest()[:32]
        return replace(self, lane=self.lane._replace(worker=worker), request_digest=digest)


def job_warnings(jobs: Iterable[Job]) -> list[str]:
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
class Ending:
    """What a submission asks for when its batch ends. What it leaves unsaid stays as it was."""

    notify: str | None = None
    """A webhook's name."""
    expire_after: timedelta | None = None
    never_expires: bool = False
    """It undoes an earlier submission's `expire_after`."""


@dataclass(frozen=True)
class Draft:
    """A submission that has passed every check, and is ready to be stored."""

    jobs: Sequence[Job]
    book: Book = Book()
    warnings: Sequence[str] = ()
    lexicon: StoredLexicon | None = None
    is_partial: bool = False
    """Its jobs were chosen from among those of its inputs, so it drops none from its batch."""
    passed_over: Mapping[str, int] = field(default_factory=dict)
    """The ids that were not chosen, in order, each with how many of `jobs` come before it."""
    ending: Ending = Ending()

    @property
    def voices(self) -> set[str]:
        return {job.lane.voice for job in self.jobs}
