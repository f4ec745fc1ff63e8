"""What a frame holds. It stands for 25 ms, and has all that the decoder is given but the style."""

import numpy as np

from speechqueue.speech.decoding.steps import Array

SAMPLE_RATE = 24_000
SAMPLES_PER_FRAME = 600
STYLE_CHANNELS = 128
"""Of the decoder's half of a speaker's style. The other half shapes durations and pitch."""
TEXT_CHANNELS = 512

FFT_SAMPLES = 20
HOP_SAMPLES = 5
SPECTRUM_CHANNELS = FFT_SAMPLES + 2
"""The magnitudes of one short-time spectrum, and then its phases."""
SPECTRA_PER_FRAME = SAMPLES_PER_FRAME // HOP_SAMPLES

TEXT = slice(0, TEXT_CHANNELS)
PITCH = slice(TEXT.stop, TEXT.stop + 2)
"""In Hz, for each half of the frame."""
ENERGY = slice(PITCH.stop, PITCH.stop + 2)
SOURCE = slice(ENERGY.stop, ENERGY.stop + (SPECTRA_PER_FRAME + 1) * SPECTRUM_CHANNELS)
"""The pitch source's spectra, and the next frame's first, which a piece that ends here needs.

Their phases turn the smallest rounding into another sound, so every decoder is given the same ones.
"""
GAP = SOURCE.stop
"""The `Gap` before the frame."""
CHANNELS = GAP + 1


def source_spectra(frames: Array) -> Array:
    """Take the pitch source out of some frames, as [time, channels]."""
    spectra = frames[:, SOURCE].reshape(len(frames), -1, SPECTRUM_CHANNELS)
    return np.concatenate([spectra[:, :-1].reshape(-1, SPECTRUM_CHANNELS), spectra[-1, -1:]])


def decoder_inputs(frames: Array) -> dict[str, Array]:
    """Lay out some frames as the export's decoder takes them: [1, channels, time]."""
    return {
        "text": np.ascontiguousarray(frames[:, TEXT].T[None]),
        "pitch": frames[:, PITCH].reshape(1, 1, -1),
        "energy": frames[:, ENERGY].reshape(1, 1, -1),
        "source": np.ascontiguousarray(source_spectra(frames).T[None]),
    }
