"""`hide`: write a sales file that keeps the secrets, and prove it on that file."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from veilmine.hiding.assessment import require_sound
from veilmine.hiding.history import ReleaseOverlap
from veilmine.hiding.methods.registry import METHODS, SPLIT_OR_REMOVE, Method, choose_method
from veilmine.hiding.pipeline import Workbench
from veilmine.hiding.records import PrivateRecords
from veilmine.hiding.request import HidingRequest, SecretsLike
from veilmine.hiding.shared_file import read_shared, write_shared
from veilmine.hiding.summary import HidingReport
from veilmine.io.content import files_behind
from veilmine.phrasing import counted
from veilmine.sales.baskets import Baskets
from veilmine.sales.reader import Source, as_baskets, as_file, identified, with_options
from veilmine.settings import settings_folder
from veilmine.thresholds import Share
from veilmine_common.errors import HidingError, InputError, LimitError, VeilmineError
from veilmine_common.files import PathLike, check_output, staged
from veilmine_common.miners.kernel import announcing_compilation
from veilmine_common.progress import OnProgress, Stage, ignore_progress

MethodResults = dict[str, HidingReport | VeilmineError]
_WHY = {
    "split": "which moves purchases in place of removing them",
    "remove": "since splitting would be easier to see in these sales",
}


def hide(
    source: Source,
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
        secrets, top, among, min_support, min_count, min_confidence, margin
    )
    if output is None:
        raise InputError('Name the file to write, as in output="shared.csv".')
    source, output = identified(with_options(source, reading)), Path(output)
    _check_target(output, *files_behind(source.paths), secrets, after, among)
    request.check_fit(choose_method(method, margin, keeps_columns=False))
    folder = Path(private_folder or settings_folder())
    records = PrivateRecords(folder, [forget] if isinstance(forget, str | os.PathLike) else forget)
    with announcing_compilation(progress):
        if spark is None:
            baskets = _read(source, keep, progress)
            chosen = choose_method(method, margin, keeps_columns=baskets.lines is not None)
            report = _hide_here(baskets, request, chosen, records, after, output, progress)
        elif method != "fsr" or keep or after or top:
            raise InputError("--spark runs only --method fsr, without --keep, --after or --top.")
        else:
            from veilmine.hiding.spark.pipeline import hide_on_spark

            file = as_file(source, "Spark")
            report = hide_on_spark(file, request, records, spark, output, progress)
    if not records.needs_key:
        return report
    created = (
        f"Made your private key in {folder}. Back that folder up and share none of it: later "
        "releases need it to repeat these edits."
    )
    return replace(report, notes=(*report.notes, created))


def compare_methods(
    source: Source,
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
        secrets, top, among, min_support, min_count, min_confidence, margin
    )
    records = PrivateRecords(Path(private_folder or settings_folder()))
    results: MethodResults = {}
    with announcing_compilation(progress):
        baskets = _read(with_options(source, reading), (), progress)
        targets, notes = request.targets_in(baskets, progress)
        bench = Workbench(baskets, targets, records.key(), request.margin, progress)
        bench.follow((), records.release_of(after) if after else None)
        for name, method in METHODS.items():
            try:
                request.check_fit(method)
                edited = bench.sanitised(method)
                report = bench.assess(edited, edited.sales)
                require_sound(report, edited.sales, edited.sales)
                results[name] = replace(report, notes=baskets.notes + notes)
            except (InputError, HidingError, LimitError) as error:
                results[name] = error
    return results


def _hide_here(
    baskets: Baskets,
    request: HidingRequest,
    method: Method,
    records: PrivateRecords,
    after: PathLike | None,
    output: Path,
    progress: OnProgress,
) -> HidingReport:
    targets, notes = request.targets_in(baskets, progress)
    bench = Workbench(baskets, targets, records.key(), request.margin, progress)
    history = bench.follow(records.releases(), records.release_of(after) if after else None)
    edited = bench.sanitised(method)
    history.require_hidden_edits(edited.sales.edits_since(bench.original))
    with staged(output) as draft:
        progress(Stage.WRITING, 0, 0)
        write_shared(bench.shuffled_lines(edited.sales), bench.names, draft)
        progress(Stage.CHECKING, 0, 0)
        read_back = read_shared(draft, bench.names)
        report = bench.assess(edited, read_back)
        require_sound(report, read_back, edited.sales, history.overlaps)
        records.add(bench.release(edited), draft, output.name)
    if method is SPLIT_OR_REMOVE and edited.sales.edit_count > len(history.edits.removed[0]):
        notes += (f"Chose --method {report.method}, {_WHY[report.method]}.",)
    return replace(report, notes=baskets.notes + notes + _unmatched(history.after, after))


def _unmatched(overlap: ReleaseOverlap | None, after: PathLike | None) -> tuple[str, ...]:
    if not overlap or not (dropped := len(overlap.release.baskets) - int(overlap.matched.sum())):
        return ()
    return (
        f"Found no match for {counted(dropped, 'basket')} of {after}. If any is still here, "
        "with an item renamed or ignored or a kept cell rewritten, its edits can show.",
    )


def _read(source: Source, keep: str | Iterable[str], progress: OnProgress) -> Baskets:
    progress(Stage.READING, 0, 0)
    if not keep:
        return as_baskets(source)
    return replace(as_file(source, "`keep`"), keep=keep).read()


def _check_target(output: Path, *inputs: object) -> None:
    paths = [Path(path) for path in inputs if isinstance(path, str | os.PathLike)]
    check_output(output, paths)
    if output.suffix.lower() != ".csv":
        raise InputError(f"The shared file is CSV, but {output} is not named so. End it with .csv.")
