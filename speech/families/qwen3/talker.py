"""The acoustic model: steps a bundle of segments through the talker and the code predictor.

One pass of the talker gives each segment the first code of its next frame, and 15 passes of the
predictor give the rest. Every pass reads all its weights, so segments share that cost.
"""

import unicodedata
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from speechqueue.domain.segments import Segment
from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.errors import SegmentError
from speechqueue.speech.families.acoustic import End, Events, Frames, Start
from speechqueue.speech.families.qwen3.checkpoint import Checkpoint
from speechqueue.speech.families.qwen3.cloning.clone import encode_recording
from speechqueue.speech.families.qwen3.embedder import Embedder
from speechqueue.speech.families.qwen3.prompt import Position, Prompter
from speechqueue.speech.families.qwen3.sampling import Sampler
from speechqueue.speech.families.qwen3.transformer import Cache, Transformer

MAX_FRAMES = 2048
MAX_POSITIONS = MAX_FRAMES + 2048
"""The most that one segment puts in the KV cache: its prompt, and then its frames.

Beside a 60 s recording's 757 frames, that leaves over 1,200 tokens for its transcript and the text.
"""

_PROMPT_STEPS = 64
"""A prompt is fed in pieces of this many, since a pass's working memory grows with its steps."""


def frame_cap(text: str) -> int:
    """Over twice the frames that the text should take. A digit or an ideograph is a whole word."""
    words = sum(c.isdigit() or unicodedata.east_asian_width(c) in "WF" for c in text)
    return min(MAX_FRAMES, 40 + 2 * len(text) + 8 * words)


def cache_positions(bundle_size: int) -> int:
    """The KV cache of a bundle: room for any one segment, and for more short ones."""
    return MAX_POSITIONS + 128 * (bundle_size - 1)


@dataclass(frozen=True)
class _Attempt:
    """A segment that is ready for the talker."""

    index: int
    segment: Segment
    prompt: Sequence[Position]
    prefix: Array | None
    frame_cap: int
    reserved_positions: int
    """The room in the KV cache that it waits for."""


@dataclass
class _Sequence:
    """An attempt in progress, and what the talker's last pass gave it."""

    attempt: _Attempt
    sampler: Sampler
    hidden: Array
    logits: Array
    first_codes: list[int] = field(default_factory=list)

    @property
    def positions(self) -> int:
        return len(self.attempt.prompt) + len(self.first_codes)


class Talker:
    def __init__(
        self,
        checkpoint: Checkpoint,
        talker: Transformer,
        predictor: Transformer,
        bundle_size: int,
        on_progress: Callable[[], None],
    ) -> None:
        self.bundle_size = bundle_size
        self.checkpoint = checkpoint
        self._config = checkpoint.config.talker_config
        self.prompter, self.embedder = Prompter(checkpoint), Embedder(checkpoint)
        self.talker, self.predictor = talker, predictor
        self._on_progress = on_progress

    def generate(self, segments: Sequence[Segment]) -> Iterator[Events]:
        """Step segments together. Each joins once the cache has room for its likely length."""
        waiting: deque[_Attempt] = deque()
        for index, segment in enumerate(segments):
            try:
                waiting.append(self._prepare(index, segment))
            except SegmentError as error:
                yield [(index, error)]

        cache = self.talker.cache(self.bundle_size, MAX_POSITIONS)
        rows: list[_Sequence] = []
        while waiting or rows:
            while waiting and self._has_room(rows, waiting[0]):
                yield self._prefill(cache, rows, waiting.popleft())
            if endings := self._choose_first_codes(cache, rows):
                yield endings
            while sum(row.positions for row in rows) > cache_positions(self.bundle_size):
                _requeue_newest(cache, rows, waiting)
            if rows:
                yield self.step(cache, rows)

    def close(self) -> None:
        del self.talker, self.predictor, self.prompter, self.embedder

    def _prepare(self, index: int, segment: Segment) -> _Attempt:
        self.prompter.check(segment)
        clone = None
        if segment.recording:
            clone = encode_recording(self.checkpoint, segment.recording, self._on_progress)
        prompt, cap = self.prompter.prompt(segment, clone), frame_cap(segment.spoken)
        if len(prompt) + cap > MAX_POSITIONS:
            raise _long_prompt_error(segment, len(prompt), MAX_POSITIONS - cap)
        prefix = clone.frames if clone and len(clone.frames) else None
        likely_positions = len(prompt) + cap // 2
        return _Attempt(index, segment, prompt, prefix, cap, likely_positions)

    def _has_room(self, rows: list[_Sequence], attempt: _Attempt) -> bool:
        taken = sum(max(row.positions, row.attempt.reserved_positions) for row in rows)
        free = cache_positions(self.bundle_size) - taken
        return len(rows) < self.bundle_size and attempt.reserved_positions <= free

    def _prefill(self, cache: Cache, rows: list[_Sequence], attempt: _Attempt) -> Events:
        """Feed the prompt into the first free row."""
        for start in range(0, len(attempt.prompt), _PROMPT_STEPS):
            piece = self.embedder.prompt(attempt.prompt[start : start + _PROMPT_STEPS])
            [hidden], [logits] = cache.feed(piece[None], len(rows))
            self._on_progress()
        segment, end_token = attempt.segment, self._config.codec_eos_token_id
        draws = segment.spoken, segment.noise_seed, segment.options.greedy
        sampler = Sampler(self.checkpoint.generation, end_token, *draws)
        rows.append(_Sequence(attempt, sampler, hidden, logits))
        return [(attempt.index, Start(segment.options.seed, attempt.prefix))]

    def _choose_first_codes(self, cache: Cache, rows: list[_Sequence]) -> Events:
        """Start each row's next frame, or end the row."""
        endings: list[tuple[int, End | SegmentError]] = []
        for place, row in reversed(list(enumerate(rows))):
            attempt = row.attempt
            if not np.isfinite(row.logits).all():
                endings.append((attempt.index, SegmentError("the talker's output is not a number")))
            elif (code := row.sampler.first_code(row.logits, row.first_codes)) is None:
                endings.append((attempt.index, End()))
            elif len(row.first_codes) < attempt.frame_cap:
                row.first_codes.append(code)
                continue
            else:
                fault = f"runaway: the speech had not ended after {attempt.frame_cap} frames"
                endings.append((attempt.index, End(fault=fault)))
            _remove(cache, rows, place)
        return endings

    def step(self, cache: Cache, rows: list[_Sequence]) -> Events:
        """Finish each row's frame, and feed it back."""
        frames = self._predict(rows)
        hidden, logits = cache.feed(self.embedder.frames(frames)[:, None])
        for place, row in enumerate(rows):
            row.hidden, row.logits = hidden[place], logits[place]
        return [(row.attempt.index, Frames(frames[[place]])) for place, row in enumerate(rows)]

    def _predict(self, rows: list[_Sequence]) -> Array:
        """Predict the rest of each row's frame, starting afresh from the talker's hidden state."""
        groups = self._config.num_code_groups
        cache = self.predictor.cache(len(rows), groups)
        frames = np.zeros((len(rows), groups), np.int64)
        frames[:, 0] = [row.first_codes[-1] for row in rows]
        steps = [np.stack([row.hidden for row in rows])]
        for head in range(groups - 1):
            steps.append(self.embedder.codes(head, frames[:, head]))
            _, logits = cache.feed(np.stack(steps, axis=1), head=head)
            frames[:, head + 1] = [row.sampler.later_code(logits[i]) for i, row in enumerate(rows)]
            steps.clear()
        return frames


def _remove(cache: Cache, rows: list[_Sequence], place: int) -> None:
    """Remove a row, and move the last row into its place."""
    cache.move(len(rows) - 1, place)
    rows[place] = rows[-1]
    rows.pop()


def _requeue_newest(cache: Cache, rows: list[_Sequence], waiting: deque[_Attempt]) -> None:
    """Requeue the newest row until its whole cap fits, as the rows have outgrown the cache."""
    place = min(range(len(rows)), key=lambda place: len(rows[place].first_codes))
    attempt = rows[place].attempt
    most_positions = len(attempt.prompt) + attempt.frame_cap
    waiting.appendleft(replace(attempt, reserved_positions=most_positions))
    _remove(cache, rows, place)


def _long_prompt_error(segment: Segment, positions: int, room: int) -> SegmentError:
    part = "recording and its transcript" if segment.recording else "description and instructions"
    return SegmentError(
        f"the prompt takes {positions:,} positions, but this text leaves room for {room:,}; "
        f"shorten the {part}, or the paragraph"
    )
