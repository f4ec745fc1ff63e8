"""Where a client's work is done: on the database, or by a server that has it.

A server answers each of a remote client's calls with the same method of its own local back end. So
the methods take and return plain records, and leave logging and the user's files to the client.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol, TypeVar

from speechqueue.domain.clips import Clip
from speechqueue.domain.options import PathLike, SubmitValues
from speechqueue.domain.publications import Publication
from speechqueue.domain.reports.results import Deletion, Filter, Group
from speechqueue.domain.reports.review import RareWord, SegmentReview
from speechqueue.domain.reports.status import WorkerStatus
from speechqueue.domain.segments import Segment
from speechqueue.domain.submissions import (
    Cases,
    Outline,
    Requeued,
    Run,
    Submission,
    SubmitPolicy,
    Waiter,
)
from speechqueue.domain.voices import VoiceInfo
from speechqueue.jobs.library import Library
from speechqueue.jobs.submitting.previews import Preview
from speechqueue.jobs.watching.waiting import Watched

if TYPE_CHECKING:
    from speechqueue.jobs.inputs.files import Input

DraftT = TypeVar("DraftT")
"""A submission that is ready to be made, in the form that suits the back end."""


@dataclass(frozen=True)
class DryRun:
    """What a submission would do. Nothing was queued."""

    jobs: Sequence[Preview]
    """Each of its jobs, as it would be spoken."""
    dropped: Sequence[str]
    """The ids of the batch's jobs that would go."""
    warnings: Sequence[str]
    """What may not be as the producer meant it, besides each job's own warnings."""


@dataclass(frozen=True)
class SegmentAudio:
    title: str | None
    """Its job's."""
    segment: Segment
    clip: Clip


@dataclass(frozen=True)
class VoiceList:
    voices: Sequence[VoiceInfo]
    warnings: Sequence[str]


@dataclass(frozen=True)
class Purge:
    """What to delete. `Client.purge` explains the fields."""

    batch: str | None = None
    ids: Sequence[str] | None = None
    match: str | None = None
    finished: bool = False
    older_than: timedelta | None = None
    free_audio: bool = False
    dry_run: bool = False
    frees_old_clips: bool = True
    """Whether `older_than` also frees the clips of that age."""


class Backend(Library, Watched, Protocol[DraftT]):
    def close(self) -> None:
        """Close the connections. The next call opens new ones."""

    def draft(
        self, inputs: Input | Iterable[Input], values: SubmitValues, cases: Cases | None
    ) -> DraftT:
        """Take in a submission, or with `cases` a comparison. It can then be used many times.

        What is wrong with it is raised here, or else by each use.
        """

    def outline(self, draft: DraftT, batch: str | None, policy: SubmitPolicy) -> Outline: ...

    def dry_run(self, draft: DraftT, batch: str | None, policy: SubmitPolicy) -> DryRun: ...

    def rare_words(self, draft: DraftT, config: PathLike | None) -> list[RareWord]: ...

    def submit(self, draft: DraftT, batch: str | None, policy: SubmitPolicy) -> Submission: ...

    def submit_resumably(self, draft: DraftT, policy: SubmitPolicy, waiter: Waiter) -> Submission:
        """Submit to the unnamed batch that the same command left, or else to a new one."""

    def submit_runs(
        self, draft: DraftT, batch: str, runs: Sequence[Run], models: Mapping[str, str]
    ) -> Submission:
        """Add copies of a comparison's jobs to its batch."""

    def list_waiters(self, host_id: str) -> list[str]:
        """List the processes of that host that hold a batch, though some may have ended."""

    def release(self, batch: str, waiter: str) -> None:
        """Let another run resume the batch, unless it has finished."""

    def edit(self, batch: str, id: str, text: str, segment: int | None) -> Submission: ...

    def review(self, batch: str | None, limit: int | None, offset: int) -> list[SegmentReview]: ...

    def segment(self, batch: str, id: str, segment: int | None) -> SegmentReview: ...

    def count_suspects(self, batch: str | None) -> int: ...

    def retake(self, batch: str, id: str, segment: int, take: int | None) -> Requeued: ...

    def accept(self, batch: str, id: str, segment: int) -> None: ...

    def workers(self) -> list[WorkerStatus]:
        """Read the workers' statuses, without their obstacles and plans."""

    def groups(self, by: str, batch: str | None, which: Filter) -> list[Group]: ...

    def segment_audio(self, batch: str, id: str, segment: int, take: int | None) -> SegmentAudio:
        """Read the segment of that number from 1, or a take of it."""

    def cancel(self, batch: str, ids: Sequence[str] | None) -> int: ...

    def retry(self, batch: str, ids: Sequence[str] | None) -> Requeued: ...

    def purge(self, what: Purge) -> Deletion: ...

    def voices(self, language: str | None) -> VoiceList: ...

    def add_voice(
        self,
        name: str,
        model: str,
        recording: Path | bytes | None,
        transcript: str | None,
        description: str | None,
    ) -> VoiceInfo: ...

    def publications(self) -> list[Publication]: ...

    def find_names(self, kind: Literal["batch", "voice"], typed: str) -> list[str]:
        """List the names that Tab may offer."""
