"""Support counting, against counting by hand."""

import itertools

import numpy as np
import pytest

from veilmine.rules import counting
from veilmine_common.ragged import Ragged


@pytest.mark.parametrize("baskets", [0, 1, 63, 64, 65, 700])
@pytest.mark.parametrize("length", [1, 2, 3])
@pytest.mark.parametrize("share", [0.02, 0.6])
def test_counts_equal_those_of_a_plain_search(monkeypatch, baskets, length, share):
    monkeypatch.setattr(counting, "_BASKETS_AT_ONCE", 300)
    random = np.random.default_rng([baskets, length])
    holds = random.random((baskets, 30)) < share
    contents = Ragged.from_pairs(*np.nonzero(holds), baskets)
    every = np.array(list(itertools.combinations(range(2, 30), length)))
    for itemsets in (every, random.permutation(every)[:50], every[:0]):
        expected = holds[:, itemsets].all(axis=2).sum(axis=0)
        assert counting.count_itemsets(contents, 30, itemsets).tolist() == expected.tolist()
