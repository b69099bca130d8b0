"""One order for itemsets and rules, whoever found them and however."""

import numpy as np

from veilmine.rules.tables import ItemsetTable, RuleTable
from veilmine_common.patterns import COUNT, ITEM, PARENT, ROOT, Table
from veilmine_common.ragged import Ints, Ragged


def rows_by_length(tree: Table, longest: int) -> list[Ints]:
    """The rows of one item, those of two, and so on, but none longer than `longest`."""
    parents = np.ascontiguousarray(tree[:, PARENT])
    in_level = np.arange(len(tree)) == ROOT
    levels: list[Ints] = []
    while len(levels) < longest:
        in_level = in_level[parents]
        in_level[ROOT] = False
        if not in_level.any():
            break
        levels.append(np.flatnonzero(in_level))
    return levels


def order_itemsets(
    tree: Table, levels: list[Ints], item_of_label: Ints, names: tuple[str, ...]
) -> tuple[ItemsetTable, Ints]:
    """The itemsets by length and then by name, and the position that each row of the tree got."""
    lengths = np.repeat(np.arange(1, len(levels) + 1), [len(level) for level in levels])
    members = Ragged.from_lengths(lengths, np.empty(lengths.sum(), dtype=np.int32))
    rows = np.empty(len(lengths), dtype=np.int32)
    start = 0
    for length, level in enumerate(levels, 1):
        stop = start + len(level)
        items = members.values[members.starts[start] : members.starts[stop]].reshape(-1, length)
        ancestors = level
        for position in range(length):
            items[:, position] = item_of_label[tree[ancestors, ITEM]]
            ancestors = tree[ancestors, PARENT]
        items.sort(axis=1)
        order = np.lexsort(items.T[::-1])
        items[:], rows[start:stop] = items[order], level[order]
        start = stop
    position_of_row = np.zeros(len(tree), dtype=np.int32)
    position_of_row[rows] = np.arange(len(rows))
    return ItemsetTable(names, members, tree[rows, COUNT].astype(np.int64)), position_of_row


def order_rules(itemsets: ItemsetTable, parts: Table, baskets: int) -> RuleTable:
    whole, antecedent, consequent = parts.T
    count = itemsets.counts[whole]
    order = np.lexsort((consequent, antecedent, -count, -count / itemsets.counts[antecedent]))
    return RuleTable(itemsets, parts[order], baskets)
