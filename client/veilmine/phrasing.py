"""Numbers in messages."""

from fractions import Fraction


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def percent(share: Fraction | float) -> str:
    return f"{float(share) * 100:.6g}%"
