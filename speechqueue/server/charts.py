"""The meters' totals, laid out for the monitor's charts. Positions are percentages."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from speechqueue.domain.reports.meters import HOURS_KEPT, KEY, MINUTES_KEPT, Meter
from speechqueue.domain.reports.results import p95

Period = Literal["minute", "hour"]
Grouping = Literal["engine", "plan", "function", "worker", "voice"]

_DOTS = 60


@dataclass(frozen=True)
class Throughput:
    bars: Sequence[tuple[datetime, float]]
    """Each period's start, and the seconds of audio rendered in it. The last is under way."""
    top_seconds: float
    """A round number that no bar passes."""

    @property
    def audio_seconds(self) -> float:
        return sum(seconds for _, seconds in self.bars)


def throughput(meters: Sequence[Meter], period: Period, now: datetime) -> Throughput:
    length, count = (60, MINUTES_KEPT) if period == "minute" else (3600, HOURS_KEPT)
    totals = defaultdict[float, float](float)
    for meter in meters:
        for number, seconds in meter.reading.minutes if length == 60 else meter.reading.hours:
            totals[number] += seconds
    last = int(now.timestamp() // length)
    bars = [
        (datetime.fromtimestamp(number * length, UTC), totals[number])
        for number in range(last - count + 1, last + 1)
    ]
    highest = max(60, *(seconds for _, seconds in bars))
    unit = next(size for size in (86400, 3600, 60) if highest >= size)
    return Throughput(bars, 2 * unit * math.ceil(highest / unit / 2))


@dataclass(frozen=True)
class Strip:
    """The recent segments of some meters, as a row of dots for RTF and another for SNR."""

    names: Sequence[str]
    audio_seconds: float
    rtfs: Sequence[float]
    """Sorted, as is `snrs_db`."""
    snrs_db: Sequence[float]

    @property
    def median_rtf(self) -> float | None:
        return statistics.median(self.rtfs) if self.rtfs else None

    @property
    def p95_rtf(self) -> float | None:
        return p95(self.rtfs)

    @property
    def min_snr_db(self) -> float | None:
        return min(self.snrs_db, default=None)


def strips(meters: Sequence[Meter], by: Grouping) -> list[Strip]:
    groups = defaultdict(list)
    for meter in meters:
        names = tuple(getattr(meter, name) for name in (KEY if by == "engine" else [by]))
        groups[names].append(meter.reading)
    return [
        Strip(
            names,
            sum(reading.audio_seconds for reading in readings),
            sorted(rtf for reading in readings for rtf in reading.recent_rtf),
            sorted(snr_db for reading in readings for snr_db in reading.recent_snr_db),
        )
        for names, readings in sorted(groups.items())
    ]


@dataclass(frozen=True)
class Axis:
    ticks: Sequence[float]
    scale: Callable[[float], float] = float

    def place(self, value: float) -> float:
        """Return a value's position in percent. A value past either end stands at that end."""
        low, high = self.ticks[0], self.ticks[-1]
        start, at, end = map(self.scale, (low, min(max(value, low), high), high))
        return round(3 + 94 * (at - start) / (end - start), 1)

    def dots(self, ascending: Sequence[float]) -> list[tuple[float, float]]:
        """Place dots: thinned evenly with both ends kept, and staggered so that few are hidden."""
        if (count := len(ascending)) > _DOTS:
            ascending = [ascending[n * (count - 1) // (_DOTS - 1)] for n in range(_DOTS)]
        return [(self.place(value), 26 + (n * 5 + 6) % 13 * 4) for n, value in enumerate(ascending)]


SNR_AXIS = Axis(range(0, 151, 30))


def rtf_axis(shown: Sequence[Strip]) -> Axis:
    """Make a logarithmic axis over the powers of ten that the dots need."""
    powers = [math.log10(max(rtf, 1e-4)) for strip in shown for rtf in strip.rtfs]
    low, high = math.floor(min(powers, default=0)), math.floor(max(powers, default=0)) + 1
    steps = (1, 2, 5) if high - low <= 2 else (1,)
    ticks = [step * 10.0**power for power in range(low, high) for step in steps]
    return Axis([*ticks, 10.0**high], math.log10)
