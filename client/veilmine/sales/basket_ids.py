"""When two lines have the same basket id, and ids that are missing, rounded or used again."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from veilmine.io.column import Column, newline_delimited
from veilmine.io.dates import TIME_AFTER_DAY
from veilmine.io.names import column_names, name_key
from veilmine.sales.layout import MISSING, Layout
from veilmine.sales.options import ReadingChoice, UnclearError
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Mask, Ragged

NO_ID = "with no basket id"

# Machines make such ids, and some of them differ in nothing but letter case.
_TOKEN = re.compile(r"(?=\D*\d)[A-Za-z0-9]{12,}")
# What a spreadsheet leaves of a number that was too long for it.
_ROUNDED = re.compile(r"\d[.,]?(\d*)E\+(\d\d)", re.IGNORECASE)
# A small letter, and a capital inside, as in aB3x. No person types an order's number so.
_MIXED_CASE = re.compile(r"(?a)(?=.*[a-z])(?=.*\d)\w*[a-z0-9][A-Z]\w*")
_SAMPLE = 1000
# Among texts that are joined by line breaks, each short one with no digit, and any row of dashes.
_SHORT_WORD = re.compile(r"\n(?=([^\d\n]{0,12}|[-\u2013\u2014]+)\n)")
_PLACEHOLDERS = MISSING | {"na", "none", "unknown", "undefined", "blank"}
_DIGIT = re.compile(r"\d")

NUMBERS_RUN_ON = "its numbers never start again"


def id_key(text: str) -> str:
    """The key by which ids are matched. Letter case counts only in ids that a machine made."""
    text = text.strip()
    return text if text.isdecimal() or _TOKEN.fullmatch(text) else name_key(text)


def merged(ids: Column) -> Column:
    """The column with one code for all the cells that have one key."""
    together = newline_delimited(ids.texts).replace("\n", "", len(ids.texts) + 1)
    # A large file has millions of ids, which nearly always need no closer look.
    is_plain = together.isascii() and together.isprintable() and "  " not in together
    is_one_case = together in (together.upper(), together.lower())
    if is_plain and (is_one_case or _are_tokens(ids.texts)):
        return ids if ids.has_distinct_texts and " " not in together else ids.mapped(str.strip)
    return ids.mapped(id_key)


def key_of(ids: Column) -> Callable[[str], str]:
    """The function that gives these ids keys which also match those of other files."""
    return str.strip if _are_tokens(ids.texts) else id_key


def are_missing(ids: Column) -> Mask:
    """Which cells hold no id: blanks, punctuation alone, and words such as NULL among numbers.

    The lines that say NULL would otherwise make one large basket.
    """
    short = set(_SHORT_WORD.findall(newline_delimited(ids.texts)))
    missing = {text for text in short if not any(map(str.isalnum, text))}
    if words := {text for text in short if text.lower().strip("()") in _PLACEHOLDERS}:
        others = (text for text in ids.texts if text not in missing and text not in words)
        if 10 * sum(not _DIGIT.search(text) for text in others) < len(ids.texts):
            missing |= words
    return ids.where(missing.__contains__) if missing else np.zeros(len(ids), dtype=np.bool_)


def filled_down(ids: Column) -> Column:
    """The column with each blank replaced by the id above it."""
    rows = np.arange(len(ids), dtype=np.int32)
    return ids.at(np.maximum.accumulate(np.where(ids.where(bool), rows, 0)))


def first_rounded(codes: Iterable[str]) -> str | None:
    """The first code, such as 1.23E+11, from which a spreadsheet dropped digits."""
    for match in filter(None, (_ROUNDED.fullmatch(text) for text in codes if "+" in text)):
        if int(match[2]) > max(len(match[1]), 10):
            return match[0].upper()
    return None


def refuse_rounded(name: str, ids: Column) -> None:
    if "+" in newline_delimited(ids.texts) and (rounded := first_rounded(ids.texts)):
        raise InputError(
            f"{name} has basket ids like {rounded}: a spreadsheet rounded them, which merges "
            "baskets. Export the file again, without saving it there."
        )


def day(text: str) -> str:
    """A date without its time of day."""
    return TIME_AFTER_DAY.sub("", text)


def days_of(scope: Column) -> Column:
    """A column of dates or shops as keys, in which the time of day does not count."""
    return scope.mapped(day).mapped(name_key)


def id_part(layout: Layout, position: int, cells: Column) -> Column:
    """What a column adds to the basket's id."""
    return days_of(cells) if position in layout.day_columns else merged(cells)


def count_split(baskets: Ints, days: Ints, is_filled: Mask) -> int:
    """How many baskets have more than one day."""
    basket_count = int(baskets.max(initial=-1)) + 1
    distinct = Ragged.from_pairs(baskets[is_filled], days[is_filled], basket_count).lengths()
    return int(np.count_nonzero(distinct > 1))


def refuse_if_many(name: str, layout: Layout, scope_column: int, split: int, baskets: int) -> None:
    """Raise `restart_question` if over one basket in twenty has several days or shops."""
    # A few may straddle midnight.
    if 20 * split > baskets:
        raise restart_question(name, layout, scope_column)


def restart_question(name: str, layout: Layout, scope_column: int) -> UnclearError:
    """The question whether basket numbers start again with this column."""
    # Numbers that start again each day may also do so in each shop.
    gaps, header, number = layout.scope_with_gaps, layout.header, layout.basket_columns
    scope = [at for at in layout.scope_columns if at == scope_column or at not in gaps]
    scoped = {"basket_column": column_names(header, (*scope, *number))}
    return UnclearError(
        f"In {name} the same {layout.titles(number)} comes with more than one "
        f"{layout.titles([scope_column])}.",
        [
            ReadingChoice(
                "its numbers start again",
                scoped | ({"fill_down": True} if scope_column in gaps else {}),
            ),
            ReadingChoice(NUMBERS_RUN_ON, {"basket_column": column_names(header, number)}),
        ],
    )


def _are_tokens(texts: Sequence[str]) -> bool:
    """Whether a machine made these ids of letters in both cases, so that case tells them apart."""
    sample = [text for text in texts[:_SAMPLE] if text.strip()]
    return 4 * sum(bool(_MIXED_CASE.fullmatch(text.strip())) for text in sample) > len(sample)
