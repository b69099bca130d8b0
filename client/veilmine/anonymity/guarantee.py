"""The guarantee that a release gives, and the parsing of its levels."""

import math
import numbers
from dataclasses import dataclass
from fractions import Fraction
from typing import Self, TypedDict

from veilmine.anonymity.limits import MAX_SHARED_VALUES
from veilmine.parameters import parameters
from veilmine_common.errors import InputError

Amount = str | float | Fraction
DIVERSITIES = ("distinct", "entropy", "recursive")
# For the rounding of floats only, so that a class exactly on a bound meets it.
ROUNDING = 1e-12


@dataclass(frozen=True)
class DLink:
    """A demand that each class share `values` sensitive values with another release's class.

    It must hold with at least `probability`, under the model in docs/tables.md.
    """

    values: int
    probability: Amount = 0.9
    # The other release's size. By default, this one's.
    other_rows: int | None = None


class GuaranteeOptions(TypedDict, total=False):
    """The keywords that make up a guarantee."""

    k: int | None
    l: Amount | None  # noqa: E741
    diversity: str
    c: Amount | None
    t: Amount | None
    dlink: DLink | int | None


@dataclass(frozen=True)
class Guarantee:
    """What every equivalence class must meet: k-anonymity, l-diversity, t-closeness and dLink."""

    k: int = 1
    l: float = 1  # noqa: E741
    diversity: str = "distinct"
    c: float = 3
    t: float | None = None
    dlink: DLink | None = None
    # Whether no class may make a value nearly certain. exposure.py has the rule.
    limits_shares: bool = False

    @classmethod
    def parse(cls, options: GuaranteeOptions, has_sensitive: bool, default_k: int = 1) -> Self:
        k, least, c, t = options.get("k"), options.get("l"), options.get("c"), options.get("t")
        diversity, dlink = options.get("diversity", "distinct"), options.get("dlink")
        if diversity not in DIVERSITIES:
            raise InputError(f"`diversity=` must be one of: {', '.join(DIVERSITIES)}.")
        if not has_sensitive and (least not in (None, 1, "1") or (t, dlink) != (None, None)):
            raise InputError("`l=`, `t=` and `dlink=` protect a column. Name it with `sensitive=`.")
        if diversity != "distinct" and least is None:
            raise InputError(f"{parameters(diversity=diversity)} needs a value for l, as in `l=2`.")
        if c is not None and diversity != "recursive":
            raise InputError("`c=` belongs to recursive diversity. Add `diversity='recursive'`.")
        level = 1.0 if least is None else amount(least, "l", 1, math.inf)
        if level % 1 and diversity != "entropy":
            raise InputError("`l=` must be a whole number, unless with `diversity='entropy'`.")
        return cls(
            k=whole(default_k if k is None else k, "k"),
            l=level,
            diversity=diversity if level > 1 else "distinct",
            c=cls.c if c is None else amount(c, "c", 0, math.inf),
            t=None if t is None else amount(t, "t", 0, 1),
            dlink=None if dlink is None else _parsed_dlink(dlink),
        )

    def __str__(self) -> str:
        parts = [f"k = {self.k:,}", *[self.diversity_text] * (self.l > 1)]
        if self.t is not None:
            parts.append(f"t = {self.t:g}")
        if self.dlink:
            parts.append(f"dLink ({self.dlink.values}, {self.dlink.probability})")
        return ", ".join(parts)

    @property
    def diversity_text(self) -> str:
        if self.diversity == "recursive":
            return f"recursive (c, l) = ({self.c:g}, {self.l:g})"
        return f"{self.diversity} l = {self.l:g}".removeprefix("distinct ")


def amount(value: Amount, parameter: str, least: float, most: float) -> float:
    """Parse a number within bounds, given as 0.2, "0,2", "20%" or "1/5"."""
    text = str(value).strip().replace(",", ".")
    try:
        top, _, bottom = text.removesuffix("%").partition("/")
        number = float(top) / float(bottom or 1) / (100 if text.endswith("%") else 1)
    except (ValueError, ZeroDivisionError):
        number = math.nan
    if not (math.isfinite(number) and least <= number <= most):
        bounds = f"from {least:g} to {most:g}" if most < math.inf else f"of {least:g} or more"
        raise InputError(f"`{parameter}=` must be a number {bounds}, not {value}.")
    return number


def whole(value: int, parameter: str, most: int = 10**18) -> int:
    """Accept only a whole number from 1 to `most`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not 1 <= value <= most:
        bounds = f"from 1 to {most:,}" if most < 10**18 else "of 1 or more"
        raise InputError(f"`{parameter}=` must be a whole number {bounds}, not {value}.")
    return int(value)


def _parsed_dlink(given: DLink | int) -> DLink:
    dlink = given if isinstance(given, DLink) else DLink(given)
    return DLink(
        whole(dlink.values, "dlink", MAX_SHARED_VALUES),
        amount(dlink.probability, "probability", 0, 1),
        None if dlink.other_rows is None else whole(dlink.other_rows, "other_rows"),
    )
