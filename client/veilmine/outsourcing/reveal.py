"""Step 6 of the exchange: check that the result is consistent, and map its symbols back.

Single items are compared with the owner's own counts. Larger itemsets are not recounted.
"""

import numpy as np

from veilmine.outsourcing.disguise import Disguise
from veilmine.randomness import secret_words
from veilmine.reading.baskets import Baskets
from veilmine.rules.tables import ItemsetTable, RuleTable
from veilmine_common.errors import ProtocolError
from veilmine_common.limits import LONGEST_ITEMSET
from veilmine_common.patterns import COUNT, ITEM, PARENT, ROOT, Patterns, Table, Task
from veilmine_common.ragged import Ints, Ragged


def reveal(patterns: Patterns, task: Task, disguise: Disguise, baskets: Baskets) -> RuleTable:
    tree = patterns.itemsets
    _check_tree(tree, task, disguise)
    rows, members = _in_name_order(tree, task, disguise.item_of_symbol)
    itemsets = ItemsetTable(baskets.items, members, tree[rows, COUNT].astype(np.int64))

    _require((patterns.rules > ROOT) & (patterns.rules < len(tree)), "a rule names no itemset")
    position_of_row = np.zeros(len(tree), dtype=np.int32)
    position_of_row[rows] = np.arange(len(rows))
    parts = position_of_row[patterns.rules]
    _check_rules(parts, itemsets, task)

    whole, antecedent, consequent = parts.T
    count = itemsets.counts[whole]
    parts = parts[
        np.lexsort((consequent, antecedent, -count, -count / itemsets.counts[antecedent]))
    ]
    _require((parts[1:] != parts[:-1]).any(axis=1), "a rule comes twice")
    return RuleTable(itemsets, parts, len(baskets))


def _require(holds: object, fault: str) -> None:
    if not np.all(np.asarray(holds)):
        raise _wrong(fault)


def _wrong(fault: str) -> ProtocolError:
    return ProtocolError(
        f"The provider's result is wrong ({fault}), so it was not used. "
        "Tell the provider's operator, or mine without --provider."
    )


def _check_tree(tree: Table, task: Task, disguise: Disguise) -> None:
    parents, symbols, counts = tree[1:].T
    own_counts = disguise.baskets_of_symbol.lengths()
    _require((parents >= ROOT) & (parents <= np.arange(len(parents))), "an itemset has no parent")
    _require((symbols >= 0) & (symbols < len(own_counts)), "it names a symbol that was not sent")
    _require(counts >= task.min_count, "an itemset is under the threshold")
    single = parents == ROOT
    _require(single.sum() == len(own_counts), "a single item is missing or repeated")
    _require(counts[single] == own_counts[symbols[single]], "a single item is miscounted")
    _require(
        single | (counts <= np.minimum(tree[parents, COUNT], own_counts[symbols])),
        "an itemset outnumbers a part of itself",
    )


def _in_name_order(tree: Table, task: Task, item_of_symbol: Ints) -> tuple[Ints, Ragged]:
    """The tree's rows by length and then by name, and the items of each."""
    longest = min(task.max_length or LONGEST_ITEMSET, LONGEST_ITEMSET)
    parents = np.ascontiguousarray(tree[:, PARENT])
    in_level = np.arange(len(tree)) == ROOT
    levels: list[Ints] = []
    while True:
        in_level = in_level[parents]
        in_level[ROOT] = False
        if not in_level.any():
            break
        _require(len(levels) < longest, "an itemset is too long")
        levels.append(np.flatnonzero(in_level))

    lengths = np.repeat(np.arange(1, len(levels) + 1), [len(level) for level in levels])
    members = Ragged.from_lengths(lengths, np.empty(lengths.sum(), dtype=np.int32))
    rows = np.empty(len(lengths), dtype=np.int32)
    start = 0
    for length, level in enumerate(levels, 1):
        stop = start + len(level)
        items = members.values[members.starts[start] : members.starts[stop]].reshape(-1, length)
        ancestors = level
        for position in range(length):
            items[:, position] = item_of_symbol[tree[ancestors, ITEM]]
            ancestors = parents[ancestors]
        items.sort(axis=1)
        _require(items[:, 1:] != items[:, :-1], "an itemset repeats an item")
        order = np.lexsort(items.T[::-1])
        items[:], rows[start:stop] = items[order], level[order]
        _require((items[1:] != items[:-1]).any(axis=1), "an itemset comes twice")
        start = stop
    return rows, members


def _check_rules(parts: Table, itemsets: ItemsetTable, task: Task) -> None:
    if not len(parts):
        return
    if task.min_confidence is None:
        raise _wrong("it has rules that were not asked for")
    whole, antecedent, consequent = parts.T
    # Sums of secret random words, which wrap around, stand in for the sets themselves.
    words = secret_words(len(itemsets.names))[itemsets.members.values]
    sums = np.add.reduceat(words, itemsets.members.starts[:-1])
    _require(sums[antecedent] + sums[consequent] == sums[whole], "a rule's sides do not add up")
    count, left, right = (itemsets.counts[column] for column in (whole, antecedent, consequent))
    _require(count <= np.minimum(left, right), "an itemset outnumbers a part of itself")
    numerator, denominator = task.min_confidence.as_integer_ratio()
    _require(count * denominator >= left * numerator, "a rule is under the confidence")
