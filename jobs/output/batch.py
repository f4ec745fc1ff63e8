"""Exporting a stored batch: at once, or bit by bit while it renders."""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

from speechqueue.domain.clips import Clip, Track
from speechqueue.domain.errors import (
    DatabaseError,
    JobFailedError,
    NotFoundError,
    NotReadyError,
    no_such_job,
)
from speechqueue.domain.jobs import Book
from speechqueue.domain.reports.exports import Exported
from speechqueue.domain.reports.results import Filter
from speechqueue.domain.reports.status import BatchStatus
from speechqueue.domain.segments import Segment
from speechqueue.domain.submissions import Outline
from speechqueue.jobs.library import Library, track_opener
from speechqueue.jobs.output.audio.mastering import has_target
from speechqueue.jobs.output.exporter import Exporter
from speechqueue.jobs.output.growing import GrowingTrack
from speechqueue.jobs.output.options import FolderOptions
from speechqueue.jobs.output.outputs import Row

_LONG_JOB_SEGMENTS = 20
_DEFERRED_ERRORS = DatabaseError, JobFailedError, NotFoundError, NotReadyError


class BatchExport:
    """Exports a batch. Call `catch_up` while it renders, so that little is left for `finish`."""

    def __init__(
        self,
        library: Library,
        batch: str,
        out: Path,
        options: FolderOptions,
        overwrite: bool = False,
        chosen: Collection[str] | None = None,
    ) -> None:
        stored = library.read_batch(batch)
        self._library, self._batch, self._open = library, stored.name, track_opener(library)
        self._read_rows, self._chosen = partial(_read_rows, library, self._batch), chosen
        self._exporter = Exporter(
            out, options, self._batch, stored.book, overwrite, self._read_rows, chosen
        )
        # A training set waits for the rows that say which jobs are suspect.
        self._can_add_early = bool(options.per_job) and not options.layout
        # A target needs a whole job before its first sample.
        self._can_start_early = not has_target(options.formats[0])
        self._growing: dict[str, Generator[None, None, None]] = {}
        self._caught_up_at: datetime | None = None

    def check(self) -> None:
        """Refuse if the done jobs' files would replace any that are not ours."""
        done = list(filter(self._is_chosen, self._read_tracks()))
        self._exporter.check([t.id for t in done], lambda ids: (t for t in done if t.id in ids))

    def catch_up(self, status: BatchStatus) -> None:
        """Write the jobs that have finished lately, and what there is of one long job."""
        if not self._can_add_early:
            return
        self._advance_growing()
        with suppress(*_DEFERRED_ERRORS):
            if status.done:
                lately = self._library.list_tracks(self._batch, self._caught_up_at)
                for stored in lately.tracks:
                    if stored.id not in self._growing:
                        self._exporter.add(self._open(stored))
                self._caught_up_at = lately.as_of
            jobs_are_long = status.segments >= _LONG_JOB_SEGMENTS * status.jobs
            has_audio = status.segments_left < status.segments
            if jobs_are_long and has_audio and self._can_start_early and not self._growing:
                first: Filter = {"state": "running" if status.running else "queued"}
                for job in self._library.results(self._batch, first, None, 1, 0):
                    growing = GrowingTrack(self._library, self._batch, job.id)
                    self._growing[job.id] = self._exporter.add_growing(
                        growing, growing.read_sample_rate()
                    )

    def finish(self, on_progress: Callable[[float, float], None] | None = None) -> Exported:
        """Write every done job that is not current yet, and `results.csv`."""
        self._advance_growing()
        self.close()
        done = self._read_tracks()
        rows = self._read_rows()
        dropped = self._library.read_dropped(self._batch)
        if on_progress:
            chosen = list(filter(self._is_chosen, done))
            watched = {track.id: track for track in _with_progress(chosen, on_progress)}
            done = [watched.get(track.id, track) for track in done]
        return self._exporter.finish(done, rows, dropped)

    def close(self) -> None:
        """Remove the partial file of a job that has not finished."""
        while self._growing:
            self._growing.popitem()[1].close()

    def _is_chosen(self, track: Track) -> bool:
        return self._chosen is None or track.id in self._chosen

    def _read_tracks(self) -> list[Track]:
        return list(map(self._open, self._library.list_tracks(self._batch, None).tracks))

    def _advance_growing(self) -> None:
        for id, writing in list(self._growing.items()):
            try:
                next(writing)
            except (StopIteration, *_DEFERRED_ERRORS):
                del self._growing[id]


def choose(
    library: Library, batch: str, ids: Sequence[str] | None, which: Filter
) -> set[str] | None:
    """Find the jobs among `ids` that pass the filters. None means that they are the whole batch."""
    is_filtered = any(value is not None for value in which.values())
    if ids is None and not is_filtered:
        return None
    chosen = every_id = {row.id for row in library.results(batch, {}, None, None, 0)}
    if unknown := [id for id in ids or () if id not in every_id]:
        raise no_such_job(batch, unknown[0])
    if is_filtered:
        chosen = {row.id for row in library.results(batch, which, None, None, 0)}
    chosen = chosen if ids is None else chosen.intersection(ids)
    return None if chosen == every_id else chosen


def check_before_render(
    library: Library, outline: Outline, out: Path, options: FolderOptions, overwrite: bool
) -> None:
    """Refuse a folder that cannot be written, or where the batch would replace others' files."""

    def stored(ids: set[str]) -> Iterator[Track]:
        """The batch's audio so far; or else that of the same job in another batch."""
        done = []
        with suppress(NotFoundError):
            done = list(library.list_tracks(outline.batch, None).tracks)
        if not options.joined:
            done = [track for track in done if track.id in ids]
            missing = ids - {track.id for track in done}
            done += library.find_twins(
                {job.id: job.request_digest for job in outline.jobs if job.id in missing}
            )
        return map(track_opener(library), done)

    def read_rows() -> list[Row]:
        with suppress(NotFoundError):
            return list(_read_rows(library, outline.batch))
        return [{"id": id} for id in ids]

    try:
        book = library.read_batch(outline.batch).book
    except NotFoundError:
        book = Book()
    ids = [*(job.id for job in outline.jobs), *outline.kept]
    Exporter(out, options, outline.batch, book, overwrite, read_rows).check(ids, stored)


def _read_rows(library: Library, batch: str) -> Iterator[Row]:
    return map(vars, library.results(batch, {}, None, None, 0))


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
