"""Submitting, waiting and exporting in one go, with a worker of its own if there is no broker.

What is slow to import is imported only after that worker has started, so that the two overlap.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from speechqueue.domain.errors import DatabaseError, SpeechQueueError, UnavailableError
from speechqueue.domain.jobs import Draft
from speechqueue.domain.options import (
    ExportValues,
    PathLike,
    RenderValues,
    SubmitValues,
    WorkerValues,
)
from speechqueue.domain.reports.review import SegmentReview
from speechqueue.domain.reports.status import BatchStatus
from speechqueue.domain.states import OPEN
from speechqueue.jobs.settings import Settings
from speechqueue.jobs.submitting.submitter import Submission, SubmitPolicy, Submitter
from speechqueue.jobs.watching.status import read_status
from speechqueue.jobs.watching.waiting import BATCH_WAIT_SECONDS, GiveUpTimer, OnProgress, wait_for
from speechqueue.storage.db.database import Database
from speechqueue.storage.reports import tracks
from speechqueue.storage.review.listing import count_suspects
from speechqueue.workers.local import LocalWorker

if TYPE_CHECKING:
    from speechqueue.jobs.output.batch import BatchExport
    from speechqueue.jobs.output.exporter import Exported
    from speechqueue.workers.config import WorkerConfig


@dataclass(frozen=True)
class Report:
    """How a submission that was waited for ended. Jobs that could not run are still queued."""

    batch: str
    submission: Submission
    status: BatchStatus
    exported: Exported | None
    """None if there was no folder to export to."""
    suspect_segments: int
    """How many of the batch's segments a listener doubts. `Client.review` lists them."""


@dataclass(frozen=True)
class Renderer:
    """Does the work of `Client.render`, `compare` and `retake`."""

    settings: Settings
    db: Database
    submitter: Submitter

    def run(
        self,
        make_draft: Callable[[SubmitValues], Draft],
        out: PathLike | None,
        overwrite: bool,
        batch: str | None,
        policy: SubmitPolicy,
        on_progress: OnProgress | None,
        options: RenderValues,
    ) -> Report:
        with ExitStack() as stack:
            worker = None if self.settings.broker_url else stack.enter_context(LocalWorker())
            from speechqueue.jobs.output.audio.formats import ExportOptions
            from speechqueue.jobs.output.batch import BatchExport, check_before_render

            values: Any = dict(options)
            export_options = ExportOptions.parse(_pop_options(values, ExportValues))
            config = self._load_config(_pop_options(values, WorkerValues))
            draft = make_draft(values)
            if worker or config.voices:
                policy = replace(policy, models=self._require_models(config, draft.voices))
            precheck = None
            if out is not None:
                precheck = partial(
                    check_before_render, self.db, Path(out), export_options, overwrite
                )
            submitted = self.submitter.submit_resumably(draft, batch, policy, precheck)
            submission = stack.enter_context(submitted)
            batch, export = submission.batch, None
            if worker:
                worker.begin(self.settings, config, batch)
                stack.callback(worker.close)  # It hands its segments back before the batch is left.
            if out is not None:
                export = BatchExport(self.db, batch, Path(out), export_options, overwrite)
                stack.enter_context(closing(export))
            status = self._wait_and_export(batch, worker, export, on_progress)
            exported = export.finish() if export else None
            return Report(batch, submission, status, exported, count_suspects(self.db, batch))

    def retake(self, segment: SegmentReview, take: int | None, options: WorkerValues) -> None:
        """Queue a segment for another take, and wait until its job has ended."""
        batch, id = segment.batch, segment.id
        with ExitStack() as stack:
            worker = None if self.settings.broker_url else stack.enter_context(LocalWorker())
            config = self._load_config(options)
            self.submitter.retake(batch, id, segment.segment, take)
            timer = GiveUpTimer(BATCH_WAIT_SECONDS)

            def has_ended() -> bool:
                return tracks.read_progress(self.db, batch, id).state not in OPEN

            def is_over(status: BatchStatus) -> bool:
                return has_ended() or (worker.ended if worker else timer.has_run_out_for(status))

            if worker:
                worker.begin(self.settings, config, batch)
            wait_for(self.db, batch, give_up=is_over, pause=worker.wait if worker else time.sleep)
            if not has_ended():
                own_worker = worker.process_name if worker else None
                [status] = read_status(self.db, batch, own_worker).batches
                reasons = "; ".join(dict.fromkeys(wait.reason for wait in status.waiting))
                raise UnavailableError(f"the take is queued, but cannot run: {reasons}")

    def _load_config(self, options: WorkerValues) -> WorkerConfig:
        """Load the worker's configuration. With no broker, its voices are made known too."""
        from speechqueue.workers.config import load_config
        from speechqueue.workers.voices import register_voices

        flags: Any = dict(options)
        path = flags.pop("config", None) or self.settings.config
        config = load_config(path and Path(path), **flags)
        if not self.settings.broker_url:
            register_voices(self.db, config)
        return config

    def _require_models(self, config: WorkerConfig, voices: Collection[str]) -> dict[str, str]:
        """Digest the configured models, so that no worker with another model takes the jobs."""
        from speechqueue.speech.errors import ModelError
        from speechqueue.workers.voices import digest_of, find_models

        digests = {}
        for name, model in find_models(self.db, config, voices).items():
            try:
                digests[name] = digest_of(model, download=True)
            except ModelError as error:
                raise SpeechQueueError(f"voice {name!r} cannot run: {error}") from None
        return digests

    def _wait_and_export(
        self,
        batch: str,
        worker: LocalWorker | None,
        export: BatchExport | None,
        on_progress: OnProgress | None,
    ) -> BatchStatus:
        """Wait until the batch has finished or cannot, exporting its audio as it comes."""

        def watch(status: BatchStatus) -> None:
            if on_progress:
                # Its own worker is on the way, so only a fleet's reasons for waiting are news.
                on_progress(replace(status, waiting=()) if worker else status)
            if export and not status.finished:
                export.catch_up(status)

        if worker is None:
            give_up = GiveUpTimer(BATCH_WAIT_SECONDS).has_run_out_for
            return wait_for(self.db, batch, on_progress=watch, give_up=give_up)
        status = wait_for(
            self.db, batch, on_progress=watch, give_up=lambda _: worker.ended, pause=worker.wait
        )
        if status.finished:
            return status
        if worker.exit_code == 3:
            raise DatabaseError(f"the worker gave up on the database at {self.db}")
        return read_status(self.db, batch, own_worker=worker.process_name).batches[0]


def _pop_options(values: dict[str, Any], kind: type) -> Any:
    return {name: values.pop(name) for name in kind.__annotations__ if name in values}
