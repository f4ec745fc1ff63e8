"""Running one of FFmpeg's audio filters over blocks of samples."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from av import AudioFrame

    from speechqueue.jobs.output.audio.pcm import Samples


class AudioFilter:
    """Takes mono floats, and gives frames of mono floats, with any readings in their metadata."""

    def __init__(self, name: str, settings: str, rate: int) -> None:
        import av

        # A finished graph refers to itself, and holds megabytes that the collector cannot see.
        gc.collect(generation=1)
        self._graph = graph = av.filter.Graph()
        graph.threads = 1
        graph.link_nodes(
            graph.add_abuffer(
                sample_rate=rate, format="flt", layout="mono", time_base=Fraction(1, rate)
            ),
            graph.add(name, settings),
            graph.add("aformat", "sample_fmts=flt"),
            graph.add("abuffersink"),
        ).configure()
        self._rate, self._samples = rate, 0

    def push(self, block: Samples) -> Iterator[AudioFrame]:
        """Feed the filter, and yield what it has ready."""
        import av

        if len(block):
            frame = av.AudioFrame.from_ndarray(block[None], format="flt", layout="mono")
            frame.sample_rate, frame.pts = self._rate, self._samples
            self._samples += len(block)
            self._graph.push(frame)
        return self._pull()

    def run(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        """Filter all of the audio."""
        for block in blocks:
            yield from map(samples_of, self.push(block))
        self._graph.push(None)
        yield from map(samples_of, self._pull())

    def _pull(self) -> Iterator[AudioFrame]:
        import av

        with suppress(BlockingIOError, EOFError):  # The graph wants more, or has ended.
            while True:
                frame = self._graph.pull()
                assert isinstance(frame, av.AudioFrame)
                yield frame


def samples_of(frame: AudioFrame) -> Samples:
    samples: Samples = frame.to_ndarray()[0]
    return samples
