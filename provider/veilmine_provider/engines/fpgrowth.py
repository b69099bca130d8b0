"""FP-Growth: baskets merged into a tree by common prefix, mined through conditional trees."""

from functools import partial
from typing import NamedTuple

import numpy as np

from veilmine_common.miners.database import (
    HASH_MULTIPLIER,
    HEADER,
    LENGTH,
    WEIGHT,
    Database,
    Uints,
)
from veilmine_common.miners.kernel import kernel, signed
from veilmine_common.miners.parallel import Grow
from veilmine_common.miners.tree import TABLE_FULL, SearchBounds, append
from veilmine_common.patterns import Triples
from veilmine_common.protocol.limits import LONGEST_ITEMSET
from veilmine_common.ragged import Ints

# An FP-tree node's columns. Node 0 is the root, and also ends a chain.
_ABOVE, _SLOT, _WEIGHT, _NEXT_IN_CHAIN = 0, 1, 2, 3


class FpTree(NamedTuple):
    """An FP-tree holds weighted paths with their common prefixes merged.

    It numbers its own items from 0, as slots. A chain links the nodes of one slot, and the arrays
    other than `nodes` have one cell for each slot.
    """

    nodes: Triples
    chain_heads: Ints
    items: Ints
    counts: Ints


def mine(database: Database, bounds: SearchBounds, singles: Triples, grow: Grow) -> Triples:
    """Add every longer itemset to the single items. All threads share one FP-tree."""
    item_count = database.item_count
    nodes, chain_heads = _merge_paths(*_paths_of(database.indexed.rows.cells), item_count)
    items, counts = np.arange(item_count, dtype=np.int32), database.counts.astype(np.int32)
    whole = FpTree(nodes, chain_heads, items, counts)
    return grow(
        singles, lambda _: partial(_mine_items, whole, bounds, np.zeros((2, item_count), np.int32))
    )


@kernel
def _paths_of(cells: Uints) -> tuple[Ints, Ints, Ints]:
    """Turn weighted rows into ascending paths: their starts, their items and their weights."""
    starts = np.zeros(len(cells) // HEADER + 1, dtype=np.int64)
    slots, weights = np.empty(len(cells), dtype=np.int32), np.empty(len(starts), dtype=np.int32)
    row = paths = 0
    while row < len(cells):
        length = cells[row + LENGTH]
        starts[paths + 1], weights[paths] = starts[paths] + length, cells[row + WEIGHT]
        for step in range(signed(length)):
            slots[starts[paths + 1] - 1 - step] = cells[row + HEADER + step]
        row, paths = row + HEADER + length, paths + 1
    return starts[: paths + 1], slots, weights[:paths]


@kernel
def _mine_items(
    whole: FpTree, bounds: SearchBounds, scratch: Ints, items: Ints, tree: Triples, size: int
) -> int:
    for item in items:
        size = _descend(
            whole, signed(item), bounds.min_count, bounds.max_length, scratch, tree, size
        )
        if size == TABLE_FULL:
            break
    return size


@kernel
def _descend(
    whole: FpTree,
    item: int,
    min_count: int,
    max_length: int,
    scratch: Ints,
    tree: Triples,
    size: int,
) -> int:
    """Append every frequent itemset whose rarest item is `item`, depth first."""
    # Entries are a conditional tree, the row of its condition, and the next slot to take.
    stack = [(_conditional(whole, item, min_count, scratch), item + 1, 0)]
    while stack:
        fp_tree, condition, slot = stack.pop()
        if slot == len(fp_tree.items):
            continue
        stack.append((fp_tree, condition, slot + 1))
        length = len(stack) + 1
        size = append(tree, size, condition, fp_tree.items[slot], fp_tree.counts[slot])
        if size == TABLE_FULL or length > LONGEST_ITEMSET:
            return TABLE_FULL
        if length < max_length and slot + 1 < len(fp_tree.items):
            stack.append((_conditional(fp_tree, slot, min_count, scratch), size - 1, 0))
    return size


@kernel
def _conditional(fp_tree: FpTree, slot: int, min_count: int, scratch: Ints) -> FpTree:
    """Build the tree of the paths above one slot's nodes, without their infrequent items."""
    nodes, tally, met = fp_tree.nodes, scratch[0], scratch[1]
    met_count, path_count, step_count = _tally_paths(nodes, fp_tree.chain_heads[slot], tally, met)
    kept = np.array(sorted([other for other in met[:met_count] if tally[other] >= min_count]))
    items = np.empty(len(kept), dtype=np.int32)
    counts = np.empty(len(kept), dtype=np.int32)
    for new_slot, other in enumerate(kept):
        items[new_slot], counts[new_slot] = fp_tree.items[other], tally[other]
        # Negative cells now give each kept slot its new number.
        tally[other] = ~new_slot

    starts = np.zeros(path_count + 1, dtype=np.int64)
    slots = np.empty(step_count, dtype=np.int32)
    weights = np.empty(path_count, dtype=np.int32)
    node, filled = fp_tree.chain_heads[slot], 0
    for path in range(path_count):
        ancestor = nodes[node, _ABOVE]
        while ancestor:
            if tally[nodes[ancestor, _SLOT]] < 0:
                slots[filled] = ~tally[nodes[ancestor, _SLOT]]
                filled += 1
            ancestor = nodes[ancestor, _ABOVE]
        starts[path + 1], weights[path] = filled, nodes[node, _WEIGHT]
        node = nodes[node, _NEXT_IN_CHAIN]
    for other in met[:met_count]:
        tally[other] = 0
    new_nodes, chain_heads = _merge_paths(starts, slots, weights, len(kept))
    return FpTree(new_nodes, chain_heads, items, counts)


@kernel
def _tally_paths(nodes: Triples, node: int, tally: Ints, met: Ints) -> tuple[int, int, int]:
    """Add up each slot's weight above a chain. Return the numbers of slots, paths and steps."""
    met_count = path_count = step_count = 0
    while node:
        ancestor = nodes[node, _ABOVE]
        while ancestor:
            slot = nodes[ancestor, _SLOT]
            if tally[slot] == 0:
                met[met_count] = slot
                met_count += 1
            tally[slot] += nodes[node, _WEIGHT]
            step_count += 1
            ancestor = nodes[ancestor, _ABOVE]
        path_count += 1
        node = nodes[node, _NEXT_IN_CHAIN]
    return met_count, path_count, step_count


@kernel
def _merge_paths(starts: Ints, slots: Ints, weights: Ints, slot_count: int) -> tuple[Triples, Ints]:
    """Insert each ascending path from its end, so that the commonest items lie near the root."""
    nodes = np.empty((starts[-1] + 1, 4), dtype=np.int32)
    chain_heads = np.zeros(slot_count, dtype=np.int32)
    # Children are found by hash, as a node can have thousands.
    bucket_bits = 1
    while 1 << bucket_bits < 2 * starts[-1]:
        bucket_bits += 1
    buckets = np.zeros(1 << bucket_bits, dtype=np.int32)
    node_count = 1
    for path in range(len(weights)):
        above = 0
        for position in range(starts[path + 1] - 1, starts[path] - 1, -1):
            slot = slots[position]
            hashed = np.uint64(above * slot_count + slot) * HASH_MULTIPLIER
            bucket = np.int64(hashed >> np.uint64(64 - bucket_bits))
            node = buckets[bucket]
            while node and (nodes[node, _ABOVE] != above or nodes[node, _SLOT] != slot):
                bucket = (bucket + 1) & (len(buckets) - 1)
                node = buckets[bucket]
            if not node:
                node = buckets[bucket] = node_count
                node_count += 1
                nodes[node, _ABOVE], nodes[node, _SLOT], nodes[node, _WEIGHT] = above, slot, 0
                nodes[node, _NEXT_IN_CHAIN], chain_heads[slot] = chain_heads[slot], node
            nodes[node, _WEIGHT] += weights[path]
            above = node
    return nodes[:node_count], chain_heads
