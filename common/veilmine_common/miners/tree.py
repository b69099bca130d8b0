"""Growing and searching the prefix tree of itemsets.

Every miner keeps two promises that searching relies on: items ascend along a path, and the
children of a row appear in ascending order of item.
"""

from typing import NamedTuple

import numpy as np

from veilmine_common.miners.kernel import inner_kernel, kernel
from veilmine_common.patterns import COUNT, ITEM, PARENT, ROOT, Triples
from veilmine_common.ragged import Ints, Words

# What a kernel returns, in place of the table's new size, when the result cannot fit.
TABLE_FULL = -1
# The same, when its scratch space is too small.
SCRATCH_FULL = -2
ABSENT = -1


class SearchBounds(NamedTuple):
    """The bounds say which itemsets a search wants, and how many rows it may write."""

    min_count: int
    max_length: int
    # The table has some slack beyond this size.
    max_size: int


class Children(NamedTuple):
    """An index of a tree's rows by their parent.

    The children of row r are rows[starts[r]:starts[r + 1]], and add the items beside them.
    """

    starts: Ints
    rows: Ints
    items: Ints


def index_children(tree: Triples) -> Children:
    starts = np.zeros(len(tree) + 1, dtype=np.int64)
    children = Children(starts, *np.empty((2, len(tree) - 1), dtype=np.int32))
    _index(tree, children)
    return children


@inner_kernel
def append(tree: Triples, size: int, parent: int, item: int, count: int) -> int:
    """Add a row to the tree, and return its new size or TABLE_FULL."""
    if size == len(tree):
        return TABLE_FULL
    tree[size, PARENT] = parent
    tree[size, ITEM] = item
    tree[size, COUNT] = count
    return size + 1


@inner_kernel
def position_of(ascending: Ints, start: int, stop: int, wanted: int) -> int:
    """Find `wanted` between `start` and `stop` by bisection, or return ABSENT."""
    low, high = start, stop
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low if low < stop and ascending[low] == wanted else ABSENT


@inner_kernel
def find_child(children: Children, row: int, item: int) -> int:
    """Return the row that adds `item` to this row's itemset, or ABSENT."""
    position = position_of(children.items, children.starts[row], children.starts[row + 1], item)
    return ABSENT if position == ABSENT else children.rows[position]


@inner_kernel
def read_path(tree: Triples, row: int, path: Ints) -> int:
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


@inner_kernel
def find_subset(children: Children, path: Ints, length: int, chosen: int) -> int:
    """Return the row of the path's items whose bits are set in `chosen`.

    The path must be frequent, for only then is each of its subsets in the tree.
    """
    row = ROOT
    for position in range(length):
        if chosen >> position & 1:
            row = find_child(children, row, path[position])
    return row


@kernel
def sum_along_paths(tree: Triples, weights: Words) -> Words:
    """Return, for each row, the sum of its items' weights modulo 2**64."""
    sums = np.zeros(len(tree), dtype=np.uint64)
    for row in range(1, len(tree)):
        sums[row] = sums[tree[row, PARENT]] + weights[tree[row, ITEM]]
    return sums


@inner_kernel
def _index(tree: Triples, children: Children) -> None:
    starts, total = children.starts, 0
    for row in range(1, len(tree)):
        starts[tree[row, PARENT] + 1] += 1
    for row in range(1, len(starts)):
        total, starts[row] = total + starts[row], total
    for row in range(1, len(tree)):
        position = starts[tree[row, PARENT] + 1]
        children.rows[position], children.items[position] = row, tree[row, ITEM]
        starts[tree[row, PARENT] + 1] += 1
