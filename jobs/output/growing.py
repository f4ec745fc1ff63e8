"""A job's audio, read while the rest of the job still renders."""

from collections.abc import Iterator

from speechqueue.domain.errors import NotReadyError
from speechqueue.jobs.output.audio.pcm import joined
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue.states import OPEN
from speechqueue.storage.reports import tracks
from speechqueue.storage.reports.tracks import Track


class GrowingTrack:
    """Raises `NotReadyError` if the job has no first segment yet, or fails, or is changed."""

    def __init__(self, db: Database, batch: str, id: str) -> None:
        self.id = id
        self.caught_up = False
        """Whether `pcm` has given all that is stored so far."""
        self._db, self._batch = db, batch
        self._job = tracks.read_progress(db, batch, id)
        self.sample_rate = tracks.read_segment(db, batch, id, 0).sample_rate
        self._clip_ids: list[int | None] = []

    def pcm(self) -> Iterator[bytes]:
        """It never blocks: when it has caught up, it gives an empty chunk."""
        job, read = self._job, self._clip_ids
        while True:
            self.caught_up = False
            for piece in tracks.read_pieces(self._db, job.job_id, len(read), job.segments):
                read.append(piece.clip_id)
                yield from joined([piece])
            if len(read) == job.segments:
                return
            now = tracks.read_progress(self._db, self._batch, self.id)
            replaced = (now.job_id, now.segments) != (job.job_id, job.segments)
            if replaced or now.state not in (*OPEN, "done"):
                raise self._changed()
            self.caught_up = now.state != "done"
            yield b""

    def finished(self) -> Track:
        """The done job, if it is still what `pcm` gave: a segment may have been rendered again."""
        track = tracks.read_track(self._db, self._batch, self.id)
        if tracks.read_clip_ids(self._db, self._job.job_id) != self._clip_ids:
            raise self._changed()
        return track

    def _changed(self) -> NotReadyError:
        return NotReadyError(f"job {self.id!r} was changed while it was being read")
