"""Updating the running totals behind the metrics and charts.

They are kept apart from the jobs, so deleting a batch takes nothing from them, and reading them
costs the same however many jobs there are.
"""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, bindparam, select

from speechqueue.domain.reports.meters import KEY, MeterTotals
from speechqueue.domain.takes import Verdict
from speechqueue.storage.db.bulk import upsert
from speechqueue.storage.db.schema import meters
from speechqueue.storage.queue.claims import Claim

_THIS = [meters.c[name] == bindparam(f"its_{name}") for name in KEY]
_LOCK = select(meters.c.reading).where(*_THIS).with_for_update()
_UPDATE = meters.update().where(*_THIS)


def record(
    connection: Connection, claim: Claim, verdicts: Sequence[Verdict], suspects: int, now: datetime
) -> None:
    """Count takes in the transaction that stores them. Only the worker's own slots wait for it."""
    if not (suspects or any(verdict.rendered or verdict.listen_seconds for verdict in verdicts)):
        return
    key = claim.holder.worker, claim.lane.voice, claim.plan.name or "", claim.route.decode_function
    named = dict(zip(KEY, key, strict=True))
    this = {f"its_{name}": value for name, value in named.items()}
    if (stored := connection.scalar(_LOCK, this)) is None:
        upsert(connection, meters, [{**named, "updated_at": now, "reading": {}}], update=())
        stored = connection.execute(_LOCK, this).scalar_one()
    totals = MeterTotals(**stored)
    totals.suspects += suspects
    for verdict in verdicts:
        totals.listen_seconds += verdict.listen_seconds or 0
        for take in verdict.takes:
            if clip := take.clip:
                totals.takes += 1
                totals.retakes += take.number > 1
                if seconds := clip.samples / clip.sample_rate:
                    totals.add(seconds, clip.cost.wall_seconds, clip.snr_db, now)
    connection.execute(_UPDATE, {**this, "updated_at": now, "reading": vars(totals)})
