"""The library of a process that has the database."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime

from speechqueue.domain.clips import JobProgress, StoredTrack
from speechqueue.domain.reports.results import Filter, Result
from speechqueue.jobs.library import Library, StoredBatch, TrackList
from speechqueue.storage.db.clip_rows import SegmentRow
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import batches
from speechqueue.storage.reports import results, tracks


class DatabaseLibrary(Library):
    def __init__(self, db: Database) -> None:
        self.db = db

    def read_batch(self, batch: str) -> StoredBatch:
        return StoredBatch(batches.stored_name(self.db, batch), batches.read_book(self.db, batch))

    def read_dropped(self, batch: str) -> set[str]:
        return batches.read_dropped(self.db, batch)

    def results(
        self, batch: str | None, which: Filter, sort: str | None, limit: int | None, offset: int
    ) -> Iterator[Result]:
        return results.read(self.db, batch, which, sort, limit, offset)

    def list_tracks(self, batch: str, finished_since: datetime | None) -> TrackList:
        return TrackList(self.db.now(), tracks.list_stored(self.db, batch, finished_since))

    def find_track(self, batch: str, id: str) -> StoredTrack:
        return tracks.find_stored(self.db, batch, id)

    def find_twins(self, request_digests: Mapping[str, str]) -> list[StoredTrack]:
        return tracks.find_twins(self.db, request_digests)

    def read_progress(self, batch: str, id: str) -> JobProgress:
        return tracks.read_progress(self.db, batch, id)

    def read_clip_ids(self, job_key: int) -> list[int]:
        return tracks.read_clip_ids(self.db, job_key)

    def read_rows(self, job_key: int, start: int, stop: int) -> Iterator[SegmentRow]:
        return tracks.read_rows(self.db, job_key, start, stop)

    def track_reader(self) -> Callable[[StoredTrack], Iterator[SegmentRow]]:
        return lambda track: self.read_rows(track.job_key, 0, track.segments)
