"""Deleting jobs and batches, and freeing the clips that no job uses. Each can be a dry run."""

from datetime import timedelta
from fnmatch import fnmatchcase

from sqlalchemy import ColumnElement, Connection, bindparam, exists, func, literal_column, select

from speechqueue.domain.reports.results import Deletion
from speechqueue.storage.db.database import Database, now
from speechqueue.storage.db.schema import LANE_IS_OPEN, batches, clips, jobs, lanes, segments
from speechqueue.storage.queue import states
from speechqueue.storage.queue.batches import Names, batch_id, choose_jobs

_FREED_PER_TRANSACTION = 500


class Deleter:
    """Deletes, and keeps a tally across calls, since a dry run must count the clips left unused."""

    def __init__(self, db: Database, dry_run: bool = False) -> None:
        self._db, self._dry_run = db, dry_run
        self._batches: dict[int, str] = {}
        self._chosen: dict[int, str] = {}
        self._jobs = self._clips = 0

    @property
    def deletion(self) -> Deletion:
        names, ids = list(self._batches.values()), list(self._chosen.values())
        return Deletion(self._jobs, self._clips, names, ids)

    def delete(self, batch: str, names: Names) -> None:
        """Delete jobs, or the batch itself. Their clips stay, for reuse, until they are freed."""
        with self._db.read() if self._dry_run else self._db.write() as connection:
            if self._dry_run:
                id = batch_id(connection, batch)
            else:
                id, _ = states.lock_batch(connection, batch)
            if names is None:
                self._delete_batch(connection, id)
                return
            chosen = {job.id: job.name for job in choose_jobs(connection, batch, id, names)}
            if not self._dry_run:
                states.delete(connection, list(chosen))
        self._chosen |= chosen
        self._jobs += len(chosen)

    def delete_batches(self, match: str | None, still_for: timedelta | None) -> None:
        """Delete each batch whose name fits the glob, and that finished that long ago."""
        query = select(batches.c.id, batches.c.name).order_by(batches.c.id)
        if still_for is not None:
            cutoff = self._db.now() - still_for
            query = query.where(
                batches.c.submitted_at <= cutoff,
                ~exists().where(lanes.c.batch_id == batches.c.id, LANE_IS_OPEN),
                ~exists().where(jobs.c.batch_id == batches.c.id, jobs.c.finished_at > cutoff),
            )
        with self._db.read() as connection:
            found = connection.execute(query).all()
        for id in (id for id, name in found if match is None or fnmatchcase(name, match)):
            with self._db.read() if self._dry_run else self._db.write() as connection:
                this = batches.c.id == id
                if not self._dry_run:
                    states.lock_batches(connection, this)
                if connection.scalar(query.where(this)):  # It may have new jobs by now.
                    self._delete_batch(connection, id)

    def free_clips(self, older_than: timedelta) -> None:
        """Delete the old clips that no segment uses, in short transactions."""
        with self._db.read() as connection:
            old = clips.c.created_at <= now(connection) - older_than
            if self._dry_run:
                count = select(func.count()).where(old, ~self._would_stay_in_use())
                self._clips += connection.execute(count).scalar_one()
                return
        unused = ~_is_in_use()
        after = 0
        while True:
            with self._db.write() as connection:
                some = select(clips.c.id).where(clips.c.id > after, old, unused)
                some = some.order_by(clips.c.id).limit(_FREED_PER_TRANSACTION)
                if not (ids := connection.scalars(some.with_for_update(skip_locked=True)).all()):
                    return
                # Asked again, now that they are locked: a worker may have just reused one.
                still = clips.delete().where(clips.c.id.in_(ids), unused)
                self._clips += connection.execute(still).rowcount
                after = ids[-1]

    def _delete_batch(self, connection: Connection, id: int) -> None:
        this = batches.c.id == id
        self._batches[id] = connection.execute(select(batches.c.name).where(this)).scalar_one()
        count = select(func.count()).where(jobs.c.batch_id == id)
        self._jobs += connection.execute(count).scalar_one()
        if not self._dry_run:
            connection.execute(batches.delete().where(this))

    def _would_stay_in_use(self) -> ColumnElement[bool]:
        # Written into the statement, since there may be more than it takes parameters.
        gone = [
            column.not_in(bindparam(None, list(keys), column.type, literal_execute=True))
            for column, keys in ((jobs.c.batch_id, self._batches), (jobs.c.id, self._chosen))
            if keys
        ]
        return _is_in_use(segments.c.job_id == jobs.c.id, *gone)


def _is_in_use(*of_segment: ColumnElement[bool]) -> ColumnElement[bool]:
    """Match a clip that a segment uses, or has as another take to go back to."""
    later, used = clips.alias(), clips.alias()
    # This spares most clips the search through all others of their key.
    was_retaken = exists().where(later.c.key == clips.c.key, later.c.take > literal_column("1"))
    has_other_in_use = exists().where(
        used.c.key == clips.c.key,
        func.coalesce(used.c.take, 1) != func.coalesce(clips.c.take, 1),
        segments.c.clip_id == used.c.id,
        *of_segment,
    )
    is_used = exists().where(segments.c.clip_id == clips.c.id, *of_segment)
    return is_used | (was_retaken & has_other_in_use)
