"""No two runs may give one shop's counts by subtraction."""

import random
from datetime import date, timedelta

import pytest

import veilmine
from tests.support import oracle
from tests.support.groups import pooled_itemsets
from veilmine.groups.overlap import BasketFingerprints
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
    def prints(baskets):
        return BasketFingerprints.of(baskets_from_lists(baskets))

    for seed in range(5):
        first, second = month(seed, size, items), month(-1 - seed, size, items)
        known = prints(first)
        assert not prints(second).shares_baskets_with(known)
        assert prints(first[: size * 19 // 20] + second[: size // 20]).shares_baskets_with(known)
        assert prints(first[::3]).shares_baskets_with(known)


def export(path, baskets, first, stop, prefix=""):
    """Those of a year's baskets, of which there are about 40 a day, as order lines."""
    chance, day, lines = random.Random(path.stem[0]), date(2024, 1, 1), ["Order,Date,Item"]
    for order, basket in enumerate(baskets[:stop]):
        day += timedelta(chance.random() < 1 / 40)
        lines += [f"{order},{day},{prefix}{item}" for item in basket if order >= first]
    path.write_text("\n".join(lines))
    return path


@pytest.mark.parametrize(
    ("first", "stop", "prefix", "is_counted"),
    [
        pytest.param(400, 2400, "", True, id="later, from the middle of a day"),
        pytest.param(0, 2400, "", True, id="cumulative"),
        pytest.param(300, 700, "", False, id="a quarter again"),
        pytest.param(10, 700, "other ", False, id="under other names"),
    ],
)
def test_dates_tell_the_periods_of_shops_with_few_products(
    shops, tmp_path, first, stop, prefix, is_counted
):
    years = dict(zip("abc", (month(seed, 2400, items=4) for seed in range(3)), strict=True))
    before = [export(tmp_path / f"{name}1.csv", year, 0, 400) for name, year in years.items()]
    assert_counted(shops.mine(before, **OPTIONS), [year[:400] for year in years.values()])
    after = [export(tmp_path / f"{n}2.csv", year, first, stop, prefix) for n, year in years.items()]
    results = shops.mine(after, **OPTIONS)
    if is_counted:
        assert_counted(results, [year[first:stop] for year in years.values()])
    else:
        assert_refused(results)


def test_standing_orders_in_other_days_are_new_sales(shops, tmp_path):
    def month_of(shop, number):
        lines = (
            f"{n},2024-0{number}-{n % 28 + 1:02},i{(n * k) % 31}" for n in range(60) for k in (1, 7)
        )
        (path := tmp_path / f"{shop}{number}.csv").write_text(
            "Order,Date,Item\n" + "\n".join(lines)
        )
        return path

    for number in (5, 6):
        results = shops.mine([month_of(shop, number) for shop in "abc"], **OPTIONS)
        assert [each.baskets for each in results] == [180] * 3


def test_the_date_of_the_export_does_not_make_sales_new(shops, tmp_path):
    def exported(day, sales):
        for name, shop in zip("abc", sales, strict=False):
            lines = (
                f"{order},{day},{item}" for order, basket in enumerate(shop) for item in basket
            )
            (tmp_path / f"{name}.csv").write_text("Order,Date,Item\n" + "\n".join(lines))
        return [tmp_path / f"{name}.csv" for name in "abc"]

    assert_counted(shops.mine(exported("2024-06-01", MAY), **OPTIONS), MAY[:3])
    assert_refused(shops.mine(exported("2024-06-20", [*MAY[:2], JUNE[2]]), **OPTIONS))


@pytest.mark.parametrize("order", ["may june both", "may both june"])
def test_regrouped_periods_do_not_count_what_one_shop_sold_in_one_of_them(shops, order):
    may = [MAY[0] + [["truffle"]] * 37, *MAY[1:3]]
    june = [[*shop, *[["truffle"]] * 20] for shop in JUNE[:3]]
    runs = {"may": may, "june": june, "both": joined(may, june)}
    *first, last = order.split()
    for name in first:
        assert_counted(shops.mine(runs[name], **OPTIONS), runs[name])
    without = [[[i for i in basket if i != "truffle"] for basket in shop] for shop in runs[last]]
    for _ in range(2):
        assert_counted(results := shops.mine(runs[last], **OPTIONS), without)
        assert [each.left_out for each in results] == [("truffle",)] * 3
    assert_counted(shops.mine(runs[first[1]], **OPTIONS), runs[first[1]])


def test_a_name_keeps_its_code_as_sales_are_added(shops, tmp_path):
    def sales(shop, days):
        lines = (
            f"{day}-{n},2024-05-0{day},{item},{code}"
            for day in days
            for n in range(10 * day)
            for item, code in (("Tea", day // 4 if shop == "a" else 0), ("Jam", 9))
        )
        (path := tmp_path / f"{shop}.csv").write_text("Order,Date,Item,EAN\n" + "\n".join(lines))
        return path

    for days, count in (((1, 2), 90), ((1, 2, 4), 210)):
        results = shops.mine([sales(shop, days) for shop in "abc"], code_column="EAN")
        assert [each.rules[0].count for each in results] == [count] * 3


def test_a_month_can_be_added_to_many(shops):
    years, months = ([month(n + size, size) for n in range(3)] for size in (12_000, 500))
    assert_counted(shops.mine(years, **OPTIONS), years)
    assert_counted(shops.mine(joined(years, months), **OPTIONS), joined(years, months))
