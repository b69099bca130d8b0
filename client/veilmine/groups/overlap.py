"""Recognising sales that were seen before, in another export and perhaps read another way.

Where both have dates, the days decide. Otherwise a basket is known by its items, and the tests are
statistical. Ids play no part, since they change from one export to the next.
"""

import hashlib
import math
from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from veilmine.groups.keys import digest_of
from veilmine.io.names import name_key
from veilmine.sales.baskets import Baskets
from veilmine_common.ragged import Ints, Mask, Words, occurrences

_NO_DAY = np.iinfo(np.int64).min
# Two exports may each have a part of the day between them.
_LEAST_SHARE_ON_SAME_DAYS, _LEAST_SHARE_ON_ONE_DAY = 0.05, 0.5
# The rest may lack a date, as a stray line does.
_LEAST_SHARE_DATED = 0.9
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
        # One date for all may be that of the export.
        if len(np.setdiff1d(days, [_NO_DAY])) < 2:
            days[:] = _NO_DAY
        order = np.argsort(words)
        return cls(words[order], days[order])

    def __len__(self) -> int:
        return len(self.words)

    def without(self, part: "BasketFingerprints") -> Self | None:
        """The baskets that are left when a part is taken out; None unless all of it is there."""
        own, theirs = self._with_days(), part._with_days()
        is_taken, lacking = _are_matched(own, theirs), part.words[~_are_matched(theirs, own)]
        # What has no match on its own day may have one with no date, or in another time zone.
        near = np.flatnonzero(self._may_be_in(part) & ~is_taken)
        is_taken[near] = _are_matched(self.words[near], lacking)
        if np.count_nonzero(is_taken) < len(part):
            return None
        return type(self)(self.words[~is_taken], self.days[~is_taken])

    @property
    def is_dated(self) -> bool:
        return bool((self.days != _NO_DAY).mean() >= _LEAST_SHARE_DATED)

    @property
    def next_day(self) -> str:
        """The day after the last one."""
        return str(np.datetime64(int(self.days.max()) + 1, "D"))

    def digest(self) -> bytes:
        return digest_of(np.sort(self._with_days()).astype("<u8").tobytes())

    def shares_days_with(self, other: "BasketFingerprints") -> bool:
        """Whether the two have more days in common than adjoining exports would."""
        shared = np.setdiff1d(np.intersect1d(self.days, other.days), [_NO_DAY])
        least = _LEAST_SHARE_ON_SAME_DAYS if len(shared) > 1 else _LEAST_SHARE_ON_ONE_DAY
        on_those = min(np.count_nonzero(np.isin(each.days, shared)) for each in (self, other))
        return bool(on_those > least * min(len(self), len(other)))

    def shares_baskets_with(self, other: "BasketFingerprints") -> bool:
        """Whether their items agree more than those of two separate periods would."""
        small, large = sorted((self.words, other.words), key=len)
        distinct, places = np.unique(np.append(small, large), return_inverse=True)
        in_small, in_large = (
            np.bincount(each, minlength=len(distinct)) for each in np.split(places, [len(small)])
        )
        # By Good and Turing, the baskets seen twice tell how often those seen once come again.
        by_chance = len(small) * (2 * np.count_nonzero(in_large == 2) + 1) / len(large)
        again = np.count_nonzero(in_small[in_large == 1])
        # Where few products make few kinds of basket, it is their counts that agree too well.
        usual_difference = 0.8 * np.sqrt(in_small + in_large).sum()
        return bool(
            (in_small <= in_large).all()
            or again > 1.5 * by_chance + 4 * math.sqrt(by_chance) + 2
            or abs(in_small - in_large).sum() < 0.4 * usual_difference
        )

    def _with_days(self) -> Words:
        return self.words + self.days.view(np.uint64)

    def _may_be_in(self, other: "BasketFingerprints") -> Mask:
        if _NO_DAY in (days := np.unique(other.days)):
            return np.ones(len(self), dtype=np.bool_)
        return np.isin(self.days, [_NO_DAY, *days, *days - 1, *days + 1])


def counts_by_name(sales: Baskets) -> Counter[str]:
    return Counter(dict(zip(map(name_key, sales.items), sales.item_counts().tolist(), strict=True)))


def same_counts(one: Counter[str], other: Counter[str]) -> bool:
    """Whether more products have the very same count than in two separate periods.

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
    others = np.sort(others)
    return occurrences(words) < others.searchsorted(words, "right") - others.searchsorted(words)
