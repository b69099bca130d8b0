"""Which lines make one basket, and which make none, whatever the layout."""

import pandas as pd
import pytest

from tests.support.sales_files import CLEAN, FORMATS, LINES, as_csv, rows_of
from veilmine import InputError, read_baskets

ORDERS = [("paid", "Bread", "Jam"), ("Cancelled", "Gin", "Ice"), ("paid", "Jam", "Tea")]
SOLD = [("Bread", "Jam"), ("Jam", "Tea")]


def numbered_daily(title, step=0):
    rows = [
        (receipt, f"2026-03-0{day} 09:{10 * receipt}:{10 + step * line}", item)
        for day in (1, 2)
        for receipt in (1, 2)
        for line, item in enumerate(CLEAN[2 * day + receipt - 3])
    ]
    return as_csv([("Receipt", title, "Item"), *rows])


@pytest.mark.parametrize("step", [0, 7])
@pytest.mark.parametrize("title", ["DateTime", "Timestamp", "Date/Time", "Created At", "Sold on"])
def test_daily_numbers_are_asked_about_and_the_advice_works(read, title, step):
    with pytest.raises(InputError, match=rf"basket_column=\('{title}', 'Receipt'\)"):
        read(numbered_daily(title, step))
    baskets = read(numbered_daily(title, step), basket_column=f"{title},Receipt")
    assert list(baskets) == CLEAN
    assert ("Took only the day" in baskets.notes[-1]) == bool(step)


def test_a_time_still_tells_two_visits_apart(read):
    visits = (
        "Customer,DateTime,Item\nAnn,1/3/26 9:05,Tea\nAnn,1/3/26 9:05,Jam\nAnn,1/3/26 17:05,Gin\n"
    )
    assert list(read(visits, basket_column="Customer,DateTime")) == [("Jam", "Tea"), ("Gin",)]
    till = "Till,DateTime,Item\n1,1/3/26 9:05,Tea\n1,1/3/26 9:06,Jam\n"
    assert len(read(till, basket_column="Till,DateTime")) == 2


@pytest.mark.parametrize("title", ["Updated at", "Release Date", "Product Created At"])
def test_other_dates_may_differ_within_an_order(read, title):
    assert len(read(numbered_daily(title))) == 2


def test_a_blank_shop_loses_no_order(save):
    head = "Order ID,Store,Items\n"
    files = [save(f'{head}{n}1,,"Tea, Jam"\n{n}2,Ayr,Tea\n', f"{n}.csv") for n in (1, 2)]
    assert len(read_baskets(files)) == 4


@pytest.mark.parametrize("form", sorted(FORMATS.keys() - {"arff"}))
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ([("Status", "Item 1", "Item 2"), *ORDERS], {}),
        (
            [("Status", "Goods"), *((status, ", ".join(items)) for status, *items in ORDERS)],
            {"layout": "baskets", "item_column": "Goods"},
        ),
        (
            rows_of(
                "Order,Status,Item\n1,paid,Bread\n1,,Jam\n2,failed,Gin\n2,,Ice\n3,paid,Jam\n3,,Tea"
            ),
            {},
        ),
        (rows_of("Order,Item,Price\n1,Bread,1\n1,Jam,2\n2,Gin,-9.50\n3,Jam,2\n3,Tea,3"), {}),
        (rows_of("Order ID,Voided,Bread,Gin,Jam,Tea\n1,0,1,0,1,0\n2,1,0,1,1,0\n3,0,0,0,1,1"), {}),
    ],
)
def test_what_was_not_sold_is_left_out_and_counted(read, form, rows, options):
    baskets = read(FORMATS[form](rows), **options)
    assert list(baskets) == SOLD
    assert baskets.notes[1].startswith("Left out")


def test_a_frame_counts_no_basket_for_a_cancelled_row():
    rows = [(status, list(items)) for status, *items in ORDERS]
    assert list(read_baskets(pd.DataFrame(rows, columns=["status", "items"]))) == SOLD


@pytest.mark.parametrize(("other", "count"), [("Single", 2), ("Dine in", 1), ("", 1)])
def test_a_return_is_a_refund_unless_it_is_a_kind_of_ticket(read, other, count):
    assert len(read(f"Order,Item,Type\n1,York,{other}\n2,Leeds,Return\n3,Hull,Refund\n")) == count


def test_a_status_that_marks_single_lines_spares_their_order(read):
    assert list(read("Order,Status,Item\n1,void,Gin\n1,,Tea\n2,,Jam\n")) == [("Tea",), ("Jam",)]


@pytest.mark.parametrize("form", ["csv", "parquet", "frame"])
def test_one_hot_rows_of_one_order_are_one_basket(tmp_path, form):
    def read(frame, **options):
        if form != "frame":
            getattr(frame, f"to_{form}")(tmp_path / "sales", index=False)
        return read_baskets(frame if form == "frame" else tmp_path / "sales", **options)

    lines = pd.DataFrame(rows_of(LINES)[1:], columns=["Order ID", "Item"])
    dummies = pd.get_dummies(lines, columns=["Item"], prefix="", prefix_sep="")
    assert list(read(dummies)) == CLEAN
    visits = dummies.rename(columns={"Order ID": "Customer"}).assign(Date="2026-03-01")
    assert list(read(visits, basket_column="Customer,Date")) == CLEAN
    apart = read(visits.drop(columns="Customer"), basket_column="Date")
    assert len(apart) == len(lines)
    assert "(skipping " in apart.notes[0]


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        ("1 x Print, 8 x 10 cm, 2 x Tea", ("Print, 8 x 10 cm", "Tea")),
        ("1 x Pizza, 2 x 7 Up, 1 x 12 inch sub", ("12 inch sub", "7 Up", "Pizza")),
        ("1 x Water, 6 x 500ml,2 x Tea", ("Tea", "Water, 6 x 500ml")),
        ("1 x 101, 2 x 205", ("101", "205")),
        ("Salt, coarse x 2; Tea x1", ("Salt, coarse", "Tea")),
        ("1 x Tea\n2 x Jam", ("Jam", "Tea")),
        ("1\u00d7 Water, 12x 500ml, 2\u00d7 Tea", ("Tea", "Water, 12x 500ml")),
    ],
)
def test_counted_lists_are_split_at_counts_alone(read, cell, items):
    assert list(read(as_csv([("Order ID", "Items"), (1, cell)]))) == [items]


def test_a_second_header_is_skipped_or_refused(read):
    assert list(read(LINES.replace("3,Jam", "ORDER,ITEM\n3,Jam"))) == CLEAN
    with pytest.raises(InputError, match="second header"):
        read(LINES + "Item,Order\nTea,5\n")


@pytest.mark.parametrize("titles", [("Order ID", "Items"), ("Order ID", "Items", "Date")])
def test_an_order_in_two_files_of_lists_counts_once(save, titles):
    rows = [(n, ", ".join(items), "2026-03-01")[: len(titles)] for n, items in enumerate(CLEAN)]
    early, late = save(as_csv([titles, *rows[:3]]), "a.csv"), save(as_csv([titles, *rows[1:]]))
    assert list(read_baskets([early, late])) == CLEAN
    assert len(read_baskets([early, late, save("Order,Item\n8,Tea\n8,Jam\n", "b.csv")])) == 5


def test_one_odd_id_does_not_make_a_basket_of_the_missing_ones(read):
    lines = "".join(f"{n},Tea\nNULL,Jam\n" for n in range(20))
    assert set(read("Order,Item\nTEST,Tea\n" + lines)) == {("Tea",)}


def test_an_order_that_is_known_by_its_time_keeps_it(read):
    times = "Transaction,Item\n1/3/26 9:05,Tea\n1/3/26 9:05,Jam\n1/3/26 9:06,Gin\n"
    assert list(read(times)) == [("Jam", "Tea"), ("Gin",)]
