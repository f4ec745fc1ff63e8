"""The state of the queue: counts, ETAs, workers, and the reason why each waiting job waits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any

from speechqueue.domain.lanes import Lane, RecordedObstacle
from speechqueue.domain.publications import OfferedPlan, PlanCheck, Published
from speechqueue.domain.reports.status import (
    BatchStatus,
    Cause,
    SlotStatus,
    Status,
    Waiting,
    WorkerReport,
    WorkerStatus,
)
from speechqueue.domain.states import STATES, State
from speechqueue.jobs.processes import is_gone
from speechqueue.jobs.watching.obstacles import merge
from speechqueue.jobs.watching.plans import describe_plans
from speechqueue.storage import workers
from speechqueue.storage.db.database import Database
from speechqueue.storage.publishing import checks, publications
from speechqueue.storage.queue import endings, lanes
from speechqueue.storage.webhooks.report import read_webhooks

RECENT_BATCHES = 20


@dataclass(frozen=True)
class _WorkerView:
    """A worker's status, with its obstacles in each lane."""

    status: WorkerStatus
    process: str
    reasons: Mapping[int, str]
    blocked_slots: Counter[int]

    def can_run(self, lane: Lane) -> bool:
        return self.status.serves(lane) and self.blocked_slots[lane.id] < len(self.status.slots)


def read_status(db: Database, batch: str | None = None, own_worker: str | None = None) -> Status:
    """Read the status of one batch, or of those that are unfinished or recent.

    Live workers explain why jobs wait. So does the process `own_worker`, which may just have ended.
    """
    shown = (
        lanes.recent_lanes(db, RECENT_BATCHES) if batch is None else lanes.batch_lanes(db, batch)
    )
    noted = lanes.read_obstacles(db)
    published, checked = publications.read(db), defaultdict[str, dict[int, PlanCheck]](dict)
    if published.publications:
        checked = checks.read_all(db)
    fleet = [
        _worker_view(row, noted, published, checked[row.id]) for row in workers.list_workers(db)
    ]
    live = [worker for worker in fleet if worker.status.state == "live"]
    own = next((worker for worker in fleet if worker.process == own_worker), None)
    retries = lanes.read_retries(db, [n.id for n in shown if n.queued and n.claimed_at])
    now = db.now()

    by_batch = defaultdict(list)
    for lane in sorted(shown, key=lambda lane: -lane.batch_id):
        by_batch[lane.batch].append(lane)
    batches, asked = [], endings.read(db, {lane.batch_id for lane in shown})
    for its_lanes in by_batch.values():
        waiting = _merge_waiting(
            wait
            for lane in its_lanes
            for wait in _explain(lane, live, own, retries.get(lane.id, Counter()))
        )
        batches.append(_batch_status(its_lanes, waiting, asked[its_lanes[0].batch_id], now))
    counts = lanes.count_jobs(db) if batch is None else _counts(shown)
    webhooks = read_webhooks(db, now, batches[0] if batch is not None and batches else None)
    return Status(now, counts, batches, [worker.status for worker in fleet], webhooks)


def read_workers(db: Database) -> list[WorkerStatus]:
    """Read the workers' statuses without their obstacles and plans, which `read_status` adds."""
    return [_worker_view(row, (), Published(), {}).status for row in workers.list_workers(db)]


def _worker_view(
    row: workers.WorkerRow,
    noted: Iterable[RecordedObstacle],
    published: Published,
    checked: dict[int, PlanCheck],
) -> _WorkerView:
    report = _known_fields(WorkerReport, row.report)
    report["slots"] = [SlotStatus(**_known_fields(SlotStatus, slot)) for slot in report["slots"]]
    is_live = not (row.stopped_at or row.overdue or is_gone(row.process))
    offered = (OfferedPlan(*each) for each in row.report.get("offered_plans", ()))
    plans = list(describe_plans(published, offered, checked))
    failures = (plan.reason for plan in plans if plan.state == "failed" and plan.reason)
    out_of_service = (*row.out_of_service, *failures)
    met = [
        each
        for each in noted
        # A slot learns that an engine was replaced only when it next tries the lane.
        if each.worker_id == row.id and (each.kind != "engine" or each.reason in out_of_service)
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
        out_of_service=out_of_service if is_live else (),
        plans=plans,
        obstacles=obstacles,
        **report,
    )
    reasons = {id: obstacle.reason for obstacle, lane_ids in merged for id in lane_ids}
    return _WorkerView(status, row.process, reasons, Counter(each.lane_id for each in met))


def _known_fields(record: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the values that are fields of `record`, since a newer worker may report more."""
    return {f.name: values[f.name] for f in fields(record) if f.name in values}


def _counts(own: Sequence[Lane]) -> dict[State, int]:
    return {state: sum(getattr(lane, state) for lane in own) for state in STATES}


def _batch_status(
    own: Sequence[Lane], waiting: Sequence[Waiting], ending: endings.StoredEnding, now: datetime
) -> BatchStatus:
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
        notify=ending.notify,
        expire_after_seconds=ending.expire_after_seconds,
        expires_at=None if left else ending.expires_at,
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


def _merge_waiting(waiting: Iterable[Waiting]) -> list[Waiting]:
    """Sum the jobs that wait alike, so that lanes of another mode or priority show as one."""
    jobs = Counter[Waiting]()
    for wait in waiting:
        jobs[replace(wait, jobs=0)] += wait.jobs
    return [replace(wait, jobs=count) for wait, count in jobs.items()]


def _explain(
    lane: Lane, live: Sequence[_WorkerView], own: _WorkerView | None, retries: Counter[str]
) -> Iterator[Waiting]:
    # Only a worker takes back a lost one's lease, so with none, running jobs wait as well.
    if not (idle := lane.queued + (0 if live else lane.running)):
        return
    if blocker := _find_blocker(lane, live, own):
        yield Waiting(lane.voice, lane.plan, idle, *blocker)
        return
    for error, count in retries.items():
        if jobs := min(count, idle):  # The lane was counted a moment earlier.
            idle -= jobs
            yield Waiting(lane.voice, lane.plan, jobs, "retry", f"to be tried again after: {error}")
    if idle:
        reason = "waiting for a free slot; higher priorities go first"
        yield Waiting(lane.voice, lane.plan, idle, "busy", reason)


def _find_blocker(
    lane: Lane, live: Sequence[_WorkerView], own: _WorkerView | None
) -> tuple[Cause, str] | None:
    """Find the cause and reason that keep all of a lane's jobs from running, if any."""
    able = [worker.status for worker in live if worker.can_run(lane)]
    asked = [*([] if able else live), *([own] if own else [])]
    met = (f"on {w.status.name}: {w.reasons[lane.id]}" for w in asked if lane.id in w.reasons)
    if reasons := "; ".join(dict.fromkeys(met)):
        return "obstacle", reasons
    plan = f" with plan {lane.plan!r}" if lane.plan else ""
    if lane.worker and not any(worker.status.serves(lane) for worker in live):
        named = [w.status for w in asked if lane.is_open_to(w.status.name, w.status.batch)]
        reason = "no worker of that name is running, and no other may take these jobs"
        if named and not any(worker.serves(lane) for worker in named):
            reason = f"it does not serve voice {lane.voice!r}{plan}"
        return "no_worker", f"on {lane.worker}: {reason}"
    if not live and (own is None or own.status.serves(lane)):
        return "no_worker", "no worker is running; start one with `speechqueue worker`"
    if not any(worker.status.serves(lane) for worker in live):
        return "no_worker", f"no running worker serves voice {lane.voice!r}{plan}"
    if able and all(worker.broker_error for worker in able):
        where = f"on {lane.worker}: " if lane.worker else ""
        return "broker", f"{where}{able[0].broker_error}"
    return None
