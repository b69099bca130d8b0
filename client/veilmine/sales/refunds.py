"""Refunds that cancel their sales: in the same order, and also from another export of it."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from veilmine.io.column import Stack, looked_up
from veilmine.io.grouping import groups_of
from veilmine.io.names import name_key
from veilmine.sales.money import Amounts
from veilmine.sales.purchases import Purchases, Quantities
from veilmine_common.ragged import Floats, Ints, Mask

REFUNDED = "cancelled by a refund"
# In place of a refund's quantity, for a line that is itself the sale and is marked as undone. A
# void or refund is final. A failed order can be paid later, so it undoes only an earlier file's.
VOIDED, CANCELLED = np.inf, np.nan


class ItemQuantities(NamedTuple):
    """Sold or refunded lines, as much of them as it takes to match the two."""

    baskets: Ints
    # Equal for all the spellings of a name.
    items: Ints
    files: Ints
    quantities: Quantities

    def at(self, rows: Ints | Mask) -> "ItemQuantities":
        return ItemQuantities(
            self.baskets[rows], self.items[rows], self.files[rows], self.quantities[rows]
        )


def shares_left(sales: ItemQuantities, refunds: ItemQuantities) -> tuple[Ints, Floats]:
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


def money_or_zeros(lines: Purchases) -> Amounts:
    return np.zeros(len(lines)) if lines.amounts is None else lines.amounts


def less_own_refunds(sold: Purchases) -> Purchases:
    """One file's purchases, less what its own refunds undo."""
    if not sold.refunds:
        return replace(sold, refunds=None, quantities=None)
    files = (np.broadcast_to(np.int32(0), len(each)) for each in (sold, sold.refunds))
    return less_refunds(sold, next(files), sold.refunds, next(files))


def less_refunds(sold: Purchases, files: Ints, back: Purchases, their_files: Ints) -> Purchases:
    """The purchases and their money, less what the refunds in `back` undo.

    `files` and `their_files` give the file of each sold and each refunded line.
    """
    # Only the baskets with a refund matter, and they are few.
    has_refund = np.zeros(1 + int(max(sold.baskets.max(initial=0), back.baskets.max())), np.bool_)
    has_refund[back.baskets] = True
    near = np.flatnonzero(looked_up(has_refund, sold.baskets))
    names = Stack([sold.spellings.at(near), back.spellings]).column().mapped(name_key)
    items, their_items = np.split(names.codes, [len(near)])
    sales = ItemQuantities(sold.baskets[near], items, files[near], sold.quantities_or_ones()[near])
    returns = ItemQuantities(back.baskets, their_items, their_files, back.quantities_or_ones())
    lines, shares = shares_left(sales, returns)
    if sold.amounts is not None:
        # A refund that names its money takes back that much, and any other its share by quantity.
        paid = sales._replace(quantities=sold.amounts[near] * 1.0)
        repaid, shares_of_money = shares_left(
            paid, returns._replace(quantities=money_or_zeros(back) * 1.0)
        )
        left = np.ones(len(near))
        left[lines], left[repaid] = shares, shares_of_money
        sold.amounts[near] = np.rint(sold.amounts[near] * left)
    is_kept = np.ones(len(sold), dtype=np.bool_)
    is_kept[near[lines[shares == 0]]] = False
    left_out = sold.left_out + Counter({REFUNDED: int((shares == 0).sum())})
    return replace(sold, refunds=None, quantities=None, left_out=left_out).at(is_kept)
