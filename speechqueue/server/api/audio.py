"""Audio over HTTP: a job or one of its segments, whole or by range, and a batch as a zip."""

import hashlib
import os
import re
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import Annotated, Literal

from cachetools import LRUCache, cached
from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from speechqueue.domain.clips import SAMPLE_BYTES, Track
from speechqueue.domain.errors import NotReadyError
from speechqueue.domain.limits import MAX_TAKE
from speechqueue.jobs.output.audio.encoding import write_audio
from speechqueue.jobs.output.audio.formats import MEDIA_TYPES, ExportOptions
from speechqueue.jobs.output.audio.wav import wav_range, wav_size
from speechqueue.server.api.streams import StreamResponse, coalesce, disposition, file_response
from speechqueue.server.dependencies import Queue
from speechqueue.server.urls import Batch, JobId

router = APIRouter(prefix="/v1/batches/{batch}", tags=["Audio"])

_RANGE = re.compile(r"bytes=(?!-$)([0-9]{0,18})-([0-9]{0,18})", re.IGNORECASE)
_READ_BYTES = 1 << 18
_ENCODINGS_KEPT = 4


class AudioQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal["wav", "flac", "mp3", "opus", "ulaw", "alaw"] = Field(
        "wav", description="`ulaw` and `alaw` are for telephones: 8 kHz, with no header."
    )
    sample_rate: int | None = Field(None, description="In Hz; by default the voice's own.")
    loudness: float | None = Field(None, description="In LUFS, such as -16.")


class JobAudioQuery(AudioQuery):
    segment: int | None = Field(
        None, ge=1, description="Only this one, which can be had while the rest still renders."
    )
    take: int | None = Field(
        None, ge=1, le=MAX_TAKE, description="One of that segment's stored takes."
    )
    version: str | None = Field(
        None,
        description="Any text; it has no effect. A browser's player keeps what it has loaded from "
        "an address, so give each render another, such as its `ETag`.",
    )


class ZipQuery(AudioQuery):
    subtitles: Literal["srt", "vtt", "json"] | None = Field(
        None, description="Put subtitles of this format beside each job."
    )


@router.head("/audio/{id:path}", include_in_schema=False)
@router.get("/audio/{id:path}", **file_response("audio/*"))
def get_audio(
    queue: Queue,
    request: Request,
    batch: Batch,
    id: JobId,
    query: Annotated[JobAudioQuery, Query()],
) -> Response:
    """A done job's audio, whole or by `Range`. Otherwise 409, with `Retry-After` if it may come."""
    options = ExportOptions.parse(query.model_dump(exclude={"segment", "take", "version"}))
    track = queue.part(batch, id, query.segment, query.take)
    tag = f'"{hashlib.sha256(f"{track.digest}{options}".encode()).hexdigest()[:32]}"'
    headers = {"ETag": tag, "Accept-Ranges": "bytes", **disposition("inline", id, options.format)}
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)

    encoded = None if options == ExportOptions() else _encoding(tag, track, options)
    size = encoded.size if encoded else wav_size(track)
    unchanged = request.headers.get("if-range", tag) == tag
    span = _parse_range(request.headers.get("range", ""), size) if unchanged else None
    start, stop = span or (0, size)
    headers["Content-Length"] = str(stop - start)
    if span:
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
    if start and not (encoded or query.segment):
        track = _tail(queue, batch, track, size - start)
    chunks = encoded.read(start, stop) if encoded else coalesce(wav_range(track, start, stop))
    return StreamResponse(chunks, MEDIA_TYPES[options.format], headers, 206 if span else 200)


@router.get("/zip", **file_response("application/zip"))
def get_zip(queue: Queue, batch: Batch, query: Annotated[ZipQuery, Query()]) -> Response:
    """The files that `speechqueue export` would write: each done job, and `results.csv`."""
    chunks = queue.zip(batch, ExportOptions.parse(query.model_dump()))
    return StreamResponse(
        coalesce(chunks), "application/zip", disposition("attachment", batch, "zip")
    )


def _tail(queue: Queue, batch: str, track: Track, last_bytes: int) -> Track:
    """Reopen the track so that only the segments within its last bytes are read."""
    first_sample = track.samples - (last_bytes + 1) // SAMPLE_BYTES
    rest = queue.track(batch, track.id, first_sample)
    if rest.digest != track.digest:
        raise NotReadyError(f"job {track.id!r} was changed while it was being read")
    return rest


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


class _Encoding:
    """An encoded track in a temporary file, which is deleted once nothing refers to it."""

    def __init__(self, track: Track, options: ExportOptions) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        write_audio(track, options, self._file)
        self.size = self._file.seek(0, os.SEEK_END)

    def read(self, start: int, stop: int) -> Iterator[bytes]:
        for offset in range(start, stop, _READ_BYTES):
            yield os.pread(self._file.fileno(), min(_READ_BYTES, stop - offset), offset)


@cached(LRUCache(_ENCODINGS_KEPT), key=lambda tag, *_: tag, lock=threading.Lock())
def _encoding(tag: str, track: Track, options: ExportOptions) -> _Encoding:
    """Encode a track. The last few are kept, since a player that seeks asks again and again."""
    return _Encoding(track, options)
