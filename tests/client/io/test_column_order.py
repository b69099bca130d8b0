"""Ordering and grouping rows by several columns of codes."""

import numpy as np
import pytest

from veilmine.io.column import first_rows, groups_of, stable_order


@pytest.mark.parametrize("bits", [(2, 2), (2, 3, 2), (30, 30, 30), (30, 30)])
def test_rows_are_ordered_as_python_sorts_them(bits):
    random = np.random.default_rng(1)
    columns = [random.choice(random.integers(2**each, size=4), 500) for each in bits]
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    distinct = sorted(set(rows))
    assert stable_order(columns).tolist() == sorted(range(len(rows)), key=rows.__getitem__)
    assert groups_of(columns).tolist() == list(map(distinct.index, rows))
    assert first_rows(columns).tolist() == list(map(rows.index, distinct))
