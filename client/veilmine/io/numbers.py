"""Numbers as people write them: with a decimal comma, thousands marks, a currency or a unit."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from veilmine.io.names import name_key

_EXPONENT = re.compile(r"[-+]?\d(?:\.\d{1,20})?e[-+]?\d\d?")
# A sign, a currency or a unit may stand on either side. The dot of "Rs.12" is no decimal point.
_WRITTEN = re.compile(r"(\D{0,8}?)((?:\d|(?<![^\W\d])[.,]\d)[\d.,'\u2019 ]{0,30})([^\d%]{0,10})")
_NEGATIVE_BEFORE = re.compile(r"[-\u2013\u2212(]")
# A thousand and a half, or one and a half.
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_NOT_A_UNIT = re.compile(r"[-+\u2013\u2212()' .,]")


class Number(NamedTuple):
    """A number as it was written. Its value may depend on the decimal mark of its column."""

    is_negative: bool
    # With any dots and commas, or in scientific notation.
    digits: str
    # What stands beside the digits, such as a currency's sign, in lower case.
    unit: str = ""

    @property
    def reads_either_way(self) -> bool:
        return bool(_EITHER_WAY.fullmatch(self.digits))

    def decimal_mark(self) -> str | None:
        """If these digits show it on their own."""
        marks = re.findall(r"[.,]", self.digits)
        if not marks or self.reads_either_way or "e" in self.digits:
            return None
        last: str = marks[-1]
        return last if marks.count(last) == 1 else ".,".replace(last, "")

    def value(self, usual_mark: str = ".") -> float:
        sign = "-" * self.is_negative
        if "e" in self.digits:
            return float(sign + self.digits)
        whole, _, fraction = self.digits.partition(self.decimal_mark() or usual_mark)
        groups = re.split(r"[.,]", whole)
        # A date has dots too, but no group of three at its end.
        if not (fraction or "0").isdecimal() or (len(groups) > 1 and len(groups[-1]) != 3):
            return math.nan
        return float(f"{sign}0{''.join(groups)}.{fraction}")


def parse_number(text: str) -> Number | None:
    text = name_key(text).lstrip("'")
    if _EXPONENT.fullmatch(text):
        return Number(text.startswith("-"), text.lstrip("-+"))
    if not (match := _WRITTEN.fullmatch(text)):
        return None
    before, digits, after = match[1], re.sub(r"['\u2019 ]", "", match[2]), match[3]
    # "12-" is negative, but "12,-" is a round price.
    is_negative = bool(_NEGATIVE_BEFORE.search(before)) or (after == "-" and digits[-1].isdecimal())
    return Number(is_negative, digits.rstrip(".,"), _NOT_A_UNIT.sub("", before + after))


def value_of(text: str, usual_mark: str = ".") -> float:
    """NaN if it is no number."""
    return number.value(usual_mark) if (number := parse_number(text)) else math.nan


def is_number(text: str) -> bool:
    return not math.isnan(value_of(text))


def decimal_marks(numbers: Iterable[Number | None]) -> Counter[str]:
    """How many of these show each mark."""
    return Counter(filter(None, (number.decimal_mark() for number in numbers if number)))
