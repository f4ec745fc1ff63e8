"""The conventions for a decoder's graphs, which every family and engine shares.

A step graph decodes B frames. If the vocoder steps, its inputs are the family's own, then
`cache_in`, and its outputs are the audio, then `cache_out`. The cache is float32, all zeros at the
start, and its size does not depend on B, so one engine can go on from another.

A vocoder that cannot step has no cache. Its graph's one step is a whole utterance, padded to B.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from speechqueue.speech.errors import SegmentError

Array = NDArray[Any]
"""Frames are [time, channels]. Audio is flat float32, from -1 to 1."""

DECODER_DIGEST_KEY = "speechqueue.decoder_digest"
"""The ONNX metadata entry in which a step graph names the weights that it was built from."""


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    dtype: str = "float32"

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]


class StepLayout(Protocol):
    """How a stepping vocoder's frames go into its graphs, and how the audio comes out."""

    @property
    def sample_rate(self) -> int: ...

    @property
    def samples_per_frame(self) -> int: ...

    @property
    def delay_samples(self) -> int:
        """How far a step's audio lags behind its frames."""

    @property
    def context_frames(self) -> int:
        """The frames that the window function decodes again before each event's own."""

    @property
    def window_is_exact(self) -> bool:
        """Whether that context covers all that the decoder sees, so all functions agree."""

    @property
    def decoder_digest(self) -> str:
        """The digest of the decoder's weights."""

    def signature(self, size: int) -> Signature:
        """The inputs and outputs of the step graph with B = `size`."""

    def inputs(self, frames: Array, size: int, position: int, speaker: Array | None) -> list[Array]:
        """Every input but the cache, for 0 to `size` frames that start at frame `position`."""


class WholeLayout(ABC):
    """The same for a vocoder that must be given a whole utterance."""

    sample_rate: int
    samples_per_frame: int
    sizes: range
    """The values of B for which it has a graph."""
    default_sizes: Sequence[int]
    built_in_size: int
    """The most frames that the built-in decoder takes at once, which bounds its memory."""
    context_frames: int
    """How far its convolutions reach: the frames that a piece needs past a cut."""
    working_bytes_per_frame: int
    """What its built-in decoder takes as it runs, besides the price of its part."""
    decoder_digest: str

    @abstractmethod
    def signature(self, size: int) -> Signature: ...

    @abstractmethod
    def find_size(self, signature: Signature) -> int:
        """The B that a graph with these inputs would have."""

    @abstractmethod
    def gaps(self, frames: Array) -> Array:
        """The `Gap` before each frame."""

    @abstractmethod
    def inputs(self, frames: Array, size: int, speaker: Array | None) -> list[Array]:
        """Every input, for 1 to `size` frames."""

    @abstractmethod
    def audio(self, outputs: Sequence[Array], size: int, count: int) -> Array:
        """The audio of the `count` frames that were given."""


Layout = StepLayout | WholeLayout


class Context(Protocol):
    """A loaded step graph. One thread runs it at a time."""

    def run(self, inputs: Sequence[Array]) -> Sequence[Array]:
        """Run one step, with tensors in the signature's order. Raises `EngineRunError`."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Step:
    """A loaded decoder, as the decode functions see it."""

    size: int
    """B: the most frames in one run."""
    run: Callable[[Array, Any, Array | None, bool], tuple[Array, Any]]
    """`(frames, state, speaker, last) -> (audio, state)`; the first state is None.

    The audio follows on from the run before, and no state is changed in place. Once `last` is
    true, the audio may go past the end, or stop short until the step is run with no frames. A
    vocoder that cannot step keeps no state, and returns just its frames' audio.
    """
    close: Callable[[], None] = lambda: None


def graph_step(context: Context, layout: Layout, size: int, *, padded: bool = True) -> Step:
    """Drive a step graph with B = `size`; or, if not `padded`, one that takes any B up to it."""
    if isinstance(layout, WholeLayout):
        return _whole_step(context, layout, size)
    cache = layout.signature(size).inputs[-1]
    hop, delay = layout.samples_per_frame, layout.delay_samples

    def run(
        frames: Array, state: tuple[int, Array] | None, speaker: Array | None, last: bool
    ) -> tuple[Array, tuple[int, Array]]:
        position, cache_in = state or (0, np.zeros(cache.shape, np.float32))
        group = size if padded else len(frames)
        audio, cache_out = context.run([*layout.inputs(frames, group, position, speaker), cache_in])
        if (audio.size, cache_out.size) != (group * hop, cache.size):
            raise SegmentError(
                f"the engine returned {audio.size} samples and a cache of {cache_out.size}, "
                f"where {group * hop} and {cache.size} were due"
            )
        start = max(0, delay - position * hop)
        stop = (group if last else len(frames)) * hop
        return audio.reshape(-1)[start:stop], (position + group, cache_out.reshape(cache.shape))

    return Step(size, run, context.close)


def _whole_step(context: Context, layout: WholeLayout, size: int) -> Step:
    [due] = layout.signature(size).outputs

    def run(frames: Array, state: None, speaker: Array | None, last: bool) -> tuple[Array, None]:
        outputs = context.run(layout.inputs(frames, size, speaker))
        if (returned := outputs[0].size) != due.size:
            raise SegmentError(f"the engine returned {returned} values, where {due.size} were due")
        return layout.audio(outputs, size, len(frames)), None

    return Step(size, run, context.close)
