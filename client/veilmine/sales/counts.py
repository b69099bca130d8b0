"""Quantities in a list that could also be part of a name: `2 Tea` and `Tea (2)`, but `7 Up`."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from veilmine.io.column import Column
from veilmine.io.names import name_key, quoted
from veilmine.sales import lists
from veilmine.sales.layout import COUNT_FIRST, COUNT_LAST, COUNTED, Layout
from veilmine.sales.purchases import Purchases
from veilmine.sales.questions import Choice, UnclearError
from veilmine.sales.sniffing import Sample

_COUNT = r"(?P<count>-?\d{1,3}(?:\.\d+)?)"
_HAS_LETTER = r"(?=.*[^\W\d])"
_FORMS = (
    COUNT_FIRST,
    COUNT_LAST,
    re.compile(rf"{_HAS_LETTER}(?P<name>.+?) ?[(\[:*] ?(?i:qty:? ?)?{_COUNT}[)\]]?"),
    re.compile(rf"{_HAS_LETTER}\(?{_COUNT}\)? (?![\u00d7xX] )(?P<name>.+)"),
)


def with_count_form(table: Sample, layout: Layout) -> Layout:
    """Unless the owner has said, asks where more than a few entries seem to have a count."""
    mark = layout.list_mark
    if table.hints.counts is False or layout.has_counts or mark == COUNTED:
        return layout
    rows = (row for row in table.body if len(row) > max(layout.item_columns, default=0))
    cells = {cell for row in rows for cell in layout.item_cells(row)}
    entries = {entry for cell in cells for entry in lists.split(cell, mark)} if mark else cells
    names = set(map(layout.item_name, entries)) - {""}
    form = max(_FORMS, key=lambda each: (len(_counted(names, each)), len(_matches(names, each))))
    if table.hints.counts:
        return replace(layout, count_form=form)
    if 20 * len(counted := _counted(names, form)) <= len(names):
        return layout
    raise UnclearError(
        f"{table.file.name} has entries such as {quoted(min(counted)[:60])}.",
        [
            Choice("their numbers are quantities", {"counts": True}),
            Choice("they are parts of names", {"counts": False}),
        ],
    )


def without_counts(found: Purchases, form: re.Pattern[str]) -> Purchases:
    """For a whole file, as only all its entries together show which numbers are counts."""
    both = filter(None, (found, found.refunds))
    names = {name for each in both for name in each.spellings.compacted().texts if name}
    counted = _counted(names, form)
    counts = {name: float(match["count"].replace(",", ".")) for name, match in counted.items()}
    plain = {name: match["name"] if counts[name] > 0 else "" for name, match in counted.items()}

    def stripped(lines: Purchases) -> Purchases:
        codes, texts = lines.spellings.codes, lines.spellings.texts
        factors = np.array([abs(counts.get(text) or 1) for text in texts], dtype=np.float32)
        return replace(
            lines,
            spellings=Column(codes, [plain.get(text, text) for text in texts]),
            quantities=None if lines.quantities is None else lines.quantities * factors[codes],
            refunds=lines.refunds and stripped(lines.refunds),
        )

    kept = sorted(_matches(names, form).keys() - counted.keys())
    remarks = (
        f"Kept the number in names like {quoted(each)}, which have no other." for each in kept[:1]
    )
    return replace(stripped(found), remarks=(*found.remarks, *remarks))


def _counted(names: set[str], form: re.Pattern[str]) -> dict[str, re.Match[str]]:
    """Where a count of 1 goes unwritten, a name must also come alone or with another count."""
    matches = _matches(names, form)
    pairs = {(name_key(match["name"]), match["count"]) for match in matches.values()}
    if not pairs or (10 * len(matches) > 9 * len(names) and any(n == "1" for _, n in pairs)):
        return matches
    uses = Counter([*(name for name, _ in pairs), *set(map(name_key, names))])
    return {name: match for name, match in matches.items() if uses[name_key(match["name"])] > 1}


def _matches(names: set[str], form: re.Pattern[str]) -> dict[str, re.Match[str]]:
    return {name: match for name in names if (match := form.fullmatch(name))}
