"""A file's layout, from its first rows.

The owner's options come first, then the vendor presets, then the titles of columns. A file without
such a header has a basket in each row. Where that leaves it unclear, the owner is asked.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from veilmine.io.content import name_of
from veilmine.io.limits import HEADER_DEPTH
from veilmine.io.names import quoted
from veilmine.io.text import SEPARATOR_NAMES, TextFile, filled
from veilmine.sales import basket_ids, lists
from veilmine.sales.detection import basket_rows, id_columns, order_lines, spmf
from veilmine.sales.detection.sample import (
    LINE_COMMENTS,
    Sample,
    has_only_lists,
    is_rectangular,
    sample_of,
    samples_of,
)
from veilmine.sales.exclusions import is_footer
from veilmine.sales.layout import Layout
from veilmine.sales.lists import COUNT_FORMS, COUNTED, counted_names, names_in_form
from veilmine.sales.options import ReadingChoice, SalesOptions, UnclearError
from veilmine_common.errors import InputError

_MOST_CHOICES = 6
_MOST_QUESTIONS = 4
_SHEETS_NAMED = 12
_UNSPLIT_ROWS = 200

_DECIMAL_COMMA = re.compile(r"\d,\d")
_UNSPLIT = re.compile(r"[,;\t|]|^\d+ [\d -]+$")


def detect_layout(file: TextFile, options: SalesOptions) -> Layout:
    """The file's layout. Raises an UnclearError, each of whose choices was tried on the top."""
    try:
        return _layout(file, options)
    except UnclearError as error:
        choices = (whole for each in error.choices for whole in _completed(file, options, each))
        raise UnclearError(error.problem, itertools.islice(choices, _MOST_CHOICES)) from None


def sheet_of_sales(sheets: list[TextFile], options: SalesOptions) -> TextFile:
    """The one sheet with rows under a header of order lines, even if its columns are unclear."""
    tables = (_under_header_of_lines(samples_of(sheet, options)) for sheet in sheets)
    fitting = [table.file for table in tables if table and table.body]
    if len(fitting) == 1:
        return fitting[0]
    names = [sheet.sheet or "" for sheet in (fitting or sheets)[:_SHEETS_NAMED]]
    raise UnclearError(
        f"In {name_of(sheets[0].path)} the sales could be on the sheet "
        f"{' or '.join(map(quoted, names))}.",
        [ReadingChoice(f"they are on {quoted(name)}", {"sheet": name}) for name in names],
        advice="Say which with `sheet=`, or repeat it to read several.",
    )


def out_of_one_column(file: TextFile) -> TextFile:
    """The sheet as text, if each whole line is in its first column.

    A spreadsheet does that to a file with another separator than it expects.
    """
    if not file.sheet:
        return file
    rows = [filled(row) for _, row in itertools.islice(file.rows(","), _UNSPLIT_ROWS)]
    cells = [cell for row in rows for cell in row]
    unsplit = sum(bool(_UNSPLIT.search(cell)) for cell in cells)
    if any(len(row) > 1 for row in rows) or 2 * unsplit <= len(cells):
        return file
    text = "\n".join(" ".join(row).rstrip(" ") for _, row in file.rows(","))
    return replace(file, utf8=text.encode(), is_converted=False)


def _layout(file: TextFile, options: SalesOptions) -> Layout:
    samples = samples_of(file, options)
    layout = _layout_of_columns(file, options, samples)
    mark = layout.separator
    if mark == " " or not (layout.kind == "baskets" or layout.list_mark):
        return layout
    table = samples.get(mark) or sample_of(file, options, mark)
    return _with_count_form(table.at(layout.skipped_rows), layout)


def _layout_of_columns(file: TextFile, options: SalesOptions, samples: dict[str, Sample]) -> Layout:
    if table := _under_header_of_lines(samples):
        return order_lines.layout_of(table)
    if not (file.is_converted or options.separator or options.named_columns):
        if layout := spmf.annotated_layout(file) or basket_rows.lone_lists(file):
            return layout
        if " " in samples and spmf.is_numbers(file):
            return basket_rows.layout_of(replace(samples[" "], comment_marks=spmf.COMMENT_MARKS))
    return basket_rows.layout_of(_likeliest_split(samples))


def _under_header_of_lines(samples: dict[str, Sample]) -> Sample | None:
    tables = (
        sample.at(depth, has_header=True)
        for depth, (mark, sample) in itertools.product(range(HEADER_DEPTH), samples.items())
        if depth < len(sample.rows) and sample.options.layout in (None, "lines")
        # Split at spaces, a heading such as "Order item report" would pass for a header.
        if mark != " " or (len(samples) == 1 and is_rectangular(sample.rows))
    )
    return next(filter(order_lines.is_header, tables), None)


def _likeliest_split(samples: dict[str, Sample]) -> Sample:
    """The sample with the likeliest separator, where no header tells. Comments don't count."""
    some = next(iter(samples.values()))
    if some.file.is_converted or some.options.separator or some.file.utf8.startswith(b"sep="):
        return some
    rows = {mark: replace(each, comment_marks=LINE_COMMENTS).body for mark, each in samples.items()}
    uses = {mark: sum(len(row) > 1 for row in each) for mark, each in rows.items()}
    if uses.get(";") and "," in rows:
        uses[","] = sum("," in _DECIMAL_COMMA.sub("", ",".join(row)) for row in rows[","])
    # Names and prices often hold commas, and seldom tabs or semicolons.
    weights = {"\t": 2.1, ";": 2, ",": 1, "|": 0.9, " ": 0}
    best = max(samples, key=lambda mark: (uses[mark] * weights[mark], mark == ","))
    spaced = uses.get(" ", 0)
    if not spaced or (best != " " and (2 * uses[best] >= spaced or has_only_lists(rows[best]))):
        return samples[best]
    if best == " " or not uses[best]:
        lines = {tuple(filled(row)) for row in rows[" "] if not is_footer(" ".join(row))}
        words = set(itertools.chain(*lines))
        # Items meet in many combinations and any order, while the words of a name stay in place.
        ends, others = {line[-1] for line in lines}, {word for line in lines for word in line[:-1]}
        are_names = 2 * sum(map(len, lines)) < 3 * len(words) or ends.isdisjoint(others)
        if not are_names or 2 * sum(len(w) > 1 and w.isalpha() for w in words) <= len(words):
            return samples[" "]
        best = ","
    else:
        cells = {cell for row in rows[best] for cell in filled(row)}
        if len(set(" ".join(cells).split())) > len(cells) and 20 * uses[best] >= spaced:
            return samples[best]
    choices = ("they are parts of names", best), ("they separate items", " ")
    raise UnclearError(
        f"In {some.file.name} it is unclear what the spaces mean.",
        [
            ReadingChoice(condition, {"separator": SEPARATOR_NAMES[mark]})
            for condition, mark in choices
        ],
    )


def _with_count_form(table: Sample, layout: Layout) -> Layout:
    """The layout with the form of counts that could be parts of names, as in "2 Tea".

    Unless the owner has said, it asks if over one distinct entry in twenty seems to have a count.
    """
    mark = layout.list_mark
    if table.options.counts is False or layout.has_counts or mark == COUNTED:
        return layout
    rows = (row for row in table.body if len(row) > max(layout.item_columns, default=0))
    cells = {cell for row in rows for cell in layout.item_cells(row)}
    entries = {entry for cell in cells for entry in lists.split(cell, mark)} if mark else cells
    names = set(map(layout.item_name, entries)) - {""}
    form = max(
        COUNT_FORMS,
        key=lambda each: (len(counted_names(names, each)), len(names_in_form(names, each))),
    )
    if table.options.counts:
        return replace(layout, count_form=form)
    if 20 * len(counted := counted_names(names, form)) <= len(names):
        return layout
    raise UnclearError(
        f"{table.file.name} has entries such as {quoted(min(counted)[:60])}.",
        [
            ReadingChoice("their numbers are quantities", {"counts": True}),
            ReadingChoice("they are parts of names", {"counts": False}),
        ],
    )


def _completed(
    file: TextFile, options: SalesOptions, choice: ReadingChoice, asked: int = 1
) -> Iterator[ReadingChoice]:
    """The choice with the answers to any questions that follow it. Nothing, if it cannot work."""
    if more_lines := choice.options.get("skip_lines", file.lines_cut) - file.lines_cut:
        # Only the top is looked at, so the rest of a large file must stay unread.
        file = replace(file, rest=None).without_first_lines(more_lines)
    try:
        if _works(file, options, choice):
            yield choice
    except UnclearError as error:
        for condition, more in error.choices if asked < _MOST_QUESTIONS else ():
            both = ReadingChoice(f"{choice.condition} and {condition}", choice.options | more)
            if both.options == choice.options:
                yield both
            else:
                yield from _completed(file, options, both, asked + 1)
    except InputError:
        return


def _works(file: TextFile, options: SalesOptions, choice: ReadingChoice) -> bool:
    """Whether the first rows can be read with this choice. Raises the next question, if any."""
    answered = replace(options, **choice.options)
    layout = _layout(file, answered)
    is_priced = options.price_column or options.total_column
    if is_priced and (layout.kind != "lines" or layout.list_mark):
        return False
    if layout.kind != "lines" or not layout.header:
        return True
    table = sample_of(file, answered, layout.separator).at(layout.skipped_rows - 1, has_header=True)
    too_long = sum(any(row[len(layout.header) :]) for row in table.body)
    if 5 * too_long > len(table.body):
        return False
    # Reading would ask this later, or not at all once a choice has named the basket.
    is_answered = options.basket_column or basket_ids.NUMBERS_RUN_ON in choice.condition
    if not is_answered and order_lines.may_restart(table, layout):
        id_columns.ask_if_repeated(table, id_columns.with_scope(table, layout))
    return True
