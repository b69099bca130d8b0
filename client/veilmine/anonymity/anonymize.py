"""Anonymising a table, from the request to the checked file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from veilmine.anonymity import forms
from veilmine.anonymity.check import check_draft, require
from veilmine.anonymity.exposure import are_gaps
from veilmine.anonymity.guarantee import DEFAULT_K, Amount, DLink, Guarantee, amount, whole
from veilmine.anonymity.hierarchy import HierarchySource
from veilmine.anonymity.limits import MAX_CLUSTERS, MAX_NOISE
from veilmine.anonymity.measures import classes_of, measure
from veilmine.anonymity.persons import people_in
from veilmine.anonymity.recoding import Recoder, trade_off
from veilmine.anonymity.release import Masking, TableRelease
from veilmine.anonymity.request import Roles
from veilmine.anonymity.source import Names, TableSource, names_of, with_encoding
from veilmine.anonymity.suppression import Rows
from veilmine.anonymity.values import RankedColumn
from veilmine.io.column import groups_of
from veilmine.io.table import check_table_target, write_table
from veilmine.phrasing import counted
from veilmine.report import check_page_target
from veilmine.report.pages.anonymity import release_page
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike
from veilmine_common.miners.kernel import announcing_compilation
from veilmine_common.progress import OnProgress, Stage, ignore_progress
from veilmine_common.ragged import Ints

_MOSTLY_LOST = 0.5


def anonymize(
    table: TableSource,
    output: PathLike | None = None,
    *,
    quasi: Names = (),
    sensitive: Names = (),
    keep: Names = (),
    person: Names = (),
    k: int | None = None,
    l: Amount | None = None,  # noqa: E741
    diversity: str = "distinct",
    c: Amount | None = None,
    t: Amount | None = None,
    dlink: DLink | int | None = None,
    max_suppressed: Amount = "5%",
    hierarchies: Mapping[str, HierarchySource] | None = None,
    types: Mapping[str, str] | None = None,
    encoding: str | None = None,
    mask: Names = (),
    noise: Amount | None = None,
    clusters: int | None = None,
    form: str = "generalized",
    slices: Sequence[Names] = (),
    report: PathLike | None = None,
    progress: OnProgress = ignore_progress,
) -> TableRelease:
    """The named columns, shuffled, with each person among k (10) who share their `quasi` cells.

    With `sensitive` columns and neither `l` nor `t`, no class makes a value or a narrow range
    nearly certain. `output` appears only after it has been read back and measured again.
    docs/tables.md explains the other keywords.
    """
    quasi, sensitive, mask = names_of(quasi), names_of(sensitive), names_of(mask)
    if not quasi and (sensitive or k is not None or form != "generalized" or not mask):
        raise InputError("Name the columns that could identify a person, as in --quasi age,zip.")
    asked = Guarantee.parse(
        DEFAULT_K if k is None else k, l, diversity, c, t, dlink, bool(sensitive)
    )
    if sensitive and l is None and t is None:
        asked = replace(asked, l=2, limits_shares=True)
    _check_form(form, slices, len(quasi), bool(sensitive))
    share = amount(max_suppressed, "--max-suppressed", 0, 1)

    progress(Stage.READING_TABLE, 0, 0)
    roles = Roles(
        with_encoding(table, encoding), types, hierarchies, person, quasi, sensitive, mask, keep
    )
    groups = forms.column_groups(roles, form, [slices] if isinstance(slices, str) else slices)
    if output is not None:
        check_table_target(output, roles.inputs)
    if report is not None:
        check_page_target(report, roles.inputs)
    masked, masking = _masked(roles, noise, clusters)
    # A sensitive column that is masked must be diverse both in truth and as written.
    protected = roles.sensitive + [
        replace(values, title=f"{values.title} (masked)")
        for values in masked
        if any(values.title == other.title for other in roles.sensitive)
    ]

    if quasi:
        recoder = Recoder(roles.quasi, protected, roles.people, roles.hierarchies, share)
        with announcing_compilation(progress):
            recoding = recoder.group(asked, progress=progress)
        if form == "generalized":
            arrangement = forms.generalised(roles, masked, recoding)
        else:
            arrangement = forms.in_buckets(roles, masked, recoding, groups)
        classes = forms.written_classes(
            [arrangement.cells[title] for title in arrangement.class_titles]
        )
        written = [values.at(arrangement.rows) for values in protected]
        anonymity = measure(classes, roles.people[arrangement.rows], written, asked)
        require(anonymity, asked)
        left_out = len(roles.source.table) - len(classes)
        release = TableRelease(
            len(classes), arrangement.cells, asked, anonymity, recoding.losses, left_out
        )
        if report is not None:
            release = replace(release, trade_off=trade_off(recoder, asked, recoding, progress))
    else:
        arrangement = forms.only_shuffled(roles, masked)
        classes = np.zeros(len(arrangement.rows), np.int32)
        release = TableRelease(len(classes), arrangement.cells)
    release = replace(release, masking=masking, buckets=arrangement.buckets)
    open_points = tuple(cautions(roles, release, classes, arrangement.rows))
    release = replace(release, notes=tuple(roles.source.notes), cautions=open_points)

    def finish(draft: Path | None) -> None:
        if draft:
            progress(Stage.CHECKING, 0, 0)
            check_draft(draft, arrangement, roles, release.guarantee)
        if report is not None:
            release_page(release, Path(roles.source.table.name).name).save(report)

    if output is None:
        finish(None)
    else:
        progress(Stage.WRITING, 0, 0)
        write_table(output, arrangement.cells, inputs=roles.inputs, check=finish)
    return release


def _check_form(form: str, slices: Sequence[Names], quasi: int, has_sensitive: bool) -> None:
    if form not in forms.FORMS:
        raise InputError(f"--form must be one of: {', '.join(forms.FORMS)}.")
    if slices and form != "sliced":
        raise InputError("--slice belongs to slicing. Add --form sliced.")
    if not has_sensitive and (form == "bucketized" or (form == "sliced" and quasi == 1)):
        raise InputError(f"--form {form} would hide nothing here. Name a column with --sensitive.")


def _masked(
    roles: Roles, noise: Amount | None, clusters: int | None
) -> tuple[list[RankedColumn], Masking | None]:
    if not roles.mask:
        if (noise, clusters) != (None, None):
            raise InputError("--noise and --clusters belong to masking. Add --mask COLUMN.")
        return [], None
    # Only masking needs scipy, which is slow to load.
    from veilmine.anonymity.masking import mask_columns

    return mask_columns(
        roles.mask,
        # Rows that a kept id links could be averaged. Without one, equal noise would link them.
        roles.people if roles.keeps_person else np.arange(len(roles.people), dtype=np.int32),
        None if noise is None else amount(noise, "--noise", 0, MAX_NOISE),
        whole(3 if clusters is None else clusters, "--clusters", MAX_CLUSTERS),
    )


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
