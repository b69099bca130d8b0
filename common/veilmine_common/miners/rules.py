"""Deriving association rules, with any number of items on either side, in integer arithmetic."""

from fractions import Fraction
from functools import partial

import numpy as np

from veilmine_common.miners import parallel
from veilmine_common.miners.kernel import inner_kernel
from veilmine_common.miners.tree import TABLE_FULL, Children, find_subset, index_children, read_path
from veilmine_common.patterns import ANTECEDENT, CONSEQUENT, COUNT, WHOLE, Triples
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.protocol import limits
from veilmine_common.protocol.limits import LONGEST_ITEMSET
from veilmine_common.ragged import Ints

_ITEMSETS_PER_CHUNK = 2**12


def derive_rules(
    tree: Triples, min_confidence: Fraction | None, on_progress: OnProgress
) -> Triples:
    """Return every rule that reaches the confidence, as three rows of the tree for each."""
    none = np.empty((0, 3), dtype=np.int32)
    if min_confidence is None:
        return none
    numerator, denominator = min_confidence.as_integer_ratio()
    split = partial(_split_itemsets, tree, index_children(tree), numerator, denominator)

    def appender(growth: int) -> parallel.Appender:
        path = np.empty(LONGEST_ITEMSET, dtype=np.int32)
        return partial(split, path, np.empty(LONGEST_ITEMSET**2, dtype=np.int64))

    rows = np.arange(1, len(tree), dtype=np.int32)
    chunks = np.split(rows, range(_ITEMSETS_PER_CHUNK, len(rows), _ITEMSETS_PER_CHUNK))
    refusal = limits.too_many_rules(limits.MAX_RULES)
    workload = parallel.Workload(
        none, chunks, appender, limits.MAX_RULES, 0, refusal, is_tree=False
    )
    return parallel.run(workload, partial(on_progress, Stage.DERIVING_RULES))


@inner_kernel
def _split_itemsets(
    tree: Triples,
    children: Children,
    numerator: int,
    denominator: int,
    path: Ints,
    pending: Ints,
    wholes: Ints,
    rules: Triples,
    size: int,
) -> int:
    """Append the confident ways to split each of `wholes` into antecedent and consequent.

    `pending` holds the consequents that are still to be widened, as bit sets over the `path`.
    """
    for whole in wholes:
        length = read_path(tree, whole, path)
        everything = (1 << length) - 1
        pending[0], pending_count = 0, 1
        while pending_count:
            pending_count -= 1
            narrower = pending[pending_count]
            for position in range(length):
                # Adding only below the lowest set bit reaches each consequent once.
                if narrower >> position & 1:
                    break
                consequent = narrower | 1 << position
                if consequent == everything:
                    continue
                antecedent = find_subset(children, path, length, ~consequent)
                # A wider consequent can only be less confident, so a failure ends this line.
                if tree[whole, COUNT] * denominator < tree[antecedent, COUNT] * numerator:
                    continue
                if size == len(rules):
                    return TABLE_FULL
                rules[size, WHOLE] = whole
                rules[size, ANTECEDENT] = antecedent
                rules[size, CONSEQUENT] = find_subset(children, path, length, consequent)
                size += 1
                pending[pending_count] = consequent
                pending_count += 1
    return size
