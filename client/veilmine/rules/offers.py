"""The "bought together" list: for every item, the products to offer beside it.

An offer's score is the weight of the baskets that it shares with the item. Small and recent baskets
weigh most. Once an offer is chosen, the baskets that it is in count for less, so that the next one
speaks to other customers. Best sellers fill the places that are left. docs/measurements.md says how
the constants were chosen.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from veilmine.io.blocks import in_threads
from veilmine.io.column import Column
from veilmine.io.names import did_you_mean, name_key, quoted
from veilmine.io.values import plain_text
from veilmine.notebook import ROWS_SHOWN, as_html
from veilmine.phrasing import counted
from veilmine.rules.frames import ResultColumns, Tabular, as_dicts
from veilmine.sales.baskets import Baskets, baskets_of_items
from veilmine_common.errors import InputError
from veilmine_common.miners.kernel import inner_kernel, kernel, unsigned
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Floats, Ints, Mask

MAX_OFFERS = 100

HALF_LIFE_DAYS = 60
# The percentage of its weight that a basket keeps for each chosen offer that it holds.
_KEPT_PERCENT = 70
# Every item counts as if it were also in this many average baskets, which steadies the rare ones.
_PRIOR_BASKETS = 3
# Weights are whole multiples of one over this, so that their sums do not depend on their order.
_WHOLE_WEIGHT = 2**24
_CHUNKS = 32


@dataclass(frozen=True, slots=True)
class Offer:
    """One product to offer beside an item, with the plain counts of all the sales."""

    item: str
    rank: int
    offer: str
    # The baskets with both, and their share of those with the item. 0 if it only fills a place.
    count: int
    confidence: float
    lift: float
    item_code: str | None = None
    offer_code: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class BaseOfferList(Tabular):
    """A row for each item and offer, by name and rank. `veilmine.OfferList` adds `save`."""

    names: tuple[str, ...]
    codes: tuple[str | None, ...] | None
    item_counts: Ints
    baskets: int
    # For each row.
    items: Ints
    ranks: Ints
    offers: Ints
    counts: Ints
    # For each item.
    is_product: Mask
    # What to offer beside a product that has not sold yet: the best sellers, the best first.
    for_new_products: tuple[str, ...]
    notes: tuple[str, ...]
    inputs: tuple[Path, ...]

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Offer]:
        return iter(self._offers(slice(None)))

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'offer')} for {counted(self._offered_for(), 'item')}>"

    def of(self, item: str) -> list[Offer]:
        """The offers for one item, the best first."""
        name, keys = plain_text(item), list(map(name_key, self.names))
        if name_key(name) not in keys:
            raise InputError(f"{quoted(name)} matches no item.{did_you_mean(name, self.names)}")
        return self._of(keys.index(name_key(name)))

    def of_best_sellers(self, limit: int = 10) -> list[list[Offer]]:
        """The offers of each of the products that are in most baskets."""
        listed = np.intersect1d(self.items, np.flatnonzero(self.is_product))
        best = listed[np.argsort(-self.item_counts[listed], kind="stable")[:limit]]
        return list(map(self._of, best.tolist()))

    def summary(self) -> str:
        """Sentences on how much of the catalogue has offers."""
        offered, total = self._offered_for(), len(self.names)
        text = f"Found {counted(len(self), 'offer')} for {offered:,} of {counted(total, 'item')}."
        if filled := len(np.unique(self.items[self.counts == 0])):
            text += f" Best sellers, with a count of 0, fill the lists of {filled:,}."
        return text

    def columns(self, rows: slice = slice(None)) -> ResultColumns:
        items, offers, counts = self.items[rows], self.offers[rows], self.counts[rows]
        left, right = self.item_counts[items], self.item_counts[offers]
        columns: ResultColumns = {
            "item": Column(items, list(self.names)),
            "rank": self.ranks[rows],
            "offer": Column(offers, list(self.names)),
            "count": counts,
            "confidence": counts / left,
            "lift": counts * self.baskets / (left * right),
        }
        if self.codes:
            codes = [code or "" for code in self.codes]
            columns |= {"item_code": Column(items, codes), "offer_code": Column(offers, codes)}
        return columns

    def _offered_for(self) -> int:
        return int(np.count_nonzero(self.ranks == 1))

    def _of(self, item: int) -> list[Offer]:
        return self._offers(slice(*self.items.searchsorted([item, item + 1]).tolist()))

    def _offers(self, rows: slice) -> list[Offer]:
        return [Offer(**row) for row in as_dicts(self.columns(rows))]

    def _repr_html_(self) -> str:
        rows = (
            (offers[0].item, "; ".join(each.offer for each in offers))
            for offers in self.of_best_sellers(ROWS_SHOWN)
        )
        return as_html(self.summary(), ("Best seller", "Offers"), rows, self.notes)


def choose_offers(baskets: Baskets, top: int, on_progress: OnProgress) -> BaseOfferList:
    """Up to `top` offers for each item: products that it has sold with, and then best sellers."""
    contents, counts, size = baskets.contents, baskets.item_counts(), len(baskets.items)
    is_product = np.array([name not in baskets.non_products for name in baskets.items], np.bool_)
    recency, on_dates = _recency(baskets)
    weights, popularity = _weights(baskets, is_product, recency)
    prior = np.where(is_product, _PRIOR_BASKETS * popularity // len(baskets), -1)
    holders, _ = baskets_of_items(contents, np.arange(size), counts, np.arange(len(baskets)))
    offers, shared = np.full((size, top), -1, np.int32), np.zeros((size, top), np.int64)

    def choose_for(first: int) -> None:
        items = np.arange(first, size, _CHUNKS)
        scores, partners = np.zeros(size, np.int64), np.empty(size + 1, np.int32)
        remaining = np.empty(counts[items].max(), np.int64)
        _choose(
            *(items, contents.starts, contents.values, holders.starts, holders.values),
            *(weights, prior, scores, partners, remaining, offers, shared),
        )

    chunks = list(range(min(size, _CHUNKS)))
    # The first runs here, where compiling can be announced.
    for first in chunks[:1]:
        choose_for(first)
    for done, _ in enumerate(in_threads(choose_for, chunks[1:]), 2):
        on_progress(Stage.MINING, done, len(chunks))
    # A product that always sold alone is no addition to a basket.
    sellers = np.flatnonzero(is_product & (offers[:, 0] >= 0))
    sellers = sellers[np.argsort(-popularity[sellers], kind="stable")[: top + 1]].tolist()
    _fill_up(offers, sellers)
    items, ranks = np.nonzero(offers >= 0)
    others = np.flatnonzero(~is_product)
    kept_out = [baskets.items[at] for at in others[np.argsort(-counts[others], kind="stable")]]
    return BaseOfferList(
        names=baskets.items,
        codes=baskets.codes,
        item_counts=counts,
        baskets=len(baskets),
        items=items,
        ranks=ranks + 1,
        offers=offers[items, ranks],
        counts=shared[items, ranks],
        is_product=is_product,
        for_new_products=tuple(baskets.items[seller] for seller in sellers[:top]),
        notes=(*baskets.notes, *on_dates, *baskets.non_products.notes(kept_out, "the offers")),
        inputs=baskets.paths,
    )


def _fill_up(offers: Ints, sellers: list[int]) -> None:
    """Put these items, in order, into the free places of the other rows that lack them."""
    for seller in sellers:
        rows = np.flatnonzero(offers[:, -1] < 0)
        rows = rows[(rows != seller) & (offers[rows] != seller).all(axis=1)]
        offers[rows, np.count_nonzero(offers[rows] >= 0, axis=1)] = seller


def _recency(baskets: Baskets) -> tuple[Floats | float, tuple[str, ...]]:
    """Each basket's weight by its age, and a note. One with no date is as old as the middle one."""
    days = baskets.details.days
    if days is None or not (is_dated := ~np.isnat(days)).any():
        return 1.0, ()
    numbers = days.astype(np.int64)
    # Not the very last day, which may be a slip of the pen.
    middle, latest = np.quantile(numbers[is_dated], [0.5, 0.99], method="higher")
    ages = np.maximum(latest - np.where(is_dated, numbers, middle), 0)
    note = f"Weighed recent baskets more: one that is {HALF_LIFE_DAYS} days older counts half."
    return 0.5 ** (ages / HALF_LIFE_DAYS), (note,) * bool(ages.any())


def _weights(baskets: Baskets, is_product: Mask, recency: Floats | float) -> tuple[Ints, Ints]:
    """Each basket's weight, and for each item that of all its baskets."""
    sizes, totals = np.empty(len(baskets)), np.zeros(len(is_product))
    for rows, block in baskets.contents.blocks():
        sizes[rows] = np.diff(np.append(0, is_product[block.values].cumsum())[block.starts])
    weights = np.ceil(_WHOLE_WEIGHT * recency / np.sqrt(np.maximum(sizes, 1))).clip(min=1)
    for rows, block in baskets.contents.blocks():
        totals += np.bincount(block.values, np.repeat(weights[rows], block.lengths()), len(totals))
    return weights.astype(np.int64), totals.astype(np.int64)


@kernel
def _choose(
    items: Ints,
    starts: Ints,
    contents: Ints,
    holder_starts: Ints,
    holders: Ints,
    weights: Ints,
    prior: Ints,
    scores: Ints,
    partners: Ints,
    remaining: Ints,
    offers: Ints,
    shared: Ints,
) -> None:
    """Fill these items' rows of `offers` and `shared`. An item with a prior of -1 is no offer."""
    for item in items:
        first, stop, found = holder_starts[item], holder_starts[item + 1], 0
        for place in range(first, stop):
            basket = holders[place]
            weight = remaining[place - first] = weights[basket]
            for position in range(starts[basket], starts[basket + 1]):
                other = unsigned(contents[unsigned(position)])
                if scores[other] == 0:
                    partners[found] = other
                    found += 1
                scores[other] += weight
        # Scores only fall from here on, so one under zero marks what cannot be chosen.
        scores[item] = -1
        for rank in range(offers.shape[1]):
            best = _best(partners, found, scores, prior)
            if best < 0:
                break
            offers[item, rank], scores[best] = best, -1
            for place in range(first, stop):
                start, end = starts[holders[place]], starts[holders[place] + 1]
                if _holds(contents, start, end, best):
                    shared[item, rank] += 1
                    if rank + 1 < offers.shape[1]:
                        loss = remaining[place - first] * (100 - _KEPT_PERCENT) // 100
                        remaining[place - first] -= loss
                        for position in range(start, end):
                            scores[unsigned(contents[unsigned(position)])] -= loss
        for place in range(found):
            scores[partners[place]] = 0
        scores[item] = 0


@inner_kernel
def _best(partners: Ints, found: int, scores: Ints, prior: Ints) -> int:
    """The partner with the highest score, and of equals the first by name; or -1."""
    best, highest = -1, -1
    for place in range(found):
        other = partners[place]
        if scores[other] >= 0 and prior[other] >= 0:
            score = scores[other] + prior[other]
            if score > highest or (score == highest and other < best):
                best, highest = other, score
    return best


@inner_kernel
def _holds(contents: Ints, start: int, end: int, item: int) -> bool:
    """Whether this basket, which is not empty, has the item. A search without branches."""
    size = end - start
    while size > 1:
        half = size >> 1
        start += half * (contents[unsigned(start + half)] <= item)
        size -= half
    return bool(contents[unsigned(start)] == item)
