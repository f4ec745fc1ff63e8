"""How Kokoro's frames go into an engine of a fixed length, and how its spectra become audio."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speechqueue.speech.decoding.steps import Array, Signature, Tensor, WholeLayout
from speechqueue.speech.families.kokoro.frames import (
    FFT_SAMPLES,
    GAP,
    HOP_SAMPLES,
    SAMPLE_RATE,
    SAMPLES_PER_FRAME,
    SPECTRA_PER_FRAME,
    SPECTRUM_CHANNELS,
    STYLE_CHANNELS,
    TEXT_CHANNELS,
    decoder_inputs,
)

FIRST_RATE, LAST_RATE = 10, 6
"""By how much the generator's two stages upsample. It starts at two columns a frame."""
STAGES = 4
"""The rates at which the decoder takes statistics: of frames, their halves, and those two."""
POOL_COLUMNS = 4

_MOST_ROW_FRAMES = 64
_WINDOW = np.hanning(FFT_SAMPLES + 1)[:-1].astype(np.float32)
_WINDOW_GAIN = 1.5
"""The sum of the squared windows over a sample. The export omits it, and so is 3.5 dB too loud."""


@dataclass(frozen=True)
class Rows:
    """The last stage's columns, folded into rows that are narrow enough for the NPU's registers.

    Each row repeats a margin of its neighbours, which is more than all of the stage's convolutions
    reach together. So rows exchange nothing but their statistics.
    """

    size: int
    """The engine's length in frames."""
    margin = 24 * LAST_RATE

    @property
    def count(self) -> int:
        return math.ceil(self.size / _MOST_ROW_FRAMES)

    @property
    def step(self) -> int:
        """The columns that are a row's own."""
        return math.ceil(self.size / self.count) * SPECTRA_PER_FRAME

    @property
    def width(self) -> int:
        return self.step + 2 * self.margin

    def fold(self, columns: Array) -> Array:
        """Fold [1, channels, time]. The first column, a reflection, is in the first margin."""
        padded = _pad(columns, self.count * self.step + 2 * self.margin, self.margin - 1)
        rows = sliding_window_view(padded, self.width, axis=2)[:, :, :: self.step]
        return rows.reshape(1, columns.shape[1], -1)

    def unfold(self, rows: Array) -> Array:
        """Undo `fold`, as [channels, time]."""
        rows = rows.reshape(-1, self.count, self.width)
        own = rows[:, :, self.margin : -self.margin].reshape(len(rows), -1)
        return np.concatenate([rows[:, 0, self.margin - 1 : self.margin], own], axis=1)

    def without_repeats(self, rows: Array) -> Array:
        kept = np.zeros((self.count, self.width), np.float32)
        kept[:, self.margin : -self.margin] = kept[0, : self.margin] = 1
        return rows * kept.reshape(-1)


@dataclass(frozen=True)
class KokoroLayout(WholeLayout):
    decoder_digest: str

    sample_rate = SAMPLE_RATE
    samples_per_frame = SAMPLES_PER_FRAME
    sizes = range(32, 401)
    """Past 400 frames, the first stage's one row would overflow the NPU's registers."""
    default_sizes = (96, 176, 272, 400)
    built_in_size = 1280
    context_frames = 12
    working_bytes_per_frame = 680_000

    def signature(self, size: int) -> Signature:
        # No input has four dimensions, because the board's runtime would take it as NHWC.
        rows, first_columns = Rows(size), 2 * FIRST_RATE * size
        last_columns = rows.count * rows.width
        shapes = {
            "text": (TEXT_CHANNELS, size),
            "pitch": (1, 2 * size),
            "energy": (1, 2 * size),
            "first_source": (SPECTRUM_CHANNELS * LAST_RATE, first_columns + 1),
            "last_source": (SPECTRUM_CHANNELS, last_columns),
            "style": (STYLE_CHANNELS, 1),
            "mask": (1, size),
            "half_mask": (1, 2 * size),
            "first_mask": (1, first_columns),
            "last_mask": (1, last_columns),
            "own_mask": (1, last_columns),
            "scales": (2 * STAGES, 1),
        }
        inputs = tuple(Tensor(name, (1, *shape)) for name, shape in shapes.items())
        return Signature(inputs, (Tensor("spectra", (1, SPECTRUM_CHANNELS, last_columns)),))

    def find_size(self, signature: Signature) -> int:
        return signature.inputs[0].size // TEXT_CHANNELS

    def gaps(self, frames: Array) -> Array:
        return frames[:, GAP]

    def inputs(self, frames: Array, size: int, speaker: Array | None) -> list[Array]:
        assert speaker is not None
        given, rows = decoder_inputs(frames), Rows(size)
        source, mask = given["source"], _pad(np.ones((1, 1, len(frames)), np.float32), size)
        last_mask = rows.fold(np.ones_like(source[:, :1]))
        columns = [(1, rate * size, rate * len(frames)) for rate in (1, 2, 2 * FIRST_RATE)]
        columns.append((rows.count, rows.width, source.shape[2]))
        scales = [_fp16_factors(math.prod(pool_divisors(h, w)) / real) for h, w, real in columns]
        by_phase = _pad(source, SPECTRA_PER_FRAME * size + LAST_RATE, LAST_RATE // 2)
        by_phase = by_phase.reshape(SPECTRUM_CHANNELS, -1, LAST_RATE).swapaxes(1, 2)
        return [
            _pad(given["text"], size),
            _pad(given["pitch"], 2 * size),
            _pad(given["energy"], 2 * size),
            by_phase.reshape(1, SPECTRUM_CHANNELS * LAST_RATE, -1),
            rows.fold(source),
            speaker.reshape(1, -1, 1),
            mask,
            mask.repeat(2, axis=2),
            mask.repeat(2 * FIRST_RATE, axis=2),
            last_mask,
            rows.without_repeats(last_mask),
            np.array(scales, np.float32).reshape(1, -1, 1),
        ]

    def audio(self, outputs: Sequence[Array], size: int, count: int) -> Array:
        return inverse_stft(Rows(size).unfold(outputs[0])[:, : count * SPECTRA_PER_FRAME + 1].T)


def inverse_stft(spectra: Array) -> Array:
    """Turn the last convolution's rows into audio. The NPU lacks this step's `Exp` and `Sin`."""
    log_magnitudes, phases = np.array(np.split(spectra, 2, axis=1), np.float32)
    with np.errstate(all="ignore"):  # A broken engine's audio is judged later.
        magnitudes, phases = np.exp(log_magnitudes), np.sin(phases)
        bins = np.stack([magnitudes * np.cos(phases), magnitudes * np.sin(phases)], axis=-1)
        windows = np.fft.irfft(bins.view(np.complex64)[..., 0]) * _WINDOW
        overlap = FFT_SAMPLES // HOP_SAMPLES
        hops = np.zeros((len(windows) + overlap - 1, HOP_SAMPLES), np.float32)
        for index, part in enumerate(np.split(windows, overlap, axis=1)):
            hops[index : index + len(part)] += part
    return correct_export(hops.reshape(-1)[FFT_SAMPLES // 2 : -FFT_SAMPLES // 2])


def correct_export(audio: Array) -> Array:
    """Mend the export's inverse STFT: it is too loud, and blows up its first half window."""
    audio = audio / np.float32(_WINDOW_GAIN)
    audio[: FFT_SAMPLES // 2] = 0
    return audio


def pool_divisors(height: int, width: int) -> list[int]:
    """What each step of a mean divides its sum by. The first takes in all rows.

    The norms amplify any bias that their channels share, so each is a power of two, which fp16
    holds exactly. The compiler's own pooling divides by sevens.
    """
    steps = math.ceil((width - 1).bit_length() / 2)
    return [POOL_COLUMNS << (height - 1).bit_length(), *[POOL_COLUMNS] * (steps - 1)]


def _fp16_factors(scale: float) -> tuple[float, float]:
    """Split a scale into two factors that lose next to nothing to fp16."""
    firsts = 1 + np.arange(1024) / 1024
    seconds = scale / firsts
    best = np.abs(seconds.astype(np.float16) / seconds - 1).argmin()
    return firsts[best], seconds[best]


def _pad(columns: Array, width: int, before: int = 0) -> Array:
    return np.pad(columns, ((0, 0), (0, 0), (before, width - before - columns.shape[2])))
