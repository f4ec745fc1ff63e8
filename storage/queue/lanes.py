"""Lanes as schedulers and `status` see them, and the obstacles that slots meet in them."""

from collections import Counter
from collections.abc import Collection
from dataclasses import fields
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, func, select

from speechqueue.domain.lanes import Lane, Obstacle, RecordedObstacle
from speechqueue.domain.states import STATES, State
from speechqueue.storage.db.bulk import chunks, upsert
from speechqueue.storage.db.database import Database
from speechqueue.storage.db.schema import (
    LANE_IS_OPEN,
    QUEUE_ORDER,
    batches,
    jobs,
    lanes,
    obstacles,
    queued_in,
    segments,
    voices,
)
from speechqueue.storage.queue.batches import batch_id
from speechqueue.storage.queue.states import lock_lane

FRONT_LANES = 100
FRONT_SEGMENTS = 1000
"""How far into a lane's queue `status` looks for segments that wait for another attempt."""


_JOINED: dict[str, ColumnElement[Any]] = {
    "batch": batches.c.name,
    "submitted_at": batches.c.submitted_at,
    "family": voices.c.family,
    "model": voices.c.model,
    "added": voices.c.added,
}
_LANES = (
    select(*(_JOINED[f.name] if f.name in _JOINED else lanes.c[f.name] for f in fields(Lane)))
    .join_from(lanes, batches)
    .join(voices, voices.c.name == lanes.c.voice)
    .order_by(lanes.c.id)
)
_OPEN = _LANES.where(LANE_IS_OPEN)
_FRONT_IDS = (
    select(lanes.c.id)
    .where(LANE_IS_OPEN)
    .order_by(lanes.c.priority.desc(), lanes.c.claimed_at.nulls_first(), lanes.c.id)
    .limit(FRONT_LANES)
)
_FRONT = _LANES.where(lanes.c.id.in_(_FRONT_IDS))
_NEXT_ERROR = select(segments.c.error).where(queued_in(lanes.c.id)).order_by(*QUEUE_ORDER).limit(1)
_LANES_WITH_RETRIES = select(lanes.c.id).where(
    lanes.c.id.in_(bindparam("ids", expanding=True)), _NEXT_ERROR.scalar_subquery().is_not(None)
)
_NEXT_SEGMENTS = (
    select(*segments.c["id", "job_id", "error"])
    .where(queued_in(bindparam("lane")))
    .order_by(*QUEUE_ORDER)
    .limit(FRONT_SEGMENTS)
    .subquery()
)
_JOB_STATE = select(jobs.c.state).where(jobs.c.id == _NEXT_SEGMENTS.c.job_id).scalar_subquery()
_RETRIES = (
    select(_NEXT_SEGMENTS.c.job_id, _NEXT_SEGMENTS.c.error)
    .where(_NEXT_SEGMENTS.c.error.is_not(None), _JOB_STATE == "queued")
    .order_by(_NEXT_SEGMENTS.c.id)
)
_OBSTACLES = (
    select(
        obstacles.c.worker.label("worker_id"),
        *obstacles.c["slot", "kind", "reason", "seen_at", "lane_id"],
        batches.c.name.label("batch"),
        *lanes.c["voice", "plan"],
    )
    .join_from(obstacles, lanes)
    .join(batches)
    .where(LANE_IS_OPEN)
    .order_by(obstacles.c.lane_id, obstacles.c.slot)
)


def _read(db: Database, query: Select[*tuple[Any, ...]]) -> list[Lane]:
    with db.read() as connection:
        return [Lane(*row) for row in connection.execute(query)]


def open_lanes(db: Database) -> list[Lane]:
    """Read the lanes that have segments queued or running."""
    return _read(db, _OPEN)


def front_lanes(db: Database) -> list[Lane]:
    """Read the open lanes whose turn is nearest, up to `FRONT_LANES` of them.

    Workers look here first, since a script that submits row by row opens a lane for each job.
    """
    return _read(db, _FRONT)


def batch_lanes(db: Database, batch: str) -> list[Lane]:
    with db.read() as connection:
        id = batch_id(connection, batch)
    return _read(db, _LANES.where(lanes.c.batch_id == id))


def recent_lanes(db: Database, finished_batches: int) -> list[Lane]:
    """Read every lane of the batches that are open, or among the newest."""
    newest = select(batches.c.id).order_by(batches.c.id.desc()).limit(finished_batches).subquery()
    shown = select(lanes.c.batch_id).where(LANE_IS_OPEN).union(select(newest.c.id))
    return _read(db, _LANES.where(lanes.c.batch_id.in_(shown)))


def count_jobs(db: Database) -> dict[State, int]:
    with db.read() as connection:
        sums = connection.execute(select(*(func.sum(lanes.c[state]) for state in STATES))).one()
    return {state: int(count or 0) for state, count in zip(STATES, sums, strict=True)}


def read_retries(db: Database, lane_ids: Collection[int]) -> dict[int, Counter[str]]:
    """Count, for each lane, the queued jobs that wait for another attempt after each error.

    Segments are claimed in order, so those that have been tried are at the front of the queue.
    """
    found = {}
    with db.read() as connection:
        for ids in chunks(lane_ids):
            for id in connection.scalars(_LANES_WITH_RETRIES, {"ids": ids}).all():
                error_of_job = dict(connection.execute(_RETRIES, {"lane": id}).all())
                found[id] = Counter(error_of_job.values())
    return found


def note_obstacle(db: Database, lane_id: int, obstacle: Obstacle) -> None:
    with db.write() as connection:
        if now := lock_lane(connection, lane_id):
            key = {"lane_id": lane_id, "worker": obstacle.worker_id, "slot": obstacle.slot}
            changes = {"kind": obstacle.kind, "reason": obstacle.reason, "seen_at": now}
            upsert(connection, obstacles, [key | changes], update=changes)


def clear_obstacles(db: Database, worker_id: str, slot: int, lane_id: int | None = None) -> None:
    """Delete a slot's obstacles in one lane, or in all of them."""
    theirs = obstacles.delete().where(obstacles.c.worker == worker_id, obstacles.c.slot == slot)
    with db.write() as connection:
        connection.execute(
            theirs if lane_id is None else theirs.where(obstacles.c.lane_id == lane_id)
        )


def read_obstacles(db: Database) -> list[RecordedObstacle]:
    """Read the obstacles in the lanes that are still open."""
    with db.read() as connection:
        return [RecordedObstacle(**row) for row in connection.execute(_OBSTACLES).mappings()]
