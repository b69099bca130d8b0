"""Numbers and lists in messages."""

from collections.abc import Sequence
from fractions import Fraction


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def percent(share: Fraction | float) -> str:
    return f"{float(share) * 100:.6g}%"


def data_size(size: int) -> str:
    for unit, factor in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= factor:
            return f"{size / factor:,.1f} {unit}".replace(".0 ", " ")
    return f"{size} bytes"


def rough_percent(share: float) -> str:
    """Whole, unless that would hide a small share or pass a near one off as all."""
    if 0 < share < 0.095:
        return f"{share * 100:.2g}%"
    return f"{min(share, 0.999):.1%}" if 0.995 <= share < 1 else f"{share:.0%}"


def exact_share(share: Fraction) -> str:
    """As a percentage if that loses nothing, and otherwise as a fraction."""
    text = percent(share)
    return text if Fraction(text[:-1]) == 100 * share else str(share)


def listed(names: Sequence[str]) -> str:
    """As in "north, south and east"."""
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
