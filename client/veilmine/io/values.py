"""Typed values as the text that a CSV export of them would hold."""

import csv
import functools
import io
from collections.abc import Iterable
from datetime import datetime, time
from pathlib import Path

import numpy as np

from veilmine.io.content import name_of, too_large
from veilmine.io.formulas import keep_apostrophes
from veilmine.io.limits import MAX_FILE_BYTES
from veilmine.io.names import join_names
from veilmine.io.text import TextFile

# A spreadsheet keeps 15 digits of a number.
_EXACT_BELOW = 1e15


def cell_text(value: object) -> str:
    """A value as a CSV cell's text. A list has commas, and a missing value is empty."""
    if isinstance(value, str):
        return keep_apostrophes(value)
    if isinstance(value, float):
        return _number_text(float(value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime) and not _is_missing(value):
        return str(value.date() if value.time() == time() and not value.tzinfo else value)
    if isinstance(value, list | tuple):
        return cell_text(join_names(filter(None, map(plain_text, value))))
    if isinstance(value, set | frozenset):
        return cell_text(sorted(value, key=str))
    if isinstance(value, np.ndarray):
        return cell_text(value.tolist())
    if isinstance(value, bytes):
        return cell_text(value.decode(errors="backslashreplace"))
    return "" if _is_missing(value) else str(value)


def from_rows(path: Path, rows: Iterable[Iterable[object]], sheet: str | None = None) -> TextFile:
    """A table of these rows of values, as CSV text."""
    content = io.BytesIO()
    text = io.TextIOWrapper(content, encoding="utf-8", errors="replace", newline="")
    writer = csv.writer(text)
    for row in rows:
        writer.writerow(map(cell_text, row))
        if content.tell() > MAX_FILE_BYTES:
            raise too_large(name_of(path))
    text.flush()
    return TextFile(path, content.getvalue(), is_converted=True, sheet=sheet)


def plain_text(value: object) -> str:
    """A value as text, for a name that does not pass through CSV and so needs no guard."""
    return value if isinstance(value, str) else cell_text(value)


def _is_missing(value: object) -> bool:
    """Whether it is None, NaN (unequal to itself), or pandas' NA (not comparable)."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


@functools.lru_cache(maxsize=2**14)
def _number_text(number: float) -> str:
    if number != number:
        return ""
    if not number.is_integer():
        return repr(number)
    # Digits that were lost are not made up, so that a rounded id can be noticed.
    return str(int(number)) if abs(number) < _EXACT_BELOW else f"{number:.14E}"
