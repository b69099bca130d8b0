"""A release's figures as small tables of text, for the terminal and the report alike."""

from collections.abc import Iterator
from typing import NamedTuple

from veilmine.anonymity.measures import Anonymity, rounded_down, rounded_up
from veilmine.anonymity.release import Buckets, Masking, TableRelease
from veilmine.phrasing import counted


class Grid(NamedTuple):
    """A small table of figures, with every cell already written as text."""

    heading: str
    # The columns of text come first.
    text_titles: tuple[str, ...]
    number_titles: tuple[str, ...]
    rows: list[tuple[str, ...]]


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


def anonymity_grids(
    anonymity: Anonymity, loss: float | None = None, in_buckets: bool = False
) -> Iterator[Grid]:
    # In buckets the exact values can be recognised. What stays hidden is what goes with them.
    group, groups = ("bucket", "Buckets") if in_buckets else ("class", "Classes")
    risk = "linkage" if in_buckets else "re-identification"
    has_repeats = anonymity.people < anonymity.rows
    rows: list[tuple[str, ...]] = [
        (f"k, the smallest {group}", f"{anonymity.k:,}"),
        (groups, f"{anonymity.classes:,}"),
        (f"Highest {risk} risk", f"{anonymity.highest_risk:.1%}"),
        (f"Average {risk} risk", f"{anonymity.average_risk:.1%}"),
    ]
    if not in_buckets:
        unique = share_of(anonymity.unique_rows, anonymity.people)
        rows.append(("Unique people" if has_repeats else "Unique rows", unique))
    if has_repeats:
        rows.insert(0, ("People", f"{anonymity.people:,}"))
        rows.append(("Most of a class's rows from one person", f"{anonymity.own_share:.1%}"))
    if loss is not None:
        rows.append(("Information loss (GCP)", f"{loss:.4f}"))
    yield Grid("Anonymity", ("Measure",), ("Value",), rows)
    if anonymity.sensitive:
        yield _sensitive_grid(anonymity)


def share_of(part: int, whole: int) -> str:
    """A count with its percentage, as in "61 (0.20%)"."""
    return f"{part:,} ({part / whole:.{2 if 0 < part < whole / 100 else 1}%})" if part else "0"


def _sensitive_grid(anonymity: Anonymity) -> Grid:
    first = anonymity.sensitive[0]
    titles = ("l", "Entropy l", f"c at l = {first.recursive_l}", "t", "Rows revealed", "Or nearly")
    rows: list[tuple[str, ...]] = [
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
    return Grid("Sensitive columns, in the worst class", ("Sensitive",), (*titles, *link), rows)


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
