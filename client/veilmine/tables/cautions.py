"""What a release leaves open, in this table's own figures."""

from collections.abc import Iterator

import numpy as np

from veilmine.phrasing import counted
from veilmine.reading.column import groups_of
from veilmine.tables.release import TableRelease
from veilmine.tables.roles import Roles
from veilmine.tables.suppression import Rows
from veilmine_common.ragged import Ints


def cautions(roles: Roles, release: TableRelease, classes: Ints, rows: Rows) -> Iterator[str]:
    """`classes` and `rows` have an entry for each written row."""
    if release.suppressed_rows:
        yield (
            f"Left out {counted(release.suppressed_rows, 'row')} with the commonest sensitive "
            "values, so the release's shares of them are lower than the table's."
        )
    if not release.anonymity:
        yield "Without --quasi, nothing keeps a row from being recognised."
    if roles.keep:
        unique = _unique_rows([classes, *(column.codes[rows] for column in roles.keep.values())])
        yield (
            f"Kept columns are not protected. Whoever knows {', '.join(roles.keep)} too "
            f"singles out {unique:,} of {counted(len(rows), 'row')}."
        )
    if release.buckets and release.buckets.fake_ratio < 1:
        unique = _unique_rows([values.ranks[rows] for values in roles.quasi])
        yield (
            f"The quasi-identifiers are exact, and unique in {counted(unique, 'row')}. With so few "
            "fakes, the release shows who is in the table; k is only the size of a bucket."
        )
    for column in release.masking.columns if release.masking else ():
        if not column.noise:
            yield f"Without noise, whoever knows the range of {column.column} can undo its mask."


def _unique_rows(columns: list[Ints]) -> int:
    return int((np.bincount(groups_of(columns)) == 1).sum())
