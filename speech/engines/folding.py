"""Folding a step graph's time axis into rows, so that no op overflows the NPU's registers.

A register holds a tensor's width in 13 bits. Past that, the compiler logs `REGTASK` and writes an
engine that can hang a board: for a `Slice` along time on the RK3588, for a convolution on the
RK3576, and for a `Slice`, `Mul` or `Add` on the RK356x. So a long signal is
[1, channels, height, width], in which each row goes on from the one above. A row is then a step
within the step: it takes its tail from the row above, as the first does from the cache, and no
column is computed twice.
"""

import math

from speechqueue.speech.engines.graph_writer import GraphWriter

MAX_WIDTH = 8000
"""Of a row, in columns. It leaves room for a tail within the register's 8,192."""


def height_for_upsampling(columns: int, rate: int) -> int:
    """The fewest equal rows for `columns` that still fit when each column has become `rate`.

    It is never more than their width, so that a row holds the next one's tail. If no height will
    do, as for a prime past 1,000, it is 1, and the compiler judges.
    """
    heights = (height for height in range(1, math.isqrt(columns) + 1) if columns % height == 0)
    return next((height for height in heights if columns // height * rate <= MAX_WIDTH), 1)


def join_tail(
    writer: GraphWriter, tail: str, signal: str, columns: int, height: int
) -> tuple[str, str]:
    """Put before each row the `columns` that came before it, and cut the next step's tail.

    Both tails are [1, channels, 1, columns].
    """
    if height == 1:  # Such a row may be shorter than its tail.
        joined = writer.op("Concat", tail, signal, axis=3)
        return joined, writer.slice(joined, 3, -columns)
    # Cutting `ends` in two would make a `Split`, for which the compiler seeks layouts for minutes.
    ends = writer.slice(signal, 3, -columns)
    tails = writer.slice(writer.op("Concat", tail, ends, axis=2), 2, 0, height)
    return writer.op("Concat", tails, signal, axis=3), writer.slice(ends, 2, -1)
