"""One job's audio in a format: into a file, as bytes, or while it still renders."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

from speechqueue.domain.clips import SAMPLE_BYTES, Track
from speechqueue.domain.errors import NotReadyError
from speechqueue.domain.jobs import Book
from speechqueue.jobs.output.audio.audiobook import write_audiobook
from speechqueue.jobs.output.audio.encoder import Encoder
from speechqueue.jobs.output.audio.formats import FORMATS, ExportOptions
from speechqueue.jobs.output.audio.loudness import find_gain
from speechqueue.jobs.output.audio.pcm import convert, samples_at, track_pcm
from speechqueue.jobs.output.audio.wav import wav_header

_READ_BYTES = 1 << 16


def write_audio(track: Track, options: ExportOptions, file: IO[bytes]) -> list[str]:
    """Write the track into an empty file on disk, and return the warnings."""
    if options.format == "m4b":
        return write_audiobook([track], options, Book(track.title or track.id), file)[track.id]
    rate = options.rate_for(track.sample_rate)
    gain = find_gain(track, options, rate)
    if options.format == "wav":
        file.writelines(_wav(track, rate, gain.factor))
    else:
        with Encoder(file, FORMATS[options.format], rate) as encoder:
            encoder.write(convert(track_pcm(track), track.sample_rate, rate, gain.factor))
    return list(gain.warnings)


def write_growing(
    chunks: Iterable[bytes], sample_rate: int, options: ExportOptions, file: IO[bytes]
) -> Iterator[None]:
    """Write PCM of unknown length into a file, with no loudness target. Yield after each chunk."""
    rate = options.rate_for(sample_rate)
    chunks = convert(chunks, sample_rate, rate)
    if options.format != "wav":
        with Encoder(file, FORMATS[options.format], rate) as encoder:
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
    """The bytes of the file that an export would write, a little at a time."""
    if options.format == "wav":
        rate = options.rate_for(track.sample_rate)
        yield from _wav(track, rate, find_gain(track, options, rate).factor)
        return
    # The other formats' headers are completed last, so their bytes wait on disk until then.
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
    yield from filter(None, _compress(chunks, format, rate) if FORMATS[format].codec else chunks)


def _wav(track: Track, rate: int, gain: float) -> Iterator[bytes]:
    yield wav_header(samples_at(track, rate), rate)
    yield from convert(track_pcm(track), track.sample_rate, rate, gain)


def _compress(chunks: Iterable[bytes], format: str, rate: int) -> Iterator[bytes]:
    pipe = Pipe()
    with Encoder(pipe, FORMATS[format], rate) as encoder:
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
