"""The methods `split` and `remove`, which thin every link of a secret until chance explains it.

0. If there are earlier releases, thin each link to chance in the baskets that this one adds.
1. Thin each link that stands out down to the top of chance's range.
2. Play the recipient on that, and draw each link's z-target among the counts that no reader
   notices. A z-target is where the link is to end, in deviations from chance.
3. Thin to those z-targets.
4. Exchange edits between like baskets, to spare other patterns.
5. Thin whatever stands out again, since every edit moves the totals that chance is fitted to.
6. When removing, go on until no link stands out without the baskets of one item either.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from veilmine.hiding.editable_sales import EditableSales, PurchaseArrays
from veilmine.hiding.keys import PER_MILLE
from veilmine.hiding.links import (
    EXPLAINED,
    WIDEST,
    Chance,
    Expectation,
    counts_and_expectation,
    ends_of,
    expectation_of,
    have_context,
    links_in_contexts,
    marginals_of,
)
from veilmine.hiding.methods.inputs import MethodInputs
from veilmine.hiding.methods.rebalancing import rebalanced
from veilmine.hiding.methods.thinning import NO_FLOOR, NO_GOAL, Thinning, ThinningBounds
from veilmine.hiding.mined_patterns import MinedPatterns
from veilmine.hiding.recipient import COUNT_READERS, Recipient
from veilmine.hiding.targets import Ceiling, Items, Link
from veilmine_common.progress import Stage
from veilmine_common.ragged import Floats, Ints, Words

# In deviations: the usual range of a z-target, and how low other links' thinning may take a link.
_USUAL, _FLOOR = 1.25, 2.0
# A count is unnoticed if it keeps the pair out of this many first places, with room to spare.
_PLACES = {"evidence": 100, "excess": 100, "gap": 100, "neighbours": 25, "mine": 25}
# The neighbours point at many pairs that are no secret, so the other readers matter more.
_WEIGHTS = {"evidence": 5, "excess": 5, "gap": 5, "neighbours": 1, "mine": 2}
# Overlapping links thin each other, so at first all go only this share of the way in each step.
_STEP, _SHORT_STEPS = 0.5, 6
# In deviations: how far a z-target is lowered at a time.
_Z_STEP = 0.25
_MOST_CONTEXT_SEARCHES = 3
# In a larger sample, sampling error leaves no room to spare a pattern.
_MOST_EDITS_REBALANCED = 50_000


class LinkThinning:
    """One run of `split` or `remove`, with the links and z-targets that it has found so far."""

    def __init__(self, sales: EditableSales, inputs: MethodInputs, splits: bool) -> None:
        self.sales, self._inputs, self._splits = sales, inputs, splits
        self._links = inputs.targets.all_links()
        # Only the links that stood out at some time have one.
        self._z_targets: dict[Link, float] = {}
        # The links that are still outside the range when only reserved baskets hold them.
        self._urgent: set[Link] = set()
        # The links that step 0 thinned.
        self._pooled: set[Link] = set()
        self._is_mostly_reserved = inputs.reserved.mean() > 0.5
        # The latest thinning, with the numbers of links and of edits for which its counts hold.
        self._thinning: tuple[Thinning, tuple[int, int]] | None = None
        # The products that were edited only for a threshold.
        self.forced: set[int] = set()

    @property
    def thinned(self) -> frozenset[Link]:
        """The links that were thinned toward chance."""
        return frozenset(self._pooled.union(self._z_targets))

    def thin_to_chance(self, mined: MinedPatterns) -> None:
        """Take all the steps. `mined` is mined from the sales as they were given."""
        start = self.sales.copy()
        if self._links and not self._inputs.surely_released.all():
            self._thin_new_baskets()
        self._add_contexts(self._links)
        self._thin(EXPLAINED)
        if self._z_targets:
            self._draw_z_targets()
            self._thin()
        if 0 < self.sales.edit_count - start.edit_count <= _MOST_EDITS_REBALANCED:
            itemsets = [link.whole for link in self._links]
            edits = rebalanced(start, self.sales, itemsets, mined, self._inputs)
            self.sales, self._thinning = start, None
            self._take_out(edits)
        self.converge()
        suspects = self._links
        for _ in range(_MOST_CONTEXT_SEARCHES if self._z_targets else 0):
            if not (suspects := self._add_contexts(suspects)):
                break
            self.converge()

    def converge(self) -> None:
        """Steps 5 and 6, which must follow any other edit."""
        self._thin()
        while not self._splits and (exposed := self._exposed_without_singles()):
            if not (self._remove_remainders(exposed) or self._lower_z_targets(exposed)):
                break
            self._thin()

    def thin_to_thresholds(
        self, sales: EditableSales, _: MinedPatterns, ceilings: list[Ceiling], inputs: MethodInputs
    ) -> None:
        """An `EditPass` toward the ceilings, which spares the links as far as it can."""
        # A single item stays as common in a basket of its own, so it is removed.
        singles = [each for each in ceilings if len(each.pattern.whole) == 1]
        ceilings = singles or ceilings
        pairs = [link for link in self._links if not link.context]
        itemsets = [each.pattern.whole for each in ceilings] + [link.whole for link in pairs]
        victims = [each.pattern.consequent for each in ceilings] + [Items()] * len(pairs)
        thinning = Thinning(sales, itemsets, victims, inputs)
        excesses = [ceiling.excess(*sales.counts(ceiling.pattern)) for ceiling in ceilings]
        goals = np.append(thinning.counts[: len(ceilings)] - excesses, np.full(len(pairs), NO_GOAL))
        expectation = Chance.of(sales).expectation(*ends_of(pairs))
        floors = np.append(np.full(len(ceilings), NO_FLOOR), expectation.least(_FLOOR))
        edits = thinning.thin(
            ThinningBounds(goals, floors, floors), in_reserved=True, is_forced=True
        )
        self.forced.update(edits[1].tolist())
        (sales.split_off if self._splits and not singles else sales.remove_all)(*edits)

    def _exposed_without_singles(self) -> list[Link]:
        if not (pairs := [link for link in self._z_targets if not link.context]):
            return []
        counts, expectation = counts_and_expectation(
            pairs, self.sales, Chance.without_singles(self.sales)
        )
        return list(compress(pairs, counts > expectation.range()[1]))

    def _remove_remainders(self, links: list[Link]) -> bool:
        """Empty the baskets that removals left with only one of these links' products.

        They add to its total, and so to chance, but only until a recipient drops them.
        """
        sales, edits_before = self.sales, self.sales.edit_count
        is_remainder = (sales.lengths == 1) & sales.has_lost & ~self._inputs.matched
        for item in sorted({item for link in links for item in link[:2]}):
            holders = sales.holders(Items([item]))
            sales.remove(item, holders[is_remainder[holders]])
        return sales.edit_count > edits_before

    def _lower_z_targets(self, links: list[Link]) -> bool:
        """Lower each a step, and say whether any had room for that."""
        z_targets = self._z_targets
        lower = {link: z_targets[link] - _Z_STEP for link in links if z_targets[link] > -_FLOOR}
        z_targets.update(lower)
        return bool(lower)

    def _thin_new_baskets(self) -> None:
        """Step 0: thin the baskets that this release adds.

        A recipient can subtract releases to isolate these, or pool them with all the earlier. So
        they are thinned until the pool meets the z-target, as far as their own range allows.
        """
        inputs, pairs = self._inputs, self._inputs.targets.pairs()
        earlier_sold, earlier_counts, earlier_means = _pooled(inputs, pairs)
        if not (inputs.surely_released.any() or earlier_means.any()):
            return
        original = Chance.of(inputs.original)
        counts, expectation = counts_and_expectation(pairs, inputs.original, original)
        is_real = counts > expectation.most(EXPLAINED)
        itemsets, z_targets = [link.whole for link in pairs], self._usual_z_targets(pairs)
        barred = replace(inputs, reserved=inputs.reserved | inputs.surely_released)
        thinning, has_edited = Thinning(self.sales, itemsets, itemsets, barred), True
        while has_edited:
            counts, own = _in_new_baskets(pairs, self.sales, inputs)
            pool = replace(own, mean=own.mean + earlier_means)
            is_real |= counts + earlier_sold > pool.most(EXPLAINED)
            wanted = (_count_at(pool, z_targets) - earlier_counts).clip(
                own.least(_FLOOR), own.most(EXPLAINED)
            )
            excess = (counts - wanted).clip(0) * is_real
            whole = Chance.of(self.sales)
            floors = whole.expectation(*ends_of(pairs)).least(_FLOOR)
            goals = np.maximum(thinning.counts - np.ceil(excess * _STEP).astype(np.int64), floors)
            self._pooled.update(compress(pairs, goals < thinning.counts))
            edits = thinning.thin(
                ThinningBounds(goals, floors, floors), in_reserved=False, is_forced=False
            )
            self._take_out(edits)
            has_edited = bool(len(edits[0]))

    def _take_out(self, edits: PurchaseArrays) -> None:
        (self.sales.split_off if self._splits else self.sales.remove_all)(*edits)

    def _add_contexts(self, suspects: list[Link]) -> list[Link]:
        """Add the contexts in which these links stand out, and return the links that gained one."""
        found = set(links_in_contexts(suspects, self.sales)).difference(self._links)
        self._links += sorted(found, key=Link.order)
        return sorted({Link(link.one, link.other) for link in found}, key=Link.order)

    def _thin(self, down_to: float | None = None) -> None:
        """Thin each link that stands out to its z-target, or all to `down_to` deviations."""
        links = self._links
        if not links:
            return
        marginals = [each for link in links if link.context for each in marginals_of(link)]
        victims = [Items(link[:2]) for link in links] + [Items()] * len(marginals)
        if not self._thinning or self._thinning[1] != (len(links), self.sales.edit_count):
            itemsets = [*(link.whole for link in links), *marginals]
            self._thinning = Thinning(self.sales, itemsets, victims, self._inputs), (0, 0)
        thinning = self._thinning[0]
        counts, inner = thinning.counts[: len(links)], have_context(links)
        usual = self._usual_z_targets(links)
        z_targets = np.array([self._z_targets.get(link, np.nan) for link in links])

        def apply(goals: Ints, spared: Ints, floors: Ints, reserved: bool, forced: bool) -> bool:
            bounds = ThinningBounds(
                np.append(goals, np.full(len(marginals), NO_GOAL)),
                *(
                    np.append(np.where(inner, NO_FLOOR, each), np.full(len(marginals), NO_FLOOR))
                    for each in (spared, floors)
                ),
            )
            edits = thinning.thin(bounds, in_reserved=reserved, is_forced=forced)
            self._take_out(edits)
            return bool(len(edits[0]))

        step, has_edited = 0, True
        while has_edited:
            self._inputs.on_progress(Stage.HIDING, 0, 0)
            step += 1
            chance = Chance.of(self.sales)
            expectation = expectation_of(links, chance, thinning.counts[len(links) :])
            z_targets = np.where(
                np.isnan(z_targets) & (counts > expectation.most(EXPLAINED)), usual, z_targets
            )
            is_thinned = ~np.isnan(z_targets)
            wanted = _count_at(
                expectation, np.nan_to_num(z_targets) if down_to is None else down_to
            )
            if self._is_mostly_reserved:
                # A lower z-target would have to be met in the few new baskets, leaving a gap.
                is_urgent = [link in self._urgent for link in links]
                wanted = np.where(is_urgent, wanted, _count_at(expectation, EXPLAINED))
            goals = np.where(is_thinned, wanted, NO_GOAL)
            spared = np.where(is_thinned, wanted, expectation.least(_USUAL))
            if step <= _SHORT_STEPS:
                over = (counts - goals).clip(0)
                goals = np.maximum(goals, counts - np.ceil(over * _STEP).astype(np.int64))
            low, high = expectation.range()
            floors = expectation.least(_FLOOR)
            if apply(goals, spared, floors, reserved=False, forced=False):
                continue
            # Only a count over the range justifies an edit that shows, or harm to another link.
            self._urgent.update(compress(links, counts > high))
            goals[[link not in self._urgent for link in links]] = NO_GOAL
            has_edited = (
                apply(goals, spared, floors, reserved=True, forced=False)
                or apply(high, spared, (low + floors) // 2, reserved=True, forced=False)
                or apply(np.where(inner, NO_GOAL, high), spared, low, reserved=True, forced=True)
            )
        self._thinning = thinning, (len(links), self.sales.edit_count)
        self._z_targets = {
            link: z_target
            for link, z_target in zip(links, z_targets.tolist(), strict=True)
            if not np.isnan(z_target)
        }

    def _usual_z_targets(self, links: Sequence[Link]) -> Floats:
        return _USUAL * (2 * self._link_draws(links) - 1) + _USUAL / 2 * have_context(links)

    def _link_draws(self, links: Sequence[Link]) -> Floats:
        draws = self._inputs.draws
        return draws.link_draws(draws.words_of(link.whole for link in links))

    def _draw_z_targets(self) -> None:
        """Step 2: move each z-target to where in the range its pair is least noticed."""
        pairs = [link for link in self._z_targets if not link.context]
        least = self._inputs.targets.support.min_count(len(self.sales))
        products = {item for link in pairs for item in link[:2]}
        recipient = Recipient(self.sales, least, products, self._inputs.original.item_counts())
        grid = np.linspace(-_FLOOR, EXPLAINED, 17)
        expectation = counts_and_expectation(pairs, self.sales, recipient.chance)[1]
        options = _count_at(expectation, grid[:, None]).T
        for link, counts, draw in zip(
            pairs, options, self._link_draws(pairs).tolist(), strict=True
        ):
            if not recipient.reads(link.one, link.other):
                continue
            notice = np.zeros(len(grid))
            for reader in COUNT_READERS:
                places = min(_PLACES[reader], recipient.pair_count / 8)
                ranks = recipient.ranks(reader, link.one, link.other, counts)
                notice += _WEIGHTS[reader] * np.log(places / ranks).clip(0)
            without_singles = recipient.chance_without_singles.expectation(*ends_of([link]))
            notice += (counts > without_singles.most(WIDEST - 0.75)) / 2
            notice += (counts > without_singles.most(WIDEST - 0.25)) * 2
            # An unusual count has to be worth it.
            notice += 0.2 * (abs(grid) > _USUAL)
            best = grid[notice <= notice.min() + 0.05]
            self._z_targets[link] = float(np.interp(draw, np.linspace(0, 1, len(best)), best))


def links_to_record(inputs: MethodInputs, shared: EditableSales) -> Words:
    """The rows of `ReleaseRecord.links` for a release of these sales."""
    if not inputs.targets.links or inputs.surely_released.all():
        return np.empty((0, 4), dtype=np.uint64)
    pairs = inputs.targets.pairs()
    counts, expectation = _in_new_baskets(pairs, shared, inputs)
    sold = _in_new_baskets(pairs, inputs.original, inputs)[0]
    means = np.rint(expectation.mean * PER_MILLE)
    figures = np.column_stack((sold, counts, means)).astype(np.uint64)
    return np.column_stack((inputs.draws.words_of(link.whole for link in pairs), figures))


def _pooled(inputs: MethodInputs, pairs: list[Link]) -> tuple[Ints, Ints, Floats]:
    """Each link's count in all earlier releases together, before and after, and by chance."""
    words = np.append(
        inputs.draws.words_of(link.whole for link in pairs), inputs.earlier_links[:, 0]
    )
    own, theirs = np.split(np.unique(words, return_inverse=True)[1], [len(pairs)])
    sold, counts, means = (
        np.bincount(theirs, inputs.earlier_links[:, at].astype(np.float64), len(words))[own]
        for at in (1, 2, 3)
    )
    return sold.astype(np.int64), counts.astype(np.int64), means / PER_MILLE


def _in_new_baskets(
    pairs: list[Link], sales: EditableSales, inputs: MethodInputs
) -> tuple[Ints, Expectation]:
    """Each link's count and expectation in the baskets that no earlier release has."""
    if inputs.surely_released.any():
        is_new = np.ones(len(sales.lengths), dtype=np.bool_)
        is_new[: len(inputs.surely_released)] = ~inputs.surely_released[: len(is_new)]
        rows = np.flatnonzero(is_new)
        sales = EditableSales(sales.contents().reordered(rows), sales.item_count)
    return counts_and_expectation(pairs, sales, Chance.of(sales))


def _count_at(expectation: Expectation, deviations: Floats | float) -> Ints:
    """The count at so many deviations, rounded toward the mean."""
    spread = deviations * expectation.dispersion * np.sqrt(expectation.mean)
    counts = np.rint(expectation.mean + spread).astype(np.int64)
    return np.maximum(np.minimum(counts, expectation.most(EXPLAINED)), expectation.least(_FLOOR))
