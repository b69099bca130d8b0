"""Noticing basket numbers that start again on each day, or in each shop."""

import re

import numpy as np

from veilmine.reading.column import Column
from veilmine.reading.layout import Layout
from veilmine.reading.names import name_key, quoted
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Mask, Ragged

_TIME_OF_DAY = re.compile(r"[ T]\d\d?:\d\d.*")


def days_of(scope: Column) -> Column:
    return scope.mapped(lambda text: _TIME_OF_DAY.sub("", text)).mapped(name_key)


def count_split(baskets: Ints, days: Ints, is_filled: Mask) -> int:
    """The baskets that have more than one day."""
    basket_count = int(baskets.max(initial=-1)) + 1
    distinct = Ragged.from_pairs(baskets[is_filled], days[is_filled], basket_count).lengths()
    return int(np.count_nonzero(distinct > 1))


def refuse_if_many(name: str, layout: Layout, scope_column: int, split: int, baskets: int) -> None:
    # A few may straddle midnight.
    if 20 * split > baskets:
        wider, ids = (layout.header[at].strip() for at in (scope_column, *layout.basket_columns))
        raise InputError(
            f"In {name} the same {ids} comes with more than one {wider}. If its "
            f"numbers start again, add --basket-column {quoted(f'{wider},{ids}')}; "
            f"if not, add --basket-column {quoted(ids)}."
        )
