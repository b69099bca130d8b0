"""RULES and ITEMSETS files, as .csv and .jsonl."""

import csv
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine.reading import names
from veilmine.rules.measures import MEASURES, measure
from veilmine.rules.tables import ItemsetTable, RuleTable
from veilmine_common.errors import InputError
from veilmine_common.files import check_output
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
_ROWS_PER_BLOCK = 2**15

# A block of rows as columns of text, which is much quicker than building each row.
Block = list[list[str]]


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
        constants = (np.full(len(parts), value) for value in (rules.baskets, RULES_VERSION))
        return [
            render(parts[:, ANTECEDENT]),
            render(parts[:, CONSEQUENT]),
            *(_numbers(column, form) for column in (count, *measures, left, right, *constants)),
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
    json_line = "{" + ", ".join(f'"{column}": %s' for column in columns) + "}\n"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        if form == ".csv":
            writer.writerow(columns)
        for start in range(0, row_count, _ROWS_PER_BLOCK):
            on_progress(Stage.WRITING, start, row_count)
            rows = zip(*block(slice(start, min(start + _ROWS_PER_BLOCK, row_count))), strict=True)
            if form == ".csv":
                writer.writerows(rows)
            else:
                file.writelines(json_line % row for row in rows)


def _item_list_renderer(itemsets: ItemsetTable, form: str) -> Callable[[Ints], list[str]]:
    if form == ".csv":
        written = [names.quoted_if_needed(name) for name in itemsets.names]
    else:
        written = [json.dumps(name, ensure_ascii=False) for name in itemsets.names]

    def cell(position: int) -> str:
        listed = ", ".join([written[item] for item in itemsets.members[position].tolist()])
        return names.guard_formula(listed) if form == ".csv" else f"[{listed}]"

    return lambda positions: _each_distinct(positions, cell)


def _numbers(column: NDArray[Any], form: str) -> list[str]:
    # JSON has no infinity, which is the conviction of a rule that never fails.
    infinity = "inf" if form == ".csv" else "null"
    return _each_distinct(column, lambda value: infinity if value == np.inf else repr(value))


def _each_distinct(column: NDArray[Any], to_text: Callable[[Any], str]) -> list[str]:
    distinct, choice = np.unique(column, return_inverse=True)
    texts = np.array([to_text(value) for value in distinct.tolist()], dtype=object)
    return list(texts[choice])
