"""What each line of an order came to, and in which currency."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmine.io.blocks import GrowingArray, blocks, in_threads
from veilmine.io.column import Column, looked_up
from veilmine.io.names import quoted
from veilmine.io.numbers import Number, decimal_marks, parse_number
from veilmine.phrasing import counted
from veilmine.sales import currencies
from veilmine_common.ragged import Floats, Ints

# In whole ten-thousandths, which add up exactly, so the order of the lines changes no digit.
# They are int32 where all fit, and otherwise floats.
Amounts = NDArray[Any]
PARTS_OF_A_UNIT = 10_000


class NumberColumn(NamedTuple):
    """A column of numbers. Those that are unreadable are NaN."""

    cells: Column
    numbers: list[Number | None]
    of_text: Floats
    remarks: tuple[str, ...]

    def at(self, lines: Ints | slice) -> Floats:
        return self.of_text.take(self.cells.codes[lines])


class Discount(NamedTuple):
    """A column that may hold each line's discount."""

    values: NumberColumn
    title: str
    # Whether the title leaves open that these are rates.
    is_unclear: bool


class Money(NamedTuple):
    """What the lines came to."""

    # None if no line has a readable price.
    amounts: Amounts | None
    currencies: frozenset[str]
    remarks: tuple[str, ...]


def number_columns(columns: list[Column], separator: str) -> list[NumberColumn]:
    """The columns as numbers.

    One that does not show its decimal mark follows the others, and then the separator.
    """
    parsed = [list(map(parse_number, column.texts)) for column in columns]
    shown, values = list(map(decimal_marks, parsed)), []
    for column, numbers, own in zip(columns, parsed, shown, strict=True):
        marks = own or sum(shown, Counter())
        mark = marks.most_common(1)[0][0] if marks else "," if separator == ";" else "."
        of_text = np.array([each.value(mark) if each else math.nan for each in numbers])
        unclear = [at for at, each in enumerate(numbers) if each and each.reads_either_way]
        remarks = (
            f"Took numbers like {quoted(column.texts[at])} as {of_text[at]:g}."
            for at in ([] if marks else unclear[:1])
        )
        values.append(NumberColumn(column, numbers, of_text, tuple(remarks)))
    return values


def line_amounts(
    price: NumberColumn,
    quantity: NumberColumn | None,
    discount: Discount | None,
    currency_columns: Sequence[Column],
) -> Money:
    """Each line's price times its quantity, less its discount of either sign."""

    def gross(lines: Ints | slice) -> Floats:
        return price.at(lines) * quantity.at(lines) if quantity else price.at(lines)

    remarks = price.remarks + (quantity.remarks if quantity else ())
    taken, on_discounts = _as_money(discount, gross) if discount else (None, ())

    def net(lines: slice) -> tuple[Amounts, int]:
        amounts = gross(lines) - taken.at(lines) if taken else gross(lines)
        amounts[is_unknown := np.isnan(amounts)] = 0
        return whole_parts(amounts * PARTS_OF_A_UNIT), int(np.count_nonzero(is_unknown))

    amounts, unknown = GrowingArray(), 0
    for part, unknown_in_part in in_threads(net, blocks(len(price.cells))):
        amounts.add(part)
        unknown += unknown_in_part
    if unknown == len(price.cells):
        return Money(None, frozenset(), ())
    remarks += on_discounts
    if unknown:
        remarks += (f"Counted no money for {counted(unknown, 'line')} with no readable price.",)
    units = [currencies.currency_beside_price(each.unit) if each else "" for each in price.numbers]
    # Any one of them that is mixed may be the prices'.
    named = map(currencies.used_in, [*currency_columns, Column(price.cells.codes, units)])
    found = max(named, key=lambda each: (not currencies.are_one(each), bool(each)))
    return Money(amounts.array(), found, remarks)


def whole_parts(parts: NDArray[Any]) -> Amounts:
    """The amounts rounded, and in half the bytes where they fit."""
    whole: Floats = np.rint(parts)
    return whole.astype(np.int32) if abs(whole).max(initial=0) < 2**31 else whole


def _as_money(
    discount: Discount, gross: Callable[[Ints], Floats]
) -> tuple[NumberColumn | None, tuple[str, ...]]:
    """The discounts to take off, or a remark if the column leaves a doubt that it is money."""
    values = discount.values
    sizes = np.nan_to_num(abs(values.of_text))
    lines = np.flatnonzero(looked_up(sizes > 0, values.cells.codes))
    taken = sizes[values.cells.codes[lines]]
    # A rate is a fraction, or a round percentage such as 10 or 12.5, and has no sign.
    is_like_money = any(
        number.is_negative or number.unit or (size > 1 and size % 1 and size % 2.5)
        for number, size in zip(values.numbers, sizes.tolist(), strict=True)
        if number and size
    )
    exceeds_line = 20 * np.count_nonzero(taken > gross(lines) + 0.01) > len(lines)
    if len(lines) and (exceeds_line or (discount.is_unclear and not is_like_money)):
        advice = ' If it is money, call the column "Discount amount".' * (not exceeds_line)
        return None, (f"Did not take off {discount.title}, which may be a rate.{advice}",)
    return values._replace(of_text=sizes), ()
