"""What each line of an order came to, and in which currency."""

import math
import unicodedata
from collections import Counter
from typing import NamedTuple

import numpy as np

from veilmine.io.column import Column, looked_up
from veilmine.io.names import name_key, quoted
from veilmine.io.numbers import Number, decimal_marks, is_number, parse_number
from veilmine.phrasing import counted
from veilmine_common.ragged import Floats, tally

__all__ = ["Amounts", "Money", "Values", "is_number", "line_amounts", "values_of"]

Amounts = Floats

_CODE_OF_SIGN = {"\u20ac": "eur", "\u00a3": "gbp", "$": "usd", "us$": "usd", "\u00a5": "jpy"}
# Other words beside a price are units, such as "each".
_CODES = frozenset(
    [
        "aed",
        "aud",
        "brl",
        "cad",
        "chf",
        "cny",
        "czk",
        "dkk",
        "eur",
        "gbp",
        "hkd",
        "huf",
        "idr",
        "ils",
        "inr",
        "jpy",
        "krw",
        "mxn",
        "myr",
        "nok",
        "nzd",
        "php",
        "pln",
        "ron",
        "rub",
        "sar",
        "sek",
        "sgd",
        "thb",
        "try",
        "twd",
        "uah",
        "usd",
        "vnd",
        "zar",
        "kr",
        "zł",
        "kč",
    ]
)


class Values(NamedTuple):
    """A column of numbers. Those that are unreadable are NaN."""

    cells: Column
    numbers: list[Number | None]
    of_text: Floats
    remarks: tuple[str, ...]

    def array(self) -> Floats:
        return looked_up(self.of_text, self.cells.codes)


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
    price: Values, quantity: Values | None, discount: Values | None, currency: Column | None
) -> Money:
    """Price times quantity, less the discount, whichever sign that is written with."""
    amounts, remarks = price.array(), price.remarks
    if quantity:
        for start in range(0, len(amounts), 2**16):
            lines = slice(start, start + 2**16)
            amounts[lines] *= quantity.of_text.take(quantity.cells.codes[lines])
        remarks += quantity.remarks
    if discount:
        amounts -= discount._replace(of_text=np.nan_to_num(abs(discount.of_text))).array()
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


def _is_currency(unit: str) -> bool:
    return unit in _CODES or (len(unit) < 5 and "Sc" in map(unicodedata.category, unit))


def _currencies_in(cells: Column) -> frozenset[str]:
    if not any(cells.texts):
        return frozenset()
    used = np.flatnonzero(tally(cells.codes, len(cells.texts))).tolist()
    names = {name_key(cells.texts[code]).strip("-") for code in used} - {""}
    return frozenset(_CODE_OF_SIGN.get(name, name).upper() for name in names)
