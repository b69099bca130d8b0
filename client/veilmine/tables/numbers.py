"""Numbers as spreadsheets show them: `1,234.5`, `1.234,5`, `$12`, `(12)`, `7%`."""

import re
from collections.abc import Sequence
from decimal import Context, Decimal

_LONGEST = 60
_EXACT = Context(prec=_LONGEST)
_UNIT = re.compile(r"[$€£¥₹%]")
_PLAIN = re.compile(r"-?\d+(?:\.\d+)?", re.ASCII)
_SPACES = " \u00a0\u202f'\u2019"


def _pattern(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    # The groups of two are India's.
    group = f"[{group_mark}{_SPACES}]"
    whole = rf"[1-9]\d{{0,2}}(?:(?:{group}\d{{3}})+|(?:,\d\d)+,\d{{3}})|\d*"
    return re.compile(rf"([+-]?)({whole})(?:[{decimal_mark}](\d+))?([eE][+-]?\d\d?)?", re.ASCII)


_PATTERNS = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}
DECIMAL_MARKS = tuple(_PATTERNS)


def parse_number(text: str, decimal: str = "point") -> Decimal | None:
    if len(text) > _LONGEST:
        return None
    if decimal == "point" and _PLAIN.fullmatch(text):
        return Decimal(text)
    bare = _UNIT.sub("", text, count=1).strip().replace("\u2212", "-")
    if bare.startswith("(") and bare.endswith(")"):
        bare = "-" + bare[1:-1].strip()
    match = _PATTERNS[decimal].fullmatch(bare)
    if not match or not (match[2] or match[3]):
        return None
    whole = "".join(filter(str.isdecimal, match[2]))
    return Decimal(f"{match[1]}{whole}.{match[3] or 0}{match[4] or ''}")


def number_text(number: Decimal) -> str:
    """One spelling for each number, so that `5.0` among `5`s marks no row."""
    return f"{number.normalize(_EXACT):f}" if number else "0"


def units_of(texts: Sequence[str]) -> list[str]:
    return sorted(set(_UNIT.findall("".join(texts))))
