"""Recipients who try to name the secrets from a shared file alone, knowing the threshold.

Their candidates are the itemsets under the threshold whose subsets are all frequent.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby

Itemset = frozenset[str]
Score = Callable[[Itemset], object]

# No margin goes under 70%, and a reader knows that.
LOWEST_SHARE = 0.65


def near_miss_precision(counts: dict[Itemset, int], min_count: int, secrets: set[Itemset]) -> float:
    return _precision(_candidates(counts, min_count), counts.__getitem__, secrets)


def pile_precisions(
    counts: dict[Itemset, int], min_count: int, secrets: set[Itemset], piled: dict[Itemset, int]
) -> dict[str, float]:
    """Twelve ways of looking for the items whose itemsets crowd the threshold in `piled`."""
    candidates = _candidates(counts, min_count)
    return {
        name: _precision(candidates, score, secrets)
        for name, score in _pile_scores(piled, min_count)
    }


def _pile_scores(counts: dict[Itemset, int], min_count: int) -> Iterator[tuple[str, Score]]:
    def items_within(width: int) -> Counter[str]:
        near = [each for each, count in counts.items() if 0 <= count - min_count < width]
        return Counter(item for itemset in near for item in itemset)

    band = math.ceil(0.3 * min_count)
    above = items_within(band)
    for place, width in (("at", 1), ("within 5% of", math.ceil(0.05 * min_count))):
        pile = items_within(width)
        expected = {item: count * width / band for item, count in above.items()}
        surplus = Counter({item: (pile[item] - e) / math.sqrt(e) for item, e in expected.items()})
        for kind, weights in (("itemsets", pile), ("surplus", surplus)):
            for combine in (sum, min, max):
                yield (
                    f"{kind} {place} the threshold, {combine.__name__} over the items",
                    lambda itemset, w=weights, c=combine: c(w[item] for item in itemset),
                )


def _candidates(counts: dict[Itemset, int], min_count: int) -> list[Itemset]:
    return [
        itemset
        for itemset, count in counts.items()
        if count < min_count
        and len(itemset) > 1
        and all(counts[itemset - {item}] >= min_count for item in itemset)
    ]


def _precision(candidates: list[Itemset], score: Score, secrets: set[Itemset]) -> float:
    """The expected share of secrets in the top N, with ties broken at random."""
    places, hits = len(secrets), 0.0
    for _, group in groupby(sorted(candidates, key=score, reverse=True), score):
        tied = list(group)
        taken = min(places, len(tied))
        hits += len(secrets.intersection(tied)) * taken / len(tied)
        places -= taken
    return hits / len(secrets)
