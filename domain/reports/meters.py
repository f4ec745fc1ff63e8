"""Running totals of what each engine has rendered, for metrics and charts."""

from bisect import bisect_left
from dataclasses import dataclass, field
from datetime import datetime

# Stored counts follow these bounds, so changing them needs a migration.
RTF_BOUNDS = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0)
SNR_DB_BOUNDS = (10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 90.0, 120.0)
KEY = ("worker", "voice", "plan", "function")
RECENT_SEGMENTS = 50
MINUTES_KEPT = 60
HOURS_KEPT = 48


@dataclass
class MeterTotals:
    """What one meter holds. A `*_counts` list has a count for each bound, then one for the rest."""

    audio_seconds: float = 0
    wall_seconds: float = 0
    rtf_sum: float = 0
    snr_db_sum: float = 0
    listen_seconds: float = 0
    takes: int = 0
    """All that were rendered."""
    retakes: int = 0
    """Those among them that were not a segment's first."""
    suspects: int = 0
    rtf_counts: list[int] = field(default_factory=lambda: [0] * (len(RTF_BOUNDS) + 1))
    snr_db_counts: list[int] = field(default_factory=lambda: [0] * (len(SNR_DB_BOUNDS) + 1))
    recent_rtf: list[float] = field(default_factory=list)
    recent_snr_db: list[float] = field(default_factory=list)
    minutes: list[list[float]] = field(default_factory=list)
    """Pairs of a minute since 1970, and the seconds of audio rendered in it. So are `hours`."""
    hours: list[list[float]] = field(default_factory=list)

    def add(
        self, audio_seconds: float, wall_seconds: float, snr_db: float | None, now: datetime
    ) -> None:
        rtf = wall_seconds / audio_seconds
        self.audio_seconds += audio_seconds
        self.wall_seconds += wall_seconds
        self.rtf_sum += rtf
        self.rtf_counts[bisect_left(RTF_BOUNDS, rtf)] += 1
        self.recent_rtf = [*self.recent_rtf, round(rtf, 5)][-RECENT_SEGMENTS:]
        if snr_db is not None:
            self.snr_db_sum += snr_db
            self.snr_db_counts[bisect_left(SNR_DB_BOUNDS, snr_db)] += 1
            self.recent_snr_db = [*self.recent_snr_db, round(snr_db, 1)][-RECENT_SEGMENTS:]
        _add_to_period(self.minutes, int(now.timestamp() // 60), audio_seconds, MINUTES_KEPT)
        _add_to_period(self.hours, int(now.timestamp() // 3600), audio_seconds, HOURS_KEPT)


def _add_to_period(periods: list[list[float]], period: int, seconds: float, kept: int) -> None:
    if not periods or periods[-1][0] != period:
        periods.append([period, 0])
        del periods[:-kept]
    periods[-1][1] = round(periods[-1][1] + seconds, 3)


@dataclass(frozen=True)
class Meter:
    worker: str
    voice: str
    plan: str
    """Empty where the worker has no plan for the voice."""
    function: str
    updated_at: datetime
    reading: MeterTotals
