"""Freivalds' check of a whole product C = transpose(A) x B, without computing it.

For secret random r and s, transpose(r) C s must equal (A r) . (B s) modulo a prime. A wrong C
passes one trial with a chance of at most 2 / (prime - 1), and one wrong cell never does.
"""

import numpy as np
from numpy.typing import NDArray

from veilmine.randomness import secret_words
from veilmine_common.ragged import Ints, Mask

# Larger than any count, and small enough for a product of two residues to fit in 64 bits.
_PRIME = 2**31 - 1
_TRIALS = 3
_CELLS_AT_ONCE = 2**20


class Freivalds:
    def __init__(self, left_columns: int, right_columns: int) -> None:
        self.left_weights, self.right_weights = map(_secret_weights, (left_columns, right_columns))
        self._expected = np.zeros(_TRIALS, dtype=np.int64)

    def add_rows(self, weighed_left: Ints, weighed_right: Ints) -> None:
        """Take in some rows of A r and of B s."""
        self._expected = (
            self._expected + _dot(weighed_left % _PRIME, weighed_right % _PRIME)
        ) % _PRIME

    def accepts(self, product: Ints, rows: int) -> bool:
        # A multiple of the prime would go unseen, but no count is that large.
        if product.min() < 0 or product.max() > rows:
            return False
        step = max(1, _CELLS_AT_ONCE // product.shape[1])
        by_row = [
            _dot(product[None, start : start + step], self.right_weights[:, None])
            for start in range(0, len(product), step)
        ]
        found = _dot(np.concatenate(by_row, axis=1), self.left_weights)
        return bool(np.array_equal(found, self._expected))


def weigh(weights: Ints, bits: Mask) -> NDArray[np.int64]:
    """Each row's sum of the weights of its set columns. `bits` has one array per column.

    It takes the same time whatever the bits are, since the provider can time the messages.
    """
    weighed = np.zeros((_TRIALS, bits.shape[1]), dtype=np.int64)
    for column, column_bits in enumerate(bits):
        weighed += weights[:, column, None] * column_bits
    return weighed


def _secret_weights(columns: int) -> NDArray[np.int64]:
    words = secret_words(_TRIALS * columns) % np.uint64(_PRIME - 1) + np.uint64(1)
    return words.astype(np.int64).reshape(_TRIALS, columns)


def _dot(first: Ints, second: Ints) -> NDArray[np.int64]:
    return np.asarray((first.astype(np.int64) * second % _PRIME).sum(axis=-1) % _PRIME)
