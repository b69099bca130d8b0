"""What removing one purchase would cost the itemsets that should stay frequent."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmine.hiding.findings import Findings
from veilmine_common.miners.kernel import kernel
from veilmine_common.miners.tree import ABSENT, Children, find_child, index_children
from veilmine_common.patterns import COUNT, ROOT
from veilmine_common.ragged import Ints

Prices = NDArray[np.float64]


class _State(NamedTuple):
    children: Children
    starts: Ints
    # The baskets' frequent items, with ABSENT where one has been removed.
    items: Ints
    # How many more baskets each itemset can lose. Negative if it is lost or need not be kept.
    slack: Ints
    # Room for the itemsets of one basket: each one's row, next position and victims held.
    found: Ints


class Damage:
    def __init__(self, findings: Findings) -> None:
        rows, tree = findings.database.items_of_basket, findings.tree
        slack = np.where(findings.keepable(), tree[:, COUNT] - float(findings.min_count), -1)
        self._state = _State(
            index_children(tree),
            rows.starts,
            rows.values.copy(),
            slack.astype(np.int64),
            np.empty((len(tree), 3), dtype=np.int64),
        )
        self._rank_of_item = {
            item: rank for rank, item in enumerate(findings.database.labels.tolist())
        }

    def prices(self, baskets: Ints, victims: list[int]) -> Prices:
        """For each basket and victim, the sum of 1 / (slack + 1) over the itemsets hit."""
        return _price(self._state, baskets, self._ranks(victims))

    def record_removal(self, victim: int, baskets: Ints) -> None:
        _remove(self._state, baskets, self._ranks([victim]))

    def _ranks(self, items: list[int]) -> Ints:
        return np.array([self._rank_of_item.get(item, ABSENT) for item in items], dtype=np.int64)


@kernel
def _find_itemsets_in(state: _State, basket: int, victims: Ints) -> int:
    """Fill `found` with the frequent itemsets inside a basket, and return how many they are."""
    found = state.found
    found[0, 0], found[0, 1], found[0, 2] = ROOT, state.starts[basket], 0
    visited, size = 0, 1
    while visited < size:
        row, start, held = found[visited, 0], found[visited, 1], found[visited, 2]
        visited += 1
        for position in range(start, state.starts[basket + 1]):
            child = find_child(state.children, row, state.items[position])
            if child == ABSENT:
                continue
            found[size, 0], found[size, 1], found[size, 2] = child, position + 1, held
            for slot in range(len(victims)):
                if victims[slot] == state.items[position]:
                    found[size, 2] |= 1 << slot
            size += 1
    return size


@kernel
def _price(state: _State, baskets: Ints, victims: Ints) -> Prices:
    prices = np.zeros((len(baskets), len(victims)))
    for candidate, basket in enumerate(baskets):
        for entry in range(_find_itemsets_in(state, basket, victims)):
            slack, held = state.slack[state.found[entry, 0]], state.found[entry, 2]
            for slot in range(len(victims)):
                if slack >= 0 and held >> slot & 1:
                    prices[candidate, slot] += 1 / (slack + 1)
    return prices


@kernel
def _remove(state: _State, baskets: Ints, victim: Ints) -> None:
    for basket in baskets:
        for entry in range(_find_itemsets_in(state, basket, victim)):
            if state.found[entry, 2]:
                state.slack[state.found[entry, 0]] -= 1
        for position in range(state.starts[basket], state.starts[basket + 1]):
            if state.items[position] == victim[0]:
                state.items[position] = ABSENT
