"""A batch as one M4B file, with a chapter for each job."""

from __future__ import annotations

import io
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate
from typing import IO, TYPE_CHECKING

from speechqueue.domain.clips import Track
from speechqueue.domain.jobs import Book
from speechqueue.jobs.output.audio.encoder import Encoder
from speechqueue.jobs.output.audio.formats import FORMATS, ExportOptions
from speechqueue.jobs.output.audio.loudness import find_gain
from speechqueue.jobs.output.audio.pcm import convert, samples_at, silence, track_pcm

if TYPE_CHECKING:
    from av.container import OutputContainer

_AUDIOBOOK_MEDIA_TYPE = "2"  # Makes Apple's players file it with books, and remember the place.
_COVER_FORMATS = {b"\xff\xd8\xff": "jpeg_pipe", b"\x89PN": "png_pipe"}


def chapter_bounds(tracks: Sequence[Track], options: ExportOptions) -> tuple[int, list[int]]:
    """The book's sample rate, and the sample at which each chapter starts and the last one ends."""
    rate = options.rate_for(max(track.sample_rate for track in tracks))
    pause = round(options.chapter_pause * rate)
    bounds = [0, *accumulate(samples_at(track, rate) + pause for track in tracks)]
    bounds[-1] -= pause
    return rate, bounds


def write_audiobook(
    tracks: Sequence[Track], options: ExportOptions, book: Book, file: IO[bytes]
) -> dict[str, list[str]]:
    """Write the M4B, and return the warnings by job id. The whole book's have the empty id."""
    rate, bounds = chapter_bounds(tracks, options)
    warnings = {}
    with Encoder(file, FORMATS["m4b"], rate) as encoder:
        _set_metadata(encoder.container, book)
        encoder.container.set_chapters(
            [
                {
                    "id": index,
                    "start": bounds[index],
                    "end": bounds[index + 1],
                    "time_base": Fraction(1, rate),
                    "metadata": {"title": track.title or track.id},
                }
                for index, track in enumerate(tracks)
            ]
        )
        if book.cover and not _add_cover(encoder.container, book.cover):
            warnings[""] = ["the cover is left out, because it is not a JPEG or PNG picture"]
        for index, track in enumerate(tracks):
            gain = find_gain(track, options, rate)
            warnings[track.id] = list(gain.warnings)
            encoder.write(convert(track_pcm(track), track.sample_rate, rate, gain.factor))
            encoder.write(silence(bounds[index + 1] - bounds[index] - samples_at(track, rate)))
    return warnings


def _set_metadata(container: OutputContainer, book: Book) -> None:
    title = book.title or ""
    container.metadata.update(
        title=title, album=title, genre="Audiobook", media_type=_AUDIOBOOK_MEDIA_TYPE
    )
    if book.author:
        container.metadata.update(artist=book.author, album_artist=book.author)


def _add_cover(container: OutputContainer, cover: bytes) -> bool:
    import av

    # Left to guess the format, FFmpeg would also follow a playlist to other files.
    if not (format := _COVER_FORMATS.get(cover[:3])):
        return False
    try:
        with av.open(io.BytesIO(cover), "r", format) as picture:
            source = picture.streams.video[0]
            if not source.width:
                return False
            stream = container.add_stream_from_template(source)
    except av.FFmpegError:
        return False
    stream.disposition = av.stream.Disposition.attached_pic
    packet = av.Packet(cover)
    packet.stream = stream
    packet.pts = packet.dts = 0
    container.mux(packet)
    return True
