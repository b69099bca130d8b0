"""Step 2 of the exchange: rare items go, the rest become random symbols, baskets are shuffled."""

from dataclasses import dataclass

import numpy as np

from veilmine.randomness import secret_permutation
from veilmine.sales.baskets import Baskets
from veilmine.sales.vertical import baskets_of_items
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
    counts, contents = baskets.item_counts(), baskets.contents
    is_frequent = counts >= min_count
    frequent = np.flatnonzero(is_frequent)
    is_sent = np.zeros(len(contents), dtype=np.bool_)
    for rows, block in contents.blocks():
        before = np.append(0, is_frequent.take(block.values).cumsum(dtype=np.int32))
        is_sent[rows] = np.diff(before[block.starts]) > 0
    sent = np.flatnonzero(is_sent)
    limits.check_upload_size(len(sent), len(frequent), int(counts[frequent].sum()))

    item_of_symbol = frequent[secret_permutation(len(frequent))]
    order = sent[secret_permutation(len(sent))]
    return Disguise(
        item_of_symbol, baskets_of_items(contents, item_of_symbol, counts, order)[0], len(sent)
    )
