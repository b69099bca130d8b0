"""Refunds that cancel their sales, and money that must not be added up."""

import pytest

from tests.support.advice import readings
from veilmine import read_baskets

HEADER = "Order,Item,Qty,Price,Type\n"


def bought(baskets):
    return sorted(baskets), None if baskets.amounts is None else round(baskets.amounts.sum(), 6)


@pytest.mark.parametrize(
    ("refund", "first", "money"),
    [
        ("1,SCONE,-2,4,", ("Tea",), 6),
        ("1,Scone,(2),4,", ("Tea",), 6),
        ("1,Scone,2,4,Refund", ("Tea",), 6),
        ("1,Scone,-5,4,", ("Tea",), 6),
        ("1,Scone,-1,4,", ("Scone", "Tea"), 10),
        ("1,Scone,-1,3,", ("Scone", "Tea"), 11),
        ("1,Scone,-1,,", ("Scone", "Tea"), 10),
        ("1,Scone,2,-4,", ("Tea",), 6),
        ("1,Scone,1,-4,", ("Scone", "Tea"), 10),
        # At a price that it never sells for, this is a coupon.
        ("1,Scone,2,-0.5,", ("Scone", "Tea"), 13),
        ("9,Scone,-2,4,", ("Scone", "Tea"), 14),
        # A voided line is a sale that never was, and takes back no other.
        ("1,Scone,2,4,Void", ("Scone", "Tea"), 14),
    ],
)
def test_a_refund_cancels_as_much_of_its_own_order(read, refund, first, money):
    sales = "1,Tea,1,3,\n1,Scone,2,4,\n2,Tea,1,3,\n"
    for lines in (f"{sales}{refund}\n", f"{refund}\n{sales}"):
        assert bought(read(HEADER + lines)) == (sorted([first, ("Tea",)]), money)


@pytest.mark.parametrize(
    ("amount", "items", "money"), [(-1, ("Jam", "Tea"), 12), (-10, ("Jam",), 3)]
)
def test_without_quantities_a_negative_line_takes_back_only_its_money(read, amount, items, money):
    baskets = read(f"Order,Item,Amount\n1,Tea,10.00\n1,Tea,{amount}.00\n1,Jam,3.00\n")
    assert bought(baskets) == ([items], money)


def test_a_refund_in_a_later_export_counts_once_although_two_exports_list_it(save):
    sale, refund = "1,Tea,2,3,\n1,Jam,1,5,\n", "1,Tea,-1,3,\n1,Jam,-1,5,\n2,Bun,1,1,\n"
    texts = (sale, sale + refund, refund)
    files = [save(HEADER + text, f"{number}.csv") for number, text in enumerate(texts)]
    assert bought(read_baskets(files)) == ([("Bun",), ("Tea",)], 4)
    assert sorted(read_baskets(files[::2], shared_ids="separate")) == [("Bun",), ("Jam", "Tea")]


@pytest.mark.parametrize(
    ("statuses", "stands"),
    [
        (("paid", "refunded"), False),
        (("refunded", "paid"), False),
        (("paid", "cancelled"), False),
        (("failed", "paid"), True),
    ],
)
def test_an_order_whose_status_changed_between_exports(save, statuses, stands):
    files = [
        save(f"Order,Item,Status\n1,Tea,{status}\n1,Jam,{status}\n2,Bun,paid\n", f"{status}.csv")
        for status in statuses
    ]
    assert sorted(read_baskets(files)) == [("Bun",), *[("Jam", "Tea")] * stands]


@pytest.mark.parametrize(
    ("prices", "money"),
    [
        (("€3", "$4"), None),
        (("3 SEK", "4 NOK"), None),
        (("€3", "400 Ft"), None),
        (("€3", "4 EUR"), 7),
        (("3 each", "$4"), 7),
        (("3 kr", "4 SEK"), 7),
        (("$3", "4 CAD"), 7),
    ],
)
def test_prices_in_two_currencies_are_not_added(read, save, prices, money):
    lines = [f"{order},Tea,1,{price},\n" for order, price in enumerate(prices)]
    files = [save(HEADER + line, f"{number}.csv") for number, line in enumerate(lines)]
    for baskets in (read(HEADER + "".join(lines)), read_baskets(files)):
        assert bought(baskets)[1] == money
        assert any("several currencies" in note for note in baskets.notes) == (money is None)


def test_dashes_are_no_id(read):
    assert sorted(read("Order,Item\n1,Tea\n--,Fee\n-----,Tax\n2,---\n2,\u2014\n2,Jam\n")) == [
        ("Jam",),
        ("Tea",),
    ]


def test_letter_case_counts_in_generated_ids_and_not_in_typed_ones(read):
    assert len(read("Order,Item\nxK7p,Tea\nXk7P,Jam\nm2Qa,Tea\nm2Qa,Bun\n")) == 3
    assert len(read("Order,Item\nord_aB3x,Tea\nord_Ab3X,Jam\nord_zQ9k,Tea\n")) == 3
    assert len(read("Order,Item\nInv7,Tea\nINV7,Jam\ninv8,Tea\nInv8,Bun\n")) == 2


def test_a_refund_in_another_language_cancels_its_sale(read):
    text = "Bon;Artikel;Typ\n1;Tee;Verkauf\n1;Brot;Verkauf\n1;Brot;Rückgabe\n"
    assert list(read(text)) == [("Tee",)]


def test_a_fee_in_a_later_export_cancels_nothing(save):
    top = "Type,Order number,Item ID,Transaction ID,Item title\n"
    early = save(top + "Order,1,51,801,Mug\n", "early.csv")
    late = save(top + "Other fee,1,51,--,Mug\nOrder,2,52,802,Bowl\n", "late.csv")
    assert list(read_baskets([early, late])) == [("Mug",), ("Bowl",)]


def dated(first, second, later):
    sales = f"1/3/26,{first},Tea,1\n1/3/26,{first},Jam,1\n1/3/26,{second},Tea,1\n"
    return f"Date,Receipt,Item,Qty\n{sales}5/3/26,{first},Jam,-1\n{later}"


@pytest.mark.parametrize("numbers", [("1", "2"), ("R-001", "R-002")])
def test_a_refund_whose_number_may_have_started_again_is_asked_about(save, numbers):
    anew, running_on = map(list, readings([save(dated(*numbers, ""))]))
    assert (anew, running_on) == ([("Jam", "Tea"), ("Tea",)], [("Tea",), ("Tea",)])


@pytest.mark.parametrize(
    "numbers", [(1041, 1042, ""), (2, 1, ""), (1, 2, "5/3/26,3,Tea,1"), (1, 2, "3/3/26,3,Tea,1")]
)
def test_a_later_refund_cancels_where_numbers_run_on(read, numbers):
    assert read(dated(*numbers)).items == ("Tea",)


@pytest.mark.parametrize(
    ("titles", "cells", "money"),
    [
        ("Qty,Price,Disc %,Total", ("2,3,10,5.40", "1,4,0,4.00"), 9.4),
        ("Qty,Price,Dto.", ("2,3,1.20", "1,4,0"), 8.8),
        ("Qty,Price,Ext Price", ("2,3,5.40", "1,4,4"), 9.4),
        ("Qty,Price,Row Total", ("2,3,5.40", "1,4,4"), 9.4),
        ("Count,Price", ("2,3", "1,4"), 10),
        ("Qty,Price,Ccy", ("2,3,EUR", "1,4,JPY"), None),
        ("Qty,Price,State", ("2,3,complete", "1,4,canceled"), 6),
        ("Qty,Price,Action", ("2,3,Sale", "1,4,Refund"), 6),
    ],
)
def test_other_titles_for_money_and_status(read, titles, cells, money):
    assert bought(read(f"Order,Item,{titles}\n1,Tea,{cells[0]}\n1,Jam,{cells[1]}\n"))[1] == money


def test_a_negative_total_beside_a_quantity_is_a_refund(read):
    text = "Order,Item,Qty,Line Total\n1,Tea,1,3\n1,Jam,1,4\n1,Jam,1,(4.00)\n2,Jam,2,8\n"
    assert bought(read(text)) == ([("Jam",), ("Tea",)], 11)


def test_a_column_of_returned_quantities_is_taken_off(read):
    text = "Order,Item,Qty,Qty Refunded,Qty Canceled,Price\n1,Tea,4,1,,3\n1,Jam,2,1,1,5\n"
    assert bought(read(text)) == ([("Tea",)], 9)
