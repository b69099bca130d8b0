"""Telling which products at least three members sell, while the others stay unknown.

A member could test a guessed name against any pseudonym that it sees. So the members first set
their products' cells in a Bloom filter, and learn only which cells three of them have set.

- Up to eight members use `_by_ranks`, in which no one can count as more than one seller.
- Its traffic grows with the square of the members, so more use `_by_helpers`. There a member could
  count as several, which `require_sellers` finds before a product is counted.
"""

import math

import numpy as np

from veilmine.groups.keys import blamed_on_member
from veilmine.groups.secure_sum import Party
from veilmine.groups.sketches import bloom_cells
from veilmine_common.protocol.fields import FIELD_8, FIELD_32
from veilmine_common.protocol.limits import MIN_GROUP_MEMBERS
from veilmine_common.ragged import Ints, Mask, Words

MOST_MEMBERS_BY_RANKS = 8
# More hashes would offer fewer rare pseudonyms by chance, but each gives a hint about a guess.
_HASHES, _CELLS_OF_PRODUCT = 8, 23
_MOST_BYTES = 2**24
# The seats of the two members who mask the counts, and of the one who reads the tests.
_FIRST, _SECOND, _REFEREE = range(3)


def may_be_common(party: Party, pseudonyms: Words, sizes: list[int]) -> Mask:
    """Which of this member's products pass the filter, as each that three sell does.

    `sizes` bounds every member's number of products.
    """
    count, hashes = filter_size(sizes)
    cells = bloom_cells(pseudonyms, count, hashes)
    is_set = np.zeros(count, dtype=np.bool_)
    is_set[cells] = True
    if len(sizes) <= MOST_MEMBERS_BY_RANKS:
        passes = _by_ranks(party, is_set, _rows(len(sizes)))
    else:
        passes = _by_helpers(party, is_set)
    return np.asarray(passes[cells].all(axis=1))


def filter_size(sizes: list[int]) -> tuple[int, int]:
    """The filter's numbers of cells and of hashes."""
    is_small = len(sizes) <= MOST_MEMBERS_BY_RANKS
    room = _MOST_BYTES // (_rows(len(sizes)) ** 2 if is_small else MIN_GROUP_MEMBERS)
    most_common = max(*sizes, sum(sizes) // MIN_GROUP_MEMBERS)
    count = min(_CELLS_OF_PRODUCT * most_common, room)
    return count, min(math.ceil(count / most_common * math.log(2)), _HASHES)


def require_sellers(party: Party, members: int, sellers: Ints, is_sold: Mask) -> None:
    """Require that some products have as many sellers as was said. `is_sold` marks our own."""
    if members <= MOST_MEMBERS_BY_RANKS:
        return
    rows = members - sellers + 1
    batch_of_product = np.cumsum(rows**2) // _MOST_BYTES
    for batch in np.unique(batch_of_product):
        own_rows, own = rows[batch_of_product == batch], is_sold[batch_of_product == batch]
        random = party.keys.own_random(FIELD_8, 2 * int(own_rows.sum()))
        sizes, counts = np.unique(own_rows, return_counts=True)
        shares = np.split(random, np.cumsum(2 * sizes * counts)[:-1])
        parts = [
            _rank_one(own[own_rows == size], size, share)
            for size, share in zip(sizes.tolist(), shares, strict=True)
        ]
        totals = np.split(party.sum(FIELD_8, np.concatenate(parts)), np.cumsum(sizes**2 * counts))
        for size, total in zip(sizes.tolist(), totals, strict=False):
            if not _are_singular(total.reshape(-1, size, size)).all():
                raise blamed_on_member(
                    "a member has counted itself as several sellers of a product"
                )


def _by_ranks(party: Party, is_set: Mask, rows: int) -> Mask:
    """Which of this member's cells three have set, in one sum.

    A cell is a square matrix, with two rows fewer than there are members. A member who has NOT set
    it adds a random matrix of rank 1. So the sum is singular if three have set it, and otherwise
    it is a random matrix, whether none, one or two have. A member who takes its own part out sees
    the cells that two others have set, as it would by setting them all.
    """
    random = party.keys.own_random(FIELD_8, 2 * len(is_set) * rows)
    total = party.sum(FIELD_8, _rank_one(is_set, rows, random))
    passes = is_set.copy()
    passes[is_set] = _are_singular(total.reshape(-1, rows, rows)[is_set])
    return passes


def _by_helpers(party: Party, is_set: Mask) -> Mask:
    """Which cells three members have set, in three sums. No one member learns more.

    It is a private simultaneous messages protocol (Feige, Kilian and Naor, 1994):

    1. All add their marks, and two helpers each add a mask. So the helpers share each count `c`.
    2. They add up `r (c - k)` for `k` of 0, 1 and 2, with secret factors `r` and in a secret
       rotation. The referee adds a pad, and alone reads the sum: it has a zero where `c` < 3.
    3. The referee tells the others which cells have none.
    """
    keys, prime, size = party.keys, FIELD_8.prime, len(is_set)
    is_helper = keys.seat in (_FIRST, _SECOND)
    mask = keys.own_random(FIELD_8, size) if is_helper else np.zeros(size, dtype=np.uint64)
    masked = party.sum(FIELD_8, (is_set + mask) % prime)

    own = np.zeros((MIN_GROUP_MEMBERS, size), dtype=np.uint64)
    if is_helper:
        random = keys.pair_random(_FIRST + _SECOND - keys.seat, FIELD_32, own.size + size)
        rotations, factors = random[:size], random[size:].reshape(own.shape) % (prime - 1) + 1
        tested = (np.arange(len(own), dtype=np.uint64)[:, None] + rotations) % len(own)
        share = 2 * prime - mask + (masked - tested if keys.seat == _FIRST else 0)
        own = factors * share % prime
    elif keys.seat == _REFEREE:
        own = keys.own_random(FIELD_8, own.size).reshape(own.shape)
    tests = party.sum(FIELD_8, own.ravel()).reshape(own.shape)

    passes = (tests != own).all(axis=0) & (keys.seat == _REFEREE)
    packed = np.packbits(np.append(passes, np.zeros(-size % 16, dtype=np.bool_))).view("<u2")
    told = party.sum(FIELD_32, packed.astype(np.uint64)).astype("<u2")
    return np.unpackbits(told.view(np.uint8), count=size).astype(np.bool_)


def _rows(members: int) -> int:
    """One more than the members who may lack a common product."""
    return members - MIN_GROUP_MEMBERS + 1


def _rank_one(is_set: Mask, rows: int, random: Words) -> Words:
    """For each cell a random matrix of rank 1, or zeros if it is set; all in one vector."""
    left, right = random.astype(np.uint16).reshape(2, len(is_set), rows)
    left[is_set] = 0
    return (left[:, :, None] * right[:, None, :] % FIELD_8.prime).ravel().astype(np.uint64)


def _are_singular(matrices: Words) -> Mask:
    """By Gaussian elimination without division, on all the matrices at once."""
    left, each = matrices.astype(np.int32), np.arange(len(matrices))
    is_singular = np.zeros(len(left), dtype=np.bool_)
    for _ in range(left.shape[1]):
        chosen = left[:, :, 0].argmax(axis=1)
        pivots = left[each, chosen]
        left[each, chosen] = left[:, 0]
        is_singular |= pivots[:, 0] == 0
        scaled = left[:, 1:, 1:] * pivots[:, :1, None]
        left = (scaled - left[:, 1:, :1] * pivots[:, None, 1:]) % FIELD_8.prime
    return is_singular
