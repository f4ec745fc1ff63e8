"""Timing work that overlaps, so that the parts add up to the time that really passed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock
from time import perf_counter


@dataclass(eq=False)
class Span:
    """One piece of work on a `WorkClock`."""

    began_at: float
    seconds: float = 0.0
    shared_seconds: float = 0.0
    """Its part of that time, as each moment is divided among the spans that run in it."""


class WorkClock:
    """A clock that runs only while some thread is `working`."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._running: set[Span] = set()
        self._now = 0.0
        self._read_at = perf_counter()

    def now(self) -> float:
        with self._lock:
            return self._advance()

    @contextmanager
    def working(self) -> Iterator[Span]:
        with self._lock:
            span = Span(self._advance())
            self._running.add(span)
        try:
            yield span
        finally:
            with self._lock:
                span.seconds = self._advance() - span.began_at
                self._running.remove(span)

    def _advance(self) -> float:
        before, self._read_at = self._read_at, perf_counter()
        seconds = self._read_at - before if self._running else 0.0
        for span in self._running:
            span.shared_seconds += seconds / len(self._running)
        self._now += seconds
        return self._now
