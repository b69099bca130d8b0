import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from mlxtend.preprocessing import TransactionEncoder

from tests.support.sales_files import CLEAN, LINES, ONE_HOT, rows_of
from veilmine import InputError, read_baskets
from veilmine.sales.reader import as_baskets

LIBRARIES = [pd.DataFrame, pl.DataFrame, pa.table]
LISTS = list(map(list, CLEAN))
ORDERS = {
    "Order": [int(row[0]) for row in rows_of(LINES)[1:]],
    "Item": [row[1] for row in rows_of(LINES)[1:]],
}
MARKS = {name: [name in each for each in CLEAN] for name in rows_of(ONE_HOT)[0]}


def encoded(lists, **options):
    encoder = TransactionEncoder().fit(lists)
    make = pd.DataFrame.sparse.from_spmatrix if options else pd.DataFrame
    return make(encoder.transform(lists, **options), columns=encoder.columns_)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    "columns",
    [
        ORDERS,
        ORDERS | {"tags": [["new", "local"]] * 8},
        MARKS,
        {name: list(map(int, marks)) for name, marks in MARKS.items()},
        {name: [mark * 1.0 or None for mark in marks] for name, marks in MARKS.items()},
        {"Receipt": [7, 8, 9, 10], "Date": ["2026-01-01"] * 4} | MARKS,
        {"bought": LISTS},
        {"Order": [1, 2, 3, 4], "Items": LISTS, "Total": [1.5] * 4},
    ],
    ids=["lines", "tags", "bools", "ints", "nulls", "ids", "lists", "lists and more"],
)
def test_each_layout_in_each_library(library, columns):
    baskets = as_baskets(library(columns))
    assert (list(baskets), baskets.paths) == (CLEAN, ())
    assert "from the frame" in baskets.notes[0]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame([(*each, None, None)[:3] for each in LISTS]),
        pd.DataFrame(ORDERS).set_index("Order"),
        pd.DataFrame(ORDERS).astype({"Order": "Int64", "Item": "category"}),
        pd.DataFrame(ORDERS).groupby("Order").agg(set),
        pd.DataFrame(ORDERS).groupby("Order")["Item"].unique().to_frame("bought"),
        pd.DataFrame(ORDERS).groupby("Order")["Item"].agg(list),
        pd.DataFrame(ORDERS).assign(Qty=1).set_index(["Order", "Item"]).unstack(),
        pd.crosstab(ORDERS["Order"], ORDERS["Item"]),
        pd.DataFrame(MARKS).astype(object),
        pd.DataFrame(MARKS).astype("boolean"),
        encoded(LISTS),
        encoded(LISTS, sparse=True),
        pl.DataFrame(ORDERS).with_columns(pl.col("Item").cast(pl.Categorical)),
        pl.DataFrame(ORDERS).group_by("Order", maintain_order=True).agg("Item"),
        pl.Series(LISTS),
    ],
)
def test_frames_as_people_build_them(frame):
    assert list(as_baskets(frame)) == CLEAN


@pytest.mark.parametrize("library", LIBRARIES)
def test_an_empty_row_is_a_basket_as_in_mlxtend(library):
    expected = [("a",), (), ("a", "b, c"), ()]
    assert list(as_baskets(library({"a": [1, 0, 1, 0], "b, c": [0, 0, 1, 0]}))) == expected
    assert list(as_baskets(library({"x": [["a"], None, ["b, c", "a", None], []]}))) == expected


def test_codes_of_mixed_types_are_text():
    frame = pd.DataFrame({"Order": [1.0, 1.0, 1.0, 1.0, np.nan], "SKU": [7, "007", 8.0, None, "x"]})
    assert list(as_baskets(frame)) == [("007", "7", "8")]
    assert list(as_baskets(pd.DataFrame([[1, 2, 3], [2, 5, None]]))) == [
        ("1", "2", "3"),
        ("2", "5"),
    ]
    assert list(as_baskets(pd.DataFrame([[1, 0], [1, 1]]))) == [("0",), ("0", "1")]
    assert list(as_baskets(pd.DataFrame({"x": [[7, "007", 8.0, pd.NA]]}))) == [("007", "7", "8")]


def test_a_product_may_be_called_like_a_column():
    frame = encoded([["item", "date"], ["basket", "order"]])
    assert list(as_baskets(frame)) == [("date", "item"), ("basket", "order")]


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_reading_options_apply(library):
    frame = library({"who": list("aab"), "what": list("xyx"), "price": [1.5, 2.0, 1.5]})
    with pytest.raises(InputError, match="basket_column="):
        as_baskets(frame)
    baskets = read_baskets(frame, basket_column="who", item_column="what", ignore="y")
    assert (list(baskets), baskets.amounts.tolist()) == ([("x",), ("x",)], [1.5, 1.5])

    quantities = library({"101": [2, 0, -1], "102": [1, 3, 1]})
    with pytest.raises(InputError, match="layout="):
        as_baskets(quantities)
    assert list(read_baskets(quantities, layout="onehot")) == [("101", "102"), ("102",), ("102",)]

    lists = library({"who": list("aba"), "what": [["x"], ["x"], ["y"]]})
    assert list(read_baskets(lists, basket_column="who")) == [("x", "y"), ("x",)]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame(), "empty"),
        (pl.DataFrame({"Order": [], "Item": []}), "empty"),
        (pd.DataFrame({"a": [False], "b": [False]}), "no purchases"),
        (pl.DataFrame(ORDERS).lazy(), "collect"),
    ],
)
def test_a_frame_without_sales_names_the_cause(frame, message):
    with pytest.raises(InputError, match=message):
        as_baskets(frame)


@pytest.mark.parametrize(
    ("sales", "cause"),
    [
        (np.array([[1, 0, 1], [1, 1, 0]]), "one-hot"),
        ([[1.0, 0.0, 1.0], [0.0, 0.0, 1.0]], "one-hot"),
        (pd.DataFrame({"Order": [1, 1], "Item": ["a", "b"]}).groupby("Order"), "holds a table"),
    ],
)
def test_what_is_no_list_of_baskets_is_refused(sales, cause):
    with pytest.raises(InputError, match=cause):
        as_baskets(sales)


def test_lists_may_have_the_items_0_and_1_and_any_padding():
    assert list(as_baskets([[0, 1, pd.NaT], [1, pd.NA, None]])) == [("0", "1"), ("1",)]
