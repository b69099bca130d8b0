"""Baskets that can be counted and edited."""

import copy
from typing import NamedTuple, Protocol, Self

import numpy as np

from veilmine.hiding.targets import Items, Pattern
from veilmine_common.miners.database import transpose
from veilmine_common.miners.kernel import kernel
from veilmine_common.ragged import Ints, Mask, Ragged, pair_keys, tally

# The basket and the item of each purchase.
PurchaseArrays = tuple[Ints, Ints]
# A column so many times longer than another is searched, not merged with it.
_SEARCH_RATIO = 32


class Edits(NamedTuple):
    """The changes to some sales. `moved` is the part of `removed` that was split off."""

    removed: PurchaseArrays
    moved: PurchaseArrays
    invented: PurchaseArrays


class Countable(Protocol):
    """Sales that can be counted, whether they are on this machine or on Spark."""

    def __len__(self) -> int: ...
    def item_counts(self) -> Ints: ...
    def counts_of(self, patterns: list[Pattern]) -> list[tuple[int, int | None]]: ...


class EditableSales:
    """Baskets stored by item. A purchase that is split off makes a new basket, after the rest."""

    def __init__(self, contents: Ragged, item_count: int) -> None:
        columns = transposed(contents, item_count)
        # An edit replaces a column and never changes it, so copies can share them.
        self._baskets_of_item: list[Ints] = [columns[item] for item in range(item_count)]
        self.lengths = contents.lengths()
        self.item_count = item_count
        self.edit_count = 0
        self.has_lost = np.zeros(len(contents), dtype=np.bool_)
        # For each basket that was split off, the basket that it came from and its item.
        self._splits: PurchaseArrays = (np.empty(0, dtype=np.int32),) * 2

    def __len__(self) -> int:
        """The number of baskets. Empty ones do not count, since a recipient never sees them."""
        return int(np.count_nonzero(self.lengths))

    def count_before_splits(self) -> int:
        """The number of baskets, less those that were split off."""
        return int(np.count_nonzero(self.lengths[: len(self.lengths) - len(self._splits[0])]))

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._baskets_of_item, twin.lengths = self._baskets_of_item.copy(), self.lengths.copy()
        twin.has_lost = self.has_lost.copy()
        return twin

    def holders(self, items: Items) -> Ints:
        """The baskets that hold all of these items, in ascending order."""
        holders, *others = sorted((self._baskets_of_item[item] for item in items), key=len)
        for column in others:
            holders = holders[_among(holders, column)]
        return holders

    def counts(self, pattern: Pattern) -> tuple[int, int | None]:
        """The baskets with the whole pattern, and with its antecedent if it has one."""
        antecedent_count = len(self.holders(pattern.antecedent)) if pattern.antecedent else None
        return len(self.holders(pattern.whole)), antecedent_count

    def counts_of(self, patterns: list[Pattern]) -> list[tuple[int, int | None]]:
        return list(map(self.counts, patterns))

    def item_counts(self) -> Ints:
        return np.array([len(baskets) for baskets in self._baskets_of_item])

    def singles(self) -> Ints:
        """For each item, the baskets that hold nothing else."""
        is_single = self.lengths == 1
        return np.array([np.count_nonzero(is_single[each]) for each in self._baskets_of_item])

    def remove(self, item: int, baskets: Ints) -> None:
        """Take an item out of these baskets, each of which must hold it."""
        column = self._baskets_of_item[item]
        self._baskets_of_item[item] = np.delete(column, column.searchsorted(baskets))
        self.lengths[baskets] -= 1
        self.has_lost[baskets] = True
        self.edit_count += len(baskets)

    def add(self, item: int, baskets: Ints) -> None:
        """Put an item into those of these baskets that lack it."""
        column = self._baskets_of_item[item]
        baskets = np.sort(baskets).astype(np.int32)
        baskets = baskets[~_among(baskets, column)]
        self._baskets_of_item[item] = np.insert(column, column.searchsorted(baskets), baskets)
        self.lengths[baskets] += 1
        self.edit_count += len(baskets)

    def remove_all(self, baskets: Ints, items: Ints) -> None:
        """Take each of these purchases out of its basket."""
        by_item = Ragged.from_pairs(items, baskets, self.item_count)
        for item in np.flatnonzero(by_item.lengths()).tolist():
            self.remove(item, by_item[item])

    def split_off(self, baskets: Ints, items: Ints) -> None:
        """Move each of these purchases to a basket of its own."""
        self.remove_all(baskets, items)
        fresh = np.arange(len(baskets)) + len(self.lengths)
        by_item = Ragged.from_pairs(items, fresh, self.item_count)
        for item in np.flatnonzero(by_item.lengths()).tolist():
            self._baskets_of_item[item] = np.append(self._baskets_of_item[item], by_item[item])
        self.lengths = np.append(self.lengths, np.ones(len(fresh), dtype=np.int64))
        # So that nothing is invented there, which no record could repeat.
        self.has_lost = np.append(self.has_lost, np.ones(len(fresh), dtype=np.bool_))
        self._splits = np.append(self._splits[0], baskets), np.append(self._splits[1], items)

    def with_edits(self, edits: Edits) -> Self:
        """A copy with these edits."""
        removed, moved, (baskets, items) = edits
        edited = self.copy()
        is_moved = np.isin(pair_keys(*removed), pair_keys(*moved))
        edited.remove_all(removed[0][~is_moved], removed[1][~is_moved])
        edited.split_off(*moved)
        for item in np.unique(items).tolist():
            edited.add(item, baskets[items == item])
        return edited

    def edits_since(self, earlier: "EditableSales") -> Edits:
        """What was done to the earlier sales' baskets, of which these are an edited copy."""
        known, (origins, items) = len(earlier.lengths), self._splits
        is_moved = self.lengths[len(self.lengths) - len(origins) :] > 0
        is_moved[: len(earlier._splits[0])] = False
        baskets, added = self.purchases_not_in(earlier)
        return Edits(
            earlier.purchases_not_in(self),
            (origins[is_moved], items[is_moved]),
            (baskets[baskets < known], added[baskets < known]),
        )

    def purchases(self) -> PurchaseArrays:
        """The basket and the item of each purchase."""
        return _flattened(self._baskets_of_item)

    def purchases_not_in(self, other: "EditableSales") -> PurchaseArrays:
        """The purchases that another copy of these sales lacks."""
        pairs = zip(self._baskets_of_item, other._baskets_of_item, strict=True)
        return _flattened(
            [own[:0] if own is theirs else own[~_among(own, theirs)] for own, theirs in pairs]
        )

    def columns(self) -> Ragged:
        """For each item, the baskets that hold it."""
        return Ragged.from_lengths(self.item_counts(), np.concatenate(self._baskets_of_item))

    def contents(self) -> Ragged:
        """For each basket its items, also for the empty ones."""
        return transposed(self.columns(), len(self.lengths))


def transposed(rows: Ragged, column_count: int) -> Ragged:
    """The transpose that `Ragged.transposed` gives, but compiled and several times as fast."""
    columns = Ragged(np.append(0, tally(rows.values, column_count)), np.empty_like(rows.values))
    transpose(rows.starts, rows.values, columns.starts, columns.values)
    return columns


@kernel
def _among(baskets: Ints, column: Ints) -> Mask:
    """Which baskets are in the column. Both are ascending."""
    found = np.zeros(len(baskets), dtype=np.bool_)
    if len(column) > _SEARCH_RATIO * len(baskets):
        for at in range(len(baskets)):
            found[at] = (
                column[min(np.searchsorted(column, baskets[at]), len(column) - 1)] == baskets[at]
            )
        return found
    at = position = 0
    # Without a branch, which would be mispredicted half of the time.
    while at < len(baskets) and position < len(column):
        basket, other = baskets[at], column[position]
        found[at] = basket == other
        at += basket <= other
        position += other <= basket
    return found


def _flattened(columns: list[Ints]) -> PurchaseArrays:
    items = np.repeat(np.arange(len(columns), dtype=np.int32), list(map(len, columns)))
    return np.concatenate(columns), items
