"""The hiding methods of the papers, each as one `EditPass`. They hold only at the thresholds.

`fsr`, `minfia`, `maxfia`, `iga` and `swa` make a secret's itemset rare, by removing one of its
items, the victim, from baskets that hold it. The others make a secret rule less confident.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from veilmine.hiding.editable_sales import EditableSales
from veilmine.hiding.methods.inputs import MethodInputs
from veilmine.hiding.mined_patterns import MinedPatterns
from veilmine.hiding.targets import Ceiling, Items
from veilmine_common.ragged import Ints

# The size of a window of `swa`.
WINDOW_BASKETS = 50_000


def fsr_victims(ceilings: list[Ceiling], counts: Ints) -> list[tuple[Items, int]]:
    """Each itemset with its victim, which it loses in every basket that still holds it whole."""
    return [(ceiling.pattern.whole, _rarest(ceiling.pattern.whole, counts)) for ceiling in ceilings]


def fsr(
    sales: EditableSales, _: MinedPatterns, ceilings: list[Ceiling], inputs: MethodInputs
) -> None:
    """Remove a secret's rarest item from every basket that holds the secret."""
    for whole, victim in inputs.with_progress(fsr_victims(ceilings, sales.item_counts())):
        sales.remove(victim, inputs.new_if_any(sales.holders(whole)))


def minfia(
    sales: EditableSales, _: MinedPatterns, ceilings: list[Ceiling], inputs: MethodInputs
) -> None:
    """Remove a secret's rarest item, first from the baskets with the fewest secrets."""
    counts = sales.item_counts()
    _remove(
        sales, ceilings, lambda whole: _rarest(whole, counts), _conflicts(sales, ceilings), inputs
    )


def maxfia(
    sales: EditableSales, _: MinedPatterns, ceilings: list[Ceiling], inputs: MethodInputs
) -> None:
    """Remove a secret's commonest item, first from the baskets with the fewest secrets."""
    counts = sales.item_counts()
    _remove(
        sales,
        ceilings,
        lambda whole: _commonest(whole, counts),
        _conflicts(sales, ceilings),
        inputs,
    )


def iga(
    sales: EditableSales, _: MinedPatterns, ceilings: list[Ceiling], inputs: MethodInputs
) -> None:
    """Remove the item that most secrets share, so that one removal can serve them all."""
    counts = sales.item_counts()
    group_size = Counter(item for whole in _wholes(ceilings) for item in whole)

    def label(whole: Items) -> int:
        return min(whole, key=lambda item: (-group_size[item], counts[item], item))

    _remove(sales, ceilings, label, -_conflicts(sales, ceilings), inputs)


def swa(
    sales: EditableSales, _: MinedPatterns, ceilings: list[Ceiling], inputs: MethodInputs
) -> None:
    """Take each window's share of a secret from its shortest baskets."""
    original, counts = sales.copy(), sales.item_counts()
    # For each item, a basket's number once for every secret in it that has the item.
    involved: dict[int, list[Ints]] = {}
    for whole in _wholes(ceilings):
        holders = sales.holders(whole)
        for item in whole:
            involved.setdefault(item, []).append(holders)
    mentions = {item: np.sort(np.concatenate(baskets)) for item, baskets in involved.items()}

    for ceiling in inputs.with_progress(ceilings):
        holders = sales.holders(ceiling.pattern.whole)
        excess = max(len(holders) - ceiling.most, 0)
        holders = inputs.new_if_any(holders)
        excess, windows = min(excess, len(holders)), holders // WINDOW_BASKETS
        sizes = np.bincount(windows)
        quotas = np.diff(sizes.cumsum() * excess // max(len(holders), 1), prepend=0)
        order = np.lexsort((original.lengths[holders], windows))
        place_in_window = np.arange(len(holders)) - (sizes.cumsum() - sizes)[windows]
        chosen = holders[order[place_in_window < quotas[windows]]]
        items = np.array(sorted(ceiling.pattern.whole, key=lambda item: (-counts[item], item)))
        secrets_with = [_occurrences(chosen, mentions[item]) for item in items.tolist()]
        sales.remove_all(chosen, items[np.argmax(secrets_with, axis=0)])


def dsr(
    sales: EditableSales, _: MinedPatterns, ceilings: list[Ceiling], inputs: MethodInputs
) -> None:
    """Decrease the support of the right side, in the shortest baskets that hold the rule."""
    counts = sales.item_counts()
    for ceiling in inputs.with_progress(ceilings):
        holders = inputs.in_order(sales.holders(ceiling.pattern.whole), sales.lengths)
        excess = max(ceiling.excess(*sales.counts(ceiling.pattern)), 0)
        sales.remove(_rarest(ceiling.pattern.consequent, counts), holders[:excess])


def isl(
    sales: EditableSales, _: MinedPatterns, ceilings: list[Ceiling], inputs: MethodInputs
) -> None:
    """Increase the support of the left side, in baskets that hold neither side.

    Those that lack the fewest of its items go first, and then the shortest. There may be too few.
    """
    for ceiling in inputs.with_progress(ceilings):
        count, antecedent_count = sales.counts(ceiling.pattern)
        if ceiling.excess(count, antecedent_count) <= 0 or not ceiling.ratio:
            continue
        lacks = np.full(len(sales.lengths), len(ceiling.pattern.antecedent))
        for item in ceiling.pattern.antecedent:
            lacks[sales.holders(frozenset({item}))] -= 1
        # Inventing where something was removed could undo that, and the two would never end.
        is_usable = (lacks > 0) & (sales.lengths > 0) & ~sales.has_lost
        is_usable[sales.holders(ceiling.pattern.consequent)] = False
        needed = math.floor(count / ceiling.ratio) + 1 - (antecedent_count or 0)
        chosen = inputs.in_order(np.flatnonzero(is_usable), lacks << 32 | sales.lengths)[:needed]
        for item in ceiling.pattern.antecedent:
            sales.add(item, chosen)


def hybrid(
    sales: EditableSales, mined: MinedPatterns, ceilings: list[Ceiling], inputs: MethodInputs
) -> None:
    """Apply `dsr` to the rules with a sensitive item on the right, then `isl` to the others."""
    on_the_right = [
        ceiling for ceiling in ceilings if _sensitive(ceiling, inputs) <= ceiling.pattern.consequent
    ]
    if on_the_right:
        dsr(sales, mined, on_the_right, inputs)
    else:
        isl(sales, mined, ceilings, inputs)


def two_scan(
    sales: EditableSales, _: MinedPatterns, ceilings: list[Ceiling], inputs: MethodInputs
) -> None:
    """Remove a rule's sensitive item from every basket that holds the rule, without counting."""
    counts = sales.item_counts()
    for ceiling in inputs.with_progress(ceilings):
        holders = inputs.new_if_any(sales.holders(ceiling.pattern.whole))
        sales.remove(_rarest(_sensitive(ceiling, inputs), counts), holders)


def _rarest(items: Iterable[int], counts: Ints) -> int:
    return min(items, key=lambda item: (counts[item], item))


def _commonest(items: Iterable[int], counts: Ints) -> int:
    return min(items, key=lambda item: (-counts[item], item))


def _remove(
    sales: EditableSales,
    ceilings: list[Ceiling],
    victim_of: Callable[[Items], int],
    rank: Ints,
    inputs: MethodInputs,
) -> None:
    """Take each secret's victim from just enough baskets, those of the lowest rank first."""
    for ceiling in inputs.with_progress(ceilings):
        holders = inputs.in_order(sales.holders(ceiling.pattern.whole), rank)
        sales.remove(
            victim_of(ceiling.pattern.whole), holders[: max(len(holders) - ceiling.most, 0)]
        )


def _conflicts(sales: EditableSales, ceilings: list[Ceiling]) -> Ints:
    """For each basket, how many secrets it holds."""
    conflicts = np.zeros(len(sales.lengths), dtype=np.int64)
    for whole in _wholes(ceilings):
        conflicts[sales.holders(whole)] += 1
    return conflicts


def _wholes(ceilings: list[Ceiling]) -> set[Items]:
    return {ceiling.pattern.whole for ceiling in ceilings}


def _occurrences(wanted: Ints, ascending: Ints) -> Ints:
    return ascending.searchsorted(wanted, side="right") - ascending.searchsorted(wanted)


def _sensitive(ceiling: Ceiling, inputs: MethodInputs) -> Items:
    """A rule's sensitive items: on the right if there are any, as in a rule that was named."""
    named = ceiling.pattern.whole.intersection(inputs.targets.items)
    return named & ceiling.pattern.consequent or named or ceiling.pattern.consequent
