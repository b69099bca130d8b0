"""The apostrophes that keep a spreadsheet from running a CSV cell, and their removal."""

import re

from veilmine.io.names import quoted

_FORMULA = r"""[ "']*[=+\-@]"""
# A spreadsheet that splits at semicolons or tabs misses our quotes, and starts a cell at any break.
_BREAK = r"[;\t\r\n]"
# Also for Arrow, whose expressions cannot look ahead.
GUARDED = f"(^|{_BREAK})'({_FORMULA})"
WITH_ANOTHER_GUARD = r"\1''\2"

_GUARDED = re.compile(GUARDED)
_LEADING_FORMULA = re.compile(_FORMULA)
_INNER_FORMULA = re.compile(f"({_BREAK})({_FORMULA})")
_NEGATIVE_NUMBER = re.compile(r"-\d+(?:[.,]\d+)?")
_ENDS_A_CELL = re.compile(f'[,"]|{_BREAK}')


def csv_cell(text: str) -> str:
    """The text as a CSV cell: quoted where needed, and guarded unless a negative number."""
    # A spreadsheet may skip white space before a formula, and readers trim it anyway.
    if starts_a_formula(text.lstrip()) and not _NEGATIVE_NUMBER.fullmatch(text):
        text = "'" + text.lstrip()
    text = guard_inner_formulas(text)
    return quoted(text) if needs_csv_quotes(text) else text


def needs_csv_quotes(text: str) -> bool:
    return bool(_ENDS_A_CELL.search(text))


def starts_a_formula(text: str) -> bool:
    return bool(_LEADING_FORMULA.match(text))


def guard_inner_formulas(text: str) -> str:
    return _INNER_FORMULA.sub(r"\1'\2", text)


def unguard_formula(cell: str) -> str:
    """The cell without the apostrophes that guard its formulas."""
    return _GUARDED.sub(r"\1\2", cell) if "'" in cell else cell


def keep_apostrophes(text: str) -> str:
    """The text with an extra guard before each apostrophe that looks like one.

    It is for a format with no guards, whose text readers will unguard all the same.
    """
    return _GUARDED.sub(WITH_ANOTHER_GUARD, text) if "'" in text else text
