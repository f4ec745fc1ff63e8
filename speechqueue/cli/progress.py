"""Progress, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from speechqueue.cli.output import duration, warn
from speechqueue.jobs.logs import printable

if TYPE_CHECKING:
    from speechqueue import BatchStatus

LINE_EVERY_SECONDS = 15


@contextmanager
def batch_progress() -> Iterator[Callable[["BatchStatus"], None]]:
    """Yield a callback that shows how much of a batch is done, its ETA and what holds it up."""
    with _display() as show:

        def on_progress(status: "BatchStatus") -> None:
            held_up = [wait.reason for wait in status.waiting if wait.cause != "busy"]
            note = (
                held_up[0]
                if held_up and not status.running
                else f"{status.done:,}/{status.jobs:,} jobs"
            )
            show(status.percent_done, 100, status.eta_seconds, note)

        try:
            yield on_progress
        except KeyboardInterrupt:
            warn("interrupted; the same command goes on from here")
            raise


@contextmanager
def export_progress() -> Iterator[Callable[[float, float], None]]:
    """Yield a callback that shows how many of an export's seconds of audio have been written."""
    started = time.monotonic()
    with _display() as show:

        def on_progress(done: float, total: float) -> None:
            eta_seconds = (time.monotonic() - started) * (total - done) / done if done else None
            show(done, total, eta_seconds, f"{duration(done)} of {duration(total)}")

        yield on_progress


@contextmanager
def _display() -> Iterator[Callable[[float, float, float | None, str], None]]:
    """Yield a callback that draws a bar on a terminal, and elsewhere prints a line now and then."""
    if not sys.stderr.isatty():
        due = time.monotonic() + LINE_EVERY_SECONDS / 3

        def print_line(done: float, total: float, eta_seconds: float | None, note: str) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + LINE_EVERY_SECONDS
                warn(
                    f"{done / (total or 1):4.0%}  ETA {duration(eta_seconds) or 'unknown'}  {note}"
                )

        yield print_line
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = BarColumn(30), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    with Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=4
    ) as bar:
        task = bar.add_task("", total=None)

        def draw(done: float, total: float, eta_seconds: float | None, note: str) -> None:
            text = f"ETA {duration(eta_seconds) or '-:--:--'}  {printable(note)}"
            bar.update(task, completed=done, total=total, description=text)

        yield draw
