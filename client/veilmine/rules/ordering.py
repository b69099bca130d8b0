"""One order for itemsets and rules, whoever found them and however."""

import numpy as np

from veilmine.rules.tables import ItemsetTable, RuleTable
from veilmine_common.patterns import COUNT, ITEM, PARENT, ROOT, Triples
from veilmine_common.ragged import Ints, Ragged, pair_keys


def lengths_of(tree: Triples) -> Ints:
    """The number of items in each row. Each pass doubles the steps that it has counted."""
    ancestors = np.ascontiguousarray(tree[:, PARENT])
    lengths: Ints = (np.arange(len(tree)) != ROOT).astype(np.int32)
    while ancestors.any():
        lengths += lengths[ancestors]
        ancestors = ancestors[ancestors]
    return lengths


def order_itemsets(
    tree: Triples, length_of_row: Ints, item_of_label: Ints, names: tuple[str, ...]
) -> tuple[ItemsetTable, Ints]:
    """The itemsets by length and then by name, and the position that each row of the tree got.

    A row with a count of 0 is no itemset.
    """
    rows = np.flatnonzero(tree[:, COUNT]).astype(np.int32)
    lengths = length_of_row[rows].astype(np.min_scalar_type(length_of_row.max()))
    rows = rows[np.argsort(lengths, kind="stable")]
    members = Ragged.from_lengths(length_of_row[rows], np.empty(lengths.sum(dtype=int), np.int32))
    parents = np.ascontiguousarray(tree[:, PARENT])
    item_of_row = np.append(item_of_label, 0).astype(np.int32)[tree[:, ITEM]]
    sizes, start = np.bincount(lengths), 0
    for length in np.flatnonzero(sizes).tolist():
        stop = start + sizes[length]
        items = members.values[members.starts[start] : members.starts[stop]].reshape(-1, length)
        ancestors = rows[start:stop]
        for position in range(length):
            items[:, position] = item_of_row[ancestors]
            ancestors = parents[ancestors]
        items.sort(axis=1)
        order = _lexical_order(items, len(names))
        items[:], rows[start:stop] = items[order], rows[start:stop][order]
        start = stop
    position_of_row = np.zeros(len(tree), dtype=np.int32)
    position_of_row[rows] = np.arange(len(rows))
    return ItemsetTable(names, members, tree[rows, COUNT].astype(np.int64)), position_of_row


def sorted_itemsets(itemsets: ItemsetTable) -> ItemsetTable:
    """Itemsets that are already by length, with their items and then themselves sorted by name."""
    values, counts = [np.empty(0, dtype=np.int32)], [np.empty(0, dtype=np.int64)]
    for items, their_counts in itemsets.by_length():
        order = _lexical_order(items := np.sort(items, axis=1), len(itemsets.names))
        values.append(items[order].ravel())
        counts.append(their_counts[order])
    members = Ragged(itemsets.members.starts, np.concatenate(values))
    return ItemsetTable(itemsets.names, members, np.concatenate(counts))


def order_rules(itemsets: ItemsetTable, parts: Triples, baskets: int) -> RuleTable:
    """The rules by falling confidence, then by falling count, then as their sides are."""
    whole, antecedent, consequent = parts.T
    count = itemsets.counts[whole]
    sides = pair_keys(antecedent, consequent)
    order = np.argsort(sides)
    order = order[np.lexsort((-count[order], (-count / itemsets.counts[antecedent])[order]))]
    return RuleTable(itemsets, parts[order], baskets)


def _lexical_order(items: Ints, item_count: int) -> Ints:
    """The order of these rows. As many columns as fit share a key, as each costs a sort."""
    bits = max(item_count - 1, 1).bit_length()
    keys = []
    for first in range(0, items.shape[1], 63 // bits):
        keys.append(np.zeros(len(items), dtype=np.int64))
        for column in items.T[first : first + 63 // bits]:
            keys[-1] <<= bits
            keys[-1] |= column
    return np.lexsort(keys[::-1]) if len(keys) > 1 else np.argsort(keys[0])
