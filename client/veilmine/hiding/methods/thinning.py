"""Thinning: taking one item of an itemset out of a random sample of the baskets that hold it.

The baskets' order is a secret draw, and so is the item that goes. What is left of the itemset is
therefore a fair sample of it, and no longer rule is favoured.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmine.hiding.editable_sales import EditableSales, PurchaseArrays, transposed
from veilmine.hiding.methods.inputs import MethodInputs
from veilmine.hiding.targets import Items
from veilmine_common.miners.kernel import inner_kernel, kernel, prefetch
from veilmine_common.ragged import Ints, Mask, Ragged

NO_GOAL = 2**40
NO_FLOOR = -1
# The cost of taking a count under its floor. Taking it under its soft floor costs 1.
_FLOOR_COST = 2**20
# Spent turns are dropped after a pass that edits one in so many.
_SWEEP_RATIO = 200


class ThinningBounds(NamedTuple):
    """The three counts that bound the thinning of each itemset."""

    # It is thinned down to here.
    goals: Ints
    # From here down, the thinning of other itemsets picks another item if it can.
    soft_floors: Ints
    # From here down, the thinning of other itemsets also passes over baskets, unless it is forced.
    floors: Ints


class _Entries(NamedTuple):
    """The occurrences of the itemsets, ordered by basket. An entry is an itemset in a basket."""

    starts: Ints
    baskets: Ints
    itemsets: Ints
    is_intact: Mask
    # Which of the itemset's victims is tried first, from 0 to 1.
    coins: NDArray[np.float32]


class Thinning:
    """A secret order in which to thin some itemsets, with their counts as that goes on.

    An itemset's victims are the items that it may lose. One with no victims is only counted.
    """

    def __init__(
        self,
        sales: EditableSales,
        itemsets: Sequence[Items],
        victims: Sequence[Items],
        inputs: MethodInputs,
    ) -> None:
        holders = [sales.holders(items) for items in itemsets]
        self.counts = np.array(list(map(len, holders)), dtype=np.int64)
        self._members, self._victims = _ragged(itemsets), _ragged(victims)
        by_itemset = Ragged.from_lengths(self.counts, np.concatenate(holders))
        by_basket = transposed(by_itemset, len(sales.lengths))
        baskets, owners = by_basket.row_of_each_value(), by_basket.values
        # An entry of an itemset that is only counted has no turn.
        turning = np.flatnonzero(self._victims.lengths()[owners])
        coins = np.zeros(len(baskets), dtype=np.float32)
        self._entries = _Entries(
            by_basket.starts, baskets, owners, np.ones(len(baskets), dtype=np.bool_), coins
        )
        baskets, owners = baskets[turning], owners[turning]
        words = inputs.draws.turns(inputs.seed, inputs.draws.words_of(itemsets)[owners], baskets)
        turns, coins[turning] = (words >> np.uint64(32)) / 2.0**32, words.astype(np.uint16) / 2**16

        # Baskets that this run split off come after those that the masks describe.
        is_original = baskets < len(inputs.reserved)
        is_reserved = is_original & inputs.reserved.take(baskets, mode="clip")
        if inputs.matched.any():
            # What an earlier release left has had its turn, so others first catch up with it.
            is_matched = is_original & inputs.matched.take(baskets, mode="clip")
            before = [inputs.matched[inputs.original.holders(items)].sum() for items in itemsets]
            left = np.bincount(owners[is_matched], minlength=len(itemsets))
            done = (1 - left / np.maximum(before, 1)).clip(0)[owners] * is_matched
            turns = done + (1 - done) * turns
        # Sorting the positions along with the turns is several times faster than an argsort.
        keys = np.sort(((turns + is_reserved) * 2**30).astype(np.int64) << 32 | turning)
        self._order, self._new_count = keys.astype(np.int32), int((~is_reserved).sum())
        self._itemset_of_turn = by_basket.values[self._order]

    def thin(self, bounds: ThinningBounds, *, in_reserved: bool, is_forced: bool) -> PurchaseArrays:
        """The purchases to take out, which are counted as gone from now on."""
        stop = len(self._order) if in_reserved else self._new_count
        stop *= bool((self.counts > bounds.goals).any())
        order, itemsets = self._order[:stop], self._itemset_of_turn[:stop]
        members, victims = ((each.starts, each.values) for each in (self._members, self._victims))
        most_cost = NO_GOAL if is_forced else _FLOOR_COST - 1
        taken = _thin(
            order, itemsets, self._entries, members, victims, self.counts, bounds, most_cost
        )
        if len(taken[0]) * _SWEEP_RATIO > len(self._order):
            is_left = self._entries.is_intact[self._order]
            self._new_count = int(is_left[: self._new_count].sum())
            self._order, self._itemset_of_turn = (
                self._order[is_left],
                self._itemset_of_turn[is_left],
            )
        return taken


def _ragged(itemsets: Sequence[Items]) -> Ragged:
    items = [item for each in itemsets for item in sorted(each)]
    return Ragged.from_lengths(list(map(len, itemsets)), np.array(items, dtype=np.int32))


@kernel
def _thin(
    order: Ints,
    itemsets: Ints,
    entries: _Entries,
    members: tuple[Ints, Ints],
    victims: tuple[Ints, Ints],
    counts: Ints,
    bounds: ThinningBounds,
    most_cost: int,
) -> PurchaseArrays:
    """Visit the entries in turn. Each that is over its goal loses its least harmful victim."""
    taken = np.empty((2, len(order)), dtype=np.int32)
    taken_count = 0
    for at in range(len(order)):
        entry, itemset = order[at], itemsets[at]
        # The entries come in a random order, so each would wait for memory several times.
        if at + 16 < len(order) and counts[itemsets[at + 16]] > bounds.goals[itemsets[at + 16]]:
            prefetch(entries.is_intact, order[at + 16])
            prefetch(entries.baskets, order[at + 16])
            prefetch(entries.itemsets, order[at + 16])
            prefetch(entries.coins, order[at + 16])
        if counts[itemset] <= bounds.goals[itemset] or not entries.is_intact[entry]:
            continue
        basket = entries.baskets[entry]
        first, choices = victims[0][itemset], victims[0][itemset + 1] - victims[0][itemset]
        lowest, chosen = most_cost + 1, -1
        for turn in range(choices):
            victim = victims[1][first + (int(entries.coins[entry] * choices) + turn) % choices]
            cost = 0
            for other in range(entries.starts[basket], entries.starts[basket + 1]):
                harmed = entries.itemsets[other]
                if other != entry and entries.is_intact[other] and _has(members, harmed, victim):
                    cost += counts[harmed] <= bounds.soft_floors[harmed]
                    cost += _FLOOR_COST * (counts[harmed] <= bounds.floors[harmed])
            if cost < lowest:
                lowest, chosen = cost, victim
        if chosen < 0:
            continue
        for other in range(entries.starts[basket], entries.starts[basket + 1]):
            if entries.is_intact[other] and _has(members, entries.itemsets[other], chosen):
                entries.is_intact[other] = False
                counts[entries.itemsets[other]] -= 1
        taken[0, taken_count], taken[1, taken_count] = basket, chosen
        taken_count += 1
    return taken[0, :taken_count].copy(), taken[1, :taken_count].copy()


@inner_kernel
def _has(members: tuple[Ints, Ints], itemset: int, item: int) -> bool:
    is_member = False
    for position in range(members[0][itemset], members[0][itemset + 1]):
        is_member |= members[1][position] == item
    return is_member
