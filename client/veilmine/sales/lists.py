"""Cells that each hold a list of items."""

import json
import re

from veilmine.io.column import Column, coded_lists
from veilmine.io.names import split_names, tidy
from veilmine.sales.layout import BRACKETED, COUNTED
from veilmine_common.ragged import Ints, Ragged

# WooCommerce puts an apostrophe before a cell that starts with a minus. A name can be empty.
_COUNTED_NAME = re.compile(r"'*(-?\d+(?:[.,]\d+)?) ?[\u00d7xX](?: |$)(.*)")
# Names may hold commas, so only one before a count ends a name. "Print, 8 x 10" is one name.
_BEFORE_COUNT = re.compile(r" ?[,;] (?=-?\d+(?:[.,]\d+)?(?:[\u00d7xX](?: |$)| [\u00d7xX] (?!\d)))")
# A list that starts with the true sign has it throughout, so there "12x 500ml" is part of a name.
_BEFORE_TIMES = re.compile(r" ?[,;] (?=-?\d+(?:[.,]\d+)?\u00d7(?: |$))")
_STARTS_WITH_TIMES = re.compile(r"'*-?[\d.,]+\u00d7")
_ENTRY = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\d++""")
_BRACKETED = re.compile(rf"\s*+[\[{{](?:\s*+(?:{_ENTRY.pattern})\s*+,?)*+[\]}}]\s*+")
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\x[0-9a-fA-F]{2}|\\.")


def evident_mark(cells: list[str]) -> str | None:
    """The kind of list, where the cells show it whatever their column is called."""
    if cells and all(map(_BRACKETED.fullmatch, cells)):
        return BRACKETED
    is_counted = are_counted(cells) and any(len(split(cell, COUNTED)) > 1 for cell in cells)
    return COUNTED if is_counted else None


def are_counted(cells: list[str]) -> bool:
    """Nearly all, for a repeated header or a last line of totals may be among them."""
    others = sum(not _COUNTED_NAME.fullmatch(tidy(cell)) for cell in cells)
    return 4 * others < len(cells)


def share_entries(cells: list[str], mark: str) -> bool:
    """Whether these are more like combinations of a few names than names that hold the mark."""
    lists = [set(map(tidy, split(cell, mark))) for cell in set(cells)]
    several = sum(len(entries) > 1 for entries in lists)
    return 3 * several > len(lists) and len(set().union(*lists)) <= len(lists) + 1


def split(cell: str, mark: str) -> list[str]:
    if mark == BRACKETED:
        return list(map(_unquoted, _ENTRY.findall(cell))) if _BRACKETED.fullmatch(cell) else [cell]
    if mark == COUNTED:
        text = tidy(cell)
        return (_BEFORE_TIMES if _STARTS_WITH_TIMES.match(text) else _BEFORE_COUNT).split(text)
    return list(split_names(cell)) if mark == "," else cell.split(mark)


def spread(cells: Column, mark: str) -> tuple[Ints, Column]:
    """For each entry of each list, its row and its text. An empty list has one blank entry."""
    lengths, entries = coded_lists(
        [entry for entry in split(text, mark) if entry.strip()] or [""] for text in cells.texts
    )
    in_rows = Ragged.from_lengths(lengths, entries.codes).reordered(cells.codes)
    return in_rows.row_of_each_value(), Column(in_rows.values, entries.texts)


def counts_and_names(entries: Column) -> tuple[Column, Column]:
    matches = [(_COUNTED_NAME.fullmatch(text), text) for text in entries.texts]
    counts = [match[1] if match else "" for match, _ in matches]
    names = [match[2] if match else text for match, text in matches]
    return Column(entries.codes, counts), Column(entries.codes, names)


def _unquoted(entry: str) -> str:
    return entry if entry.isdecimal() else _ESCAPES.sub(_unescaped, entry[1:-1])


def _unescaped(escape: re.Match[str]) -> str:
    if len(escape[0]) == 2:
        return " " if escape[0][1] in "nrt" else escape[0][1]
    # JSON writes an emoji as two halves, which only its own decoder joins.
    text: str = json.loads(f'"{escape[0]}"'.replace("\\x", "\\u00"))
    return text.encode(errors="replace").decode()
