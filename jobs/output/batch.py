"""Exporting a stored batch: at once, or bit by bit while it renders."""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

from speechqueue.domain.clips import Clip, Track
from speechqueue.domain.errors import DatabaseError, JobFailedError, NotFoundError, NotReadyError
from speechqueue.domain.jobs import Book
from speechqueue.domain.reports.results import Filter
from speechqueue.domain.reports.status import BatchStatus
from speechqueue.domain.segments import Segment
from speechqueue.jobs.output.audio.formats import ExportOptions
from speechqueue.jobs.output.exporter import Exported, Exporter
from speechqueue.jobs.output.growing import GrowingTrack
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import batches
from speechqueue.storage.reports import results, tracks
from speechqueue.storage.submitting.revisions import Revision

_LONG_JOB_SEGMENTS = 20
_DEFERRED_ERRORS = DatabaseError, JobFailedError, NotFoundError, NotReadyError


class BatchExport:
    """Exports a batch. Call `catch_up` while it renders, so that little is left for `finish`."""

    def __init__(
        self, db: Database, batch: str, out: Path, options: ExportOptions, overwrite: bool = False
    ) -> None:
        self._db, self._batch = db, batches.stored_name(db, batch)
        book = batches.read_book(db, batch)
        self._exporter = Exporter(out, options, self._batch, book, overwrite)
        # Loudness needs a whole job before its first sample, and an audiobook the whole batch.
        self._can_start_early = options.loudness is None and options.format != "m4b"
        self._growing: dict[str, Generator[None, None, None]] = {}
        self._caught_up_at: datetime | None = None

    def check(self) -> None:
        """Refuse if the done jobs' files would replace any that are not ours."""
        done = tracks.read_tracks(self._db, self._batch)
        self._exporter.check([t.id for t in done], lambda ids: (t for t in done if t.id in ids))

    def catch_up(self, status: BatchStatus) -> None:
        """Write the jobs that have finished lately, and what there is of one long job."""
        self._advance_growing()
        with suppress(*_DEFERRED_ERRORS):
            if status.done:
                now = self._db.now()
                for track in tracks.read_tracks(self._db, self._batch, self._caught_up_at):
                    if track.id not in self._growing:
                        self._exporter.add(track)
                self._caught_up_at = now
            jobs_are_long = status.segments >= _LONG_JOB_SEGMENTS * status.jobs
            has_audio = status.segments_left < status.segments
            if jobs_are_long and has_audio and self._can_start_early and not self._growing:
                first: Filter = {"state": "running" if status.running else "queued"}
                for job in results.read(self._db, self._batch, first, limit=1):
                    growing = GrowingTrack(self._db, self._batch, job.id)
                    self._growing[job.id] = self._exporter.add_growing(
                        growing, growing.read_sample_rate()
                    )

    def finish(self, on_progress: Callable[[float, float], None] | None = None) -> Exported:
        """Write every done job that is not current yet, and `results.csv`."""
        self._advance_growing()
        self.close()
        done = tracks.read_tracks(self._db, self._batch)
        rows = map(vars, results.read(self._db, self._batch, {}))
        dropped = batches.read_dropped(self._db, self._batch)
        tracked = _with_progress(done, on_progress) if on_progress else done
        return self._exporter.finish(tracked, rows, dropped)

    def close(self) -> None:
        """Remove the partial file of a job that has not finished."""
        while self._growing:
            self._growing.popitem()[1].close()

    def _advance_growing(self) -> None:
        for id, writing in list(self._growing.items()):
            try:
                next(writing)
            except (StopIteration, *_DEFERRED_ERRORS):
                del self._growing[id]


def check_before_render(
    db: Database, out: Path, options: ExportOptions, overwrite: bool, batch: str, revision: Revision
) -> None:
    """Refuse a folder that cannot be written, or where the batch would replace others' files."""

    def stored(ids: set[str]) -> list[Track]:
        """The batch's audio so far; or else that of the same job in another batch."""
        done = []
        with suppress(NotFoundError):
            done = tracks.read_tracks(db, batch)
        if options.format == "m4b":
            return done
        own = [track for track in done if track.id in ids]
        missing = ids - {track.id for track in own}
        return own + tracks.read_same_jobs(
            db, [job for job in revision.jobs if job.name in missing]
        )

    try:
        book = batches.read_book(db, batch)
    except NotFoundError:
        book = Book()
    ids = [job.name for job in revision.jobs] + (revision.list_kept() if revision.kept else [])
    Exporter(out, options, batch, book, overwrite).check(ids, stored)


def _with_progress(done: list[Track], report: Callable[[float, float], None]) -> Iterator[Track]:
    """Wrap the tracks so that they report how far they have been read."""
    total_seconds = sum(track.samples / track.sample_rate for track in done)

    def read(track: Track, seconds: float) -> Iterator[tuple[Segment, Clip]]:
        for segment, clip in track.read():
            yield segment, clip
            seconds += (clip.samples + sum(segment.pauses(clip.sample_rate))) / clip.sample_rate
            report(seconds, total_seconds)

    start = 0.0
    for track in done:
        yield replace(track, read=partial(read, track, start))
        start += track.samples / track.sample_rate
