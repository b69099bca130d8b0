"""No two runs may give one shop's counts by subtraction."""

import random

import numpy as np
import pytest

import veilmine
from tests.support import oracle
from tests.support.groups import pooled_itemsets
from veilmine.groups import periods
from veilmine.sales.baskets import baskets_from_lists

OPTIONS = {"min_support": "5%", "max_length": 1}


def month(seed, size=160, items=25):
    chance = random.Random(seed)
    return [
        [f"i{n}" for n in chance.sample(range(items), chance.randint(1, 4))] for _ in range(size)
    ]


MAY, JUNE, JULY = (
    [month(f"{name} {shop}") for shop in range(4)] for name in ("may", "june", "july")
)


def joined(*months):
    return [[basket for each in shop for basket in each] for shop in zip(*months, strict=True)]


def assert_counted(results, sales):
    for result in results:
        assert oracle.itemsets_of(result.itemsets) == pooled_itemsets(sales, result.min_count, 1)


def assert_refused(results):
    assert [type(each) for each in results] == [veilmine.InputError] * len(results)
    assert any("by subtraction" in str(each) for each in results)


def test_whole_periods_can_be_mined_again_and_together(shops):
    shuffled = [random.Random(1).sample(shop, len(shop)) for shop in MAY[:3]]
    for sales in (MAY, shuffled, joined(MAY, JUNE), JUNE, JULY, joined(JULY, MAY)):
        assert_counted(shops.mine(sales[:3], **OPTIONS), sales[:3])
    assert_counted(shops.mine(MAY[:3], min_count=3, max_length=1), MAY[:3])


@pytest.mark.parametrize(
    "second",
    [
        pytest.param([MAY[0], MAY[1], JUNE[2]], id="one file replaced"),
        pytest.param([MAY[0], MAY[1], MAY[2] + JUNE[2]], id="one file longer"),
        pytest.param([MAY[0], MAY[1], MAY[2][1:]], id="one basket fewer"),
        pytest.param([JUNE[0], MAY[1], JUNE[2]], id="the curious one changes too"),
        pytest.param([JUNE[0], MAY[1] + [["i1"]], JUNE[2]], id="one barely changes"),
        pytest.param(
            [MAY[n] + JUNE[n][: 1 + 100 * (n == 2)] for n in range(3)], id="one grows far more"
        ),
        pytest.param([MAY[0][60:], MAY[1][60:], MAY[2][1:]], id="parts"),
        pytest.param([JUNE[0], [[f"x{i}" for i in b] for b in MAY[1]], JUNE[2]], id="renamed"),
    ],
)
def test_a_second_run_that_would_isolate_a_shop_is_refused(shops, second):
    assert_counted(shops.mine(MAY[:3], **OPTIONS), MAY[:3])
    assert_refused(shops.mine(second, **OPTIONS))
    # And nothing is spoilt by the attempt.
    assert_counted(shops.mine(JULY[:3], **OPTIONS), JULY[:3])


def test_three_runs_cannot_be_combined_to_isolate_a_shop(shops):
    for sales in (MAY, joined(MAY, JUNE)):
        shops.mine(sales[:3], **OPTIONS)
    assert_refused(shops.mine([JUNE[0], JUNE[1], JULY[2]], **OPTIONS))


def test_the_same_sales_are_not_counted_again_with_one_member_fewer(group_of):
    assert_counted(group_of("a", "b", "c", "d").mine(MAY, **OPTIONS), MAY)
    fewer = group_of("a", "b", "c")
    assert_refused(fewer.mine(MAY[:3], **OPTIONS))
    assert_counted(fewer.mine(JUNE[:3], **OPTIONS), JUNE[:3])


@pytest.mark.parametrize("months", [[MAY], [JUNE], [MAY, JUNE]], ids=["first", "last", "both"])
def test_sales_are_recognised_without_a_product_that_every_basket_had(group_of, months):
    def with_bags(sales):
        return [[[*basket, "bag"] for basket in shop] for shop in sales]

    shops = group_of("a", "b", "c", "d")
    for sales in (MAY, joined(MAY, JUNE)):
        assert_counted(shops.mine(with_bags(sales), **OPTIONS), with_bags(sales))
    assert_refused(group_of("a", "b", "c").mine(joined(*months)[:3], **OPTIONS))


def test_a_shop_can_have_one_basket_of_the_same_size_in_two_periods(shops):
    for sales in ([*MAY[:2], [["i1", "i2"]]], [*JUNE[:2], [["i1", "i3"]]]):
        assert_counted(shops.mine(sales, **OPTIONS), sales)


def test_a_match_can_be_added_but_a_counted_product_cannot_change(group_of):
    shops = group_of("a", "b", "c", "d")
    sales = [[*shop, [name]] for shop, name in zip(MAY, ("tea", "tea", "Tee", "eel"), strict=True)]
    options = {"min_count": 3, "max_length": 1}
    assert shops.mine(sales, **options)[2].left_out == ("Tee",)
    matched = {"c": {"names": {"Tee": "tea"}}}
    assert shops.mine(sales, matched, **options)[2].left_out == ()
    for names in ({"eel": "tea"}, {"i1": "something else"}):
        assert_refused(shops.mine(sales, matched | {"d": {"names": names}}, **options))


@pytest.mark.parametrize(("items", "size"), [(6, 400), (30, 300), (30, 5000), (400, 2000)])
def test_overlap_is_told_from_chance(items, size):
    def fingerprints(baskets):
        return periods._fingerprints(baskets_from_lists(baskets))

    for seed in range(5):
        first, second = month(seed, size, items), month(-1 - seed, size, items)
        known = fingerprints(first)
        assert not periods._overlap(fingerprints(second), known)
        assert periods._overlap(
            fingerprints(first[: size * 19 // 20] + second[: size // 20]), known
        )
        assert periods._overlap(np.sort(known)[::3], known)
