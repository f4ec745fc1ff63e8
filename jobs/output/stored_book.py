"""A batch as the audiobook that an export would write, for those who have no folder to write to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO

from speechqueue.domain.clips import Track
from speechqueue.domain.errors import NotReadyError, UnfinishedError
from speechqueue.domain.jobs import Book
from speechqueue.jobs.output.audio.encoding import write_or_refuse
from speechqueue.jobs.output.audio.formats import ExportOptions
from speechqueue.jobs.output.audio.programme import Programme
from speechqueue.jobs.output.audio.tags import Tags
from speechqueue.jobs.watching.status import read_status
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import batches
from speechqueue.storage.reports import tracks


@dataclass(frozen=True)
class StoredBook:
    batch: str
    book: Book
    chapters: Sequence[Track]
    """The done jobs, of which there is at least one."""

    @property
    def made_from(self) -> object:
        """All that decides its bytes, but for the options."""
        return self.book, [(track.id, track.title, track.digest) for track in self.chapters]

    def write(self, options: ExportOptions, file: IO[bytes]) -> None:
        programme, tags = Programme(self.chapters, options), Tags.of_book(self.book)
        write_or_refuse(programme, tags, file, f"batch {self.batch!r}")

    def timeline(self, options: ExportOptions) -> list[tuple[float, Track]]:
        """List each chapter with the second that it starts at."""
        return Programme(self.chapters, options).timeline


def read_book(db: Database, batch: str, *, partial: bool) -> StoredBook:
    """Read a batch whose jobs are all done, or with `partial` any of them. No audio is read yet."""
    batch = batches.stored_name(db, batch)
    done = tracks.read_tracks(db, batch)
    [status] = read_status(db, batch).batches
    if not done or (len(done) < status.jobs and not partial):
        may_come = not status.finished or status.done > len(done)
        hint = "; `partial` leaves out the rest" if done else ""
        raise (UnfinishedError if may_come else NotReadyError)(
            f"batch {batch!r} has {len(done):,} of its {status.jobs:,} chapters done{hint}"
        )
    book = batches.read_book(db, batch)
    return StoredBook(batch, replace(book, title=book.title or batch), done)
