"""Itemsets level by level, each linked to the subsets that are one item shorter."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Self

import numpy as np

from veilmine.rules.tables import ItemsetTable
from veilmine_common.errors import LimitError
from veilmine_common.patterns import Triples
from veilmine_common.protocol import limits
from veilmine_common.ragged import Ints, Mask, Ragged, pair_keys

MISSING = -1
MAX_CANDIDATES = 10_000_000
_JOINS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Level:
    """The itemsets of one length in lexicographic order, with the items of each ascending."""

    items: Ints
    # Where each itemset without its item j is in the level before. The last column is its prefix.
    without: Ints

    @classmethod
    def of_single(cls, items: Ints) -> Self:
        return cls(items.reshape(-1, 1).astype(np.int32), np.zeros((len(items), 1), dtype=np.int32))

    def __len__(self) -> int:
        return len(self.items)

    def where(self, kept: Mask) -> Self:
        return type(self)(self.items[kept], self.without[kept])

    def find(self, prefixes: Ints, last_items: Ints) -> Ints:
        """The positions of these itemsets in this level, or MISSING."""
        keys = pair_keys(self.without[:, -1], self.items[:, -1])
        wanted = pair_keys(prefixes, last_items)
        positions = keys.searchsorted(wanted)
        return np.where(keys.take(positions, mode="clip") == wanted, positions, MISSING)

    def extended(self, prefixes: Ints, last_items: Ints) -> Self:
        """The next level's itemsets, made of this level's plus one item. Links may be MISSING."""
        shorter = [self.find(column[prefixes], last_items) for column in self.without.T]
        return type(self)(
            np.column_stack((self.items[prefixes], last_items)).astype(np.int32),
            np.column_stack((*shorter, prefixes)).astype(np.int32),
        )

    def candidates(self) -> Self:
        """Apriori's next level: the itemsets that have all their subsets in this one."""
        prefixes = self.without[:, -1]
        later_siblings = prefixes.searchsorted(prefixes, side="right") - np.arange(len(self)) - 1
        cuts = np.flatnonzero(np.diff(later_siblings.cumsum() // _JOINS_AT_ONCE)) + 1
        pieces, total = [], 0
        for rows in np.split(np.arange(len(self)), cuts):
            joins = later_siblings[rows]
            first = np.repeat(rows, joins)
            second = first + 1 + np.arange(len(first)) - np.repeat(joins.cumsum() - joins, joins)
            joined = self.extended(first, self.items[second, -1])
            pieces.append(joined.where((joined.without != MISSING).all(axis=1)))
            total += len(pieces[-1])
            if total > MAX_CANDIDATES:
                raise LimitError(
                    f"A level has more than {MAX_CANDIDATES:,} candidates, which is "
                    f"too many to count blind. {limits.BLIND_WAYS_OUT}"
                )
        return type(self)(
            np.concatenate([piece.items for piece in pieces]),
            np.concatenate([piece.without for piece in pieces]),
        )


@dataclass(eq=False)
class Lattice:
    """Itemsets with their counts, by level. Positions count on from one level into the next."""

    levels: list[Level] = field(default_factory=list)
    counts: list[Ints] = field(default_factory=list)

    @classmethod
    def of(cls, itemsets: ItemsetTable) -> Self:
        """The lattice of these itemsets. The link to a subset that is not among them is MISSING."""
        lattice = cls()
        for items, counts in itemsets.by_length():
            if not lattice.levels:
                lattice.add(Level.of_single(items), counts)
                continue
            prefixes: Ints = np.zeros(len(items), dtype=np.int32)
            for shorter, column in zip(lattice.levels, items.T, strict=False):
                prefixes = shorter.find(prefixes, column)
            lattice.add(lattice.levels[-1].extended(prefixes, items[:, -1]), counts)
        return lattice

    def add(self, level: Level, counts: Ints) -> None:
        self.levels.append(level)
        self.counts.append(counts.astype(np.int64))

    def itemsets(self, item_of_number: Ints, names: tuple[str, ...]) -> ItemsetTable:
        """The itemsets as a table, with each of the lattice's numbers turned into its item."""
        lengths = np.repeat(np.arange(len(self.levels)) + 1, list(map(len, self.levels)))
        numbers = np.concatenate([level.items.ravel() for level in self.levels])
        members = Ragged.from_lengths(lengths, item_of_number[numbers])
        return ItemsetTable(names, members, np.concatenate(self.counts))

    def rules(self, min_confidence: Fraction | None) -> Triples:
        """The positions of each confident rule's itemset, antecedent and consequent.

        It shares no code with the provider's kernel, so it can check that, and needs no compiler.
        """
        found = [np.empty((0, 3), dtype=np.int32)]
        if min_confidence is None:
            return found[0]
        total = 0
        for length in range(2, len(self.levels) + 1):
            for parts in self._rules_of_length(length, min_confidence):
                total += len(parts)
                if total > limits.MAX_RULES:
                    raise limits.too_many_rules(limits.MAX_RULES)
                found.append(parts.astype(np.int32))
        return np.concatenate(found)

    def _rules_of_length(self, length: int, min_confidence: Fraction) -> Iterator[Ints]:
        """Consequents grow an item at a time, and one that is not confident grows no further."""
        numerator, denominator = min_confidence.as_integer_ratio()
        firsts = np.cumsum([0, *map(len, self.levels)])
        everything = np.arange(len(self.levels[length - 1]))
        # The positions that the consequent takes, falling; the itemsets; their antecedents.
        pending: list[tuple[tuple[int, ...], Ints, Ints]] = [((), everything, everything)]
        while pending:
            taken, wholes, antecedents = pending.pop()
            left = length - len(taken) - 1
            for position in range(min(taken, default=length) if left else 0):
                shorter = self.levels[left].without[antecedents, position]
                counts = self.counts[length - 1][wholes]
                kept = counts * denominator >= self.counts[left - 1][shorter] * numerator
                if kept.any():
                    pending.append(((*taken, position), wholes[kept], shorter[kept]))
                    consequents = self._keeping(length, wholes[kept], (*taken, position))
                    parts = np.column_stack((wholes[kept], shorter[kept], consequents))
                    yield parts + firsts[[length - 1, left - 1, len(taken)]]

    def _keeping(self, length: int, itemsets: Ints, positions: tuple[int, ...]) -> Ints:
        """The subsets that have only the items at these positions."""
        # Items leave from the right, so the positions of those to their left stay valid.
        dropped = sorted(set(range(length)).difference(positions), reverse=True)
        for level, position in zip(reversed(self.levels[:length]), dropped, strict=False):
            itemsets = level.without[itemsets, position]
        return itemsets
