"""Baskets in memory, the naming of their items, and their vertical layout."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from veilmine.io.blocks import BLOCK, in_threads
from veilmine.io.column import Column, coded_lists, looked_up
from veilmine.io.names import did_you_mean, name_key, quoted, tidy
from veilmine.io.values import plain_text
from veilmine.phrasing import counted
from veilmine.sales.details import Conditions, Day, Details, SliceChoices, Where
from veilmine.sales.money import PARTS_OF_A_UNIT, Amounts
from veilmine.sales.non_products import NonProducts
from veilmine_common.errors import InputError
from veilmine_common.ragged import Floats, Ints, Mask, Ragged, pair_keys, tally


@dataclass(frozen=True, eq=False)
class PurchaseLines:
    """Every purchase in the order of the file, repeats too, with its cells in other columns."""

    baskets: Ints
    items: Ints
    columns: dict[str, Column]
    # The column that identifies a basket on its own, if one does.
    id_column: str | None = None

    def at(self, rows: Ints | Mask | slice) -> "PurchaseLines":
        columns = {title: column.at(rows) for title, column in self.columns.items()}
        return PurchaseLines(self.baskets[rows], self.items[rows], columns, self.id_column)


@dataclass(frozen=True, eq=False, repr=False)
class Baskets:
    """The sales as sets of items. Iterating gives each basket's names."""

    # In alphabetical order; `contents` holds positions in this tuple.
    items: tuple[str, ...]
    contents: Ragged
    # How the file was read, and what was left out.
    notes: tuple[str, ...] = ()
    # The files that were read, which no output may overwrite.
    paths: tuple[Path, ...] = ()
    # Present if other columns were asked for.
    lines: PurchaseLines | None = None
    # The money of each purchase in `contents.values`, if the sales have prices.
    money: Amounts | None = None
    # One for each item, if a column of categories was named.
    categories: tuple[str | None, ...] | None = None
    # Whether `items` are categories, which the sales file does not hold.
    is_grouped: bool = False
    # Each basket's day and other cells, as far as they were asked for.
    details: Details = field(default_factory=lambda: Details({}))
    # One for each item, if they were asked for and the sales have them.
    codes: tuple[str | None, ...] | None = None
    families: tuple[str | None, ...] | None = None
    non_products: NonProducts = field(default_factory=NonProducts)

    def __len__(self) -> int:
        return len(self.contents)

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        for basket in range(len(self)):
            yield tuple(self.items[item] for item in self.contents[basket])

    @property
    def amounts(self) -> Floats | None:
        """`money` in the sales' own unit."""
        return None if self.money is None else self.money / PARTS_OF_A_UNIT

    def item_counts(self) -> Ints:
        """For each item, the number of baskets that hold it."""
        return self._item_counts.copy()

    def slices(self, most_values: int = 200) -> SliceChoices:
        """What `select` and `compare` can go by, after reading with `details=True`.

        It lists the columns with one value in a basket, and from two to `most_values` in all.
        """
        return self.details.choices(most_values)

    def select(
        self, where: Where | None = (), since: Day | None = None, until: Day | None = None
    ) -> "Baskets":
        """The whole baskets that meet these conditions, with only the items that they hold."""
        if not (conditions := Conditions.parse(where, since, until)):
            return self
        is_kept, note = self.details.matching(conditions)
        some = self.at(np.flatnonzero(is_kept))
        is_sold = some.item_counts() > 0
        number_of_item = is_sold.cumsum(dtype=np.int32) - 1
        if lines := self.lines:
            lines = lines.at(is_kept[lines.baskets])
            lines = replace(
                lines,
                baskets=(is_kept.cumsum(dtype=np.int32) - 1)[lines.baskets],
                items=number_of_item[lines.items],
                columns={title: each.compacted() for title, each in lines.columns.items()},
            )

        def of_sold(values: tuple[str | None, ...] | None) -> tuple[str | None, ...] | None:
            return values and tuple(itertools.compress(values, is_sold))

        return replace(
            some,
            items=tuple(itertools.compress(self.items, is_sold)),
            contents=Ragged(some.contents.starts, looked_up(number_of_item, some.contents.values)),
            notes=(*self.notes, note),
            lines=lines,
            categories=of_sold(self.categories),
            codes=of_sold(self.codes),
            families=of_sold(self.families),
        )

    def at(self, rows: Ints) -> "Baskets":
        """These baskets in this order, with the same items and without `lines`."""
        contents, money = self.contents.reordered(rows), None
        if self.money is not None:
            money = np.empty(len(contents.values), dtype=self.money.dtype)
            for some, block in contents.blocks():
                shifts = self.contents.starts[rows[some]] - block.starts[:-1]
                places = np.repeat(shifts, block.lengths()) + np.arange(len(block.values))
                money[contents.starts[some.start] : contents.starts[some.stop]] = self.money[places]
        details = self.details.at(rows)
        return replace(self, contents=contents, money=money, lines=None, details=details)

    @cached_property
    def _item_counts(self) -> Ints:
        return tally(self.contents.values, len(self.items))

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'basket')} of {counted(len(self.items), 'item')}>"


def name_items(
    spellings: Column, clean: Callable[[str], str] = tidy, ignore: Iterable[str] = ()
) -> tuple[tuple[str, ...], Ints]:
    """The items, and each cell's position among them, or -1 where `clean` gives no name."""
    uses = tally(spellings.codes, len(spellings.texts))
    names, items = name_spellings(spellings.texts, uses, clean, ignore)
    return names, looked_up(
        items.astype(np.int16) if len(names) < 2**15 else items, spellings.codes
    )


def name_spellings(
    spellings: Sequence[str], uses: Ints, clean: Callable[[str], str], ignore: Iterable[str]
) -> tuple[tuple[str, ...], Ints]:
    """The items, by their commonest spellings; and each spelling's item, or -1."""
    names = [clean(spelling) for spelling in spellings]
    keys = [name_key(name) for name in names]
    name_of_key = _commonest_spellings(keys, names, uses)
    name_of_key.pop("", None)
    for name in ignore:
        if name_key(name) not in name_of_key:
            hint = did_you_mean(name, list(name_of_key.values())) or " Check its spelling."
            raise InputError(f"`ignore=` {quoted(name)} matches no item.{hint}")
    for name in ignore:
        name_of_key.pop(name_key(name), None)

    item_of_key = {key: item for item, key in enumerate(sorted(name_of_key))}
    items = np.array([item_of_key.get(key, -1) for key in keys], dtype=np.int32)
    return tuple(name_of_key[key] for key in item_of_key), items


def baskets_from_lists(lists: Iterable[Iterable[str | int]]) -> Baskets:
    """Baskets from lists of names. An empty list counts as a basket."""
    lengths, spellings = coded_lists(map(_names_in, lists, itertools.count(1)))
    if not len(lengths):
        raise InputError("There are no baskets. Give at least one list of names.")
    names, items = name_items(spellings)
    # Rows of three or more cells must repeat a mark, which a basket has no reason to do.
    if names == ("0", "1") and (items >= 0).all() and lengths.min() == lengths.max() > 2:
        raise InputError("The baskets are one-hot. Give a data frame, or lists of names.")
    baskets = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    return Baskets(names, Ragged.from_pairs(baskets[items >= 0], items[items >= 0], len(lengths)))


def baskets_of_items(
    contents: Ragged, items: Ints, counts: Ints, order: Ints, amounts: Amounts | None = None
) -> tuple[Ragged, Amounts | None]:
    """The vertical layout: a row of baskets for each of these items, and their amounts.

    `counts` has the number of baskets of every item. A basket is known by its place in `order`,
    which must list all that hold one of the items.
    """
    row_of_item = np.full(len(counts), -1, dtype=np.int32)
    row_of_item[items] = np.arange(len(items))
    rows = Ragged.from_lengths(counts[items], np.empty(counts[items].sum(), dtype=np.int32))
    moved = None if amounts is None else np.empty(len(rows.values), dtype=amounts.dtype)
    lengths = contents.lengths()[order]

    def sorted_by_row(some: slice) -> tuple[Ints, Ints, Ints]:
        """The size of each row within these baskets, and their purchases' baskets and places."""
        sizes = lengths[some]
        places = np.repeat(contents.starts[order[some]] - sizes.cumsum() + sizes, sizes)
        places += np.arange(len(places))
        their_rows = row_of_item.take(contents.values.take(places))
        wanted = np.flatnonzero(their_rows >= 0)
        keys = pair_keys(their_rows.take(wanted), wanted)
        keys.sort()
        starts = keys.searchsorted(np.arange(len(items) + 1, dtype=np.int64) << 32)
        keys &= 2**32 - 1
        owners = np.repeat(np.arange(some.start, some.stop, dtype=np.int32), sizes)
        return np.diff(starts), owners.take(keys), keys if moved is None else places.take(keys)

    # A block costs a step for each row, so it is never shorter than that.
    step = max(BLOCK, len(items))
    cuts = lengths.cumsum().searchsorted(np.arange(step, len(contents.values), step)).tolist()
    ranges = list(itertools.starmap(slice, itertools.pairwise([0, *cuts, len(order)])))
    ends = rows.starts[:-1].copy()
    for sizes, baskets, places in in_threads(sorted_by_row, ranges):
        ends += sizes
        targets = np.repeat(ends - sizes.cumsum(), sizes) + np.arange(len(baskets))
        rows.values[targets] = baskets
        if amounts is not None and moved is not None:
            moved[targets] = amounts.take(places)
    return rows, moved


def _names_in(basket: Iterable[str | int], number: int) -> list[str]:
    if isinstance(basket, str | bytes | Mapping) or not isinstance(basket, Iterable):
        raise InputError(f"Basket {number} is {basket!r}. Give each as a list of names.")
    names = list(basket)
    if any(isinstance(name, bool | np.bool_) for name in names):
        raise InputError(f"Basket {number} is one-hot. Give a data frame, or lists of names.")
    try:
        # Padding, such as None or NaN, gives an empty name.
        return list(map(plain_text, names))
    except (TypeError, ValueError):
        raise InputError(f"Basket {number} holds a table. Give each as a list of names.") from None


def _commonest_spellings(keys: list[str], names: list[str], uses: Ints) -> dict[str, str]:
    total: defaultdict[tuple[str, str], int] = defaultdict(int)
    for key, name, count in zip(keys, names, uses.tolist(), strict=True):
        if count:
            total[key, name] += count
    # Ties go by the spelling, so that the order of the rows never matters.
    return dict(sorted(total, key=lambda spelling: (-total[spelling], spelling), reverse=True))
