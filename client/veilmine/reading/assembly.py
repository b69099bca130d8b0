"""From purchases, as the files list them, to baskets."""

import numpy as np

from veilmine.phrasing import counted
from veilmine.reading.baskets import name_items
from veilmine.reading.column import Column
from veilmine.reading.money import Amounts
from veilmine.reading.names import quoted, tidy, unguard_formula
from veilmine_common.ragged import Ints, Ragged


def summed(amounts: Amounts, baskets: Ints, items: Ints, contents: Ragged) -> Amounts:
    """For each value of `contents`, the sum over its lines."""
    pairs = contents.row_of_each_value().astype(np.int64) << 32 | contents.values
    places = pairs.searchsorted(baskets.astype(np.int64) << 32 | items)
    return np.bincount(places, amounts, len(pairs)).astype(np.float64, copy=False)


def categories_of(
    cells: Column, items: Ints, names: tuple[str, ...]
) -> tuple[tuple[str | None, ...], tuple[str, ...]]:
    """Each item's commonest category, and a remark if some item has several."""
    titles, kinds = name_items(cells, lambda text: unguard_formula(tidy(text)))
    pairs = (items.astype(np.int64) << 32 | kinds)[kinds >= 0]
    pairs, uses = np.unique(pairs, return_counts=True)
    # The last to be written stays: the commonest, and of equals the first in the alphabet.
    ranked = pairs[np.lexsort((-pairs, uses))].tolist()
    category = {pair >> 32: titles[pair & 0xFFFFFFFF] for pair in ranked}
    categories = tuple(map(category.get, range(len(names))))
    torn = np.flatnonzero(np.bincount(pairs >> 32) > 1)
    if not len(torn):
        return categories, ()
    return categories, (
        f"Took the commonest category for {counted(len(torn), 'item')} with several, "
        f"such as {quoted(names[torn[0]])}.",
    )
