"""Noticing that a batch has ended, in the transaction that ends it, and doing what it asked for.

A batch has ended when none of its lanes is open. Nothing records that it has: whoever takes away
open segments calls `notice`. So whatever reopens a batch has nothing to undo, and it ends anew.

Two slots that share the batch's lock may end its last two lanes at once, each blind to the other.
So each locks the batch's row of `endings` before it looks at the lanes. The first then sees the
other's lane as open, and the second sees both as ended. Its holder waits for no other lock.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, exists, select

from speechqueue.domain.jobs import Ending
from speechqueue.storage.db.bulk import chunks, upsert
from speechqueue.storage.db.database import Clock, Database, now
from speechqueue.storage.db.schema import LANE_IS_OPEN, endings, lanes
from speechqueue.storage.webhooks import events, names


class StoredEnding(NamedTuple):
    """What a batch's submissions have asked for, taken together."""

    notify: Sequence[str] = ()
    expire_after_seconds: float | None = None
    expires_at: datetime | None = None
    """Counted from when it last ended, so it means nothing while the batch is open."""


def is_open(batch_id: ColumnElement[int]) -> ColumnElement[bool]:
    return exists().where(lanes.c.batch_id == batch_id, LANE_IS_OPEN)


_COLUMNS = endings.c[StoredEnding._fields]
_THIS = endings.c.batch_id == bindparam("batch")
_LOCK = select(*_COLUMNS).where(_THIS).with_for_update()
_NOW_IF_ENDED = select(Clock()).where(~is_open(bindparam("batch")))
_SOME = select(endings.c.batch_id, *_COLUMNS).where(
    endings.c.batch_id.in_(bindparam("ids", expanding=True))
)


def check(connection: Connection, ending: Ending) -> None:
    """Raise `InputError` if a submission asks for a webhook that no server has named."""
    if ending.notify is not None:
        names.require(connection, ending.notify)


def store(connection: Connection, batch_id: int, ending: Ending) -> None:
    """Add what a submission asks for to what its batch had. Hold the batch's lock alone."""
    if ending == Ending():
        return
    notify, seconds, _ = _lock(connection, batch_id) or StoredEnding()
    if ending.notify is not None:
        notify = sorted({*notify, ending.notify})
    if ending.expire_after is not None:
        seconds = ending.expire_after.total_seconds()
    new = StoredEnding(notify, None if ending.never_expires else seconds)
    upsert(connection, endings, [{"batch_id": batch_id, **new._asdict()}], update=new._fields)


def notice(connection: Connection, batch_id: int) -> None:
    """If the batch has now ended, write its events and restart its expiry. Call it last.

    Call it only after a change that may have ended the batch, since each call that finds it ended
    is another ending.
    """
    if not (asked := _lock(connection, batch_id)):
        return
    if (moment := connection.scalar(_NOW_IF_ENDED, {"batch": batch_id})) is None:
        return
    expires_at = None
    if asked.expire_after_seconds is not None:
        expires_at = moment + timedelta(seconds=asked.expire_after_seconds)
        connection.execute(
            endings.update().where(_THIS), {"batch": batch_id, "expires_at": expires_at}
        )
    events.write(connection, "batch.ended", batch_id, asked.notify, moment, expires_at)


def notice_deletion(connection: Connection, batch_id: int) -> None:
    """Tell the webhooks of a batch that is about to be deleted, if they still wait for its end."""
    asked = _lock(connection, batch_id)
    if asked and connection.scalar(_NOW_IF_ENDED, {"batch": batch_id}) is None:
        events.write(connection, "batch.deleted", batch_id, asked.notify, now(connection))


def read(db: Database, batch_ids: Collection[int]) -> Mapping[int, StoredEnding]:
    """Read what each of the batches has asked for, which may be nothing."""
    found = defaultdict[int, StoredEnding](StoredEnding)
    with db.read() as connection:
        for ids in chunks(batch_ids):
            for id, *asked in connection.execute(_SOME, {"ids": ids}):
                found[id] = StoredEnding(*asked)
    return found


def _lock(connection: Connection, batch_id: int) -> StoredEnding | None:
    row = connection.execute(_LOCK, {"batch": batch_id}).first()
    return StoredEnding(*row) if row else None
