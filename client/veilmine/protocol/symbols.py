"""Step 2 with `symbols`: rare items go, the others become symbols, and baskets are shuffled.

This hides names and order only. Every count and co-occurrence stays, and `audit` shows how many
names a provider could work out from those.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from veilmine.randomness import secret_permutation
from veilmine.sales.baskets import Baskets, baskets_of_items
from veilmine_common.patterns import Task
from veilmine_common.protocol import codecs, limits
from veilmine_common.ragged import Ints, Ragged
from veilmine_common.wire import mining_pb2 as wire


@dataclass(frozen=True, eq=False)
class Disguise:
    """The baskets as the provider gets them, with the secret that maps its answer back."""

    # Stays with the owner.
    item_of_symbol: Ints
    # Goes to the provider. Baskets that hold no frequent item are not among them.
    baskets_of_symbol: Ragged
    baskets: int

    def request(self, task: Task) -> Iterator[wire.RequestPart]:
        """Step 3: the parts of the request, which are all that the provider is told."""
        return codecs.encode_request(task, self.baskets_of_symbol, self.baskets)


def disguise(baskets: Baskets, min_count: int) -> Disguise:
    """The items that reach `min_count`, under fresh symbols and in a fresh order of baskets."""
    counts, contents = baskets.item_counts(), baskets.contents
    is_frequent = counts >= min_count
    frequent = np.flatnonzero(is_frequent)
    filled = np.flatnonzero(contents.lengths())
    sent = filled[np.logical_or.reduceat(is_frequent[contents.values], contents.starts[filled])]
    limits.check_upload_size(len(sent), len(frequent), int(counts[frequent].sum()))

    item_of_symbol = frequent[secret_permutation(len(frequent))]
    order = sent[secret_permutation(len(sent))]
    return Disguise(
        item_of_symbol, baskets_of_items(contents, item_of_symbol, counts, order)[0], len(sent)
    )
