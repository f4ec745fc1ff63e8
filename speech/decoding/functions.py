"""The decode functions: offline, stateful and window, or whole for a vocoder that cannot step.

A function holds no state. Each call of `advance` takes a `Stream`, runs one step and returns the
next stream, so a stream can be kept and continued any number of times.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from speechqueue.speech.decoding.pieces import cut, join
from speechqueue.speech.decoding.steps import Array, Layout, Step, StepLayout, WholeLayout


@dataclass(frozen=True)
class Stream:
    """Where the decode of one sequence stands. Positions count from the prefix's first frame."""

    speaker: Array | None = None
    prefix_frames: int = 0
    """How many frames at the start are decoded but not heard."""
    length_frames: int = 0
    held: Array | None = None
    """The latest frames, as far back as they are still needed."""
    position_frames: int = 0
    """The first frame that no step has taken."""
    voiced_samples: int = 0
    state: Any = None
    ended: bool = False

    def add(self, frames: Array) -> Self:
        held = frames if self.held is None else np.concatenate([self.held, frames])
        return replace(self, held=held, length_frames=self.length_frames + len(frames))

    def end(self) -> Self:
        return replace(self, ended=True)

    def since(self, position_frames: int) -> Array:
        """The frames from that position on; none if it is past the end."""
        assert self.held is not None
        return self.held[len(self.held) - (self.length_frames - position_frames) :]

    def is_due(self, group_frames: int, hop: int) -> bool:
        """Whether a whole group waits, or the stream has ended with audio still owed."""
        if self.ended:
            return max(self.voiced_samples, self.prefix_frames * hop) < self.length_frames * hop
        return self.length_frames - self.position_frames >= group_frames

    def heard(self, audio: Array, hop: int) -> Array:
        """Of the samples that come next, those after the prefix and before the end."""
        start = max(0, self.prefix_frames * hop - self.voiced_samples)
        return audio[start : self.length_frames * hop - self.voiced_samples]


class Advance(NamedTuple):
    stream: Stream
    audio: Array
    step: Step
    """The one that ran."""


@dataclass(frozen=True)
class Stateful:
    """Decodes each frame once, in full groups, and carries the cache from step to step.

    With no `first`, this is the offline function.
    """

    layout: StepLayout
    main: Step
    first: Step | None = None

    def start(self, prefix: Array | None = None, speaker: Array | None = None) -> Stream:
        return Stream(speaker) if prefix is None else Stream(speaker, len(prefix)).add(prefix)

    def advance(self, stream: Stream) -> Advance | None:
        """Run the next step, if one is due."""
        hop, position = self.layout.samples_per_frame, stream.position_frames
        # `first` is there to bring the first audio early, so it runs where the prefix ends.
        opening = position <= stream.prefix_frames < position + self.main.size
        step = self.first if self.first and opening else self.main
        if not stream.is_due(step.size, hop):
            return None
        waiting = stream.since(position)
        last = stream.ended and len(waiting) <= step.size
        audio, state = step.run(waiting[: step.size], stream.state, stream.speaker, last)
        after = replace(
            stream,
            held=waiting[step.size :],
            position_frames=position + step.size,
            voiced_samples=stream.voiced_samples + len(audio),
            state=state,
        )
        return Advance(after, stream.heard(audio, hop), step)


@dataclass(frozen=True)
class Window:
    """Decodes each event's frames afresh, after a left context that is not heard."""

    layout: StepLayout
    step: Step
    frames_per_event: int

    def start(self, prefix: Array | None = None, speaker: Array | None = None) -> Stream:
        if prefix is None:
            return Stream(speaker)
        context = prefix[-self.layout.context_frames :]
        return Stream(speaker, len(context), position_frames=len(context)).add(context)

    def advance(self, stream: Stream) -> Advance | None:
        """Decode the next event, if one is due."""
        hop = self.layout.samples_per_frame
        if not stream.is_due(self.frames_per_event, hop):
            return None
        start = max(0, stream.position_frames - self.layout.context_frames)
        stop = stream.position_frames + self.frames_per_event
        held = stream.since(start)
        last = stream.ended and stop >= stream.length_frames
        audio = self._decode(held[: stop - start], stream.speaker, last)
        audio = audio[stream.voiced_samples - start * hop :]
        after = replace(
            stream,
            held=held,
            position_frames=stop,
            voiced_samples=stream.voiced_samples + len(audio),
        )
        return Advance(after, stream.heard(audio, hop), self.step)

    def _decode(self, frames: Array, speaker: Array | None, last: bool) -> Array:
        """Decode a window afresh: in one run of an engine, or in a built-in decoder's groups."""
        size, state, pieces = self.step.size, None, []
        for start in range(0, len(frames), size):
            closing = last and start + size >= len(frames)
            audio, state = self.step.run(frames[start : start + size], state, speaker, closing)
            pieces.append(audio)
        return np.concatenate(pieces)


@dataclass(frozen=True)
class Whole:
    """Decodes all frames at once, on the shortest step that fits, or in pieces if none does.

    This is the offline function of a vocoder that cannot step, and it serves for streaming too.
    """

    layout: WholeLayout
    steps: Sequence[Step]

    def start(self, prefix: Array | None = None, speaker: Array | None = None) -> Stream:
        assert prefix is None
        return Stream(speaker, state=())

    def advance(self, stream: Stream) -> Advance | None:
        """Decode the next piece. The state is the audio of those before, kept until the end."""
        if not stream.ended or stream.position_frames == stream.length_frames:
            return None
        frames, layout = stream.since(0), self.layout
        longest = max(step.size for step in self.steps)
        pieces = cut(layout.gaps(frames), longest, layout.context_frames)
        piece = pieces[len(stream.state)]
        fitting = (step for step in self.steps if step.size >= len(frames[piece.decoded]))
        step = min(fitting, key=lambda step: step.size)
        audios = (*stream.state, step.run(frames[piece.decoded], None, stream.speaker, True)[0])
        after = replace(stream, position_frames=piece.heard.stop, state=audios)
        if len(audios) < len(pieces):
            return Advance(after, np.empty(0, np.float32), step)
        return Advance(after, join(pieces, audios, layout.samples_per_frame), step)


Function = Stateful | Window | Whole


def offline(layout: Layout, step: Step, piece_frames: int | None = None) -> Function:
    """The offline function on one step. With `piece_frames`, it cuts as an engine that long."""
    if isinstance(layout, WholeLayout):
        return Whole(layout, [replace(step, size=piece_frames or step.size)])
    return Stateful(layout, step)


def decode(
    function: Function,
    frames: Array,
    prefix: Array | None = None,
    speaker: Array | None = None,
    on_step: Callable[[], None] = lambda: None,
) -> Array:
    """The audio of frames that are all at hand."""
    stream = function.start(prefix, speaker).add(frames).end()
    pieces = []
    while advance := function.advance(stream):
        stream = advance.stream
        pieces.append(advance.audio)
        on_step()
    return np.concatenate(pieces)
