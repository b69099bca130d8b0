"""Numbers as people write them: with a decimal comma, thousands marks, a currency or a unit.

A text is split in one way for all callers. `parse_number` is for a column that is known to hold
amounts, and takes any unit. `exact_number` is for one that may hold codes or bands instead.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable
from decimal import Context, Decimal
from typing import NamedTuple

from veilmine.io.names import name_key

_LONGEST = 60
_EXACT = Context(prec=_LONGEST)
_SPACES = " \u00a0\u202f'\u2019"
# A sign, a currency or a unit may stand on either side. The dot of "Rs.12" is no decimal point.
_WRITTEN = re.compile(
    rf"(\D{{0,8}}?)((?:\d|(?<![^\W\d])[.,]\d)[\d.,{_SPACES}]{{0,{_LONGEST}}})"
    r"((?:[eE][-+]?\d\d?)?)(\D{0,10})"
)
_PLAIN = re.compile(r"-?\d+(?:\.\d+)?", re.ASCII)
# An amount such as "12e3" is likelier a code.
_SCIENTIFIC = re.compile(r"[-+]?\d(?:\.\d{1,20})?e[-+]?\d\d?")
_LONGEST_AMOUNT = 31
_NEGATIVE_BEFORE = re.compile(r"[-\u2013\u2212(]")
# A thousand and a half, or one and a half.
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_NOT_A_UNIT = re.compile(r"[-+\u2013\u2212()' .,]")
_UNIT_SIGN = re.compile(r"[$€£¥₹%]")
# Full-width signs and digits, and the true minus. NFKC would also make a digit of a superscript.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF05, 0xFF1A)} | {0x2212: ord("-")}
# What may stand around the digits of an exact number, whose place is marked by 0.
_SIGNS = {"0", "+0", "-0", "\u20130", "(0)", "0-"}


class Number(NamedTuple):
    """A number as it was written. Its value may depend on the decimal mark of its column."""

    is_negative: bool
    # With any dots and commas, or in scientific notation.
    digits: str
    # What stands beside the digits, such as a currency's sign, in lower case.
    unit: str = ""

    @property
    def reads_either_way(self) -> bool:
        """Whether its one mark could be for decimals or for thousands, as in 1.500."""
        return bool(_EITHER_WAY.fullmatch(self.digits))

    def decimal_mark(self) -> str | None:
        """The decimal mark, if these digits show it on their own."""
        marks = re.findall(r"[.,]", self.digits)
        if not marks or self.reads_either_way or "e" in self.digits:
            return None
        last: str = marks[-1]
        return last if marks.count(last) == 1 else ".,".replace(last, "")

    def value(self, usual_mark: str = ".") -> float:
        """Its value, or NaN. `usual_mark` decides where the digits do not."""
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
    """The number in a cell that is known to hold an amount, or None."""
    text = name_key(text).lstrip("'")
    if _SCIENTIFIC.fullmatch(text):
        return Number(text.startswith("-"), text.lstrip("-+"))
    if not (match := _WRITTEN.fullmatch(text)):
        return None
    before, digits, exponent, after = match.groups()
    if exponent or "%" in after or len(digits) > _LONGEST_AMOUNT:
        return None
    digits = re.sub(r"['\u2019 ]", "", digits)
    unit = _NOT_A_UNIT.sub("", before + after)
    return Number(_is_negative(before, digits, after), digits.rstrip(".,"), unit)


def exact_number(text: str, decimal: str = "point") -> Decimal | None:
    """The number in a cell that may hold a code instead, or None.

    Its groups must be regular, and its only unit a currency's sign or a percent.
    """
    if len(text) > _LONGEST:
        return None
    if decimal == "point" and _PLAIN.fullmatch(text):
        return Decimal(text)
    if not (match := _WRITTEN.fullmatch(text.translate(_NARROW))):
        return None
    before, digits, exponent, after = match.groups()
    if not (parts := _GROUPED[decimal].fullmatch(digits)):
        return None
    sign = ""
    if before or after:
        if "".join(_UNIT_SIGN.sub("", f"{before}0{after}", count=1).split()) not in _SIGNS:
            return None
        sign = "-" * _is_negative(before, digits.rstrip(), _UNIT_SIGN.sub("", after).strip())
    whole = "".join(filter(str.isdecimal, parts[1]))
    return Decimal(f"{sign}{whole}.{parts[2] or 0}{exponent}")


def readings(text: str) -> list[Decimal]:
    """The text's exact value with a decimal point, then with a comma, where it has one."""
    numbers = (exact_number(text, mark) for mark in DECIMAL_MARKS)
    return [number for number in numbers if number is not None]


def parse_whole(text: str) -> int:
    """A count, in which `1.000` is a thousand. Raises a ValueError for anything else."""
    if text.isdecimal():
        return int(text)
    whole = (int(number) for number in readings(text.strip()) if number == int(number))
    return max(() if _UNIT_SIGN.search(text) else whole, key=abs)


def number_text(number: Decimal) -> str:
    """One spelling for each number, so that `5.0` among `5`s marks no row."""
    return f"{number.normalize(_EXACT):f}" if number else "0"


def unit_signs(texts: Iterable[str]) -> list[str]:
    """The signs of currencies and of percent that these texts hold."""
    return sorted(set(_UNIT_SIGN.findall("".join(texts))))


def value_of(text: str, usual_mark: str = ".") -> float:
    """The value of an amount, or NaN if the text is no number."""
    return number.value(usual_mark) if (number := parse_number(text)) else math.nan


def decimal_marks(numbers: Iterable[Number | None]) -> Counter[str]:
    """How many of these numbers show each decimal mark."""
    return Counter(filter(None, (number.decimal_mark() for number in numbers if number)))


def _grouped(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    # The groups of two are India's.
    group = f"[{group_mark}{_SPACES}]"
    whole = rf"[1-9]\d{{0,2}}(?:(?:{group}\d{{3}})+|(?:,\d\d)+,\d{{3}})|\d*"
    return re.compile(rf"({whole})(?:[{decimal_mark}](\d+))?[ \u00a0\u202f]*", re.ASCII)


_GROUPED = {"point": _grouped(".", ","), "comma": _grouped(",", ".")}
DECIMAL_MARKS = tuple(_GROUPED)


def _is_negative(before: str, digits: str, after: str) -> bool:
    # "12-" is negative, but "12,-" is a round price.
    return bool(_NEGATIVE_BEFORE.search(before)) or (after == "-" and digits[-1].isdecimal())
