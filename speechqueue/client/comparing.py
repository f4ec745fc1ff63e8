"""Running a comparison: its jobs as `render` would, and then their timed runs.

A run is a copy of a job that decodes the same stored frames, and is deleted once it has been read.
So the batch keeps one job for each plan and mode. Only one run is rendered at a time, because slots
disturb each other, as do workers that share a host.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from speechqueue.client.rendering import Renderer, Report, pop_options
from speechqueue.domain.errors import InputError, NotFoundError, no_such_job
from speechqueue.domain.jobs import Draft, Job
from speechqueue.domain.options import (
    ExportValues,
    PathLike,
    RenderValues,
    SubmitValues,
    WorkerValues,
)
from speechqueue.domain.reports.results import Result
from speechqueue.domain.reports.status import BatchStatus, WorkerStatus
from speechqueue.domain.states import OPEN
from speechqueue.jobs.request import check_name
from speechqueue.jobs.submitting.ranking import Trial, rank
from speechqueue.jobs.submitting.submitter import SubmitPolicy
from speechqueue.jobs.watching.status import read_workers
from speechqueue.jobs.watching.waiting import OnProgress
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue.deletions import Deleter
from speechqueue.storage.reports import results
from speechqueue.workers.config import WorkerConfig
from speechqueue.workers.host import first_free_name
from speechqueue.workers.local import LocalWorker

_MAX_REPEAT = 100
_RUN_ID = re.compile(r"(.*)\.run-\d+")


def compare(
    renderer: Renderer,
    make_draft: Callable[[SubmitValues, Sequence[str]], Draft],
    workers: Sequence[str],
    repeat: int,
    out: PathLike | None,
    overwrite: bool,
    batch: str | None,
    policy: SubmitPolicy,
    on_progress: OnProgress | None,
    options: RenderValues,
) -> Report:
    """Do the work of `Client.compare`."""
    if not (isinstance(repeat, int) and 1 <= repeat <= _MAX_REPEAT):
        raise InputError(f"repeat must be from 1 to {_MAX_REPEAT}, not {repeat!r}")
    db, values = renderer.db, dict[str, Any](options)
    flags, export = pop_options(values, WorkerValues), pop_options(values, ExportValues)
    config, own_name = renderer.load_config(flags), None
    if not renderer.settings.broker_url:  # Its name must be known before it starts.
        taken = {worker.name for worker in read_workers(db) if worker.state != "stopped"}
        own_name = flags["name"] = config.name or first_free_name(taken)
    _require_live(workers, _live_workers(db), own_name)
    submit_values: Any = values
    draft = make_draft(submit_values, workers)
    if batch is not None:  # A comparison that was killed leaves its runs.
        _delete_runs(db, check_name("batch", batch), draft.jobs)
    report = renderer.run(
        lambda _: draft, out, overwrite, batch, policy, on_progress, flags | export
    )
    own = config.model_copy(update={"name": own_name, "slots": 1}) if own_name else None
    trials = _Timer(renderer, report.batch, draft, own, on_progress).time(report.status, repeat)
    return replace(report, comparison=rank(results.read(db, report.batch, {}), trials))


def _live_workers(db: Database) -> dict[str, WorkerStatus]:
    """Read those that take any batch, which another command's own worker does not."""
    return {w.name: w for w in read_workers(db) if w.state == "live" and w.batch is None}


def _require_live(names: Iterable[str], live: Collection[str], own_name: str | None) -> None:
    for name in names:
        if name not in live and name != own_name:
            others = f"the live ones are {', '.join(map(repr, live))}" if live else "none is live"
            own = f", and this command's own would be {own_name!r} (see --name)" if own_name else ""
            raise InputError(f"no live worker is named {name!r}; {others}{own}")


def _delete_runs(db: Database, batch: str, jobs: Iterable[Job]) -> None:
    names = {job.name for job in jobs}
    with suppress(NotFoundError):
        rows = results.read(db, batch, {"search": ".run-"})
        found = (_RUN_ID.fullmatch(row.id) for row in rows)
        if ids := [run[0] for run in found if run and run[1] in names]:
            Deleter(db).delete(batch, ids)


@dataclass(frozen=True)
class _Timer:
    """Times the jobs of a comparison that has been rendered once."""

    renderer: Renderer
    batch: str
    draft: Draft
    own: WorkerConfig | None
    """That of the command's own worker, if it has one."""
    on_progress: OnProgress | None

    def time(self, status: BatchStatus, repeat: int) -> list[Trial]:
        live = _live_workers(self.renderer.db)
        trials = [self._begin(job, status, live, repeat) for job in self.draft.jobs]
        for trial in trials:
            while trial.missing and trial.worker in live:
                self._run([trial], None)
        # The command's own worker ends when it has nothing to do, so it gets its runs together.
        while wanted := [trial for trial in trials for _ in range(trial.missing)]:
            with LocalWorker() as worker:
                self._run(wanted, worker)
        return trials

    def _begin(
        self, job: Job, status: BatchStatus, live: Mapping[str, WorkerStatus], repeat: int
    ) -> Trial:
        """Choose where to time a job, which is where it was rendered."""
        if problem := _find_problem(job, self._read(job), status):
            return Trial(job, job.lane.worker, repeat, problem=problem)
        for name, worker in live.items():
            if any(results.read(self.renderer.db, self.batch, {"id": job.name, "worker": name})):
                return Trial(job, name, repeat, len(worker.slots))
        if self.own and job.lane.worker in (None, self.own.name):
            return Trial(job, self.own.name, repeat)
        return Trial(job, job.lane.worker, repeat, problem="its worker is no longer running")

    def _run(self, trials: Sequence[Trial], own_worker: LocalWorker | None) -> None:
        """Render one run for each of the trials, and add its result to that."""
        renderer, batch = self.renderer, self.batch
        runs = [_copy(trial, place, bool(own_worker)) for place, trial in enumerate(trials)]
        first = self._read(trials[0].job)
        # The batch stays bound to its model, whichever this host or other workers have.
        model = {first.voice: first.model_digest} if first.model_digest else {}
        try:
            draft = Draft(runs, lexicon=self.draft.lexicon)
            renderer.submitter.submit(draft, batch, SubmitPolicy(add=True, models=model))
            if own_worker and self.own:
                own_worker.begin(renderer.settings, self.own, batch)
            ids = [run.name for run in runs]
            status = renderer.wait_for_jobs(batch, ids, own_worker, self.on_progress)
            for trial, run in zip(trials, runs, strict=True):
                if problem := _find_problem(run, result := self._read(run), status):
                    trial.problem = trial.problem or problem
                else:
                    trial.runs.append(result)
        finally:
            _delete_runs(renderer.db, batch, self.draft.jobs)

    def _read(self, job: Job) -> Result:
        for result in results.read(self.renderer.db, self.batch, {"id": job.name}):
            return result
        raise no_such_job(self.batch, job.name)


def _copy(trial: Trial, place: int, is_ordered: bool) -> Job:
    """Make a run. Falling priorities keep runs in order, and each in a bundle of its own."""
    job = trial.job.on_worker(trial.worker)
    lane = job.lane._replace(priority=-place) if is_ordered else job.lane
    return replace(job, name=f"{job.name}.run-{place + 1}", lane=lane, warnings=())


def _find_problem(job: Job, result: Result, status: BatchStatus) -> str | None:
    if result.state not in OPEN:
        return None if result.state == "done" else result.error or f"it was {result.state}"
    # The reason why a lane for one worker waits begins with that worker's name.
    opening = f"on {job.lane.worker}: " if job.lane.worker else ""
    reasons = (wait.reason for wait in status.waiting if wait.plan == job.lane.plan)
    return "; ".join(r for r in reasons if r.startswith(opening)) or f"it is still {result.state}"
