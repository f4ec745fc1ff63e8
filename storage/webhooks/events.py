"""Writing an event. Its body is fixed here, so every attempt sends the same bytes."""

import json
import secrets
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, func, select

from speechqueue.domain.states import STATES
from speechqueue.storage.db.schema import batches, events, jobs, lanes

EventType = Literal["batch.ended", "batch.deleted"]

MAX_IDS = 1000
MAX_IDS_BYTES = 32 * 1024
"""With `MAX_IDS`, the most in one list. Receivers commonly refuse a body of over 100 kB."""


def write(
    connection: Connection,
    type: EventType,
    batch_id: int,
    webhooks: Sequence[str],
    now: datetime,
    expires_at: datetime | None = None,
) -> None:
    """Queue an event for each of the webhooks, with the batch as this transaction sees it."""
    if not webhooks:
        return
    data = _describe(connection, batch_id) | {"expires_at": expires_at and _iso(expires_at)}
    body = _json({"type": type, "timestamp": _iso(now), "data": data})
    common = {"batch": data["batch"], "made_at": now, "next_attempt_at": now, "body": body}
    rows = [{"id": f"msg_{secrets.token_hex(16)}", "webhook": name, **common} for name in webhooks]
    connection.execute(events.insert(), rows)


def _describe(connection: Connection, batch_id: int) -> dict[str, Any]:
    sums = select(*(func.sum(lanes.c[state]) for state in STATES))
    found = connection.execute(sums.where(lanes.c.batch_id == batch_id)).one()
    counts: dict[str, int] = {
        state: int(count or 0) for state, count in zip(STATES, found, strict=True)
    }
    its = jobs.c.batch_id == batch_id
    is_suspect = its & jobs.c.suspect.is_not(None)
    suspects = connection.execute(select(func.count()).where(is_suspect)).scalar_one()
    failed_ids = _first_ids(connection, its & (jobs.c.state == "failed"), counts["failed"])
    suspect_ids = _first_ids(connection, is_suspect, suspects)
    return {
        "batch": connection.scalar(select(batches.c.name).where(batches.c.id == batch_id)),
        "jobs": sum(counts.values()),
        **counts,
        "suspect": suspects,
        "failed_ids": failed_ids,
        "failed_ids_truncated": len(failed_ids) < counts["failed"],
        "suspect_ids": suspect_ids,
        "suspect_ids_truncated": len(suspect_ids) < suspects,
    }


def _first_ids(connection: Connection, which: ColumnElement[bool], count: int) -> list[str]:
    """Read as many of the `count` jobs' ids as a list may hold, in the batch's order."""
    query = select(jobs.c.name).where(which).order_by(jobs.c.position).limit(MAX_IDS)
    ids = connection.scalars(query).all() if count else ()
    sizes = accumulate(len(_json(id).encode()) + 1 for id in ids)
    return [id for id, size in zip(ids, sizes, strict=True) if size <= MAX_IDS_BYTES]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _iso(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%S.%fZ}"
