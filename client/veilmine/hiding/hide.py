"""`hide`: write a sales file in which the secrets cannot be mined, and prove it on that file."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from veilmine.hiding.findings import Findings
from veilmine.hiding.greedy import sanitise
from veilmine.hiding.report import HidingReport, Snapshot, compare
from veilmine.hiding.sales import Sales
from veilmine.hiding.secret import (
    Secret,
    SensitiveItemset,
    SensitiveRule,
    parse_secret,
    read_secrets,
)
from veilmine.hiding.shared_file import read_shared, write_shared
from veilmine.hiding.suggest import Suggestion
from veilmine.hiding.targets import Targets
from veilmine.reading.reader import Source, as_baskets
from veilmine.rules.rule import Itemset, Rule
from veilmine.thresholds import Share, Support, parse_confidence
from veilmine_common.errors import HidingError, InputError
from veilmine_common.files import PathLike, check_output, staged
from veilmine_common.miners.kernel import announcing_compilation
from veilmine_common.progress import OnProgress, Stage, ignore_progress


def hide(
    source: Source,
    secrets: Suggestion | PathLike | Iterable[Secret | Rule | Itemset | str],
    output: PathLike,
    *,
    min_support: Share | None = None,
    min_count: int | None = None,
    min_confidence: Share | None = None,
    margin: bool = True,
    progress: OnProgress = ignore_progress,
) -> HidingReport:
    """Write `output`, in which mining at these thresholds finds none of the secrets.

    `secrets` is a suggestion, a SECRETS file, or a list of mined rules, mined itemsets and
    texts such as "a, b", "a, b => c" and "item: a". With `margin`, each secret ends at a random
    70 to 95% of its threshold instead of just under it.
    """
    support = Support.parse(min_support, min_count)
    if support is None:
        raise InputError(
            "Hiding needs the threshold to hide under. Give --min-support or --min-count."
        )
    if support.share == 1 and "%" not in str(min_support):
        # Taken as 100% when 1% was meant, it would hide nothing and report success.
        raise InputError("--min-support 1 is ambiguous. Write 1% or 100%, or use --min-count 1.")
    if not isinstance(margin, bool):
        raise InputError(f"margin={margin!r} is not usable. Give True or False.")
    confidence = None if min_confidence is None else parse_confidence(min_confidence)
    wanted = _as_secrets(secrets)
    progress(Stage.READING, 0, 0)
    baskets = as_baskets(source)
    output = Path(output)
    inputs = [Path(path) for path in (baskets.path, secrets) if isinstance(path, str | os.PathLike)]
    check_output(output, inputs)
    if output.suffix.lower() != ".csv":
        raise InputError(f"The shared file is CSV, but {output} is not named so. End it with .csv.")
    names = baskets.items
    targets = Targets.resolve(wanted, names, support, confidence)

    with announcing_compilation(progress):
        original, edited = (Sales(baskets.contents, len(names)) for _ in range(2))
        before = Snapshot(original, Findings(original, targets, progress))
        sanitise(edited, before.findings, targets, margin, progress)
        if not len(edited):
            raise HidingError("Hiding this would remove every purchase. Raise the threshold.")
        with staged(output) as draft:
            progress(Stage.WRITING, 0, 0)
            write_shared(edited, names, draft)
            progress(Stage.CHECKING, 0, 0)
            shared = read_shared(draft, names)
            after = Snapshot(shared, Findings(shared, targets, progress))
            report = compare(before, after, targets, baskets)
            _check(report, shared, edited)
    return report


def _check(report: HidingReport, shared: Sales, edited: Sales) -> None:
    advice = "so no file was kept. This is a fault in Veilmine or the disk; please report it."
    for outcome in report.outcomes:
        if outcome.after.found:
            raise HidingError(f"`{outcome.secret}` can still be mined from the output, {advice}")
    if len(shared) != len(edited) or not np.array_equal(shared.item_counts(), edited.item_counts()):
        raise HidingError(f"The output did not read back as it was written, {advice}")


def _as_secrets(
    secrets: Suggestion | PathLike | Iterable[Secret | Rule | Itemset | str],
) -> list[Secret]:
    if isinstance(secrets, Suggestion):
        return list(secrets.secrets)
    if isinstance(secrets, str | os.PathLike):
        return read_secrets(secrets)
    return [_as_secret(each) for each in (secrets if isinstance(secrets, Iterable) else [secrets])]


def _as_secret(secret: Secret | Rule | Itemset | str) -> Secret:
    if isinstance(secret, str):
        return parse_secret(secret)
    if isinstance(secret, Rule):
        return SensitiveRule(secret.antecedents, secret.consequents)
    if isinstance(secret, Itemset):
        return SensitiveItemset(secret.items)
    if not isinstance(secret, Secret):
        raise InputError(f"{secret!r} is not a secret. Write it like 'a, b' or 'a, b => c'.")
    return secret
