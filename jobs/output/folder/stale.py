"""Finding the files of ours that hold audio which their batch no longer has."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from speechqueue.jobs.output.folder.ledger import LedgerEntry, fingerprint
from speechqueue.jobs.output.names import RESULTS_FILE, safe_name


@dataclass(frozen=True)
class BatchAudio:
    """What a batch holds just now."""

    name: str
    finished_at: Mapping[str, datetime | None]
    """Of every job, by its id."""
    digests: Mapping[str, str]
    """Of the done jobs, in order."""
    dropped: Collection[str]
    chosen: Collection[str] | None = None
    """If only some jobs are exported, only their own files are judged."""

    def find_stale(self, entries: Iterable[LedgerEntry]) -> Iterator[str]:
        """Yield the names of stale files. Jobs that were deleted, and not dropped, keep theirs.

        Another batch's file is judged once this one's job of that id has ended, since the two lie
        side by side.
        """
        return (e.name for e in entries if e.name != RESULTS_FILE and self._is_stale(e))

    def _is_stale(self, entry: LedgerEntry) -> bool:
        stem, _, extension = entry.name.rpartition(".")
        if origin := entry.origin:
            id = origin.job
        else:
            is_job = stem in self.finished_at or stem in self.dropped
            id = stem if is_job and extension != "m4b" else None
        if self.chosen is not None and id not in self.chosen:
            return False
        if id is not None:
            return self._is_stale_job(entry, id)
        if origin and origin.jobs:
            return origin.batch == self.name and origin.audio_digest != self._digest_of(origin.jobs)
        is_manifest = origin is not None and origin.files is not None
        return not is_manifest and self._is_stale_book(entry, stem)

    def _digest_of(self, ids: Iterable[str]) -> str:
        return fingerprint([self.digests.get(id) for id in ids])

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
            return entry.origin.audio_digest != self._digest_of(self.digests)
        return bool(self.dropped) or _is_older(entry, self.finished_at.values())


def find_false_manifests(entries: Mapping[str, LedgerEntry]) -> Iterator[str]:
    """Yield the names of manifests that list a file which has gone or been replaced since."""
    for entry in entries.values():
        if entry.origin and (listed := entry.origin.files):
            now = [entries[name].fingerprint for name in listed if name in entries]
            if fingerprint(now) != entry.origin.audio_digest:
                yield entry.name


def _is_older(entry: LedgerEntry, endings: Iterable[datetime | None]) -> bool:
    """Tell whether a file predates a job's end, which makes one with no `origin` stale."""
    return any(at is None or at.timestamp() > entry.stamp[1] / 1e9 for at in endings)
