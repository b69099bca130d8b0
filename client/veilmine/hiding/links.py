"""Secrets as links between two products, and how each link's count stands to chance."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from veilmine.hiding.chance import EXPLAINED, WIDEST, Chance, Expectation, anscombe
from veilmine.hiding.sales import Sales
from veilmine.hiding.secret import Secret
from veilmine.hiding.targets import Items, Link, Targets
from veilmine_common.miners.kernel import kernel, prefetch
from veilmine_common.ragged import Ints, Mask

# In deviations. Every product is tried as a context, so the usual three would pass too many.
_CONTEXT_EXCESS = 4.0
# Contexts overlap, so thinning in the strongest settles most others. A later search finds the rest.
_CONTEXTS_PER_LINK, _MOST_CONTEXTS = 2, 100
_TALLIES_REMEMBERED = 1024
# Removing shows every edited product to whoever knows the totals, so splitting may show a few.
_MOST_MARKED = 0.25


def links_of_secrets(targets: Targets, sales: Sales) -> dict[Secret, list[Link]]:
    """The links that each secret stands for. An itemset of one item has none."""
    links: dict[Secret, list[Link]] = {}
    chance = Chance(sales.lengths, sales.item_counts())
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


def _across(left: Items, right: Items) -> Iterator[Link]:
    """Each pair across, and then each again among the baskets with the earlier items of a side.

    Three products can sell together too often although no two of them do.
    """
    for side, opposite in ((sorted(left), right), (sorted(right), left)):
        for other in sorted(opposite):
            for position, one in enumerate(side):
                yield Link.between(one, other)
                yield Link.between(one, other, side[:position])


def _excess(links: list[Link], sales: Sales, chance: Chance) -> int:
    counts, expectation = measured(links, sales, chance)
    return int((counts - expectation.most(EXPLAINED)).clip(0).sum())


def ends_of(links: Sequence[Link]) -> tuple[Ints, Ints]:
    one, other = np.array([link[:2] for link in links], dtype=np.int32).reshape(-1, 2).T
    return one, other


def have_context(links: Sequence[Link]) -> Mask:
    return np.array([bool(link.context) for link in links], dtype=np.bool_)


def margins_of(link: Link) -> tuple[Items, Items, Items]:
    """The itemsets whose counts give a link with a context its expectation."""
    return link.context | {link.one}, link.context | {link.other}, link.context


def expectation_of(links: Sequence[Link], chance: Chance, margins: Ints) -> Expectation:
    """`margins` has three counts for each link with a context, as `margins_of` orders them."""
    (one, other), inner = ends_of(links), have_context(links)
    expectation = chance.expectation(one, other)
    with_one, with_other, baskets = margins.reshape(-1, 3).T
    within = Expectation.within(with_one, with_other, baskets, chance.lift(one, other)[inner])
    expectation.mean[inner], expectation.dispersion[inner] = within.mean, within.dispersion
    return expectation


def measured(links: Sequence[Link], sales: Sales, chance: Chance) -> tuple[Ints, Expectation]:
    """The baskets that hold each link, and what chance would give."""
    margins = [each for link in links if link.context for each in margins_of(link)]
    counts, margin_counts = (
        np.array([len(sales.holders(items)) for items in itemsets], dtype=np.int64)
        for itemsets in ([link.whole for link in links], margins)
    )
    return counts, expectation_of(links, chance, margin_counts)


def links_in_contexts(links: Sequence[Link], sales: Sales) -> list[Link]:
    """Where a third product's baskets hold a link so often that a longer rule would show it.

    A link that still stands out is judged by what a fair thinning will leave of it. A context must
    also stand out from the link's other baskets, or thinning there would only slant the sample.
    """
    chance, contents = Chance(sales.lengths, sales.item_counts()), sales.contents()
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


def is_splitting_safer(targets: Targets, sales: Sales) -> bool:
    """Whether a recipient with no outside knowledge would miss the splits, by an estimate of them.

    They show if a link stands out again once the baskets of one item are dropped, or if many links
    have too many such baskets at both ends. They gain nothing where a threshold decides the edits.
    """
    links = itertools.chain.from_iterable(targets.links.values())
    pairs = sorted({link for link in links if not link.context}, key=Link.order)
    chance, singles = Chance(sales.lengths, sales.item_counts()), sales.singles()
    counts, expectation = measured(pairs, sales, chance)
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


@kernel
def _tally(starts: Ints, items: Ints, baskets: Ints, item_count: int) -> Ints:
    counts = np.zeros(item_count, dtype=np.int32)
    for at in range(len(baskets)):
        # The baskets lie far apart, so each would wait for memory twice.
        prefetch(starts, baskets[min(at + 16, len(baskets) - 1)])
        prefetch(items, starts[baskets[min(at + 8, len(baskets) - 1)]])
        basket = baskets[at]
        for position in range(starts[basket], starts[basket + 1]):
            counts[items[position]] += 1
    return counts
