"""The hidden file in an export folder that says which files are ours, and what each was made of."""

import hashlib
import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

LEDGER_FILE = ".speechqueue-ledger"

Warnings = dict[str, list[str]]
"""By job id."""


class Origin(NamedTuple):
    """Whose audio a file holds, or has the timings of."""

    batch: str
    job: str | None
    """None for an audiobook."""
    audio_digest: str


class LedgerEntry(NamedTuple):
    """A line of the ledger. Older ledgers' lines end after `warnings`."""

    name: str
    fingerprint: str
    """Covers everything that the file was made from."""
    stamp: list[int]
    """Its size and time when written. While they hold, it has not been touched."""
    warnings: Warnings
    sha256: str | None = None
    """Tells a file that was only copied or restored from one that was edited."""
    origin: Origin | None = None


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
                    yield entry._replace(origin=entry.origin and Origin(*entry.origin))


def stamp_of(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _line(entry: LedgerEntry) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def _open_no_follow(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o666)
