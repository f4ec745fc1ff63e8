"""Rotary position embedding."""

import numpy as np

from speechqueue.speech.decoding.steps import Array


def rotary_angles(start: int, count: int, head_dim: int, theta: float) -> Array:
    """[count, head_dim / 2] angles from position `start`, reduced so that fp16 can hold them.

    The product is rounded to fp32 first, as the official package rounds it.
    """
    exponents = np.arange(0, head_dim, 2, dtype=np.float32) / head_dim
    angles = np.outer(np.arange(start, start + count, dtype=np.float32), 1 / theta**exponents)
    return (angles.astype(np.float64) % (2 * np.pi)).astype(np.float32)
