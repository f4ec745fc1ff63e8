"""Convolutions with a half to a third of the multiplications, by Winograd's method.

Convolving is multiplying polynomials, and polynomials multiply pointwise once evaluated. So time is
cut into tiles, each tile is evaluated at a few points, one matrix product a point does the work of
all the taps, and the results are interpolated. Only the rounding differs from a plain convolution.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.engines.graph_writer import GraphWriter

_MIN_LONE_MATRIX = 192 * 192

_REAL_POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2)
"""With infinity. More real points would amplify rounding, so the rest lie on the unit circle."""


def added_bytes(weight: Array) -> int:
    """How much the weight grows when stored by the point, as there are more points than taps."""
    points, taps = transforms(weight.shape[2]).kernel.shape
    return int(weight.nbytes // taps * (points - taps))


class Transforms(NamedTuple):
    """The matrices of a tile, which is `interpolate @ ((kernel @ taps) * (evaluate @ inputs))`."""

    evaluate: Array
    kernel: Array
    interpolate: Array


@cache
def transforms(taps: int) -> Transforms:
    pairs = 0 if taps <= 5 else taps // 2 - 1
    circle = np.exp(1j * np.pi * np.arange(1, pairs + 1) / (pairs + 1))
    points = np.array([*_REAL_POINTS, *circle, *circle.conj()])
    span = len(points) + 1

    def at_points(terms: int) -> Array:
        """The matrix that evaluates a polynomial at infinity (its last term) and at each point."""
        return np.vstack([np.eye(terms)[-1], np.vander(points, terms, increasing=True)])

    real, upper = slice(len(_REAL_POINTS) + 1), slice(len(_REAL_POINTS) + 1, span - pairs)

    def real_rows(matrix: Array) -> Array:
        """Make the rows real: three for each complex point, which stands for its conjugate too."""
        re, im = matrix[upper].real, matrix[upper].imag
        return np.vstack([matrix[real].real, re, im, re + im])

    outputs = at_points(span - taps + 1)
    re, im = 2 * outputs[upper].real, 2 * outputs[upper].imag
    return Transforms(
        real_rows(np.linalg.inv(at_points(span)).T),
        real_rows(at_points(taps)),
        np.vstack([outputs[real].real, re + im, im - re, -im]).T,
    )


def convolve(
    writer: GraphWriter, rows: str, weight: Array, bias: Array, dilation: int, pad: int
) -> str:
    """Add a convolution from [time, in] to [time, out], with `pad` rows of zeros at each end.

    A dilated convolution is `dilation` plain ones interleaved, so that many rows count as one.
    """
    out_channels, in_channels, taps = weight.shape
    op, (evaluate, kernel, interpolate) = writer.op, transforms(taps)
    (points, span), stride = evaluate.shape, len(interpolate)
    block = stride * dilation

    length = op("Add", op("Shape", rows, end=1), [2 * pad - (taps - 1) * dilation])
    surplus = op("Mod", op("Neg", length), [block])
    padded = op("Pad", rows, op("Concat", [pad, 0], op("Add", surplus, [pad]), [0], axis=0))
    firsts = op("Range", np.array(0), op("Squeeze", length), np.array(block))
    places = op("Add", op("Div", firsts, [dilation]), np.arange(span)[:, None])
    tiles = op("Gather", op("Reshape", padded, [-1, dilation * in_channels]), places)

    values = op("MatMul", evaluate.astype(np.float32), op("Reshape", tiles, [span, -1]))
    matrices = np.einsum("pt,oit->pio", kernel, weight).astype(np.float32)
    products = _multiply(writer, op("Reshape", values, [points, -1, in_channels]), matrices)
    outputs = op("MatMul", interpolate.astype(np.float32), op("Reshape", products, [points, -1]))

    outputs = op("Reshape", outputs, [stride, -1, dilation * out_channels])
    # The runtime adds a bias to a few long rows much faster than to many short ones.
    blocks = op("Reshape", op("Transpose", outputs, perm=[1, 0, 2]), [-1, block * out_channels])
    blocks = op("Add", blocks, np.tile(bias, block))
    return op("Slice", op("Reshape", blocks, [-1, out_channels]), [0], length, [0])


def _multiply(writer: GraphWriter, values: str, matrices: Array) -> str:
    """Multiply each point's [tiles, in] by its matrix.

    The runtime packs a lone matrix once, as it loads, but a stack of them at every run. For large
    matrices, that costs more than taking the points apart.
    """
    if matrices[0].size < _MIN_LONE_MATRIX:
        return writer.op("MatMul", values, matrices)
    each = zip(writer.ops(len(matrices), "Split", values), matrices, strict=True)
    return writer.op("Concat", *(writer.op("MatMul", *pair) for pair in each), axis=0)
