"""Writing results as CSV and JSON Lines, a block of rows at a time and on every core."""

import itertools
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from veilmine.io import arrow_text, formulas, names
from veilmine.io.arrow_text import TextArray
from veilmine.io.column import Column
from veilmine.rules.frames import NameLists, ResultColumns
from veilmine_common.machine import usable_cores
from veilmine_common.progress import OnProgress, Stage

_ROWS_PER_BLOCK = 2**13
_BLOCKS_AT_ONCE = 16


def write_text(
    path: Path,
    form: str,
    row_count: int,
    columns: Callable[[slice], ResultColumns],
    on_progress: OnProgress,
) -> None:
    """Write the rows that `columns` gives for each slice, as CSV or JSON Lines."""
    empty = columns(slice(0))
    lists = [cells for cells in empty.values() if isinstance(cells, NameLists)]
    render = _item_list_renderer(lists[0].names if lists else (), form)
    quote = formulas.csv_cell if form == ".csv" else partial(json.dumps, ensure_ascii=False)
    # A column has the same texts in every slice, so they are converted once.
    texts = {
        title: arrow_text.from_strings(list(map(quote, cells.texts)))
        for title, cells in empty.items()
        if isinstance(cells, Column)
    }

    def as_text(title: str, column: NameLists | Column | NDArray[Any]) -> TextArray | str:
        if isinstance(column, Column):
            return arrow_text.picked(texts[title], column.codes)
        return render(column) if isinstance(column, NameLists) else _numbers(column, form)

    if form == ".csv":
        header, marks = ",".join(empty) + "\n", ["", *"," * (len(empty) - 1), "\n"]
    else:
        header, marks = "", [*(f', "{title}": ' for title in empty), "}\n"]
        marks[0] = "{" + marks[0].removeprefix(", ")

    def lines(start: int) -> memoryview:
        cells = itertools.starmap(as_text, columns(slice(start, start + _ROWS_PER_BLOCK)).items())
        parts = itertools.chain.from_iterable(zip(marks, cells, strict=False))
        return arrow_text.as_bytes(arrow_text.concatenated(*parts, marks[-1]))

    starts = range(0, row_count, _ROWS_PER_BLOCK)
    with path.open("wb") as file, ThreadPoolExecutor(usable_cores()) as threads:
        file.write(header.encode())
        for done in range(0, len(starts), _BLOCKS_AT_ONCE):
            on_progress(Stage.WRITING, done, len(starts))
            file.writelines(threads.map(lines, starts[done : done + _BLOCKS_AT_ONCE]))


def _item_list_renderer(item_names: Sequence[str], form: str) -> Callable[[NameLists], TextArray]:
    """A function that writes a column of itemsets as cells.

    What opens and closes a cell depends on its first item, and on whether others follow.
    """
    if form == ".csv":
        listed = [names.quoted_if_needed(name) for name in item_names]
        written = [formulas.guard_inner_formulas(name).replace('"', '""') for name in listed]
        closings = [
            mark for name in listed for mark in ('"' * formulas.needs_csv_quotes(name), '"')
        ]
        guards = ["'" * formulas.starts_a_formula(name) for name in listed]
        openings = [mark + guards[at // 2] for at, mark in enumerate(closings)]
    else:
        written = [json.dumps(name, ensure_ascii=False) for name in item_names]
        openings, closings = (list(mark * 2 * len(written)) for mark in "[]")
    texts, before, after = map(arrow_text.from_strings, (written, openings, closings))

    def render(column: NameLists) -> TextArray:
        members = column.members.reordered(column.positions)
        cases = 2 * members.values[members.starts[:-1]] + (members.lengths() > 1)
        lists = arrow_text.joined_runs(
            arrow_text.picked(texts, members.values), members.starts, ", "
        )
        return arrow_text.concatenated(
            arrow_text.picked(before, cases), lists, arrow_text.picked(after, cases)
        )

    return render


def _numbers(column: NDArray[Any], form: str) -> TextArray | str:
    # One value in every row is converted once.
    if column.strides == (0,):
        return str(column[0])
    if column.dtype.kind != "f":
        return arrow_text.from_numbers(column)
    # JSON has no infinity, which is the conviction of a rule that never fails.
    return arrow_text.from_floats(column, *(("inf", "") if form == ".csv" else ("null", "null")))
