"""The tensors that the kernels take: float32 rows of [time, channels], padded to whole vectors."""

import math

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.kernels.call import CHANNEL_MULTIPLE, LINE_FLOATS


def padded_channels(channels: int) -> int:
    return channels + -channels % CHANNEL_MULTIPLE


def empty(*shape: int) -> Array:
    """Allocate on a cache line's edge, since a vector across two lines takes twice as long."""
    size = math.prod(shape)
    room = np.empty(size + LINE_FLOATS, np.float32)
    start = -room.ctypes.data // room.itemsize % LINE_FLOATS
    return room[start : start + size].reshape(shape)


def require_rows(array: Array, shape: tuple[int, ...], dense: bool = False) -> None:
    """Refuse what a kernel would misread. Unless it must be `dense`, its rows may lie apart."""
    packed = array.flags.c_contiguous if dense else array.strides[-1] == array.itemsize
    if array.shape != shape or array.dtype != np.float32 or not (packed and array.flags.aligned):
        raise ValueError(
            f"a kernel needs float32 of {shape} with adjacent channels, not {array.dtype} of "
            f"{array.shape} with strides of {array.strides}"
        )


def join(*parts: Array) -> Array:
    """Copy some rows side by side, and pad their channels with zeros."""
    channels = sum(part.shape[1] for part in parts)
    rows = empty(len(parts[0]), padded_channels(channels))
    np.concatenate(parts, axis=1, out=rows[:, :channels])
    rows[:, channels:] = 0
    return rows
