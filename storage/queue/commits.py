"""Ending claimed segments. Audio and metadata commit together, and only under a current token."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from speechqueue.domain.clips import Cost
from speechqueue.domain.segments import Segment
from speechqueue.domain.takes import Verdict, bare_word
from speechqueue.storage.db import schema
from speechqueue.storage.db.bulk import update_rows
from speechqueue.storage.db.database import AnyRow, Database
from speechqueue.storage.db.schema import segments
from speechqueue.storage.queue import clips, failed_engines, meters, settling, states
from speechqueue.storage.queue.claims import DROP_LEASE, HELD_SEGMENTS, Claim, after_lost_attempt


@dataclass(frozen=True)
class Failed:
    error: str
    transient: bool = False
    """Another attempt may work."""


Outcome = Verdict | Failed

_BLANK = dict.fromkeys(
    [
        *("token", "error", "not_before", "clip_id", "reused", *(f.name for f in fields(Cost))),
        *("listen_score", "listen_seconds", "suspect", "doubted_words", "doubted_places"),
    ]
)


def commit(db: Database, claim: Claim, outcomes: Mapping[int, Outcome]) -> set[int]:
    """Store the outcomes, by segment id, and return the segments that the claim still holds.

    An outcome is dropped if its segment was taken from the claim, by a cancel or an expiry. It is
    also dropped, and its segment stays held, if its clip was freed or its engine is out of service.
    A lease that is left with no segment ends here.
    """
    return settling.write(db, lambda connection: _commit(connection, claim, outcomes))


def _commit(connection: Connection, claim: Claim, outcomes: Mapping[int, Outcome]) -> set[int]:
    verdicts = {id: end for id, end in outcomes.items() if isinstance(end, Verdict)}
    # The audio goes in before the batch is locked, so that a slow link holds nobody up.
    new = _insert_clips(connection, claim, verdicts)
    old_plans = _hold_clips(connection, verdicts.values())
    # A job that fails cancels its other segments, which no slot may be changing just then.
    may_fail = any(_may_fail(s, outcomes[s.id]) for s in claim.segments if s.id in outcomes)
    lock = states.lock_lane if may_fail else states.share_lane
    if (now := lock(connection, claim.lane.id)) is None:
        connection.rollback()
        return set()
    held = read_held(connection, claim)
    changes = {}
    for segment in claim.segments:
        if (id := segment.id) in outcomes and id in held:
            if isinstance(end := outcomes[id], Failed):
                ending = _failure(end, held[id].attempts, now)
            elif found := _clip_columns(segment, end, new, old_plans):
                ending = found | _take_columns(claim, segment, end, held[id].takes)
            else:
                continue
            common = {"plan": claim.plan.name, "finished_at": now, "takes": held[id].takes}
            changes[id] = _BLANK | common | ending
    if fenced := [clip_id for (id, _), clip_id in new.items() if id not in changes]:
        connection.execute(schema.clips.delete().where(schema.clips.c.id.in_(fenced)))
    update_rows(connection, segments, changes)
    failed = {held[id].job_id for id, change in changes.items() if change["state"] == "failed"}
    kept = {
        id: row.job_id for id, row in held.items() if not (id in changes or row.job_id in failed)
    }
    if not kept:
        connection.execute(DROP_LEASE, {"token": claim.token})
    suspects = sum(change["suspect"] is not None for change in changes.values())
    meters.record(
        connection, claim, [verdicts[id] for id in changes if id in verdicts], suspects, now
    )
    # A job of which the claim keeps a segment goes on running, whatever other slots do.
    unsettled = {held[id].job_id for id in changes} - set(kept.values())
    ended = sum(change["state"] != "queued" for change in changes.values())
    settling.settle(connection, claim.lane.id, unsettled, ended)
    return set(kept)


def read_held(connection: Connection, claim: Claim) -> dict[int, AnyRow]:
    """Lock the segments that still carry the claim's token, which are the only ones it may end."""
    return {row.id: row for row in connection.execute(HELD_SEGMENTS, {"token": claim.token})}


def _insert_clips(
    connection: Connection, claim: Claim, verdicts: Mapping[int, Verdict]
) -> dict[tuple[int, int], int]:
    """Store the rendered takes. A segment with no good one leaves none, so a retry starts anew."""
    if not (new := {id: v.takes for id, v in verdicts.items() if v.chosen and v.rendered}):
        return {}
    out = failed_engines.lock_out_of_service(connection, claim.holder.worker_id)
    return {} if claim.route.engine_key in out else clips.insert(connection, claim, new)


def _hold_clips(connection: Connection, verdicts: Iterable[Verdict]) -> dict[int, str | None]:
    """Hold the stored takes that were judged, and keep what was heard of them. See `clips.hold`."""
    stored = {take.clip_id: take for v in verdicts for take in v.takes if take.clip_id}
    plans = clips.hold(connection, stored)
    hearings = ((id, stored[id].hearing) for id in plans)
    clips.store_hearings(connection, {id: h for id, h in hearings if h and h.seconds is not None})
    return plans


def _may_fail(segment: Segment, outcome: Outcome) -> bool:
    if isinstance(outcome, Failed) or outcome.chosen is None:
        return True
    clip = outcome.chosen.clip
    return bool(clip and segment.options.explain_low_snr(clip.snr_db))


def _failure(failed: Failed, attempts: int, now: datetime) -> dict[str, Any]:
    if failed.transient:
        return after_lost_attempt(attempts, failed.error, now)
    return {"state": "failed", "error": failed.error}


def _clip_columns(
    segment: Segment,
    verdict: Verdict,
    new: Mapping[tuple[int, int], int],
    old_plans: Mapping[int, str | None],
) -> dict[str, Any] | None:
    """Give a segment its state, clip and cost, or None if its clip is not there."""
    chosen, cost = verdict.chosen, verdict.cost
    if chosen is None:
        return {"state": "failed", "error": verdict.error}
    done = {"state": "done", "reused": cost is None, **(vars(cost) if cost else {})}
    if chosen.clip and (clip_id := new.get((segment.id, chosen.number))):
        # A clip that fails its segment is kept, for the sake of its measurement.
        error = segment.options.explain_low_snr(chosen.clip.snr_db)
        return done | {"state": "failed" if error else "done", "error": error, "clip_id": clip_id}
    if chosen.clip_id and chosen.clip_id in old_plans:
        return done | {"clip_id": chosen.clip_id, "plan": old_plans[chosen.clip_id]}
    return None


def _take_columns(
    claim: Claim, segment: Segment, verdict: Verdict, earlier_takes: int | None
) -> dict[str, Any]:
    columns = {"takes": max(earlier_takes or 0, verdict.takes[-1].number)}
    if verdict.listen_score is None:
        return columns
    is_accepted = segment.choice and segment.choice.accepted_key == claim.clip_key(segment)
    words = segment.spoken.split()
    return columns | {
        "listen_score": verdict.listen_score,
        "listen_seconds": verdict.listen_seconds,
        "suspect": None if is_accepted else verdict.suspect,
        "doubted_words": [bare_word(words[place]) for place in verdict.doubted],
        "doubted_places": verdict.doubted,
    }
