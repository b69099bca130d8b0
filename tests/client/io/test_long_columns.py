"""Sorting, grouping and coding long columns in blocks gives what the plain way gives."""

from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilmine.io import arrow_text, blocks
from veilmine.io.column import PackedTexts, looked_up
from veilmine.io.grouping import first_rows, groups_of, run_starts, stable_order
from veilmine.sales import basket_ids
from veilmine.sales import baskets as vertical
from veilmine.sales.assembly import grouped
from veilmine_common.ragged import Ragged, tally


@given(st.lists(st.text("ab1é", max_size=4), max_size=40))
def test_partitions_number_texts_by_first_use(texts):
    texts = ["x", *texts]
    coded = arrow_text._coded_in_partitions(arrow_text.from_strings(texts)).as_column()
    assert (coded.cells(), coded.texts) == (texts, list(dict.fromkeys(texts)))


@pytest.fixture
def short_blocks(monkeypatch):
    for module in (blocks, vertical):
        monkeypatch.setattr(module, "BLOCK", 16)


@pytest.mark.parametrize("is_grouped", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_lines_become_baskets_and_tid_lists_in_any_order(short_blocks, seed, is_grouped):
    random = np.random.default_rng(seed)
    baskets, items = random.integers(60, size=300), random.integers(9, size=300, dtype=np.int16)
    baskets = np.sort(baskets) if is_grouped else baskets
    # Sums that outgrow 32 bits must widen.
    amounts = random.integers(2**31 if seed else 99, size=300, dtype=np.int32)
    paid = defaultdict(int)
    for basket, item, amount in zip(baskets, items, amounts.tolist(), strict=True):
        paid[basket, item] += amount
    changes = [row for row in range(300) if not row or baskets[row] != baskets[row - 1]]
    assert run_starts([baskets]).tolist() == changes

    lengths, values, sums = grouped(baskets, items, amounts, 61, 9)
    contents = Ragged.from_lengths(lengths, values)
    pairs = zip(contents.row_of_each_value(), values, strict=True)
    assert (len(contents), list(zip(pairs, sums, strict=True))) == (61, sorted(paid.items()))

    wanted, order = np.array([7, 0, 3]), random.permutation(61)
    rows, moved = vertical.baskets_of_items(contents, wanted, tally(values, 9), order, sums)
    expected = [
        (row, place, paid[basket, item])
        for row, item in enumerate(wanted)
        for place, basket in enumerate(order)
        if (basket, item) in paid
    ]
    assert list(zip(rows.row_of_each_value(), rows.values, moved, strict=True)) == expected


@pytest.mark.parametrize("bits", [(2, 2), (2, 3, 2), (30, 30, 30), (30, 30)])
def test_rows_are_ordered_as_python_sorts_them(bits):
    random = np.random.default_rng(1)
    columns = [random.choice(random.integers(2**each, size=4), 500) for each in bits]
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    distinct = sorted(set(rows))
    assert stable_order(columns).tolist() == sorted(range(len(rows)), key=rows.__getitem__)
    assert groups_of(columns).tolist() == list(map(distinct.index, rows))
    assert first_rows(columns).tolist() == list(map(rows.index, distinct))


@pytest.mark.parametrize("length", [0, 5, 2**21 + 2**17 + 3])
def test_work_that_is_shared_among_cores_equals_numpys(length):
    chance = np.random.default_rng(1)
    codes, rows = chance.integers(3, size=length, dtype=np.int16), chance.random(length) < 0.7
    table = np.array([7.5, 8.5, 9.5])
    assert np.array_equal(blocks.selected(codes, rows), codes[rows])
    assert np.array_equal(looked_up(table, codes), table[codes])
    assert np.array_equal(run_starts([codes]), np.flatnonzero(np.diff(codes, prepend=-1)))


@pytest.mark.parametrize("odd", ["", "NULL", "two\nlines", "é"])
def test_many_ids_read_alike_whether_packed_or_not(monkeypatch, short_blocks, odd):
    texts = [odd, *(f"A{number}" for number in range(50))]
    monkeypatch.setattr(arrow_text, "_TEXTS_IN_ONE_TABLE", 10)
    (stack := arrow_text.CodedStack()).add(arrow_text.Coded.of(arrow_text.from_strings(texts)))
    ids = stack.column()
    assert isinstance(ids.texts, PackedTexts) == (odd in ("", "NULL"))
    assert (ids.cells(), list(ids.texts), ids.texts[3:9]) == (texts, texts, texts[3:9])
    assert basket_ids.are_missing(ids).tolist() == [odd in ("", "NULL")] + [False] * 50
