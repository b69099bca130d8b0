"""What became of each secret and what hiding cost: the figures, and sentences about them.

The terminal and the page share the sentences.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from fractions import Fraction

import numpy as np

from veilmine.hiding.secret import Secret
from veilmine.phrasing import counted, percent
from veilmine_common.ragged import Ints

SUMMARY_VERSION = 1
# A recipient is taken to try so many pairs from the top of each list.
FIRST_PLACES = 10

# What a recipient does who uses each reader.
_SUSPECTING = {
    "mine": "ranks pairs as `mine` does, which favours those of large baskets",
    "evidence": "ranks pairs by their correlation",
    "excess": "looks for pairs that are too common",
    "gap": "looks for pairs that are too rare",
    "neighbours": "goes by what else the two sell with",
    "totals": "knows your true totals",
    "singles": "counts the baskets of one item",
}


@dataclass(frozen=True)
class Exposure:
    """Whether a miner finds a secret. `count` is of baskets, or of rules for a sensitive item."""

    found: bool
    count: int
    confidence: float | None = None


class Verdict(StrEnum):
    """How a secret's links stand to chance in the shared file."""

    HIDDEN = "hidden"
    # Chance explained them before any edit.
    CHANCE = "chance"
    # A given threshold took one under the range of chance.
    FORCED = "forced"
    # One was under that range in the sales themselves, and no other stood out.
    RARE = "rare"
    # No file is kept with either of these.
    EXCESS = "excess"
    GAP = "gap"


@dataclass(frozen=True)
class Sighting:
    """What a recipient sees of a secret at any threshold, with its most telling link's counts."""

    verdict: Verdict
    products: tuple[str, str]
    count_before: int
    count: int
    # The counts that chance explains in the shared file.
    least: int
    most: int
    # For each reader, the best place of any of the secret's edited links among all pairs.
    places: dict[str, int]
    # The products that stand out beside both ends of such a link, the strongest first.
    bridges: tuple[str, ...]
    # Whether such a link stands out again for a recipient who drops all baskets of one item.
    stands_out_without_singles: bool

    @property
    def suspecting_readers(self) -> list[str]:
        return [reader for reader, place in self.places.items() if place <= FIRST_PLACES]


@dataclass(frozen=True)
class Outcome:
    """One secret, before and after hiding."""

    secret: Secret
    before: Exposure
    after: Exposure
    # None for the methods that hide only at the thresholds.
    sighting: Sighting | None = None


@dataclass(frozen=True)
class Change:
    """A lost pattern or a ghost. A side is None where its items are not frequent together."""

    pattern: str
    before: Exposure | None
    after: Exposure | None


@dataclass(frozen=True)
class SideEffects:
    """The counts of patterns that are not secret: those mined before, those gone, those new."""

    before: int
    lost: int
    ghosts: int


@dataclass(frozen=True)
class ReleaseComparison:
    """How a release stands to the earlier ones that it follows."""

    shared_baskets: int
    new_baskets: int
    dropped_baskets: int
    repeated_edits: int
    # New edits in the shared baskets, by product. Comparing the two files shows these.
    visible_edits: dict[str, int]
    # The name and date of each, by its id.
    releases: dict[str, str]


@dataclass(frozen=True)
class HidingSummary:
    """The result of hiding with one method. `veilmine.HidingReport` adds its page."""

    method: str
    outcomes: list[Outcome]
    baskets: int
    # What the support threshold comes to in the shared file.
    min_count: int
    min_confidence: Fraction | None
    # Whether no secret is minable at those. If not, they were chosen only to count the cost.
    thresholds_bind: bool
    purchases_before: int
    removed: dict[str, int]
    # To baskets of their own.
    moved: dict[str, int]
    invented: dict[str, int]
    itemsets: SideEffects
    # None without a confidence.
    rules: SideEffects | None
    # All frequent itemsets, secret or not.
    frequent_before: int
    frequent_after: int
    comparison: ReleaseComparison | None = None
    # How the file was read, and what the owner should know.
    notes: tuple[str, ...] = field(default=())
    # Before hiding, the baskets with each product that was edited.
    bought: dict[str, int] = field(default_factory=dict, repr=False)
    # For "itemsets" and for "rules": the commonest of the lost, then of the ghosts.
    changes: dict[str, list[Change]] = field(default_factory=dict, repr=False, compare=False)

    @property
    def hides_links(self) -> bool:
        return any(outcome.sighting for outcome in self.outcomes)

    @property
    def hiding_failures(self) -> int:
        return sum(outcome.after.found for outcome in self.outcomes)

    @property
    def hiding_ratio(self) -> float:
        """The frequent itemsets after hiding, over those before."""
        return self.frequent_after / self.frequent_before if self.frequent_before else 1.0

    @property
    def misses_cost(self) -> int:
        """The frequent itemsets before hiding, less those after."""
        return self.frequent_before - self.frequent_after

    def as_dict(self) -> dict[str, object]:
        """The summary in plain values, as `--json` prints it."""
        summary = asdict(self)
        for outcome, entry in zip(self.outcomes, summary["outcomes"], strict=True):
            entry["secret"] = str(outcome.secret)
        del summary["bought"], summary["changes"]
        confidence = self.min_confidence
        return {
            "format_version": SUMMARY_VERSION,
            **summary,
            "min_confidence": None if confidence is None else float(confidence),
            "notes": list(self.notes),
            "hiding_failures": self.hiding_failures,
            "hiding_ratio": self.hiding_ratio,
            "misses_cost": self.misses_cost,
        }


_RESULTS = {
    Verdict.HIDDEN: "hidden",
    Verdict.CHANCE: "chance already explains it",
    Verdict.FORCED: "hidden, but rarer than chance",
    Verdict.RARE: "already rarer than chance",
}


def by_name(counts: Ints, names: Sequence[str]) -> dict[str, int]:
    """Each item's count under its name, the greatest first, and none that is zero."""
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return {names[item]: int(counts[item]) for item in order}


def result_of(outcome: Outcome) -> str:
    """What became of a secret, in a few words."""
    if outcome.after.found:
        return "still found"
    sighting = outcome.sighting
    if sighting and (sighting.verdict == Verdict.FORCED or not outcome.before.found):
        return _RESULTS[sighting.verdict]
    return "hidden" if outcome.before.found else "was not minable"


def what_is_seen(sighting: Sighting) -> str:
    """Two sentences that set a link's count beside chance."""
    together = f"{' and '.join(sighting.products)} share {counted(sighting.count, 'basket')}"
    change = f", down from {sighting.count_before:,}" * (sighting.count < sighting.count_before)
    return f"{together}{change}. Chance would give {sighting.least:,} to {sighting.most:,}."


def clues_to(sighting: Sighting) -> list[str]:
    """What may still lead a recipient to the secret."""
    clues = []
    if sighting.verdict == Verdict.FORCED:
        clues.append("Your thresholds force it under that, and the gap can give it away.")
    if sighting.verdict == Verdict.RARE:
        clues.append("That gap is in your own sales. There is no pairing to hide.")
    if bridges := sighting.bridges:
        verb = "sells" if len(bridges) == 1 else "sell"
        clues.append(f"{', '.join(bridges)} still {verb} with both, which hints at it.")
    if sighting.stands_out_without_singles:
        clues.append("It is too common again if the baskets of one item are dropped.")
    if readers := sighting.suspecting_readers:
        who = ", or who ".join(_SUSPECTING[reader] for reader in readers)
        clues.append(f"It is among the first {FIRST_PLACES} guesses of a recipient who {who}.")
    return clues


def thresholds_of(report: HidingSummary) -> str:
    """The thresholds in words."""
    confidence = report.min_confidence
    also = "" if confidence is None else f" and {percent(confidence)} confidence"
    return counted(report.min_count, "basket") + also


def promise_of(report: HidingSummary) -> list[str]:
    """The sentences that say what the shared file guarantees."""
    thresholds = thresholds_of(report)
    if not report.hides_links:
        return [
            f"Hiding holds only at {thresholds}, or stricter.",
            "Mining with lower thresholds can find the secrets.",
        ]
    promise = ["At no threshold do a secret's products sell together more than chance explains."]
    if report.thresholds_bind:
        promise.append(f"At {thresholds}, or stricter, no secret can be mined at all.")
    if any(each.sighting and each.sighting.verdict == Verdict.FORCED for each in report.outcomes):
        promise.append("The thresholds force some secrets under chance. Without them, none is.")
    return promise
