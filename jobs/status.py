"""The state of the queue: counts, ETAs, workers, and the reason why each waiting job waits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal

from speechqueue.jobs.processes import is_gone
from speechqueue.storage import lanes, workers
from speechqueue.storage.database import Database
from speechqueue.storage.lanes import BatchCounts, Lane, Obstacle
from speechqueue.storage.schema import STATES, State

RECENT_BATCHES = 20

Cause = Literal["busy", "retry", "no_worker", "broker", "obstacle"]


@dataclass(frozen=True)
class SlotStatus:
    busy: bool = False
    loaded: Sequence[str] = ()
    """Each model that it holds, with its engines."""
    estimated_bytes: int | None = None
    peak_rss_bytes: int | None = None


@dataclass(frozen=True, kw_only=True)
class WorkerReport:
    """What a worker says of itself in each heartbeat."""

    slots: Sequence[SlotStatus] = ()
    voices: Mapping[str, Sequence[str]] | None = None
    """The plans of each voice that it serves; None is every hub or added voice, with no plans."""
    models: Mapping[str, str] = field(default_factory=dict)
    """The digest of the model that it has for each voice, where it has looked."""
    batch: str | None = None
    """The one batch that it works on, if it belongs to a `render`."""
    available_bytes: int | None = None
    temperature_celsius: float | None = None
    npu_load: Sequence[int] | None = None
    """Percent, for each core."""
    broker_error: str | None = None

    def serves(self, lane: Lane) -> bool:
        if self.batch not in (None, lane.batch):
            return False
        if self.voices is None:
            return lane.model is not None and lane.plan is None
        return lane.voice in self.voices and lane.plan in (None, *self.voices[lane.voice])


@dataclass(frozen=True, kw_only=True)
class WorkerStatus(WorkerReport):
    id: str
    name: str
    state: Literal["live", "stopped", "lost"]
    """A lost worker died or fell silent without signing off."""
    started_at: datetime
    heartbeat_at: datetime
    refusals: Sequence[str] = ()
    """The guard's reasons for the work that it is turning down."""
    out_of_service: Sequence[str] = ()
    """The engines that failed a check."""


@dataclass(frozen=True)
class Waiting:
    """Jobs that share a voice, a plan and a reason for not being rendered just now."""

    voice: str
    plan: str | None
    jobs: int
    cause: Cause
    reason: str


@dataclass(frozen=True)
class BatchStatus(BatchCounts):
    eta_seconds: float | None
    waiting: Sequence[Waiting]

    @property
    def finished(self) -> bool:
        return self.queued + self.running == 0


@dataclass(frozen=True)
class Status:
    as_of: datetime
    """The database's time."""
    counts: Mapping[State, int]
    """The jobs in each state."""
    batches: Sequence[BatchStatus]
    """The batch asked for, or else those that are unfinished or recent, newest first."""
    workers: Sequence[WorkerStatus]


def read_status(db: Database, batch: str | None = None) -> Status:
    shown = (
        lanes.recent_lanes(db, RECENT_BATCHES) if batch is None else lanes.batch_lanes(db, batch)
    )
    obstacles = lanes.read_obstacles(db, {lane.id for lane in shown})
    fleet = read_workers(db, [obstacle for found in obstacles.values() for obstacle in found])
    live = [worker for worker in fleet if worker.state == "live"]
    setbacks = lanes.read_setbacks(db, [n.id for n in shown if n.queued and n.claimed_at])
    now = db.now()

    by_batch = defaultdict(list)
    for lane in sorted(shown, key=lambda lane: -lane.batch_id):
        by_batch[lane.batch].append(lane)
    batches = []
    for own in by_batch.values():
        waiting = [
            _explain(lane, live, obstacles[lane.id], setbacks.get(lane.id))
            for lane in own
            if _idle_jobs(lane, live)
        ]
        batches.append(_batch_status(own, waiting, now))
    return Status(now, lanes.count_jobs(db) if batch is None else _counts(shown), batches, fleet)


def read_workers(db: Database, obstacles: Sequence[Obstacle] = ()) -> list[WorkerStatus]:
    return [_worker_status(row, obstacles) for row in workers.list_workers(db)]


def _worker_status(row: workers.Worker, obstacles: Sequence[Obstacle]) -> WorkerStatus:
    report = _known(WorkerReport, row.report)
    report["slots"] = [SlotStatus(**_known(SlotStatus, slot)) for slot in report["slots"]]
    lost = row.overdue or is_gone(row.process)
    return WorkerStatus(
        id=row.id,
        name=row.name,
        state="stopped" if row.stopped_at else "lost" if lost else "live",
        started_at=row.started_at,
        heartbeat_at=row.heartbeat_at,
        refusals=[o.reason for o in obstacles if o.worker == row.name and o.kind == "memory"],
        out_of_service=row.out_of_service,
        **report,
    )


def _known(record: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """A newer worker may report more than this version knows of."""
    return {f.name: values[f.name] for f in fields(record) if f.name in values}


def _counts(own: Sequence[Lane]) -> dict[State, int]:
    return {state: sum(getattr(lane, state) for lane in own) for state in STATES}


def _batch_status(own: Sequence[Lane], waiting: Sequence[Waiting], now: datetime) -> BatchStatus:
    counts = _counts(own)
    left = sum(lane.segments_left for lane in own)
    held_up = sum(wait.jobs for wait in waiting if wait.cause != "busy")
    stuck = held_up == counts["queued"] + counts["running"]
    return BatchStatus(
        own[0].batch,
        own[0].submitted_at,
        sum(counts.values()),
        **{str(state): count for state, count in counts.items()},
        segments=sum(lane.segments for lane in own),
        segments_left=left,
        eta_seconds=None if stuck else _eta_seconds(own, left, now),
        waiting=waiting,
    )


def _eta_seconds(own: Sequence[Lane], segments_left: int, now: datetime) -> float | None:
    paces = [
        (lane.pace_since, lane.pace_segments)
        for lane in own
        if lane.pace_since and lane.segments_left
    ]
    if not (ended := sum(count for _, count in paces)):
        return None
    return segments_left * (now - min(since for since, _ in paces)).total_seconds() / ended


def _idle_jobs(lane: Lane, live: Sequence[WorkerStatus]) -> int:
    """Only a worker takes back a lost one's lease, so with none, running jobs wait as well."""
    return lane.queued + (0 if live else lane.running)


def _explain(
    lane: Lane, live: Sequence[WorkerStatus], met: Sequence[Obstacle], setback: str | None
) -> Waiting:
    def waiting(cause: Cause, reason: str) -> Waiting:
        return Waiting(lane.voice, lane.plan, _idle_jobs(lane, live), cause, reason)

    serving = [worker for worker in live if worker.serves(lane)]
    able = [w for w in serving if sum(o.worker == w.name for o in met) < len(w.slots)]
    if met and not able:
        reasons = {obstacle.worker: obstacle.reason for obstacle in met}
        return waiting("obstacle", "; ".join(f"on {name}: {why}" for name, why in reasons.items()))
    if not live:
        return waiting("no_worker", "no worker is running; start one with `speechqueue worker`")
    if not serving:
        plan = f" with plan {lane.plan!r}" if lane.plan else ""
        return waiting("no_worker", f"no running worker serves voice {lane.voice!r}{plan}")
    if able and all(worker.broker_error for worker in able):
        return waiting("broker", str(able[0].broker_error))
    if setback:
        return waiting("retry", f"to be tried again after: {setback}")
    return waiting("busy", "waiting for a free slot; higher priorities go first")
