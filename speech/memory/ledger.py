"""What each slot on this host has reserved and has not yet spent.

Free memory alone would mislead: a slot that has passed the guard has yet to load, and then to meet
its longest segment. Each slot keeps a small file in a shared folder, and holds a lock on it. The
kernel drops that lock when the process dies, however it dies, and its reservation lapses with it.
"""

import fcntl
import json
import os
import tempfile
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from speechqueue.speech.errors import ModelError

_PREFIX = "speechqueue-slot-"
_ENTRY_BYTES = 1024
_TURN_SECONDS = 2


class Reservation(NamedTuple):
    unspent_bytes: int = 0
    npu_bytes: int = 0
    pools: Sequence[str] = ()


class MemoryLedger:
    """One slot's entry, and its view of the others'."""

    def __init__(self) -> None:
        self._folder = Path(os.environ.get("SPEECHQUEUE_LEDGER_DIR") or "/dev/shm")
        try:
            self._file, draft = tempfile.mkstemp(dir=self._folder, prefix=".")
        except OSError as error:
            raise ModelError(
                f"cannot keep the memory ledger in {self._folder}: {error.strerror}; set "
                "SPEECHQUEUE_LEDGER_DIR to a folder that every worker on this host can write"
            ) from None
        os.fchmod(self._file, 0o644)
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self.write(Reservation())
        # It takes its name only when locked, or another slot could sweep it away.
        self._path = Path(draft).rename(self._folder / f"{_PREFIX}{Path(draft).name[1:]}")
        weakref.finalize(self, _remove_entry, self._file, self._path, os.getpid())

    def write(self, reservation: Reservation) -> None:
        os.pwrite(self._file, json.dumps(reservation).encode().ljust(_ENTRY_BYTES), 0)

    def others(self) -> list[Reservation]:
        paths = [path for path in self._folder.glob(f"{_PREFIX}*") if path != self._path]
        return [reservation for path in paths if (reservation := _read(path))]

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Lock the ledger for one decision, so that two slots with room for one do not both refuse.

        A frozen slot cannot hold up the rest for long. Going on without a turn is safe as long as
        a slot writes its reservation before it reads the others.
        """
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            deadline = time.monotonic() + _TURN_SECONDS
            while not _try_lock(folder, fcntl.LOCK_EX) and time.monotonic() < deadline:
                time.sleep(0.002)
            yield
        finally:
            os.close(folder)


def _read(path: Path) -> Reservation | None:
    """A live slot's reservation. A dead slot's file is removed, if this user may."""
    with suppress(OSError, ValueError, TypeError), path.open("rb") as entry:
        if not _try_lock(entry.fileno(), fcntl.LOCK_SH):
            return Reservation(*json.load(entry))
        path.unlink()
    return None


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _remove_entry(descriptor: int, path: Path, owner: int) -> None:
    os.close(descriptor)
    if os.getpid() == owner:
        path.unlink(missing_ok=True)
