"""Running a comparison: its jobs as `render` would, and then their timed runs.

A run is a copy of a job that decodes the same stored frames, and is deleted once it has been read.
So the batch keeps one job for each plan and mode. Only one run is rendered at a time, because slots
disturb each other, as do workers that share a host.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

from speechqueue.client.backends import Backend, Purge
from speechqueue.client.rendering import Renderer, Report, pop_options
from speechqueue.domain.errors import InputError, NotFoundError, no_such_job
from speechqueue.domain.options import (
    ExportValues,
    RenderValues,
    SubmitValues,
    WorkerValues,
)
from speechqueue.domain.reports.results import Filter, Result
from speechqueue.domain.reports.status import BatchStatus, WorkerStatus
from speechqueue.domain.states import OPEN
from speechqueue.domain.submissions import Cases, OutlinedJob, Run, SubmitPolicy
from speechqueue.jobs.submitting.ranking import Trial, rank
from speechqueue.jobs.watching.waiting import OnProgress
from speechqueue.workers.local import LocalWorker

if TYPE_CHECKING:
    from speechqueue.workers.config import WorkerConfig

_MAX_REPEAT = 100
_RUN_ID = re.compile(r"(.*)\.run-\d+")


def compare(
    renderer: Renderer,
    render: Callable[..., Report],
    make_draft: Callable[[SubmitValues], Any],
    cases: Cases,
    repeat: int,
    batch: str | None,
    on_progress: OnProgress | None,
    options: RenderValues,
) -> Report:
    """Do the work of `Client.compare`. `render` is `Renderer.run`, with its keywords given."""
    if not (isinstance(repeat, int) and 1 <= repeat <= _MAX_REPEAT):
        raise InputError(f"repeat must be from 1 to {_MAX_REPEAT}, not {repeat!r}")
    backend, values = renderer.backend, dict[str, Any](options)
    flags, export = pop_options(values, WorkerValues), pop_options(values, ExportValues)
    config, own = renderer.load_config(flags), None
    flags = flags if config else {}  # Any that have no effect have had their warning.
    if config and renderer.runs_worker:  # Its name must be known before it starts.
        from speechqueue.workers.host import first_free_name

        taken = {worker.name for worker in backend.workers() if worker.state != "stopped"}
        flags["name"] = config.name or first_free_name(taken)
        own = config.model_copy(update={"name": flags["name"], "slots": 1})
    _require_live(cases.workers, _live_workers(backend), own.name if own else None)
    submit_values: Any = values
    draft = make_draft(submit_values)
    outline = backend.outline(draft, batch, SubmitPolicy())
    _delete_runs(backend, outline.batch, outline.jobs)  # A comparison that was killed leaves them.
    report = render(lambda _: draft, batch, on_progress, flags | export)
    timer = _Timer(renderer, report.batch, draft, outline.jobs, own, on_progress)
    trials = timer.time(report.status, repeat)
    return replace(report, comparison=rank(_results(backend, report.batch), trials))


def _results(backend: Backend[Any], batch: str, **which: Unpack[Filter]) -> Iterator[Result]:
    return backend.results(batch, which, None, None, 0)


def _live_workers(backend: Backend[Any]) -> dict[str, WorkerStatus]:
    return {w.name: w for w in backend.workers() if w.takes_any_batch}


def _require_live(names: Iterable[str], live: Collection[str], own_name: str | None) -> None:
    for name in names:
        if name not in live and name != own_name:
            others = f"the live ones are {', '.join(map(repr, live))}" if live else "none is live"
            own = f", and this command's own would be {own_name!r} (see --name)" if own_name else ""
            raise InputError(f"no live worker is named {name!r}; {others}{own}")


def _delete_runs(backend: Backend[Any], batch: str, jobs: Iterable[OutlinedJob]) -> None:
    names = {job.id for job in jobs}
    with suppress(NotFoundError):
        rows = _results(backend, batch, search=".run-")
        found = (_RUN_ID.fullmatch(row.id) for row in rows)
        if ids := [run[0] for run in found if run and run[1] in names]:
            backend.purge(Purge(batch, ids))


@dataclass(frozen=True)
class _Timer:
    """Times the jobs of a comparison that has been rendered once."""

    renderer: Renderer
    batch: str
    draft: Any
    jobs: Sequence[OutlinedJob]
    own: WorkerConfig | None
    """That of the command's own worker, if it has one."""
    on_progress: OnProgress | None

    def time(self, status: BatchStatus, repeat: int) -> list[Trial]:
        live = _live_workers(self.renderer.backend)
        trials = [self._begin(job, status, live, repeat) for job in self.jobs]
        for trial in trials:
            while trial.missing and trial.worker in live:
                self._run([trial], None)
        # The command's own worker ends when it has nothing to do, so it gets its runs together.
        while wanted := [trial for trial in trials for _ in range(trial.missing)]:
            with LocalWorker() as worker:
                self._run(wanted, worker)
        return trials

    def _begin(
        self, job: OutlinedJob, status: BatchStatus, live: Mapping[str, WorkerStatus], repeat: int
    ) -> Trial:
        """Choose where to time a job, which is where it was rendered."""
        if problem := _find_problem(job, self._read(job.id), status):
            return Trial(job, job.worker, repeat, problem=problem)
        for name, worker in live.items():
            if any(_results(self.renderer.backend, self.batch, id=job.id, worker=name)):
                return Trial(job, name, repeat, len(worker.slots))
        if self.own and job.worker in (None, self.own.name):
            return Trial(job, self.own.name, repeat)
        return Trial(job, job.worker, repeat, problem="its worker is no longer running")

    def _run(self, trials: Sequence[Trial], own_worker: LocalWorker | None) -> None:
        """Render one run for each of the trials, and add its result to that."""
        renderer, batch = self.renderer, self.batch
        runs = [_copy(trial, place, bool(own_worker)) for place, trial in enumerate(trials)]
        first = self._read(trials[0].job.id)
        # The batch stays bound to its model, whichever this host or other workers have.
        model = {first.voice: first.model_digest} if first.model_digest else {}
        try:
            renderer.backend.submit_runs(self.draft, batch, runs, model)
            if own_worker:
                renderer.begin(own_worker, self.own, batch)
            ids = [run.id for run in runs]
            status = renderer.wait_for_jobs(batch, ids, own_worker, self.on_progress)
            for trial, run in zip(trials, runs, strict=True):
                if problem := _find_problem(
                    trial.job._replace(worker=run.worker), result := self._read(run.id), status
                ):
                    trial.problem = trial.problem or problem
                else:
                    trial.runs.append(result)
        finally:
            _delete_runs(renderer.backend, batch, self.jobs)

    def _read(self, id: str) -> Result:
        for result in _results(self.renderer.backend, self.batch, id=id):
            return result
        raise no_such_job(self.batch, id)


def _copy(trial: Trial, place: int, is_ordered: bool) -> Run:
    """Make a run. Falling priorities keep runs in order, and each in a bundle of its own."""
    return Run(trial.job.id, place + 1, trial.worker, -place if is_ordered else None)


def _find_problem(job: OutlinedJob, result: Result, status: BatchStatus) -> str | None:
    if result.state not in OPEN:
        return None if result.state == "done" else result.error or f"it was {result.state}"
    # The reason why a lane for one worker waits begins with that worker's name.
    opening = f"on {job.worker}: " if job.worker else ""
    reasons = (wait.reason for wait in status.waiting if wait.plan == job.plan)
    return "; ".join(r for r in reasons if r.startswith(opening)) or f"it is still {result.state}"
