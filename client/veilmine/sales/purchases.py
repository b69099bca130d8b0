"""Purchases as a file lists them, before their names are matched and their baskets built."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from veilmine.io.column import Column
from veilmine.sales.money import Amounts
from veilmine_common.ragged import Ints, Mask


@dataclass(frozen=True, eq=False)
class Purchases:
    """In the order of the file, with names as they were written."""

    baskets: Ints
    spellings: Column
    # The other columns that were asked for, with a cell for each purchase.
    others: list[Column] = field(default_factory=list)
    # Lines that hold no purchase, by the words that complete "lines ...".
    left_out: Counter[str] = field(default_factory=Counter)
    # The cells that identify each purchase's basket, in order lines.
    ids: list[Column] = field(default_factory=list)
    # The money of each purchase, where there are prices.
    amounts: Amounts | None = None
    # What else the owner should know about the reading, as sentences.
    remarks: tuple[str, ...] = ()

    @classmethod
    def of_lists(cls, lengths: Ints, spellings: Column) -> Self:
        return cls(np.repeat(np.arange(len(lengths), dtype=np.int32), lengths), spellings)

    def at(self, rows: Mask) -> Self:
        return replace(
            self,
            baskets=self.baskets[rows],
            spellings=self.spellings.at(rows),
            others=[column.at(rows) for column in self.others],
            ids=[column.at(rows) for column in self.ids],
            amounts=None if self.amounts is None else self.amounts[rows],
        )


@dataclass(frozen=True, eq=False)
class Part:
    """One file, sheet or frame of the sales. Its spellings are tidy names."""

    name: str
    # Completes "read as ...".
    how: str
    purchases: Purchases
    # Of the columns to keep, which come first in `purchases.others`.
    kept_titles: tuple[str, ...] = ()
    id_title: str | None = None
    # For a frame with a row for each basket: as in mlxtend, an empty one counts too.
    basket_count: int | None = None


def unmarked(reasons: Iterable[tuple[str, Mask]], size: int, left_out: Counter[str]) -> Mask:
    """The lines to which no reason applies. Each other is counted under its first reason."""
    is_kept = np.ones(size, dtype=np.bool_)
    for reason, applies in reasons:
        left_out[reason] += int(np.count_nonzero(applies & is_kept))
        is_kept &= ~applies
    return is_kept
