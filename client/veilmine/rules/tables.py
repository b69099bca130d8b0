"""Many itemsets and rules, held in arrays. An object is made only for the one that is asked for."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from veilmine.notebook import ROWS_SHOWN, as_html
from veilmine.phrasing import counted
from veilmine.randomness import secret_words
from veilmine.rules import frames
from veilmine.rules.revenue import ItemsetRevenue
from veilmine.rules.rule import Itemset, Rule, measure
from veilmine_common.patterns import ANTECEDENT, CONSEQUENT, WHOLE, Triples
from veilmine_common.ragged import Floats, Ints, Mask, Ragged

Keys = NDArray[np.uint64]

_Row = TypeVar("_Row")
_ROWS_AT_ONCE = 2**14


class SubsetIndex:
    """An index that looks up the counts of many itemsets' subsets at once.

    An itemset's key is the sum of its items' random words, so a subset's key is a subtraction. The
    itemsets must come with all their subsets. No two share a key, so every answer is exact.
    """

    def __init__(self, members: Ragged, counts: Ints, item_count: int) -> None:
        while True:
            self.word_of_item: Keys = secret_words(item_count)
            sums = (
                np.add.reduceat(self.word_of_item[block.values], block.starts[:-1])
                for _, block in members.blocks()
            )
            self.keys: Keys = np.concatenate(list(sums))
            order = np.argsort(self.keys)
            self._sorted_keys = self.keys[order]
            if (self._sorted_keys[1:] != self._sorted_keys[:-1]).all():
                break
        self._sorted_counts = counts[order]

    def count(self, keys: Keys) -> Ints:
        return self._sorted_counts[self._sorted_keys.searchsorted(keys)]


class _LazySequence(Sequence[_Row]):
    """A sequence whose elements are made from arrays when they are asked for."""

    @abstractmethod
    def _rows(self, positions: Ints) -> list[_Row]: ...

    @overload
    def __getitem__(self, position: int) -> _Row: ...
    @overload
    def __getitem__(self, position: slice) -> list[_Row]: ...
    def __getitem__(self, position: int | slice) -> _Row | list[_Row]:
        chosen = range(len(self))[position]
        if isinstance(chosen, int):
            return self._rows(np.array([chosen]))[0]
        return self._rows(np.array(chosen, dtype=np.int64))

    def __iter__(self) -> Iterator[_Row]:
        for start in range(0, len(self), _ROWS_AT_ONCE):
            yield from self[start : start + _ROWS_AT_ONCE]


@dataclass(frozen=True, eq=False, repr=False)
class ItemsetTable(_LazySequence[Itemset]):
    """A sequence of itemsets, ordered by length and then by name."""

    names: tuple[str, ...]
    members: Ragged
    counts: Ints
    # A provider's answer does not tell it, so it is filled in for the result.
    baskets: int = 0

    def __len__(self) -> int:
        return len(self.counts)

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'itemset')}>"

    def to_pandas(self, *, counts: bool = False) -> Any:
        """A frame as mlxtend's `apriori` gives: `support`, and frozen `itemsets`."""
        return frames.as_pandas(self._frame_columns(counts))

    def to_polars(self, *, counts: bool = False) -> Any:
        """A frame with the columns of `to_pandas`, but with lists of names."""
        return frames.as_polars(self._frame_columns(counts))

    def by_length(self) -> Iterator[tuple[Ints, Ints]]:
        """For each length that occurs, a matrix of the itemsets' items, and their counts."""
        members = self.members
        lengths, firsts = np.unique(members.lengths(), return_index=True)
        for length, start, stop in zip(lengths, firsts, [*firsts[1:], len(self)], strict=False):
            items = members.values[members.starts[start] : members.starts[stop]]
            yield items.reshape(-1, length), self.counts[start:stop]

    def where(self, kept: Mask) -> Self:
        members = self.members.reordered(np.flatnonzero(kept))
        return replace(self, members=members, counts=self.counts[kept])

    def holding(self, is_wanted: Mask) -> Ints:
        """For each itemset, how many of its items are marked."""
        marks = is_wanted[self.members.values]
        return np.add.reduceat(marks, self.members.starts[:-1], dtype=np.int32)

    def commonest(self, limit: int) -> list[Itemset]:
        return self._rows(np.argsort(-self.counts, kind="stable")[:limit])

    @cached_property
    def subsets(self) -> SubsetIndex:
        return SubsetIndex(self.members, self.counts, len(self.names))

    def name_lists(self, positions: Ints) -> frames.NameLists:
        return frames.NameLists(self.names, self.members, positions)

    def _repr_html_(self) -> str:
        rows = ((" + ".join(each.items), f"{each.count:,}") for each in self.commonest(ROWS_SHOWN))
        summary = f"{counted(len(self), 'itemset')}, the commonest first."
        return as_html(summary, ("Items", "Baskets"), rows)

    def _frame_columns(self, counts: bool) -> frames.ResultColumns:
        lists = self.name_lists(np.arange(len(self)))
        extra = {"count": self.counts} if counts else {}
        return {"support": self.counts / self.baskets, "itemsets": lists, **extra}

    def _rows(self, positions: Ints) -> list[Itemset]:
        counts = self.counts[positions].tolist()
        return list(map(Itemset, self.name_lists(positions).tuples(), counts))


@dataclass(frozen=True, eq=False, repr=False)
class RuleTable(_LazySequence[Rule]):
    """A sequence of rules. As mined, they go by falling confidence, then by falling count."""

    itemsets: ItemsetTable
    # Positions in `itemsets`: whole, antecedent, consequent.
    parts: Triples
    baskets: int
    # If the sales have prices.
    itemset_revenue: ItemsetRevenue | None = None
    # A mining result's further columns, such as the evidence, which depend on all that was mined.
    judge: "Callable[[RuleTable], frames.ResultColumns] | None" = None

    def __len__(self) -> int:
        return len(self.parts)

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'rule')}>"

    def to_pandas(self, *, counts: bool = False) -> Any:
        """A frame as mlxtend's `association_rules` gives. `counts` adds evidence and money too."""
        frame = frames.as_pandas(self.frame_columns(counts))
        # With it the supports give the counts back, also after the frame is filtered.
        frame.attrs["baskets"] = self.baskets
        return frame

    def to_polars(self, *, counts: bool = False) -> Any:
        """A frame with the columns of `to_pandas`, but with lists of names."""
        return frames.as_polars(self.frame_columns(counts))

    def to_dicts(self) -> list[dict[str, Any]]:
        """The rows of `to_pandas(counts=True)` as plain data."""
        return frames.as_dicts(self.frame_columns(counts=True))

    def at(self, rules: Ints | Mask | slice) -> Self:
        return replace(self, parts=self.parts[rules])

    def down_to(self, min_count: int) -> Self:
        """What mining at this higher count gives."""
        is_kept = self.itemsets.counts >= min_count
        parts = self.parts[is_kept[self.parts[:, WHOLE]]]
        positions = is_kept.cumsum(dtype=parts.dtype) - 1
        return replace(self, itemsets=self.itemsets.where(is_kept), parts=positions[parts])

    def between_single_items(self) -> Self:
        return self.at(self.lengths() == 2)

    def lengths(self) -> NDArray[np.int8]:
        """Each rule's number of items, on both sides together."""
        return self.itemsets.members.lengths().astype(np.int8)[self.parts[:, WHOLE]]

    def counts(self) -> tuple[Ints, Ints, Ints]:
        """The baskets with both sides, with the left, and with the right."""
        both, left, right = self.itemsets.counts[self.parts].T
        return both, left, right

    def measures(self) -> dict[str, Floats]:
        return measure(*self.counts(), self.baskets)

    def sides(self) -> dict[str, frames.NameLists]:
        return {
            "antecedents": self.itemsets.name_lists(self.parts[:, ANTECEDENT]),
            "consequents": self.itemsets.name_lists(self.parts[:, CONSEQUENT]),
        }

    def revenue(self) -> Floats | None:
        """Each rule's revenue, or None if the sales have no prices."""
        if self.itemset_revenue is None:
            return None
        return self.itemset_revenue.behind(self.itemsets.members, self.parts[:, WHOLE])

    def frame_columns(self, counts: bool) -> frames.ResultColumns:
        columns: frames.ResultColumns = {**self.sides(), **self.measures()}
        if counts:
            titles = ("count", "antecedent_count", "consequent_count")
            columns.update(zip(titles, self.counts(), strict=True))
            if (revenue := self.revenue()) is not None:
                columns["revenue"] = revenue
            if self.judge:
                columns |= self.judge(self)
        return columns

    def as_html(self, summary: str, notes: Sequence[str] = ()) -> str:
        """The first rules, as a notebook shows them."""
        rows = self.at(slice(ROWS_SHOWN)).to_dicts()
        styles = {"confidence": ".1%", "lift": ",.2f", "revenue": ",.2f", "opportunity": ",.2f"}
        shown = [name for name in (*styles, "evidence") if rows and name in rows[0]]
        cells = (
            (
                *(" + ".join(row[side]) for side in ("antecedents", "consequents")),
                f"{row['count']:,} of {row['antecedent_count']:,}",
                *("" if row[at] is None else format(row[at], styles.get(at, "")) for at in shown),
            )
            for row in rows
        )
        header = ("Baskets with", "also have", "Baskets", *map(str.capitalize, shown))
        return as_html(summary, header, cells, notes)

    def _repr_html_(self) -> str:
        first = f", of which these are the first {ROWS_SHOWN}" * (len(self) > ROWS_SHOWN)
        return self.as_html(f"{counted(len(self), 'rule')}{first}.")

    def _rows(self, positions: Ints) -> list[Rule]:
        some = self.at(positions)
        revenue = some.revenue()
        return list(
            map(
                Rule,
                *(side.tuples() for side in some.sides().values()),
                *(counts.tolist() for counts in some.counts()),
                [self.baskets] * len(some),
                [None] * len(some) if revenue is None else revenue.tolist(),
            )
        )


def by_length(members: Ragged, rows: Ints) -> Iterator[tuple[Ints, Ints]]:
    """For each length among these rows: their places in `rows`, and a matrix of their items."""
    starts = members.starts[rows]
    lengths = members.starts[rows + 1] - starts
    for length in np.flatnonzero(np.bincount(lengths)).tolist():
        places = np.flatnonzero(lengths == length)
        yield places, members.values[starts[places, None] + np.arange(length)]
