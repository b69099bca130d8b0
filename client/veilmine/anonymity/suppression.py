"""Row suppression, for a guarantee that the table fails even as one class.

Any other guarantee needs no row to go, as classes can merge until they meet it. If suppression is
not enough, the refusal says what could be met.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from veilmine.anonymity.guarantee import Guarantee
from veilmine.anonymity.measures import Protection, ValueCounts, protection, rounded_down
from veilmine.anonymity.persons import counted_people
from veilmine.anonymity.values import RankedColumn, RowNumbers
from veilmine.io.grouping import groups_of
from veilmine.parameters import parameters
from veilmine.phrasing import counted
from veilmine_common.errors import AnonymityError
from veilmine_common.ragged import Ints

# A table that only just meets l cannot be cut. Leaving out more rows may then lose less in all.
_MARGINS = (1.02, 1.05, 1.1, 1.2, 1.5)
# Suppressing one column's values can upset another's.
_PASSES = 20


def suppression_choices(
    people: Ints,
    sensitive: Sequence[RankedColumn],
    asked: Guarantee,
    max_suppressed: float,
    neighbourhoods: Callable[[], Ints],
) -> list[RowNumbers]:
    """Sets of rows to keep, each of which meets the guarantee as one class.

    If the whole table does, it is the only choice. `neighbourhoods` gives coarse classes of like
    rows, and is called only if rows must go.
    """
    rows, count = len(people), int(people.max()) + 1
    if count < asked.k:
        size = counted(rows, "row") + (f" of {counted_people(count)}" if count < rows else "")
        raise AnonymityError(
            f"k = {asked.k:,} cannot be met, as the table has {size}. "
            f"The most that it allows is `k={count}`."
        )
    failing = [values for values in sensitive if _as_one_class(values, asked).shortfalls(asked)]
    if not failing:
        return [np.arange(rows)]
    fewest = math.ceil(rows * (1 - max_suppressed) - 1e-9)
    order = _most_needed_first(neighbourhoods(), failing[0])
    most = _diverse_subset(order, people, sensitive, asked)
    if most is None or len(most) < fewest:
        raise _refusal(failing[0], asked, most)
    stricter = (
        replace(asked, l=asked.l * margin)
        if asked.diversity == "entropy"
        else replace(asked, c=asked.c / margin)
        for margin in _MARGINS
    )
    others = (_diverse_subset(order, people, sensitive, guarantee) for guarantee in stricter)
    return [most, *(kept for kept in others if kept is not None and len(kept) >= fewest)]


def _as_one_class(values: RankedColumn, asked: Guarantee) -> Protection:
    tally = ValueCounts(np.zeros(len(values.ranks), np.int32), values)
    return protection(tally, values, asked, np.ones(1, np.bool_))


def _most_needed_first(neighbourhoods: Ints, values: RankedColumn) -> RowNumbers:
    """Order the rows, with those last whose value most outnumbers the others around them."""
    pairs = groups_of([neighbourhoods, values.ranks])
    others = np.bincount(neighbourhoods)[neighbourhoods] - np.bincount(pairs)[pairs]
    order = np.random.default_rng(0).permutation(len(pairs))
    return order[np.argsort(_places_in_group(pairs[order]) / (others[order] + 1), kind="stable")]


def _places_in_group(groups: Ints) -> RowNumbers:
    """For each entry, how many of its group come before it."""
    order, places = np.argsort(groups, kind="stable"), np.empty(len(groups), np.intp)
    places[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return places


def _diverse_subset(
    kept: RowNumbers, people: Ints, sensitive: Sequence[RankedColumn], asked: Guarantee
) -> RowNumbers | None:
    """`kept` without the fewest rows of the commonest values, or None if that is not enough."""
    diversity = replace(asked, dlink=None)
    for _ in range(_PASSES):
        before = len(kept)
        for values in sensitive:
            kept = _capped_per_value(kept, values, diversity)
        if len(kept) == before:
            break
    is_short = any(_as_one_class(values.at(kept), asked).shortfalls(asked) for values in sensitive)
    return None if is_short or len(np.unique(people[kept])) < asked.k else np.sort(kept)


def _capped_per_value(rows: RowNumbers, values: RankedColumn, asked: Guarantee) -> RowNumbers:
    """The first rows of each value, up to the highest number that keeps the column diverse."""
    places = _places_in_group(values.ranks[rows])
    low, high = 1, int(places.max()) + 1
    while low < high:
        cap = (low + high + 1) // 2
        if _as_one_class(values.at(rows[places < cap]), asked).shortfalls(asked):
            high = cap - 1
        else:
            low = cap
    return rows[places < low]


def _refusal(values: RankedColumn, asked: Guarantee, most: RowNumbers | None) -> AnonymityError:
    """The error for a guarantee that cannot be met, with the nearest one that can."""
    whole, rows = _as_one_class(values, asked), len(values.ranks)
    what, reason = asked.diversity_text, f"one value of {values.title} is too common"
    if whole.l < asked.l:
        reason, fix = f"{values.title} has {counted(whole.l, 'value')}", f"`l={whole.l}`"
        if whole.l == 1:
            fix += ", which lets a class reveal it"
    elif asked.dlink and not whole.shortfalls(replace(asked, dlink=None)):
        what, chance = "dLink", rounded_down(whole.link_probability or 0)
        reason = f"even the whole table shares {asked.dlink.values} values of {values.title} "
        reason += f"with another release only with probability {chance}"
        fix = f"`probability={chance}`, or a lower `dlink=`"
        if whole.l < asked.dlink.values:
            reason, fix = f"{values.title} has {counted(whole.l, 'value')}", f"`dlink={whole.l}`"
    elif asked.diversity == "entropy":
        fix = f"`l={rounded_down(whole.entropy_l)}`"
    else:
        fix = parameters(c=f"{math.floor(whole.c * 100 + 1e-9) / 100 + 0.01:.2f}")
    if most is not None:
        left_out = rows - len(most)
        fix += f". Or let it leave out {counted(left_out, 'row')} or more, with "
        fix += parameters(max_suppressed=f"{math.ceil(1000 * left_out / rows) / 10:g}%")
    return AnonymityError(f"The table cannot meet {what}, as {reason}. It allows {fix}.")
