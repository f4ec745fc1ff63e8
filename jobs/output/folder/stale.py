"""Finding the files of ours that hold audio which their batch no longer has."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from speechqueue.jobs.output.folder.ledger import LedgerEntry
from speechqueue.jobs.output.names import RESULTS_FILE, safe_name


@dataclass(frozen=True)
class BatchAudio:
    """What a batch holds just now."""

    name: str
    finished_at: Mapping[str, datetime | None]
    """Of every job, by its id."""
    digests: Mapping[str, str]
    """Of the done jobs."""
    book_digest: str
    dropped: Collection[str]

    def find_stale(self, entries: Iterable[LedgerEntry]) -> Iterator[str]:
        """Yield the names of stale files. Jobs that were deleted, and not dropped, keep theirs.

        Another batch's file is judged once this one's job of that id has ended, since the two lie
        side by side.
        """
        for entry in entries:
            stem, _, extension = entry.name.rpartition(".")
            if entry.name == RESULTS_FILE:
                continue
            if entry.origin:
                is_book = entry.origin.job is None
            else:
                is_job = stem in self.finished_at or stem in self.dropped
                is_book = extension == "m4b" or not is_job
            if self._is_stale_book(entry, stem) if is_book else self._is_stale_job(entry, stem):
                yield entry.name

    def _is_stale_job(self, entry: LedgerEntry, id: str) -> bool:
        if id not in self.finished_at:
            return id in self.dropped and (not entry.origin or entry.origin.batch == self.name)
        if entry.origin:
            is_judged = entry.origin.batch == self.name or self.finished_at[id] is not None
            return is_judged and entry.origin.audio_digest != self.digests.get(id)
        return id not in self.digests or _is_older(entry, [self.finished_at[id]])

    def _is_stale_book(self, entry: LedgerEntry, stem: str) -> bool:
        if stem != safe_name(self.name):
            return False
        if entry.origin:
            return entry.origin.audio_digest != self.book_digest
        return bool(self.dropped) or _is_older(entry, self.finished_at.values())


def _is_older(entry: LedgerEntry, endings: Iterable[datetime | None]) -> bool:
    """Tell whether a file predates a job's end, which makes one with no `origin` stale."""
    return any(at is None or at.timestamp() > entry.stamp[1] / 1e9 for at in endings)
