"""What the owner should know before sharing a release, in this table's own figures."""

from collections.abc import Iterator

import numpy as np

from veilmine.io.column import groups_of
from veilmine.phrasing import counted
from veilmine.tables.exposure import are_gaps
from veilmine.tables.identity import people_in
from veilmine.tables.measures import classes_of
from veilmine.tables.release import TableRelease
from veilmine.tables.roles import Roles
from veilmine.tables.suppression import Rows
from veilmine_common.ragged import Ints

_MOSTLY_LOST = 0.5


def cautions(roles: Roles, release: TableRelease, classes: Ints, rows: Rows) -> Iterator[str]:
    """`classes` and `rows` have an entry for each written row."""
    if release.suppressed_rows:
        yield (
            f"Left out {counted(release.suppressed_rows, 'row')} with the commonest sensitive "
            "values, so the release's shares of them are lower than the table's."
        )
    if release.loss > _MOSTLY_LOST:
        yield "Most of the detail is lost. Name fewer quasi-identifiers, or relax k, l or t."
    if release.guarantee and release.guarantee.limits_shares:
        for title in (values.title for values in roles.sensitive if are_gaps(values).any()):
            yield f"Blanks in {title} did not count as cover for a value, nor did words like N/A."
    for protection in release.anonymity.sensitive if release.anonymity else ():
        if exposed := protection.nearly_revealed_rows:
            yield (
                f"The classes of {counted(exposed, 'row')} all but give {protection.column} away. "
                "Without -l and -t, none would."
            )
    if release.guarantee and not release.buckets:
        for values, loss in zip(roles.quasi, release.losses, strict=True):
            counts = people_in(values.ranks, roles.people)
            rare = counts[counts < release.guarantee.k].sum() / counts.sum()
            if loss.written_as == "sets" and rare > _MOSTLY_LOST:
                yield (
                    f"{values.title} was read as categories, and most are too rare to name. "
                    "Write it as plain numbers or full dates, or give it a --hierarchy."
                )
    if not release.anonymity:
        yield "Without --quasi, nothing keeps a row from being recognised."
    people = classes_of([roles.people[rows]])
    if roles.keep:
        kept = [column.codes[rows] for column in roles.keep.values()]
        unique = _unique_rows(people, [classes, *kept])
        yield (
            f"Kept columns are not protected. Whoever knows {', '.join(roles.keep)} too "
            f"singles out {unique:,} of {counted(len(rows), 'row')}."
        )
    if release.buckets:
        ranks = {values.title: values.ranks[rows] for values in roles.quasi}
        groups = [group for group in release.buckets.groups if group[0] in ranks]
        unique = _unique_rows(people, *([ranks[title] for title in group] for group in groups))
        yield (
            f"The quasi-identifiers are exact. {unique:,} of {counted(len(rows), 'row')} are "
            "unique within a group of columns, which can show that a person is in the table."
        )
    for column in release.masking.columns if release.masking else ():
        if not column.noise:
            yield f"Without noise, whoever knows the range of {column.column} can undo its mask."


def _unique_rows(people: Ints, *groups: list[Ints]) -> int:
    """Those whose cells in any of these groups of columns nobody else has."""
    classes = map(groups_of, groups)
    return int(np.logical_or.reduce([people_in(each, people)[each] == 1 for each in classes]).sum())
