"""Baskets of categories, in place of baskets of items.

A category's counts do not follow from its items' counts, so this comes before the mining.
"""

import os
from collections.abc import Mapping, Sequence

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
from veilmine_common.ragged import Ragged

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
    paths, notes = baskets.paths, baskets.notes
    keys = [name_key(item) for item in baskets.items]
    if isinstance(categories, str | os.PathLike):
        table = read_table(categories, expected=_TITLES, has_options=False)
        paths, found, notes = paths + table.inputs, _from_table(table, keys), notes + table.notes
    elif is_frame(categories):
        from veilmine.sales.frames import as_text

        found = _from_table(read_table(as_text(categories), expected=_TITLES), keys)
    elif categories is not None:
        found = _from_mapping(categories, keys)
    else:
        found = [category or "" for category in baskets.categories or ()]
    alone = [item for item, category in zip(baskets.items, found, strict=True) if not category]
    if len(alone) == len(keys):
        raise InputError(
            f"No item has a category. Check that they are given for names like {quoted(alone[0])}."
        )

    spellings = [category or item for item, category in zip(baskets.items, found, strict=True)]
    names, number_of_item = name_spellings(spellings, baskets.item_counts(), tidy, ())
    rows, numbers = baskets.contents.row_of_each_value(), number_of_item[baskets.contents.values]
    lengths, values, money = grouped(rows, numbers, baskets.money, len(baskets), len(names))
    groups = len({name_key(category) for category in found if category})
    note = f"Grouped {counted(len(keys) - len(alone), 'item')} into {groups:,} "
    note += "category." if groups == 1 else "categories."
    if alone:
        note += f" Kept {len(alone):,} with none by name, such as {quoted(alone[0])}."
    contents = Ragged.from_lengths(lengths, values)
    return Baskets(
        *(names, contents, (*notes, note), paths),
        money=money,
        is_grouped=True,
        details=baskets.details,
        non_products=baskets.non_products,
    )


def _from_mapping(mapping: Categories, keys: Sequence[str]) -> list[str]:
    # A pandas Series is no Mapping, but has the one method that is needed.
    if not hasattr(mapping, "items"):
        raise InputError("The categories must be a path, or a mapping from item to category.")
    pairs = [(plain_text(item), plain_text(category), "") for item, category in mapping.items()]
    return _looked_up(pairs, keys)


def _from_table(table: Table, keys: Sequence[str]) -> list[str]:
    """Each item's category. The items are in the column that names most of them."""
    known, header = set(keys), table.header
    titled = [at for title in _TITLES for at in columns_named(header, title)][:1]
    matches = [
        -1 if [at] == titled else len(known.intersection(map(name_key, [title, *column.texts])))
        for at, (title, column) in enumerate(zip(header, table.columns, strict=True))
    ]
    items = int(np.argmax(matches))
    others = titled or [at for at in range(len(header)) if at != items]
    if len(others) != 1 or len(header) < 2:
        raise InputError(
            f"{table.name} needs a column of items and one of categories. "
            "If it has more, call that one Category."
        )
    places = (f" (line {line} of {table.name})" for line in table.lines.tolist())
    columns = (table.columns[at].cells() for at in (items, others[0]))
    pairs = list(zip(*columns, places, strict=True))
    # A file may have no header, and then its first line is a pair like the others.
    return _looked_up(pairs if titled else [(header[items], header[others[0]], ""), *pairs], keys)


def _looked_up(pairs: list[tuple[str, str, str]], keys: Sequence[str]) -> list[str]:
    """Each item's category. `pairs` hold an item, its category, and where that was said."""
    category_of = dict.fromkeys(keys, "")
    for item, category, place in pairs:
        key = name_key(item)
        if key not in category_of or not tidy(category):
            continue
        if category_of[key] and name_key(category_of[key]) != name_key(category):
            raise InputError(
                f"{quoted(item)} is in both {quoted(category_of[key])} and "
                f"{quoted(category)}{place}. Give each item one category."
            )
        category_of[key] = category_of[key] or tidy(category)
    return [category_of[key] for key in keys]
