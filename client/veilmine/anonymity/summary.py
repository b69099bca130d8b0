"""A release's figures as small tables of text, for the terminal and the report alike."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from veilmine.anonymity.exposure import are_gaps
from veilmine.anonymity.measures import Anonymity, classes_of, rounded_down, rounded_up
from veilmine.anonymity.persons import people_in
from veilmine.anonymity.release import Buckets, Masking, TableRelease
from veilmine.anonymity.request import Roles
from veilmine.anonymity.suppression import Rows
from veilmine.io.column import groups_of
from veilmine.phrasing import counted
from veilmine_common.ragged import Ints

# MERGED: What the owner should know before sharing a release, in this table's own figures.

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


class Grid(NamedTuple):
    heading: str
    # The titles of the columns of words, and then of those of numbers.
    words: tuple[str, ...]
    numbers: tuple[str, ...]
    rows: list[tuple[str, ...]]


def share_of(part: int, whole: int) -> str:
    return f"{part:,} ({part / whole:.{2 if 0 < part < whole / 100 else 1}%})" if part else "0"


def anonymity_grids(
    anonymity: Anonymity, loss: float | None = None, in_buckets: bool = False
) -> Iterator[Grid]:
    rows: list[tuple[str, ...]] = [
        ("k, the smallest class", f"{anonymity.k:,}"),
        ("Classes", f"{anonymity.classes:,}"),
        ("Highest re-identification risk", f"{anonymity.highest_risk:.1%}"),
        ("Average re-identification risk", f"{anonymity.average_risk:.1%}"),
        ("Unique rows", share_of(anonymity.unique_rows, anonymity.people)),
    ]
    if in_buckets:
        # The exact values can be recognised. What stays hidden is which other cells go with them.
        captions = (
            "k, the smallest bucket",
            "Buckets",
            "Highest linkage risk",
            "Average linkage risk",
        )
        rows = [(caption, row[1]) for caption, row in zip(captions, rows, strict=False)]
    if anonymity.people < anonymity.rows:
        rows = [(caption.replace("Unique rows", "Unique people"), value) for caption, value in rows]
        rows.insert(0, ("People", f"{anonymity.people:,}"))
        rows.append(("Most of a class's rows from one person", f"{anonymity.own_share:.1%}"))
    if loss is not None:
        rows.append(("Information loss (GCP)", f"{loss:.4f}"))
    yield Grid("Anonymity", ("Measure",), ("Value",), rows)
    if not anonymity.sensitive:
        return
    first = anonymity.sensitive[0]
    titles = ("l", "Entropy l", f"c at l = {first.recursive_l}", "t", "Rows revealed", "Or nearly")
    rows = [
        (
            column.column,
            f"{column.l:,}",
            rounded_down(column.entropy_l),
            rounded_up(column.c),
            rounded_up(column.t),
            share_of(column.revealed_rows, anonymity.rows),
            share_of(column.nearly_revealed_rows, anonymity.rows),
            *(() if column.link_probability is None else [rounded_down(column.link_probability)]),
        )
        for column in anonymity.sensitive
    ]
    link = () if first.link_probability is None else ("dLink",)
    yield Grid("Sensitive columns, in the worst class", ("Sensitive",), (*titles, *link), rows)


def release_grids(release: TableRelease) -> Iterator[Grid]:
    if release.anonymity:
        yield from anonymity_grids(release.anonymity, release.loss, bool(release.buckets))
    if release.buckets:
        yield from _bucket_grids(release.buckets)
    elif release.losses:
        rows: list[tuple[str, ...]] = [
            (
                column.column,
                column.written_as,
                f"{column.loss:.4f}",
                share_of(column.suppressed_cells, release.rows),
            )
            for column in release.losses
        ]
        yield Grid(
            "Loss by column", ("Quasi-identifier", "Written as"), ("Loss", "Cells of *"), rows
        )
    if release.masking:
        yield from _masking_grids(release.masking)


def _bucket_grids(buckets: Buckets) -> Iterator[Grid]:
    groups: list[tuple[str, ...]] = [(", ".join(group),) for group in buckets.groups]
    yield Grid("Groups of columns", ("Columns that stay together",), (), groups)
    rows: list[tuple[str, ...]] = [
        ("the quasi-identifiers", f"{buckets.fake_ratio:,.2f}"),
        ("whole rows", f"{buckets.fake_row_ratio:,.2f}"),
    ]
    yield Grid("Fake combinations", ("Combinations of",), ("Fake-to-original ratio",), rows)


def _masking_grids(masking: Masking) -> Iterator[Grid]:
    rows: list[tuple[str, ...]] = [
        (
            column.column,
            f"{column.noise:.2f} SD",
            share_of(column.recovered, column.values),
            f"{column.best_share:.1%}",
            f"{column.guessed / column.values:.1%}",
            f"{column.typical_error:,.{0 if column.typical_error >= 100 else 2}f}",
        )
        for column in masking.columns
    ]
    titles = ("Noise", "Recoverable", "At best", "By guessing", "Typical error")
    yield Grid("Masked columns", ("Masked",), titles, rows)
    if masking.agreement is not None:
        rows = [
            ("as written", f"{masking.agreement:.1%}"),
            ("the curve without noise", f"{masking.agreement_without_noise:.1%}"),
        ]
        title = f"k-means, {counted(masking.clusters, 'cluster')}"
        yield Grid("Clusters after masking", (title,), ("Agreement with the original",), rows)
