"""A file's layout, from its first rows.

The owner's options come first, then the known exports, then the names of columns. A file without
such a header has a basket in each row. Where that leaves a doubt, the owner is asked.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from veilmine.io.header import HEADER_DEPTH
from veilmine.io.text import TextFile
from veilmine.sales import basket_keys, basket_rows, counts, order_lines, sniffing, spmf
from veilmine.sales.layout import Hints, Layout
from veilmine.sales.questions import Choice, UnclearError
from veilmine.sales.sniffing import Sample
from veilmine_common.errors import InputError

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
    return counts.with_count_form(table.at(layout.skipped_rows), layout)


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
            is_answered = hints.basket_columns or basket_keys.NUMBERS_RUN_ON in choice.condition
            if not is_answered and order_lines.may_restart(table, layout):
                basket_keys.ask_if_repeated(table, basket_keys.with_scope(table, layout))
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
