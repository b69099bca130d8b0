"""What each line of an order came to, however its numbers are written."""

import math
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmine.io.column import Column
from veilmine.io.names import name_key, quoted
from veilmine.phrasing import counted

Amounts = NDArray[np.float64]

_EXPONENT = re.compile(r"-?\d(?:\.\d{1,20})?e[-+]\d\d")
# A sign, a currency or a unit may stand on either side. The dot of "Rs.12" is no decimal point.
_WRITTEN = re.compile(r"(\D{0,8}?)((?:\d|(?<![^\W\d])[.,]\d)[\d.,'\u2019 ]{0,30})([^\d%]{0,10})")
_NEGATIVE_BEFORE = re.compile(r"[-\u2013\u2212(]")
# A thousand and a half, or one and a half.
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class LineAmounts(NamedTuple):
    # None if no line has a readable price.
    amounts: Amounts | None
    remarks: tuple[str, ...]


class _Number(NamedTuple):
    is_negative: bool
    # With any dots and commas.
    digits: str

    def decimal_mark(self) -> str | None:
        """If these digits show it on their own."""
        marks = re.findall(r"[.,]", self.digits)
        if not marks or _EITHER_WAY.fullmatch(self.digits):
            return None
        last: str = marks[-1]
        return last if marks.count(last) == 1 else ".,".replace(last, "")

    def value(self, usual_mark: str) -> float:
        whole, _, fraction = self.digits.partition(self.decimal_mark() or usual_mark)
        groups = re.split(r"[.,]", whole)
        # A date has dots too, but no group of three at its end.
        if not (fraction or "0").isdecimal() or (len(groups) > 1 and len(groups[-1]) != 3):
            return math.nan
        return float(f"{'-' * self.is_negative}0{''.join(groups)}.{fraction}")


def line_amounts(price: Column, quantity: Column | None, separator: str) -> LineAmounts:
    """Price times quantity, where a blank quantity is 1. The separator is the file's."""
    columns = [price] if quantity is None else [price, quantity.mapped(_one_if_blank)]
    amounts, remarks = np.ones(len(price)), []
    parsed = [list(map(_parsed, column.texts)) for column in columns]
    shown = [_marks_shown(numbers) for numbers in parsed]
    for column, numbers, own in zip(columns, parsed, shown, strict=True):
        marks = own or sum(shown, Counter())
        mark = marks.most_common(1)[0][0] if marks else "," if separator == ";" else "."
        values = [each.value(mark) if isinstance(each, _Number) else each for each in numbers]
        amounts *= np.array(values)[column.codes]
        unclear = (at for at, each in enumerate(numbers) if _reads_either_way(each))
        if not marks and (at := next(unclear, None)) is not None:
            remarks.append(f"Took numbers like {quoted(column.texts[at])} as {values[at]:g}.")
    is_unknown = np.isnan(amounts)
    if is_unknown.all():
        return LineAmounts(None, ())
    if unknown := int(is_unknown.sum()):
        remarks.append(f"Counted no money for {counted(unknown, 'line')} with no readable price.")
    return LineAmounts(np.where(is_unknown, 0, amounts), tuple(remarks))


def is_number(text: str) -> bool:
    number = _parsed(text)
    return not math.isnan(number.value(".") if isinstance(number, _Number) else number)


def _parsed(text: str) -> _Number | float:
    text = name_key(text)
    if _EXPONENT.fullmatch(text):
        return float(text)
    if not (match := _WRITTEN.fullmatch(text)):
        return math.nan
    before, digits, after = match[1], re.sub(r"['\u2019 ]", "", match[2]), match[3]
    # "12-" is negative, but "12,-" is a round price.
    is_negative = bool(_NEGATIVE_BEFORE.search(before)) or (after == "-" and digits[-1].isdecimal())
    return _Number(is_negative, digits.rstrip(".,"))


def _marks_shown(numbers: list[_Number | float]) -> Counter[str]:
    marks = (each.decimal_mark() for each in numbers if isinstance(each, _Number))
    return Counter(filter(None, marks))


def _reads_either_way(number: _Number | float) -> bool:
    return isinstance(number, _Number) and bool(_EITHER_WAY.fullmatch(number.digits))


def _one_if_blank(text: str) -> str:
    return text.strip() or "1"
