"""Step 6 of the exchange: check that the result is consistent, and map its symbols back.

Single items are compared with the owner's own counts. `verification` recounts the rest.
"""

from dataclasses import dataclass, replace

import numpy as np

from veilmine.randomness import secret_permutation, secret_words
from veilmine.rules.ordering import lengths_of, order_itemsets, order_rules
from veilmine.rules.tables import ItemsetTable, RuleTable
from veilmine.sales.baskets import Baskets, baskets_of_items
from veilmine_common.errors import LimitError, VerificationError
from veilmine_common.patterns import COUNT, ROOT, Patterns, Table, Task
from veilmine_common.protocol import limits
from veilmine_common.protocol.limits import LONGEST_ITEMSET, MAX_MEMBERS
from veilmine_common.ragged import Ints, Ragged

# MERGED: Step 2 of the exchange: rare items go, the rest become random symbols, baskets are shuffled.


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


def reveal(patterns: Patterns, task: Task, item_of_symbol: Ints, baskets: Baskets) -> RuleTable:
    tree = patterns.itemsets
    _check_tree(tree, task, baskets.item_counts()[item_of_symbol])
    lengths = lengths_of(tree)
    longest = min(task.max_length or LONGEST_ITEMSET, LONGEST_ITEMSET)
    require(
        lengths <= (longest if task.kind == "all" else len(baskets.items)), "an itemset is too long"
    )
    if lengths[tree[:, COUNT] > 0].sum(dtype=np.int64) > MAX_MEMBERS:
        raise LimitError(f"The itemsets hold more than {MAX_MEMBERS:,} items. Raise the threshold.")
    itemsets, position_of_row = order_itemsets(tree, lengths, item_of_symbol, baskets.items)
    for items, _ in itemsets.by_length():
        require(items[:, 1:] != items[:, :-1], "an itemset repeats an item")
        require((items[1:] != items[:-1]).any(axis=1), "an itemset comes twice")

    require((patterns.rules > ROOT) & (patterns.rules < len(tree)), "a rule names no itemset")
    rules = order_rules(itemsets, position_of_row[patterns.rules], len(baskets))
    _check_rules(rules.parts, itemsets, task)
    require((rules.parts[1:] != rules.parts[:-1]).any(axis=1), "a rule comes twice")
    return rules


def as_answered(task: Task, patterns: Patterns) -> Task:
    """For the top k, the task at the count that the provider settled on.

    A result that is right at that count, and has k itemsets, holds the top k.
    """
    counts = patterns.itemsets[:, COUNT]
    counts = counts[counts > 0]
    if task.top and len(counts) >= task.top:
        return replace(task, min_count=max(task.min_count, int(counts.min())), top=None)
    return replace(task, top=None)


def require(holds: object, fault: str) -> None:
    if not np.all(np.asarray(holds)):
        raise wrong_result(fault)


def wrong_result(fault: str) -> VerificationError:
    return VerificationError(
        f"The provider's result is wrong ({fault}), so nothing was written. "
        "Tell the provider's operator, or mine without --provider."
    )


def _check_tree(tree: Table, task: Task, own_counts: Ints) -> None:
    parents, symbols, counts = tree[1:].T
    require((parents >= ROOT) & (parents <= np.arange(len(parents))), "an itemset has no parent")
    require((symbols >= 0) & (symbols < len(own_counts)), "it names a symbol that was not sent")
    is_listed = (counts != 0) | (task.kind == "all")
    require(counts[is_listed] >= task.min_count, "an itemset is under the threshold")
    if task.kind != "all":
        require(counts <= own_counts[symbols], "an itemset outnumbers a part of itself")
        return
    single = parents == ROOT
    frequent = np.count_nonzero(own_counts >= task.min_count)
    require(single.sum() == frequent, "a single item is missing or repeated")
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
