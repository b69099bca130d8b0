"""`hide`, `try_hiding` and `compare_methods`, and what they return."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from veilmine.hiding.methods.registry import choose_method
from veilmine.hiding.pipeline import hide_locally, try_every_method
from veilmine.hiding.records import PrivateRecords, TrialRecords
from veilmine.hiding.request import HidingRequest, SecretsLike
from veilmine.hiding.summary import HidingSummary, Outcome
from veilmine.io.content import files_behind
from veilmine.notebook import as_html
from veilmine.phrasing import counted
from veilmine.sales.baskets import Baskets
from veilmine.sales.reader import (
    SalesSource,
    as_baskets,
    as_file,
    as_file_or_baskets,
    read_baskets,
    with_options,
)
from veilmine.scratch import scratch_folder
from veilmine.thresholds import Share
from veilmine_common.errors import InputError, VeilmineError
from veilmine_common.files import PathLike, check_output, staged
from veilmine_common.miners.kernel import announcing_compilation
from veilmine_common.progress import OnProgress, Stage, ignore_progress


class HidingReport(HidingSummary):
    """What became of each secret, and what hiding cost."""

    def save_page(self, path: PathLike, *, inputs: Iterable[Path] = ()) -> None:
        """Write a web page of before and after. It names the secrets, so it is private."""
        from veilmine.report.pages.hiding import hiding_page

        hiding_page(self).save(path, inputs=inputs)

    def _repr_html_(self) -> str:
        def cells(outcome: Outcome) -> tuple[str, ...]:
            if seen := outcome.sighting:
                return f"{seen.count_before:,}", f"{seen.count:,}", str(seen.verdict)
            verdict = "found" if outcome.after.found else "not found at the thresholds"
            return f"{outcome.before.count:,}", f"{outcome.after.count:,}", verdict

        rows = ((str(each.secret), *cells(each)) for each in self.outcomes)
        summary = f"{counted(len(self.outcomes), 'secret')}, by {self.method}. Do not share this."
        return as_html(summary, ("Secret", "Before", "After", "Verdict"), rows, self.notes)


@dataclass(frozen=True, eq=False)
class HidingTrial:
    """A shared file that has passed its check, and counts as a release only once it is saved."""

    report: HidingReport
    # As a recipient would read them.
    baskets: Baskets
    _content: bytes = field(repr=False)
    _records: TrialRecords = field(repr=False)
    _inputs: tuple[object, ...] = field(repr=False)

    def save(self, output: PathLike) -> None:
        """Record the release, and write the file that `hide` would have written."""
        _check_shared_path(output := Path(output), *self._inputs)
        with staged(output) as draft:
            draft.write_bytes(self._content)
            self._records.confirm(draft, output.name)


MethodResults = dict[str, HidingReport | VeilmineError]


def hide(
    source: SalesSource,
    secrets: SecretsLike = (),
    output: PathLike | None = None,
    *,
    top: int | None = None,
    among: PathLike | None = None,
    min_support: Share | None = None,
    min_count: int | None = None,
    min_confidence: Share | None = None,
    method: str | None = None,
    margin: bool = True,
    keep: str | Iterable[str] = (),
    after: PathLike | None = None,
    forget: PathLike | Iterable[PathLike] = (),
    spark: str | None = None,
    private_folder: PathLike | None = None,
    progress: OnProgress = ignore_progress,
    **reading: Any,
) -> HidingReport:
    """Write `output`, in which each secret's products sell together only as chance explains.

    `secrets` is a suggestion, a SECRETS file, or a list of mined rules, mined itemsets and
    texts such as "a, b", "a, b => c" and "item: a". `top` adds the strongest pairings, of the
    sales or of the RULES file `among`.

    With thresholds, mining at them finds no secret either. With `margin`, each then ends at a
    random 70 to 95% of its threshold; without, just under it, which is all that is then promised.

    The edits of earlier releases are repeated. `after` names one beside which new edits may show,
    and `forget` those that were never shared. `private_folder` holds the owner's key and the
    records of releases. Other keywords are those of `read_baskets`.
    """
    request = HidingRequest.parse(
        secrets, top, among, min_support, min_count, min_confidence, margin, after
    )
    if output is None:
        raise InputError('Name the file to write, as in output="shared.csv".')
    source, output = as_file_or_baskets(with_options(source, reading)), Path(output)
    _check_shared_path(output, *files_behind(source.paths), secrets, after, among)
    request.require_thresholds_for(choose_method(method, margin, keeps_columns=False))
    records = PrivateRecords(private_folder, forget)
    with announcing_compilation(progress):
        if spark is None:
            baskets = _read(source, keep, progress)
            chosen = choose_method(method, margin, keeps_columns=baskets.lines is not None)
            summary = hide_locally(baskets, request, chosen, records, output, progress)
        elif method != "fsr" or keep or after or top:
            raise InputError(
                "`spark=` runs only `method='fsr'`, without `keep=`, `after=` or `top=`."
            )
        else:
            from veilmine.hiding.spark.pipeline import hide_on_spark

            file = as_file(source, "Spark")
            summary = hide_on_spark(file, request, records, spark, output, progress)
    return replace(_as_report(summary), notes=summary.notes + records.notes())


def try_hiding(
    source: SalesSource,
    secrets: SecretsLike = (),
    *,
    top: int | None = None,
    after: PathLike | None = None,
    forget: PathLike | Iterable[PathLike] = (),
    private_folder: PathLike | None = None,
    progress: OnProgress = ignore_progress,
    **reading: Any,
) -> HidingTrial:
    """Do what `hide` does by default, but record no release before the result's `save`."""
    request = HidingRequest.parse(secrets, top, None, None, None, None, True, after)
    records = TrialRecords(private_folder, forget)
    with scratch_folder() as folder, announcing_compilation(progress):
        baskets = _read(with_options(source, reading), (), progress)
        method = choose_method(None, margin=True, keeps_columns=baskets.lines is not None)
        summary = hide_locally(baskets, request, method, records, folder / "trial.csv", progress)
        shared = read_baskets(
            folder / "trial.csv", layout="lines", basket_column="basket", item_column="item"
        )
        content = (folder / "trial.csv").read_bytes()
    report = replace(_as_report(summary), notes=summary.notes + records.notes())
    shared = replace(shared, paths=(), notes=(), non_products=baskets.non_products)
    return HidingTrial(report, shared, content, records, (*baskets.paths, secrets, after))


def compare_methods(
    source: SalesSource,
    secrets: SecretsLike = (),
    *,
    top: int | None = None,
    among: PathLike | None = None,
    min_support: Share | None = None,
    min_count: int | None = None,
    min_confidence: Share | None = None,
    margin: bool = True,
    after: PathLike | None = None,
    private_folder: PathLike | None = None,
    progress: OnProgress = ignore_progress,
    **reading: Any,
) -> MethodResults:
    """What `hide` would report with each method, or the error it would raise. Writes no sales.

    It follows no earlier release but `after`.
    """
    request = HidingRequest.parse(
        secrets, top, among, min_support, min_count, min_confidence, margin, after
    )
    records = PrivateRecords(private_folder)
    with announcing_compilation(progress):
        baskets = _read(with_options(source, reading), (), progress)
        return {
            name: result if isinstance(result, VeilmineError) else _as_report(result)
            for name, result in try_every_method(baskets, request, records, progress)
        }


def _as_report(summary: HidingSummary) -> HidingReport:
    return HidingReport(**vars(summary))


def _read(source: SalesSource, keep: str | Iterable[str], progress: OnProgress) -> Baskets:
    progress(Stage.READING, 0, 0)
    if not keep:
        return as_baskets(source)
    return replace(as_file(source, "`keep`"), keep=keep).read()


def _check_shared_path(output: Path, *inputs: object) -> None:
    check_output(output, [Path(path) for path in inputs if isinstance(path, str | os.PathLike)])
    if output.suffix.lower() != ".csv":
        raise InputError(f"The shared file is CSV, but {output} is not named so. End it with .csv.")
