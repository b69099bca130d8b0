"""Quantities in lists that could also be parts of names."""

import pytest

from tests.support.advice import readings
from tests.support.sales_files import as_csv

ORDERS = [{"Tea": 2, "Jam": 1}, {"7 Up": 3, "Tea": 1}, {"Jam": 2}, {"Jam": 1, "7 Up": 1}]
SHAPES = {
    "cells": lambda rows: as_csv([("Order", "Items"), *enumerate(map(", ".join, rows))]),
    "lines": as_csv,
    "columns": lambda rows: as_csv([("Item 1", "Item 2"), *([*row, ""][:2] for row in rows)]),
    "brackets": lambda rows: "\n".join(map(repr, rows)),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("form", "of_one"),
    [
        *((form, form) for form in ("{n} {name}", "{name} ({n})", "{name}: {n}")),
        *((form, "{name}") for form in ("{n} {name}", "{name} ({n})", "{name} x{n}")),
    ],
)
def test_numbers_in_a_list_are_asked_about(save, shape, form, of_one):
    rows = [
        [(form if n > 1 else of_one).format(n=n, name=name) for name, n in order.items()]
        for order in ORDERS
    ]
    as_counts, as_names = readings([save(SHAPES[shape](rows))])
    assert list(map(set, as_counts)) == list(map(set, ORDERS))
    assert list(map(set, as_names)) == list(map(set, rows))


def test_an_unwritten_count_among_many_written_ones(save):
    text = 'Order,Items\n1,"Jam, Tea x2"\n2,"Tea x3, Jam x2"\n3,Jam\n'
    assert readings([save(text)])[0].items == ("Jam", "Tea")


def test_names_with_numbers_need_no_answer(read):
    baskets = read("7 Up,Eggs (6)\n7 Up,Tea,1 litre milk\nTea\n")
    assert set(baskets.items) == {"7 Up", "Eggs (6)", "Tea", "1 litre milk"}


def test_a_name_that_has_only_one_number_keeps_it(read):
    baskets = read("2 Tea,7 Up\nTea,7 up,0 Jam\nJam\n", counts=True)
    assert [len(basket) for basket in baskets] == [2, 2, 1]
    assert 'names like "7 Up"' in baskets.notes[-1]


def test_a_refund_takes_back_its_count(read):
    text = 'Order,Items,Type\n1,"2 Tea, 1 Jam, 1 Bun",Sale\n1,"1 Tea, 1 Jam",Refund\n'
    flags = {"layout": "baskets", "basket_column": "Order", "item_column": "Items"}
    assert list(read(text, counts=True, **flags)) == [("Bun", "Tea")]
