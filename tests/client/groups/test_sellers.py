"""Finding what three members sell shows nothing of the rest, and no one can count as several."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

import veilmine
from veilmine.groups import pooling, sellers
from veilmine.groups.keys import Group, Roster
from veilmine.groups.secure_sum import SecureSum
from veilmine.groups.sketches import bloom_cells
from veilmine_common.protocol.fields import FIELD_8


class Member:
    """A party whose sums are added among threads. It remembers all that it gave and got."""

    def __init__(self, keys, board, barrier):
        self.keys, self._board, self._barrier, self.view = keys, board, barrier, []

    def sum(self, field, vector):
        self._board[self.keys.seat] = field.decode(self.keys.contribution(field, vector))
        self._barrier.wait(60)
        content = field.encode(sum(self._board.values()) % field.prime)
        self._barrier.wait(60)
        self.view.append((vector, self.keys.total(field, len(vector), content)))
        return self.view[-1][1]


def together(count, work):
    """The members, and what `work(member, seat)` gives for each."""
    group = Group(tuple(f"shop {seat}" for seat in range(count)), bytes(32))
    keys = [X25519PrivateKey.from_private_bytes(bytes([seat + 1]) * 32) for seat in range(count)]
    entries, shared = (
        [group.entry(*each) for each in enumerate(keys)],
        ({}, threading.Barrier(count)),
    )
    members = [
        Member(SecureSum(Roster.checked(group, entries, seat, key), [], bytes([seat])), *shared)
        for seat, key in enumerate(keys)
    ]
    with ThreadPoolExecutor(count) as threads:
        return members, list(threads.map(work, members, range(count)))


def catalogues(members):
    """Pseudonyms, 200 each with no seller, one, two, three and all; and who sells each."""
    random = np.random.default_rng(members)
    counts = np.repeat([0, 1, 2, 3, members], 200)
    sells = random.permuted(np.arange(members) < counts[:, None], axis=1)
    return random.integers(2**31, size=(1000, 3), dtype=np.uint64), counts, sells.T


@pytest.mark.parametrize("members", [3, 4, 8, 9, 14])
def test_a_member_offers_just_its_products_that_three_sell(members):
    pseudonyms, counts, sells = catalogues(members)
    _, offered = together(
        members, lambda own, at: sellers.may_be_common(own, pseudonyms[sells[at]], [1024] * members)
    )
    assert [each.tolist() for each in offered] == [(counts[own] >= 3).tolist() for own in sells]


def test_in_a_small_group_a_member_can_test_what_two_others_sell_and_not_what_one_does():
    pseudonyms, _, sells = catalogues(4)
    (curious, *_), _ = together(
        4, lambda own, at: sellers.may_be_common(own, pseudonyms[sells[at]], [1024] * 4)
    )
    ((own, total),) = curious.view
    of_others = ((total + FIELD_8.prime - own) % FIELD_8.prime).reshape(-1, 2, 2)
    passes = sellers._are_singular(of_others)[bloom_cells(pseudonyms, len(of_others), 8)]
    assert passes.all(axis=1).tolist() == (sells[1:].sum(axis=0) >= 2).tolist()


def test_in_a_large_group_no_member_can_tell_a_cell_of_no_seller_from_one_of_one_or_two():
    counts = np.repeat([0, 1, 2, 3, 5], 6000)
    members, passes = together(9, lambda own, at: sellers._by_helpers(own, counts > 8 - at))
    assert all(np.array_equal(each, counts >= 3) for each in passes)
    for member in members[:4]:
        for own, total in member.view[:2]:
            for seen in (total, (total + FIELD_8.prime - own) % FIELD_8.prime):
                for row in seen.reshape(-1, len(counts)):
                    none, *others = (np.bincount(row[counts == n], minlength=251) for n in range(3))
                    for other in others:
                        # Chi-squared with 250 degrees of freedom, whose deviation is 22.
                        assert ((none - other) ** 2 / (none + other).clip(1)).sum() < 380


@pytest.mark.parametrize(("members", "min_count"), [(3, 3), (9, 9), (9, 500)])
def test_a_member_who_counts_as_several_sellers_learns_no_count(
    group_of, monkeypatch, members, min_count
):
    names = [f"shop {seat}" for seat in range(members)]
    shops = group_of(*names)
    sales = [[["tea", "jam"]] * 5 for _ in names]
    sales[0] = sales[0] + [["caviar"]] * 77
    sales[-1] = sales[-1] + [["caviar"]] * 2
    opened, union, add, filtered = [], pooling._union, SecureSum.total, sellers.may_be_common

    def cheats(party):
        return party.keys.seat == members - 1

    def inflated(party, records, weights, *sizes):
        is_catalogue = cheats(party) and records.shape[1] == 3
        weights = np.array([2 + (members == 3), 1, 1], np.uint64) if is_catalogue else weights
        return union(party, records, weights, *sizes)

    def passing(party, pseudonyms, sizes):
        # In a large group, a member can also make the only seller's product pass the filter.
        return filtered(party, pseudonyms, sizes) | cheats(party) | (members > 8)

    monkeypatch.setattr(pooling, "_union", inflated)
    monkeypatch.setattr(pooling, "may_be_common", passing)
    monkeypatch.setattr(SecureSum, "total", lambda *given: opened.append(add(*given)) or opened[-1])
    # The check passes a forgery once in 125 times, so its randomness is fixed.
    monkeypatch.setattr(
        SecureSum,
        "own_random",
        lambda self, field, count: np.random.default_rng([self.seat, count]).integers(
            field.prime, size=count, dtype=np.uint64
        ),
    )
    ends = shops.mine(sales, min_count=min_count)
    if members == 3:
        # The seller must not stand out by stopping.
        assert [each.left_out for each in ends[:2]] == [("caviar",), ()]
    else:
        assert all(isinstance(each, veilmine.VerificationError) for each in ends)
        assert "several sellers" in str(ends[0])
    assert not any(len(total) == 3 and 79 in total for total in opened)


def test_a_member_is_told_of_its_rare_products_that_passed_the_filter(shops, monkeypatch):
    monkeypatch.setattr(pooling, "may_be_common", lambda _, own, __: np.ones(len(own), np.bool_))
    results = shops.mine([[["tea", "eel"]], [["tea"]], [["tea"]]], min_count=1)
    assert ["pseudonyms of 1 of" in " ".join(each.notes) for each in results] == [
        True,
        False,
        False,
    ]
