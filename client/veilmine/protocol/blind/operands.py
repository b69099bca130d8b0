"""Step 2 with `blind`: a product's padded, shuffled columns of bits, and their form in slots."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilmine.randomness import secret_permutation, secret_signs
from veilmine_common.ckks.parameters import Plan
from veilmine_common.ragged import Ints, Mask, Ragged

Slots = NDArray[np.complex64]
PackedBits = NDArray[np.uint8]


class Segment:
    """The bits of every item over the rows that are summed together."""

    def __init__(self, bits: PackedBits, rows: range) -> None:
        self.bits = np.unpackbits(bits[:, rows.start // 8 : rows.stop // 8], axis=1).view(np.bool_)
        # Flipping a row on both sides changes no product, and keeps errors from lining up.
        self.row_signs = secret_signs(len(rows))


@dataclass(frozen=True, eq=False)
class CorrectionTerms:
    """What must be taken out of one segment's results to leave counts, by column."""

    ones: Ints
    # By column and lane. Winograd's (a0 + b1)(a1 + b0) gives a0 b0 + a1 b1 in one multiplication,
    # and adds a0 a1 and b0 b1, which the client knows.
    self_products: Ints


class Operand:
    """One side of a product: a column for each itemset, at a secret place among the padding."""

    def __init__(self, plan: Plan, tiles: int, itemsets: Ints, item_count: int) -> None:
        self._plan = plan
        self.width = tiles * plan.tile_width
        self.column_of_itemset = secret_permutation(self.width)[: len(itemsets)]
        self._itemsets = np.full((self.width, itemsets.shape[1]), item_count)
        self._itemsets[self.column_of_itemset] = itemsets
        # Slots of random sign make a result's coefficients small, so that they cannot overflow.
        self.slot_signs = secret_signs(self.width * plan.lanes).reshape(self.width, plan.lanes)
        self.corrections: list[CorrectionTerms] = []

    def begin_segment(self) -> None:
        self_products = np.zeros(self.slot_signs.shape, dtype=np.int16)
        self.corrections.append(
            CorrectionTerms(np.zeros(self.width, dtype=np.int32), self_products)
        )

    def columns_of(self, tiles: range) -> slice:
        return slice(tiles.start * self._plan.tile_width, tiles.stop * self._plan.tile_width)

    def bits(self, segment: Segment, columns: slice) -> Mask:
        """For each of these columns, the rows that hold all of its itemset's items."""
        first, *others = self._itemsets[columns].T
        bits: Mask = segment.bits[first]
        for items in others:
            bits &= segment.bits[items]
        return bits

    def slots(self, segment: Segment, columns: slice, bits: Mask) -> Slots:
        """The values to encrypt, by block, tile and slot. Their correction terms are noted too.

        A bit becomes 1 or -1, which halves the noise and the range.
        """
        lanes = self._plan.lanes
        values = ((2 * bits.view(np.int8) - 1) * segment.row_signs).reshape(len(bits), -1, 2, lanes)
        real, imaginary = values[:, :, 0], values[:, :, 1]
        corrections = self.corrections[-1]
        corrections.ones[columns] = bits.sum(axis=1)
        corrections.self_products[columns] = (
            real[:, ::2] * real[:, 1::2] - imaginary[:, ::2] * imaginary[:, 1::2]
        ).sum(axis=1)
        slots = np.empty((real.shape[1], len(bits), lanes), dtype=np.complex64)
        signs = self.slot_signs[columns]
        slots.real, slots.imag = real.swapaxes(0, 1) * signs, imaginary.swapaxes(0, 1) * signs
        return slots.reshape(len(slots), -1, self._plan.tile_width * lanes)


def packed_bits(baskets: Ragged, item_count: int) -> PackedBits:
    """Each item's bits, eight baskets to a byte. Unlike lists, they read as quickly if full."""
    # The extra item is in no basket, and makes the padding columns.
    bits = np.zeros((item_count + 1, len(baskets) // 8), dtype=np.uint8)
    for rows, block in baskets.blocks():
        row = block.row_of_each_value() + rows.start
        places = block.values.astype(np.int64) * bits.shape[1] + row // 8
        np.add.at(bits.reshape(-1), places, (128 >> row % 8).astype(np.uint8))
    return bits
