"""Running convolutions. The kernels trust their `Call`, so everything in it is checked here."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.kernels.call import CHANNEL_MULTIPLE, LINE_FLOATS, Call
from speechqueue.speech.kernels.layers import IDENTITY, Activation, Convolution, Moments
from speechqueue.speech.kernels.library import load_library
from speechqueue.speech.kernels.rows import empty
from speechqueue.speech.kernels.targets import Target
from speechqueue.speech.kernels.tiles import Tile
from speechqueue.speech.memory.parts import LoadOptions

_MULTIPLICATIONS_PER_CALL = 2**31
"""About a fifth of a second on a board. Between calls, the slot reports progress and gets signals."""
_MULTIPLICATIONS_PER_THREAD = 2**22
"""Less work is done before another thread has woken."""


class Runner:
    """Runs convolutions on a slot's threads, with a result that does not depend on their number.

    One thread may use it at a time.
    """

    def __init__(self, target: Target, slot: LoadOptions) -> None:
        self._library, self._on_progress = load_library(target, slot), slot.on_progress
        self._scratches = [empty(0)] * slot.threads
        self._pool = ThreadPoolExecutor(slot.threads, "kernels")

    def convolve(
        self,
        layer: Convolution,
        source: Array,
        activation: Activation = IDENTITY,
        add: Sequence[Array] = (),
        out: Array | None = None,
    ) -> Array:
        """Activate and convolve the source, and add up to two residuals.

        A residual of one row is added to every row. `out` may be one of the others.
        """
        return self._run(layer, source, activation, add, out, measured=False)[0]

    def convolve_and_measure(
        self,
        layer: Convolution,
        source: Array,
        activation: Activation = IDENTITY,
        add: Sequence[Array] = (),
        out: Array | None = None,
    ) -> tuple[Array, Moments]:
        """Do the same, and take the statistics of the output for a norm."""
        out, sums = self._run(layer, source, activation, add, out, measured=True)
        mean, mean_square = sums.sum(axis=0) / len(out)
        return out, Moments(mean, np.maximum(mean_square - mean**2, 0))

    def _run(
        self,
        layer: Convolution,
        source: Array,
        activation: Activation,
        add: Sequence[Array],
        out: Array | None,
        measured: bool,
    ) -> tuple[Array, Array]:
        target, addresses = self._library.target, self._library.addresses
        tile, channels, width = layer.tile, layer.in_channels, len(layer.bias)
        shape, panel = (layer.output_rows(len(source)), width), target.block(width).channels
        if shape[0] < 1 or layer.dilation < 1 or channels % CHANNEL_MULTIPLE:
            raise ValueError(f"this convolution cannot take rows of {source.shape}")
        out = empty(*shape) if out is None else out
        _require(layer.matrices, (width // panel, tile.products, channels, panel), dense=True)
        _require(layer.bias, (width,), dense=True)
        _require(source, (len(source), channels * activation.width))
        add = [np.broadcast_to(rows, shape) if len(rows) == 1 else rows for rows in add]
        for rows in (out, *add):
            _require(rows, shape)
        if not out.flags.writeable or np.shares_memory(out, source):
            raise ValueError("a convolution's output must be writable, and apart from its source")

        parameters = np.zeros((len(activation.parameters), channels), np.float32)
        for row, values in zip(parameters, activation.parameters, strict=True):
            row[: len(values) if isinstance(values, np.ndarray) else None] = values
        tiles = math.ceil(shape[0] / (tile.rows * layer.dilation)) * layer.dilation
        chunk_tiles = _choose_chunk(target, tile, channels, width, layer.dilation, tiles)
        chunks = math.ceil(tiles / chunk_tiles)
        sums = np.empty((chunks if measured else 0, 2, width))
        call = Call(
            activate=addresses[activation.kernel],
            evaluate=addresses[f"evaluate_{tile.taps}_{tile.span}"],
            multiply=addresses[f"multiply_{panel}"],
            interpolate=addresses[f"interpolate_{tile.taps}_{tile.span}"],
            finish=addresses[f"finish_{len(add)}"],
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
            panel_channels=panel,
            parameters=parameters.ctypes.data,
            source_rows=len(source),
            output_rows=len(out),
            sums=sums.ctypes.data if measured else None,
            chunk_rows=chunk_tiles * tile.rows,
        )
        for name, rows in zip(("source", "output", "addend0", "addend1"), (source, out, *add), strict=False):
            setattr(call, name, rows.ctypes.data)
            setattr(call, f"{name}_stride", rows.strides[0] // rows.itemsize)
        self._share_out(call, chunks, chunk_tiles * layer.matrices.size)
        return out, sums

    def _share_out(self, call: Call, chunks: int, chunk_multiplications: int) -> None:
        worth_threads = 1 + chunks * chunk_multiplications // _MULTIPLICATIONS_PER_THREAD
        threads = min(len(self._scratches), chunks, worth_threads)
        calls = [call, *(Call.from_buffer_copy(call) for _ in range(threads - 1))]
        for thread, each in enumerate(calls):
            self._lend_scratch(each, thread)
        step = threads * math.ceil(_MULTIPLICATIONS_PER_CALL / chunk_multiplications)
        for start in range(0, chunks, step):
            count = min(step, chunks - start)
            for thread, each in enumerate(calls):
                each.first_chunk = start + count * thread // threads
                each.stop_chunk = start + count * (thread + 1) // threads
            others = [self._pool.submit(self._library.convolve, each) for each in calls[1:]]
            try:
                self._library.convolve(call)
            finally:
                if others:  # They write into arrays that an exception would free.
                    wait(others)
            self._on_progress()

    def _lend_scratch(self, call: Call, thread: int) -> None:
        """Lay out one chunk's working memory."""
        target = self._library.target
        block = target.block(call.out_channels).tiles
        tiles = math.ceil(call.chunk_rows // call.tile_rows / block) * block
        call.vector_stride = _spread(tiles * target.lanes)
        call.evaluated_stride = _spread(call.in_channels // target.lanes * call.vector_stride)
        call.multiplied_stride = _spread(tiles * call.panel_channels)
        # The activated rows are done with before the interpolated ones take their place.
        activated = (call.chunk_rows + (call.taps - 1) * call.dilation) * call.in_channels
        staged = max(activated, call.chunk_rows * call.out_channels)
        evaluated = call.products * call.evaluated_stride
        size = staged + evaluated + call.products * call.multiplied_stride
        if len(self._scratches[thread]) < size:
            self._scratches[thread] = empty(size)
            self._scratches[thread][:] = 0  # Blocks read past a chunk's end, and denormals are slow.
        call.activated = call.interpolated = self._scratches[thread].ctypes.data
        call.evaluated = call.activated + 4 * staged
        call.multiplied = call.evaluated + 4 * evaluated


def _require(array: Array, shape: tuple[int, ...], dense: bool = False) -> None:
    packed = array.flags.c_contiguous if dense else array.strides[-1] == array.itemsize
    if array.shape != shape or array.dtype != np.float32 or not (packed and array.flags.aligned):
        raise ValueError(
            f"a kernel needs float32 of {shape} with adjacent channels, not {array.dtype} of "
            f"{array.shape} with strides of {array.strides}"
        )


def _spread(floats: int) -> int:
    """Round a stride up to an odd number of lines, so that its steps fall in different cache sets."""
    return (math.ceil(floats / LINE_FLOATS) | 1) * LINE_FLOATS


TUNE = {"lo": 12, "hi": 96}


def _choose_chunk(target: Target, tile: Tile, channels: int, width: int, dilation: int, tiles: int) -> int:
    unit = math.lcm(dilation, target.block(width).tiles)
    weights = 4 * tile.products * channels * width
    wanted = TUNE["lo"] if weights < TUNE.get("small", 300e3) else min(TUNE["hi"], max(TUNE.get("min", 24), TUNE.get("bytes", target.chunk_bytes) // (4 * tile.products * channels)))
    chunks = max(1, round(tiles / wanted))
    return min(tiles, math.ceil(tiles / chunks / unit) * unit)
