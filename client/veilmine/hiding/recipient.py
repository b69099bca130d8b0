"""A simulated recipient, who looks for hidden links in a shared file at no set threshold.

A reader is one way to look: it gives every pair of common products a score, and the recipient tries
the highest first. `split` and `remove` use the readers to choose their counts, and the check of the
draft reports what they see.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from veilmine.hiding.editable_sales import EditableSales
from veilmine.hiding.links import (
    EXPLAINED,
    WIDEST,
    Chance,
    anscombe,
    counts_and_expectation,
    ends_of,
    have_context,
)
from veilmine.hiding.summary import HidingSummary, Outcome, Sighting, Verdict
from veilmine.hiding.targets import Link, Targets
from veilmine.phrasing import counted
from veilmine.rules.evidence import Contingency, log_likelihood_ratio
from veilmine_common.errors import HidingError
from veilmine_common.miners.kernel import kernel
from veilmine_common.ragged import Floats, Ints, Mask

# Readers of a pair's own count: against plain independence, by likelihood and by correlation; over
# chance; under chance; and under what the two products' other partners predict.
COUNT_READERS = ("mine", "evidence", "excess", "gap", "neighbours")
# Readers who first spot the edited products: by known totals, or by their baskets of one.
PRODUCT_READERS = ("totals", "singles")

# The commonest products that a recipient reads. The work is in the cube of this.
_CATALOGUE = 600
# The edited products that are read besides.
_MOST_ADDED = 400
# For the low-rank fit of the reader `neighbours`.
_SMOOTHING_STEPS = 3
_PRODUCTS_PER_FACTOR = 15
# In deviations. A product with more baskets of its own looks edited.
_MANY_SINGLES = 3.0

_BRIDGES_NAMED = 5


class Recipient:
    """A recipient of some sales, who ranks the pairs of products by each reader.

    The products are the commonest that are in `least` baskets, and the `wanted` ones. `true_totals`
    are those before hiding, which a supplier may know from its deliveries.
    """

    def __init__(
        self, sales: EditableSales, least: int, wanted: Iterable[int], true_totals: Ints
    ) -> None:
        totals = sales.item_counts()
        self.chance, self._true_totals = Chance(sales.lengths, totals), true_totals
        commonest = np.argsort(-totals, kind="stable")
        is_read = np.zeros(len(totals), dtype=np.bool_)
        is_read[commonest[:_CATALOGUE]] = True
        is_read &= totals >= least
        is_read[commonest[np.isin(commonest, list(wanted)) & ~is_read[commonest]][:_MOST_ADDED]] = 1
        self.items = np.flatnonzero(is_read & (totals > 0))
        self._row_of_item = np.full(len(totals), -1)
        self._row_of_item[self.items] = np.arange(len(self.items))

        contents = sales.contents()
        self._singles = sales.singles()
        self.chance_without_singles = Chance.without_singles(sales)
        self._counts = _pair_counts(
            contents.starts, contents.values, self._row_of_item, len(self.items)
        )
        self._expectation = self.chance.expectation(self.items[:, None], self.items)
        self._shares = totals[self.items] / self.chance.baskets
        self._plain = np.outer(self._shares, totals[self.items])
        self._sorted_scores: dict[str, Floats] = {}

    def reads(self, one: int, other: int) -> bool:
        """Whether this pair is among those that are ranked."""
        return bool(min(self._row_of_item[[one, other]]) >= 0)

    def counts(self, one: Ints, other: Ints) -> Ints:
        """The baskets that hold each pair."""
        counts: Ints = self._counts[self._row_of_item[one], self._row_of_item[other]]
        return counts

    def ranks(self, reader: str, one: int, other: int, counts: Ints | None = None) -> Ints:
        """The pair's place in a reader's list, from 1: as it is, or with each of these counts.

        It comes last among equals.
        """
        if reader not in self._sorted_scores:
            rows, columns = np.triu_indices(len(self.items), 1)
            scores = self._scores(reader, rows, columns, self._counts[rows, columns])
            self._sorted_scores[reader] = np.sort(scores)
        ascending = self._sorted_scores[reader]
        row, column = np.sort(self._row_of_item[[one, other]])[:, None]
        own = self._scores(reader, row, column, self._counts[row, column])
        scores = own if counts is None else self._scores(reader, row, column, counts)
        ranks: Ints = len(ascending) - ascending.searchsorted(scores) - (own >= scores) + 1
        return ranks

    @property
    def pair_count(self) -> int:
        return len(self.items) * (len(self.items) - 1) // 2

    def bridges(self, one: int, other: int) -> list[int]:
        """The products that stand out beside both, the strongest first."""
        rows = self._row_of_item[[one, other]]
        weaker = self._deviations[rows].min(axis=0)
        weaker[rows] = 0
        order = np.argsort(-weaker, kind="stable")[: np.count_nonzero(weaker > WIDEST)]
        return list(self.items[order].tolist())

    def _scores(self, reader: str, rows: Ints, columns: Ints, counts: Ints) -> Floats:
        scores: Floats
        if reader == "mine":
            totals = self.chance.totals[self.items]
            tables = counts, totals[rows], totals[columns], np.array(self.chance.baskets)
            both, one, other, baskets = (
                each.astype(np.int64) for each in np.broadcast_arrays(*tables)
            )
            scores = log_likelihood_ratio(
                Contingency(np.minimum(both, np.minimum(one, other)), one, other, baskets)
            )
        elif reader == "evidence":
            plain = self._plain[rows, columns]
            spread = plain * (1 - self._shares[rows]) * (1 - self._shares[columns])
            scores = (counts - plain) / np.sqrt(spread + 1e-9)
        elif reader in ("excess", "gap"):
            scores = anscombe(counts, self._expectation.mean[rows, columns])
            scores = scores if reader == "excess" else -scores
        else:
            predicted = self._predicted[rows, columns]
            scores = (predicted - counts) / np.sqrt(predicted)
        if reader in PRODUCT_READERS:
            # Among the pairs of products that look edited, the neighbours tell which it was.
            is_edited = self._look_edited(reader)
            scores = np.where(is_edited[rows] & is_edited[columns], scores, -np.inf)
        return scores

    def _look_edited(self, reader: str) -> Mask:
        if reader == "totals":
            is_short: Mask = (self.chance.totals < self._true_totals)[self.items]
            return is_short
        return anscombe(self._singles[self.items], self.chance.alone(self.items)) > _MANY_SINGLES

    @cached_property
    def _deviations(self) -> Floats:
        return self._expectation.deviations(self._counts)

    @cached_property
    def _predicted(self) -> Floats:
        """Each pair's count by a low-rank fit of all log lifts, whose diagonal is imputed."""
        lifts = np.log((self._counts + 1) / (self._plain + 1))
        fitted = np.zeros_like(lifts)
        top = slice(-max(3, len(lifts) // _PRODUCTS_PER_FACTOR), None)
        for _ in range(_SMOOTHING_STEPS):
            np.fill_diagonal(lifts, fitted.diagonal())
            # Its threads wait for each other at every row, and crawl when a core is busy.
            with threadpool_limits(1):
                values, vectors = np.linalg.eigh(lifts)
            fitted = (vectors[:, top] * values[top]) @ vectors[:, top].T
        predicted: Floats = (self._plain + 1) * np.exp(fitted)
        return predicted


def with_sightings(
    summary: HidingSummary,
    original: EditableSales,
    shared: EditableSales,
    targets: Targets,
    forced: frozenset[int],
    thinned: frozenset[Link],
) -> HidingSummary:
    """The summary with what a recipient of `shared` sees of each secret's links.

    `forced` are the items that were edited for a threshold, and `thinned` the links that were
    thinned toward chance.
    """
    totals = original.item_counts()
    chance_before = Chance(original.lengths, totals)
    edited = np.flatnonzero(np.isin(targets.names, [*summary.removed, *summary.moved]))
    recipient = Recipient(shared, summary.min_count, edited.tolist(), totals)
    forced = forced if targets.thresholds.are_binding else frozenset()
    outcomes = []
    for outcome in summary.outcomes:
        if links := targets.links[outcome.secret]:
            sighting = _sighting(
                links, original, chance_before, shared, recipient, targets, forced, thinned
            )
            outcome = _judged(outcome, sighting, targets.thresholds.are_binding)
        outcomes.append(outcome)
    if not targets.thresholds.are_binding:
        _refuse_if_all_rare(outcomes)
    return replace(summary, outcomes=outcomes)


@kernel
def _pair_counts(starts: Ints, items: Ints, row_of_item: Ints, size: int) -> Ints:
    """The matrix of how often each two items share a basket. An item of row -1 is left out."""
    counts = np.zeros((size, size), dtype=np.int32)
    rows = np.empty(size, dtype=np.int64)
    for basket in range(len(starts) - 1):
        length = 0
        for position in range(starts[basket], starts[basket + 1]):
            row = row_of_item[items[position]]
            if row >= 0:
                for earlier in range(length):
                    counts[row, rows[earlier]] += 1
                rows[length] = row
                length += 1
    return counts + counts.T


def _sighting(
    links: list[Link],
    original: EditableSales,
    chance_before: Chance,
    shared: EditableSales,
    recipient: Recipient,
    targets: Targets,
    forced: frozenset[int],
    thinned: frozenset[Link],
) -> Sighting:
    """One secret's gravest verdict, shown by the link that stood out most among those with it."""
    before, expected_before = counts_and_expectation(links, original, chance_before)
    counts, expected = counts_and_expectation(links, shared, recipient.chance)
    (low, high), is_pair = expected.range(), ~have_context(links)
    stood_out = (before > expected_before.most(EXPLAINED)) | [link in thinned for link in links]
    is_under = is_pair & (counts < low)
    # A gap is the edits' doing only if the true count would have left none.
    is_gap = is_under & (before >= low)
    is_forced = np.isin(np.stack(ends_of(links)), list(forced)).any(axis=0)
    deviations = expected_before.deviations(before)
    verdict, telling = next(
        (verdict, is_such)
        for verdict, is_such in (
            (Verdict.EXCESS, is_pair & (counts > high)),
            (Verdict.GAP, is_gap & ~is_forced),
            (Verdict.FORCED, is_gap | (is_under & is_forced & (counts < before))),
            (Verdict.HIDDEN, stood_out & (counts < before)),
            (Verdict.RARE, is_under & is_under[is_pair].all()),
            (Verdict.CHANCE, is_pair),
        )
        if is_such.any()
    )
    # A link with a context is shown by its pair.
    first = links[int(np.where(telling, deviations, -np.inf).argmax())]
    at = links.index(Link(first.one, first.other))

    lowered = {
        Link(*links[each][:2]) for each in np.flatnonzero(counts < before) if stood_out[each]
    }
    read = [link for link in sorted(lowered, key=Link.order) if recipient.reads(*link[:2])]
    places = {
        reader: min(int(recipient.ranks(reader, one, other)[0]) for one, other, _ in read)
        for reader in (*COUNT_READERS, *PRODUCT_READERS)
        if read
    }
    own = {item for link in lowered for item in link[:2]}
    bridges = (item for one, other, _ in read for item in recipient.bridges(one, other))
    named = [targets.names[item] for item in dict.fromkeys(bridges) if item not in own]
    one, other = ends_of(read)
    most = recipient.chance_without_singles.expectation(one, other).range()[1]
    return Sighting(
        verdict,
        (targets.names[first.one], targets.names[first.other]),
        count_before=int(before[at]),
        count=int(counts[at]),
        least=int(low[at]),
        most=int(high[at]),
        places=places,
        bridges=tuple(named[:_BRIDGES_NAMED]),
        stands_out_without_singles=bool((recipient.counts(one, other) > most).any()),
    )


def _judged(outcome: Outcome, sighting: Sighting, thresholds_bind: bool) -> Outcome:
    """The outcome, with a secret found if it stands out or is minable at given thresholds."""
    stood_out = sighting.verdict not in (Verdict.CHANCE, Verdict.RARE)
    stands_out = sighting.verdict == Verdict.EXCESS
    before, after = (
        replace(exposure, found=is_seen or (thresholds_bind and exposure.found))
        for exposure, is_seen in ((outcome.before, stood_out), (outcome.after, stands_out))
    )
    return Outcome(outcome.secret, before, after, sighting)


def _refuse_if_all_rare(outcomes: list[Outcome]) -> None:
    """Refuse a file that would be the sales as they are, with every secret a gap in plain view."""
    if all(each.sighting and each.sighting.verdict == Verdict.RARE for each in outcomes):
        secret, seen = outcomes[0].secret, outcomes[0].sighting
        assert seen
        raise HidingError(
            f"`{secret}` is already rarer than chance: {' and '.join(seen.products)} share "
            f"{counted(seen.count, 'basket')}, against {seen.least:,} or more. No secret is a "
            "pairing to hide, and only invented purchases could fill a gap, so no file was kept."
        )
