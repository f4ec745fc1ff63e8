"""Storing a draft in its batch, by the same rules for every caller, and waking the workers."""

from __future__ import annotations

import logging
import secrets
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING

from speechqueue.domain.errors import DatabaseError, InputError, LeftoversError
from speechqueue.domain.jobs import Draft, job_warnings
from speechqueue.domain.wording import count, some_of
from speechqueue.jobs.submitting import resuming
from speechqueue.jobs.watching.status import read_workers
from speechqueue.storage import voices
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import batches, lanes
from speechqueue.storage.queue.bindings import Models
from speechqueue.storage.review import decisions
from speechqueue.storage.submitting import submissions
from speechqueue.storage.submitting.revisions import Revision

if TYPE_CHECKING:
    from celery import Celery

log = logging.getLogger(__name__)

_WARNINGS_LOGGED = 10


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


class VoiceChangedError(Exception):
    """The batch was begun with another model or recording for one of the voices."""


Precheck = Callable[[str, Revision], None]
"""Gets the batch's name and what would become of it, and may raise to refuse. No lock is held."""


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

    def submit(
        self,
        draft: Draft,
        batch: str | None,
        policy: SubmitPolicy,
        precheck: Precheck | None = None,
    ) -> Submission:
        _ = self.celery  # A malformed URL is refused before anything is stored.
        name, policy = self._name(batch), policy.for_draft(draft)
        if precheck:
            with self.preview(draft, name, policy) as revision:
                precheck(name, revision)
        try:
            revision, reopened = submissions.submit(
                self._db,
                name,
                draft,
                self._find_models(set() if batch is None else draft.voices, policy.models),
                partial(_check, name, policy),
                must_be_new=batch is None,
                add=policy.add,
                replace=policy.replace,
            )
        except submissions.NameTakenError:
            return self.submit(draft, None, policy, precheck)
        warnings = [*self._wake(name), *_explain_reopened(reopened), *draft.warnings]
        warnings += job_warnings(revision.jobs)
        log_warnings(warnings)
        jobs, known, unchanged = map(len, (revision.jobs, revision.known, revision.unchanged))
        return Submission(
            batch=name,
            jobs=jobs,
            added=jobs - known,
            changed=known - unchanged,
            unchanged=unchanged,
            segments=sum(len(job.segments) for job in revision.jobs),
            warnings=warnings,
            kept=revision.kept,
            dropped=len(revision.dropped),
        )

    @contextmanager
    def submit_resumably(
        self,
        draft: Draft,
        batch: str | None,
        policy: SubmitPolicy,
        precheck: Precheck | None = None,
    ) -> Iterator[Submission]:
        """Submit, so that if the block is cut off, a repeat resumes the batch, named or not."""
        if batch is not None:
            yield self.submit(draft, batch, policy, precheck)
            return
        key = resuming.resume_key(draft.jobs)
        if abandoned := resuming.adopt_abandoned(self._db, key):
            with resuming.as_waiter(self._db, abandoned, key):
                # Someone may have added to it by its name since.
                yield self.submit(
                    draft, abandoned, replace(policy, add=True, replace=False), precheck
                )
            return
        submission = self.submit(draft, None, policy, precheck)
        with resuming.as_waiter(self._db, submission.batch, key):
            yield submission

    def retry(self, batch: str, ids: Sequence[str] | None) -> int:
        models = self._find_models({lane.voice for lane in lanes.batch_lanes(self._db, batch)}, {})
        retried, reopened = batches.retry(self._db, batch, ids, models)
        log_warnings([*self._wake(batch), *_explain_reopened(reopened)])
        return retried

    def retake(self, batch: str, id: str, segment: int, take: int | None) -> None:
        _ = self.celery
        decisions.retake(self._db, batch, id, segment, take)
        log_warnings(self._wake(batch))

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
            fleet = [w for w in read_workers(self._db) if w.state == "live" and w.batch is None]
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


def log_warnings(warnings: Sequence[str]) -> None:
    for warning in warnings[:_WARNINGS_LOGGED]:
        log.warning("%s", warning)
    if len(warnings) > _WARNINGS_LOGGED:
        log.warning(
            "and %d more warnings, which the results hold", len(warnings) - _WARNINGS_LOGGED
        )
