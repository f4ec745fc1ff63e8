"""The state of the queue: counts, ETAs, workers, and the reason why each waiting job waits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from typing import Any, Literal

from speechqueue.jobs.processes import is_gone
from speechqueue.jobs.watching.obstacles import WorkerObstacle, merge
from speechqueue.storage import workers
from speechqueue.storage.db.database import Database
from speechqueue.storage.db.schema import STATES, State
from speechqueue.storage.queue import lanes
from speechqueue.storage.queue.lanes import BatchCounts, Lane, NotedObstacle

RECENT_BATCHES = 20

Cause = Literal["busy", "retry", "no_worker", "broker", "obstacle"]


@dataclass(frozen=True)
class SlotStatus:
    busy: bool = False
    """Whether it is loading or rendering."""
    loaded: Sequence[str] = ()
    """Each model that it holds, with its engines."""
    estimated_bytes: int | None = None
    """What the guard prices its models at."""
    peak_rss_bytes: int | None = None
    """The most memory that it has held with them."""


@dataclass(frozen=True, kw_only=True)
class WorkerReport:
    """What a worker says of itself in each heartbeat."""

    slots: Sequence[SlotStatus] = ()
    """One for each child process."""
    voices: Mapping[str, Sequence[str]] | None = None
    """The plans of each voice that it serves; None is every hub or added voice, with no plans."""
    models: Mapping[str, str] = field(default_factory=dict)
    """The digest of the model that it has for each voice, where it has looked."""
    batch: str | None = None
    """The one batch that it works on, if it belongs to a `render`."""
    available_bytes: int | None = None
    """The memory that its host has free."""
    temperature_celsius: float | None = None
    """Its host's temperature, if that has a sensor."""
    npu_load: Sequence[int] | None = None
    """Percent, for each core."""
    broker_error: str | None = None
    """Why it cannot reach the broker, if it cannot."""

    def serves(self, lane: Lane) -> bool:
        if self.batch not in (None, lane.batch):
            return False
        if self.voices is None:
            return lane.model is not None and lane.plan is None
        return lane.voice in self.voices and lane.plan in (None, *self.voices[lane.voice])


@dataclass(frozen=True, kw_only=True)
class WorkerStatus(WorkerReport):
    id: str
    """New each time that it starts."""
    name: str
    """Its name in results."""
    state: Literal["live", "stopped", "lost"]
    """A lost worker died or fell silent without signing off."""
    started_at: datetime
    """When it started."""
    heartbeat_at: datetime
    """When it was last heard from."""
    refusals: Sequence[str] = ()
    """The guard's reasons for the work that it is turning down: one for each voice and plan."""
    out_of_service: Sequence[str] = ()
    """The engines that failed a check, and have not been replaced."""
    obstacles: Sequence[WorkerObstacle] = ()
    """All that keeps it from queued jobs, in any batch. Only a live worker has these three."""


@dataclass(frozen=True)
class Waiting:
    """Jobs that share a voice, a plan and a reason for not being rendered just now."""

    voice: str
    """The voice that they name."""
    plan: str | None
    """The plan that they name, if any."""
    jobs: int
    """How many they are."""
    cause: Cause
    """The kind of reason, for a program to read."""
    reason: str
    """The reason, for a person to read."""


@dataclass(frozen=True)
class BatchStatus(BatchCounts):
    eta_seconds: float | None
    """The time that it still needs at its recent pace, if it has one."""
    waiting: Sequence[Waiting]
    """Why its queued jobs wait."""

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
    """Those that are live, and those that stopped or were lost lately."""


@dataclass(frozen=True)
class _Worker:
    """A worker, with what it has met in each lane."""

    status: WorkerStatus
    process: str
    reasons: Mapping[int, str]
    blocked_slots: Counter[int]

    def can_run(self, lane: Lane) -> bool:
        return self.status.serves(lane) and self.blocked_slots[lane.id] < len(self.status.slots)


def read_status(db: Database, batch: str | None = None, own_worker: str | None = None) -> Status:
    """Only live workers explain why jobs wait, and the caller's own, which may just have ended.

    `own_worker` is the name of that one's process.
    """
    shown = (
        lanes.recent_lanes(db, RECENT_BATCHES) if batch is None else lanes.batch_lanes(db, batch)
    )
    noted = lanes.read_obstacles(db)
    fleet = [_worker(row, noted) for row in workers.list_workers(db)]
    live = [worker for worker in fleet if worker.status.state == "live"]
    own = next((worker for worker in fleet if worker.process == own_worker), None)
    setbacks = lanes.read_setbacks(db, [n.id for n in shown if n.queued and n.claimed_at])
    now = db.now()

    by_batch = defaultdict(list)
    for lane in sorted(shown, key=lambda lane: -lane.batch_id):
        by_batch[lane.batch].append(lane)
    batches = []
    for its_lanes in by_batch.values():
        waiting = _add_up(
            wait
            for lane in its_lanes
            for wait in _explain(lane, live, own, setbacks.get(lane.id, Counter()))
        )
        batches.append(_batch_status(its_lanes, waiting, now))
    counts = lanes.count_jobs(db) if batch is None else _counts(shown)
    return Status(now, counts, batches, [worker.status for worker in fleet])


def read_workers(db: Database) -> list[WorkerStatus]:
    """Without their obstacles, which `read_status` adds."""
    return [_worker(row, ()).status for row in workers.list_workers(db)]


def _worker(row: workers.Worker, noted: Iterable[NotedObstacle]) -> _Worker:
    report = _known(WorkerReport, row.report)
    report["slots"] = [SlotStatus(**_known(SlotStatus, slot)) for slot in report["slots"]]
    is_live = not (row.stopped_at or row.overdue or is_gone(row.process))
    met = [
        each
        for each in noted
        # A slot learns that an engine was replaced only when it next tries the lane.
        if each.worker_id == row.id and (each.kind != "engine" or each.reason in row.out_of_service)
    ]
    merged = merge(met)
    obstacles = [obstacle for obstacle, _ in merged if is_live]
    status = WorkerStatus(
        id=row.id,
        name=row.name,
        state="live" if is_live else "stopped" if row.stopped_at else "lost",
        started_at=row.started_at,
        heartbeat_at=row.heartbeat_at,
        refusals=[obstacle.reason for obstacle in obstacles if obstacle.kind == "memory"],
        out_of_service=row.out_of_service if is_live else (),
        obstacles=obstacles,
        **report,
    )
    reasons = {id: obstacle.reason for obstacle, lane_ids in merged for id in lane_ids}
    return _Worker(status, row.process, reasons, Counter(each.lane_id for each in met))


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


def _add_up(waiting: Iterable[Waiting]) -> list[Waiting]:
    """Lanes that differ only in their mode or priority wait as one."""
    jobs = Counter[Waiting]()
    for wait in waiting:
        jobs[replace(wait, jobs=0)] += wait.jobs
    return [replace(wait, jobs=count) for wait, count in jobs.items()]


def _explain(
    lane: Lane, live: Sequence[_Worker], own: _Worker | None, setbacks: Counter[str]
) -> Iterator[Waiting]:
    # Only a worker takes back a lost one's lease, so with none, running jobs wait as well.
    if not (idle := lane.queued + (0 if live else lane.running)):
        return
    if hold_up := _hold_up(lane, live, own):
        yield Waiting(lane.voice, lane.plan, idle, *hold_up)
        return
    for error, count in setbacks.items():
        if jobs := min(count, idle):  # The lane was counted a moment earlier.
            idle -= jobs
            yield Waiting(lane.voice, lane.plan, jobs, "retry", f"to be tried again after: {error}")
    if idle:
        reason = "waiting for a free slot; higher priorities go first"
        yield Waiting(lane.voice, lane.plan, idle, "busy", reason)


def _hold_up(lane: Lane, live: Sequence[_Worker], own: _Worker | None) -> tuple[Cause, str] | None:
    """What keeps all of a lane's jobs from running, if anything does."""
    able = [worker.status for worker in live if worker.can_run(lane)]
    asked = [*([] if able else live), *([own] if own else [])]
    met = (f"on {w.status.name}: {w.reasons[lane.id]}" for w in asked if lane.id in w.reasons)
    if reasons := "; ".join(dict.fromkeys(met)):
        return "obstacle", reasons
    if not live and (own is None or own.status.serves(lane)):
        return "no_worker", "no worker is running; start one with `speechqueue worker`"
    if not any(worker.status.serves(lane) for worker in live):
        plan = f" with plan {lane.plan!r}" if lane.plan else ""
        return "no_worker", f"no running worker serves voice {lane.voice!r}{plan}"
    if able and all(worker.broker_error for worker in able):
        return "broker", str(able[0].broker_error)
    return None
