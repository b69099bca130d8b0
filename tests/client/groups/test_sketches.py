"""Sets that are added as vectors."""

from collections import Counter

import numpy as np
import pytest

from veilmine.groups import sketches
from veilmine_common.protocol.fields import FIELD_32


@pytest.mark.parametrize("count", [0, 1, 50, 3000])
@pytest.mark.parametrize("width", [1, 5])
def test_a_sum_of_tables_gives_the_union_with_its_weights(count, width):
    random = np.random.default_rng([count, width])
    records = random.integers(FIELD_32.prime, size=(count, width), dtype=np.uint64)
    parts = [records[random.random(count) < 0.6] for _ in range(4)]
    total = sum(sketches.table_of(each, np.ones(len(each), np.uint64), count, 7) for each in parts)
    found, weights = sketches.records_in(total % FIELD_32.prime, width, 7)
    expected = Counter(tuple(record) for each in parts for record in each.tolist())
    assert list(zip(map(tuple, found.tolist()), weights, strict=True)) == sorted(expected.items())


def test_a_table_that_is_too_full_or_is_noise_gives_nothing():
    records = np.arange(500, dtype=np.uint64)[:, None]
    table = sketches.table_of(records, np.ones(500, np.uint64), 100, 1)
    noise = np.random.default_rng(1).integers(FIELD_32.prime, size=len(table), dtype=np.uint64)
    assert [sketches.records_in(each, 1, 1) for each in (table, noise)] == [None, None]
