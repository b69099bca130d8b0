"""A shop's products as the group knows them: by folded name, by code, or through a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from veilmine.io.names import name_key, quoted, tidy
from veilmine.phrasing import counted, listed
from veilmine.sales.baskets import Baskets, name_spellings
from veilmine.sales.categories import Categories, looked_up_in, regrouped
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints

# The first that a table of names has is taken.
_TITLES = ("common name", "common", "group name", "common code")
_NAMES_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Products:
    """A shop's sales with one item for each product."""

    sales: Baskets
    # For each item, the folded name or code by which it is matched.
    keys: Sequence[str]
    # For each of the shop's own folded names, that key.
    key_of_name: dict[str, str]

    @classmethod
    def of(
        cls, read: Baskets, names: Categories | None, categories: Categories | None, by_code: bool
    ) -> Self:
        """The products, matched by code, through one of the tables, or by `read.categories`."""
        if by_code + sum(each is not None for each in (names, categories, read.categories)) > 1:
            raise InputError(
                "Match products in one way: by `names=`, by `code_column=`, or by category."
            )
        column = read.codes if by_code else read.categories
        given = [each or "" for each in column or [""] * len(read.items)]
        if names is not None:
            given, read = looked_up_in(names, read, _TITLES, "common name")
        elif categories is not None:
            given, read = looked_up_in(categories, read)
        if not any(given) and (by_code or names is not None or categories is not None):
            raise InputError(
                f"No product has a {'code' if by_code else 'match in that table'}. "
                f"Check that there are some for names like {quoted(read.items[0])}."
            )
        wanted = [each or item for each, item in zip(given, read.items, strict=True)]
        keys = list(map(name_key, wanted))
        if by_code:
            # A code goes by the name under which it sells most.
            commonest = {
                keys[at]: read.items[at] for at in read.item_counts().argsort(kind="stable")
            }
            wanted = [commonest[key] for key in keys]
        items, numbers = name_spellings(wanted, read.item_counts(), tidy, ())
        sales = regrouped(replace(read, money=None, categories=None), items, numbers)
        key_of_item = dict(zip(numbers.tolist(), keys, strict=True))
        is_grouped = categories is not None or (column is not None and not by_code)
        return cls(
            replace(sales, is_grouped=is_grouped),
            [key_of_item[item] for item in range(len(items))],
            dict(zip(map(name_key, read.items), keys, strict=True)),
        )

    def with_group_products(
        self, own_items: Ints, common_names: Sequence[str]
    ) -> tuple[Baskets, Ints]:
        """The sales with the group's frequent products among their items, and each one's place.

        `own_items` has -1 for a product that this shop lacks. One that it sells takes the group's
        spelling, but keeps its name if that differs, as it can where products match by code.
        """
        names, places = list(self.sales.items), []
        taken = set(map(name_key, names))
        for item, common in zip(own_items.tolist(), map(tidy, common_names), strict=True):
            if item < 0:
                name, copies = common or "?", 1
                while name_key(name) in taken:
                    name = f"{common} ({(copies := copies + 1)})"
                taken.add(name_key(name))
                names.append(name)
            elif name_key(common) == name_key(names[item]):
                names[item] = common
            places.append(item if item >= 0 else len(names) - 1)
        items, numbers = name_spellings(names, np.ones(len(names), dtype=np.int64), str, ())
        return regrouped(self.sales, items, numbers), numbers[np.array(places, dtype=np.int64)]

    def left_out(self, own_items: Ints) -> tuple[str, ...]:
        """The products that are not among these, the best seller first."""
        order = np.argsort(-self.sales.item_counts(), kind="stable")
        return tuple(self.sales.items[item] for item in order[~np.isin(order, own_items)])


def left_out_note(left_out: Sequence[str], is_regrouped: bool) -> str:
    names, more = list(map(quoted, left_out[:_NAMES_SHOWN])), len(left_out) - _NAMES_SHOWN
    products = counted(len(left_out), "product")
    shown = listed([*names, f"{more:,} more"] if more > 0 else names)
    why = "sold in one of the earlier runs that these sales regroup" if is_regrouped else "sell"
    return f"Left out {products} of yours that fewer than 3 members {why}: {shown}."


def exposed_note(count: int) -> str:
    return (
        f"The others got the pseudonyms of {count:,} of those, and so can confirm a guess at their "
        "names. A few can pass by chance, and many suggest that a member has altered its program."
    )
