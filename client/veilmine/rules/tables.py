"""Many itemsets and rules, held in arrays. An object is made only for the one that is asked for."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar, overload

import numpy as np

from veilmine.phrasing import counted
from veilmine.rules.rule import Itemset, Rule
from veilmine_common.patterns import WHOLE, Table
from veilmine_common.ragged import Ints, Mask, Ragged

_Row = TypeVar("_Row")


class _Rows(Sequence[_Row]):
    @abstractmethod
    def _row(self, position: int) -> _Row: ...

    @overload
    def __getitem__(self, position: int) -> _Row: ...
    @overload
    def __getitem__(self, position: slice) -> list[_Row]: ...
    def __getitem__(self, position: int | slice) -> _Row | list[_Row]:
        chosen = range(len(self))[position]
        return self._row(chosen) if isinstance(chosen, int) else [self._row(at) for at in chosen]


@dataclass(frozen=True, eq=False, repr=False)
class ItemsetTable(_Rows[Itemset]):
    """Ordered by length, then by name."""

    names: tuple[str, ...]
    members: Ragged
    counts: Ints

    def __len__(self) -> int:
        return len(self.counts)

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'itemset')}>"

    def by_length(self) -> Iterator[tuple[Ints, Ints]]:
        """For each length that occurs, a matrix of the itemsets' items, and their counts."""
        members = self.members
        lengths, firsts = np.unique(members.lengths(), return_index=True)
        for length, start, stop in zip(lengths, firsts, [*firsts[1:], len(self)], strict=False):
            items = members.values[members.starts[start] : members.starts[stop]]
            yield items.reshape(-1, length), self.counts[start:stop]

    def where(self, kept: Mask) -> "ItemsetTable":
        members = self.members.reordered(np.flatnonzero(kept))
        return ItemsetTable(self.names, members, self.counts[kept])

    def commonest(self, limit: int) -> list[Itemset]:
        return [self._row(at) for at in np.argsort(-self.counts, kind="stable")[:limit]]

    def _row(self, position: int) -> Itemset:
        items = tuple(self.names[item] for item in self.members[position])
        return Itemset(items, int(self.counts[position]))


@dataclass(frozen=True, eq=False, repr=False)
class RuleTable(_Rows[Rule]):
    """Ordered by falling confidence, then by falling count, then as the itemsets are."""

    itemsets: ItemsetTable
    # Positions in `itemsets`: whole, antecedent, consequent.
    parts: Table
    baskets: int

    def __len__(self) -> int:
        return len(self.parts)

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'rule')}>"

    def between_single_items(self) -> "RuleTable":
        is_pair = self.itemsets.members.lengths()[self.parts[:, WHOLE]] == 2
        return RuleTable(self.itemsets, self.parts[is_pair], self.baskets)

    def _row(self, position: int) -> Rule:
        whole, left, right = (self.itemsets[part] for part in self.parts[position].tolist())
        return Rule(left.items, right.items, whole.count, left.count, right.count, self.baskets)
