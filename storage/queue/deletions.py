"""Deleting jobs and batches, and freeing the clips that no job uses. Each can be a dry run."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from sqlalchemy import Connection, exists, func, select, union

from speechqueue.domain.reports.results import Deletion
from speechqueue.domain.states import OPEN
from speechqueue.storage import freeing, voices
from speechqueue.storage.db.database import AnyRow, Database, now
from speechqueue.storage.db.schema import (
    batches,
    clips,
    jobs,
    lanes,
    reference_clips,
    released_clips,
    segments,
)
from speechqueue.storage.freeing import ClipIds, among
from speechqueue.storage.queue import endings, states
from speechqueue.storage.queue.batches import Names, batch_id, choose_jobs
from speechqueue.storage.receipts import Keep, keep_nothing

_HEAD_START = timedelta(minutes=1)
"""How long sweeps leave a deletion to free its own clips, which it counts."""


def delete_batch(connection: Connection, id: int, sweep_at: datetime | None) -> None:
    """Delete a batch, whose lock is held alone. With `sweep_at`, also release its audio."""
    endings.notice_deletion(connection, id)
    recordings: Sequence[str] = ()
    if sweep_at:
        freeing.release(connection, id, freeing.clips_of_batches([id]), sweep_at)
        cloned = (lanes.c.batch_id == id) & lanes.c.clone_digest.is_not(None)
        recordings = connection.scalars(select(lanes.c.clone_digest).where(cloned).distinct()).all()
    connection.execute(batches.delete().where(batches.c.id == id))
    if recordings:
        voices.free_recordings(connection, reference_clips.c.digest.in_(recordings))


class Deleter:
    """Deletes, and keeps a tally across calls, since a dry run must count the clips left unused.

    Deleted jobs' clips stay, for reuse. With `free_audio`, those that no other job uses go too.
    """

    def __init__(self, db: Database, dry_run: bool = False, free_audio: bool = False) -> None:
        self._db, self._dry_run, self._free_audio = db, dry_run, free_audio
        self._batches: dict[int, str] = {}
        self._chosen: dict[int, str] = {}
        self._jobs = self._clips = 0
        self._would_free: list[ClipIds] = []

    @property
    def deletion(self) -> Deletion:
        names, ids = list(self._batches.values()), list(self._chosen.values())
        return Deletion(self._jobs, self._clips, names, ids)

    def delete(self, batch: str, names: Names, keep: Keep = keep_nothing) -> None:
        """Delete jobs, or the batch itself."""
        with self._db.read() if self._dry_run else self._db.write() as connection:
            if self._dry_run:
                id = batch_id(connection, batch)
            else:
                id, _ = states.lock_batch(connection, batch)
            if names is None:
                self._delete_batch(connection, id)
            else:
                self._delete_jobs(connection, id, choose_jobs(connection, batch, id, names))
            if not self._dry_run:
                keep(connection, self.deletion)
        self._free_released([id])

    def delete_batches(self, match: str | None, still_for: timedelta | None) -> None:
        """Delete each batch whose name fits the glob, and that finished that long ago."""
        query = select(batches.c.id, batches.c.name).order_by(batches.c.id)
        if still_for is not None:
            cutoff = self._db.now() - still_for
            query = query.where(
                batches.c.submitted_at <= cutoff,
                ~endings.is_open(batches.c.id),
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
        self._free_released(list(self._batches))

    def free_clips(self, older_than: timedelta) -> None:
        """Delete the old clips that no segment uses, in short transactions."""
        old = clips.c.created_at <= self._db.now() - older_than
        if self._dry_run:
            self._count_unused(select(clips.c.id).where(old))
        else:
            self._clips += sum(freeing.free_unused(self._db, old))

    def _delete_batch(self, connection: Connection, id: int) -> None:
        this = batches.c.id == id
        self._batches[id] = connection.execute(select(batches.c.name).where(this)).scalar_one()
        count = select(func.count()).where(jobs.c.batch_id == id)
        self._jobs += connection.execute(count).scalar_one()
        if not self._dry_run:
            delete_batch(connection, id, self._sweep_at(connection))

    def _delete_jobs(self, connection: Connection, id: int, chosen: Sequence[AnyRow]) -> None:
        names = {job.id: job.name for job in chosen}
        if not self._dry_run:
            if sweep_at := self._sweep_at(connection):
                freeing.release(connection, id, freeing.clips_of_jobs(names), sweep_at)
            states.delete(connection, list(names))
            if any(job.state in OPEN for job in chosen):
                endings.notice(connection, id)
        self._chosen |= names
        self._jobs += len(names)

    def _sweep_at(self, connection: Connection) -> datetime | None:
        return now(connection) + _HEAD_START if self._free_audio else None

    def _free_released(self, batch_ids: Sequence[int]) -> None:
        if not self._free_audio:
            return
        if self._dry_run:
            self._count_unused(
                freeing.clips_of_batches(self._batches), freeing.clips_of_jobs(self._chosen)
            )
        else:
            own = among(released_clips.c.batch_id, batch_ids)
            self._clips += sum(freeing.free_released(self._db, own))

    def _count_unused(self, *ids: ClipIds) -> None:
        """Count the clips that this and the earlier calls would free, each once."""
        self._would_free += ids
        [id] = union(*self._would_free).subquery().c
        stays = ~among(jobs.c.batch_id, self._batches), ~among(jobs.c.id, self._chosen)
        in_use = freeing.is_in_use(segments.c.job_id == jobs.c.id, *stays)
        count = select(func.count()).select_from(clips).where(clips.c.id == id, ~in_use)
        with self._db.read() as connection:
            self._clips = connection.execute(count).scalar_one()
