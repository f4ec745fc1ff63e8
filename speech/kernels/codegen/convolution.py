"""The kernels of a convolution. `convolve` runs the others in turn, for one chunk after another."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.kernels.call import LINE_FLOATS
from speechqueue.speech.kernels.codegen.activations import Parameter
from speechqueue.speech.kernels.codegen.builder import Kernel, Value, Variable
from speechqueue.speech.kernels.targets import Block
from speechqueue.speech.kernels.tiles import Tile
from speechqueue.speech.kernels.winograd import transforms

_PREFETCH_SHARES = 4
"""A matrix is fetched during this many blocks of the product before its own."""
_AHEAD_FLOATS = 1024
"""How far ahead whole tensors are fetched. The CPU's own prefetcher stops at each page's end."""


def convolve(k: Kernel) -> None:
    with k.loop(k["stop_chunk"], start=k["first_chunk"]) as chunk:
        k["start_row"] = chunk * k["chunk_rows"]
        k["rows"] = (k["output_rows"] - k["start_row"]).at_most(k["chunk_rows"])
        group_rows = k["tile_rows"] * k["dilation"]
        k["groups"] = (k["rows"] + group_rows - 1) / group_rows
        k.call("activate")
        k.call("evaluate")
        with k.loop(k["out_channels"], step=k["panel_channels"]) as panel:
            k["panel"] = panel
            k.call("multiply")
            k.call("interpolate")
        k.call("finish")
        with k.if_given("sums") as sums:
            _sum_outputs(k, sums + chunk * k["out_channels"] * 4)


def activate(k: Kernel, activation: Callable[[Value, Parameter], Value]) -> None:
    """Activate the rows that the chunk's tiles read. Those past the source's ends are zeros."""
    channels, first = k["in_channels"], k["start_row"] - k["pad_rows"]
    count = (k["groups"] * k["tile_rows"] + k["taps"] - 1) * k["dilation"]
    start, stop = (
        (edge - first).at_least(0).at_most(count) for edge in (k.integer(0), k["source_rows"])
    )
    for left, right in ((k.integer(0), start), (stop, count)):
        with k.loop(right * channels, k.lanes, left * channels) as place:
            (k["activated"] + place).store(k.constant(0))  # A literal would call `memset`.
    with k.loop(stop, start=start) as row, k.loop(channels, k.lanes) as channel:
        source = k["source"] + ((first + row) * k["source_stride"] + channel)
        (source + _AHEAD_FLOATS).prefetch()
        made = activation(source, lambda n: (k["parameters"] + (channels * n + channel)).load())
        (k["activated"] + (row * channels + channel)).store(made)


def evaluate(k: Kernel, tile: Tile) -> None:
    channels = k["in_channels"]
    with _each_tile(k, tile) as (index, row), k.loop(channels / k.lanes) as vector:
        rows = k["activated"] + (row * channels + vector * k.lanes)
        points = k["evaluated"] + (vector * k["vector_stride"] + index * k.lanes)
        inputs = _addresses(rows, k["dilation"] * channels, tile.span)
        outputs = _addresses(points, k["evaluated_stride"], tile.products)
        _transform(transforms(tile).evaluate, inputs, outputs)


def multiply(k: Kernel, block: Block) -> None:
    """Multiply each point's tiles by one panel of its matrix. Nearly all the time goes here.

    The last block may run past the chunk's tiles. Its surplus is never read.
    """
    channels, lanes = k["in_channels"], k.lanes
    matrix_size, step_size = channels * block.channels, lanes * block.channels
    panel = k["matrices"] + k["panel"] * k["products"] * channels
    with (
        k.loop(k["products"]) as product,
        k.loop(k["groups"] * k["dilation"], block.tiles) as tile,
    ):
        matrix = panel + product * matrix_size
        turn = tile / block.tiles
        share = turn - turn / _PREFETCH_SHARES * _PREFETCH_SHARES
        ahead = matrix + (matrix_size + share * matrix_size / _PREFETCH_SHARES)
        tiles = k["evaluated"] + (product * k["evaluated_stride"] + tile * lanes)
        sums = [
            [Variable(k.zero) for _ in range(0, block.channels, lanes)] for _ in range(block.tiles)
        ]
        with k.loop(channels / lanes) as step:
            _add_products(
                sums,
                tiles + step * k["vector_stride"],
                matrix + step * step_size,
                ahead + step * (step_size // _PREFETCH_SHARES),
            )
        made = k["multiplied"] + (product * k["multiplied_stride"] + tile * block.channels)
        for index, total in enumerate(total for row in sums for total in row):
            (made + index * lanes).store(total.get())


def interpolate(k: Kernel, tile: Tile) -> None:
    channels, width = k["out_channels"], k["panel_channels"]
    with _each_tile(k, tile) as (index, row), k.loop(width, k.lanes) as channel:
        points = k["multiplied"] + (index * width + channel)
        rows = k["interpolated"] + (row * channels + k["panel"] + channel)
        inputs = _addresses(points, k["multiplied_stride"], tile.products)
        outputs = _addresses(rows, k["dilation"] * channels, tile.rows)
        _transform(transforms(tile).interpolate, inputs, outputs)


def finish(k: Kernel, addends: int) -> None:
    """Add the bias and the residuals, and write the chunk's rows of the output."""
    channels = k["out_channels"]
    with k.loop(k["rows"]) as row, k.loop(channels, k.lanes) as channel:

        def address(name: str) -> Value:
            place = k[name] + ((k["start_row"] + row) * k[f"{name}_stride"] + channel)
            (place + _AHEAD_FLOATS).prefetch()
            return place

        total = (k["interpolated"] + (row * channels + channel)).load()
        total += (k["bias"] + channel).load()
        for index in range(addends):
            total += address(f"addend{index}").load()
        address("output").store(total)


def _sum_outputs(k: Kernel, sums: Value) -> None:
    """Sum the chunk's outputs and their squares, in doubles, since a variance is a difference."""
    with k.loop(k["out_channels"], k.lanes) as channel:
        total, squares = (Variable(k.zero.to_double()) for _ in range(2))
        with k.loop(k["rows"]) as row:
            place = (k["start_row"] + row) * k["output_stride"] + channel
            x = (k["output"] + place).load().to_double()
            total.set(total.get() + x)
            squares.set(x.fma(x, squares.get()))
        (sums + channel * 2).store(total.get())
        (sums + (k["out_channels"] + channel) * 2).store(squares.get())


def _add_products(
    sums: Sequence[Sequence[Variable]], tiles: Value, weights: Value, ahead: Value
) -> None:
    """Add the products of one vector of input channels to a block's sums."""
    lanes, columns = tiles.kernel.lanes, len(sums[0])
    # NEON multiplies by any lane of a register. x86 does better to broadcast from memory.
    by_lane = tiles.kernel.target.name == "neon"
    held = [(tiles + row * lanes).load() for row in range(len(sums)) if by_lane]
    for lane in range(lanes):
        first = lane * columns * lanes
        if first % (LINE_FLOATS * _PREFETCH_SHARES) == 0:
            (ahead + first // _PREFETCH_SHARES).prefetch()
        vectors = [(weights + (first + column * lanes)).load() for column in range(columns)]
        for row, totals in enumerate(sums):
            x = held[row].lane(lane) if by_lane else (tiles + (row * lanes + lane)).broadcast()
            for total, vector in zip(totals, vectors, strict=True):
                total.set(vector.fma(x, total.get()))


@contextmanager
def _each_tile(k: Kernel, tile: Tile) -> Iterator[tuple[Value, Value]]:
    """Loop over each tile's number and first row. A dilated tile takes every nth row."""
    dilation = k["dilation"]
    with k.loop(k["groups"]) as group, k.loop(dilation) as phase:
        yield group * dilation + phase, group * dilation * tile.rows + phase


def _addresses(first: Value, stride: Value, count: int) -> list[Value]:
    return [first + stride * index for index in range(count)]


def _transform(factors: Sequence[Array], inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
    values = [address.load() for address in inputs]
    for matrix in factors:
        values = [_weighted_sum(row, values) for row in matrix]
    for address, value in zip(outputs, values, strict=True):
        address.store(value)


def _weighted_sum(weights: Array, values: Sequence[Value]) -> Value:
    """Sum in as few instructions as the zeros and ones among the weights allow."""
    rounded = map(float, np.round(weights, 12).astype(np.float32))
    terms = [(weight, x) for weight, x in zip(rounded, values, strict=True) if weight]
    (weight, total), *others = sorted(terms, key=lambda term: term[0] != 1)
    if weight != 1:
        total *= weight
    for weight, x in others:
        total = total + x if weight == 1 else total - x if weight == -1 else x.fma(weight, total)
    return total
