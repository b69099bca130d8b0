"""Baskets of categories, in place of baskets of items.

A category's counts do not follow from its items' counts, so this comes before the mining.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from veilmine.io.names import columns_named, name_key, quoted, tidy
from veilmine.io.table import Table, read_table
from veilmine.io.values import plain_text
from veilmine.phrasing import counted
from veilmine.sales.assembly import grouped
from veilmine.sales.baskets import Baskets, name_spellings
from veilmine.sales.options import Frame, is_frame
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike
from veilmine_common.ragged import Ints, Ragged

Categories = PathLike | Frame | Mapping[str, str]

# The first that a mapping file has is taken.
_TITLES = ("category", "product category", "category name", "department", "group", "type")


def grouped_if_asked(baskets: Baskets, categories: Categories | None) -> Baskets:
    """`by_category` if categories were given in either way, and otherwise the same baskets."""
    is_asked = categories is not None or baskets.categories is not None
    return by_category(baskets, categories) if is_asked else baskets


def by_category(baskets: Baskets, categories: Categories | None) -> Baskets:
    """Baskets of categories, by a mapping or its file, or else by the column that was read.

    An item with no category stands for itself, so that no basket is lost.
    """
    if categories is not None and baskets.categories is not None:
        raise InputError("`categories=` and `category_column=` both give categories. Use one.")
    keys, found = baskets.items, [category or "" for category in baskets.categories or ()]
    if categories is not None:
        found, baskets = looked_up_in(categories, baskets)
    alone = [item for item, category in zip(baskets.items, found, strict=True) if not category]
    if len(alone) == len(keys):
        raise InputError(
            f"No item has a category. Check that they are given for names like {quoted(alone[0])}."
        )

    spellings = [category or item for item, category in zip(baskets.items, found, strict=True)]
    names, number_of_item = name_spellings(spellings, baskets.item_counts(), tidy, ())
    groups = len({name_key(category) for category in found if category})
    note = f"Grouped {counted(len(keys) - len(alone), 'item')} into {groups:,} "
    note += "category." if groups == 1 else "categories."
    if alone:
        note += f" Kept {len(alone):,} with none by name, such as {quoted(alone[0])}."
    notes = (*baskets.notes, note)
    return replace(
        regrouped(baskets, names, number_of_item), notes=notes, is_grouped=True, families=None
    )


def looked_up_in(
    table: Categories, baskets: Baskets, titles: Sequence[str] = _TITLES, noun: str = "category"
) -> tuple[list[str], Baskets]:
    """What a mapping or its file gives each item, or ""; and the baskets, with the file noted."""
    keys = [name_key(item) for item in baskets.items]
    if isinstance(table, str | os.PathLike):
        read = read_table(table, expected=titles, has_options=False)
        baskets = replace(
            baskets, paths=baskets.paths + read.inputs, notes=baskets.notes + read.notes
        )
        pairs = _pairs_in_table(read, keys, titles, noun)
    elif is_frame(table):
        from veilmine.sales.frames import as_text

        pairs = _pairs_in_table(read_table(as_text(table), expected=titles), keys, titles, noun)
    # A pandas Series is no Mapping, but has the one method that is needed.
    elif hasattr(table, "items"):
        pairs = [(plain_text(item), plain_text(value), "") for item, value in table.items()]
    else:
        raise InputError(f"Give a path, or a mapping from item to {noun}.")
    return _looked_up(pairs, keys, noun), baskets


def regrouped(baskets: Baskets, names: tuple[str, ...], number_of_item: Ints) -> Baskets:
    """The baskets with each item replaced by its place in `names`, which several may share."""
    family_of = dict(zip(number_of_item.tolist(), baskets.families or (), strict=False))
    families = baskets.families and tuple(map(family_of.get, range(len(names))))
    baskets = replace(
        baskets, items=names, categories=None, lines=None, codes=None, families=families
    )
    contents = baskets.contents
    numbers = number_of_item[contents.values]
    if (np.diff(number_of_item) > 0).all():
        return replace(baskets, contents=Ragged(contents.starts, numbers))
    rows = contents.row_of_each_value()
    lengths, values, money = grouped(rows, numbers, baskets.money, len(baskets), len(names))
    return replace(baskets, contents=Ragged.from_lengths(lengths, values), money=money)


def _pairs_in_table(
    table: Table, keys: Sequence[str], titles: Sequence[str], noun: str
) -> list[tuple[str, str, str]]:
    """Each line's item, value and place. The items are in the column that names most of them."""
    known, header = set(keys), table.header
    titled = [at for title in titles for at in columns_named(header, title)][:1]
    matches = [
        -1 if [at] == titled else len(known.intersection(map(name_key, [title, *column.texts])))
        for at, (title, column) in enumerate(zip(header, table.columns, strict=True))
    ]
    items = int(np.argmax(matches))
    others = titled or [at for at in range(len(header)) if at != items]
    if len(others) != 1 or len(header) < 2:
        raise InputError(
            f"{table.name} needs a column of items and one with the {noun} of each. "
            f"If it has more, call that one {noun.capitalize()}."
        )
    places = (f" (line {line} of {table.name})" for line in table.lines.tolist())
    columns = (table.columns[at].cells() for at in (items, others[0]))
    pairs = list(zip(*columns, places, strict=True))
    # A file may have no header, and then its first line is a pair like the others.
    return pairs if titled else [(header[items], header[others[0]], ""), *pairs]


def _looked_up(pairs: list[tuple[str, str, str]], keys: Sequence[str], noun: str) -> list[str]:
    """Each item's category. `pairs` hold an item, its category, and where that was said."""
    category_of = dict.fromkeys(keys, "")
    for item, category, place in pairs:
        key = name_key(item)
        if key not in category_of or not tidy(category):
            continue
        if category_of[key] and name_key(category_of[key]) != name_key(category):
            raise InputError(
                f"{quoted(item)} is in both {quoted(category_of[key])} and "
                f"{quoted(category)}{place}. Give each item one {noun}."
            )
        category_of[key] = category_of[key] or tidy(category)
    return [category_of[key] for key in keys]
