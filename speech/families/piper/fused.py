"""Piper's flow and decoder on the fused kernels. `graphs/` packs them from a voice's export."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.families.piper.stages import Extent
from speechqueue.speech.kernels.layers import GATE, Convolution, leaky
from speechqueue.speech.kernels.rows import empty, join, padded_channels
from speechqueue.speech.kernels.runner import Runner

SPEAKER = "speaker"


class GatedLayer(NamedTuple):
    gates: Convolution
    speaker: Convolution | None
    """What the speaker adds to the gates."""
    residual: Convolution
    changed: slice
    """The channels of the state that the residual is added to."""


class Coupling(NamedTuple):
    """Shifts one half of the latent by a function of the other."""

    given: slice
    pre: Convolution
    layers: Sequence[GatedLayer]


@dataclass(frozen=True)
class FusedFlow:
    """Its state is rows of [first half, hidden, second half].

    Each half lies beside the hidden channels, so that one convolution adds to both.
    """

    hidden: slice
    couplings: Sequence[Coupling]
    extent: Extent

    def run(self, runner: Runner, prior: Array, speaker: Array | None) -> Array:
        half, hidden = prior.shape[1] // 2, self.hidden
        state = empty(len(prior), hidden.stop + padded_channels(half))
        state[:] = 0
        halves = state[:, :half], state[:, hidden.stop : hidden.stop + half]
        halves[0][:], halves[1][:] = np.split(prior, 2, axis=1)
        voice = None if speaker is None else _as_row(speaker)
        for coupling in self.couplings:
            runner.convolve(coupling.pre, state[:, coupling.given], out=state[:, hidden])
            for layer in coupling.layers:
                added = (
                    []
                    if voice is None or not layer.speaker
                    else [runner.convolve(layer.speaker, voice)]
                )
                gates = runner.convolve(layer.gates, state[:, hidden], add=added)
                changed = state[:, layer.changed]
                runner.convolve(layer.residual, gates, GATE, add=[changed], out=changed)
        return np.concatenate(halves, axis=1)


@dataclass(frozen=True)
class FusedLayer:
    """A leaky ReLU, a convolution, and the sums that follow it. Tensors go by name."""

    output: str
    input: str
    slope: float
    convolution: Convolution
    addends: tuple[str, ...] = ()
    rate: int = 1
    """How many rows it makes side by side, if it upsamples."""
    crop: int = 0
    """How many of those come before the first that counts."""
    last_reads: tuple[str, ...] = ()
    """The tensors that no later layer needs."""


@dataclass(frozen=True)
class FusedStage:
    """One of the decoder's upsamplings, and the layers that follow it."""

    input: str
    layers: Sequence[FusedLayer]
    extent: Extent
    makes_audio: bool

    def run(self, runner: Runner, rows: Array, speaker: Array | None) -> Array:
        tensors = {
            self.input: rows if rows.shape[1] == padded_channels(rows.shape[1]) else join(rows)
        }
        if speaker is not None:
            tensors[SPEAKER] = _as_row(speaker)
        for layer in self.layers:
            source, added = tensors[layer.input], [tensors[name] for name in layer.addends]
            rows = runner.convolve(layer.convolution, source, leaky(layer.slope), added)
            rows = rows.reshape(len(rows) * layer.rate, -1)
            tensors[layer.output] = rows = rows[layer.crop : layer.crop + len(source) * layer.rate]
            for name in layer.last_reads:
                del tensors[name]
        return np.tanh(rows[:, :1]) if self.makes_audio else rows


def _as_row(speaker: Array) -> Array:
    return join(speaker.reshape(1, -1))
