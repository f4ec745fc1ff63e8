"""The acoustic model, which turns text into frames, and the events that it reports."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.errors import SpeechError
from speechqueue.speech.records import Utterance


@dataclass(frozen=True)
class Start:
    """An utterance begins. A second start, as after a runaway, discards its frames so far."""

    seed: int
    prefix: Array | None = None
    """A cloned voice's frames, which are decoded first and not heard."""
    speaker: Array | None = None
    """Goes to `Layout.inputs`."""


@dataclass(frozen=True)
class Frames:
    frames: Array


@dataclass(frozen=True)
class End:
    warnings: tuple[str, ...] = ()
    word_frames: tuple[tuple[int, int], ...] | None = None
    """The first and past-the-last frame of each word of `text.split()`."""


Event = Start | Frames | End | SpeechError
"""An error ends its own utterance and no other."""

Tick = Sequence[tuple[int, Event]]
"""What one pass of the model did, by utterance. Those named share the pass's time equally."""


class Acoustic(Protocol):
    """A loaded model that turns text into frames."""

    @property
    def bundle_size(self) -> int:
        """The most utterances that it steps together."""

    def generate(self, utterances: Sequence[Utterance]) -> Iterator[Tick]:
        """Take any number of utterances to their ends. The caller may stop at any tick."""

    def close(self) -> None: ...
