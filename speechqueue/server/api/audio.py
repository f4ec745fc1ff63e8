"""Audio and subtitles over HTTP: a job, one of its segments, and a batch as a book or a zip."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import IO, Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from speechqueue.domain.clips import SAMPLE_BYTES, Track
from speechqueue.domain.errors import NotReadyError, UnfinishedError
from speechqueue.domain.limits import MAX_PAUSE_SECONDS, MAX_TAKE
from speechqueue.jobs.output.audio.encoding import write_audio
from speechqueue.jobs.output.audio.formats import MEDIA_TYPES, ExportOptions
from speechqueue.jobs.output.audio.wav import wav_range, wav_size
from speechqueue.jobs.output.subtitles import subtitles
from speechqueue.server.api.queries.exports import ExportQuery, with_export_options
from speechqueue.server.api.responses.downloads import Download, keep_encodings
from speechqueue.server.api.responses.streams import (
    StreamResponse,
    coalesce,
    disposition,
    file_response,
    run_slow,
)
from speechqueue.server.dependencies import Queue
from speechqueue.server.urls import Batch, JobId

router = APIRouter(prefix="/v1/batches/{batch}", tags=["Audio"])

_SUBTITLE_TYPES = {"srt": "application/x-subrip", "vtt": "text/vtt", "json": "application/json"}
_SubtitleFormat = Annotated[
    Literal["srt", "vtt", "json"], Field(description="`json` also has the words and the marks.")
]

# A player that seeks asks again and again. Books are kept apart, so that it cannot push one out.
_encode_job, _encode_book = keep_encodings(4), keep_encodings(4)


@with_export_options(but=("subtitles", "chapter_pause"))
class JobAudioQuery(ExportQuery):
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


@with_export_options(but=("format", "subtitles", "preset"))
class BookQuery(ExportQuery):
    partial: bool = Field(False, description="Leave out the jobs that are not done.")


class BookSubtitlesQuery(BookQuery):
    format: _SubtitleFormat = "srt"


@with_export_options()
class ZipQuery(ExportQuery):
    pass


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
    options = query.options()
    track = queue.part(batch, id, query.segment, query.take)
    made_from = track.id, track.title, track.digest, options
    name = disposition("inline", id, options.format)
    download = Download(request, made_from, MEDIA_TYPES[options.format], name)
    if response := download.not_modified():
        return response
    if options != ExportOptions():
        encoded = _encode_job(download.tag, partial(write_audio, track, options))
        return download.send_range(encoded.size, encoded.read)

    def read(start: int, stop: int) -> Iterator[bytes]:
        needed = _tail(queue, batch, track, start) if start and not query.segment else track
        return coalesce(wav_range(needed, start, stop))

    return download.send_range(wav_size(track), read)


@router.get("/subtitles/{id:path}", **file_response(*_SUBTITLE_TYPES.values()))
def get_subtitles(
    queue: Queue,
    request: Request,
    batch: Batch,
    id: JobId,
    format: Annotated[_SubtitleFormat, Query()] = "srt",
    head_silence: Annotated[
        float, Query(ge=0, le=MAX_PAUSE_SECONDS, description="As given for the audio, in seconds.")
    ] = 0,
) -> Response:
    """A done job's subtitles, as `speechqueue export --subtitles` writes them."""
    return _send_subtitles(request, id, [(head_silence, queue.track(batch, id))], format)


@router.head("/audiobook", include_in_schema=False)
@router.get("/audiobook", **file_response(MEDIA_TYPES["m4b"]))
async def get_audiobook(
    queue: Queue, request: Request, batch: Batch, query: Annotated[BookQuery, Query()]
) -> Response:
    """The M4B of `speechqueue export --format m4b`, whole or by `Range`. 409 until all is done.

    The first request waits while the whole book is encoded.
    """
    return await run_slow(partial(_send_book, queue, request, batch, query))


@router.get("/audiobook/subtitles", **file_response(*_SUBTITLE_TYPES.values()))
def get_audiobook_subtitles(
    queue: Queue, request: Request, batch: Batch, query: Annotated[BookSubtitlesQuery, Query()]
) -> Response:
    """The subtitles of the audiobook that has the same options."""
    options = query.options(format="m4b")
    book = queue.book(batch, partial=query.partial)
    return _send_subtitles(request, book.batch, book.timeline(options), query.format)


@router.get("/zip", **file_response("application/zip"))
def get_zip(queue: Queue, batch: Batch, query: Annotated[ZipQuery, Query()]) -> Response:
    """The files that `speechqueue export` would write: each done job, and `results.csv`."""
    chunks = queue.zip(batch, query.options())
    return StreamResponse(
        coalesce(chunks), "application/zip", disposition("attachment", batch, "zip")
    )


def _send_book(queue: Queue, request: Request, batch: str, query: BookQuery) -> Response:
    options = query.options(format="m4b")
    book = queue.book(batch, partial=query.partial)
    name = disposition("attachment", book.batch, options.format)
    download = Download(request, (book.made_from, options), MEDIA_TYPES[options.format], name)
    if response := download.not_modified():
        return response

    def write(file: IO[bytes]) -> None:
        book.write(options, file)
        # That takes long enough for a retake, whose audio must not be kept under the old tag.
        stored = {track.digest for track in queue.book(batch, partial=True).chapters}
        if any(track.digest not in stored for track in book.chapters):
            raise UnfinishedError(f"batch {batch!r} was changed while it was being read")

    encoded = _encode_book(download.tag, write)
    return download.send_range(encoded.size, encoded.read)


def _send_subtitles(
    request: Request, stem: str, timeline: Sequence[tuple[float, Track]], format: str
) -> Response:
    made_from = [(start_seconds, track.digest) for start_seconds, track in timeline]
    name = disposition("inline", stem, format)
    download = Download(request, made_from, _SUBTITLE_TYPES[format], name)
    return download.not_modified() or download.send_text(subtitles(timeline, format))


def _tail(queue: Queue, batch: str, track: Track, start_byte: int) -> Track:
    """Reopen the track so that only the segments from that byte of its WAV on are read."""
    first_sample = track.samples - (wav_size(track) - start_byte + 1) // SAMPLE_BYTES
    rest = queue.track(batch, track.id, first_sample)
    if rest.digest != track.digest:
        raise NotReadyError(f"job {track.id!r} was changed while it was being read")
    return rest
