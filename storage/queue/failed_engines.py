"""Taking an engine out of service, with every clip that it made since it last passed a check."""

from sqlalchemy import Connection, bindparam, func, select

from speechqueue.domain.states import OPEN
from speechqueue.storage.db.bulk import upsert
from speechqueue.storage.db.database import Database
from speechqueue.storage.db.schema import batches, clips, failed_engines, jobs, segments, workers
from speechqueue.storage.queue import states

_WORKER = select(workers.c.id).where(workers.c.id == bindparam("worker_id"))
_SHARE_WORKER = _WORKER.with_for_update(read=True, key_share=True)
_OUT_OF_SERVICE = select(failed_engines.c.engine, failed_engines.c.reason).where(
    failed_engines.c.worker_id == bindparam("worker_id")
)


def out_of_service(db: Database, worker_id: str) -> dict[str, str]:
    """Read the reason for each engine that is out of service on a worker."""
    with db.read() as connection:
        return dict(connection.execute(_OUT_OF_SERVICE, {"worker_id": worker_id}).all())


def lock_out_of_service(connection: Connection, worker_id: str) -> set[str]:
    """Read the worker's engines that are out of service. No more go out in this transaction.

    Without the lock, one slot could commit a clip just after another had swept its engine's away.
    """
    connection.execute(_SHARE_WORKER, {"worker_id": worker_id})
    return set(connection.scalars(_OUT_OF_SERVICE, {"worker_id": worker_id}))


def take_out(db: Database, worker_id: str, engine: str, reason: str) -> int:
    """Delete the engine's suspect clips and queue their jobs afresh. Returns how many jobs."""
    made_here = (clips.c.worker_id == worker_id) & (clips.c.engine == engine)
    with db.write() as connection:
        if connection.scalar(_WORKER.with_for_update(), {"worker_id": worker_id}):
            failure = {"worker_id": worker_id, "engine": engine, "reason": reason}
            upsert(connection, failed_engines, [failure], update=())
        last_pass = select(func.max(clips.c.id)).where(made_here, clips.c.engine_checked)
        suspect = made_here & (clips.c.id > (connection.scalar(last_pass) or 0))
        suspects = select(clips.c.id).where(suspect)
        connection.execute(suspects.with_for_update())  # From here on, nobody reuses them.

        users = segments.c.clip_id.in_(suspects)
        tainted = jobs.c.id.in_(select(segments.c.job_id).where(users))
        states.lock_batches(connection, batches.c.id.in_(select(jobs.c.batch_id).where(tainted)))
        open_or_done = jobs.c.state.in_((*OPEN, "done"))
        reopened = connection.scalars(select(jobs.c.id).where(tainted, open_or_done)).all()
        states.reopen(connection, reopened)
        # A failed or cancelled job stays so. It only loses the audio.
        connection.execute(segments.update().where(users).values(clip_id=None, state="cancelled"))
        connection.execute(clips.delete().where(suspect))
    return len(reopened)
