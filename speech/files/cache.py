"""Work that is done once a host and kept on disk. An entry that is lost or damaged is rebuilt."""

import hashlib
import json
import logging
import os
import re
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from time import time
from typing import Any, Self, TypeVar

import platformdirs

from speechqueue.speech.errors import ModelError
from speechqueue.speech.files.checksums import find_damage, write_checksums

log = logging.getLogger(__name__)

UNUSED_DAYS = 30
ALL_FILES = ("",)

_ENTRY_NAME = re.compile(r"[0-9a-f]{32}")
_READ_TRIES = 5

ValueT = TypeVar("ValueT")


@dataclass(frozen=True)
class Snapshot:
    """An entry's files at one moment, as far as `stat` tells."""

    entry: Path
    stamps: frozenset[tuple[int, ...]]

    @classmethod
    def take(cls, entry: Path) -> Self:
        try:
            return cls(entry, frozenset(stamp(path.stat()) for path in entry.iterdir()))
        except OSError:
            return cls(entry, frozenset())

    def is_current(self) -> bool:
        return self == self.take(self.entry)


def stamp(status: os.stat_result) -> tuple[int, ...]:
    """A value that changes when the file is written or replaced, even if its times are set back."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def cache_root() -> Path:
    root = os.environ.get("SPEECHQUEUE_CACHE_DIR") or platformdirs.user_cache_dir("speechqueue")
    return Path(root).absolute()


def cache_entry(kind: str, key: object) -> Path:
    """The path of the entry for `key`, built or not. Keys are told apart by their `repr`."""
    return cache_root() / kind / hashlib.sha256(repr(key).encode()).hexdigest()[:32]


def is_cached(kind: str, key: object) -> bool:
    return cache_entry(kind, key).is_dir()


def read_entry(
    entry: Path,
    build: Callable[[Path], object],
    read: Callable[[Path], ValueT],
    on_progress: Callable[[], None] = lambda: None,
    prefixes: tuple[str, ...] = ALL_FILES,
) -> tuple[ValueT, Snapshot]:
    """Return what `read` makes of the folder `entry`, which `build` fills if missing or damaged.

    `read` may use only the files whose names have one of the `prefixes`, as only those are summed.
    Readers take no lock, so a cache may be read-only; one that sees the entry change starts again.
    """
    for _ in range(_READ_TRIES):
        snapshot = Snapshot.take(entry)
        if damage := find_damage(entry, prefixes, on_progress):
            try:
                snapshot = _fill_once(entry, build, on_progress, prefixes)
            except OSError as error:
                task = f"fill the cache at {entry.parent}"
                if snapshot.stamps:
                    task = f"rebuild the cache entry {entry}, where {damage}"
                raise ModelError(
                    f"cannot {task}: {error.strerror}; "
                    "set SPEECHQUEUE_CACHE_DIR to a writable folder with room"
                ) from error
        with suppress(OSError):  # A cache may be read-only.
            os.utime(entry)
        try:
            value = read(entry)
        except Exception:
            if snapshot.stamps and snapshot.is_current():
                raise
        else:
            if snapshot.is_current():
                return value, snapshot
    raise ModelError(f"cannot read the cache entry {entry}: another program keeps changing it")


def cached_json(kind: str, key: object, compute: Callable[[], object]) -> Any:
    """What `compute` returned for this key, now or in an earlier process."""
    value, _ = read_entry(
        cache_entry(kind, key),
        lambda folder: (folder / "value.json").write_text(json.dumps(compute())),
        lambda folder: json.loads((folder / "value.json").read_text()),
    )
    return value


def _fill_once(
    entry: Path,
    build: Callable[[Path], object],
    on_progress: Callable[[], None],
    prefixes: tuple[str, ...],
) -> Snapshot:
    """Build the entry, unless another process does so first.

    Before the cache grows, the entries of the same kind that have long gone unused are removed.
    """
    _make_folder(entry.parent)
    with _lock(entry.with_suffix(".lock"), on_progress):
        snapshot = Snapshot.take(entry)
        if not (damage := find_damage(entry, prefixes, on_progress)):
            return snapshot
        if entry.exists():
            log.warning("rebuilding the cache entry %s: %s", entry, damage)
            _remove(entry)
        _make_folder(entry.parent)  # It may have been deleted during the wait.
        _prune(entry.parent)
        _fill(entry, build, on_progress)
        return Snapshot.take(entry)


def _fill(entry: Path, build: Callable[[Path], object], on_progress: Callable[[], None]) -> None:
    """Build the entry in a draft and rename it, so that even a power cut leaves all or nothing."""
    for left in entry.parent.glob(f"{entry.name}.draft*"):  # A killed process leaves its draft.
        shutil.rmtree(left, ignore_errors=True)
    # If the lock's file is deleted, there can be two builders. They must not share a draft.
    draft = entry.with_suffix(f".draft-{token_hex(4)}")
    draft.mkdir()
    try:
        build(draft)
        write_checksums(draft, on_progress)
        for path in (*draft.rglob("*"), draft):
            _sync(path)
            on_progress()
        draft.rename(entry)
        _sync(entry.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _prune(folder: Path) -> None:
    """Remove the entries and locks that have gone unused for `UNUSED_DAYS`, by their mtime."""
    oldest = time() - UNUSED_DAYS * 24 * 3600
    for path in list(folder.iterdir()):
        with suppress(OSError):  # Another process took it first, or it is another user's.
            if _ENTRY_NAME.fullmatch(path.stem) and path.stat().st_mtime <= oldest:
                _remove(path)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


def _lock(path: Path, on_progress: Callable[[], None]) -> AbstractContextManager[object]:
    """Wait for a lock, reporting progress meanwhile. Leaving the result's block releases it."""
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    while True:
        try:
            return lock.acquire(timeout=0.02)
        except Timeout:
            on_progress()


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


def _sync(path: Path) -> None:
    """Put a file's bytes, or a folder's names, on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
