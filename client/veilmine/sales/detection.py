"""A file's layout, from its first rows.

The owner's options come first, then the known exports, then the names of columns. A file without
such a header has a basket in each row. Where that leaves a doubt, the owner is asked.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from veilmine.io.column import Column
from veilmine.io.names import HEADER_DEPTH, name_key, quoted
from veilmine.io.text import TextFile
from veilmine.sales import basket_ids, basket_rows, lists, order_lines, sniffing, spmf
from veilmine.sales.layout import (
    COUNT_FIRST,
    COUNT_LAST,
    COUNTED,
    Choice,
    Hints,
    Layout,
    UnclearError,
)
from veilmine.sales.purchases import Purchases
from veilmine.sales.sniffing import Sample
from veilmine_common.errors import InputError

# MERGED: Quantities in a list that could also be part of a name: `2 Tea` and `Tea (2)`, but `7 Up`.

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


_MOST_CHOICES = 6
_MOST_QUESTIONS = 4


def detect_layout(file: TextFile, hints: Hints) -> Layout:
    try:
        return _layout(file, hints)
    except UnclearError as error:
        choices = (whole for each in error.choices for whole in _completed(file, hints, each))
        unclear = UnclearError(error.doubt, itertools.islice(choices, _MOST_CHOICES))
        raise InputError(str(unclear)) from None


def has_order_lines(file: TextFile, hints: Hints) -> bool:
    """Whether it has rows under a header of order lines, even if its columns are ambiguous."""
    table = _under_header_of_lines(sniffing.samples_of(file, hints))
    return bool(table and table.body)


def _layout(file: TextFile, hints: Hints) -> Layout:
    samples = sniffing.samples_of(file, hints)
    layout = _columns(file, hints, samples)
    mark = layout.separator
    if mark == " " or not (layout.kind == "baskets" or layout.list_mark):
        return layout
    table = samples.get(mark) or sniffing.samples_of(file, replace(hints, separator=mark))[mark]
    return with_count_form(table.at(layout.skipped_rows), layout)


def _columns(file: TextFile, hints: Hints, samples: dict[str, Sample]) -> Layout:
    if table := _under_header_of_lines(samples):
        return order_lines.layout_of(table)
    if not (file.is_converted or hints.separator or hints.columns):
        if layout := spmf.annotated_layout(file) or basket_rows.lone_lists(file):
            return layout
        if " " in samples and spmf.is_numbers(file):
            return basket_rows.layout_of(replace(samples[" "], comment_marks=spmf.COMMENT_MARKS))
    return basket_rows.layout_of(sniffing.likeliest(samples))


def _under_header_of_lines(samples: dict[str, Sample]) -> Sample | None:
    tables = (
        sample.at(depth, has_header=True)
        for depth, (mark, sample) in itertools.product(range(HEADER_DEPTH), samples.items())
        if depth < len(sample.rows) and sample.hints.layout in (None, "lines")
        # Split at spaces, a title such as "Order item report" would pass for a header.
        if mark != " " or (len(samples) == 1 and sniffing.is_rectangular(sample.rows))
    )
    return next(filter(order_lines.is_header, tables), None)


def _completed(file: TextFile, hints: Hints, choice: Choice, asked: int = 1) -> Iterator[Choice]:
    """The choice with the answers to any questions that follow it. Nothing, if it cannot work."""
    options: dict[str, Any] = choice.options
    if more_lines := options.get("skip_lines", file.lines_cut) - file.lines_cut:
        # Only the top is looked at, so the rest of a large file must stay unread.
        file = replace(file, rest=None).without_first_lines(more_lines)
    answered = replace(hints, **options)
    try:
        layout = _layout(file, answered)
        is_priced = hints.price_column or hints.total_column
        if is_priced and (layout.kind != "lines" or layout.list_mark):
            return
        if layout.kind == "lines" and layout.header:
            table = sniffing.samples_of(file, answered)[layout.separator]
            table = table.at(layout.skipped_rows - 1, has_header=True)
            too_long = sum(any(row[len(layout.header) :]) for row in table.body)
            if 5 * too_long > len(table.body):
                return
            # Reading would ask this later, or not at all once a choice has named the basket.
            is_answered = hints.basket_columns or basket_ids.NUMBERS_RUN_ON in choice.condition
            if not is_answered and order_lines.may_restart(table, layout):
                basket_ids.ask_if_repeated(table, basket_ids.with_scope(table, layout))
        yield choice
    except UnclearError as error:
        for condition, more in error.choices if asked < _MOST_QUESTIONS else ():
            both = Choice(f"{choice.condition} and {condition}", options | more)
            if both.options == options:
                yield both
            else:
                yield from _completed(file, hints, both, asked + 1)
    except InputError:
        return
