"""The matrices of a tile, which is `interpolate @ ((weigh @ taps) * (evaluate @ rows))`.

The points come in pairs, z and -z, at which a polynomial's even and odd terms have the same sums.
So each transform is given as a few sparse matrices, which take under half the work of a full one.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.kernels.tiles import Tile

_REAL_POINTS = (1, 2, 0.5)
_BUTTERFLY = np.array([[1, 1], [1, -1]])
# A complex product takes three real ones: of the real parts, the imaginary parts, and their sums.
_TO_THREE = np.array([[1, 0], [0, 1], [1, 1]])
_FROM_THREE = np.array([[1, -1, 0], [-1, -1, 1]])


class Transforms(NamedTuple):
    evaluate: list[Array]
    """Its factors, in the order in which they apply."""
    weigh: Array
    interpolate: list[Array]


class _Points(NamedTuple):
    """A point and its mirror images, for a polynomial of some length."""

    sums: Array
    """From the terms to the sums of the even and the odd ones."""
    butterfly: Array
    """From those to the values at the points."""
    to_factors: Array
    """From those to the real numbers that are multiplied."""
    from_products: Array


@cache
def transforms(tile: Tile) -> Transforms:
    """Transpose the algorithm that multiplies polynomials of `tile.rows` and `tile.taps` terms."""
    whole, made, taps = (_all_points(tile, terms) for terms in (tile.span, tile.rows, tile.taps))
    halving = np.diag(1 / np.abs(whole.butterfly).sum(axis=0))
    return Transforms(
        [halving @ np.linalg.inv(whole.sums).T, whole.butterfly, whole.from_products.T],
        taps.to_factors @ taps.butterfly @ taps.sums,
        [made.to_factors.T, made.butterfly, made.sums.T],
    )


def _all_points(tile: Tile, terms: int) -> _Points:
    ends = np.eye(terms)[[0, -1][: tile.span]]  # The values at zero and at infinity.
    groups = [_Points(ends, *[np.eye(len(ends))] * 3)]
    for point in _REAL_POINTS[: max(0, tile.span // 2 - 1)]:
        groups.append(_Points(_even_and_odd(point, terms), _BUTTERFLY, np.eye(2), np.eye(2)))
    arcs = tile.complex_points + 1
    for arc in range(1, arcs // 2 + 1):
        even, odd = _even_and_odd(np.exp(1j * np.pi * arc / arcs), terms)
        if 2 * arc == arcs:  # At i, the mirror image is the conjugate.
            groups.append(
                _Points(np.array([even.real, odd.imag]), np.eye(2), _TO_THREE, _FROM_THREE)
            )
        else:
            sums = np.array([even.real, even.imag, odd.real, odd.imag])
            twice = (np.kron(np.eye(2), matrix) for matrix in (_TO_THREE, _FROM_THREE))
            groups.append(_Points(sums, np.kron(_BUTTERFLY, np.eye(2)), *twice))
    all_sums, *others = zip(*groups, strict=True)
    return _Points(np.vstack(all_sums), *map(_block_diagonal, others))


def _even_and_odd(point: complex, terms: int) -> Array:
    powers = np.arange(terms)
    return np.array([point**powers * (powers % 2 == parity) for parity in (0, 1)])


def _block_diagonal(blocks: tuple[Array, ...]) -> Array:
    return np.block(
        [
            [
                row if i == j else np.zeros((len(row), other.shape[1]))
                for j, other in enumerate(blocks)
            ]
            for i, row in enumerate(blocks)
        ]
    )
