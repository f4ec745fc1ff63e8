"""Which process waits for an unnamed batch, so that the same command can resume it."""

from collections.abc import Callable

from sqlalchemy import case, exists, select

from speechqueue.storage.db.database import Database
from speechqueue.storage.db.schema import LANE_IS_OPEN, batches, lanes

_ITS_LANES = lanes.c.batch_id == batches.c.id


def hold(db: Database, batch: str, resume_key: str, waiter: str) -> None:
    with db.write() as connection:
        this = batches.update().where(batches.c.name == batch)
        connection.execute(this.values(resume_key=resume_key, waiter=waiter))


def release(db: Database, batch: str, waiter: str) -> None:
    """Let another run resume the batch, unless it has finished."""
    key = case((exists().where(_ITS_LANES, LANE_IS_OPEN), batches.c.resume_key))
    with db.write() as connection:
        this = batches.update().where(batches.c.name == batch, batches.c.waiter == waiter)
        connection.execute(this.values(resume_key=key, waiter=None))


def list_on_host(db: Database, host_id: str) -> list[str]:
    on_host = batches.c.waiter.startswith(f"{host_id}/", autoescape=True)
    query = select(batches.c.waiter).where(batches.c.resume_key.is_not(None), on_host)
    with db.read() as connection:
        return list(connection.scalars(query.distinct()))


def adopt_abandoned(
    db: Database, resume_key: str, waiter: str, is_alive: Callable[[str], bool]
) -> str | None:
    """Become the waiter of a batch that the same submission left unfinished, if there is one.

    Of several that try at once, one gets it. A batch that was cancelled since is over.
    """
    cancelled = exists().where(_ITS_LANES, lanes.c.cancelled > 0)
    left = select(*batches.c["id", "name", "waiter"]).where(batches.c.resume_key == resume_key)
    newest_first = left.where(~cancelled).order_by(batches.c.id.desc())
    with db.write() as connection:
        for id, name, earlier in connection.execute(newest_first.with_for_update()).all():
            if earlier is None or not is_alive(earlier):
                connection.execute(batches.update().where(batches.c.id == id).values(waiter=waiter))
                return str(name)
    return None
