"""How a layer runs on a target: its kernels, its chunks, and the layout of a chunk's memory."""

import math

import numpy as np

from speechqueue.speech.kernels.call import CHANNEL_MULTIPLE, LINE_FLOATS, Call
from speechqueue.speech.kernels.layers import Convolution
from speechqueue.speech.kernels.library import Library
from speechqueue.speech.kernels.rows import require_rows

_SMALL_MATRICES_BYTES = 1_000_000
"""These stay in the cache from chunk to chunk. Larger ones are read again, so want more tiles."""
_LEAST_TILES, _MOST_TILES = 24, 96


class Schedule:
    def __init__(self, layer: Convolution, library: Library) -> None:
        """Check the layer, and work out all that does not depend on its operands."""
        target, addresses = library.target, library.addresses
        tile, channels, width = layer.tile, layer.in_channels, len(layer.bias)
        if layer.dilation < 1 or channels % CHANNEL_MULTIPLE or width % CHANNEL_MULTIPLE:
            raise ValueError("this convolution was not packed for the kernels")
        block = target.block(width)
        panels = width // block.channels
        require_rows(layer.matrices, (panels, tile.products, channels, block.channels), dense=True)
        require_rows(layer.bias, (width,), dense=True)

        wanted = _LEAST_TILES
        if layer.matrices.nbytes > _SMALL_MATRICES_BYTES:
            fitting = target.chunk_bytes // (4 * tile.products * channels)
            wanted = int(np.clip(fitting, _LEAST_TILES, _MOST_TILES))
        self._layer, self._unit = layer, math.lcm(layer.dilation, block.tiles)
        self._most_tiles = tiles = math.ceil(wanted / self._unit) * self._unit

        vector_stride = _spread(tiles * target.lanes)
        self._call = call = Call(
            evaluate=addresses[f"evaluate_{tile.taps}_{tile.span}"],
            multiply=addresses[f"multiply_{block.channels}"],
            interpolate=addresses[f"interpolate_{tile.taps}_{tile.span}"],
            constants=addresses["constants"],
            matrices=layer.matrices.ctypes.data,
            bias=layer.bias.ctypes.data,
            in_channels=channels,
            out_channels=width,
            dilation=layer.dilation,
            pad_rows=layer.pads[0],
            taps=tile.taps,
            tile_rows=tile.rows,
            products=tile.products,
            panel_channels=block.channels,
            vector_stride=vector_stride,
            evaluated_stride=_spread(channels // target.lanes * vector_stride),
            multiplied_stride=_spread(tiles * block.channels),
        )
        # The activated rows are done with before the interpolated ones take their place.
        rows = tiles * tile.rows
        self._evaluated = max((rows + (tile.taps - 1) * layer.dilation) * channels, rows * width)
        self._multiplied = self._evaluated + tile.products * call.evaluated_stride
        self.scratch_floats: int = self._multiplied + tile.products * call.multiplied_stride

    def new_call(self, rows: int) -> Call:
        """Start a call that makes so many rows, in even chunks."""
        tile_rows, dilation = self._layer.tile.rows, self._layer.dilation
        tiles = math.ceil(rows / (tile_rows * dilation)) * dilation
        chunks = math.ceil(tiles / self._most_tiles)
        call = Call.from_buffer_copy(self._call)
        call.output_rows = rows
        call.chunk_rows = math.ceil(tiles / chunks / self._unit) * self._unit * tile_rows
        return call

    def lend_scratch(self, call: Call, address: int) -> None:
        """Give a call the `scratch_floats` at an address."""
        call.activated = call.interpolated = address
        call.evaluated = address + 4 * self._evaluated
        call.multiplied = address + 4 * self._multiplied


def _spread(floats: int) -> int:
    """Round a stride up to an odd count of lines, so that its steps use different cache sets."""
    return (math.ceil(floats / LINE_FLOATS) | 1) * LINE_FLOATS
