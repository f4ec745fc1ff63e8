"""Updating the running totals behind the metrics and charts.

They are kept apart from the jobs, so deleting a batch takes nothing from them, and reading them
costs the same however many jobs there are.
"""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, bindparam, select

from speechqueue.domain.clips import Clip
from speechqueue.domain.reports.meters import KEY, MeterTotals
from speechqueue.storage.db.bulk import upsert
from speechqueue.storage.db.schema import meters
from speechqueue.storage.queue.claims import Claim

_THIS = [meters.c[name] == bindparam(f"its_{name}") for name in KEY]
_LOCK = select(meters.c.reading).where(*_THIS).with_for_update()
_UPDATE = meters.update().where(*_THIS)


def record(connection: Connection, claim: Claim, clips: Sequence[Clip], now: datetime) -> None:
    """Count clips in the transaction that stores them. No other lock may be taken after this."""
    if not clips:
        return
    key = claim.holder.worker, claim.lane.voice, claim.plan or "", claim.route.decode_function
    named = dict(zip(KEY, key, strict=True))
    this = {f"its_{name}": value for name, value in named.items()}
    if (stored := connection.scalar(_LOCK, this)) is None:
        upsert(connection, meters, [{**named, "updated_at": now, "reading": {}}], update=())
        stored = connection.execute(_LOCK, this).scalar_one()
    totals = MeterTotals(**stored)
    for clip in clips:
        if clip.samples:
            totals.add(clip.samples / clip.sample_rate, clip.cost.wall_seconds, clip.snr_db, now)
    connection.execute(_UPDATE, {**this, "updated_at": now, "reading": vars(totals)})
