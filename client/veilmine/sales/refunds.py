"""Refunds that cancel their sales: in the same order, and also from another export of it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmine.io.column import groups_of
from veilmine_common.ragged import Floats, Ints, Mask

REFUNDED = "cancelled by a refund"
# In place of a refund's quantity, for a line that is itself the sale and is marked as undone. A
# void or refund is final. A failed order can be paid later, so it undoes only an earlier file's.
VOIDED, CANCELLED = np.inf, np.nan

Quantities = NDArray[np.floating]


class Lines(NamedTuple):
    baskets: Ints
    # Equal for all the spellings of a name.
    items: Ints
    files: Ints
    quantities: Quantities

    def at(self, rows: Ints | Mask) -> "Lines":
        return Lines(self.baskets[rows], self.items[rows], self.files[rows], self.quantities[rows])


def shares_left(sales: Lines, refunds: Lines) -> tuple[Ints, Floats]:
    """The sold lines that a refund touches, and the share of each that is left, from 0 to 1."""
    lines = np.flatnonzero(np.isin(sales.baskets, refunds.baskets))
    sales = sales.at(lines)
    both = [np.append(sold, back) for sold, back in zip(sales[:3], refunds[:3], strict=True)]
    pairs = groups_of([np.unique(both[0], return_inverse=True)[1], both[1]])
    in_files = groups_of([pairs, both[2]])
    (sold_pairs, back_pairs), (sold_in_files, back_in_files) = (
        np.split(each, [len(lines)]) for each in (pairs, in_files)
    )
    count = int(pairs.max(initial=0)) + 1
    last_file = np.full(count, -1)
    np.maximum.at(last_file, sold_pairs, sales.files)

    # A marked line beside a sold one of its own file is one of several, of which the rest stand.
    is_mark, is_alone = ~np.isfinite(refunds.quantities), ~np.isin(back_in_files, sold_in_files)
    undoes = is_alone & ((refunds.quantities == VOIDED) | (refunds.files > last_file[back_pairs]))
    quantities = np.where(is_mark, np.where(undoes, np.inf, 0), refunds.quantities)
    # Exports that overlap list the same refund, so the file that has the most counts.
    returned = np.zeros(count)
    np.maximum.at(returned, back_pairs, np.bincount(back_in_files, quantities)[back_in_files])
    bought = np.maximum(np.bincount(sold_pairs, sales.quantities, count), 1e-9)
    shares = (1 - returned / bought)[sold_pairs]
    is_touched = shares < 1
    # Weights are stored with seven digits.
    return lines[is_touched], np.where(shares < 1e-5, 0, shares)[is_touched]
