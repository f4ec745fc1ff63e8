"""One-dimensional convolution in numpy.

The encoders run once a recording, so they read each weight as they need it and keep none loaded.
"""

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.files.tensors import Tensors


def same_convolution(x: Array, tensors: Tensors, dilation: int = 1) -> Array:
    """Convolve [channels, time], with both ends mirrored so that the length stays the same."""
    weight = tensors["weight"]
    reach = (weight.shape[-1] - 1) * dilation // 2
    padded = np.pad(x, ((0, 0), (reach, reach)), "reflect")
    return _convolve(padded, weight, 1, dilation) + _bias(tensors)


def causal_convolution(x: Array, tensors: Tensors, stride: int = 1, *, edge: bool = False) -> Array:
    """Convolve, with the start and a last partial stride padded with zeros or `edge` values."""
    weight = tensors["weight"]
    padding = (0, 0), (weight.shape[-1] - stride, -x.shape[1] % stride)
    padded = np.pad(x, padding, "edge") if edge else np.pad(x, padding)
    return _convolve(padded, weight, stride, 1) + _bias(tensors)


def _convolve(x: Array, weight: Array, stride: int, dilation: int) -> Array:
    span = (weight.shape[-1] - 1) * dilation + 1
    windows = np.lib.stride_tricks.sliding_window_view(x, span, axis=1)[:, ::stride, ::dilation]
    return np.tensordot(weight, windows, ((1, 2), (0, 2)))


def _bias(tensors: Tensors) -> Array | int:
    return tensors["bias"][:, None] if "bias" in tensors else 0
