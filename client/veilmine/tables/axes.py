"""The three ways to generalise a quasi-identifier: to ranges, to a tree's nodes, and to sets.

`generalise` gives each class's cell, and its cost from 0 (exact) to 1 (says nothing).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from veilmine.io.column import Coder, Column
from veilmine.io.names import quoted
from veilmine.io.numbers import exact_number
from veilmine.tables.hierarchy import Hierarchy, NodePath
from veilmine.tables.identity import people_in
from veilmine.tables.limits import LONGEST_SET
from veilmine.tables.postcodes import prefix_paths
from veilmine.tables.rounding import Rounding
from veilmine.tables.values import MISSING, Values
from veilmine_common.ragged import Floats, Ints

ANYTHING = "*"
RARE = "(rare)"


@dataclass(frozen=True, eq=False)
class Ranges:
    ranks: Ints
    texts: list[str]
    rounding: Rounding
    # Where each value lies as a lower end and as an upper end, from 0 to 1. The missing value lies
    # so far off that a class with it and others costs 1.
    positions: Floats
    upper_positions: Floats

    @classmethod
    def of(cls, values: Values, people: Ints, k: int) -> Self:
        rounding, exact = Rounding.of(values, people, k), values.positions
        lower, upper = (
            np.append(_scaled(np.clip(ends, exact[:1], exact[-1:]), exact), 3.0)[
                : len(values.texts)
            ]
            for ends in (rounding.lows, rounding.highs)
        )
        return cls(values.ranks, [text or MISSING for text in values.texts], rounding, lower, upper)

    def generalise(self, classes: Ints) -> tuple[Column, Floats]:
        lows, highs = _ends(self.ranks, classes)
        widths, end = self.upper_positions[highs] - self.positions[lows], self.rounding.end
        cells = [
            self.texts[low] if low == high else f"[{end(low, False)}, {end(high, True)}]"
            for low, high in zip(lows.tolist(), highs.tolist(), strict=True)
        ]
        for at in np.flatnonzero(widths > 1):
            cells[at] = ANYTHING
        return _column(cells), np.minimum(widths, 1)


@dataclass(frozen=True, eq=False)
class Tree:
    # Depth first, so that the values under a node are a run of ranks.
    ranks: Ints
    paths: list[NodePath]
    # By rank and level: the first rank under the node, and the node's cost.
    starts: Ints
    costs: Floats

    @classmethod
    def of(cls, ranks: Ints, paths: Sequence[NodePath], by_width: bool) -> Self:
        """With `by_width`, a node over numbers costs what their range would."""
        leaves = sorted({(*path, ANYTHING) for path in paths}, key=lambda path: path[::-1])
        rank_of = {leaf[:-1]: rank for rank, leaf in enumerate(leaves)}
        numbers = [exact_number(leaf[0]) for leaf in leaves]
        is_number = np.array([number is not None for number in numbers])
        by_width &= sum(leaf[0] != MISSING for leaf in leaves) == is_number.sum()
        positions = np.full(len(leaves), 3.0)
        exact = np.array([float(number) for number in numbers if number is not None])
        positions[is_number] = _scaled(exact, exact)

        starts = np.empty((len(leaves), len(leaves[0])), np.int32)
        costs, is_first = np.empty(starts.shape), np.arange(len(leaves)) == 0
        for level in reversed(range(starts.shape[1])):
            names = _column([leaf[level] for leaf in leaves]).codes
            is_first[1:] |= names[1:] != names[:-1]
            firsts = np.flatnonzero(is_first)
            sizes = np.diff(firsts, append=len(leaves))
            cost = np.where(sizes > 1, sizes / len(leaves), 0)
            if by_width:
                highs = np.maximum.reduceat(positions, firsts)
                cost = np.minimum(highs - np.minimum.reduceat(positions, firsts), 1)
            starts[:, level], costs[:, level] = np.repeat(firsts, sizes), np.repeat(cost, sizes)
        return cls(
            np.array([rank_of[path] for path in paths], np.int32)[ranks], leaves, starts, costs
        )

    def generalise(self, classes: Ints) -> tuple[Column, Floats]:
        lows, highs = _ends(self.ranks, classes)
        levels = (self.starts[highs] > lows[:, None]).sum(axis=1)
        nodes = zip(highs.tolist(), levels.tolist(), strict=True)
        return _column([self.paths[high][level] for high, level in nodes]), self.costs[
            highs, levels
        ]


@dataclass(frozen=True, eq=False)
class Sets:
    """Values of fewer than k people are never named: a set of ten surnames would hide nobody."""

    # 0 for all the rare values, then from the commonest down.
    ranks: Ints
    texts: list[str]
    rare_values: int

    @classmethod
    def of(cls, values: Values, people: Ints, k: int) -> Self:
        counts = people_in(values.ranks, people)
        common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= k)]
        ranks = np.zeros(len(counts), np.int32)
        ranks[common] = np.arange(1, len(common) + 1)
        texts = [RARE, *(values.texts[rank] or MISSING for rank in common.tolist())]
        return cls(ranks[values.ranks], texts, len(counts) - len(common))

    @property
    def value_count(self) -> int:
        return len(self.texts) - 1 + self.rare_values

    def generalise(self, classes: Ints) -> tuple[Column, Floats]:
        pairs = np.unique(classes.astype(np.int64) << 32 | self.ranks)
        ends = np.cumsum(np.bincount(pairs >> 32)).tolist()
        ranks, cells, costs = (pairs & 0xFFFFFFFF).tolist(), [], []
        for start, end in zip([0, *ends], ends, strict=False):
            names = sorted((self.texts[rank] for rank in ranks[start:end]), key=str.casefold)
            covered = len(names) + (self.rare_values - 1 if ranks[start] == 0 else 0)
            is_exact = covered == 1 and ranks[start] != 0
            costs.append(0 if is_exact else covered / self.value_count)
            if len(names) > 1:
                names = ["{" + ", ".join(map(_member, names)) + "}"]
            if len(names[0]) > LONGEST_SET and not is_exact:
                costs[-1] = 1
            cells.append(ANYTHING if costs[-1] == 1 else names[0])
        return _column(cells), np.array(costs, np.float64)


Axis = Ranges | Tree | Sets


def value_count(axis: Axis) -> int:
    return len(axis.paths if isinstance(axis, Tree) else axis.texts)


def axis_of(values: Values, hierarchy: Hierarchy | None, people: Ints, k: int) -> Axis:
    if hierarchy:
        return Tree.of(values.ranks, hierarchy.paths(values), by_width=values.kind != "postcode")
    if values.kind == "postcode":
        paths = prefix_paths(list(filter(None, values.texts)))
        if "" in values.texts:
            paths.append((MISSING, *[ANYTHING] * (len(paths[0]) - 1 if paths else 0)))
        return Tree.of(values.ranks, paths, by_width=False)
    return Ranges.of(values, people, k) if values.is_ordered else Sets.of(values, people, k)


def _scaled(numbers: Floats, column: Floats) -> Floats:
    return (numbers - column.min()) / (np.ptp(column) or 1) if len(numbers) else numbers


def _ends(ranks: Ints, classes: Ints) -> tuple[Ints, Ints]:
    highs = np.zeros(classes.max() + 1, np.int32)
    np.maximum.at(highs, classes, ranks)
    lows = highs.copy()
    np.minimum.at(lows, classes, ranks)
    return lows, highs


def _member(name: str) -> str:
    return quoted(name) if "," in name or '"' in name else name


def _column(cells: Sequence[str]) -> Column:
    coder = Coder()
    coder.add(cells)
    return coder.column()
