"""The one argument of every kernel. The code generator and the caller both take it from here."""

from ctypes import Structure, c_float, c_int64, c_void_p

CHANNEL_MULTIPLE = 16
"""Rows are padded to a multiple of this many channels, which fills every target's vectors."""
LINE_FLOATS = 16
"""A cache line."""
MAX_ADDENDS = 2
PARAMETER_COUNTS = {"leaky": 0, "gate": 0, "norm_leaky": 3, "norm_snake": 5}
"""The rows of `parameters` that each activation reads."""


class Call(Structure):
    """A convolution to run. Strides and sizes count floats."""

    _fields_ = (
        # The kernel for each step of a chunk, and the numbers that they all read.
        ("activate", c_void_p),
        ("evaluate", c_void_p),
        ("multiply", c_void_p),
        ("interpolate", c_void_p),
        ("finish", c_void_p),
        ("constants", c_void_p),
        # The layer.
        ("matrices", c_void_p),
        ("bias", c_void_p),
        ("in_channels", c_int64),
        ("out_channels", c_int64),
        ("dilation", c_int64),
        ("pad_rows", c_int64),
        ("taps", c_int64),
        ("tile_rows", c_int64),
        ("products", c_int64),
        ("panel_channels", c_int64),
        # Its operands.
        ("parameters", c_void_p),
        ("slope", c_float),
        ("source", c_void_p),
        ("source_stride", c_int64),
        ("source_rows", c_int64),
        ("addend0", c_void_p),
        ("addend0_stride", c_int64),
        ("addend1", c_void_p),
        ("addend1_stride", c_int64),
        ("output", c_void_p),
        ("output_stride", c_int64),
        ("output_rows", c_int64),
        ("sums", c_void_p),  # float64 [chunk, 2, channel], of outputs and their squares; or null
        # The chunks to do, and one chunk's working memory.
        ("first_chunk", c_int64),
        ("stop_chunk", c_int64),
        ("chunk_rows", c_int64),
        ("activated", c_void_p),  # [row, channel]
        ("evaluated", c_void_p),  # [product, vector of channels, tile, lane]
        ("multiplied", c_void_p),  # [product, tile, channel of one panel]
        ("interpolated", c_void_p),  # [row, channel]
        ("vector_stride", c_int64),  # in `evaluated`
        ("evaluated_stride", c_int64),  # between products
        ("multiplied_stride", c_int64),  # between products
        # Where the work stands. The kernel `convolve` sets these for the others.
        ("start_row", c_int64),
        ("rows", c_int64),
        ("groups", c_int64),  # of `dilation` tiles, whose rows interleave
        ("panel", c_int64),  # its first channel
    )
