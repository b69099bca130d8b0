"""What holds for names, ids and memory in every layout and format."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tests.support.sales_files import FORMATS, LAYOUTS, as_csv, as_lines, as_parquet
from veilmine import read_baskets
from veilmine.sales.reader import as_baskets

CODES = ["007", "7", "7.0", "1E3", "1000", "NA", "null", "True", "1234567890123456789"]
EVERY_FORM = {
    **FORMATS,
    "frame": lambda rows: pd.DataFrame(rows[1:], columns=rows[0]),
}


@pytest.fixture(params=EVERY_FORM)
def read_rows(request, save):
    def read_rows(rows):
        content = EVERY_FORM[request.param](rows)
        return read_baskets(content if request.param == "frame" else save(content))

    return read_rows


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_repeated_item_counts_once(read_rows, layout):
    baskets = read_rows(LAYOUTS[layout]([["Tea", "Jam", "Tea", "tea "], ["Tea", "Bun"], ["Tea"]]))
    assert baskets.item_counts().tolist() == [1, 1, 3]


@pytest.mark.parametrize("layout", ["lines", "columns"])
@pytest.mark.parametrize("blank", ["", " ", "\u00a0", "\u200b"])
def test_padding_and_blanks_are_no_items(read_rows, layout, blank):
    baskets = read_rows(LAYOUTS[layout]([["Tea", blank, "Jam"], [blank, "Bun"], ["Tea"]]))
    assert list(baskets) == [("Jam", "Tea"), ("Bun",), ("Tea",)]


def test_lines_with_no_basket_id_are_counted(read_rows):
    baskets = read_rows([*as_lines([["Tea", "Jam"], ["Tea"]]), ["", "Bun"], [" ", "Tea"]])
    assert list(baskets) == [("Jam", "Tea"), ("Tea",)]
    assert baskets.notes[1] == "Left out 2 lines with no basket id."


@pytest.mark.parametrize("layout", LAYOUTS)
def test_codes_stay_text(read_rows, layout):
    baskets = read_rows(LAYOUTS[layout]([CODES, CODES[:2], CODES[2:]]))
    assert sorted(baskets.items) == sorted(CODES)


def test_ids_stay_text(read_rows):
    ids = [*CODES, "1234567890123456788"]
    baskets = read_rows([["Order", "Item"], *([each, item] for each in ids for item in "ab")])
    assert list(baskets) == [("a", "b")] * len(ids)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_name_with_a_stray_space_is_found_without_it(read_rows, layout):
    baskets = read_rows(LAYOUTS[layout]([["cream  cheese ", "Tea"], ["Tea"], ["Bun", "Tea"]]))
    assert "cream cheese" in baskets.items


def test_plain_lines_and_lists_behave_alike(read):
    lists = [["Tea", "Tea", "", "007", 7], [" ", "tea", "NA", "Tea "]]
    expected = [("007", "7", "Tea"), ("NA", "Tea")]
    assert list(read(as_csv(lists))) == list(as_baskets(lists)) == expected


def test_the_order_of_the_rows_changes_no_name(read):
    header, *rows = as_lines([["tea", "Jam"], ["TEA", "JAM"], ["Tea", "Jam"]])
    assert read(as_csv([header, *rows])).items == read(as_csv([header, *rows[::-1]])).items


def diagonal(form, baskets, items):
    """Each basket holds one item."""
    bought = np.arange(baskets) % items
    if form == "lines":
        return as_csv([["Order", "Item"], *enumerate(bought.tolist())])
    if form == "arff":
        attributes = "".join(f"@attribute p{item} {{0,1}}\n" for item in range(items))
        return f"@relation r\n{attributes}@data\n" + "".join(f"{{{at} 1}}\n" for at in bought)
    if form == "parquet":
        return as_parquet({f"p{item}": bought == item for item in range(items)})
    marks = sparse.csr_array((np.ones(baskets, dtype=bool), (np.arange(baskets), bought)))
    return pd.DataFrame.sparse.from_spmatrix(marks)


@pytest.mark.parametrize("form", ["lines", "arff", "parquet", "sparse frame"])
def test_memory_grows_with_the_purchases_and_not_with_baskets_times_items(save, form):
    baskets, items = 20_000, 800
    content = diagonal(form, baskets, items)
    source = content if form == "sparse frame" else save(content)
    tracemalloc.start()
    try:
        found = read_baskets(source)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (len(found), len(found.items)) == (baskets, items)
    assert peak < baskets * items / 2
