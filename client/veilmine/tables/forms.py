"""The forms of a release: which cell goes into which row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veilmine.io.column import Column
from veilmine.io.names import name_key
from veilmine.randomness import secret_permutation
from veilmine.tables.buckets import fake_ratio, paired, shuffled_within
from veilmine.tables.grouping import Grouping
from veilmine.tables.measures import classes_of
from veilmine.tables.release import Buckets, Cells
from veilmine.tables.roles import Roles
from veilmine.tables.source import Names, names_of
from veilmine.tables.suppression import Rows
from veilmine.tables.values import Values, as_cells
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints

FORMS = ("generalized", "bucketized", "sliced")


@dataclass(frozen=True, eq=False)
class Layout:
    cells: dict[str, Cells]
    # For each written row, the table's row whose sensitive, masked and kept cells it has.
    rows: Rows
    # The columns whose cells make a row's class.
    class_titles: Sequence[str] = ()
    buckets: Buckets | None = None


def only_shuffled(roles: Roles, masked: Sequence[Values]) -> Layout:
    rows = secret_permutation(len(roles.source.table)).astype(np.intp)
    return Layout(_in_order(roles, _other_cells(roles, masked, rows)), rows)


def generalised(roles: Roles, masked: Sequence[Values], grouping: Grouping) -> Layout:
    order, titles = secret_permutation(len(grouping.rows)), [v.title for v in roles.quasi]
    cells = _other_cells(roles, masked, grouping.rows[order])
    cells |= {title: column.at(order) for title, column in zip(titles, grouping.cells, strict=True)}
    return Layout(_in_order(roles, cells), grouping.rows[order], titles)


def column_groups(roles: Roles, form: str, slices: Sequence[Names]) -> list[list[str]]:
    """The quasi-identifiers that stay together in a bucket."""
    if form != "sliced":
        return [[values.title for values in roles.quasi]]
    groups = [[roles.quasi_title(name, "--slice") for name in names_of(some)] for some in slices]
    named = [title for group in groups for title in group]
    if twice := [title for title in named if named.count(title) > 1]:
        raise InputError(f"--slice names {twice[0]} twice. Give each column one slice.")
    return [*filter(None, groups), *paired([v for v in roles.quasi if v.title not in named])]


def in_buckets(
    roles: Roles, masked: Sequence[Values], grouping: Grouping, groups: Sequence[Sequence[str]]
) -> Layout:
    """All other columns are one more group, so no quasi-identifier stays tied to a secret."""
    # In the search's order, a bucket's number would tell how the cuts were made.
    buckets = secret_permutation(int(grouping.classes.max()) + 1)[grouping.classes]
    order = secret_permutation(len(buckets))
    rows = grouping.rows[shuffled_within(buckets)[order]]
    cells = _other_cells(roles, masked, rows)
    others = [tuple(title for title in roles.titles if title in cells)] * bool(cells)
    quasi = {values.title: values for values in roles.quasi}
    for group in groups:
        own_rows = grouping.rows[shuffled_within(buckets)[order]]
        cells |= {title: as_cells(quasi[title].at(own_rows)) for title in group}

    title = "bucket"
    while title in map(name_key, roles.titles):
        title += " number"
    parts = [[quasi[title].ranks[grouping.rows] for title in group] for group in groups]
    rest = [values.ranks for values in (*roles.sensitive, *masked)]
    rest += [column.codes for column in roles.keep.values()]
    whole = parts + [[codes[grouping.rows] for codes in rest]] * bool(rest)
    summary = Buckets(
        title,
        (*map(tuple, groups), *others),
        fake_ratio(buckets, parts),
        fake_ratio(buckets, whole),
    )
    cells = {title: np.sort(buckets)[order] + 1, **_in_order(roles, cells)}
    return Layout(cells, rows, [title], summary)


def written_classes(columns: Sequence[Cells]) -> Ints:
    return classes_of([cells.codes if isinstance(cells, Column) else cells for cells in columns])


def _other_cells(roles: Roles, masked: Sequence[Values], rows: Rows) -> dict[str, Cells]:
    # A column that is sensitive and masked comes twice, and the masked one wins.
    cells: dict[str, Cells] = {v.title: as_cells(v.at(rows)) for v in (*roles.sensitive, *masked)}
    return cells | {title: column.at(rows.astype(np.int32)) for title, column in roles.keep.items()}


def _in_order(roles: Roles, cells: dict[str, Cells]) -> dict[str, Cells]:
    return {title: cells[title] for title in roles.titles}
