"""Kept columns with a value that marks the baskets of a secret, as a meal deal's code does."""

from collections.abc import Iterable

import numpy as np

from veilmine.hiding.sales import Sales
from veilmine.hiding.targets import Pattern, Targets
from veilmine.io.column import first_rows
from veilmine.io.names import quoted
from veilmine.sales.baskets import Lines
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Mask, tally

# Of the baskets with the value, the share that hold the secret.
_SURE = 0.9
# Of the secret's baskets, the share with the value. A regular customer stays under it.
_WIDE = 0.25
# How many more baskets than the items on the value's own lines account for.
_SURPRISING = 8


def refuse_telltales(
    lines: Lines, sales: Sales, patterns: Iterable[Pattern], targets: Targets
) -> None:
    """Such a value stays where an item is removed, and shows that the item was there.

    The lines' baskets are numbered as in `sales`.
    """
    secrets = [(each, sales.holders(each.whole)) for each in patterns]
    item_counts = np.maximum(tally(lines.items, sales.item_count), 1)
    for title, column in lines.columns.items():
        once = first_rows([lines.baskets, column.codes])
        baskets, items, values = lines.baskets[once], lines.items[once], column.codes[once]
        uses = tally(values, len(column.texts))
        for pattern, holders in secrets:
            holds = _marked(holders, len(sales.lengths))
            hits = tally(values[holds[baskets]], len(uses))
            suspects = (hits >= _SURE * uses) & (hits >= max(_WIDE * len(holders), _SURPRISING))
            if not suspects.any():
                continue
            # A product's code or price says no more than the product's name beside it.
            usual = tally(lines.items[holds[lines.baskets]], sales.item_count) / item_counts
            surprise = hits - np.bincount(values, usual[items], len(uses))
            for value in np.flatnonzero(suspects & (surprise >= _SURPRISING)).tolist():
                raise InputError(
                    f"--keep {quoted(title)} is refused: {quoted(column.texts[value])} marks "
                    f"baskets with `{targets.spell(pattern)}`, and would show where an item was "
                    "removed. Leave it out."
                )


def _marked(rows: Ints, count: int) -> Mask:
    marks = np.zeros(count, dtype=np.bool_)
    marks[rows] = True
    return marks
