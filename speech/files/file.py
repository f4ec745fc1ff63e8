"""Model and engine files, and the one notion of "the same file"."""

import hashlib
import os
import stat
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path
from typing import Self

from speechqueue.speech.errors import ModelError
from speechqueue.speech.files.cache import cached_json, stamp


@dataclass(frozen=True)
class File:
    """A file as it was when opened.

    Every spelling of one file, hard links included, gives equal values. A copy is another file,
    and so is the same path with new contents.
    """

    inode: tuple[int, int]
    """The device and the inode's number."""
    digest: str
    """SHA-256, in hex."""
    path: Path = field(compare=False)
    size_bytes: int = field(compare=False)
    stamp: tuple[int, ...] = field(compare=False, repr=False)

    @classmethod
    def open(cls, path: Path) -> Self:
        """Identify a file, reading it only if this host has not digested it since it changed."""
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise ModelError(f"cannot open model {path}: it is not a file")
            with path.open("rb") as stream:
                digest = cached_json("digests", stamp(status), lambda: _digest(stream))
        except FileNotFoundError:
            raise ModelError(f"cannot open model {path}") from None
        except OSError as error:
            raise ModelError(f"cannot open model {path}: {error.strerror}") from None
        return cls((status.st_dev, status.st_ino), digest, path, status.st_size, stamp(status))

    def is_current(self) -> bool:
        """Whether the path still leads to what was opened."""
        try:
            return stamp(self.path.stat()) == self.stamp
        except OSError:
            return False

    def require_current(self) -> None:
        """Raise `ModelError` if it has changed, since what was loaded may then be half a copy."""
        if not self.is_current():
            raise ModelError(f"{self.path} changed while it was being loaded")


def expand_user(path: str) -> Path:
    """Expand a leading `~`. `Path.expanduser` would raise for a user who does not exist."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _digest(stream: BufferedReader) -> str:
    stream.seek(0)  # An entry that is deleted at once is built a second time.
    return hashlib.file_digest(stream, "sha256").hexdigest()
