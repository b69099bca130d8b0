"""Anonymising a table of people, and measuring how anonymous one is.

docs/tables.md explains the keywords.
"""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Unpack

from veilmine.anonymity.check import check_draft, check_table
from veilmine.anonymity.measures import Anonymity
from veilmine.anonymity.release import TableRelease
from veilmine.anonymity.request import (
    AnonymityRequest,
    AnonymizeOptions,
    CheckAnonymityOptions,
    Roles,
)
from veilmine.anonymity.source import TableSource
from veilmine.io.table_writer import check_table_target, write_table
from veilmine_common.files import PathLike
from veilmine_common.progress import OnProgress, Stage, ignore_progress


def anonymize(
    table: TableSource,
    output: PathLike | None = None,
    *,
    report: PathLike | None = None,
    progress: OnProgress = ignore_progress,
    **options: Unpack[AnonymizeOptions],
) -> TableRelease:
    """Release the named columns, shuffled, so that k people (10) share each row's `quasi` cells.

    With `sensitive` columns and neither `l` nor `t`, no class makes a value or a narrow range
    nearly certain. `output` appears only after it has been read back and measured again.
    """
    # A check does not need the search, whose compiler is slow to load.
    from veilmine.anonymity.anonymize import make_release

    _refuse_unknown("anonymize", options, AnonymizeOptions.__optional_keys__)
    request = AnonymityRequest.for_release(table, options)
    progress(Stage.READING_TABLE, 0, 0)
    roles = Roles(request)
    if output is not None:
        check_table_target(output, roles.inputs)
    if report is not None:
        from veilmine.report import check_page_target

        check_page_target(report, roles.inputs)
    release, arrangement = make_release(request, roles, progress, with_trade_off=report is not None)

    def finish(draft: Path | None) -> None:
        """The page follows the check, and the table gets its name only if both succeed."""
        if draft:
            progress(Stage.CHECKING, 0, 0)
            check_draft(draft, arrangement, roles, release.guarantee)
        if report is not None:
            from veilmine.report.pages.anonymity import release_page

            release_page(release).save(report)

    if output is None:
        finish(None)
    else:
        progress(Stage.WRITING, 0, 0)
        write_table(output, release.cells, inputs=roles.inputs, check=finish)
    return release


def check_anonymity(table: TableSource, **options: Unpack[CheckAnonymityOptions]) -> Anonymity:
    """Measure a table's k, l, t and risk. Raise an AnonymityError if it misses any that are given.

    `quasi` is by default every column that is not sensitive. Its cells are compared as they are
    written, since a recipient can tell `male` from `Male`. A row with `*` in all of them is in
    no class.
    """
    _refuse_unknown("check_anonymity", options, CheckAnonymityOptions.__optional_keys__)
    return check_table(AnonymityRequest.for_check(table, options))


def _refuse_unknown(function: str, given: Iterable[str], known: Collection[str]) -> None:
    """Python does not check `**options`, and a misspelt `k` or `t` would weaken a release."""
    for name in given:
        if name not in known:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")
