"""Work that is done once a host and kept on disk. Deleting the folder loses only time."""

import fcntl
import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import sleep, time
from typing import Any

import platformdirs

from speechqueue.workers.speech.errors import ModelError

UNUSED_DAYS = 30

_ENTRY_NAME = re.compile(r"[0-9a-f]{32}")


def cache_entry(kind: str, key: object) -> Path:
    """Where the entry for `key`, which is told by its `repr`, is or will be."""
    root = os.environ.get("SPEECHQUEUE_CACHE_DIR") or platformdirs.user_cache_dir("speechqueue")
    return Path(root, kind, hashlib.sha256(repr(key).encode()).hexdigest()[:32]).absolute()


def fill_once(
    entry: Path, build: Callable[[Path], object], on_progress: Callable[[], None] = lambda: None
) -> Path:
    """Return the folder `entry`, which `build` fills if no process has yet.

    The folder appears whole or not at all, even across a power cut. Before the cache grows, the
    entries of the same kind that have long gone unused are removed.
    """
    try:
        if entry.exists():
            with suppress(OSError):  # A cache may be read-only.
                os.utime(entry)
            return entry
        entry.parent.mkdir(parents=True, exist_ok=True)
        with _locked(entry.with_suffix(".lock"), on_progress):
            if not entry.exists():
                _prune(entry.parent)
                _fill(entry, build)
    except OSError as error:
        raise ModelError(
            f"cannot fill the cache at {entry.parent}: {error.strerror}; "
            "set SPEECHQUEUE_CACHE_DIR to a writable folder with room"
        ) from error
    return entry


def cached_json(kind: str, key: object, compute: Callable[[], object]) -> Any:
    """What `compute` returned for this key, now or in an earlier process."""
    entry = fill_once(
        cache_entry(kind, key),
        lambda folder: (folder / "value.json").write_text(json.dumps(compute())),
    )
    return json.loads((entry / "value.json").read_text())


def _fill(entry: Path, build: Callable[[Path], object]) -> None:
    draft = entry.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)  # A killed process leaves its draft.
    draft.mkdir()
    try:
        build(draft)
        _sync(draft)
        draft.rename(entry)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _prune(folder: Path) -> None:
    """Each use of an entry or a lock renews its time. A graph that is loaded outlives its file."""
    oldest = time() - UNUSED_DAYS * 24 * 3600
    for path in list(folder.iterdir()):
        with suppress(OSError):  # Another process took it first, or it is another user's.
            if not _ENTRY_NAME.fullmatch(path.stem) or path.stat().st_mtime > oldest:
                continue
            if path.is_dir():  # Renamed first, so that half an entry is never taken for a whole.
                shutil.rmtree(path.rename(path.with_suffix(".old")))
            else:
                path.unlink()


@contextmanager
def _locked(path: Path, on_progress: Callable[[], None]) -> Iterator[None]:
    with path.open("w") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                on_progress()
                sleep(0.02)
        yield


def _sync(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb") as file:
                os.fsync(file.fileno())
