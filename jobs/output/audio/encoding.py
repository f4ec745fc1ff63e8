"""One job's audio in a format: into a file, as bytes, or while it still renders."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

from speechqueue.domain.clips import SAMPLE_BYTES, Track
from speechqueue.domain.errors import InputError, NotReadyError
from speechqueue.domain.jobs import Book
from speechqueue.jobs.output.audio.encoder import Encoder
from speechqueue.jobs.output.audio.formats import FORMATS, Encoding, ExportOptions
from speechqueue.jobs.output.audio.mastering import has_target, write_programme
from speechqueue.jobs.output.audio.pcm import convert
from speechqueue.jobs.output.audio.programme import Programme, surround
from speechqueue.jobs.output.audio.tags import Tags
from speechqueue.jobs.output.audio.wav import wav_header

_READ_BYTES = 1 << 16


def write_audio(track: Track, options: ExportOptions, file: IO[bytes]) -> None:
    """Write the track into an empty file on disk. A missed target or rule is an `InputError`."""
    tags = Tags.of_book(Book(track.title or track.id)) if options.format == "m4b" else None
    write_or_refuse(Programme([track], options), tags, file, f"job {track.id!r}")


def write_or_refuse(programme: Programme, tags: Tags | None, file: IO[bytes], what: str) -> None:
    """Write for a caller who gets only the bytes, and so could not be told of a failed check."""
    checks = write_programme(programme, tags, file).checks
    if failed := [check.describe() for check in checks if not check.passed]:
        raise InputError(f"{what} cannot be made as asked: {'; '.join(failed)}")


def write_growing(
    chunks: Iterable[bytes],
    sample_rate: int,
    options: ExportOptions,
    tags: Tags | None,
    file: IO[bytes],
) -> Iterator[None]:
    """Write PCM of unknown length into a file, with no target. Yield after each chunk."""
    encoding = options.encoding_for(sample_rate)
    rate = encoding.rate
    chunks = surround(convert(chunks, sample_rate, rate), options, rate)
    if options.format != "wav":
        with Encoder(file, encoding) as encoder:
            if tags:
                tags.write(encoder.container, options.format)
            for chunk in chunks:
                encoder.write([chunk])
                yield
        return
    header_bytes = file.write(wav_header(None, rate))
    for chunk in chunks:
        file.write(chunk)
        yield
    header = wav_header((file.tell() - header_bytes) // SAMPLE_BYTES, rate)
    if len(header) > header_bytes:
        raise NotReadyError("an RF64 header needs the job's length before its audio")
    file.seek(0)
    file.write(header)


def encode(track: Track, options: ExportOptions) -> Iterator[bytes]:
    """The file that an export would write, but for a book's tags, a little at a time."""
    if options.format == "wav" and not has_target(options):
        programme = Programme([track], options)
        yield wav_header(programme.samples, programme.rate)
        yield from programme.pcm()
        return
    # Other headers are completed last, and a target is measured, so the bytes wait on disk.
    with tempfile.TemporaryFile() as file:
        write_audio(track, options, file)
        file.seek(0)
        yield from iter(lambda: file.read(_READ_BYTES), b"")


def encode_stream(chunks: Iterable[bytes], sample_rate: int, format: str) -> Iterator[bytes]:
    """Encode PCM as it arrives. The header states no length; `pcm` comes out raw, at 24 kHz."""
    rate = FORMATS[format].rate_for(sample_rate)
    chunks = convert(chunks, sample_rate, rate)
    if format == "wav":
        yield wav_header(None, rate)
    yield from filter(None, chunks if format in ("wav", "pcm") else _compress(chunks, format, rate))


def _compress(chunks: Iterable[bytes], format: str, rate: int) -> Iterator[bytes]:
    pipe = Pipe()
    with Encoder(pipe, Encoding(FORMATS[format], rate)) as encoder:
        for chunk in chunks:
            encoder.write([chunk])
            yield pipe.drain()
    yield pipe.drain()


class Pipe(io.BytesIO):
    """Collects bytes until they are drained. It cannot seek, so no writer goes back to them."""

    def seekable(self) -> bool:
        return False

    def tell(self) -> int:
        raise io.UnsupportedOperation  # `ZipFile` asks this, and not `seekable`.

    def drain(self) -> bytes:
        written = self.getvalue()
        self.seek(0)
        self.truncate(0)
        return written
