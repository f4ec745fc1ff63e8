"""Run convolutional networks over any length, in chunks, with the result of one whole pass.

A stage's output depends on only a few rows of input to either side, so each chunk is given that
much context. Cutting the decoder into stages keeps that context small: a later stage's rows are a
fraction of a frame.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speechqueue.speech.decoding.steps import Array, Step
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.memory.parts import LoadOptions


def load_graph(path: Path, slot: LoadOptions) -> Session:
    """Load one of a voice's cached graphs. They only ever run in turn, so threads may spin."""
    return Session(path, slot.threads, optimised=True, spin=True)


class Extent(NamedTuple):
    """How a stage maps time."""

    reach: int
    """The input rows to either side that an output depends on."""
    rate: int
    """Output rows for each input row."""
    chunk: int
    """The most input rows in one run, besides their context."""


@dataclass(frozen=True)
class Stage:
    network: Callable[[Array, Array | None], Array]
    """From rows of [time, channels], and perhaps a speaker, to more rows."""
    extent: Extent
    on_progress: Callable[[], None]

    @classmethod
    def load(cls, path: Path, extent: Sequence[int], slot: LoadOptions) -> "Stage":
        """Load an ONNX graph whose inputs are `rows` and perhaps `speaker`."""
        session = load_graph(path, slot)

        def network(rows: Array, speaker: Array | None) -> Array:
            given = {} if speaker is None else {"speaker": speaker}
            return session.run_named({"rows": rows, **given})[0]

        return cls(network, Extent(*extent), slot.on_progress)

    def run(self, rows: Array, start: int, stop: int, speaker: Array | None) -> Array:
        """The output for `rows[start:stop]`, as though the sequence ended where `rows` does."""
        reach, rate, chunk = self.extent
        count = -(-(stop - start) // chunk)
        edges = [start + (stop - start) * index // count for index in range(count + 1)]
        pieces = []
        for left, right in pairwise(edges):
            lead = min(left, reach)
            output = self.network(rows[left - lead : right + reach], speaker)
            pieces.append(output[lead * rate : (lead + right - left) * rate])
            self.on_progress()
        return pieces[0] if count == 1 else np.concatenate(pieces)


class _Held(NamedTuple):
    """What a stage keeps between steps."""

    rows: Array
    context_rows: int
    """How many of them are only context."""


def staged_step(stages: Sequence[Stage], size: int) -> Step:
    """A decoder made of stages. Each holds back the rows whose right context is yet to come."""

    def run(
        rows: Array, state: Sequence[_Held | None] | None, speaker: Array | None, last: bool
    ) -> tuple[Array, Sequence[_Held | None]]:
        after = list(state or [None] * len(stages))
        for index, stage in enumerate(stages):
            start, reach = 0, stage.extent.reach
            if held := after[index]:
                rows, start = np.concatenate([held.rows, rows]), held.context_rows
            stop = max(start, len(rows) - (0 if last else reach))
            after[index] = _Held(rows[max(0, stop - reach) :].copy(), min(stop, reach))
            if stop == start:
                return np.zeros(0, np.float32), after
            rows = stage.run(rows, start, stop, speaker)
        return rows.reshape(-1), after

    return Step(size, run)
