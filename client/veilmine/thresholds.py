"""Step 1 of the protocol: thresholds as typed become an integer count and an exact fraction."""

import math
import numbers
import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Self

from veilmine.parameters import parameters
from veilmine_common.errors import InputError
from veilmine_common.protocol.limits import LONGEST_ITEMSET, MAX_DENOMINATOR

# A part of a whole as a user gives it, such as "5%", "1/20" or 0.05.
Share = str | float | Fraction | Decimal

# The exponent is short so that a typo cannot ask for a number with a billion digits.
_SHARE = re.compile(
    r"(\d{1,30}/\d{1,30}|(?:\d{1,30}\.?\d{0,60}|\.\d{1,60})(?:[eE][-+]?\d\d?)?) ?(%?)"
)


@dataclass(frozen=True)
class Support:
    """A support threshold: a least share of the baskets, or a least number of them."""

    share: Fraction = Fraction(0)
    count: int = 1

    @classmethod
    def parse_or_default(cls, min_support: Share | None, min_count: int | None) -> "Support":
        return cls.parse(min_support, min_count) or USUAL_SUPPORT

    @classmethod
    def parse(cls, min_support: Share | None, min_count: int | None) -> Self | None:
        """The threshold that one of the two gives, or None if neither is given."""
        if min_support is not None and min_count is not None:
            raise InputError("`min_support=` and `min_count=` say the same thing. Give only one.")
        if min_count is not None:
            return cls(count=parse_count(min_count, "`min_count=`"))
        if min_support is None:
            return None
        share = _parse_share(min_support, "`min_support=`")
        if share > 1 and not (text := str(min_support).strip()).endswith("%"):
            as_count = parameters(min_count=int(text) if text.isdecimal() else text)
            raise InputError(
                f"`min_support=` {text} is ambiguous. Write {parameters(min_support=f'{text}%')} "
                f"for a share of the baskets, or {as_count} for a number of them."
            )
        if share > 1:
            raise InputError(f"`min_support=` {min_support} is over 100%. Write it like 1%.")
        if share == 0:
            raise InputError(
                "`min_support=` must be above 0. For all that sold, use `min_count=1`."
            )
        return cls(share=share)

    def min_count(self, baskets: int) -> int:
        return max(self.count, math.ceil(self.share * baskets))

    def count_for_miners(self, baskets: int) -> int:
        """The least count, capped to fit 32 bits: any count above the baskets finds nothing."""
        return min(self.min_count(baskets), baskets + 1)


# One basket alone would make a rule of everything in it.
USUAL_SUPPORT = Support(share=Fraction(1, 100), count=2)
USUAL_CONFIDENCE = Fraction(1, 2)


def parse_count(value: object, what: str) -> int:
    """A whole number of 1 or more. An error calls it `what`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 1:
        raise InputError(f"{what} {value} is not usable. Give a whole number of 1 or more.")
    return int(value)


def parse_max_length(value: int | None) -> int | None:
    # Any length past the longest that a result can hold means the same, and this one fits the wire.
    return None if value is None else min(parse_count(value, "`max_length=`"), LONGEST_ITEMSET + 1)


def parse_budget(value: str | int) -> int:
    """The bytes in a size such as "500MB"."""
    if isinstance(value, int):
        return parse_count(value, "`budget=`")
    match = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?) ?([kmgt])(i?)b?", str(value).strip().lower())
    if not match:
        raise InputError(f"`budget=` {value} is not a size. Write it like 500MB or 2GB.")
    return int(Fraction(match[1]) * (1024 if match[3] else 1000) ** ("kmgt".index(match[2]) + 1))


def parse_confidence(value: Share) -> Fraction:
    return _round_up_denominator(parse_probability(value, "`min_confidence=`"))


def parse_probability(value: Share, what: str) -> Fraction:
    """A share from 0 to 1. An error calls it `what`."""
    if (share := _parse_share(value, what)) > 1:
        raise InputError(f"{what} {value} is over 100%. Write it like 50% or 0.5.")
    return share


def parse_lift(value: Share) -> Fraction:
    # "1,5" is a decimal comma, but "1,000" may not be.
    text = re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", str(value).strip())
    match = _SHARE.fullmatch(text)
    if not match or match[2] or re.search(r"/0+$", text):
        raise InputError(f"`min_lift=` {value} is not a number. Write it like 1.5.")
    return _simple_fraction(value) or Fraction(match[1])


def parse_alpha(value: Share) -> Fraction:
    alpha = _parse_share(value, "`alpha=`")
    if not 0 < alpha <= Fraction(1, 4):
        raise InputError(f"`alpha=` {value} must be above 0 and at most 25%. Write it like 5%.")
    return alpha


def _simple_fraction(value: Share) -> Fraction | None:
    """The fraction that a float stands for.

    0.07 and 5/6 are stored a little too high, which would lose what lies exactly on them.
    """
    if not isinstance(value, float) or not 0 <= value < math.inf:
        return None
    meant = Fraction(value).limit_denominator(10**7)
    return meant if float(meant) == value else None


def _parse_share(value: Share, what: str) -> Fraction:
    if meant := _simple_fraction(value):
        return meant
    # "0,5%" is a decimal comma, but "1,000" is no share.
    match = _SHARE.fullmatch(re.sub(r"^0,|,(?=\d+ ?%$)", _decimal_point, str(value).strip()))
    if not match or re.search(r"/0+$", match[1]):
        raise InputError(f"{what} {value} is not a share. Write it like 50% or 0.5.")
    return Fraction(match[1]) / (100 if match[2] else 1)


def _decimal_point(match: re.Match[str]) -> str:
    return match[0].replace(",", ".")


def _round_up_denominator(share: Fraction) -> Fraction:
    """The least fraction at or above `share` that fits the wire.

    No ratio of two basket counts lies between them, so both select the same rules.
    """
    nearest = share.limit_denominator(MAX_DENOMINATOR)
    if nearest >= share:
        return nearest
    # Its successor c/d in the Farey sequence has b*c - a*d = 1, with d as large as fits.
    a, b = nearest.as_integer_ratio()
    d = MAX_DENOMINATOR - (MAX_DENOMINATOR + pow(a, -1, b)) % b
    return Fraction((1 + a * d) // b, d)
