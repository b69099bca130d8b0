"""Purchases as a file lists them, before their names are matched and their baskets built."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from veilmine.io.blocks import selected
from veilmine.io.column import Column
from veilmine.sales.money import Amounts
from veilmine_common.ragged import Ints, Mask

Quantities = NDArray[np.floating]


class Detail(NamedTuple):
    """What a further column holds."""

    # "category", "code" or "family", of the line's item; "day" or any other "column", of its
    # basket; or "kept", of the line itself, with its place among those to keep as its title.
    role: str
    title: str = ""

    @property
    def is_of_basket(self) -> bool:
        return self.role in ("day", "column")


@dataclass(frozen=True, eq=False)
class Purchases:
    """A line for each purchase, in the order of the file and with its name as written."""

    baskets: Ints
    spellings: Column
    # The other columns that were asked for, with a cell for each purchase.
    others: dict[Detail, Column] = field(default_factory=dict)
    # Lines that hold no purchase, by the words that complete "lines ...".
    left_out: Counter[str] = field(default_factory=Counter)
    # The cells that identify each purchase's basket, where another file may have it too.
    ids: list[Column] = field(default_factory=list)
    # The money of each purchase, where there are prices.
    amounts: Amounts | None = None
    # What else the owner should know about the reading, as sentences.
    remarks: tuple[str, ...] = ()
    currencies: frozenset[str] = frozenset()
    # Until they are settled: the lines that may undo a purchase, and the quantity of each line.
    refunds: "Purchases | None" = None
    quantities: Quantities | None = None

    def __len__(self) -> int:
        return len(self.baskets)

    @classmethod
    def of_lists(cls, lengths: Ints, spellings: Column) -> Self:
        return cls(np.repeat(np.arange(len(lengths), dtype=np.int32), lengths), spellings)

    def quantities_or_ones(self) -> Quantities:
        return np.ones(len(self), dtype=np.float32) if self.quantities is None else self.quantities

    def at(self, rows: Ints | Mask) -> Self:
        if rows.dtype == np.bool_ and rows.all():
            return self
        baskets = selected(self.baskets, rows)
        return replace(
            self,
            baskets=baskets,
            quantities=None if self.quantities is None else selected(self.quantities, rows),
            spellings=self.spellings.at(rows),
            others={detail: column.at(rows) for detail, column in self.others.items()},
            # A lone id column is also the baskets' numbers, and is held only once.
            ids=[
                Column(baskets, each.texts) if each.codes is self.baskets else each.at(rows)
                for each in self.ids
            ],
            amounts=None if self.amounts is None else selected(self.amounts, rows),
        )


@dataclass(frozen=True, eq=False)
class Part:
    """One file, sheet or frame of the sales. Its spellings are tidy names."""

    name: str
    # Completes "read as ...".
    how: str
    purchases: Purchases
    # Of the columns to keep.
    kept_titles: tuple[str, ...] = ()
    id_title: str | None = None
    # For a frame with a row for each basket: as in mlxtend, an empty one counts too.
    basket_count: int | None = None
    # As in its layout. It is raised if every part has one.
    unmet_option: str | None = None
