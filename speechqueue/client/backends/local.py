"""The back end that has the database. What only some calls need, they import."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from speechqueue.client.backends import Backend, DryRun, Purge, SegmentAudio, VoiceList
from speechqueue.domain.errors import InputError
from speechqueue.domain.jobs import Draft
from speechqueue.domain.options import PathLike, SubmitValues
from speechqueue.domain.publications import Publication
from speechqueue.domain.reports.results import Deletion, Filter, Group
from speechqueue.domain.reports.review import RareWord, SegmentReview
from speechqueue.domain.reports.status import BatchStatus, Status, WorkerStatus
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
from speechqueue.jobs.database_library import DatabaseLibrary
from speechqueue.jobs.settings import Settings
from speechqueue.jobs.submitting.previews import preview_job
from speechqueue.jobs.submitting.submitter import Submitter
from speechqueue.jobs.watching.status import read_status, read_workers
from speechqueue.jobs.watching.waiting import OUTAGE_WAIT_SECONDS
from speechqueue.storage import receipts, voices
from speechqueue.storage.db.database import Database
from speechqueue.storage.publishing import publications
from speechqueue.storage.queue import batches, waiters
from speechqueue.storage.queue.deletions import Deleter
from speechqueue.storage.receipts import Keep
from speechqueue.storage.reports import results, tracks
from speechqueue.storage.review import decisions, listing

if TYPE_CHECKING:
    from speechqueue.jobs.inputs.files import Input
    from speechqueue.workers.config import WorkerConfig

log = logging.getLogger(__name__)

_OutcomeT = TypeVar("_OutcomeT")
_NEWEST_BATCHES = 200


class LocalBackend(DatabaseLibrary, Backend[Draft]):
    outage_seconds: float = OUTAGE_WAIT_SECONDS

    def __init__(self, settings: Settings, *, create: bool = True) -> None:
        super().__init__(Database(settings.database_url, create=create))
        self.settings = settings
        self.submitter = Submitter(self.db, settings.broker_url, self._find_local_models)
        self._key: str | None = None

    def under_key(self, idempotency_key: str) -> Self:
        """Return a back end for one change, which takes effect once however often it is made."""
        keyed = copy(self)
        keyed._key = idempotency_key
        return keyed

    def close(self) -> None:
        self.db.close()

    def draft(
        self, inputs: Input | Iterable[Input], values: SubmitValues, cases: Cases | None
    ) -> Draft:
        from speechqueue.jobs.submitting.comparison import draft_comparison
        from speechqueue.jobs.submitting.drafting import draft

        if cases:
            return draft_comparison(self.db, inputs, values, cases)
        return draft(self.db, inputs, values)

    def outline(self, draft: Draft, batch: str | None, policy: SubmitPolicy) -> Outline:
        return self.submitter.outline(draft, batch, policy)

    def dry_run(self, draft: Draft, batch: str | None, policy: SubmitPolicy) -> DryRun:
        with self.submitter.preview(draft, batch, policy) as revision:
            jobs = list(map(preview_job, revision.jobs))
        return DryRun(jobs, list(revision.dropped), draft.warnings)

    def rare_words(self, draft: Draft, config: PathLike | None) -> list[RareWord]:
        from speechqueue.workers.rare_words import list_rare_words

        return list_rare_words(self.db, self.load_config(config), draft.jobs)

    def submit(self, draft: Draft, batch: str | None, policy: SubmitPolicy) -> Submission:
        return self._once(
            chain(["submit", batch, policy], _describe(draft)),
            Submission,
            lambda keep: self.submitter.submit(draft, batch, policy, keep),
        )

    def submit_resumably(self, draft: Draft, policy: SubmitPolicy, waiter: Waiter) -> Submission:
        return self._once(
            chain(["resume", policy, waiter], _describe(draft)),
            Submission,
            lambda keep: self.submitter.submit_resumably(draft, policy, waiter, keep),
        )

    def submit_runs(
        self, draft: Draft, batch: str, runs: Sequence[Run], models: Mapping[str, str]
    ) -> Submission:
        from speechqueue.jobs.submitting.comparison import draft_runs

        return self.submit(draft_runs(draft, runs), batch, SubmitPolicy(add=True, models=models))

    def list_waiters(self, host_id: str) -> list[str]:
        return waiters.list_on_host(self.db, host_id)

    def release(self, batch: str, waiter: str) -> None:
        waiters.release(self.db, batch, waiter)

    def edit(self, batch: str, id: str, text: str, segment: int | None) -> Submission:
        from speechqueue.jobs.submitting.editing import draft_edit

        def edit(keep: Keep) -> Submission:
            edited = draft_edit(self.db, batch, id, text, segment)
            return self.submitter.submit(edited, batch, SubmitPolicy(add=True), keep)

        return self._once(["edit", batch, id, text, segment], Submission, edit)

    def review(self, batch: str | None, limit: int | None, offset: int) -> list[SegmentReview]:
        return listing.list_segments(self.db, batch, limit, offset)

    def segment(self, batch: str, id: str, segment: int | None) -> SegmentReview:
        return listing.read_segment(self.db, batch, id, segment)

    def count_suspects(self, batch: str | None) -> int:
        return listing.count_suspects(self.db, batch)

    def retake(self, batch: str, id: str, segment: int, take: int | None) -> Requeued:
        return self._once(
            ["retake", batch, id, segment, take],
            Requeued,
            lambda keep: self.submitter.retake(batch, id, segment, take, keep),
        )

    def accept(self, batch: str, id: str, segment: int) -> None:
        self._once(
            ["accept", batch, id, segment],
            type(None),
            lambda _: decisions.accept(self.db, batch, id, segment),
        )

    def status(self, batch: str | None, own_worker: str | None) -> Status:
        return read_status(self.db, batch, own_worker)

    def poll(self, batch: str) -> BatchStatus:
        return read_status(self.db, batch).batches[0]

    def workers(self) -> list[WorkerStatus]:
        return read_workers(self.db)

    def groups(self, by: str, batch: str | None, which: Filter) -> list[Group]:
        return results.group(self.db, batch, which, by)

    def segment_audio(self, batch: str, id: str, segment: int, take: int | None) -> SegmentAudio:
        track = tracks.read_part(self.db, batch, id, segment, take)
        return SegmentAudio(track.title, *next(track.read()))

    def cancel(self, batch: str, ids: Sequence[str] | None) -> int:
        return self._once(
            ["cancel", batch, ids],
            int,
            lambda keep: batches.cancel(self.db, batch, ids, keep),
        )

    def retry(self, batch: str, ids: Sequence[str] | None) -> Requeued:
        return self._once(
            ["retry", batch, ids], Requeued, lambda keep: self.submitter.retry(batch, ids, keep)
        )

    def purge(self, what: Purge) -> Deletion:
        def purge(keep: Keep) -> Deletion:
            deleter = Deleter(self.db, what.dry_run, what.free_audio)
            if what.batch is not None:
                deleter.delete(what.batch, what.ids, keep)
            elif what.finished or what.match is not None:
                deleter.delete_batches(what.match, what.older_than)
            if what.older_than is not None and what.frees_old_clips:
                deleter.free_clips(what.older_than)
                if not what.dry_run:
                    voices.free_unused_recordings(self.db)
            return deleter.deletion

        return self._once(["purge", what], Deletion, purge)

    def voices(self, language: str | None) -> VoiceList:
        from speechqueue.jobs.voices.catalogue import CatalogueError, list_voices, load_catalogue

        warnings = []
        try:
            load_catalogue(self.db)
        except CatalogueError as error:
            warnings.append(f"{error}, so its voices may be missing")
        return VoiceList(list_voices(self.db, language), warnings)

    def add_voice(
        self,
        name: str,
        model: str,
        recording: Path | bytes | None,
        transcript: str | None,
        description: str | None,
    ) -> VoiceInfo:
        from speechqueue.jobs.voices.catalogue import describe_voice
        from speechqueue.workers.voices import add_voice

        return describe_voice(add_voice(self.db, name, model, recording, transcript, description))

    def publications(self) -> list[Publication]:
        return list(publications.read(self.db).publications)

    def find_names(self, kind: Literal["batch", "voice"], typed: str) -> list[str]:
        from speechqueue.domain.voices import kokoro
        from speechqueue.storage.reports.monitor import Monitor

        if kind == "voice":
            return sorted(kokoro.hub_voices() | voices.read_all(self.db))
        return [batch.name for batch in Monitor(self.db).list_batches(typed, _NEWEST_BATCHES, 0)]

    def load_config(self, path: PathLike | None, **flags: Any) -> WorkerConfig:
        """Load a worker's configuration: that file, or else the environment's."""
        from speechqueue.workers.config import load_config

        return load_config(Path(path) if path else self.settings.config, **flags)

    def _find_local_models(self, voices: Collection[str]) -> Mapping[str, str]:
        from speechqueue.workers.voices import digest_models, find_models

        try:
            config = self.load_config(None)
        except InputError as error:  # It is the workers' file, which a producer need not have.
            log.info("%s", error)
            return {}
        return digest_models(find_models(self.db, config, voices))

    def _once(
        self,
        request: Iterable[object],
        kind: type[_OutcomeT],
        change: Callable[[Keep], _OutcomeT],
    ) -> _OutcomeT:
        """Make a change, or under a key that has been used return what it came to then."""
        if self._key is None:
            return change(receipts.keep_nothing)
        digest = hashlib.sha256()
        for part in request:
            digest.update(f"{part!a}\n".encode())
        return receipts.Receipt(self.db, self._key, digest.hexdigest()).once(kind, change)


def _describe(draft: Draft) -> Iterator[object]:
    """Yield all that tells one submission from another."""
    yield draft.book, draft.ending, draft.is_partial
    for job in draft.jobs:
        yield job.name, job.request_digest, job.lane.priority, job.title, job.extra
