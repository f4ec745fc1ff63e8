"""Ending claimed segments. Audio and metadata commit together, and only under a current token."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from speechqueue.domain.clips import Clip, Cost
from speechqueue.domain.segments import Segment
from speechqueue.storage.db import schema
from speechqueue.storage.db.bulk import update_rows
from speechqueue.storage.db.database import AnyRow, Database
from speechqueue.storage.db.schema import segments
from speechqueue.storage.queue import clips, failed_engines, meters, states
from speechqueue.storage.queue.claims import DROP_LEASE, HELD_SEGMENTS, Claim, after_lost_attempt


@dataclass(frozen=True)
class Reused:
    clip_id: int


@dataclass(frozen=True)
class Failed:
    error: str
    transient: bool = False
    """Another attempt may work."""


Outcome = Clip | Reused | Failed

_BLANK = dict.fromkeys(
    ["token", "error", "not_before", "clip_id", "reused", *(field.name for field in fields(Cost))]
)


def commit(db: Database, claim: Claim, outcomes: Mapping[int, Outcome]) -> set[int]:
    """Store the outcomes, by segment id, and return the segments that the claim still holds.

    An outcome is dropped if its segment was taken from the claim, by a cancel or an expiry. It is
    also dropped, and its segment stays held, if its clip was freed or its engine is out of service.
    A lease that is left with no segment ends here.
    """
    rendered = {id: end for id, end in outcomes.items() if isinstance(end, Clip)}
    with db.write() as connection:
        # The audio goes in before the batch is locked, so that a slow link holds nobody up.
        new = _insert_clips(connection, claim, rendered)
        old = clips.hold(
            connection, [o.clip_id for o in outcomes.values() if isinstance(o, Reused)]
        )
        if (now := states.lock_lane(connection, claim.lane.id)) is None:
            connection.rollback()
            return set()
        held = read_held(connection, claim)
        changes = {}
        for segment in claim.segments:
            if (id := segment.id) in outcomes and id in held:
                ending = _changes(segment, outcomes[id], new.get(id), old, held[id].attempts, now)
                if ending:
                    changes[id] = _BLANK | {"plan": claim.plan, "finished_at": now} | ending
        if fenced := [clip_id for id, clip_id in new.items() if id not in changes]:
            connection.execute(schema.clips.delete().where(schema.clips.c.id.in_(fenced)))
        update_rows(connection, segments, changes)
        ended = sum(change["state"] != "queued" for change in changes.values())
        states.settle(connection, claim.lane.id, {held[id].job_id for id in changes}, ended, now)
        if not (still_held := set(read_held(connection, claim))):
            connection.execute(DROP_LEASE, {"token": claim.token})
        meters.record(connection, claim, [rendered[id] for id in changes if id in rendered], now)
    return still_held


def read_held(connection: Connection, claim: Claim) -> dict[int, AnyRow]:
    """Read the segments that still carry the claim's token, which are the only ones it may end."""
    return {row.id: row for row in connection.execute(HELD_SEGMENTS, {"token": claim.token})}


def _insert_clips(connection: Connection, claim: Claim, new: Mapping[int, Clip]) -> dict[int, int]:
    if not new:
        return {}
    out = failed_engines.lock_out_of_service(connection, claim.holder.worker_id)
    return {} if claim.route.engine_key in out else clips.insert(connection, claim, new)


def _changes(
    segment: Segment,
    outcome: Outcome,
    new_clip_id: int | None,
    old_plans: Mapping[int, str | None],
    attempts: int,
    now: datetime,
) -> dict[str, Any] | None:
    match outcome:
        case Clip(cost=cost, snr_db=snr_db) if new_clip_id is not None:
            # A clip that fails its segment is kept, for the sake of its measurement.
            error = segment.options.explain_low_snr(snr_db)
            ending = {"state": "failed" if error else "done", "error": error}
            return ending | {"clip_id": new_clip_id, "reused": False, **vars(cost)}
        case Reused(clip_id) if clip_id in old_plans:
            return {"state": "done", "clip_id": clip_id, "reused": True, "plan": old_plans[clip_id]}
        case Failed(error, transient=True):
            return after_lost_attempt(attempts, error, now)
        case Failed(error):
            return {"state": "failed", "error": error}
    return None
