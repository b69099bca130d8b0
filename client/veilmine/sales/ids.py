"""When two lines have the same basket id."""

import re
from collections.abc import Iterable

import numpy as np

from veilmine.io.column import Column
from veilmine.io.names import name_key
from veilmine.sales.layout import MISSING
from veilmine_common.errors import InputError
from veilmine_common.ragged import Mask

NO_ID = "with no basket id"

# Machines make such ids, and some of them differ in nothing but letter case.
_TOKEN = re.compile(r"(?=\D*\d)[A-Za-z0-9]{12,}")
# What a spreadsheet leaves of a number that was too long for it.
_ROUNDED = re.compile(r"\d[.,]?(\d*)E\+(\d\d)", re.IGNORECASE)
_DIGIT = re.compile(r"\d")


def id_key(text: str) -> str:
    """Equal for a customer's name or an order's number, however it is spaced or capitalised."""
    text = text.strip()
    return text if text.isdecimal() or _TOKEN.fullmatch(text) else name_key(text)


def merged(ids: Column) -> Column:
    """With one code for the cells that have one key."""
    together = "".join(ids.texts)
    # A large file has millions of ids, which nearly always need no closer look.
    is_plain = together.isascii() and together.isprintable() and "  " not in together
    if is_plain and together in (together.upper(), together.lower()):
        return ids.mapped(str.strip)
    return ids.mapped(id_key)


def are_missing(ids: Column) -> Mask:
    """Among numbered orders, the lines that say NULL would otherwise make one large basket."""
    words = {text for text in ids.texts if len(text) < 5 and text.lower() in MISSING}
    others = (text for text in ids.texts if text and text not in words)
    if words and 10 * sum(not _DIGIT.search(text) for text in others) <= len(ids.texts):
        return ids.where({"", *words}.__contains__)
    return ~ids.where(bool)


def filled_down(ids: Column) -> Column:
    rows = np.arange(len(ids), dtype=np.int32)
    return ids.at(np.maximum.accumulate(np.where(ids.where(bool), rows, 0)))


def first_rounded(codes: Iterable[str]) -> str | None:
    for match in filter(None, (_ROUNDED.fullmatch(text) for text in codes if "+" in text)):
        if int(match[2]) > max(len(match[1]), 10):
            return match[0].upper()
    return None


def refuse_rounded(name: str, ids: Column) -> None:
    if rounded := first_rounded(ids.texts):
        raise InputError(
            f"{name} has basket ids like {rounded}: a spreadsheet rounded them, which merges "
            "baskets. Export the file again, without saving it there."
        )
