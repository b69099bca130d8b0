"""Baskets as the search sees them: what each may lose, and which itemsets that would break."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmine.hiding.best.problem import Problem
from veilmine_common.miners.kernel import kernel
from veilmine_common.miners.tree import ABSENT, Children, find_child
from veilmine_common.patterns import ROOT
from veilmine_common.ragged import Ints, Mask, Ragged

# Bounds the memory and the cache misses of one search. A basket counts as several entries.
ENTRIES_PER_BATCH = 2**23
ENTRIES_PER_BASKET = 32

# Unsigned, which spares a kernel the test for a negative index.
Positions = NDArray[np.uint32]


class Batch(NamedTuple):
    # A choice is a victim that a basket may lose.
    choice_starts: Ints
    choices: Positions
    # An entry is an itemset in a basket that holds one of its choices.
    entry_starts: Positions
    entries: Positions
    # Victims of each itemset.
    victim_starts: Positions
    victims: Positions
    # The state of the search: each choice, each entry's removed victims, each basket's length.
    is_removed: Mask
    breaks: NDArray[np.uint8]
    lengths: Ints

    def copy(self) -> "Batch":
        return self._replace(
            is_removed=self.is_removed.copy(),
            breaks=self.breaks.copy(),
            lengths=self.lengths.copy(),
        )


def batches(problem: Problem, baskets: Ragged) -> Iterator[Batch]:
    """The baskets, whose items go by rank, in runs of bounded size."""
    victims = problem.victims_of_itemset
    start = 0
    while start < len(baskets):
        choice_starts, choices, entry_starts, entries = _fill(
            baskets.starts[start:],
            baskets.values,
            problem.paths,
            problem.itemset_of_row,
            problem.is_exposed,
            victims.starts,
            victims.values,
            np.empty(ENTRIES_PER_BATCH + len(problem.counts), dtype=np.int32),
            ENTRIES_PER_BATCH,
        )
        stop = start + len(entry_starts) - 1
        yield Batch(
            choice_starts,
            choices.astype(np.uint32),
            entry_starts.astype(np.uint32),
            entries.astype(np.uint32),
            victims.starts.astype(np.uint32),
            victims.values.astype(np.uint32),
            np.zeros(len(choices), dtype=np.bool_),
            np.zeros(len(entries), dtype=np.uint8),
            np.diff(baskets.starts[start : stop + 1]),
        )
        start = stop


@kernel
def _fill(
    starts: Ints,
    ranks: Ints,
    paths: Children,
    itemset_of_row: Ints,
    is_exposed: Mask,
    victim_starts: Ints,
    victims: Ints,
    entries: Ints,
    room: int,
) -> tuple[Ints, Ints, Ints, Ints]:
    choice_starts = np.zeros(len(starts), dtype=np.int64)
    entry_starts = np.zeros(len(starts), dtype=np.int64)
    choices = np.empty(starts[-1] - starts[0], dtype=np.int32)
    found = np.empty((len(paths.rows) + 1, 2), dtype=np.int64)
    # The last basket that could lose each victim.
    chosen_in = np.full(len(victims), -1, dtype=np.int64)
    basket = choice_count = entry_count = 0
    while basket < len(starts) - 1 and entry_count + ENTRIES_PER_BASKET * basket < room:
        found_count = _find_rows(paths, ranks, starts[basket], starts[basket + 1], found)
        for position in range(1, found_count):
            itemset = itemset_of_row[found[position, 0]]
            if itemset != ABSENT and is_exposed[itemset]:
                for member in range(victim_starts[itemset], victim_starts[itemset + 1]):
                    if chosen_in[victims[member]] != basket:
                        chosen_in[victims[member]] = basket
                        choices[choice_count] = victims[member]
                        choice_count += 1
        for position in range(1, found_count):
            itemset = itemset_of_row[found[position, 0]]
            if itemset != ABSENT:
                for member in range(victim_starts[itemset], victim_starts[itemset + 1]):
                    if chosen_in[victims[member]] == basket:
                        entries[entry_count] = itemset
                        entry_count += 1
                        break
        basket += 1
        choice_starts[basket], entry_starts[basket] = choice_count, entry_count
    stop = basket + 1
    return choice_starts[:stop], choices[:choice_count], entry_starts[:stop], entries[:entry_count]


@kernel
def _find_rows(paths: Children, ranks: Ints, start: int, stop: int, found: Ints) -> int:
    """Fill `found` with each row inside a basket, and the position after its last item."""
    found[0, 0], found[0, 1] = ROOT, start
    visited, size = 0, 1
    while visited < size:
        row, position = found[visited, 0], found[visited, 1]
        visited += 1
        child, last_child = paths.starts[row], paths.starts[row + 1]
        is_bushy = last_child - child > 8 * (stop - position)
        while position < stop and child < last_child:
            match = ABSENT
            if is_bushy:
                match = find_child(paths, row, ranks[position])
            elif paths.items[child] < ranks[position]:
                child += 1
                continue
            elif paths.items[child] == ranks[position]:
                match = paths.rows[child]
            position += 1
            if match != ABSENT:
                found[size, 0], found[size, 1] = match, position
                size += 1
    return size
