"""A small keyed sample of what a file's baskets hold, by which to recognise the same sales."""

import numpy as np

from veilmine.hiding.owner_key import OwnerKey
from veilmine_common.ragged import Words

_SIZE = 4096
# In a small bakery, up to two thirds of one month's kinds of basket come again in other months.
_SAME_SALES = 0.8


def sketch_of(key: OwnerKey, fingerprints: Words) -> Words:
    """The lowest words of the distinct baskets, from fingerprints of their items alone."""
    return merged(key.derived("sketch").scramble(fingerprints))


def merged(*sketches: Words) -> Words:
    return np.unique(np.concatenate(sketches))[:_SIZE]


def one_holds_the_other(one: Words, other: Words) -> bool:
    # Above the end of a full sketch, nothing is known of its file.
    for full in [each for each in (one, other) if len(each) == _SIZE]:
        one, other = one[one <= full[-1]], other[other <= full[-1]]
    fewer = min(len(one), len(other))
    # A small file comes near that share by chance.
    return 0 < min(_SAME_SALES * fewer + fewer**0.5, fewer) <= len(np.intersect1d(one, other))
