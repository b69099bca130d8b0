"""Making a release from a request, and the cautions that go with it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from veilmine.anonymity import forms
from veilmine.anonymity.check import require
from veilmine.anonymity.exposure import are_gaps
from veilmine.anonymity.measures import classes_of, measure
from veilmine.anonymity.persons import people_in
from veilmine.anonymity.recoding import Recoder, trade_off
from veilmine.anonymity.release import Arrangement, Masking, TableRelease
from veilmine.anonymity.request import AnonymityRequest, Roles
from veilmine.anonymity.values import RankedColumn, RowNumbers
from veilmine.io.grouping import groups_of
from veilmine.phrasing import counted
from veilmine_common.miners.kernel import announcing_compilation
from veilmine_common.progress import OnProgress
from veilmine_common.ragged import Ints

# A release that loses more than this share of its detail gets a caution.
_MOSTLY_LOST = 0.5


def make_release(
    request: AnonymityRequest, roles: Roles, progress: OnProgress, with_trade_off: bool = False
) -> tuple[TableRelease, Arrangement]:
    """Mask, recode, arrange and measure a table. The arrangement serves to check its file."""
    # This may refuse, so it comes before the long work.
    groups = forms.column_groups(request, roles)
    masked, masking = _masked(request, roles)
    if request.quasi:
        asked, protected = request.guarantee, _protected(roles, masked)
        recoder = Recoder(
            roles.quasi, protected, roles.people, roles.hierarchies, request.max_suppressed
        )
        with announcing_compilation(progress):
            recoding = recoder.recode(asked, progress=progress)
        if request.form == "generalized":
            arrangement = forms.generalized(roles, masked, recoding)
        else:
            arrangement = forms.in_buckets(roles, masked, recoding, groups)
        rows, classes = arrangement.rows, arrangement.classes()
        written = [values.at(rows) for values in protected]
        anonymity = measure(classes, roles.people[rows], written, asked)
        require(anonymity, asked)
        release = TableRelease(
            rows=len(rows),
            cells=arrangement.cells,
            guarantee=asked,
            anonymity=anonymity,
            losses=recoding.losses,
            suppressed_rows=len(roles.people) - len(rows),
            buckets=arrangement.buckets,
            trade_off=trade_off(recoder, asked, recoding, progress) if with_trade_off else (),
        )
    else:
        arrangement = forms.only_shuffled(roles, masked)
        classes = np.zeros(len(arrangement.rows), np.int32)
        release = TableRelease(len(arrangement.rows), arrangement.cells)
    release = replace(release, masking=masking, notes=tuple(roles.source.notes))
    cautions = tuple(_cautions(roles, release, classes, arrangement.rows))
    name = Path(roles.source.table.name).name
    return replace(release, cautions=cautions, source_name=name), arrangement


def _masked(request: AnonymityRequest, roles: Roles) -> tuple[list[RankedColumn], Masking | None]:
    if not roles.mask:
        return [], None
    # Only masking needs scipy, which is slow to load.
    from veilmine.anonymity.masking import mask_columns

    # Rows that a kept id links could be averaged. Without one, equal noise would link them.
    owners = roles.people if roles.keeps_person else np.arange(len(roles.people), dtype=np.int32)
    return mask_columns(roles.mask, owners, request.noise, request.clusters)


def _protected(roles: Roles, masked: Sequence[RankedColumn]) -> list[RankedColumn]:
    """The columns that must be diverse: the sensitive ones, both in truth and as masked."""
    titles = {values.title for values in roles.sensitive}
    return roles.sensitive + [
        replace(values, title=f"{values.title} (masked)")
        for values in masked
        if values.title in titles
    ]


def _cautions(
    roles: Roles, release: TableRelease, classes: Ints, rows: RowNumbers
) -> Iterator[str]:
    """Say what the owner should know before sharing the release, in this table's own figures.

    `classes` and `rows` have an entry for each written row.
    """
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
                "Without `l=` and `t=`, none would."
            )
    if release.guarantee and not release.buckets:
        for values, loss in zip(roles.quasi, release.losses, strict=True):
            counts = people_in(values.ranks, roles.people)
            rare = counts[counts < release.guarantee.k].sum() / counts.sum()
            if loss.written_as == "sets" and rare > _MOSTLY_LOST:
                yield (
                    f"{values.title} was read as categories, and most are too rare to name. "
                    "Write it as plain numbers or full dates, or give it a `hierarchies=`."
                )
    if not release.anonymity:
        yield "Without `quasi=`, nothing keeps a row from being recognised."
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
    """Count the rows whose cells, in any of these groups of columns, nobody else has."""
    classes = map(groups_of, groups)
    return int(np.logical_or.reduce([people_in(each, people)[each] == 1 for each in classes]).sum())
