"""Submitting, waiting and exporting in one go, with a worker of its own if nothing else renders.

What is slow to import is imported only after that worker has started, so that the two overlap.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from speechqueue.client.backends import Backend
from speechqueue.client.submitting import log_warnings, submit_resumably
from speechqueue.domain.errors import DatabaseError, InputError, SpeechQueueError, UnavailableError
from speechqueue.domain.options import (
    ExportValues,
    PathLike,
    RenderValues,
    SubmitValues,
    WorkerValues,
)
from speechqueue.domain.reports.comparison import Comparison
from speechqueue.domain.reports.exports import Exported
from speechqueue.domain.reports.review import SegmentReview
from speechqueue.domain.reports.status import BatchStatus, Cause
from speechqueue.domain.states import OPEN
from speechqueue.domain.submissions import Submission, SubmitPolicy
from speechqueue.jobs.watching.waiting import BATCH_WAIT_SECONDS, GiveUpTimer, OnProgress, wait_for
from speechqueue.workers.local import LocalWorker

if TYPE_CHECKING:
    from speechqueue.client.backends.local import LocalBackend
    from speechqueue.jobs.output.batch import BatchExport
    from speechqueue.workers.config import WorkerConfig

log = logging.getLogger(__name__)

# A worker that was named was live a moment ago, so one that lacks the plan is not waited for long.
_NAMED_WAIT_SECONDS: Mapping[Cause, float] = {**BATCH_WAIT_SECONDS, "no_worker": 5}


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
    comparison: Comparison | None = None
    """The timings and the best plans. None unless it comes from `Client.compare`."""


@dataclass(frozen=True)
class Renderer:
    """Does the work of `Client.render` and `retake`, and renders a comparison's jobs."""

    backend: Backend[Any]
    local: LocalBackend | None
    """The back end again, unless that is a server."""

    @property
    def runs_worker(self) -> bool:
        """Whether commands run a worker of their own, as they do with no broker and no server."""
        return self.local is not None and not self.local.settings.broker_url

    def run(
        self,
        make_draft: Callable[[SubmitValues], Any],
        batch: str | None,
        on_progress: OnProgress | None,
        options: RenderValues,
        *,
        out: PathLike | None,
        overwrite: bool,
        policy: SubmitPolicy,
    ) -> Report:
        with ExitStack() as stack:
            worker = stack.enter_context(LocalWorker()) if self.runs_worker else None
            from speechqueue.jobs.output.batch import BatchExport, check_before_render
            from speechqueue.jobs.output.options import FolderOptions

            values: Any = dict(options)
            export_options = FolderOptions.from_values(pop_options(values, ExportValues))
            config = self.load_config(pop_options(values, WorkerValues))
            draft = make_draft(values)
            outline = self.backend.outline(draft, batch, policy)
            if config and (worker or config.voices):
                voices = {job.voice for job in outline.jobs}
                policy = replace(policy, models=self._require_models(config, voices))
            if out is not None:
                check_before_render(self.backend, outline, Path(out), export_options, overwrite)
            submission = stack.enter_context(submit_resumably(self.backend, draft, batch, policy))
            batch, export = submission.batch, None
            if worker:
                self.begin(worker, config, batch)
                stack.callback(worker.close)  # It hands its segments back before the batch is left.
            if out is not None:
                export = BatchExport(self.backend, batch, Path(out), export_options, overwrite)
                stack.enter_context(closing(export))
            named = {job.worker for job in outline.jobs if job.worker}
            if not named or (worker and config and named == {config.name}):
                status = self._wait_and_export(batch, worker, export, on_progress)
            else:
                status = self._wait_for_named(batch, worker, on_progress)
            exported = export.finish() if export else None
            return Report(batch, submission, status, exported, self.backend.count_suspects(batch))

    def retake(self, segment: SegmentReview, take: int | None, options: WorkerValues) -> None:
        """Queue a segment for another take, and wait until its job has ended."""
        batch, id = segment.batch, segment.id
        with ExitStack() as stack:
            worker = stack.enter_context(LocalWorker()) if self.runs_worker else None
            config = self.load_config(options)
            log_warnings(self.backend.retake(batch, id, segment.segment, take).warnings)
            timer = GiveUpTimer(BATCH_WAIT_SECONDS)

            def has_ended() -> bool:
                return self.backend.read_progress(batch, id).state not in OPEN

            def is_over(status: BatchStatus) -> bool:
                return has_ended() or (worker.ended if worker else timer.has_run_out_for(status))

            if worker:
                self.begin(worker, config, batch)
            wait_for(
                self.backend, batch, give_up=is_over, pause=worker.wait if worker else time.sleep
            )
            if not has_ended():
                own_worker = worker.process_name if worker else None
                [status] = self.backend.status(batch, own_worker).batches
                reasons = "; ".join(dict.fromkeys(wait.reason for wait in status.waiting))
                raise UnavailableError(f"the take is queued, but cannot run: {reasons}")

    def wait_for_jobs(
        self,
        batch: str,
        ids: Sequence[str],
        worker: LocalWorker | None,
        on_progress: OnProgress | None,
    ) -> BatchStatus:
        """Wait until these jobs, all for `worker` or for named others, have ended or cannot run."""
        if worker:
            return self._wait_and_export(batch, worker, None, on_progress)

        def have_ended() -> bool:
            return all(self.backend.read_progress(batch, id).state not in OPEN for id in ids)

        return self._wait_for_named(batch, None, on_progress, have_ended)

    def load_config(self, options: WorkerValues) -> WorkerConfig | None:
        """Load the worker's configuration, if any applies. If it runs here, offer its voices."""
        flags: Any = {name: value for name, value in options.items() if value is not None}
        if self.local is None:
            if "config" in flags:  # It could name another model than the server's workers have.
                raise InputError("a server's workers have their own configuration; drop --config")
            for name in flags:
                log.warning("--%s has no effect on a server's workers", name.replace("_", "-"))
            return None
        from speechqueue.workers.voices import register_voices

        config = self.local.load_config(flags.pop("config", None), **flags)
        if self.runs_worker:
            register_voices(self.local.db, config)
        return config

    def begin(self, worker: LocalWorker, config: WorkerConfig | None, batch: str) -> None:
        assert config
        worker.begin(self._local.settings, config, batch)

    @property
    def _local(self) -> LocalBackend:
        assert self.local
        return self.local

    def _require_models(self, config: WorkerConfig, voices: Collection[str]) -> dict[str, str]:
        """Digest the configured models, so that no worker with another model takes the jobs."""
        from speechqueue.speech.errors import ModelError
        from speechqueue.workers.voices import digest_of, find_models

        digests = {}
        for name, model in find_models(self._local.db, config, voices).items():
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
            return wait_for(self.backend, batch, on_progress=watch, give_up=give_up)
        status = wait_for(
            self.backend,
            batch,
            on_progress=watch,
            give_up=lambda _: worker.ended,
            pause=worker.wait,
        )
        if status.finished:
            return status
        if worker.exit_code == 3:
            raise DatabaseError(f"the worker gave up on the database at {self._local.db}")
        return self.backend.status(batch, worker.process_name).batches[0]

    def _wait_for_named(
        self,
        batch: str,
        worker: LocalWorker | None,
        on_progress: OnProgress | None,
        is_done: Callable[[], bool] = lambda: False,
    ) -> BatchStatus:
        """Wait for jobs that name their workers, which may outlast the command's own."""
        timer = GiveUpTimer(_NAMED_WAIT_SECONDS)

        def give_up(status: BatchStatus) -> bool:
            if worker:
                worker.wait(0)
            return is_done() or ((not worker or worker.ended) and timer.has_run_out_for(status))

        wait_for(self.backend, batch, on_progress=on_progress, give_up=give_up)
        return self.backend.status(batch, worker.process_name if worker else None).batches[0]


def pop_options(values: dict[str, Any], kind: type) -> Any:
    """Take the options that the `TypedDict` `kind` declares out of `values`, and return them."""
    return {name: values.pop(name) for name in kind.__annotations__ if name in values}
