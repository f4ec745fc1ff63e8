"""The acoustic model, which turns text into frames, and the events that it reports."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from speechqueue.domain.segments import Segment
from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.errors import EngineRunError, SegmentError, SpeechError


@dataclass(frozen=True)
class Start:
    """A segment begins. A second start, as when it waited for room, discards its frames so far."""

    seed: int
    prefix: Array | None = None
    """A cloned voice's frames, which are decoded first and not heard."""
    speaker: Array | None = None
    """Goes to the layout's `inputs`."""


@dataclass(frozen=True)
class Frames:
    frames: Array


class Phrasing(NamedTuple):
    """What an acoustic model knows of how it timed a text."""

    phonemes: int
    longest_seconds: float = 0.0
    """Of one phoneme, not counting pauses."""
    length_scale: float = 1.0
    """How much the voice's own configuration slows it down."""


@dataclass(frozen=True)
class End:
    warnings: tuple[str, ...] = ()
    word_frames: tuple[tuple[int, int], ...] | None = None
    """The first and past-the-last frame of each word of `text.split()`."""
    reference_frames: Callable[[], Array] | None = field(default=None, compare=False)
    """Makes the frames again with the untouched model, if ours is a rewrite of it."""
    phrasing: Phrasing | None = None
    fault: str | None = None
    """Why the model itself gave this take up."""


Event = Start | Frames | End | SpeechError
"""An error ends its own segment and no other."""

Events = Sequence[tuple[int, Event]]
"""What one pass of the model did, by segment. Those named share the pass's time equally."""


class Acoustic(Protocol):
    """A loaded model that turns text into frames."""

    @property
    def bundle_size(self) -> int:
        """The most segments that it steps together."""

    def generate(self, segments: Sequence[Segment]) -> Iterator[Events]:
        """Take any number of segments to their ends. The caller may stop after any pass."""

    def close(self) -> None: ...


class SpokenFrames(NamedTuple):
    frames: Array
    speaker: Array | None
    end: End


def speak_in_turn(
    speak: Callable[[Segment], SpokenFrames], segments: Sequence[Segment]
) -> Iterator[Events]:
    """Generate for a model that makes all of a segment's frames in one pass."""
    for index, segment in enumerate(segments):
        try:
            frames, speaker, end = speak(segment)
        except (SegmentError, EngineRunError) as error:
            yield [(index, error)]
        else:
            start = Start(segment.options.seed, speaker=speaker)
            yield [(index, start), (index, Frames(frames)), (index, end)]
