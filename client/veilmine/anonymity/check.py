"""Measuring any table, whoever wrote it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from veilmine.anonymity.forms import Arrangement
from veilmine.anonymity.guarantee import Amount, DLink, Guarantee
from veilmine.anonymity.measures import Anonymity, classes_of, measure
from veilmine.anonymity.persons import people_of
from veilmine.anonymity.release import ReleasedCells
from veilmine.anonymity.request import Roles
from veilmine.anonymity.source import InputTable, Names, TableSource, names_of, with_encoding
from veilmine.anonymity.values import read_values
from veilmine.io.column import Column
from veilmine.io.table import read_table
from veilmine.phrasing import counted
from veilmine_common.errors import AnonymityError, InputError
from veilmine_common.ragged import Mask


class ShortfallError(AnonymityError):
    """Holds the figures of a table that missed what was asked."""

    def __init__(self, message: str, anonymity: Anonymity) -> None:
        super().__init__(message)
        self.anonymity = anonymity


def check_anonymity(
    table: TableSource,
    *,
    quasi: Names = (),
    sensitive: Names = (),
    person: Names = (),
    k: int | None = None,
    l: Amount | None = None,  # noqa: E741
    diversity: str = "distinct",
    c: Amount | None = None,
    t: Amount | None = None,
    dlink: DLink | int | None = None,
    types: Mapping[str, str] | None = None,
    encoding: str | None = None,
) -> Anonymity:
    """A table's k, l, t and risk. Raises an AnonymityError if it misses any that are given.

    `quasi` is by default every column that is not sensitive. Its cells are compared as they are
    written, since a recipient can tell `male` from `Male`. A row with `*` in all of them is in
    no class.
    """
    quasi, sensitive = names_of(quasi), names_of(sensitive)
    asked = Guarantee.parse(1 if k is None else k, l, diversity, c, t, dlink, bool(sensitive))
    source = InputTable(with_encoding(table, encoding), [*quasi, *sensitive], types)
    quasi_at, sensitive_at = source.positions(quasi), source.positions(sensitive)
    source.refuse_shared({"--quasi": quasi_at, "--sensitive": sensitive_at})
    if not quasi_at:
        quasi_at = [at for at in source.own_columns if at not in sensitive_at]
        if not quasi_at:
            raise InputError("Every column is sensitive. Name some with --quasi instead.")
        source.notes.append(f"Quasi-identifiers: {', '.join(map(source.title, quasi_at))}.")
    people, _ = people_of(source, names_of(person), quasi_at, sensitive_at)
    is_suppressed = _are_suppressed(source, quasi_at)
    is_suppressed &= not is_suppressed.all()
    if suppressed := int(is_suppressed.sum()):
        source.notes.append(f"Left out {counted(suppressed, 'row')} of * as suppressed.")
    # A suppressed row that still has a sensitive value is part of what a class is compared with.
    rows = np.flatnonzero(~(is_suppressed & _are_suppressed(source, sensitive_at)))
    classes = classes_of([source.table.columns[at].codes[rows] for at in quasi_at])
    values = [source.values(at).at(rows) for at in sensitive_at]
    anonymity = measure(classes, people[rows], values, asked, is_suppressed[rows])
    anonymity = replace(anonymity, suppressed_rows=suppressed, notes=tuple(source.notes))
    if shortfalls := anonymity.shortfalls(asked):
        found = " and ".join(shortfalls)
        raise ShortfallError(f"{source.table.name} misses {asked}: it has {found}.", anonymity)
    return anonymity


def check_draft(
    draft: Path, arrangement: Arrangement, roles: Roles, asked: Guarantee | None
) -> None:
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
