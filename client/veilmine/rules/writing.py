"""RULES and ITEMSETS files: their columns, and the format that a name asks for."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine.io import table_writer
from veilmine.io.column import Column
from veilmine.io.names import join_names
from veilmine.rules import frames
from veilmine.rules.frames import NameLists, ResultColumns
from veilmine.rules.provenance import Provenance
from veilmine.rules.rule import measure
from veilmine.rules.tables import ItemsetTable, RuleTable
from veilmine_common.files import PathLike, check_output
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Floats, Ints

RULES_VERSION = 2
COUNT_COLUMNS = ("count", "antecedent_count", "consequent_count", "baskets")
ITEMSET_FORMATS = table_writer.TABLE_FORMATS
RULE_FORMATS = (*ITEMSET_FORMATS, ".pmml")
_ROWS_IN_A_GROUP = 2**17


def format_of(path: Path, formats: Sequence[str] = RULE_FORMATS) -> str:
    """The format that a RULES or ITEMSETS file's name asks for."""
    return table_writer.format_of(path, formats)


def check_targets(
    rules: PathLike | None,
    itemsets: PathLike | None,
    report: PathLike | None,
    inputs: Sequence[Path],
) -> None:
    """Refuse, before any long work, a target that would replace an input or another output.

    The names of RULES and ITEMSETS must also end in a known format.
    """
    taken = list(inputs)
    for target, formats in ((rules, RULE_FORMATS), (itemsets, ITEMSET_FORMATS)):
        if target:
            check_output(Path(target), taken)
            format_of(Path(target), formats)
            taken.append(Path(target))
    if report:
        check_output(Path(report), taken)


def write_itemsets(itemsets: ItemsetTable, path: Path, form: str, on_progress: OnProgress) -> None:
    """Write an ITEMSETS file to a draft, in the format `form`."""

    def columns(rows: slice) -> ResultColumns:
        positions = np.arange(*rows.indices(len(itemsets)))
        return {"items": itemsets.name_lists(positions), "count": itemsets.counts[rows]}

    write_rows(path, form, len(itemsets), columns, on_progress)


def write_rules(
    rules: RuleTable,
    provenance: Provenance,
    path: Path,
    form: str,
    on_progress: OnProgress,
    opportunity: Floats | None = None,
) -> None:
    """Write a RULES file to a draft, in the format `form`."""
    on_progress(Stage.WRITING, 0, 0)
    if form == ".pmml":
        from veilmine.rules.pmml import write_pmml

        write_pmml(rules, path, _constants(provenance), on_progress)
        return
    revenue = rules.revenue()

    def columns(rows: slice) -> ResultColumns:
        some = rules.at(rows)
        counts = (*some.counts(), np.broadcast_to(rules.baskets, len(some)))
        money = None if revenue is None else revenue[rows]
        found = rule_columns(some.sides(), counts, provenance, money)
        return found if opportunity is None else found | {"opportunity": opportunity[rows]}

    write_rows(path, form, len(rules), columns, on_progress)


def rule_columns(
    sides: Mapping[str, NameLists],
    counts: tuple[Ints, Ints, Ints, Ints],
    provenance: Provenance,
    revenue: Floats | None,
) -> ResultColumns:
    """The columns of a RULES file. `counts` are in the order of COUNT_COLUMNS."""
    both, left, right, baskets = counts
    return {
        **sides,
        "count": both,
        **measure(*counts),
        "antecedent_count": left,
        "consequent_count": right,
        "baskets": baskets,
        **{title: _repeated(value, len(both)) for title, value in _constants(provenance).items()},
        **({} if revenue is None else {"revenue": revenue}),
    }


def _constants(provenance: Provenance) -> dict[str, int | float | str]:
    return {"format_version": RULES_VERSION, **provenance.cells()}


def _repeated(value: float | str, rows: int) -> Column | NDArray[Any]:
    if isinstance(value, str):
        return Column(np.broadcast_to(0, rows), [value])
    return np.broadcast_to(value, rows)


def write_rows(
    path: Path,
    form: str,
    row_count: int,
    columns: Callable[[slice], ResultColumns],
    on_progress: OnProgress,
) -> None:
    """Write the rows that `columns` gives for each slice to a draft, in the format `form`."""
    if form == ".xlsx":
        _write_workbook(path, row_count, columns, on_progress)
    elif form == ".parquet":
        _write_parquet(path, row_count, columns, on_progress)
    else:
        from veilmine.rules.text_writer import write_text

        write_text(path, form, row_count, columns, on_progress)


def _write_workbook(
    path: Path, row_count: int, columns: Callable[[slice], ResultColumns], on_progress: OnProgress
) -> None:
    table_writer.refuse_if_too_large(row_count, [1])
    cells = {
        title: column.texts(join_names) if isinstance(column, NameLists) else column
        for title, column in columns(slice(None)).items()
    }
    table_writer.write_workbook(path, cells, row_count, on_progress)


def _write_parquet(
    path: Path, row_count: int, columns: Callable[[slice], ResultColumns], on_progress: OnProgress
) -> None:
    from pyarrow import parquet

    schema = frames.as_arrow(columns(slice(0))).schema
    with path.open("wb") as file, parquet.ParquetWriter(file, schema) as writer:
        for start in range(0, row_count, _ROWS_IN_A_GROUP):
            on_progress(Stage.WRITING, start, row_count)
            writer.write_table(frames.as_arrow(columns(slice(start, start + _ROWS_IN_A_GROUP))))
