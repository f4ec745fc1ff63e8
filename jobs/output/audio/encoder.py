"""The one encoder behind every format but plain PCM."""

from collections.abc import Iterable
from fractions import Fraction
from typing import IO, Self

from speechqueue.domain.clips import SAMPLE_BYTES
from speechqueue.jobs.output.audio.formats import Encoding


class Encoder:
    """Writes PCM into an empty file on disk, or a stream. Only a file's header gets the length."""

    def __init__(self, file: IO[bytes], encoding: Encoding) -> None:
        import av

        format, rate = encoding.format, encoding.rate
        # Without `bitexact`, Ogg takes a random serial number and no two exports are equal.
        options = {"fflags": "+bitexact", "flush_packets": "0" if file.seekable() else "1"}
        options.update(format.container_options)
        # Through a Python file, PyAV would print a traceback for each write to a full disk.
        target = f"/dev/fd/{file.fileno()}" if file.seekable() else file
        self.container = av.open(target, "w", format.container, container_options=options)
        stream = self.container.add_stream(format.codec, rate, layout="mono")
        assert isinstance(stream, av.AudioStream)
        if encoding.bits_per_second:
            stream.bit_rate = encoding.bits_per_second
        if encoding.is_limited:
            stream.codec_context.options = dict(format.limited_codec_options)
        self._stream = stream
        self._rate = rate
        self._samples = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with self.container:
            if error is None:
                self.container.mux(self._stream.encode(None))

    def write(self, chunks: Iterable[bytes]) -> None:
        import av

        for chunk in filter(None, chunks):
            frame = av.AudioFrame("s16", "mono", len(chunk) // SAMPLE_BYTES)
            frame.planes[0].update(chunk)
            frame.sample_rate = self._rate
            frame.time_base = Fraction(1, self._rate)
            frame.pts = self._samples
            self._samples += frame.samples
            self.container.mux(self._stream.encode(frame))


def write_pcm(chunks: Iterable[bytes], encoding: Encoding, file: IO[bytes]) -> None:
    """Write audio that is only to be measured, and so needs no tags."""
    with Encoder(file, encoding) as encoder:
        encoder.write(chunks)
