import random

import pytest

import veilmine
from veilmine.sample_shop import write_sample_shop


def uniform_shop(seed):
    chance = random.Random(seed)
    return [chance.sample(range(40), 3) for _ in range(3000)]


def test_a_real_looking_shop_is_mostly_named(tmp_path):
    write_sample_shop(tmp_path / "orders.csv")
    report = veilmine.audit(tmp_path / "orders.csv")
    assert (report.items, report.rules) == (40, 81)
    assert len(report.named_items) == report.from_background.items >= 30
    assert report.from_background.rules >= 60
    assert report == veilmine.audit(tmp_path / "orders.csv")


def test_items_that_nothing_tells_apart_are_not_named():
    assert veilmine.audit(uniform_shop(1), background=uniform_shop(2)).from_background.items <= 5
    report = veilmine.audit([range(8)] * 50, background=[range(8)] * 50)
    assert report.from_counts.items == 1
    assert report.from_background.items <= 4


def test_a_background_is_matched_by_name_not_by_position():
    sales = [["Tea", "Milk"]] * 60 + [["Tea"]] * 200 + [["Jam"]] * 10
    background = [["apple"]] + [[name.upper() for name in basket] for basket in sales]
    assert veilmine.audit(sales, background=background).named_items == ["Tea", "Milk", "Jam"]
    assert veilmine.audit(sales, background=[["Nails"]]).named_items == []


def test_one_basket_cannot_be_split():
    with pytest.raises(veilmine.InputError, match="`background=`"):
        veilmine.audit([["a", "b"]])


def test_dense_sales_are_audited_although_their_itemsets_pass_the_limit():
    chance = random.Random(1)
    sales = [[item for item in range(30) if item < 6 or chance.random() < 0.9] for _ in range(200)]
    report = veilmine.audit(sales)
    assert (report.items, report.rules) == (30, 100)
