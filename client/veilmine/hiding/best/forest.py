"""The tree of frequent itemsets, with the secrets grafted on that are too rare to be in it."""

from collections.abc import Iterable

import numpy as np

from veilmine.hiding.findings import Findings
from veilmine.hiding.sales import Sales
from veilmine.hiding.targets import Items
from veilmine_common.miners.tree import ABSENT, Children, find_child, index_children
from veilmine_common.patterns import COUNT, ITEM, PARENT, ROOT
from veilmine_common.ragged import Ints, Mask, Ragged


class Forest:
    """Items go by their rank: the miner's own for frequent ones, and then the others."""

    def __init__(self, findings: Findings, sales: Sales, grafts: Iterable[Items]) -> None:
        frequent = findings.mined.labels
        rare = np.setdiff1d(np.arange(sales.item_count), frequent)
        self.item_of_rank = np.concatenate((frequent, rare)).astype(np.int32)
        self.rank_of_item = np.argsort(self.item_of_rank).astype(np.int32)
        self._mined = index_children(findings.tree)
        self._mined_rows = len(findings.tree)
        self._grafted: dict[tuple[int, int], int] = {}
        counted = {self.row_of(items): items for items in grafts}

        added = np.array([(*edge, 0) for edge in self._grafted], dtype=np.int32).reshape(-1, 3)
        self.tree = np.concatenate((findings.tree, added))
        self.counts: Ints = self.tree[:, COUNT].astype(np.int64)
        for row, items in counted.items():
            if row >= self._mined_rows:
                self.counts[row] = len(sales.holders(items))

    def row_of(self, items: Items) -> int:
        row = ROOT
        for rank in sorted(self.rank_of_item[list(items)].tolist()):
            child = find_child(self._mined, row, rank) if row < self._mined_rows else ABSENT
            if child == ABSENT:
                child = self._grafted.setdefault((row, rank), self._mined_rows + len(self._grafted))
            row = child
        return row

    def members(self, rows: Ints) -> Ragged:
        """The ranks in each of these rows."""
        owners, ranks = [np.empty(0, dtype=np.int32)], [np.empty(0, dtype=np.int32)]
        positions, ancestors = np.arange(len(rows), dtype=np.int32), rows
        while (goes_on := ancestors != ROOT).any():
            positions, ancestors = positions[goes_on], ancestors[goes_on]
            owners.append(positions)
            ranks.append(self.tree[ancestors, ITEM])
            ancestors = self.tree[ancestors, PARENT]
        return Ragged.from_pairs(np.concatenate(owners), np.concatenate(ranks), len(rows))

    def paths_to(self, rows: Ints) -> Children:
        """An index of only the branches that lead to these rows."""
        is_on_path: Mask = np.zeros(len(self.tree), dtype=np.bool_)
        is_on_path[ROOT] = True
        while len(rows := rows[~is_on_path[rows]]):
            is_on_path[rows] = True
            rows = self.tree[rows, PARENT]
        kept = np.flatnonzero(is_on_path)[1:].astype(np.int32)
        kept = kept[np.lexsort((self.tree[kept, ITEM], self.tree[kept, PARENT]))]
        starts = self.tree[kept, PARENT].searchsorted(np.arange(len(self.tree) + 1))
        return Children(starts, kept, self.tree[kept, ITEM])
