"""Leases: how a slot takes segments, keeps them, and loses them or hands them back."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

from sqlalchemy import Connection, Text, bindparam, case, exists, or_, select

from speechqueue.domain.lanes import Lane
from speechqueue.domain.routes import ChosenPlan, Route
from speechqueue.domain.segments import Choice, Segment, SpeechOptions
from speechqueue.storage import voices
from speechqueue.storage.db import segment_rows
from speechqueue.storage.db.bulk import update_rows
from speechqueue.storage.db.database import AnyRow, Clock, Database, now
from speechqueue.storage.db.schema import QUEUE_ORDER, jobs, lanes, leases, queued_in, segments
from speechqueue.storage.queue import bindings, settling, states

MAX_ATTEMPTS = 5
_PACE_RESETS_AFTER = timedelta(minutes=5)


@dataclass(frozen=True)
class LeaseHolder:
    """The slot that claims."""

    worker: str
    worker_id: str
    process: str
    lease_seconds: float


@dataclass(frozen=True)
class Claim:
    """The segments of one lane that a slot has leased, and what it renders them with."""

    token: int
    lane: Lane
    holder: LeaseHolder
    route: Route
    plan: ChosenPlan
    attempt: int
    """Counts from 1."""
    segments: Sequence[Segment]

    def clip_key(self, segment: Segment) -> str:
        return self.route.clip_key(segment, plan_named=self.lane.plan is not None)


@dataclass(frozen=True)
class Lease:
    token: int
    worker: str
    process: str
    expired: bool


_QUEUED = queued_in(bindparam("lane"))
_JOB_PIN = select(jobs.c.pin).where(jobs.c.id == segments.c.job_id).scalar_subquery()
_PIN_MATCHES = case((bindparam("pin", type_=Text) != _JOB_PIN, False), else_=True)
_LANE_MODEL = select(lanes.c.model_digest).where(lanes.c.id == bindparam("lane")).scalar_subquery()
_MODEL_MATCHES = case((bindparam("model", type_=Text) != _LANE_MODEL, False), else_=True)
_NEXT = (
    select(*segments.c["id", "job_id", "attempts", "chosen_take", "accepted_key"])
    .add_columns(*segment_rows.COLUMNS, _LANE_MODEL.label("lane_model"))
    .where(_QUEUED, _PIN_MATCHES, _MODEL_MATCHES)
    .where(or_(segments.c.not_before.is_(None), segments.c.not_before <= bindparam("now")))
    .order_by(*QUEUE_ORDER)
    .limit(bindparam("limit"))
    .with_for_update(key_share=True, skip_locked=True)
)
_NEXT_ID = (
    select(segments.c.id)
    .where(_QUEUED, _PIN_MATCHES)
    .order_by(*QUEUE_ORDER)
    .limit(1)
    .scalar_subquery()
)
_TAKE = (
    segments.update()
    .where(segments.c.id.in_(bindparam("ids", expanding=True)))
    .values(state="running", attempts=segments.c.attempts + 1)
)
_LOCK_JOBS = settling.LOCK_JOBS.add_columns(
    *jobs.c["seed", "settings", "language", "state", "pin", "attempts"],
    *jobs.c["submitted_at", "started_at"],
)
_OPEN_LEASE = leases.insert().returning(leases.c.id)
# Locked, because a slot may ask again while the server still runs a commit whose reply was lost.
HELD_SEGMENTS = (
    select(*segments.c["id", "job_id", "attempts", "takes"])
    .where(segments.c.token == bindparam("token"))
    .order_by(segments.c.id)
    .with_for_update(key_share=True)
)
DROP_LEASE = leases.delete().where(leases.c.id == bindparam("token"))
_TOUCH_LEASE = (
    leases.update().where(leases.c.id == bindparam("token")).values(expires_at=leases.c.expires_at)
)
_STILL_PACED = lanes.c.claimed_at > bindparam("stale")
_MARK_CLAIMED = (
    lanes.update()
    .where(lanes.c.id == bindparam("lane"))
    .values(
        queued=lanes.c.queued - bindparam("started"),
        running=lanes.c.running + bindparam("started"),
        claimed_at=bindparam("now"),
        pace_since=case((_STILL_PACED, lanes.c.pace_since), else_=bindparam("now")),
        pace_segments=case((_STILL_PACED, lanes.c.pace_segments), else_=0),
    )
)


def claim(
    db: Database,
    lane: Lane,
    holder: LeaseHolder,
    route: Route,
    plan: ChosenPlan,
    limit: int,
    *,
    retries: bool = True,
) -> Claim | None:
    """Lease up to `limit` of the lane's next segments, of jobs with no pin or the route's.

    A lane that is bound to another model gives none, and one that is unbound is bound to this.
    The attempt is counted now, because a segment that kills its slot never reports back. A segment
    on a later attempt goes alone (or not at all, without `retries`), so it takes no others with it.
    Segments that another slot is just claiming are passed over, but `has_work_ahead` sees them.
    """
    taken = settling.write(db, lambda c: _take(c, lane, holder, route, limit, retries))
    if taken is None:
        return None
    token, rows, owners = taken
    recording = voices.read_recording(db, lane.clone_digest) if lane.clone_digest else None
    options = {id: SpeechOptions.pick({**j.settings, "seed": j.seed}) for id, j in owners.items()}
    claimed = [
        segment_rows.from_row(
            row,
            id=row.id,
            options=options[row.job_id],
            recording=recording,
            language=owners[row.job_id].language,
            choice=row.chosen_take and Choice(row.chosen_take, row.accepted_key),
        )
        for row in rows
    ]
    return Claim(token, lane, holder, route, plan, rows[0].attempts + 1, claimed)


def _take(
    connection: Connection, lane: Lane, holder: LeaseHolder, route: Route, limit: int, retries: bool
) -> tuple[int, list[AnyRow], dict[int, AnyRow]] | None:
    """Lease segments. Returns the token, their rows, and their jobs' rows by id."""
    may_bind = lane.model_digest is None
    lock = states.lock_lane if may_bind else states.share_lane
    if (moment := lock(connection, lane.id)) is None:
        return None
    wanted = {"lane": lane.id, "pin": route.pin, "model": route.model_digest, "limit": limit}
    found = connection.execute(_NEXT, {**wanted, "now": moment}).all()
    rows = list(takewhile(lambda row: row.attempts == 0, found)) or list(found[:retries])
    if not rows:
        return None
    if rows[0].lane_model is None:
        if not may_bind:  # It has been unbound since the caller read it, as its next look shows.
            return None
        its_lanes = lanes.update().where(bindings.lanes_of(lane.batch_id, lane.voice))
        connection.execute(its_lanes.values(model_digest=route.model_digest))
    token = _open_lease(connection, lane.id, holder, moment)
    taken = {"token": token, "worker": holder.worker, "started_at": moment}
    connection.execute(_TAKE, {"ids": [row.id for row in rows], **taken})
    with _committing(connection, token):
        owners = _start_jobs(connection, rows, route.pin, moment)
        started = sum(job.state == "queued" for job in owners.values())
        mark = {"lane": lane.id, "now": moment, "stale": moment - _PACE_RESETS_AFTER}
        connection.execute(_MARK_CLAIMED, {**mark, "started": started})
    return token, rows, owners


@contextmanager
def _committing(connection: Connection, token: int) -> Iterator[None]:
    """Commit a claim after the block, and let go of its locks before waiting for the disk.

    Others may see the claim just before it is durable. Its slot may not, or a crash could have its
    token given out twice. So it makes one more change, which is logged later and is waited for.
    """
    if connection.dialect.name == "sqlite":
        yield
        return
    connection.exec_driver_sql("SET LOCAL synchronous_commit = off")
    yield
    connection.commit()
    connection.execute(_TOUCH_LEASE, {"token": token})


def _open_lease(connection: Connection, lane_id: int, holder: LeaseHolder, moment: datetime) -> int:
    lease = {
        "lane_id": lane_id,
        "worker": holder.worker,
        "slot_process": holder.process,
        "expires_at": moment + timedelta(seconds=holder.lease_seconds),
    }
    token: int = connection.execute(_OPEN_LEASE, lease).scalar_one()
    return token


def _start_jobs(
    connection: Connection, rows: Sequence[AnyRow], pin: str, moment: datetime
) -> dict[int, AnyRow]:
    """Lock and pin the segments' jobs, and set them running. Returns their rows as they were."""
    ids = list({row.job_id for row in rows})
    owners = {job.id: job for job in connection.execute(_LOCK_JOBS, {"ids": ids})}
    if any(job.pin not in (None, pin) for job in owners.values()):
        raise settling.OvertakenError
    attempt = rows[0].attempts + 1
    changes = {
        job.id: {
            "state": "running",
            "pin": pin,
            "attempts": max(job.attempts, attempt),
            "started_at": job.started_at or moment,
            "queue_seconds": max(
                0, ((job.started_at or moment) - job.submitted_at).total_seconds()
            ),
        }
        for job in owners.values()
        if job.state == "queued" or job.attempts < attempt
    }
    update_rows(connection, jobs, changes)
    return owners


def has_work_ahead(db: Database, lane_id: int, pin: str | None) -> bool:
    """Tell whether the lane has queued or leased segments that this pin (or any) may yet get."""
    queued = _NEXT_ID.is_not(None)
    tokens = select(leases.c.id).where(leases.c.lane_id == lane_id)
    leased = exists().where(segments.c.token.in_(tokens), _PIN_MATCHES)
    with db.read() as connection:
        return bool(connection.scalar(select(or_(queued, leased)), {"lane": lane_id, "pin": pin}))


def renew(db: Database, tokens: Collection[int], lease_seconds: float) -> None:
    if tokens:
        with db.write() as connection:
            expires_at = now(connection) + timedelta(seconds=lease_seconds)
            mine = select(leases.c.id).where(leases.c.id.in_(tokens))
            # A lease that is locked is being ended, perhaps by a slot that has frozen halfway.
            unlocked = leases.c.id.in_(mine.with_for_update(skip_locked=True))
            connection.execute(leases.update().where(unlocked).values(expires_at=expires_at))


def list_leases(db: Database) -> list[Lease]:
    is_expired = leases.c.expires_at < Clock()
    query = select(leases.c.id, leases.c.worker, leases.c.slot_process, is_expired)
    with db.read() as connection:
        return [Lease(*row) for row in connection.execute(query)]


def release(db: Database, token: int) -> None:
    """End a lease. What it still holds goes back to the queue, and the attempt is refunded."""
    with db.write() as connection:
        _end_lease(connection, token, None)


def revoke(db: Database, token: int, reason: str) -> None:
    """End a lease whose slot is lost. The attempt stands, and a segment with none left fails.

    It raises `DatabaseError` rather than wait long for the batch: its caller has leases to renew.
    """
    with db.write() as connection:
        if not db.is_local:
            connection.exec_driver_sql("SET LOCAL lock_timeout = '500ms'")
        _end_lease(connection, token, reason)


def _end_lease(connection: Connection, token: int, reason: str | None) -> None:
    lock = states.lock_lane if reason else states.share_lane  # A lost attempt may fail a job.
    lane_id = connection.scalar(select(leases.c.lane_id).where(leases.c.id == token))
    if lane_id is None or (moment := lock(connection, lane_id)) is None:
        return
    rows = connection.execute(HELD_SEGMENTS, {"token": token}).all()
    changes = {
        row.id: after_lost_attempt(row.attempts, reason, moment)
        if reason
        else _refund_attempt(row.attempts)
        for row in rows
    }
    update_rows(connection, segments, changes)
    connection.execute(DROP_LEASE, {"token": token})
    ended = sum(change["state"] == "failed" for change in changes.values())
    settling.settle(connection, lane_id, {row.job_id for row in rows}, ended)


def _refund_attempt(attempts: int) -> dict[str, Any]:
    return {
        "state": "queued",
        "token": None,
        "attempts": attempts - 1,
        "worker": None,
        "started_at": None,
    }


def after_lost_attempt(attempts: int, reason: str, moment: datetime) -> dict[str, Any]:
    """Return a segment's columns after a lost attempt: a longer wait each time, then failure."""
    spent = attempts >= MAX_ATTEMPTS
    return {
        "state": "failed" if spent else "queued",
        "token": None,
        "error": f"gave up after {attempts} attempts: {reason}" if spent else reason,
        "not_before": moment + timedelta(seconds=2 ** (attempts - 1) - 1),
        "finished_at": moment if spent else None,
    }
