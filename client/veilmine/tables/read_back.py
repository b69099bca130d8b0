"""Reading a written table as its recipient would, before it gets its name."""

from pathlib import Path

import numpy as np

from veilmine.io.column import Column
from veilmine.io.table import read_table
from veilmine.tables.forms import Layout
from veilmine.tables.guarantee import Guarantee
from veilmine.tables.measures import Anonymity, classes_of, measure
from veilmine.tables.release import Cells
from veilmine.tables.roles import Roles
from veilmine.tables.values import read_values
from veilmine_common.errors import AnonymityError
from veilmine_common.ragged import Mask


def check_draft(draft: Path, layout: Layout, roles: Roles, asked: Guarantee | None) -> None:
    table = read_table(draft, expected=layout.cells, separator="comma")
    # No reader counts a row with nothing in it.
    rows = np.logical_or.reduce([_is_filled(cells) for cells in layout.cells.values()]).sum()
    if list(table.header) != list(layout.cells) or len(table) != rows:
        raise _failure("other rows or columns than were meant")
    if asked:
        classes = classes_of([table.column(title).codes for title in layout.class_titles])
        as_written = [
            read_values(table, table.position(values.title), values.kind, "point")
            for values in roles.sensitive
        ]
        require(measure(classes, roles.people[layout.rows], as_written, asked), asked)


def require(anonymity: Anonymity, asked: Guarantee) -> None:
    if shortfalls := anonymity.shortfalls(asked):
        raise _failure(f"{' and '.join(shortfalls)}, short of {asked}")


def _is_filled(cells: Cells) -> Mask:
    return cells.where(bool) if isinstance(cells, Column) else ~np.isnan(cells)


def _failure(finding: str) -> AnonymityError:
    return AnonymityError(
        f"The anonymised table failed its check, and was not kept: it has {finding}. "
        "Please report this as a bug."
    )
