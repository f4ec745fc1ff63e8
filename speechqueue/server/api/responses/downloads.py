"""Sending a file that is made on request: with an `ETag`, by `Range`, and encoded only once."""

import hashlib
import os
import re
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import IO

from cachetools import LRUCache, cached
from fastapi import HTTPException, Request, Response

from speechqueue.server.api.responses.streams import StreamResponse, coalesce

_RANGE = re.compile(r"bytes=(?!-$)([0-9]{0,18})-([0-9]{0,18})", re.IGNORECASE)
_READ_BYTES = 1 << 18
# A download that goes on after an upgrade must not join the bytes of two encoders.
_ENCODERS = [version(package) for package in ("speechqueue", "av", "soxr")]

Write = Callable[[IO[bytes]], object]


class Download:
    """The answer to one request for a file. `made_from` is all that decides the file's bytes."""

    def __init__(
        self, request: Request, made_from: object, media_type: str, headers: dict[str, str]
    ) -> None:
        digest = hashlib.sha256(ascii((made_from, media_type, _ENCODERS)).encode()).hexdigest()
        self.tag = f'"{digest[:32]}"'
        self._asked, self._media_type = request.headers, media_type
        self._headers = {"ETag": self.tag, **headers}

    def not_modified(self) -> Response | None:
        """Answer 304 if the client has this file."""
        has_it = self.tag in self._asked.get("if-none-match", "")
        return Response(status_code=304, headers=self._headers) if has_it else None

    def send_text(self, pieces: Iterator[str]) -> Response:
        """Send a text as it is made, and so only whole."""
        return StreamResponse(coalesce(map(str.encode, pieces)), self._media_type, self._headers)

    def send_range(self, size: int, read: Callable[[int, int], Iterator[bytes]]) -> Response:
        """Send what was asked for of a file. `read` gives its bytes from a start up to a stop."""
        unchanged = self._asked.get("if-range", self.tag) == self.tag
        span = _parse_range(self._asked.get("range", ""), size) if unchanged else None
        start, stop = span or (0, size)
        headers = self._headers | {"Accept-Ranges": "bytes", "Content-Length": str(stop - start)}
        if span:
            headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
        return StreamResponse(read(start, stop), self._media_type, headers, 206 if span else 200)


def _parse_range(header: str, size: int) -> tuple[int, int] | None:
    """Parse one byte range. Several, or a malformed one, give None, and so the whole file."""
    if not (match := _RANGE.fullmatch(header)):
        return None
    first, last = match.groups()
    if first and last and int(last) < int(first):
        return None
    start = int(first) if first else max(0, size - int(last))
    if start >= size:
        raise HTTPException(416, f"the file has {size} bytes", {"Content-Range": f"bytes */{size}"})
    return start, min(int(last) + 1, size) if first and last else size


class Encoding:
    """Audio in a temporary file, which is deleted once nothing refers to it."""

    def __init__(self, write: Write) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        write(self._file)
        self.size = self._file.seek(0, os.SEEK_END)

    def read(self, start: int, stop: int) -> Iterator[bytes]:
        for offset in range(start, stop, _READ_BYTES):
            yield os.pread(self._file.fileno(), min(_READ_BYTES, stop - offset), offset)


def keep_encodings(count: int) -> Callable[[str, Write], Encoding]:
    """Make a cache of the last few files by their tags. Who asks for one under way waits for it."""

    @cached(LRUCache(count), key=lambda tag, _: tag, condition=threading.Condition())
    def encode(tag: str, write: Write) -> Encoding:
        return Encoding(write)

    return encode
