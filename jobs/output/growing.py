"""A job's audio, read while the rest of the job still renders."""

from collections.abc import Iterator

from speechqueue.domain.clips import Clip, Track
from speechqueue.domain.errors import JobFailedError, NotReadyError, UnfinishedError
from speechqueue.domain.segments import Segment
from speechqueue.jobs.library import Library, track_opener
from speechqueue.jobs.output.audio.pcm import joined
from speechqueue.storage.db.clip_rows import from_row


class GrowingTrack:
    """Reads a job as it renders. A bad end raises `JobFailedError`, a change `NotReadyError`."""

    def __init__(self, library: Library, batch: str, id: str) -> None:
        self.id, self._library, self._batch = id, library, batch
        self._job = library.read_progress(batch, id)
        self.state, self.title = self._job.state, self._job.title
        self.clip_ids: list[int | None] = []
        """Of the clips that have been read."""
        self.caught_up = False
        """Whether all that is stored so far has been read, and more is to come."""

    @property
    def is_complete(self) -> bool:
        return len(self.clip_ids) == self._job.segments

    def read_sample_rate(self) -> int:
        """Read the first segment's rate, or raise `NotReadyError` if that is not done."""
        for _, row in self._library.read_rows(self._job.job_key, 0, 1):
            return row.sample_rate
        raise UnfinishedError(f"job {self.id!r} has no audio yet")

    def read_new(self) -> Iterator[tuple[Segment, Clip]]:
        """Read the segments that have been done since the last call, without waiting for more."""
        job, self.caught_up = self._job, False
        start = len(self.clip_ids)
        for segment, row in self._library.read_rows(job.job_key, start, job.segments):
            self.clip_ids.append(row.id)
            yield segment, from_row(row)
        if not self.is_complete:
            now = self._library.read_progress(self._batch, self.id)
            if now.state in ("failed", "cancelled"):
                raise JobFailedError(now.error or "the job was cancelled")
            if (now.job_key, now.segments) != (job.job_key, job.segments):
                raise self._changed()
            self.state, self.caught_up = now.state, now.state != "done"

    def pcm(self) -> Iterator[bytes]:
        """Give the whole job's samples, with an empty chunk each time that it has caught up."""
        while not self.is_complete:
            yield from joined(self.read_new())
            yield b""

    def finished(self) -> Track:
        """Read the done job, unless a segment has been rendered again since it was read."""
        track = self._library.find_track(self._batch, self.id)
        if self._library.read_clip_ids(self._job.job_key) != self.clip_ids:
            raise self._changed()
        return track_opener(self._library)(track)

    def _changed(self) -> NotReadyError:
        return NotReadyError(f"job {self.id!r} was changed while it was being read")
