"""Cells that each hold a list of items, and the counts that may stand beside their names."""

import json
import re
from collections import Counter

from veilmine.io.column import Column, coded_lists
from veilmine.io.names import name_key, split_names, tidy
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Ragged

# The `list_mark` of lists that count each item, as in "2x Tea, 1x Jam".
COUNTED = "\u00d7"
# That of lists as Python and JSON write them.
BRACKETED = "["
# "2 x Tea". WooCommerce puts an apostrophe before a minus, and may give no name.
COUNT_FIRST = re.compile(
    r"'*(?P<count>-?\d+(?:[.,]\d+)?) ?[\u00d7xX](?: |$|(?=[A-Z][a-z]))(?P<name>.*)"
)
# "Tea x 2" and "Tea x2", but not "Print 8 x 10" or "BMW X5".
COUNT_LAST = re.compile(
    r"(?P<name>.+) (?:(?<!\d )|(?!. ))\(?(?:[\u00d7x] ?|X )(?P<count>\d+(?:[.,]\d+)?)\)?"
)
# As in Orange's basket files.
COUNT_ASSIGNED = re.compile(r"(?P<name>[^=]*[^= ]) ?= ?(?P<count>\d+(?:\.\d+)?)")

_COUNT = r"-?\d+(?:[.,]\d+)?"
# In "Print, 8 x 10 cm" and "Water, 6 x 500ml", a size ends the name. "2 x 7 Up" starts one.
_UNIT = r'(?:[cm]?[ml]|k?g|oz|in|inch(?:es)?|ft|")?'
_SIZE = rf"{_COUNT}(?: ?[\u00d7xX] ?{_COUNT})? ?{_UNIT}(?:[,;|]|$| [-(])"
# Names may hold commas, so only one before a count ends a name.
_BEFORE_COUNT = re.compile(
    rf" ?[,;|] ?(?<!\d,)(?={_COUNT}(?:[\u00d7xX](?: |$|[A-Z][a-z])| [\u00d7xX] (?!{_SIZE})))"
)
_BEFORE_ANY_COUNT = re.compile(rf" ?[,;|] (?={_COUNT} ?[\u00d7xX] )")
# A list that starts with the true sign has it throughout, so there "12x 500ml" is part of a name.
_BEFORE_TIMES = re.compile(rf" ?[,;|] (?={_COUNT}\u00d7(?: |$))")
_STARTS_WITH_TIMES = re.compile(r"'*-?[\d.,]+\u00d7")
_STARTS_WITH_CODE = re.compile(r"\d+ ?[xX] \d+[,;|] ")
_AFTER_COUNT = re.compile(rf"( (?:(?<!\d )|(?!. ))\(?[\u00d7xX] ?{_COUNT}\)?) ?[,;|] ?")
_ENTRY = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\d++""")
# As Python, NumPy and JSON write a list; and with bare names, as R's arules and PostgreSQL do.
_QUOTED_LIST = re.compile(rf"\s*+[\[{{(](?:\s*+(?:{_ENTRY.pattern})\s*+,?)*+[\]}})],?\s*+")
_BARE_LIST = re.compile(r"""\s*+[\[{](?!.*['"]\s*:)([^\[\]{}]*+)[\]}],?\s*+""")
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\x[0-9a-fA-F]{2}|\\.")

# Counts that could also be part of a name: `2 Tea` and `Tea (2)`, but `7 Up`.
_UNSURE_COUNT = r"(?P<count>-?\d{1,3}(?:\.\d+)?)"
_HAS_LETTER = r"(?=.*[^\W\d])"
COUNT_FORMS = (
    COUNT_FIRST,
    COUNT_LAST,
    re.compile(rf"{_HAS_LETTER}(?P<name>.+?) ?[(\[:*] ?(?i:qty:? ?)?{_UNSURE_COUNT}[)\]]?"),
    re.compile(rf"{_HAS_LETTER}\(?{_UNSURE_COUNT}\)? (?![\u00d7xX] )(?P<name>.+)"),
)


def evident_mark(cells: list[str]) -> str | None:
    """The kind of list, where the cells show it whatever their column is called."""
    if cells and all(_QUOTED_LIST.fullmatch(cell) or _BARE_LIST.fullmatch(cell) for cell in cells):
        return BRACKETED
    is_counted = are_counted(cells) and any(len(split(cell, COUNTED)) > 1 for cell in cells)
    return COUNTED if is_counted else None


def are_counted(cells: list[str]) -> bool:
    """Whether most cells are lists such as "2 x Tea". A header or a total may be among them."""
    others = [cell for cell in cells if not _counted(tidy(cell))]
    if 2 * len(others) >= len(cells):
        return False
    # Where a count of 1 goes unwritten, as in "Tea x2, Jam", the counts do not part the entries.
    names = {match["name"] for match in map(_counted, _pieces(cells)) if match}
    return not any(piece in names or _counted(piece) for piece in _pieces(others))


def have_counts(names: set[str], is_orange: bool) -> bool:
    """Whether the items of plain baskets have counts. A lone `tea=2` may be a value instead."""
    assigned = {match["name"] for match in map(COUNT_ASSIGNED.fullmatch, names) if match}
    return is_orange or bool(assigned & names) or (len(names) > 1 and all(map(_counted, names)))


def commonest_mark(cells: list[str]) -> str | None:
    """The separator that most of these cells hold, if any holds one."""
    uses = {mark: sum(mark in cell for cell in cells) for mark in ",;|\n"}
    best = max(uses, key=uses.__getitem__)
    return best if uses[best] else None


def refuse_nested(name: str, cells: list[str]) -> None:
    if cells and all(cell.lstrip('"').startswith(("[", "{")) for cell in cells):
        raise InputError(
            f"{name} has brackets in its lists of items. Give plain names, between commas."
        )


def share_entries(cells: list[str], mark: str) -> bool:
    """Whether these are more like combinations of a few names than names that hold the mark."""
    lists = [set(map(tidy, split(cell, mark))) for cell in set(cells)]
    several = sum(len(entries) > 1 for entries in lists)
    return 3 * several > len(lists) and len(set().union(*lists)) <= len(lists) + 1


def split(cell: str, mark: str) -> list[str]:
    """The entries of one list, whose kind is a separator, COUNTED or BRACKETED."""
    if mark == BRACKETED:
        if _QUOTED_LIST.fullmatch(cell):
            return list(map(_unquoted, _ENTRY.findall(cell)))
        return list(split_names(bare[1])) if (bare := _BARE_LIST.fullmatch(cell)) else [cell]
    if mark == COUNTED:
        text = tidy(cell.strip().replace("\n", "; "))
        if not COUNT_FIRST.fullmatch(text):
            return _AFTER_COUNT.sub("\\1\n", text).split("\n")
        if _STARTS_WITH_TIMES.match(text):
            return _BEFORE_TIMES.split(text)
        return (_BEFORE_ANY_COUNT if _STARTS_WITH_CODE.match(text) else _BEFORE_COUNT).split(text)
    return list(split_names(cell)) if mark == "," else cell.split(mark)


def spread(cells: Column, mark: str) -> tuple[Ints, Column]:
    """For each entry of each list, its row and its text. An empty list has one blank entry."""
    lengths, entries = coded_lists(
        [entry for entry in split(text, mark) if entry.strip()] or [""] for text in cells.texts
    )
    in_rows = Ragged.from_lengths(lengths, entries.codes).reordered(cells.codes)
    return in_rows.row_of_each_value(), Column(in_rows.values, entries.texts)


def counts_and_names(entries: Column) -> tuple[Column, Column]:
    """The count of each entry, blank where it has none; and its name."""
    matches = [(_counted(text), text) for text in entries.texts]
    counts = [match["count"] if match else "" for match, _ in matches]
    names = [match["name"] if match else text for match, text in matches]
    return Column(entries.codes, counts), Column(entries.codes, names)


def counted_names(names: set[str], form: re.Pattern[str]) -> dict[str, re.Match[str]]:
    """The entries whose number is a count in this form, and not a part of the name.

    Where a count of 1 goes unwritten, the name must also come alone or with another count.
    """
    matches = names_in_form(names, form)
    pairs = {(name_key(match["name"]), match["count"]) for match in matches.values()}
    if not pairs or (10 * len(matches) > 9 * len(names) and any(n == "1" for _, n in pairs)):
        return matches
    uses = Counter([*(name for name, _ in pairs), *set(map(name_key, names))])
    return {name: match for name, match in matches.items() if uses[name_key(match["name"])] > 1}


def names_in_form(names: set[str], form: re.Pattern[str]) -> dict[str, re.Match[str]]:
    """The entries that have this form, whether or not their number is a count."""
    return {name: match for name in names if (match := form.fullmatch(name))}


def _pieces(cells: list[str]) -> set[str]:
    return set(map(tidy, re.split("[,;|]", ",".join(cells)))) - {""}


def _counted(text: str) -> re.Match[str] | None:
    return COUNT_FIRST.fullmatch(text) or COUNT_LAST.fullmatch(text)


def _unquoted(entry: str) -> str:
    return entry if entry.isdecimal() else _ESCAPES.sub(_unescaped, entry[1:-1])


def _unescaped(escape: re.Match[str]) -> str:
    if len(escape[0]) == 2:
        return " " if escape[0][1] in "nrt" else escape[0][1]
    # JSON writes an emoji as two halves, which only its own decoder joins.
    text: str = json.loads(f'"{escape[0]}"'.replace("\\x", "\\u00"))
    return text.encode(errors="replace").decode()
