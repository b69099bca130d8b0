"""One item's view of the baskets: the commoner items that it is frequent with, as bitmaps."""

import numpy as np

from veilmine_common.miners.database import Database
from veilmine_common.miners.kernel import Words, kernel
from veilmine_common.ragged import Ints


class Projector:
    def __init__(self, database: Database) -> None:
        self._rows = database.items_of_basket
        self._columns = database.baskets_of_item
        # Reused for every item and left all zero, so that a call never costs one step per item.
        self._scratch = np.zeros(database.item_count, dtype=np.int32)
        self._met = np.empty(database.item_count, dtype=np.int32)

    def partners(self, item: int, min_count: int) -> tuple[Ints, Ints]:
        """The later items that share at least `min_count` baskets with it, and those counts."""
        rows = self._rows
        met_count = _tally(
            rows.starts, rows.values, self._columns[item], item, self._scratch, self._met
        )
        met = self._met[:met_count]
        partners = np.sort(met[self._scratch[met] >= min_count])
        counts = self._scratch[partners]
        self._scratch[met] = 0
        return partners, counts

    def bitmaps(self, item: int, partners: Ints) -> Words:
        """One row per partner, with one bit for each basket that holds `item`."""
        baskets = self._columns[item]
        bitmaps = np.zeros((len(partners), (len(baskets) + 63) // 64), dtype=np.uint64)
        self._scratch[partners] = np.arange(1, len(partners) + 1)
        _set_bits(self._rows.starts, self._rows.values, baskets, item, self._scratch, bitmaps)
        self._scratch[partners] = 0
        return bitmaps


@kernel
def _tally(starts: Ints, items: Ints, baskets: Ints, item: int, counts: Ints, met: Ints) -> int:
    met_count = 0
    for basket in baskets:
        # Every one of these baskets holds `item`, which ends the walk back.
        position = starts[basket + 1] - 1
        while items[position] != item:
            other = items[position]
            if counts[other] == 0:
                met[met_count] = other
                met_count += 1
            counts[other] += 1
            position -= 1
    return met_count


@kernel
def _set_bits(
    starts: Ints, items: Ints, baskets: Ints, item: int, slot_plus_one: Ints, bitmaps: Words
) -> None:
    for bit in range(len(baskets)):
        mask = np.uint64(1) << np.uint64(bit & 63)
        position = starts[baskets[bit] + 1] - 1
        while items[position] != item:
            slot = slot_plus_one[items[position]] - 1
            if slot >= 0:
                bitmaps[slot, bit >> 6] |= mask
            position -= 1
