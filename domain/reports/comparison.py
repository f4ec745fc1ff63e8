"""What a comparison found: each plan's timed runs, and the best plan of each worker and mode."""

from collections.abc import Sequence
from dataclasses import dataclass

from speechqueue.domain.reports.results import Result


@dataclass(frozen=True)
class TimedResult(Result):
    """A comparison's job, with the figures of the runs that repeated it."""

    timed_on: str | None
    """The worker that it was repeated on, or that it was meant for."""
    run_seconds: Sequence[float]
    """The `wall_seconds` of each run that counts, in order. Warm-ups do not."""
    median_wall_seconds: float | None
    """Their median, by which plans are ranked."""
    spread_seconds: float | None
    """The slowest of them less the fastest, if there are several."""
    median_decoder_seconds: float | None
    """The median of those runs' `decoder_seconds`."""
    median_first_audio_seconds: float | None
    """The median of those runs' `first_audio_seconds`."""
    problem: str | None
    """Why the job or one of its runs failed or cannot run, for which it is never the best."""
    is_best: bool
    """Whether it is the best of its worker and mode."""


@dataclass(frozen=True)
class BestPlan:
    """The fastest plan of a worker and mode, among those whose runs all succeeded."""

    worker: str | None
    """None if no worker was named, and the plans did not all run on one."""
    mode: str
    """`offline` or `streaming`."""
    row: TimedResult | None
    """The winner's, or None if there is none."""
    note: str | None
    """Why there is no winner, or which plans come too close to tell from it."""


@dataclass(frozen=True)
class Comparison:
    rows: Sequence[TimedResult]
    """One for each job of the batch, in order."""
    best: Sequence[BestPlan]
    """One for each worker and mode."""
