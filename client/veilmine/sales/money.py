"""What each line of an order came to, and in which currency."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from veilmine.io.column import Column, looked_up
from veilmine.io.names import name_key, quoted
from veilmine.io.numbers import Number, decimal_marks, parse_number
from veilmine.phrasing import counted
from veilmine.sales.layout import MISSING
from veilmine_common.ragged import Floats, tally

Amounts = Floats

# Other words beside a price are units, such as "each".
_CURRENCIES = {
    "usd cad aud nzd sgd hkd twd mxn": "$",
    "usd": "us$",
    "eur": "\u20ac",
    "gbp": "\u00a3",
    "jpy cny": "\u00a5",
    "inr": "\u20b9",
    "sek nok dkk": "kr",
    "pln": "zł",
    "czk": "kč",
    "brl": "r$",
    "krw": "\u20a9",
    "rub": "\u20bd",
    "try": "\u20ba",
    "aed chf huf idr ils myr php ron sar thb uah vnd zar": "",
}
_CODES_OF_SIGN = {sign: set(codes.split()) for codes, sign in _CURRENCIES.items() if sign}
_CODES = frozenset(" ".join(_CURRENCIES).split()).union(_CODES_OF_SIGN)


class Values(NamedTuple):
    """A column of numbers. Those that are unreadable are NaN."""

    cells: Column
    numbers: list[Number | None]
    of_text: Floats
    remarks: tuple[str, ...]

    def array(self) -> Floats:
        return looked_up(self.of_text, self.cells.codes)


class Discount(NamedTuple):
    values: Values
    title: str
    # Whether the title leaves open that these are rates.
    is_unclear: bool


class Money(NamedTuple):
    # None if no line has a readable price.
    amounts: Amounts | None
    currencies: frozenset[str]
    remarks: tuple[str, ...]


def values_of(columns: list[Column], separator: str) -> list[Values]:
    """A column that does not show its decimal mark follows the others, and then the separator."""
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
        values.append(Values(column, numbers, of_text, tuple(remarks)))
    return values


def line_amounts(
    price: Values, quantity: Values | None, discount: Discount | None, currency: Column | None
) -> Money:
    """Price times quantity, less the discount, whichever sign that is written with."""
    amounts, remarks = price.array(), price.remarks
    if quantity:
        for start in range(0, len(amounts), 2**16):
            lines = slice(start, start + 2**16)
            amounts[lines] *= quantity.of_text.take(quantity.cells.codes[lines])
        remarks += quantity.remarks
    if discount:
        remarks += _take_off(discount, amounts)
    is_unknown = np.isnan(amounts)
    if is_unknown.all():
        return Money(None, frozenset(), ())
    if unknown := int(is_unknown.sum()):
        remarks += (f"Counted no money for {counted(unknown, 'line')} with no readable price.",)
        amounts[is_unknown] = 0
    if currency is None:
        units = [each.unit if each and _is_currency(each.unit) else "" for each in price.numbers]
        currency = Column(price.cells.codes, units)
    return Money(amounts, _currencies_in(currency), remarks)


def are_one_currency(names: Iterable[str]) -> bool:
    """A sign such as $ goes with any one of the currencies that use it."""
    codes = [_CODES_OF_SIGN.get(name.lower(), {name.lower()}) for name in names]
    return not codes or bool(set.intersection(*codes))


def _take_off(discount: Discount, amounts: Amounts) -> tuple[str, ...]:
    """Takes the discounts off, unless the whole column leaves a doubt that they are money."""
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
    exceeds_line = 20 * np.count_nonzero(taken > amounts[lines] + 0.01) > len(lines)
    if len(lines) and (exceeds_line or (discount.is_unclear and not is_like_money)):
        advice = ' If it is money, call the column "Discount amount".' * (not exceeds_line)
        return (f"Did not take off {discount.title}, which may be a rate.{advice}",)
    amounts[lines] -= taken
    return ()


def _is_currency(unit: str) -> bool:
    return unit in _CODES or (len(unit) < 5 and "Sc" in map(unicodedata.category, unit))


def _currencies_in(cells: Column) -> frozenset[str]:
    if not any(cells.texts):
        return frozenset()
    used = np.flatnonzero(tally(cells.codes, len(cells.texts))).tolist()
    names = {name_key(cells.texts[code]).strip("-") for code in used} - {"", *MISSING}
    return frozenset(map(str.upper, names))
