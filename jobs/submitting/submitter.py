"""Storing a draft in its batch, by the same rules for every caller, and waking the workers."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING

from speechqueue.domain.errors import DatabaseError, InputError, LeftoversError, SpeechQueueError
from speechqueue.domain.jobs import Draft, job_warnings
from speechqueue.domain.submissions import (
    Outline,
    OutlinedJob,
    Requeued,
    Submission,
    SubmitPolicy,
    Waiter,
)
from speechqueue.domain.wording import count, some_of
from speechqueue.jobs.submitting import resuming
from speechqueue.jobs.watching.status import read_workers
from speechqueue.storage import voices
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import batches, lanes, waiters
from speechqueue.storage.queue.bindings import Models
from speechqueue.storage.receipts import Keep, keep_nothing, keeping
from speechqueue.storage.review import decisions
from speechqueue.storage.submitting import submissions
from speechqueue.storage.submitting.revisions import Revision

if TYPE_CHECKING:
    from celery import Celery


class VoiceChangedError(Exception):
    """The batch was begun with another model or recording for one of the voices."""


class Submitter:
    """Stores drafts and wakes workers. `find_local_models` digests locally configured models."""

    def __init__(
        self,
        db: Database,
        broker_url: str | None,
        find_local_models: Callable[[Collection[str]], Mapping[str, str]],
    ) -> None:
        self._db, self._broker_url = db, broker_url
        self._find_local_models = find_local_models

    @cached_property
    def celery(self) -> Celery | None:
        if not self._broker_url:
            return None
        from speechqueue.jobs.broker import make_app

        return make_app(self._broker_url)

    @contextmanager
    def preview(self, draft: Draft, batch: str | None, policy: SubmitPolicy) -> Iterator[Revision]:
        """Yield which jobs `submit` would add, keep and drop, or raise as it would."""
        name, policy = self._name(batch), policy.for_draft(draft)
        how = {"add": policy.add, "replace": policy.replace}
        with submissions.preview(self._db, name, draft, **how) as revision:
            _check(name, policy, revision)
            yield revision

    def outline(self, draft: Draft, batch: str | None, policy: SubmitPolicy) -> Outline:
        name = self._name(batch)
        with self.preview(draft, name, policy) as revision:
            jobs = [
                OutlinedJob(j.name, j.request_digest, j.lane.voice, j.lane.plan, j.lane.worker)
                for j in revision.jobs
            ]
            return Outline(name, jobs, revision.list_kept() if revision.kept else [])

    def submit(
        self, draft: Draft, batch: str | None, policy: SubmitPolicy, keep: Keep = keep_nothing
    ) -> Submission:
        _ = self.celery  # A malformed URL is refused before anything is stored.
        name, policy = self._name(batch), policy.for_draft(draft)
        describe = partial(_describe, name, draft)
        try:
            stored = submissions.submit(
                self._db,
                name,
                draft,
                self._find_models(set() if batch is None else draft.voices, policy.models),
                partial(_check, name, policy),
                must_be_new=batch is None,
                add=policy.add,
                replace=policy.replace,
                keep=keeping(keep, describe),
            )
        except submissions.NameTakenError:
            return self.submit(draft, None, policy, keep)
        warnings, submission = self._wake(name), describe(*stored)
        return replace(submission, warnings=[*warnings, *submission.warnings])

    def submit_resumably(
        self, draft: Draft, policy: SubmitPolicy, waiter: Waiter, keep: Keep = keep_nothing
    ) -> Submission:
        """Submit to the unnamed batch that the same command left, or else to a new one.

        No other run takes it over until the waiter has released it, or has ended.
        """
        key = resuming.resume_key(draft.jobs, waiter)
        if abandoned := resuming.adopt_abandoned(self._db, key, waiter):
            try:
                # Someone may have added to it by its name since.
                return self.submit(draft, abandoned, replace(policy, add=True, replace=False), keep)
            except BaseException:
                with suppress(SpeechQueueError):
                    waiters.release(self._db, abandoned, waiter.process)
                raise
        submission = self.submit(draft, None, policy, keep)
        waiters.hold(self._db, submission.batch, key, waiter.process)
        return submission

    def retry(self, batch: str, ids: Sequence[str] | None, keep: Keep = keep_nothing) -> Requeued:
        def describe(retried: int, reopened: int) -> Requeued:
            return Requeued(retried, _explain_reopened(reopened))

        models = self._find_models({lane.voice for lane in lanes.batch_lanes(self._db, batch)}, {})
        done = describe(*batches.retry(self._db, batch, ids, models, keeping(keep, describe)))
        return replace(done, warnings=[*self._wake(batch), *done.warnings])

    def retake(
        self, batch: str, id: str, segment: int, take: int | None, keep: Keep = keep_nothing
    ) -> Requeued:
        _ = self.celery
        decisions.retake(self._db, batch, id, segment, take, keeping(keep, lambda: Requeued(1, [])))
        return Requeued(1, self._wake(batch))

    def _name(self, batch: str | None) -> str:
        from speechqueue.jobs.request import check_name

        if batch is None:
            return new_batch_name()
        return batches.stored_name(self._db, check_name("batch", batch))

    def _find_models(self, names: set[str], required: Mapping[str, str]) -> dict[str, Models]:
        """Find each voice's models: those that live workers have for it; with none, the one in
        this host's configuration; or else the last that was offered."""
        models = {name: Models([digest], required=True) for name, digest in required.items()}
        if names - models.keys():
            fleet = [w for w in read_workers(self._db) if w.takes_any_batch]
            for name in names - models.keys():
                if digests := {worker.models[name] for worker in fleet if name in worker.models}:
                    models[name] = Models(digests)
        if unserved := names - models.keys():
            local = self._find_local_models(unserved)
            for name, voice in voices.read_some(self._db, unserved).items():
                if digest := local.get(name, voice.model_digest):
                    models[name] = Models([digest])
        return models

    def _wake(self, batch: str) -> list[str]:
        """Wake the batch's workers. They also look by themselves, so a failure only warns."""
        if not self.celery:
            return []
        from speechqueue.jobs.broker import BrokerError, wake

        try:
            own = lanes.batch_lanes(self._db, batch)
            fleet = [
                w for w in read_workers(self._db) if w.state == "live" and any(map(w.serves, own))
            ]
            wake(self.celery, [worker.id for worker in fleet])
        except (BrokerError, DatabaseError) as error:
            return [f"{error}; the batch is stored, and starts when it is back"]
        return []


def new_batch_name() -> str:
    return f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def _check(batch: str, policy: SubmitPolicy, revision: Revision) -> None:
    if revision.kept and policy.ask and not policy.add:
        ids = revision.list_kept()
        raise LeftoversError(
            f"batch {batch!r} holds {count(len(ids), 'job')} that this submission lacks "
            f"({some_of(ids)}); give --add to keep them, or --replace to drop them",
            batch,
            ids,
        )
    if policy.keep_voices and any(binding.is_change for binding in revision.bindings.values()):
        raise VoiceChangedError(batch)
    if revision.neighbours:
        from speechqueue.jobs.output.names import find_collisions

        if collisions := find_collisions([*revision.neighbours, *(j.name for j in revision.jobs)]):
            raise InputError(f"in batch {batch!r}, {collisions[0]}")


def _explain_reopened(jobs: int) -> list[str]:
    others = count(jobs, "other job")
    return [f"{others} queued again, since a voice has changed its model or recording"] * (jobs > 0)


def _describe(batch: str, draft: Draft, revision: Revision, reopened: int) -> Submission:
    jobs, known, unchanged = map(len, (revision.jobs, revision.known, revision.unchanged))
    return Submission(
        batch=batch,
        jobs=jobs,
        added=jobs - known,
        changed=known - unchanged,
        unchanged=unchanged,
        segments=sum(len(job.segments) for job in revision.jobs),
        warnings=[*_explain_reopened(reopened), *draft.warnings, *job_warnings(revision.jobs)],
        kept=revision.kept,
        dropped=len(revision.dropped),
    )
