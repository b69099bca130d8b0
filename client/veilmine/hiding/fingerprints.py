"""Keyed names for baskets, and the secret orders that follow from them.

They depend on what a basket holds and never on where it stood in the file.
"""

import numpy as np

from veilmine.hiding.owner_key import OwnerKey
from veilmine_common.ragged import Ints, Ragged, Words


def sums_by_row(rows: Ragged, word_of_value: Words) -> Words:
    running = np.zeros(len(rows.values) + 1, dtype=np.uint64)
    np.cumsum(word_of_value[rows.values], out=running[1:])
    return np.diff(running[rows.starts])


def told_apart(key: OwnerKey, fingerprints: Words) -> Words:
    """Equal baskets get different words: the first of them one, the second another, and so on."""
    return key.scramble(fingerprints, occurrences(fingerprints))


def occurrences(words: Words) -> Ints:
    """For each word, how many equal ones come before it."""
    order = np.argsort(words, kind="stable")
    ascending = words[order]
    before = np.empty(len(order), dtype=np.int64)
    before[order] = np.arange(len(order)) - ascending.searchsorted(ascending)
    return before


def digest_of(key: OwnerKey, fingerprints: Words) -> int:
    """Names a whole file. The digests of its parts add up to it, modulo 2**64."""
    return int(key.derived("digest").scramble(fingerprints).sum())


def shuffling_key(key: OwnerKey, digest: int) -> OwnerKey:
    """Files that differ at all are shuffled differently, so their lines cannot be lined up."""
    return key.derived(f"shuffle {digest % 2**64}")


def shuffled_order(key: OwnerKey, fingerprints: Words) -> Ints:
    return np.argsort(told_apart(shuffling_key(key, digest_of(key, fingerprints)), fingerprints))
