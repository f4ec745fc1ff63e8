"""A host's copies of published files: fetched by chunks, checked, and kept within a size.

    files/DIGEST       a whole file, or with `.part` the start of one
    marks/DIGEST       locked while a process uses the file, and touched when it begins to
    models/KEY/...     a model's folder, of links to its files

One process at a time fetches, and only that one removes files.
"""

import fcntl
import hashlib
import logging
import math
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from secrets import token_hex

from speechqueue.domain.publications import Publication, PublishedFile
from speechqueue.domain.voices import Model
from speechqueue.speech.errors import ModelError
from speechqueue.speech.files.cache import cache_root
from speechqueue.speech.files.file import File
from speechqueue.speech.memory.parts import MIB
from speechqueue.speech.plan import Plan
from speechqueue.storage.db.database import Database
from speechqueue.storage.publishing import files

log = logging.getLogger(__name__)

_DIGEST = re.compile("[0-9a-f]{64}")


class NotYetError(Exception):
    """The work is another process's just now, is out of time or is out of date. Ask again."""


@contextmanager
def sole_turn(path: Path, wait: bool = False) -> Iterator[None]:
    """Hold a lock that one process of the host has at a time, or raise `NotYetError`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise NotYetError from None
        yield


def link_folder(folder: Path, targets: Mapping[str, Path]) -> None:
    """Lay out a model's folder. Each link appears at once, since other slots may do the same."""
    for name, target in targets.items():
        if not (link := folder / name).exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            (draft := link.with_name(f".{token_hex(4)}")).symlink_to(target)
            draft.replace(link)


class Copies:
    """Gives publications as files on this host, which are not removed until `close`.

    With `wait` it waits for another process's fetch to end, and otherwise raises `NotYetError`.
    """

    def __init__(self, db: Database, limit_mb: int, *, wait: bool = False) -> None:
        self._db, self._limit_mb, self._wait = db, limit_mb, wait
        self.root = cache_root() / "published"
        self._held = ExitStack()
        self._checked: dict[str, File] = {}
        self._damaged: set[int] = set()
        """The publications that came wrong from the database. They are not fetched again."""

    def close(self) -> None:
        """Let go of all that was fetched. It can still be used."""
        self._held.close()

    @contextmanager
    def briefly(self) -> Iterator[None]:
        """Hold what the block fetches only until it ends."""
        earlier, self._held = self._held, ExitStack()
        try:
            yield
        finally:
            self.close()
            self._held = earlier

    def fetch_model(self, model: Model | Publication) -> Model:
        """Fetch a voice's or a listener's model, if it is a published one."""
        if isinstance(model, Model):
            return model
        key = hashlib.sha256(repr(model.files).encode()).hexdigest()[:32]
        folder, paths = self.root / "models" / key, self._fetch(model, math.inf)
        with self._explaining(model):
            link_folder(folder, paths)
        return Model(str(folder / (model.entry or "")), model.weights)

    def fetch_plan(self, plan: Publication, deadline: float = math.inf) -> Plan:
        """Fetch a plan's engines, for no longer than until that `time.monotonic`."""
        paths = {role: str(path) for role, path in self._fetch(plan, deadline).items()}
        mains = [path for role, path in paths.items() if role.startswith("main")]
        return Plan.of_files(mains, paths.get("first"), paths.get("window"), plan.impl or "default")

    def _fetch(self, publication: Publication, deadline: float) -> dict[str, Path]:
        _check_names(publication)
        with self._explaining(publication):
            for file in publication.files:
                self._hold(file.digest)
            if not all(map(self._is_here, publication.files)):
                with sole_turn(self.root / "fetching.lock", self._wait):
                    self._fetch_missing(publication, deadline)
        return {file.name: self._path(file.digest) for file in publication.files}

    @contextmanager
    def _explaining(self, publication: Publication) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ModelError(
                f"cannot keep {publication.title} in {self.root}: {error.strerror}; "
                "set SPEECHQUEUE_CACHE_DIR to a writable folder with room"
            ) from error

    def _path(self, digest: str) -> Path:
        return self.root / "files" / digest

    def _mark(self, digest: str) -> Path:
        return self.root / "marks" / digest

    def _hold(self, digest: str) -> None:
        (path := self._mark(digest)).parent.mkdir(parents=True, exist_ok=True)
        fcntl.flock(self._held.enter_context(path.open("a")), fcntl.LOCK_SH)
        path.touch()

    def _is_here(self, file: PublishedFile) -> bool:
        """Whether the copy has its digest. It is read only if it has changed since it last was."""
        known, path = self._checked.get(file.digest), self._path(file.digest)
        if not (known and known.is_current()):
            if not path.exists():
                return False
            known = self._checked[file.digest] = File.open(path)
        return known.digest == file.digest

    def _fetch_missing(self, publication: Publication, deadline: float) -> None:
        missing = {file.digest: file for file in publication.files if not self._is_here(file)}
        if missing and publication.id not in self._damaged:
            self._make_room(publication, missing)
            size_mb = sum(file.size_bytes for file in missing.values()) / MIB
            log.info("fetching %.1f MiB for %s", size_mb, publication.title)
            for file in missing.values():
                # The second try starts afresh, in case a power cut spoilt the part that was here.
                if not any(self._download(publication, file, deadline) for _ in range(2)):
                    self._damaged.add(publication.id)
                    break
        if missing and publication.id in self._damaged:
            raise ModelError(
                f"a file of {publication.title} does not match its digest in the database; "
                "withdraw it with `speechqueue publish`, and publish it again"
            )

    def _download(self, publication: Publication, file: PublishedFile, deadline: float) -> bool:
        """Add what the file's part lacks, and tell whether the whole then has its digest."""
        path = self._path(file.digest)
        with (part := path.with_suffix(".part")).open("ab") as stream:
            start = min(stream.tell(), file.size_bytes) // files.CHUNK_BYTES * files.CHUNK_BYTES
            stream.truncate(start)
            for at in range(start, file.size_bytes, files.CHUNK_BYTES):
                if at > start and time.monotonic() >= deadline:
                    raise NotYetError
                if (chunk := files.read_chunk(self._db, file.digest, at)) is None:
                    raise ModelError(f"{publication.title} has been withdrawn")
                stream.write(chunk)
            stream.flush()
            os.fsync(stream.fileno())
        part.replace(path)
        if not (is_right := self._is_here(file)):
            log.warning("%s of %s did not match its digest", file.name, publication.title)
            path.unlink()
        return is_right

    def _make_room(self, publication: Publication, missing: Mapping[str, PublishedFile]) -> None:
        """Remove the least recently used copies that nobody holds, until the missing ones fit."""
        (folder := self.root / "files").mkdir(exist_ok=True)
        for digest in missing:
            self._path(digest).unlink(missing_ok=True)  # It is damaged, if it is there.
        sizes = {path: path.stat().st_size for path in folder.iterdir() if path.stem not in missing}
        needed_bytes = sum(file.size_bytes for file in missing.values())
        excess_bytes = sum(sizes.values()) + needed_bytes - self._limit_mb * MIB
        with ExitStack() as locks:
            unused = []
            for path in sorted(sizes, key=self._last_used):
                if excess_bytes > 0:
                    with suppress(NotYetError):
                        locks.enter_context(sole_turn(self._mark(path.stem)))
                        unused.append(path)
                        excess_bytes -= sizes[path]
            if excess_bytes > 0:
                raise ModelError(
                    f"{publication.title} needs {math.ceil(excess_bytes / MIB):,} MiB more than is "
                    f"free of the {self._limit_mb:,} MiB for published files; "
                    "raise --published-cache-mb"
                )
            for path in unused:
                path.unlink()

    def _last_used(self, path: Path) -> int:
        mark = self._mark(path.stem)
        return mark.stat().st_mtime_ns if mark.exists() else 0


def _check_names(publication: Publication) -> None:
    """Refuse a row that someone's own SQL has pointed out of the cache."""
    names = [*(file.name for file in publication.files), publication.entry or ""]
    leads_out = any(name.startswith("/") or ".." in PurePosixPath(name).parts for name in names)
    if leads_out or not all(_DIGEST.fullmatch(file.digest) for file in publication.files):
        raise ModelError(f"{publication.title} is damaged in the database; publish it again")
