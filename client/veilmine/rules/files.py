"""RULES and ITEMSETS files, as .csv and .jsonl."""

import itertools
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine import arrow_text
from veilmine.arrow_text import Texts
from veilmine.reading import names
from veilmine.rules.measures import MEASURES, measure
from veilmine.rules.tables import ItemsetTable, RuleTable
from veilmine_common.errors import InputError
from veilmine_common.files import check_output
from veilmine_common.machine import usable_cores
from veilmine_common.patterns import ANTECEDENT, CONSEQUENT
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Ints

RULES_VERSION = 1
COUNT_COLUMNS = ("count", "antecedent_count", "consequent_count", "baskets")
_RULE_COLUMNS = (
    "antecedents",
    "consequents",
    "count",
    *MEASURES,
    *COUNT_COLUMNS[1:],
    "format_version",
)
_ROWS_PER_BLOCK = 2**13
_BLOCKS_AT_ONCE = 16

# A block of rows, as columns of text.
Block = list[Texts | str]


def format_of(path: Path) -> str:
    if path.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"{path} names no known format. End the name with .csv or .jsonl.")
    return path.suffix.lower()


def check_targets(targets: Sequence[Path], inputs: Sequence[Path]) -> None:
    for position, target in enumerate(targets):
        check_output(target, [*inputs, *targets[:position]])
        format_of(target)


def write_itemsets(itemsets: ItemsetTable, path: Path, form: str, on_progress: OnProgress) -> None:
    render = _item_list_renderer(itemsets, form)

    def block(rows: slice) -> Block:
        return [render(np.arange(rows.start, rows.stop)), _numbers(itemsets.counts[rows], form)]

    _write(path, form, ("items", "count"), len(itemsets), block, on_progress)


def write_rules(rules: RuleTable, path: Path, form: str, on_progress: OnProgress) -> None:
    render = _item_list_renderer(rules.itemsets, form)

    def block(rows: slice) -> Block:
        parts = rules.parts[rows]
        count, left, right = rules.itemsets.counts[parts].T
        measures = measure(count, left, right, rules.baskets).values()
        return [
            render(parts[:, ANTECEDENT]),
            render(parts[:, CONSEQUENT]),
            *(_numbers(column, form) for column in (count, *measures, left, right)),
            str(rules.baskets),
            str(RULES_VERSION),
        ]

    _write(path, form, _RULE_COLUMNS, len(rules), block, on_progress)


def _write(
    path: Path,
    form: str,
    columns: Sequence[str],
    row_count: int,
    block: Callable[[slice], Block],
    on_progress: OnProgress,
) -> None:
    if form == ".csv":
        header, marks = ",".join(columns) + "\n", ["", *"," * (len(columns) - 1), "\n"]
    else:
        header, marks = "", [*(f', "{column}": ' for column in columns), "}\n"]
        marks[0] = "{" + marks[0].removeprefix(", ")

    def lines(start: int) -> memoryview:
        cells = block(slice(start, min(start + _ROWS_PER_BLOCK, row_count)))
        parts = itertools.chain.from_iterable(zip(marks, cells, strict=False))
        return arrow_text.as_bytes(arrow_text.joined(*parts, marks[-1]))

    starts = range(0, row_count, _ROWS_PER_BLOCK)
    with path.open("wb") as file, ThreadPoolExecutor(usable_cores()) as threads:
        file.write(header.encode())
        for done in range(0, len(starts), _BLOCKS_AT_ONCE):
            on_progress(Stage.WRITING, done, len(starts))
            file.writelines(threads.map(lines, starts[done : done + _BLOCKS_AT_ONCE]))


def _item_list_renderer(itemsets: ItemsetTable, form: str) -> Callable[[Ints], Texts]:
    """What opens and closes a cell depends on its first item, and on whether others follow."""
    if form == ".csv":
        listed = [names.quoted_if_needed(name) for name in itemsets.names]
        written = [name.replace('"', '""') for name in listed]
        closings = [mark for name in listed for mark in ('"' * ('"' in name), '"')]
        guards = ["'" * (names.guard_formula(name) != name) for name in listed]
        openings = [mark + guards[at // 2] for at, mark in enumerate(closings)]
    else:
        written = [json.dumps(name, ensure_ascii=False) for name in itemsets.names]
        openings, closings = (list(mark * 2 * len(written)) for mark in "[]")
    texts, before, after = map(arrow_text.from_strings, (written, openings, closings))

    def render(positions: Ints) -> Texts:
        members = itemsets.members.reordered(positions)
        cases = 2 * members.values[members.starts[:-1]] + (members.lengths() > 1)
        lists = arrow_text.listed(arrow_text.picked(texts, members.values), members.starts, ", ")
        return arrow_text.joined(
            arrow_text.picked(before, cases), lists, arrow_text.picked(after, cases)
        )

    return render


def _numbers(column: NDArray[Any], form: str) -> Texts:
    if column.dtype.kind != "f":
        return arrow_text.from_numbers(column)
    # JSON has no infinity, which is the conviction of a rule that never fails.
    return arrow_text.from_floats(column, infinity="inf" if form == ".csv" else "null")
