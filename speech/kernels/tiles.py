"""The tiles by which Winograd's method does a convolution in fewer multiplications.

Convolving is multiplying polynomials, and polynomials multiply pointwise once evaluated. So time is
cut into tiles, each tile is evaluated at a few points, one matrix product a point does the work of
all the taps, and the results are interpolated. Only the rounding differs from a plain convolution.
"""

import math
from typing import NamedTuple


class Tile(NamedTuple):
    taps: int
    span: int
    """The rows that it reads."""

    @property
    def rows(self) -> int:
        """The rows that it makes."""
        return self.span - self.taps + 1

    @property
    def complex_points(self) -> int:
        """Over eight real points would amplify rounding, so the rest lie on the unit circle.

        Each stands for its conjugate too, and takes three real products.
        """
        return max(0, self.span - 8) // 2

    @property
    def products(self) -> int:
        return self.span + self.complex_points


_MOST_WEIGHTS_PER_TAP = {
    Tile(1, 1): math.inf,
    Tile(2, 8): 512 * 512,
    Tile(2, 4): math.inf,
    Tile(3, 8): 512 * 512,
    Tile(3, 4): math.inf,
    Tile(5, 14): 128 * 128,
    Tile(5, 8): math.inf,
    Tile(7, 16): math.inf,
    Tile(11, 22): math.inf,  # Past this span, rounding grows by 10 dB a step.
}
"""Each product has a matrix of its own. A wide layer has few rows to spread the reading of those
over, so it gets a shorter tile."""

TILES = tuple(_MOST_WEIGHTS_PER_TAP)
MAX_TAPS = TILES[-1].taps


def choose_tile(taps: int, weights_per_tap: int) -> Tile:
    """Choose a tile with at least that many taps."""
    fitting = (tile for tile in TILES if weights_per_tap <= _MOST_WEIGHTS_PER_TAP[tile])
    return next(tile for tile in fitting if tile.taps >= taps)
