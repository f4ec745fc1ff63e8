"""The export folder: each file appears whole or not at all, and never replaces the user's own."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from speechqueue.domain.errors import ExportError, InputError
from speechqueue.jobs.output.folder.ledger import (
    LEDGER_FILE,
    ExportLedger,
    LedgerEntry,
    Notes,
    Origin,
    sha256_of,
    stamp_of,
)
from speechqueue.jobs.output.names import RESULTS_FILE
from speechqueue.jobs.output.results import has_our_header

_PARTIAL = ".speechqueue-{}.partial"
_BLOCK_BYTES = 1 << 20


class ForeignFileError(ExportError):
    """The file that is there is not ours to replace."""


class ExportFolder:
    """Writes files with no sync to disk: after a power cut, the ledger shows which to redo."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path, self._overwrite = path, overwrite
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._root = path.resolve()
            self._remove_abandoned()
            self.ledger = ExportLedger(self._root)
            # Writing it now drops superseded lines, and shows that the folder takes files.
            with self._partial() as file:
                self.ledger.write_all(file)
                file.flush()
                Path(file.name).replace(self._root / LEDGER_FILE)
        except OSError as error:
            reason = "a file has that name" if path.is_file() else error.strerror
            raise InputError(
                f"cannot write to the folder {path} ({reason}); choose another"
            ) from None

    def is_foreign(self, name: str) -> bool:
        """Whether a file of that name must be left alone, unless it has the bytes that are due."""
        path = self._root / name
        if self._overwrite or not os.path.lexists(path) or self.ledger.unmodified(name):
            return False
        return not (name == RESULTS_FILE and _is_plain_file(path) and has_our_header(path))

    def current(self, name: str, fingerprint: str, origin: Origin) -> LedgerEntry | None:
        """The file's entry, or None if it must be written."""
        entry = self.ledger.entries.get(name)
        if not (entry and entry.fingerprint == fingerprint):
            return None
        if (entry := self.ledger.unmodified(name)) and entry.origin != origin:
            with self._as_export_error(LEDGER_FILE):
                self.ledger.record(entry := entry._replace(origin=origin))
        return entry

    @contextmanager
    def draft(self, name: str) -> Iterator[IO[bytes]]:
        """Open a hidden file, which is gone when the block ends unless it has been published."""
        with self._as_export_error(name), self._partial() as file:
            yield file

    def publish(
        self,
        file: IO[bytes],
        name: str,
        fingerprint: str = "",
        origin: Origin | None = None,
        notes: Notes | None = None,
    ) -> None:
        """Have a draft take the place of `name`."""
        file.flush()
        draft, path = Path(file.name), self._root / name
        if not self._is_inside(path):
            raise ExportError(f"cannot write {path}: a link leads out of {self._root}")
        if self.is_foreign(name) and not self._is_safe_to_replace(name, draft):
            raise ForeignFileError(
                f"{self.path / name} is not a file that an export wrote; move it or give "
                "--overwrite, and export again, as the audio is still stored"
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        stamp = stamp_of(draft.stat())
        warnings, checks, utterance = notes or Notes({})
        self.ledger.record(
            LedgerEntry(
                name, fingerprint, stamp, warnings, sha256_of(draft), origin, checks, utterance
            )
        )
        draft.replace(path)  # This replaces a link, and never writes through it.

    def remove(self, name: str) -> bool:
        """Remove a file of ours, and the folders that it leaves empty. False if it was touched."""
        path = self._root / name
        if not (self._is_inside(path) and self.ledger.unmodified(name)):
            return False
        with self._as_export_error(name):
            path.unlink(missing_ok=True)
        del self.ledger.entries[name]
        with suppress(OSError):
            for folder in Path(name).parents[:-1]:
                (self._root / folder).rmdir()
        return True

    def _is_inside(self, path: Path) -> bool:
        folder = path.parent
        return folder == self._root or Path(os.path.realpath(folder)).is_relative_to(self._root)

    def _is_safe_to_replace(self, name: str, draft: Path) -> bool:
        """Whether the file has the draft's bytes, or is one of ours that a power cut cut short."""
        if not _is_plain_file(path := self._root / name):
            return False
        if name not in self.ledger.entries and path.stat().st_size != draft.stat().st_size:
            return False
        with path.open("rb") as there, draft.open("rb") as due:
            blocks = iter(lambda: there.read(_BLOCK_BYTES), b"")
            return all(block == due.read(len(block)) for block in blocks)

    @contextmanager
    def _partial(self) -> Iterator[IO[bytes]]:
        partial = self._root / _PARTIAL.format(secrets.token_hex(8))
        try:
            with partial.open("x+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)  # Tells another export that it is not abandoned.
                yield file
        finally:
            partial.unlink(missing_ok=True)

    def _remove_abandoned(self) -> None:
        """Remove the partial files of exports that were killed."""
        for partial in self._root.glob(_PARTIAL.format("*")):
            with suppress(OSError), partial.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                partial.unlink()

    @contextmanager
    def _as_export_error(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ExportError(
                f"cannot write {self._root / name} ({error.strerror}); "
                "mend that and export again, as the audio is still stored"
            ) from None


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
