"""Step 6 of the exchange: check that the result is consistent, and map its symbols back.

Single items are compared with the owner's own counts. `verification` recounts the rest.
"""

import numpy as np

from veilmine.outsourcing.disguise import Disguise
from veilmine.outsourcing.ordering import order_itemsets, order_rules, rows_by_length
from veilmine.randomness import secret_words
from veilmine.reading.baskets import Baskets
from veilmine.rules.tables import ItemsetTable, RuleTable
from veilmine_common.errors import VerificationError
from veilmine_common.limits import LONGEST_ITEMSET
from veilmine_common.patterns import COUNT, ROOT, Patterns, Table, Task


def reveal(patterns: Patterns, task: Task, disguise: Disguise, baskets: Baskets) -> RuleTable:
    tree = patterns.itemsets
    _check_tree(tree, task, disguise)
    levels = rows_by_length(tree, min(task.max_length or LONGEST_ITEMSET, LONGEST_ITEMSET))
    require(sum(map(len, levels)) == len(tree) - 1, "an itemset is too long")
    itemsets, position_of_row = order_itemsets(tree, levels, disguise.item_of_symbol, baskets.items)
    for items, _ in itemsets.by_length():
        require(items[:, 1:] != items[:, :-1], "an itemset repeats an item")
        require((items[1:] != items[:-1]).any(axis=1), "an itemset comes twice")

    require((patterns.rules > ROOT) & (patterns.rules < len(tree)), "a rule names no itemset")
    rules = order_rules(itemsets, position_of_row[patterns.rules], len(baskets))
    _check_rules(rules.parts, itemsets, task)
    require((rules.parts[1:] != rules.parts[:-1]).any(axis=1), "a rule comes twice")
    return rules


def require(holds: object, fault: str) -> None:
    if not np.all(np.asarray(holds)):
        raise wrong_result(fault)


def wrong_result(fault: str) -> VerificationError:
    return VerificationError(
        f"The provider's result is wrong ({fault}), so nothing was written. "
        "Tell the provider's operator, or mine without --provider."
    )


def _check_tree(tree: Table, task: Task, disguise: Disguise) -> None:
    parents, symbols, counts = tree[1:].T
    own_counts = disguise.baskets_of_symbol.lengths()
    require((parents >= ROOT) & (parents <= np.arange(len(parents))), "an itemset has no parent")
    require((symbols >= 0) & (symbols < len(own_counts)), "it names a symbol that was not sent")
    require(counts >= task.min_count, "an itemset is under the threshold")
    single = parents == ROOT
    require(single.sum() == len(own_counts), "a single item is missing or repeated")
    require(counts[single] == own_counts[symbols[single]], "a single item is miscounted")
    require(
        single | (counts <= np.minimum(tree[parents, COUNT], own_counts[symbols])),
        "an itemset outnumbers a part of itself",
    )


def _check_rules(parts: Table, itemsets: ItemsetTable, task: Task) -> None:
    if not len(parts):
        return
    if task.min_confidence is None:
        raise wrong_result("it has rules that were not asked for")
    whole, antecedent, consequent = parts.T
    # Sums of secret random words, which wrap around, stand in for the sets themselves.
    words = secret_words(len(itemsets.names))[itemsets.members.values]
    sums = np.add.reduceat(words, itemsets.members.starts[:-1])
    require(sums[antecedent] + sums[consequent] == sums[whole], "a rule's sides do not add up")
    count, left, right = (itemsets.counts[column] for column in (whole, antecedent, consequent))
    require(count <= np.minimum(left, right), "an itemset outnumbers a part of itself")
    numerator, denominator = task.min_confidence.as_integer_ratio()
    require(count * denominator >= left * numerator, "a rule is under the confidence")
