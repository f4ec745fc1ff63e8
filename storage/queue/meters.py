"""Running totals of what each engine has rendered, for metrics and charts.

They are kept apart from the jobs, so deleting a batch takes nothing from them, and reading them
costs the same however many jobs there are.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from sqlalchemy import Connection, bindparam, select

from speechqueue.storage.db.bulk import upsert
from speechqueue.storage.db.database import Database
from speechqueue.storage.db.schema import counters, meters

if TYPE_CHECKING:
    from speechqueue.storage.queue.commits import Rendered

# Stored counts follow these bounds, so changing them needs a migration.
RTF_BOUNDS = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0)
SNR_DB_BOUNDS = (10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 90.0, 120.0)

KEY = tuple(column.name for column in meters.primary_key)
METERS_READ = 200
IDLE_DAYS = 7
RECENT_SEGMENTS = 50
MINUTES_KEPT = 60
HOURS_KEPT = 48

_JOB_FAILURES = "job_failures"


@dataclass
class Reading:
    """What one meter holds. A `*_counts` list has a count for each bound, then one for the rest."""

    audio_seconds: float = 0
    wall_seconds: float = 0
    rtf_sum: float = 0
    snr_db_sum: float = 0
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
    reading: Reading


_THIS = [meters.c[name] == bindparam(f"its_{name}") for name in KEY]
_LOCK = select(meters.c.reading).where(*_THIS).with_for_update()
_UPDATE = meters.update().where(*_THIS)


def record(
    connection: Connection,
    worker: str,
    voice: str,
    plan: str | None,
    renders: Iterable["Rendered"],
    now: datetime,
) -> None:
    """Count segments in the transaction that stores them. No other lock may be taken after this."""
    by_function = defaultdict(list)
    for render in renders:
        by_function[render.clip.decode_function].append(render)
    for function in sorted(by_function):
        _add(connection, (worker, voice, plan or "", function), by_function[function], now)


def _add(
    connection: Connection, key: Sequence[str], renders: Sequence["Rendered"], now: datetime
) -> None:
    named = dict(zip(KEY, key, strict=True))
    this = {f"its_{name}": value for name, value in named.items()}
    if (stored := connection.scalar(_LOCK, this)) is None:
        upsert(connection, meters, [{**named, "updated_at": now, "reading": {}}], update=())
        stored = connection.execute(_LOCK, this).scalar_one()
    reading = Reading(**stored)
    for render in renders:
        if audio_seconds := len(render.clip.pcm) / 2 / render.clip.sample_rate:
            reading.add(audio_seconds, render.cost.wall_seconds, render.clip.snr_db, now)
    connection.execute(_UPDATE, {**this, "updated_at": now, "reading": vars(reading)})


def count_failures(connection: Connection, jobs: int) -> None:
    upsert(connection, counters, [{"name": _JOB_FAILURES, "value": 0}], update=())
    this = counters.update().where(counters.c.name == _JOB_FAILURES)
    connection.execute(this.values(value=counters.c.value + jobs))


def read_failures(db: Database) -> int:
    """How often a job has ever failed. A retry or a deletion takes nothing back."""
    with db.read() as connection:
        count = connection.scalar(select(counters.c.value).where(counters.c.name == _JOB_FAILURES))
    return int(count or 0)


def read_meters(db: Database, now: datetime) -> list[Meter]:
    """The meters that have moved lately, latest first. Their number bounds the metrics' labels."""
    query = (
        select(*meters.c[*KEY, "updated_at", "reading"])
        .where(meters.c.updated_at >= now - timedelta(days=IDLE_DAYS))
        .order_by(meters.c.updated_at.desc())
        .limit(METERS_READ)
    )
    with db.read() as connection:
        rows = connection.execute(query).mappings()
        return [Meter(**{**row, "reading": Reading(**row["reading"])}) for row in rows]
