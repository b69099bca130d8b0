"""Recognising sales that were seen before, in another export and perhaps read another way.

A basket is known by its items, and by its day where the sales have dates. Ids play no part, since
they change from one export to the next.
"""

import hashlib
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from veilmine.groups.keys import digest_of
from veilmine.io.names import name_key
from veilmine.sales.baskets import Baskets
from veilmine_common.ragged import Ints, Mask, Words

_NO_DAY = np.iinfo(np.int64).min
# Two exports may each have a part of the day between them.
_LEAST_SHARE_ON_SAME_DAYS, _LEAST_SHARE_ON_ONE_DAY = 0.05, 0.5
# Lower counts are often equal by chance, and `same_counts` allows that once in a million.
_LEAST_TELLING_COUNT, _LOG_CHANCE = 10, math.log(1e-6)


@dataclass(frozen=True, eq=False)
class BasketFingerprints:
    """Some baskets' fingerprints in ascending order, each the sum of its names' hashes."""

    words: Words
    # From 1970, or `_NO_DAY`, which is how numpy stores a missing date.
    days: Ints

    @classmethod
    def of(cls, sales: Baskets) -> Self:
        hashes = (hashlib.blake2b(name_key(name).encode(), digest_size=8) for name in sales.items)
        of_items = np.frombuffer(b"".join(each.digest() for each in hashes), dtype="<u8")
        words, dates = sales.contents.row_sums(of_items), sales.details.days
        days = np.full(len(words), _NO_DAY) if dates is None else dates.astype(np.int64)
        order = np.argsort(words)
        return cls(words[order], days[order])

    def __len__(self) -> int:
        return len(self.words)

    def without(self, part: "BasketFingerprints") -> Self | None:
        """The baskets that are left when a part is taken out; None unless all of it is there."""
        own, theirs = (each.words + each.days.view(np.uint64) for each in (self, part))
        is_taken, lacking = _are_matched(own, theirs), part.words[~_are_matched(theirs, own)]
        # What has no match on its own day may have one with no date, or in another time zone.
        near = np.flatnonzero(self._may_be_in(part) & ~is_taken)
        is_taken[near] = _are_matched(self.words[near], lacking)
        if np.count_nonzero(is_taken) < len(part):
            return None
        return type(self)(self.words[~is_taken], self.days[~is_taken])

    def overlaps(self, other: "BasketFingerprints") -> bool:
        """Whether the two agree more than two separate periods would."""
        if _share_rare_baskets(self.words, other.words):
            return True
        shared = np.setdiff1d(np.intersect1d(self.days, other.days), [_NO_DAY])
        on_those = [each.words[np.isin(each.days, shared)] for each in (self, other)]
        least = _LEAST_SHARE_ON_SAME_DAYS if len(shared) > 1 else _LEAST_SHARE_ON_ONE_DAY
        if min(map(len, on_those)) > least * min(len(self), len(other)):
            if _share_rare_baskets(*on_those) or _have_like_counts(*on_those):
                return True
            # This holds whatever the products are called.
            if same_counts(self._by_day(), other._by_day()):
                return True
        is_undated = _NO_DAY in self.days or _NO_DAY in other.days
        return is_undated and _have_like_counts(self.words, other.words)

    def _may_be_in(self, other: "BasketFingerprints") -> Mask:
        if _NO_DAY in (days := np.unique(other.days)):
            return np.ones(len(self), dtype=np.bool_)
        return np.isin(self.days, [_NO_DAY, *days, *days - 1, *days + 1])

    def _by_day(self) -> Counter[int]:
        days, counts = np.unique(self.days[self.days != _NO_DAY], return_counts=True)
        return Counter(dict(zip(days.tolist(), counts.tolist(), strict=True)))


def counts_by_name(sales: Baskets) -> Counter[str]:
    return Counter(dict(zip(map(name_key, sales.items), sales.item_counts().tolist(), strict=True)))


def same_counts(one: Counter[Any], other: Counter[Any]) -> bool:
    """Whether more products or days have the very same count than in two separate sales.

    Leaving out a few common products changes nearly every basket, and no other product's count.
    """
    keys = [key for key, count in (one & other).items() if count >= _LEAST_TELLING_COUNT]
    equal = [one[key] for key in keys if one[key] == other[key]]
    # Two Poisson counts near c are equal with a chance of 1 / sqrt(4 pi c).
    log_chance = -sum(math.log(4 * math.pi * count) for count in equal) / 2
    return math.log(math.comb(len(keys), len(equal))) + log_chance < _LOG_CHANCE


def shape_of(sales: Baskets) -> str:
    """A digest of the sales that does not depend on the names."""
    counts = np.sort(sales.item_counts()), np.bincount(sales.contents.lengths())
    return digest_of(*(each.astype("<i8").tobytes() for each in counts)).hex()


def _are_matched(words: Words, others: Words) -> Mask:
    """Which words have an equal among the others, each of which serves once."""
    order, others = np.argsort(words, kind="stable"), np.sort(others)
    ascending, found = words[order], np.empty(len(words), dtype=np.bool_)
    equals = others.searchsorted(ascending, "right") - others.searchsorted(ascending)
    found[order] = np.arange(len(words)) - ascending.searchsorted(ascending) < equals
    return found


def _share_rare_baskets(one: Words, other: Words) -> bool:
    """Whether too many of the baskets that the longer list has once are in the shorter too."""
    in_small, in_large = _counts_in_both(one, other)
    # By Good and Turing, the baskets seen twice tell how often those seen once come again.
    by_chance = in_small.sum() * (2 * np.count_nonzero(in_large == 2) + 1) / in_large.sum()
    again = np.count_nonzero(in_small[in_large == 1])
    return bool(again > 1.5 * by_chance + 4 * math.sqrt(by_chance) + 2)


def _have_like_counts(one: Words, other: Words) -> bool:
    """Whether one list is within the other, or its kinds of basket are too equally common."""
    in_small, in_large = _counts_in_both(one, other)
    usual_difference = 0.8 * np.sqrt(in_small + in_large).sum()
    return bool(
        (in_small <= in_large).all() or abs(in_small - in_large).sum() < 0.4 * usual_difference
    )


def _counts_in_both(one: Words, other: Words) -> tuple[Ints, Ints]:
    """How often each distinct fingerprint is in the shorter list, and in the longer."""
    small, large = sorted((one, other), key=len)
    distinct, places = np.unique(np.append(small, large), return_inverse=True)
    first, second = (
        np.bincount(each, minlength=len(distinct)) for each in np.split(places, [len(small)])
    )
    return first, second
