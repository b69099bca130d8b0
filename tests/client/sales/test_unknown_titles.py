"""Columns whose cells show what they hold, where their titles do not."""

import random

import pytest

from tests.support.sales_files import as_csv
from veilmine import InputError, read_baskets

PRICES = {"Tea": 2.5, "Jam": 4, "Scone": 3, "Milk": 1.25, "Urn": 40}


def order_lines(title, cell, with_prices=True):
    """Forty orders, with `cell(order, place, item, chance)` under this title."""
    chance, rows = random.Random(1), [["Order", "Item", title, "Price"]]
    for order in range(1, 41):
        for place, item in enumerate(chance.sample(sorted(PRICES), chance.randint(1, 4)), 1):
            rows.append([order, item, cell(order, place, item, chance), PRICES[item]])
    return [row[: 4 if with_prices else 3] for row in rows]


@pytest.mark.parametrize(
    ("title", "one", "other"),
    [
        ("Presentment Currency", "EUR", "JPY"),
        ("Paid in", "KES", "NGN"),
        ("Currency ID", "978", "840"),
        ("Valiuta", "€", "£"),
        ("saleCurrencyName", "Euro", "Yen"),
    ],
)
def test_currencies_under_any_title_are_not_added(read, title, one, other):
    mixed = read(as_csv(order_lines(title, lambda order, *_: one if order < 30 else other)))
    assert mixed.amounts is None
    assert "several currencies" in mixed.notes[-1]
    assert read(as_csv(order_lines(title, lambda *_: one))).amounts is not None


def test_a_second_currency_far_down_in_either_of_two_columns_is_noticed(read):
    rows = [["Order", "Item", "Price", "Shop money", "Buyer money"]]
    rows += [[order, "Tea", 2, "USD", "USD" if order < 1500 else "JPY"] for order in range(1600)]
    assert read(as_csv(rows)).amounts is None
    assert read(as_csv(rows[:1400])).amounts.sum() == 2 * 1399


@pytest.mark.parametrize(
    ("title", "values"),
    [
        ("Currency Rate", (1.1, 1.2)),
        ("Cashier", ("Bob", "Ron")),
        ("Tier", ("$", "$$")),
        ("Curr Status", ("Open", "Shipped")),
        ("Currency", ("CA$", "CAD")),
    ],
)
def test_what_only_looks_like_two_currencies_costs_no_revenue(read, title, values):
    assert read(as_csv(order_lines(title, lambda order, *_: values[order % 2]))).amounts.any()


def test_prices_in_two_currencies_of_any_country_are_not_added(read):
    assert read("Order,Item,Price\n1,Tea,300 KES\n2,Tea,900 NGN\n").amounts is None
    assert read("Order,Item,Price\n1,Tea,3 cup\n2,Biro,9 pen\n").amounts.tolist() == [3, 9]


@pytest.mark.parametrize(
    ("title", "counts"),
    [("Pieces out", [1, 1, 2, 3]), ("Amount", [1, 2]), ("Sold", [6, 12]), ("Kg", [0.25, 1.5])],
)
def test_a_column_like_quantities_is_asked_about_and_both_answers_work(read, title, counts):
    rows = order_lines(title, lambda *line: line[-1].choice(counts))
    with pytest.raises(InputError, match=f'"{title}" looks like them') as refusal:
        read(as_csv(rows))
    yes, no = (read(as_csv(rows), **each.options) for each in refusal.value.choices)
    assert yes.amounts.sum() == sum(count * price for _, _, count, price in rows[1:])
    assert no.amounts.sum() == sum(price for *_, price in rows[1:])


def test_without_prices_such_a_column_matters_only_if_it_has_returns(read):
    def sales(counts):
        return as_csv(order_lines("Kiekis", lambda *line: line[-1].choice(counts), False))

    assert len(read(sales([1, 1, 2]))) == 40
    with pytest.raises(InputError, match="quantity_column='Kiekis'"):
        read(sales([1, 1, 2, -1]))


@pytest.mark.parametrize(
    "cell",
    [
        lambda order, *_: order % 7 + 1,
        lambda _, place, *__: place,
        lambda _, __, item, ___: len(item) - 2,
        lambda *line: line[-1].randint(0, 1),
        lambda *line: line[-1].randint(1, 5000),
    ],
    ids=["a table", "the line's place", "a category", "a flag", "a batch"],
)
def test_other_numbers_are_not_asked_about(read, cell):
    assert len(read(as_csv(order_lines("Extra", cell)))) == 40


def test_the_title_of_an_attribute_is_not_asked_about(read):
    assert len(read(as_csv(order_lines("Seat No", lambda *line: line[-1].randint(1, 4))))) == 40


def with_returns(*cells):
    lines = [[1, "Tea", 3, 2], [1, "Jam", 2, 4], [2, "Tea", 2, 2], [2, "Urn", 1, 40]]
    rows = [[*line, cell] for line, cell in zip(lines, cells, strict=True)]
    return as_csv([["Order", "Item", "Qty", "Price", "Returned"], *rows])


def test_counts_under_returned_take_back_that_many(read):
    baskets = read(with_returns(1, 2, 0, ""))
    assert list(baskets) == [("Tea",), ("Tea", "Urn")]
    assert baskets.amounts.tolist() == [4, 4, 40]


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        (1, 0),
        (-1, 0),
        ("Returned", ""),
        ("2024-03-05 10:00", "0000-00-00 00:00"),
        ("2025-04-02T10:00:00", "NULL"),
        ("2 Apr 2025", "None"),
        ("20250402", "2099-12-31"),
        ("5/3/24", "1/1/1900"),
        ("8.00", "0.00"),
    ],
)
def test_any_way_to_say_that_a_whole_line_came_back(read, yes, no):
    baskets = read(with_returns(no, yes, no, no))
    assert list(baskets) == [("Tea",), ("Tea", "Urn")]
    assert baskets.amounts.tolist() == [6, 4, 40]


@pytest.mark.parametrize(
    "cells",
    [("6.00", "6.00", 0, 0), (0, "2.00", 0, 0), ("Wrong item", "", "", "")],
    ids=["the whole order's", "a part of the money", "a reason"],
)
def test_a_cell_that_is_unclear_keeps_its_line_with_a_note(read, cells):
    baskets = read(with_returns(*cells))
    assert baskets.amounts.sum() == 58
    assert (
        f'Returned is no yes, quantity or line\'s money, such as "{max(map(str, cells))}"'
        in baskets.notes[-1]
    )


def test_codes_for_yes_and_no_are_no_counts(read):
    assert list(read(with_returns(2, 1, 2, 1))) == [("Tea",), ("Tea",)]


def test_one_return_in_two_columns_is_taken_off_once(read):
    text = "Order,Item,Qty,Price,Returned,Refunded\n1,Tea,4,3,2,2\n1,Jam,1,4,0,0\n"
    assert read(text).amounts.tolist() == [4, 6]


def test_the_quantity_can_be_named_for_one_of_several_files(save):
    files = (
        save(as_csv(order_lines("Pcs", lambda *line: line[-1].choice([1, 1, 3]))), "a.csv"),
        save("Order,Item,Qty,Price\n99,Caviar,2,50\n", "b.csv"),
    )
    with pytest.raises(InputError) as refusal:
        read_baskets(files)
    baskets = read_baskets(files, **refusal.value.choices[0].options)
    assert baskets.amounts[-1] == 100


def test_a_named_quantity_that_none_of_several_files_has_is_refused(save):
    files = [save(f"Order,Item,Qty,Price\n{n},Tea,2,5\n", f"{n}.csv") for n in (1, 2)]
    with pytest.raises(InputError, match='no column "Pieces"'):
        read_baskets(files, quantity_column="Pieces")


@pytest.mark.parametrize("title", ["Cancelled At", "canceled_on", "Void Date", "Refunded at"])
def test_the_date_of_a_cancellation_leaves_its_line_out(read, title):
    text = with_returns("", "2025-04-02 10:00", "", "").replace("Returned", title)
    assert list(read(text)) == [("Tea",), ("Tea", "Urn")]
