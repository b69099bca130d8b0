"""Checking a table as its recipient would read it: anybody's, or a release before it is kept."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from veilmine.anonymity.guarantee import Guarantee
from veilmine.anonymity.measures import Anonymity, classes_of, measure
from veilmine.anonymity.persons import people_of
from veilmine.anonymity.release import Arrangement, ReleasedCells
from veilmine.anonymity.request import AnonymityRequest, Roles
from veilmine.anonymity.source import InputTable
from veilmine.anonymity.values import read_values
from veilmine.io.column import Column
from veilmine.io.table import read_table
from veilmine.phrasing import counted
from veilmine_common.errors import AnonymityError, InputError
from veilmine_common.ragged import Mask


class ShortfallError(AnonymityError):
    """A table missed the guarantee that it was checked for. The error holds its figures."""

    def __init__(self, message: str, anonymity: Anonymity) -> None:
        super().__init__(message)
        self.anonymity = anonymity


def check_table(request: AnonymityRequest) -> Anonymity:
    """Measure a table from any source. Raise a ShortfallError if it misses the guarantee."""
    asked = request.guarantee
    source = InputTable(request.table, [*request.quasi, *request.sensitive], request.types)
    quasi, sensitive = source.positions(request.quasi), source.positions(request.sensitive)
    source.refuse_shared(quasi=quasi, sensitive=sensitive)
    if not quasi:
        quasi = [at for at in source.own_columns if at not in sensitive]
        if not quasi:
            raise InputError("Every column is sensitive. Name some with `quasi=` instead.")
        source.notes.append(f"Quasi-identifiers: {', '.join(map(source.title, quasi))}.")
    people, _ = people_of(source, request.person, quasi, sensitive)
    is_suppressed = _are_suppressed(source, quasi)
    is_suppressed &= not is_suppressed.all()
    if suppressed := int(is_suppressed.sum()):
        source.notes.append(f"Left out {counted(suppressed, 'row')} of * as suppressed.")
    # A suppressed row that still has a sensitive value is part of what a class is compared with.
    rows = np.flatnonzero(~(is_suppressed & _are_suppressed(source, sensitive)))
    classes = classes_of([source.table.columns[at].codes[rows] for at in quasi])
    values = [source.values(at).at(rows) for at in sensitive]
    anonymity = measure(classes, people[rows], values, asked, is_suppressed[rows])
    anonymity = replace(anonymity, suppressed_rows=suppressed, notes=tuple(source.notes))
    if shortfalls := anonymity.shortfalls(asked):
        found = " and ".join(shortfalls)
        raise ShortfallError(f"{source.table.name} misses {asked}: it has {found}.", anonymity)
    return anonymity


def check_draft(
    draft: Path, arrangement: Arrangement, roles: Roles, asked: Guarantee | None
) -> None:
    """Read a written release back before it gets its name, and measure it again."""
    table = read_table(draft, expected=arrangement.cells, separator="comma")
    # No reader counts a row with nothing in it.
    rows = np.logical_or.reduce([_is_filled(cells) for cells in arrangement.cells.values()]).sum()
    if list(table.header) != list(arrangement.cells) or len(table) != rows:
        raise _failure("other rows or columns than were meant")
    if asked:
        classes = classes_of([table.column(title).codes for title in arrangement.class_titles])
        as_written = [
            read_values(table, table.position(values.title), values.kind, "point")
            for values in roles.sensitive
        ]
        require(measure(classes, roles.people[arrangement.rows], as_written, asked), asked)


def require(anonymity: Anonymity, asked: Guarantee) -> None:
    """Refuse a release of our own that misses its guarantee, as only a bug could cause that."""
    if shortfalls := anonymity.shortfalls(asked):
        raise _failure(f"{' and '.join(shortfalls)}, short of {asked}")


def _are_suppressed(source: InputTable, columns: Sequence[int]) -> Mask:
    is_suppressed = np.ones(len(source.table), np.bool_)
    for at in columns:
        is_suppressed &= source.table.columns[at].where(lambda text: set(text) == {"*"})
    return is_suppressed


def _is_filled(cells: ReleasedCells) -> Mask:
    return cells.where(bool) if isinstance(cells, Column) else ~np.isnan(cells)


def _failure(finding: str) -> AnonymityError:
    return AnonymityError(
        f"The anonymised table failed its check, and was not kept: it has {finding}. "
        "Please report this as a bug."
    )
