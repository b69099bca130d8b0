"""The one CKKS parameter set, a round's padded shape, and the plan that follows from that.

Neither party can choose other parameters, and the shape is all that the provider learns.

The product is transpose(left) x right, for two matrices of bits with one row per basket. A
ciphertext holds a tile of columns for a block of rows: slot `column * lanes + lane` has two rows,
as its real and imaginary parts. Rotating by whole columns and multiplying gives one diagonal of a
pair of tiles. With baby and giant steps, a tile of g columns takes about 2 * sqrt(g) rotations.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

DEGREE = 4096
SLOTS = DEGREE // 2
# 106 bits in all, the most that the current guideline allows for 128-bit security. Data lives under
# the first prime. The second serves key switching only: each bit that it has over the first halves
# a rotation's noise in the worst slot.
DATA_BITS = 49
KEY_SWITCHING_BITS = 57
# A smaller scale is noisier, and a larger overflows sooner. docs/blind.md bounds both.
SCALE = 13 * 2.0**16

# Noise grows with the root of the baskets in one sum, and the sum itself must not overflow.
SEGMENT_ROWS = 16_384

SEED_BYTES = 64
POLYNOMIAL_BYTES = DEGREE * DATA_BITS // 8
# A fresh ciphertext's second polynomial is pseudo-random, so its seed travels instead.
FRESH_BYTES = POLYNOMIAL_BYTES + SEED_BYTES
RESULT_BYTES = 2 * POLYNOMIAL_BYTES
KEY_BYTES = 2 * DEGREE * 8 + SEED_BYTES

ROW_TILE = 1024
COLUMN_TILE = 16
TILE_WIDTHS = (16, 32, 64)
CONJUGATION = 2 * DEGREE - 1

# A panel's sums are held at once, at 98 kB each.
_SUMS_PER_PANEL = 2048
_RIGHT_PANEL_COLUMNS = 128
# Measured microseconds for a pair of products and for a key switch; a byte at about 100 Mbit/s.
_PRODUCT_COST, _KEY_SWITCH_COST, _BYTE_COST = 120, 430, 0.082


@dataclass(frozen=True)
class Shape:
    """The size of a product: its rows, and the columns of its two sides."""

    rows: int
    left_columns: int
    right_columns: int
    # Whether both sides are one matrix, which is then sent once.
    is_symmetric: bool = False

    @classmethod
    def padded(cls, rows: int, left: int, right: int | None = None) -> "Shape":
        """The shape that hides these sizes. Without `right`, the left side meets itself."""
        right_columns = bucket(left if right is None else right, COLUMN_TILE)
        return cls(bucket(rows, ROW_TILE), bucket(left, COLUMN_TILE), right_columns, right is None)

    def __str__(self) -> str:
        return f"{self.left_columns:,} x {self.right_columns:,} columns of {self.rows:,} rows"


class Diagonal(NamedTuple):
    """One diagonal of the product of two tiles.

    Its position c meets column c - giant of the left tile with column c + baby of the right.
    """

    left_tile: int
    right_tile: int
    giant: int
    baby: int


@dataclass(frozen=True)
class Plan:
    """How a product is cut into tiles, panels and segments, which fixes every message.

    A panel is the tiles that are multiplied at once, and a segment the rows that are summed.
    """

    shape: Shape
    tile_width: int
    baby_steps: int

    @property
    def lanes(self) -> int:
        """The slots that one column has in a ciphertext."""
        return SLOTS // self.tile_width

    @property
    def left_tiles(self) -> int:
        return math.ceil(self.shape.left_columns / self.tile_width)

    @property
    def right_tiles(self) -> int:
        return math.ceil(self.shape.right_columns / self.tile_width)

    @property
    def offsets(self) -> range:
        """The shifts between two tiles. In a symmetric product the larger mirror the smaller."""
        return range(self.tile_width // 2 + 1 if self.shape.is_symmetric else self.tile_width)

    @property
    def giants(self) -> range:
        return self.offsets[:: self.baby_steps]

    def segments(self) -> list[range]:
        rows = self.shape.rows
        return [range(at, min(at + SEGMENT_ROWS, rows)) for at in range(0, rows, SEGMENT_ROWS)]

    def blocks_in(self, rows: range) -> int:
        """The ciphertexts that one tile takes for these rows, which is an even number."""
        return len(rows) // (2 * self.lanes)

    def right_panels(self) -> list[range]:
        return _split(self.right_tiles, _RIGHT_PANEL_COLUMNS // self.tile_width)

    def left_panels(self) -> list[range]:
        sums_per_tile = len(self.right_panels()[0]) * len(self.offsets)
        return _split(self.left_tiles, _SUMS_PER_PANEL // sums_per_tile)

    def diagonals(self, left: range, right: range) -> Iterator[Diagonal]:
        """Two panels' diagonals in the order of the reply, which holds two in a ciphertext."""
        for left_tile in left:
            for right_tile in right:
                for offset in self.offsets:
                    if not self._is_redundant(left_tile, right_tile, offset):
                        baby = offset % self.baby_steps
                        yield Diagonal(left_tile, right_tile, offset - baby, baby)

    def left_element(self, giant: int) -> int:
        """The Galois element that rotates a left tile; 1 leaves it as it is."""
        return pow(3, -giant * self.lanes, 2 * DEGREE)

    def right_element(self, baby: int) -> int:
        """The Galois element that rotates a right tile, and conjugates one not sent apart."""
        rotation = pow(3, baby * self.lanes, 2 * DEGREE)
        return 2 * DEGREE - rotation if self.shape.is_symmetric else rotation

    def galois_elements(self) -> list[int]:
        left = map(self.left_element, self.giants)
        right = map(self.right_element, range(self.baby_steps))
        return sorted({*left, *right, CONJUGATION} - {1})

    @property
    def fresh_ciphertexts(self) -> int:
        tiles = self.right_tiles + (0 if self.shape.is_symmetric else self.left_tiles)
        return tiles * self.blocks_in(range(self.shape.rows))

    @property
    def request_bytes(self) -> int:
        keys = (len(self.galois_elements()) + 1) * KEY_BYTES
        return keys + self.fresh_ciphertexts * FRESH_BYTES

    @property
    def reply_bytes(self) -> int:
        """The reply's size, rounded up a little for half-filled results."""
        panels = len(self.left_panels()) * len(self.right_panels())
        results = len(self.segments()) * (self._diagonal_count + panels) // 2
        return results * RESULT_BYTES

    @property
    def traffic(self) -> int:
        """Bytes in both directions, with room for framing."""
        payload = self.request_bytes + self.reply_bytes
        return payload + payload // 400 + 2**14

    @property
    def cost(self) -> float:
        """The provider's microseconds plus the traffic's price, for comparing plans."""
        blocks = self.blocks_in(range(self.shape.rows))
        left = self.left_tiles * (len(self.giants) - 1) * len(self.right_panels())
        babies = self.baby_steps - (not self.shape.is_symmetric)
        right = self.right_tiles * babies * len(self.left_panels())
        key_switches = blocks * (left + right) + 1.5 * self._diagonal_count * len(self.segments())
        products = self._diagonal_count * blocks / 2
        return (
            products * _PRODUCT_COST + key_switches * _KEY_SWITCH_COST + self.traffic * _BYTE_COST
        )

    @property
    def _diagonal_count(self) -> int:
        redundant = self.left_tiles**2 if self.shape.is_symmetric else 0
        return self.left_tiles * self.right_tiles * len(self.offsets) - redundant

    def _is_redundant(self, left_tile: int, right_tile: int, offset: int) -> bool:
        """Offsets 0 and half the width mirror themselves, and a column's own count is known."""
        return self.shape.is_symmetric and (
            (offset == 0 and left_tile >= right_tile)
            or (2 * offset == self.tile_width and left_tile > right_tile)
        )


def bucket(size: int, tile: int) -> int:
    """The least of 1, 1.5, 2, 3, 4, 6, 8... times `tile` that holds `size`."""
    power = tile
    while 3 * power < 2 * size:
        power *= 2
    return power if size <= power else 3 * power // 2


@cache
def plan_for(shape: Shape) -> Plan:
    """The cheapest plan. It depends on the padded shape alone, so it tells nothing more."""
    plans = (
        Plan(shape, width, steps) for width in TILE_WIDTHS for steps in range(1, width // 2 + 1)
    )
    return min(plans, key=lambda plan: plan.cost)


def _split(count: int, longest: int) -> list[range]:
    length = math.ceil(count / math.ceil(count / longest))
    return [range(start, min(start + length, count)) for start in range(0, count, length)]
