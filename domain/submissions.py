"""How a submission is made, and what comes of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from speechqueue.domain.errors import InputError
from speechqueue.domain.jobs import Draft


@dataclass(frozen=True)
class Submission:
    """What a submission did to its batch."""

    batch: str
    """The batch's name."""
    jobs: int
    """The submission's jobs: those added, changed and unchanged."""
    added: int
    """Jobs that are new to the batch."""
    changed: int
    """Jobs that the batch had, and that are queued again: they differ, had failed or were
    cancelled, or their voice is now another model."""
    unchanged: int
    """Jobs that the batch had, and that are left alone."""
    segments: int
    """The segments of the submission's jobs."""
    warnings: Sequence[str]
    """What may not be as the producer meant it."""
    kept: int
    """Jobs that the submission lacks, and that stay in the batch."""
    dropped: int
    """Jobs that the submission lacks, and that have left the batch."""


@dataclass(frozen=True)
class SubmitPolicy:
    """How a submission treats what its batch already holds."""

    add: bool = False
    replace: bool = False
    ask: bool = False
    """Raise `LeftoversError` if jobs would be left over, and neither `add` nor `replace` is set."""
    keep_voices: bool = False
    """Raise `VoiceChangedError` rather than render the batch's other jobs again."""
    models: Mapping[str, str] = field(default_factory=dict)
    """The digest of the model that each of these voices must be."""

    def __post_init__(self) -> None:
        if self.add and self.replace:
            raise InputError("--add keeps a batch's other jobs, and --replace drops them; give one")

    def for_draft(self, draft: Draft) -> SubmitPolicy:
        if draft.is_partial and self.replace:
            raise InputError(
                "--only and --skip keep a batch's other jobs, and --replace drops them; "
                "leave it out, and delete the jobs that you do not want"
            )
        return replace(self, add=True) if draft.is_partial else self


class OutlinedJob(NamedTuple):
    id: str
    request_digest: str
    voice: str
    plan: str | None
    worker: str | None


@dataclass(frozen=True)
class Outline:
    """What a batch would hold after a submission. Nothing has been changed."""

    batch: str
    jobs: Sequence[OutlinedJob]
    """The submission's."""
    kept: Sequence[str]
    """The ids of the batch's others."""


@dataclass(frozen=True)
class Waiter:
    """The process that waits for a submission. If it is cut off, a repeat takes its batch over."""

    host_name: str
    process: str
    gone: Sequence[str]
    """The earlier waiters on its host that have ended, which only that host can tell."""


@dataclass(frozen=True)
class Cases:
    """What a comparison tries: each plan in each mode, on each worker. Empty means the default."""

    plans: Sequence[str]
    modes: Sequence[str]
    workers: Sequence[str]


class Run(NamedTuple):
    """A copy of a comparison's job, which is rendered to time it."""

    of_job: str
    number: int
    worker: str | None
    priority: int | None
    """None for the job's own."""

    @property
    def id(self) -> str:
        return f"{self.of_job}.run-{self.number}"


@dataclass(frozen=True)
class Requeued:
    jobs: int
    warnings: Sequence[str]
