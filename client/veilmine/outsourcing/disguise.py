"""Step 2 of the exchange: rare items go, the rest become random symbols, baskets are shuffled."""

from dataclasses import dataclass

import numpy as np

from veilmine.randomness import secret_permutation
from veilmine.sales.baskets import Baskets
from veilmine_common import limits
from veilmine_common.ragged import Ints, Ragged


@dataclass(frozen=True, eq=False)
class Disguise:
    # Stays with the owner.
    item_of_symbol: Ints
    # Goes to the provider. Baskets that hold no frequent item are not among them.
    baskets_of_symbol: Ragged
    baskets: int


def disguise(baskets: Baskets, min_count: int) -> Disguise:
    is_frequent = baskets.item_counts() >= min_count
    frequent = np.flatnonzero(is_frequent)
    contents = baskets.contents.keeping(is_frequent[baskets.contents.values])
    limits.check_upload_size(len(contents), len(frequent), len(contents.values))

    item_of_symbol = frequent[secret_permutation(len(frequent))]
    symbol_of_item = np.zeros(len(baskets.items), dtype=np.int32)
    symbol_of_item[item_of_symbol] = np.arange(len(frequent))
    new_positions, basket_count = secret_permutation(len(contents)), len(contents)
    purchases = (
        (symbol_of_item[block.values], np.repeat(new_positions[rows], block.lengths()))
        for rows, block in contents.blocks()
    )
    bitmaps = Ragged.from_blocks_of_pairs(purchases, len(contents.values), len(frequent))
    return Disguise(item_of_symbol, bitmaps, basket_count)
