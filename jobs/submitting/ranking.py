"""Which of a comparison's runs count, and which plan they show to be the best."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from speechqueue.domain.reports.comparison import BestPlan, Comparison, TimedResult
from speechqueue.domain.reports.results import Result
from speechqueue.domain.submissions import OutlinedJob


@dataclass
class Trial:
    """A comparison's job, and the runs that time it on one worker."""

    job: OutlinedJob
    worker: str | None
    repeat: int
    slots: int = 1
    """The worker's."""
    runs: list[Result] = field(default_factory=list)
    """Those that were done, in order."""
    problem: str | None = None

    @property
    def counted(self) -> list[Result]:
        """The runs less the warm-ups: the first, and one for each slot that had to load the plan.

        Loading is not timed, but the decode after it is slow. A plan that has to be loaded more
        often than that is slow in earnest.
        """
        cold = [place for place, run in enumerate(self.runs) if run.load_seconds]
        warm_ups = {0, *cold[: self.slots]}
        return [run for place, run in enumerate(self.runs) if place not in warm_ups]

    @property
    def missing(self) -> int:
        """The fewest runs that it still needs."""
        return 0 if self.problem else self.repeat - len(self.counted) + (not self.runs)


def rank(results: Iterable[Result], trials: Iterable[Trial]) -> Comparison:
    """Give a batch's results their timings, and find the best. Its other jobs take no part."""
    by_id = {trial.job.id: trial for trial in trials}
    rows = [_timed(result, by_id.get(result.id)) for result in results]
    rivals = defaultdict(list)
    for row in rows:
        if trial := by_id.get(row.id):
            rivals[trial.job.worker, row.mode].append(row)
    best = [_find_best(worker, mode, some) for (worker, mode), some in rivals.items()]
    winners = {each.row.id: each.row for each in best if each.row}
    return Comparison([winners.get(row.id, row) for row in rows], best)


def _timed(result: Result, trial: Trial | None) -> TimedResult:
    runs = trial.counted if trial else []
    seconds = [run.wall_seconds for run in runs if run.wall_seconds is not None]
    return TimedResult(
        **vars(result),
        timed_on=trial.worker if trial else None,
        run_seconds=seconds,
        median_wall_seconds=_median(seconds),
        spread_seconds=max(seconds) - min(seconds) if len(seconds) > 1 else None,
        median_decoder_seconds=_median(run.decoder_seconds for run in runs),
        median_first_audio_seconds=_median(run.first_audio_seconds for run in runs),
        problem=trial.problem if trial else None,
        is_best=False,
    )


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def _find_best(worker: str | None, mode: str, rivals: Sequence[TimedResult]) -> BestPlan:
    if not (sound := [row for row in rivals if row.problem is None]):
        return BestPlan(worker, mode, None, "no plan succeeded")
    if len(names := sorted({str(row.timed_on) for row in sound})) > 1:
        note = f"the plans ran on different workers ({', '.join(names)}); choose with --worker"
        return BestPlan(None, mode, None, note)
    winner, *others = sorted(sound, key=lambda row: median(row.run_seconds))
    close = [r.plan or "default" for r in others if min(r.run_seconds) <= max(winner.run_seconds)]
    overlap = f"its runs overlap those of {', '.join(close)}" if close else None
    return BestPlan(winner.timed_on, mode, replace(winner, is_best=True), overlap)
