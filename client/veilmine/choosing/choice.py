"""The thresholds nearest to 1% and 50% that give a list worth reading."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from veilmine.choosing.census import sample_of, take_census
from veilmine.reading.baskets import Baskets
from veilmine.rules.evidence import surprises
from veilmine.rules.tables import RuleTable
from veilmine.thresholds import USUAL_CONFIDENCE, USUAL_SUPPORT, Support
from veilmine_common.patterns import WHOLE
from veilmine_common.ragged import Ragged

# A list is readable up to this many rules, and worth it from this many well-founded itemsets.
MOST_RULES = 1000
ENOUGH_FINDINGS = 20
_MOST_ITEMSETS = 2000
# A p-value of about 0.0002.
_WELL_FOUNDED = 6.0
# Under the usual share, rules on fewer baskets than this are mostly luck.
_FEWEST_BASKETS = 5


def _percents(numbers: str) -> list[Fraction]:
    return [Fraction(number) / 100 for number in numbers.split()]


# None is above the usual, so that `suggest` always finds the rules that it needs.
_CONFIDENCES = _percents("50 40 30 20 10")
_UPWARDS = _percents("1 1.5 2 3 4 5 7 10 15 20 25 30 35 40 45 50 60 70 80 85 90 95 97 98 99 100")
_DOWNWARDS = _percents("0.7 0.5 0.3 0.2 0.15 0.1 0.07 0.05 0.03 0.02 0.01")


@dataclass(frozen=True)
class Choice:
    support: Support
    confidence: Fraction | None
    max_length: int | None
    # What is expected of it: itemsets with a well-founded rule, and whether there is any rule.
    findings: int = 0
    has_rules: bool = False

    def merit(self) -> tuple[int, bool]:
        return min(self.findings, ENOUGH_FINDINGS), self.has_rules


def choose(
    baskets: Baskets,
    confidence: Fraction | None,
    max_length: int | None,
    *,
    with_confidence: bool,
    may_go_lower: bool,
) -> Choice:
    """`confidence` stays, unless it is to be chosen too. Without one, only itemsets are wanted.

    Unless it `may_go_lower`, the support is at least the usual 1%.
    """
    usual = Choice(USUAL_SUPPORT, confidence, max_length)
    if max_length == 1 or not len(baskets.contents.values):
        return usual
    search = _Search(baskets, sample_of(baskets.contents), confidence, with_confidence)
    best = search.best(_UPWARDS, max_length)
    is_crowded = best is None or best.support != USUAL_SUPPORT
    if best is None or (is_crowded and not best.findings):
        # Items that always sell together make too many long rules at any support.
        best = _better(best, search.best(_UPWARDS, 2))
    if may_go_lower and best and not is_crowded and best.findings < ENOUGH_FINDINGS:
        shares = [share for share in _DOWNWARDS if share * len(baskets) > _FEWEST_BASKETS - 1]
        best = _better(best, search.best(shares, max_length))
    return best or replace(usual, max_length=2)


def _better(first: Choice | None, second: Choice | None) -> Choice | None:
    return max(filter(None, (first, second)), key=Choice.merit, default=None)


@dataclass(frozen=True)
class _Search:
    baskets: Baskets
    sample: Ragged
    confidence: Fraction | None
    with_confidence: bool

    def best(self, shares: list[Fraction], max_length: int | None) -> Choice | None:
        """The first of the greatest merit; None if every one gives too many rules."""
        return max(self._readable(shares, max_length), key=Choice.merit, default=None)

    def _readable(self, shares: list[Fraction], max_length: int | None) -> Iterator[Choice]:
        if not shares:
            return
        size = len(self.sample)
        supports = [replace(USUAL_SUPPORT, share=share) for share in shares]
        lowest = min(support.min_count(size) for support in supports)
        census = take_census(self.sample, lowest, _MOST_ITEMSETS, max_length)
        confidences = _CONFIDENCES if self.with_confidence else [self.confidence or USUAL_CONFIDENCE]
        itemsets = census.lattice.itemsets(census.items, self.baskets.items)
        rules = RuleTable(itemsets, census.lattice.rules(min(confidences)), size)
        both, left, _ = rules.counts()
        is_founded = surprises(rules, _WELL_FOUNDED) > _WELL_FOUNDED
        for support in supports:
            if support.min_count(size) < census.least:
                continue
            for confidence in confidences:
                kept = both >= support.min_count(size)
                kept &= both * confidence.denominator >= left * confidence.numerator
                if kept.sum() <= MOST_RULES:
                    findings = len(np.unique(rules.parts[kept & is_founded, WHOLE]))
                    wanted = confidence if self.with_confidence else self.confidence
                    yield Choice(support, wanted, max_length, findings, bool(kept.any()))
