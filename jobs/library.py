"""What an export reads, whether from the database or from a server."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from speechqueue.domain.clips import JobProgress, StoredTrack, Track
from speechqueue.domain.jobs import Book
from speechqueue.domain.reports.results import Filter, Result
from speechqueue.storage.db.clip_rows import SegmentRow, open_track


@dataclass(frozen=True)
class StoredBatch:
    name: str
    """As it is stored, where it was asked for with a stray space."""
    book: Book


@dataclass(frozen=True)
class TrackList:
    as_of: datetime
    """The database's time, from just before they were read."""
    tracks: Sequence[StoredTrack]


class Library(Protocol):
    """The stored audio, and what is known of it."""

    def read_batch(self, batch: str) -> StoredBatch: ...

    def read_dropped(self, batch: str) -> set[str]:
        """Read the ids that submissions have dropped from the batch, and not added again."""

    def results(
        self, batch: str | None, which: Filter, sort: str | None, limit: int | None, offset: int
    ) -> Iterator[Result]:
        """Choose the jobs that match now, and fetch their rows as they are asked for."""

    def list_tracks(self, batch: str, finished_since: datetime | None) -> TrackList:
        """List the tracks of the batch's done jobs, in order."""

    def find_track(self, batch: str, id: str) -> StoredTrack:
        """Find a done job's track, or raise `NotReadyError`."""

    def find_twins(self, request_digests: Mapping[str, str]) -> list[StoredTrack]:
        """Find, for each id, the latest done job of any batch that has that id and digest."""

    def read_progress(self, batch: str, id: str) -> JobProgress: ...

    def read_clip_ids(self, job_key: int) -> list[int]:
        """Read the clip ids of a job's done segments, in order."""

    def read_rows(self, job_key: int, start: int, stop: int) -> Iterator[SegmentRow]:
        """Yield a job's segments from `start`, up to `stop` or the first that is not done."""

    def track_reader(self) -> Callable[[StoredTrack], Iterator[SegmentRow]]:
        """Make what one export reads whole tracks with, each perhaps several times in a row."""


def track_opener(library: Library) -> Callable[[StoredTrack], Track]:
    read = library.track_reader()
    return lambda stored: open_track(stored, lambda: read(stored))
