"""What became of each secret, and what hiding cost, measured on the file that was written."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from veilmine.hiding.findings import Findings
from veilmine.hiding.sales import Sales
from veilmine.hiding.secret import Secret
from veilmine.hiding.targets import Targets
from veilmine.randomness import secret_words
from veilmine.reading.baskets import Baskets
from veilmine_common.miners.kernel import Words
from veilmine_common.patterns import ANTECEDENT, WHOLE


@dataclass(frozen=True)
class Exposure:
    """Whether a miner finds a secret. `count` is of baskets, or of rules for a sensitive item."""

    found: bool
    count: int
    confidence: float | None = None


@dataclass(frozen=True)
class Outcome:
    secret: Secret
    before: Exposure
    after: Exposure


@dataclass(frozen=True)
class SideEffects:
    """Among the patterns that are not secret: those mined before, those gone, and those new."""

    before: int
    lost: int
    ghosts: int


@dataclass(frozen=True)
class HidingReport:
    outcomes: list[Outcome]
    baskets: int
    # What the support threshold comes to in the shared file.
    min_count: int
    min_confidence: Fraction | None
    purchases_before: int
    removed: dict[str, int]
    itemsets: SideEffects
    # None without a confidence.
    rules: SideEffects | None
    # How the file was read, and what was left out.
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Snapshot:
    sales: Sales
    findings: Findings


def compare(before: Snapshot, after: Snapshot, targets: Targets, source: Baskets) -> HidingReport:
    names = source.items
    secrets = [*targets.patterns.values(), *targets.items.values()]
    outcomes = zip(secrets, _exposures(before, targets), _exposures(after, targets), strict=True)
    removed = before.sales.item_counts() - after.sales.item_counts()
    most_removed_first = np.argsort(-removed, kind="stable")[: np.count_nonzero(removed)]

    # The two trees number their rows differently, so sums of random words name the patterns.
    words = secret_words(2 * len(names)).reshape(2, -1)
    both = (before.findings, after.findings)
    itemsets = _side_effects(*(found.sums(words[0])[found.keepable()] for found in both))
    rules = _side_effects(*(_other_rules(found, targets, words) for found in both))
    return HidingReport(
        outcomes=[Outcome(*outcome) for outcome in outcomes],
        baskets=len(after.sales),
        min_count=after.findings.min_count,
        min_confidence=targets.min_confidence,
        purchases_before=int(before.sales.item_counts().sum()),
        removed={names[item]: int(removed[item]) for item in most_removed_first},
        itemsets=itemsets,
        rules=None if targets.min_confidence is None else rules,
        notes=source.notes,
    )


def _exposures(snapshot: Snapshot, targets: Targets) -> list[Exposure]:
    exposures = []
    baskets = len(snapshot.sales)
    for pattern in targets.patterns:
        count, antecedent_count = snapshot.sales.counts(pattern)
        confidence = count / antecedent_count if antecedent_count else None
        found = targets.exposes(count, antecedent_count, baskets)
        exposures.append(Exposure(found, count, confidence))
    for item in targets.items:
        rule_count = int(snapshot.findings.rules_with(frozenset({item})).sum())
        exposures.append(Exposure(rule_count > 0, rule_count))
    return exposures


def _other_rules(findings: Findings, targets: Targets, words: Words) -> Words:
    whole, antecedent = findings.rules[:, WHOLE], findings.rules[:, ANTECEDENT]
    keys: Words = findings.sums(words[0])[whole] + findings.sums(words[1])[antecedent]
    secret_keys = [
        np.concatenate((words[0, list(pattern.whole)], words[1, list(pattern.antecedent)])).sum()
        for pattern in targets.patterns
    ]
    is_secret = np.isin(keys, np.array(secret_keys, dtype=np.uint64))
    is_secret |= findings.rules_with(frozenset(targets.items)) | ~findings.keepable()[whole]
    return keys[~is_secret]


def _side_effects(before: Words, after: Words) -> SideEffects:
    kept = len(np.intersect1d(before, after, assume_unique=True))
    return SideEffects(len(before), len(before) - kept, len(after) - kept)
