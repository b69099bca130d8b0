"""Generalisation hierarchies as ARX writes them: each line is a value and its ancestors."""

import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from veilmine.anonymity.limits import MAX_HIERARCHY_BYTES, MAX_HIERARCHY_LEVELS
from veilmine.anonymity.values import MISSING, RankedColumn
from veilmine.io.content import byte_blocks
from veilmine.io.dates import DATE_ORDERS, parse_date
from veilmine.io.names import did_you_mean, name_key, quoted, tidy
from veilmine.io.numbers import readings
from veilmine.io.table import read_table
from veilmine.io.values import cell_text
from veilmine.phrasing import counted
from veilmine_common.errors import InputError, LimitError
from veilmine_common.files import PathLike

# A file, or its lines as lists.
HierarchySource = PathLike | Iterable[Sequence[object]]
# A value, then its ancestors from the nearest up.
NodePath = tuple[str, ...]


@dataclass(frozen=True)
class Hierarchy:
    """A generalisation hierarchy, as the path from each value to the top."""

    name: str
    path_of_key: dict[str, NodePath]
    levels: int
    notes: tuple[str, ...] = ()

    def paths(self, values: RankedColumn) -> list[NodePath]:
        """The path of each of a column's values. The missing value needs no line."""
        found = [self.path_of_key.get(name_key(text)) for text in values.texts]
        if None in found:
            # A spreadsheet may have rewritten the numbers or dates of just one of the files.
            either, *each = (
                self._by_meaning(found, values, orders)
                for orders in (DATE_ORDERS, *([order] for order in DATE_ORDERS))
            )
            # 01/02/1990 is clear if just one order of day and month fits the whole column.
            whole = [paths for paths in each if None not in paths]
            found = whole[0] if len(whole) == 1 else either
        absent = [text for text, path in zip(values.texts, found, strict=True) if not path]
        if absent:
            more = f" and {counted(len(absent) - 1, 'other value')}" if absent[1:] else ""
            hint = did_you_mean(absent[0], [path[0] for path in self.path_of_key.values()])
            raise InputError(
                f"{self.name} has no line for {quoted(absent[0])}{more} of {values.title}. "
                f"Add a line for each value, or correct the table.{hint}"
            )
        return [path for path in found if path]

    def _by_meaning(
        self, found: list[NodePath | None], values: RankedColumn, orders: Sequence[str]
    ) -> list[NodePath | None]:
        """Fill the gaps in `found` by comparing numbers and dates instead of their spellings."""
        meant = {_meaning(key, orders): path for key, path in self.path_of_key.items()}
        meant.setdefault("", (MISSING, *["*"] * (self.levels - 1)))
        pairs = zip(found, values.texts, strict=True)
        return [path or meant.get(_meaning(text, orders)) for path, text in pairs]


def read_hierarchy(source: HierarchySource, title: str) -> Hierarchy:
    """Read the hierarchy for the column called `title`."""
    if isinstance(source, str | os.PathLike):
        sizes = map(len, byte_blocks(Path(source)) if Path(source).is_file() else ())
        if any(size > MAX_HIERARCHY_BYTES for size in itertools.accumulate(sizes)):
            raise LimitError(
                f"{source} is larger than a hierarchy's limit of {MAX_HIERARCHY_BYTES:,} bytes. "
                "Check that it is the right file."
            )
        table = read_table(source, has_header=False, has_options=False)
        rows_of_file = zip(table.lines.tolist(), table.rows(), strict=True)
        return replace(_checked(table.name, rows_of_file), notes=table.notes)
    rows = (list(map(cell_text, row)) for row in source)
    return _checked(f"the hierarchy of {title}", enumerate(rows, 1))


def _checked(name: str, rows: Iterable[tuple[int, Sequence[str]]]) -> Hierarchy:
    """Build a hierarchy from numbered lines. All have the same levels, and a node one parent."""
    lines = [(line, _trimmed(row)) for line, row in rows]
    # What stands alone above or under the lines is a title or a footnote.
    full = [at for at, (_, path) in enumerate(lines) if len(path) > 1]
    if not full:
        raise InputError(
            f"No line of {name} has a value and its group. Write each as Leeds;Yorkshire;*."
        )
    lines = lines[full[0] : full[-1] + 1]
    levels = max(len(path) for _, path in lines)
    if levels > MAX_HIERARCHY_LEVELS:
        raise LimitError(
            f"There are {levels} levels in {name}, and the limit is {MAX_HIERARCHY_LEVELS}. "
            "Check that it is the right file."
        )
    longest = next(path for _, path in lines if len(path) == levels)
    spellings: dict[tuple[int, str], str] = {}
    parents: dict[tuple[int, str], tuple[int, str]] = {}
    path_of_key = {}
    for line, path in lines:
        if len(path) < levels or not all(path):
            raise InputError(
                f"Line {line} of {name} gives {quoted(path[0])} {sum(map(bool, path))} of the "
                f"{levels} levels that {quoted(longest[0])} has. Fill each; a name may repeat."
            )
        path = tuple(spellings.setdefault((at, name_key(n)), n) for at, n in enumerate(path))
        for level in range(levels - 1):
            other_line, other = parents.setdefault((level, path[level]), (line, path[level + 1]))
            if other != path[level + 1]:
                raise InputError(
                    f"Line {line} of {name} puts {quoted(path[level])} under "
                    f"{quoted(path[level + 1])}, but line {other_line} puts it under "
                    f"{quoted(other)}. Give it one place."
                )
        path_of_key["" if path[0] == MISSING else name_key(path[0])] = path
    return Hierarchy(name, path_of_key, levels)


def _trimmed(row: Sequence[str]) -> NodePath:
    cells = list(map(tidy, row)) or [""]
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    return (cells[0] or MISSING, *cells[1:])


def _meaning(text: str, orders: Sequence[str]) -> object:
    if numbers := readings(text):
        return numbers[0]
    dates = {parse_date(text.upper(), order) for order in orders} - {None}
    return dates.pop() if len(dates) == 1 else name_key(text)
