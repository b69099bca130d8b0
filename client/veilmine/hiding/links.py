"""Secrets as links between two products, and how each link's count stands to chance.

Chance is how often products would sell together if only baskets' sizes and products' totals were
real. That is not a lift of 1: large baskets hold a bit of everything, and a basket of one holds no
pair. The model is Rasch's, in which a basket holds a product with odds that are a factor for its
size times a factor for the product's total. It approximates swap randomisation.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from veilmine.hiding.editable_sales import EditableSales
from veilmine.hiding.secret import Secret
from veilmine.hiding.targets import Items, Link, Targets
from veilmine_common.miners.kernel import kernel, prefetch
from veilmine_common.ragged import Floats, Ints, Mask

# In standard deviations of the count that chance gives, here called deviations.
# A count further from its expectation than this stands out.
WIDEST = 3.0
# A count up to here is left as it is, and no thinning stops higher.
EXPLAINED = 2.0

# For fitting the model.
_MOST_STEPS = 150
_TOLERANCE = 1e-5
_LEAST_EXPECTED = 1e-6
_LEAST_ROOM = 1e-3
# Where baskets hold every product, the factors would grow without end.
_MOST_FACTOR = 1e9
# For products in nearly every basket, where the model's own error outweighs the sampling error.
_LEAST_DISPERSION = 0.1

# In deviations. Every product is tried as a context, so the usual three would pass too many.
_CONTEXT_EXCESS = 4.0
# Contexts overlap, so thinning in the strongest settles most others. A later search finds the rest.
_CONTEXTS_PER_LINK, _MOST_CONTEXTS = 2, 100
_TALLIES_REMEMBERED = 1024
# Removing shows every edited product to whoever knows the totals, so splitting may show a few.
_MOST_MARKED = 0.25


class Chance:
    """The model of chance, fitted to the baskets' sizes and to each item's number of baskets."""

    def __init__(self, lengths: Ints, totals: Ints) -> None:
        baskets_of_size = np.bincount(lengths)
        sizes = np.flatnonzero(baskets_of_size[1:]) + 1
        self._baskets = baskets_of_size[sizes].astype(np.float64)
        # Products with equal totals share a factor.
        levels, self._level_of_item, products = np.unique(
            totals, return_inverse=True, return_counts=True
        )
        self.totals, self.baskets = totals, max(int(self._baskets.sum()), 1)

        scale = max(float(sizes @ self._baskets), 1) ** 0.5
        of_size, of_level = sizes / scale, levels / scale
        sold = products * (levels > 0)
        for _ in range(_MOST_STEPS):
            of_size = of_size.clip(max=_MOST_FACTOR) * _correction(
                sizes, _holds(of_size, of_level) @ sold, sold.sum()
            )
            change = _correction(levels, self._baskets @ _holds(of_size, of_level), self.baskets)
            of_level = (of_level * change).clip(max=_MOST_FACTOR)
            if np.allclose(change[levels > 0], 1, rtol=_TOLERANCE, atol=0):
                break
        self._holds = _holds(of_size, of_level)
        self._variances = self._holds * (1 - self._holds)
        self._size_variances = np.maximum(self._variances @ products, _LEAST_EXPECTED)
        self._singles = self._baskets * (sizes == 1)

    @classmethod
    def of(cls, sales: EditableSales) -> Self:
        return cls(sales.lengths, sales.item_counts())

    @classmethod
    def without_singles(cls, sales: EditableSales) -> Self:
        """Chance as a recipient fits it who suspects edits, and drops the baskets of one item."""
        return cls(sales.lengths * (sales.lengths > 1), sales.item_counts() - sales.singles())

    def together(self, one: Ints, other: Ints) -> Floats:
        """The expected baskets with both items. The two arrays are broadcast."""
        (left, rows), (right, columns) = (
            np.unique(self._level_of_item[items], return_inverse=True) for items in (one, other)
        )
        both = (self._holds[:, left].T * self._baskets) @ self._holds[:, right]
        # A basket's size is exact, so two products compete for its places.
        weights = self._baskets / self._size_variances
        both -= (self._variances[:, left].T * weights) @ self._variances[:, right]
        expected: Floats = np.maximum(both[rows, columns], _LEAST_EXPECTED)
        return expected

    def alone(self, items: Ints) -> Floats:
        """The expected baskets that hold nothing but each item."""
        expected: Floats = self._singles @ self._holds[:, self._level_of_item[items]]
        return np.maximum(expected, _LEAST_EXPECTED)

    def lift(self, one: Ints, other: Ints) -> Floats:
        """The lift that chance alone gives each pair."""
        plain = np.maximum(self.totals[one].astype(np.float64) * self.totals[other], 1)
        lifts: Floats = self.together(one, other) * self.baskets / plain
        return lifts

    def expectation(self, one: Ints, other: Ints) -> "Expectation":
        """The counts that chance gives to each pair. The two arrays are broadcast."""
        shares = (self.totals[items] / self.baskets for items in (one, other))
        return Expectation.of(self.together(one, other), *shares)


@dataclass(frozen=True, eq=False)
class Expectation:
    """The counts that chance gives to some pairs."""

    mean: Floats
    # The standard deviation, as a share of a Poisson count's. Popular products have less.
    dispersion: Floats

    @classmethod
    def of(cls, mean: Floats, one_share: Floats, other_share: Floats) -> Self:
        """The expectation with these means, for products that are in these shares of baskets."""
        return cls(
            mean, np.maximum(np.sqrt((1 - one_share) * (1 - other_share)), _LEAST_DISPERSION)
        )

    @classmethod
    def within(cls, one: Ints | Floats, other: Ints | Floats, baskets: Ints, lift: Floats) -> Self:
        """The expectation among some `baskets`, of which so many hold each product.

        `lift` is the lift that chance gives the pair.
        """
        one_share, other_share = (each / np.maximum(baskets, 1) for each in (one, other))
        mean = np.minimum(one * other_share * np.maximum(lift, 1), np.minimum(one, other))
        return cls.of(np.maximum(mean, _LEAST_EXPECTED), one_share, other_share)

    def deviations(self, counts: ArrayLike) -> Floats:
        """How far each count is from its mean, in deviations."""
        return anscombe(counts, self.mean) / self.dispersion

    def most(self, deviations: ArrayLike) -> Ints:
        """The highest count within so many deviations.

        Anscombe's transform is too lenient here: it would pass two baskets where 0.01 are expected.
        """
        spread = np.multiply(deviations, self.dispersion * np.sqrt(self.mean))
        return np.array(np.ceil(self.mean + spread - 0.1), dtype=np.int64).clip(0)

    def least(self, deviations: ArrayLike) -> Ints:
        """The lowest count within so many deviations."""
        root = np.sqrt(self.mean + 0.375) - np.multiply(deviations, self.dispersion) / 2
        return np.array(np.ceil(root.clip(0) ** 2 - 0.375), dtype=np.int64).clip(0)

    def range(self) -> tuple[Ints, Ints]:
        """The counts that chance explains. A gap must be too deep for a Poisson count too."""
        return self.least(WIDEST / self.dispersion), self.most(WIDEST)


def anscombe(counts: ArrayLike, means: Floats) -> Floats:
    """How far Poisson counts are from their means, in deviations."""
    distances: Floats = 2 * (np.sqrt(np.add(counts, 0.375)) - np.sqrt(means + 0.375))
    return distances


def links_of_secrets(targets: Targets, sales: EditableSales) -> dict[Secret, list[Link]]:
    """The links that each secret stands for. An itemset of one item has none."""
    links: dict[Secret, list[Link]] = {}
    chance = Chance.of(sales)
    for pattern, secret in targets.patterns.items():
        if pattern.antecedent:
            links[secret] = list(dict.fromkeys(_across(pattern.antecedent, pattern.consequent)))
        else:
            choices = [
                list(dict.fromkeys(_across(frozenset({item}), pattern.whole - {item})))
                for item in sorted(pattern.whole)
            ]
            links[secret] = min(choices, key=lambda each: _excess(each, sales, chance))
    for item, secret in targets.items.items():
        others = (other for other in range(sales.item_count) if other != item)
        links[secret] = [Link.between(item, other) for other in others]
    return links


def ends_of(links: Sequence[Link]) -> tuple[Ints, Ints]:
    """The links' first products, and their second ones."""
    one, other = np.array([link[:2] for link in links], dtype=np.int32).reshape(-1, 2).T
    return one, other


def have_context(links: Sequence[Link]) -> Mask:
    return np.array([bool(link.context) for link in links], dtype=np.bool_)


def marginals_of(link: Link) -> tuple[Items, Items, Items]:
    """The itemsets whose counts give a link with a context its expectation."""
    return link.context | {link.one}, link.context | {link.other}, link.context


def expectation_of(links: Sequence[Link], chance: Chance, marginals: Ints) -> Expectation:
    """What chance gives to each link.

    `marginals` has three counts for each link with a context, as `marginals_of` orders them.
    """
    (one, other), inner = ends_of(links), have_context(links)
    expectation = chance.expectation(one, other)
    with_one, with_other, baskets = marginals.reshape(-1, 3).T
    within = Expectation.within(with_one, with_other, baskets, chance.lift(one, other)[inner])
    expectation.mean[inner], expectation.dispersion[inner] = within.mean, within.dispersion
    return expectation


def counts_and_expectation(
    links: Sequence[Link], sales: EditableSales, chance: Chance
) -> tuple[Ints, Expectation]:
    """The baskets that hold each link, and what chance would give."""
    marginals = [each for link in links if link.context for each in marginals_of(link)]
    counts, marginal_counts = (
        np.array([len(sales.holders(items)) for items in itemsets], dtype=np.int64)
        for itemsets in ([link.whole for link in links], marginals)
    )
    return counts, expectation_of(links, chance, marginal_counts)


def links_in_contexts(links: Sequence[Link], sales: EditableSales) -> list[Link]:
    """Where a third product's baskets hold a link so often that a longer rule would show it.

    A link that still stands out is judged by what a fair thinning will leave of it. A context must
    also stand out from the link's other baskets, or thinning there would only slant the sample.
    """
    chance, contents = Chance.of(sales), sales.contents()
    accompanied, baskets = chance.totals - sales.singles(), np.count_nonzero(sales.lengths > 1)

    @functools.lru_cache(_TALLIES_REMEMBERED)
    def beside(*items: int) -> Ints:
        holders = sales.holders(frozenset(items))
        return _tally(contents.starts, contents.values, holders, sales.item_count)

    pairs = [link for link in links if not link.context]
    ends = ends_of(pairs)
    found: dict[Link, float] = {}
    for (one, other, _), lift, most in zip(
        pairs, chance.lift(*ends), chance.expectation(*ends).most(EXPLAINED), strict=True
    ):
        held = beside(one, other)
        both = held * min(most / max(held[one], 1), 1.0)
        # Each end loses half of the baskets that are thinned.
        lost = (held - both) / 2
        rest = np.maximum(accompanied[[one, other]] - lost[one], 1).prod()
        lift = max(lift, both[one] * baskets / rest)
        both[[one, other]] = 0
        # With fewer baskets, no expectation is low enough.
        if not len(thirds := np.flatnonzero(both > 2)):
            continue
        with_one, with_other = ((beside(item) - lost)[thirds] for item in (one, other))
        expectation = Expectation.within(with_one, with_other, chance.totals[thirds], lift)
        deviations = anscombe(both[thirds], expectation.mean) / expectation.dispersion.clip(0.5)
        for at in np.argsort(-deviations, kind="stable")[:_CONTEXTS_PER_LINK].tolist():
            if deviations[at] > _CONTEXT_EXCESS:
                found[Link(one, other, frozenset({int(thirds[at])}))] = deviations[at]
    return sorted(found, key=found.__getitem__, reverse=True)[:_MOST_CONTEXTS]


def is_splitting_safer(targets: Targets, sales: EditableSales) -> bool:
    """Whether a recipient with no outside knowledge would miss the splits, by an estimate of them.

    They show if a link stands out again once the baskets of one item are dropped, or if many links
    have too many such baskets at both ends. They gain nothing where a threshold decides the edits.
    """
    pairs = targets.pairs()
    chance, singles = Chance.of(sales), sales.singles()
    counts, expectation = counts_and_expectation(pairs, sales, chance)
    is_thinned = counts > expectation.most(EXPLAINED)
    is_forced = targets.support.min_count(len(sales)) <= expectation.range()[0]
    if not is_thinned.any() or (targets.thresholds.are_binding and is_forced[is_thinned].any()):
        return False
    one, other = (ends[is_thinned] for ends in ends_of(pairs))
    halves = np.tile((counts - expectation.mean)[is_thinned] / 2, 2)
    moved = np.bincount(np.append(one, other), halves, sales.item_count).astype(np.int64)
    moved = np.minimum(moved, chance.totals - singles)

    after = Chance(np.append(sales.lengths, np.ones(moved.sum(), dtype=np.int64)), chance.totals)
    is_marked = anscombe(singles + moved, after.alone(np.arange(sales.item_count))) > WIDEST
    without_singles = Chance(sales.lengths * (sales.lengths > 1), chance.totals - singles - moved)
    lowest = expectation.least(EXPLAINED - 0.5)[is_thinned]
    return not (
        (is_marked[one] & is_marked[other]).mean() > _MOST_MARKED
        or (lowest > without_singles.expectation(one, other).most(WIDEST)).any()
    )


def _holds(of_size: Floats, of_level: Floats) -> Floats:
    """The chance that a basket of each size holds a product with each total."""
    odds = np.outer(of_size, of_level)
    return odds / (1 + odds)


def _correction(wanted: Ints, fitted: Floats, most: int) -> Floats:
    """The ratio of two marginals' odds. Unlike their plain ratio, it converges near `most` too."""
    room, fitted_room = (np.maximum(most - each, _LEAST_ROOM) for each in (wanted, fitted))
    ratios: Floats = wanted / np.maximum(fitted, _LEAST_EXPECTED) * fitted_room / room
    return ratios


def _across(left: Items, right: Items) -> Iterator[Link]:
    """Each pair across, and then each again among the baskets with the earlier items of a side.

    Three products can sell together too often although no two of them do.
    """
    for side, opposite in ((sorted(left), right), (sorted(right), left)):
        for other in sorted(opposite):
            for position, one in enumerate(side):
                yield Link.between(one, other)
                yield Link.between(one, other, side[:position])


def _excess(links: list[Link], sales: EditableSales, chance: Chance) -> int:
    """How many baskets must lose these links before chance explains them."""
    counts, expectation = counts_and_expectation(links, sales, chance)
    return int((counts - expectation.most(EXPLAINED)).clip(0).sum())


@kernel
def _tally(starts: Ints, items: Ints, baskets: Ints, item_count: int) -> Ints:
    """For each item, how many of these baskets hold it."""
    counts = np.zeros(item_count, dtype=np.int32)
    for at in range(len(baskets)):
        # The baskets lie far apart, so each would wait for memory twice.
        prefetch(starts, baskets[min(at + 16, len(baskets) - 1)])
        prefetch(items, starts[baskets[min(at + 8, len(baskets) - 1)]])
        basket = baskets[at]
        for position in range(starts[basket], starts[basket + 1]):
            counts[items[position]] += 1
    return counts
