"""The tiles by which Winograd's method does a convolution in fewer multiplications.

Convolving is multiplying polynomials, and polynomials multiply pointwise once evaluated. So time is
cut into tiles, each tile is evaluated at a few points, one matrix product a point does the work of
all the taps, and the results are interpolated. Only the rounding differs from a plain convolution.
"""

from typing import NamedTuple

_WIDE_WEIGHTS = 512 * 512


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


_SHORT_TILES = (Tile(2, 4), Tile(3, 4))
_LONG_TILES = (Tile(1, 1), Tile(2, 8), Tile(3, 8), Tile(5, 8), Tile(7, 16), Tile(11, 22))
"""Past a span of 22, rounding grows by 10 dB a step."""
TILES = (*_SHORT_TILES, *_LONG_TILES)
MAX_TAPS = TILES[-1].taps


def choose_tile(taps: int, weights_per_tap: int) -> Tile:
    """Choose a tile with at least that many taps.

    Each product has a matrix of its own. A wide layer has few rows to spread the reading of those
    over, so it gets a short tile.
    """
    short = _SHORT_TILES if taps > 1 and weights_per_tap > _WIDE_WEIGHTS else ()
    return next(tile for tile in (*short, *_LONG_TILES) if tile.taps >= taps)
