"""Dividing the search among groups of items, as Parallel FP-Growth does.

Items are numbered from the rarest up, and item i is in group i modulo the number of groups. A
group finds the itemsets whose rarest item it holds. So from each basket it needs only the tail
that begins at the first of its own items.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmine_common.ragged import Ints, Ragged

# An executor's core holds one group at a time.
GROUP_PURCHASES = 2**24


class Tails(NamedTuple):
    """Both in the narrowest type that fits, as they are encrypted and cross the network."""

    lengths: NDArray[Any]
    items: NDArray[Any]


def count_groups(counts: Ints, baskets: int, cores: int) -> int:
    """One for each core, and more if a group's tails would not fit. `counts` ascend."""
    purchases = int(counts.sum())
    if purchases <= GROUP_PURCHASES:
        return min(cores, len(counts))
    # The tails' total with one group for each item, if items were bought independently.
    commoner = purchases - np.cumsum(counts)
    tails = float(counts @ (1 + commoner / baskets))
    return min(cores * math.ceil(tails / GROUP_PURCHASES / cores), len(counts))


def split_into_tails(baskets: Ragged, groups: int) -> Iterator[tuple[int, Tails]]:
    items = _narrowed(baskets.values)
    group_of_purchase = _narrowed(baskets.values % groups)
    by_group = np.argsort(group_of_purchase, kind="stable")
    bounds = np.cumsum(np.bincount(group_of_purchase, minlength=groups))
    end_of_basket = np.repeat(baskets.starts[1:], baskets.lengths())
    for group, positions in enumerate(np.split(by_group, bounds[:-1])):
        if not len(positions):
            continue
        ends = end_of_basket[positions]
        firsts = np.flatnonzero(np.diff(ends, prepend=0))
        starts, ends = positions[firsts], ends[firsts]
        lengths = ends - starts
        taken = np.repeat(ends - np.cumsum(lengths), lengths)
        taken += np.arange(len(taken))
        yield group, Tails(_narrowed(lengths), items[taken])


def join_tails(shares: Iterable[Tails]) -> Ragged:
    nothing = np.empty(0, dtype=np.uint8)
    lengths, items = zip(Tails(nothing, nothing), *shares, strict=True)
    return Ragged.from_lengths(np.concatenate(lengths), np.concatenate(items, dtype=np.int32))


def _narrowed(numbers: Ints) -> NDArray[Any]:
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))
