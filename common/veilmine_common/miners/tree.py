"""Growing and searching the prefix tree of itemsets.

Every miner keeps two promises that searching relies on: items ascend along a path, and the
children of a row appear in ascending order of item.
"""

from typing import NamedTuple

import numpy as np

from veilmine_common import limits
from veilmine_common.miners.database import Database
from veilmine_common.miners.kernel import Words, kernel
from veilmine_common.patterns import COUNT, ITEM, PARENT, ROOT, Table
from veilmine_common.ragged import Ints, Ragged

# What a kernel returns, in place of the table's new size, when the result cannot fit.
FULL = -1
ABSENT = -1


class GrowingTree:
    """A table that kernels append to. It starts with the root, then item i alone in row i + 1."""

    def __init__(self, database: Database, max_itemsets: int) -> None:
        self._max_itemsets = max_itemsets
        self.size = 1
        self.grow_to(database.item_count + 1 if database.item_count <= max_itemsets else FULL)
        # Pages that are never written cost no memory.
        self.table = np.empty((max_itemsets + 1, 3), dtype=np.int32)
        self.table[: self.size] = ROOT
        self.table[1 : self.size, ITEM] = np.arange(database.item_count)
        self.table[1 : self.size, COUNT] = database.baskets_of_item.lengths()

    def grow_to(self, size: int) -> None:
        if size == FULL:
            raise limits.too_many_itemsets(self._max_itemsets)
        self.size = size

    def itemsets(self) -> Table:
        return self.table[: self.size].copy()


class Children(NamedTuple):
    """The children of row r are rows[starts[r]:starts[r + 1]], and add the items beside them."""

    starts: Ints
    rows: Ints
    items: Ints


def index_children(tree: Table) -> Children:
    children = Ragged.from_pairs(tree[1:, PARENT], np.arange(1, len(tree)), len(tree))
    return Children(children.starts, children.values, tree[children.values, ITEM])


@kernel
def append(tree: Table, size: int, parent: int, item: int, count: int) -> int:
    if size == len(tree):
        return FULL
    tree[size, PARENT] = parent
    tree[size, ITEM] = item
    tree[size, COUNT] = count
    return size + 1


@kernel
def position_of(ascending: Ints, start: int, stop: int, wanted: int) -> int:
    low, high = start, stop
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low if low < stop and ascending[low] == wanted else ABSENT


@kernel
def find_child(children: Children, row: int, item: int) -> int:
    position = position_of(children.items, children.starts[row], children.starts[row + 1], item)
    return ABSENT if position == ABSENT else children.rows[position]


@kernel
def read_path(tree: Table, row: int, path: Ints) -> int:
    """Write the row's items into `path`, ascending, and return how many they are."""
    length = 0
    ancestor = row
    while ancestor != ROOT:
        ancestor = tree[ancestor, PARENT]
        length += 1
    for position in range(length - 1, -1, -1):
        path[position] = tree[row, ITEM]
        row = tree[row, PARENT]
    return length


@kernel
def find_subset(children: Children, path: Ints, length: int, chosen: int) -> int:
    """The row of the path's items whose bits are set in `chosen`.

    The path must be frequent, for only then is each of its subsets in the tree.
    """
    row = ROOT
    for position in range(length):
        if chosen >> position & 1:
            row = find_child(children, row, path[position])
    return row


@kernel
def sum_along_paths(tree: Table, weights: Words) -> Words:
    """For each row, the sum of its items' weights, wrapping around."""
    sums = np.zeros(len(tree), dtype=np.uint64)
    for row in range(1, len(tree)):
        sums[row] = sums[tree[row, PARENT]] + weights[tree[row, ITEM]]
    return sums
