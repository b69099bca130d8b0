"""Mining the members' sales as if they were pooled, by secure sums alone.

`common_products` finds the products that at least three members sell. `mine_levels` is then the
distributed Apriori of Cheung et al. (1996): an itemset that is frequent in the group is frequent in
some shop, so each level first finds those candidates, by a secure OR, and opens only their totals.

All members make the same calls in the same order, since each follows from the totals before it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from veilmine.groups.keys import blamed_on_member
from veilmine.groups.secure_sum import Party
from veilmine.groups.sellers import may_be_common, require_sellers
from veilmine.groups.sketches import records_in, table_length, table_of
from veilmine.groups.terms import Terms
from veilmine.protocol.lattice import MAX_CANDIDATES, Lattice, Level
from veilmine.sales.baskets import Baskets
from veilmine_common.errors import LimitError
from veilmine_common.protocol import limits
from veilmine_common.protocol.fields import FIELD_32
from veilmine_common.ragged import Ints, Mask, Words

# Under this many candidates, a word for each costs less than one more sum.
_FEW_CANDIDATES = 2**15
_NAME_BYTES_IN_WORD = 3
_RESERVED_BASKETS = 2
_TRIES_AT_FULL_SIZE = 4


@dataclass(frozen=True, eq=False)
class CommonProducts:
    """The products that at least three members sell, in an order that all agree on."""

    pseudonyms: Words
    # Each one's position among this member's own products, or -1.
    own_items: Ints
    # This member's other products whose pseudonyms were sent, as they passed the filter.
    exposed: Ints


@dataclass(frozen=True, eq=False)
class Pooled:
    """What every member learns from the counting."""

    baskets: int
    min_count: int
    # The frequent products' positions in the common ones. The lattice numbers them from 0.
    products: Ints
    lattice: Lattice


def common_products(
    party: Party, terms: Sequence[Terms], pseudonyms: Words, is_countable: Mask
) -> CommonProducts:
    """Find them among this member's countable products, and the others'."""
    sizes, countable = [each.products for each in terms], np.flatnonzero(is_countable)
    offered = countable[may_be_common(party, pseudonyms[countable], sizes)]
    likely = max(sizes) * (1 if len(terms) == limits.MIN_GROUP_MEMBERS else 2)
    found, sellers = _union(party, pseudonyms[offered], None, likely, sum(sizes))
    found, sellers = (each[sellers >= limits.MIN_GROUP_MEMBERS] for each in (found, sellers))
    if (sellers > len(terms)).any():
        raise blamed_on_member("a product has more sellers than the group has members")
    # What was held back is not sold, whatever a member claims. To stop would name its seller.
    own = dict(zip(map(tuple, pseudonyms[offered].tolist()), offered.tolist(), strict=True))
    own_items = np.array([own.get(tuple(words), -1) for words in found.tolist()], dtype=np.int64)
    require_sellers(party, len(terms), sellers.astype(np.int64), own_items >= 0)
    return CommonProducts(found, own_items, np.setdiff1d(offered, own_items))


def mine_levels(
    party: Party,
    members: int,
    sales: Baskets,
    common: CommonProducts,
    min_count_of: Callable[[int], int],
    max_length: int | None,
) -> Pooled:
    """The frequent itemsets of the common products."""
    baskets = int(party.sum(FIELD_32, np.array([len(sales)], dtype=np.uint64))[0])
    if baskets < len(sales):
        raise blamed_on_member("the group has fewer baskets than you")
    min_count = min_count_of(baskets)
    own_least = local_threshold(min_count, members, len(sales), baskets)

    def totals_of(own: Ints, most: Ints | int) -> Ints:
        totals = np.zeros(len(own), dtype=np.int64)
        if len(opened := _marked_by_any(party, np.flatnonzero(own >= own_least), len(own))):
            totals[opened] = party.sum(FIELD_32, own[opened].astype(np.uint64))
        if (totals[opened] < own[opened]).any() or (totals > most).any():
            raise blamed_on_member("a member's counts are impossible")
        return totals

    # An item that this shop lacks is the one after its own, which no basket holds.
    items = np.where(common.own_items < 0, len(sales.items), common.own_items)
    totals, lattice = totals_of(np.append(sales.item_counts(), 0)[items], baskets), Lattice()
    products = np.flatnonzero(totals >= min_count)
    lattice.add(Level.of_single(np.arange(len(products))), totals[products])
    items = items[products].astype(np.int32)
    while len(lattice.levels) != max_length and len(candidates := _next(lattice)):
        # numba is slow to load, and a run with no pair to count does without it.
        from veilmine.rules.counting import count_itemsets

        own = count_itemsets(sales.contents, len(sales.items) + 1, items[candidates.items])
        totals = totals_of(own, lattice.counts[-1][candidates.without].min(axis=1))
        if not (is_frequent := totals >= min_count).any():
            break
        lattice.add(candidates.where(is_frequent), totals[is_frequent])
    return Pooled(baskets, min_count, products, lattice)


def local_threshold(min_count: int, members: int, own_baskets: int, baskets: int) -> int:
    """The least count at which an itemset is frequent in one shop.

    An itemset that is under it in every shop is under `min_count` in all. The shares follow the
    shops' sizes, after a few baskets for each, or a tiny shop would mark its single baskets.
    """
    reserved = min(_RESERVED_BASKETS, (min_count - 1) // (2 * members))
    return 1 + reserved + (min_count - 1 - members * reserved) * own_baskets // baskets


def common_names(party: Party, terms: Sequence[Terms], own: Sequence[str | None]) -> list[str]:
    """The name that most sellers give each product. `own` has None for one that is not sold."""
    if not own:
        return []
    length = max(each.name_bytes for each in terms) // _NAME_BYTES_IN_WORD * _NAME_BYTES_IN_WORD
    sold = [product for product, name in enumerate(own) if name is not None]
    content = b"".join(str(own[product]).encode()[:length].ljust(length, b"\0") for product in sold)
    digits = np.frombuffer(content, np.uint8).reshape(
        len(sold), length // _NAME_BYTES_IN_WORD, _NAME_BYTES_IN_WORD
    )
    shifts = np.array([16, 8, 0], dtype=np.uint64)
    records = np.column_stack((np.array(sold, dtype=np.uint64), (digits << shifts).sum(axis=2)))
    found, sellers = _union(party, records, None, len(own) * 3 // 2, len(own) * len(terms))
    names = {}
    # The last to be written stays: the commonest, and of equals the first in the alphabet.
    for record in found[np.argsort(-sellers.astype(np.int64), kind="stable")[::-1]]:
        text = (record[1:, None] >> shifts).astype(np.uint8).tobytes()
        names[int(record[0])] = text.rstrip(b"\0").decode(errors="ignore")
    if names.keys() != set(range(len(own))):
        raise blamed_on_member("a product has no name")
    return [names[product] for product in range(len(own))]


def _next(lattice: Lattice) -> Level:
    if sum(map(len, lattice.levels)) > limits.MAX_ITEMSETS:
        raise limits.too_many_itemsets(limits.MAX_ITEMSETS)
    try:
        return lattice.levels[-1].candidates()
    except LimitError:
        raise LimitError(
            f"A level has more than {MAX_CANDIDATES:,} candidates, which is too many for a group. "
            "Agree on a higher `min_support=`, or on a `max_length=`."
        ) from None


def _marked_by_any(party: Party, marked: Ints, count: int) -> Ints:
    """The secure OR: those of `count` candidates that some member has marked.

    A mark is a random weight, so that a sum does not show how many members have made it.
    """
    if count > _FEW_CANDIDATES:
        most = int(party.sum(FIELD_32, np.array([len(marked)], dtype=np.uint64))[0])
        if table_length(most, 1) < count:
            weights = _weights(party, len(marked))
            found = _union(party, marked.astype(np.uint64)[:, None], weights, most, most)[0][:, 0]
            if (found >= count).any():
                raise blamed_on_member("a member has marked a candidate that does not exist")
            return found.astype(np.int64)
    vector = np.zeros(count, dtype=np.uint64)
    vector[marked] = _weights(party, len(marked))
    return np.flatnonzero(party.sum(FIELD_32, vector))


def _weights(party: Party, count: int) -> Words:
    return np.maximum(party.keys.own_random(FIELD_32, count), 1)


def _union(
    party: Party, records: Words, weights: Words | None, likely: int, most: int
) -> tuple[Words, Words]:
    """All members' records with their total weights, which are 1 unless given.

    The table first has room for the `likely` number of records, and grows if that is too little.
    """
    weights = np.ones(len(records), dtype=np.uint64) if weights is None else weights
    capacity, tries_left = min(likely, most), _TRIES_AT_FULL_SIZE
    while tries_left:
        if table_length(capacity, records.shape[1]) * FIELD_32.width > limits.MAX_GROUP_SUM_BYTES:
            raise limits.too_large_a_sum()
        seed = party.keys.shared_seed()
        total = party.sum(FIELD_32, table_of(records, weights, capacity, seed))
        if found := records_in(total, records.shape[1], seed):
            return found
        # Even a table with enough room fails by chance, about once in a thousand.
        tries_left -= capacity >= most
        capacity = max(min(4 * capacity, most), capacity + 1)
    raise blamed_on_member("a member's part of a sum is no list of products or itemsets")
