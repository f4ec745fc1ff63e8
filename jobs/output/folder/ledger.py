"""The hidden file in an export folder that says which files are ours, and what each was made of."""

import hashlib
import json
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

LEDGER_FILE = ".speechqueue-ledger"

Warnings = dict[str, list[str]]
"""By job id."""

_MISSED_LOUDNESS = "to keep its peak at"  # The warning of the versions that had no limiter.


class Origin(NamedTuple):
    """Whose audio a file holds, or has the timings of."""

    batch: str
    job: str | None
    """None for a file of several jobs."""
    audio_digest: str
    jobs: list[str] | None = None
    """The ids, where it joins a choice of the batch's jobs."""
    files: list[str] | None = None
    """For a manifest, the files that it lists. The digest is then that of their fingerprints."""


class Notes(NamedTuple):
    """What was learnt by writing a file, which must still be known when it is skipped."""

    warnings: Warnings
    checks: Sequence[Sequence[Any]] = ()
    """The fields of each `RuleCheck`."""
    utterance: Sequence[Any] | None = None
    """For a training set's audio, the fields of its `Utterance`."""


class LedgerEntry(NamedTuple):
    """A line of the ledger. Older ledgers' lines are shorter, down to `warnings`."""

    name: str
    fingerprint: str
    """Covers everything that the file was made from."""
    stamp: list[int]
    """Its size and time when written. While they hold, it has not been touched."""
    warnings: Warnings
    sha256: str | None = None
    """Tells a file that was only copied or restored from one that was edited."""
    origin: Origin | None = None
    checks: Sequence[Sequence[Any]] = ()
    utterance: Sequence[Any] | None = None


class ExportLedger:
    """Lists our files, each before it takes its place, so that no kill leaves one unlisted."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.entries: dict[str, LedgerEntry] = {}
        for entry in self._read():
            earlier = self.entries.get(entry.name)
            with suppress(OSError, ValueError):  # A file that is gone needs no line.
                stamp = stamp_of((folder / entry.name).lstat())
                if not (earlier and earlier.stamp == stamp != entry.stamp):
                    self.entries[entry.name] = entry

    def unmodified(self, name: str) -> LedgerEntry | None:
        """The file's entry, if the file is there and is as it was written."""
        if entry := self.entries.get(name):
            with suppress(OSError):
                status = (path := self._folder / name).lstat()
                if stamp_of(status) == entry.stamp:
                    return entry
                same_size = stat.S_ISREG(status.st_mode) and status.st_size == entry.stamp[0]
                if same_size and entry.sha256 == sha256_of(path):
                    self.record(entry._replace(stamp=stamp_of(status)))
                    return self.entries[name]
        return None

    def record(self, entry: LedgerEntry) -> None:
        with open(self._folder / LEDGER_FILE, "ab", opener=_open_no_follow) as file:
            file.write(_line(entry))
        self.entries[entry.name] = entry

    def write_all(self, file: IO[bytes]) -> None:
        file.writelines(map(_line, self.entries.values()))

    def _read(self) -> Iterator[LedgerEntry]:
        with suppress(FileNotFoundError), (self._folder / LEDGER_FILE).open("rb") as file:
            for line in file:
                with suppress(ValueError, TypeError):  # A power cut may have torn it.
                    entry = LedgerEntry(*json.loads(line))
                    if _MISSED_LOUDNESS in str(entry.warnings):
                        entry = entry._replace(fingerprint="")  # It is still ours, but not current.
                    yield entry._replace(origin=entry.origin and Origin(*entry.origin))


def fingerprint(made_from: object) -> str:
    return hashlib.blake2b(ascii(made_from).encode(), digest_size=16).hexdigest()


def stamp_of(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _line(entry: LedgerEntry) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def _open_no_follow(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o666)
