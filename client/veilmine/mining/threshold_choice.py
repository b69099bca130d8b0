"""Choosing thresholds: those nearest to 1% and 50% that give a list worth reading.

They are tried on a sample, which is counted with numpy, since loading the miner would take longer.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product

import numpy as np
from numpy.typing import NDArray

from veilmine.parameters import parameters
from veilmine.phrasing import percent
from veilmine.protocol.lattice import Lattice, Level
from veilmine.rules.evidence import least_log_ratios
from veilmine.rules.tables import RuleTable
from veilmine.sales.baskets import Baskets
from veilmine.thresholds import USUAL_CONFIDENCE, USUAL_SUPPORT, Support
from veilmine_common.patterns import WHOLE
from veilmine_common.ragged import Ints, Ragged, tally

# Past this many baskets, an even sample stands in for them.
MOST_BASKETS = 2**16
# The work is in the square of this.
_MOST_ITEMS = 1000
_WORDS_AT_ONCE = 2**16

_Bitmaps = NDArray[np.uint64]

# A list is readable up to this many rules, and worth it from this many well-founded itemsets.
MOST_RULES = 1000
ENOUGH_FINDINGS = 20
_MOST_ITEMSETS = 2000
# A p-value of about 0.0002.
_WELL_FOUNDED = 6.0
# Under the usual share, rules on fewer baskets than this are mostly luck.
_FEWEST_BASKETS = 5

# None is above the usual, so that `suggest` always finds the rules that it needs.
_CONFIDENCES = [Fraction(each, 100) for each in (50, 40, 30, 20, 10)]
# The supports to try in percent, from the usual one outwards.
_UPWARDS = "1 1.5 2 3 4 5 7 10 15 20 25 30 35 40 45 50 60 70 80 85 90 95 97 98 99 100"
_DOWNWARDS = "0.7 0.5 0.3 0.2 0.15 0.1 0.07 0.05 0.03 0.02 0.01"


@dataclass(frozen=True)
class ThresholdChoice:
    """Thresholds that could be used, with what the sample leads one to expect of them."""

    support: Support
    confidence: Fraction
    max_length: int | None
    # What is expected of it: itemsets with a well-founded rule, and whether there is any rule.
    findings: int = 0
    has_rules: bool = False
    # Whether a lower support would have been tried, but for a remote provider.
    is_held_back: bool = False

    def merit(self) -> tuple[int, bool]:
        """The key by which choices are compared. Findings beyond enough add nothing."""
        return min(self.findings, ENOUGH_FINDINGS), self.has_rules

    def notes(
        self, baskets: int, given_confidence: Fraction | None, given_length: int | None
    ) -> tuple[str, ...]:
        """What was chosen, as the parameters that repeat it."""
        count, share = self.support.min_count(baskets), self.support.share
        is_share = count == Support(share).min_count(baskets)
        values: dict[str, object] = (
            {"min_support": percent(share)} if is_share else {"min_count": count}
        )
        if given_confidence is None:
            values["min_confidence"] = percent(self.confidence)
        if self.max_length != given_length:
            values["max_length"] = self.max_length
        chosen = f"Chose {parameters(**values)}."
        held_back = "A lower `min_support=` may find more, but would show the provider more."
        return (chosen, held_back) if self.is_held_back else (chosen,)


@dataclass(frozen=True, eq=False)
class SampleCounts:
    """A sample's commonest itemsets, with their counts."""

    # Holds every itemset that is in `least` baskets or more.
    lattice: Lattice
    least: int
    # The item that each number in the lattice stands for.
    items: Ints


def choose(
    baskets: Baskets, confidence: Fraction | None, max_length: int | None, *, is_remote: bool
) -> ThresholdChoice:
    """The best thresholds for these baskets. One that is given is never loosened.

    For a remote provider the support is at least the usual 1%. A lower one would show it rarer
    items, or cost more blind rounds, and that is for the owner to decide.
    """
    usual = ThresholdChoice(
        USUAL_SUPPORT, USUAL_CONFIDENCE if confidence is None else confidence, max_length
    )
    if max_length == 1 or not len(baskets.contents.values):
        return usual
    sample = sample_of(baskets.contents)
    confidences = _CONFIDENCES if confidence is None else [confidence]

    def best_of(shares: list[Fraction], length: int | None) -> list[ThresholdChoice]:
        readable = _readable(sample, baskets.items, shares, confidences, length)
        # Of equals the first stays first, which is the nearest to the usual.
        return sorted(readable, key=ThresholdChoice.merit, reverse=True)[:1]

    higher = _shares(_UPWARDS)
    lower = [share for share in _shares(_DOWNWARDS) if share * len(baskets) > _FEWEST_BASKETS - 1]
    best = best_of(higher, max_length)
    if best and best[0].findings >= ENOUGH_FINDINGS:
        return best[0]
    if not best or best[0].support != USUAL_SUPPORT:
        # Items that nearly always sell together make too many long rules at any useful support.
        best += best_of(higher, 2)
    elif lower and is_remote:
        return replace(best[0], is_held_back=True)
    elif lower:
        best += best_of(lower, max_length)
    return max(best, key=ThresholdChoice.merit, default=replace(usual, max_length=2))


def sample_of(contents: Ragged) -> Ragged:
    """Every so-many-th basket in an order of their contents, so the rows' order does not matter."""
    if len(contents) <= MOST_BASKETS:
        return contents
    words = np.random.default_rng(0).integers(
        2**64, size=contents.values.max() + 1, dtype=np.uint64
    )
    keys = []
    for _, block in contents.blocks():
        running = np.append(np.uint64(0), words[block.values].cumsum())
        keys.append(np.diff(running[block.starts]))
    places = (2 * np.arange(MOST_BASKETS) + 1) * len(contents) // (2 * MOST_BASKETS)
    return contents.reordered(np.argsort(np.concatenate(keys))[places])


def sample_counts(contents: Ragged, least: int, room: int, max_length: int | None) -> SampleCounts:
    """The itemsets in `least` baskets or more, or in as many as leave `room` longer itemsets."""
    counts = tally(contents.values, int(contents.values.max(initial=0)) + 1)
    least = _raised(least, counts, _MOST_ITEMS)
    items = np.flatnonzero(counts >= least)
    bitmaps, lattice = _bitmaps(contents, items, len(counts)), Lattice()
    lattice.add(Level.of_single(np.arange(len(items))), counts[items])
    while len(lattice.levels[-1]) > 1 and len(lattice.levels) != max_length:
        if len(lattice.levels) == 1:
            level, found = _pairs(bitmaps, lattice.levels[0], least, room)
        else:
            level = lattice.levels[-1].candidates()
            found = _counted(bitmaps, level.items)
        lattice.add(level, found)
        least = _raised(least, np.concatenate(lattice.counts[1:]), room)
        lattice = _from_count(lattice, least)
    return SampleCounts(lattice, least, items)


def _shares(percents: str) -> list[Fraction]:
    return [Fraction(number) / 100 for number in percents.split()]


def _readable(
    sample: Ragged,
    names: tuple[str, ...],
    shares: list[Fraction],
    confidences: list[Fraction],
    max_length: int | None,
) -> Iterator[ThresholdChoice]:
    """Each pair of a share and a confidence that gives few enough rules to read."""
    supports = [replace(USUAL_SUPPORT, share=share) for share in shares]
    counts = [support.min_count(len(sample)) for support in supports]
    common = sample_counts(sample, min(counts), _MOST_ITEMSETS, max_length)
    itemsets = common.lattice.itemsets(common.items, names)
    rules = RuleTable(itemsets, common.lattice.rules(min(confidences)), len(sample))
    both, left, _ = rules.counts()
    is_founded = least_log_ratios(rules, _WELL_FOUNDED) > _WELL_FOUNDED
    for (support, count), confidence in product(zip(supports, counts, strict=True), confidences):
        kept = (both >= count) & (both * confidence.denominator >= left * confidence.numerator)
        if count >= common.least and kept.sum() <= MOST_RULES:
            findings = len(set(rules.parts[kept & is_founded, WHOLE].tolist()))
            yield ThresholdChoice(support, confidence, max_length, findings, bool(kept.any()))


def _raised(least: int, counts: Ints, room: int) -> int:
    """The lowest count from `least` up that at most `room` of these counts reach."""
    return least if len(counts) <= room else max(least, int(np.sort(counts)[-room - 1]) + 1)


def _from_count(lattice: Lattice, least: int) -> Lattice:
    """The lattice without its rarer itemsets. Single items all stay, to keep their numbers."""
    kept_lattice = Lattice(lattice.levels[:1], lattice.counts[:1])
    new_positions = np.arange(len(lattice.levels[0]))
    for level, counts in zip(lattice.levels[1:], lattice.counts[1:], strict=True):
        kept = counts >= least
        kept_lattice.add(Level(level.items[kept], new_positions[level.without[kept]]), counts[kept])
        new_positions = kept.cumsum() - 1
    return kept_lattice


def _bitmaps(contents: Ragged, items: Ints, item_count: int) -> _Bitmaps:
    row_of_item = np.full(item_count, -1)
    row_of_item[items] = np.arange(len(items))
    rows = row_of_item[contents.values]
    baskets = contents.row_of_each_value()[rows >= 0].astype(np.uint64)
    width = len(contents) // 64 + 1
    bitmaps = np.zeros(len(items) * width, dtype=np.uint64)
    # No bit comes twice, so adding sets it, and numpy has a fast path for adding only.
    np.add.at(bitmaps, rows[rows >= 0] * width + (baskets >> 6).astype(int), 1 << (baskets & 63))
    return bitmaps.reshape(len(items), width)


def _pairs(bitmaps: _Bitmaps, singles: Level, least: int, room: int) -> tuple[Level, Ints]:
    counts = np.zeros((len(bitmaps), len(bitmaps)), dtype=np.int32)
    for item, bitmap in enumerate(bitmaps):
        words = np.flatnonzero(bitmap)
        # A rare item leaves most words empty, and those need no look.
        columns = words if 3 * len(words) < len(bitmap) else slice(None)
        common = np.bitwise_count(bitmaps[item + 1 :, columns] & bitmap[columns])
        counts[item, item + 1 :] = common.sum(axis=1, dtype=np.int32)
    # One more than there is room for, so that the caller sees how far to raise the count.
    first, second = np.nonzero(counts >= max(least, _raised(least, counts.ravel(), room) - 1))
    return singles.extended(first, second), counts[first, second]


def _counted(bitmaps: _Bitmaps, itemsets: Ints) -> Ints:
    counts = np.zeros(len(itemsets), dtype=np.int64)
    step = _WORDS_AT_ONCE // bitmaps.shape[1]
    for start in range(0, len(itemsets), step):
        first, *others = itemsets[start : start + step].T
        common = bitmaps[first]
        for column in others:
            common &= bitmaps[column]
        counts[start : start + step] = np.bitwise_count(common).sum(axis=1, dtype=np.int32)
    return counts
