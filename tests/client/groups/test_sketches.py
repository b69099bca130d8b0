"""Sets that are added as vectors."""

from collections import Counter

import numpy as np
import pytest

from veilmine.groups import sketches
from veilmine_common.protocol.fields import BYTES, WORDS


@pytest.mark.parametrize("count", [0, 1, 50, 3000])
@pytest.mark.parametrize("width", [1, 5])
def test_a_sum_of_tables_gives_the_union_with_its_weights(count, width):
    random = np.random.default_rng([count, width])
    records = random.integers(WORDS.prime, size=(count, width), dtype=np.uint64)
    parts = [records[random.random(count) < 0.6] for _ in range(4)]
    total = sum(sketches.table_of(each, np.ones(len(each), np.uint64), count, 7) for each in parts)
    found, weights = sketches.records_in(total % WORDS.prime, width, 7)
    expected = Counter(tuple(record) for each in parts for record in each.tolist())
    assert list(zip(map(tuple, found.tolist()), weights, strict=True)) == sorted(expected.items())


def test_a_table_that_is_too_full_or_is_noise_gives_nothing():
    records = np.arange(500, dtype=np.uint64)[:, None]
    table = sketches.table_of(records, np.ones(500, np.uint64), 100, 1)
    noise = np.random.default_rng(1).integers(WORDS.prime, size=len(table), dtype=np.uint64)
    assert [sketches.records_in(each, 1, 1) for each in (table, noise)] == [None, None]


@pytest.mark.parametrize("members", [3, 4, 8])
def test_the_filter_passes_what_three_have_and_hides_what_one_has(members):
    random = np.random.default_rng(members)
    records = random.integers(2**31, size=(1000, 3), dtype=np.uint64)
    # 200 records each that no member has, that one has, two, three, and all.
    holders = np.repeat([0, 1, 2, 3, members], 200)
    has = random.permuted(np.arange(members) < holders[:, None], axis=1)
    bloom = sketches.ThresholdFilter.sized([1024] * members)
    marks = [
        bloom.marks(records[own], random.integers(BYTES.prime, size=bloom.random_count))
        for own in has.T
    ]
    assert bloom.passes(records, sum(marks) % BYTES.prime).tolist() == (holders >= 3).tolist()
    # A member can take its own part out, and so learns what two others have, but not what one has.
    of_others = bloom.passes(records, sum(marks[1:]) % BYTES.prime)
    assert of_others.tolist() == (has[:, 1:].sum(axis=1) >= 2).tolist()
