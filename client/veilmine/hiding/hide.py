"""`hide`: write a sales file in which the secrets cannot be mined, and prove it on that file."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from veilmine.hiding.assessment import Snapshot, assess, require_sound
from veilmine.hiding.findings import Findings
from veilmine.hiding.methods import METHODS, Method, method_named
from veilmine.hiding.owner_key import KEY_FILE, OwnerKey
from veilmine.hiding.releases import RECORDS_FOLDER, Release, overlap_warnings
from veilmine.hiding.report import HidingReport
from veilmine.hiding.request import Request, Secrets
from veilmine.hiding.sales import Sales
from veilmine.hiding.shared_file import read_shared, write_shared
from veilmine.hiding.workbench import Workbench
from veilmine.phrasing import counted
from veilmine.reading.baskets import Baskets
from veilmine.reading.content import files_behind
from veilmine.reading.reader import Source, as_baskets, as_file, identified, with_options
from veilmine.thresholds import Share
from veilmine_common.errors import HidingError, InputError, LimitError, VeilmineError
from veilmine_common.files import PathLike, check_output, staged
from veilmine_common.miners.kernel import announcing_compilation
from veilmine_common.progress import OnProgress, Stage, ignore_progress
from veilmine_common.ragged import tally

Results = dict[str, HidingReport | VeilmineError]


def hide(
    source: Source,
    secrets: Secrets,
    output: PathLike,
    *,
    min_support: Share | None = None,
    min_count: int | None = None,
    min_confidence: Share | None = None,
    method: str = "best",
    margin: bool = True,
    keep: str | Iterable[str] = (),
    after: PathLike | None = None,
    spark: str | None = None,
    private_folder: PathLike | None = None,
    progress: OnProgress = ignore_progress,
    **reading: Any,
) -> HidingReport:
    """Write `output`, in which mining at these thresholds finds none of the secrets.

    `secrets` is a suggestion, a SECRETS file, or a list of mined rules, mined itemsets and
    texts such as "a, b", "a, b => c" and "item: a". With `margin`, each secret ends at a random
    70 to 95% of its threshold instead of just under it. `after` is an earlier shared file whose
    edits are to be repeated. `private_folder` holds the owner's key and the records of releases.
    Other keywords are those of `read_baskets`.
    """
    request = Request.parse(secrets, min_support, min_count, min_confidence, margin, private_folder)
    chosen, output = method_named(method), Path(output)
    source = identified(with_options(source, reading))
    _check_target(output, *files_behind(source.paths), secrets, after)
    is_first_use = not (request.private_folder / KEY_FILE).exists()
    with announcing_compilation(progress):
        if spark is None:
            baskets = _read(source, keep, progress)
            report = _hide_here(baskets, request, chosen, after, output, progress)
        elif method != "fsr" or keep or after:
            raise InputError("--spark runs only --method fsr, and takes no --keep or --after.")
        else:
            from veilmine.hiding.spark.method import hide_on_spark

            report = hide_on_spark(as_file(source, "Spark"), request, spark, output, progress)
    if not is_first_use:
        return report
    created = (
        f"Made your private key in {request.private_folder}. Back that folder up and share none "
        "of it: the same file again, and --after, both need it."
    )
    return replace(report, notes=(*report.notes, created))


def compare_methods(
    source: Source,
    secrets: Secrets,
    *,
    min_support: Share | None = None,
    min_count: int | None = None,
    min_confidence: Share | None = None,
    margin: bool = True,
    after: PathLike | None = None,
    private_folder: PathLike | None = None,
    progress: OnProgress = ignore_progress,
    **reading: Any,
) -> Results:
    """What `hide` would report with each method, or the error it would raise. Writes no sales."""
    request = Request.parse(secrets, min_support, min_count, min_confidence, margin, private_folder)
    results: Results = {}
    with announcing_compilation(progress):
        baskets = _read(with_options(source, reading), (), progress)
        bench = _workbench(baskets, request, after, progress)
        for name, method in METHODS.items():
            try:
                edited = bench.sanitised(method)
                results[name] = replace(_assess(bench, method, edited, edited), notes=baskets.notes)
            except (InputError, HidingError, LimitError) as error:
                results[name] = error
    return results


def _hide_here(
    baskets: Baskets,
    request: Request,
    method: Method,
    after: PathLike | None,
    output: Path,
    progress: OnProgress,
) -> HidingReport:
    bench = _workbench(baskets, request, after, progress)
    edited = bench.sanitised(method)
    records, notes = request.private_folder / RECORDS_FOLDER, baskets.notes
    with staged(output) as draft:
        progress(Stage.WRITING, 0, 0)
        write_shared(bench.shuffled_lines(edited), bench.names, draft)
        progress(Stage.CHECKING, 0, 0)
        read_back = read_shared(draft, bench.names)
        report = _assess(bench, method, edited, read_back)
        require_sound(report, read_back, edited)
        release = bench.release(edited)
        notes += overlap_warnings(records, draft, release.sketch, release, follows=bool(after))
        release.save(records, draft, f"An earlier {output.name}")
    if report.comparison and (dropped := report.comparison.dropped_baskets):
        notes += (
            f"Found no match for {counted(dropped, 'basket')} of {after}. If any is still here, "
            "with an item renamed or ignored or a kept cell rewritten, its edits can show.",
        )
    return replace(report, notes=notes)


def _workbench(
    baskets: Baskets, request: Request, after: PathLike | None, progress: OnProgress
) -> Workbench:
    targets = request.targets(baskets.items)
    earlier = after and Release.of_file(request.private_folder / RECORDS_FOLDER, Path(after))
    key = OwnerKey.load_or_create(request.private_folder)
    bench = Workbench(baskets, targets, key, request.margin, progress)
    if after and isinstance(earlier, Release):
        bench.follow(earlier, Path(after))
    # A result too large to check is refused before any work is spent on it.
    _ = bench.findings.rules
    return bench


def _assess(bench: Workbench, method: Method, edited: Sales, read_back: Sales) -> HidingReport:
    targets = bench.brief.targets
    before = Snapshot(bench.original, bench.findings)
    after = Snapshot(read_back, Findings.of(read_back, targets, bench.brief.on_progress))
    invented = tally(edited.purchases_not_in(bench.original)[1], len(bench.names))
    report = assess(method.name, before, after, invented, targets)
    return replace(report, comparison=bench.comparison(edited))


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
