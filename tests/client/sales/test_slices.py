"""Selecting whole baskets by other columns and by date."""

from datetime import date

import pandas as pd
import pytest

import veilmine
from tests.support import oracle
from tests.support.advice import readings
from tests.support.sales_files import FORMATS, rows_of
from veilmine import InputError

SALES = """Order,Date,Shop,Item,Qty,Price
1,2024-01-31 23:50,North,Tea,1,2
1,2024-02-01 00:05,,Jam,1,3
2,2024-02-01,south ,Tea,2,2
3,2024-02-13,East,Cake,0,4
3,2024-02-13,,Bun,1,1
4,2024-03-01,,Tea,1,2
"""
FIRST, SECOND, THIRD, FOURTH = ("Jam", "Tea"), ("Tea",), ("Bun",), ("Tea",)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({"where": "shop=NORTH"}, [FIRST]),
        ({"where": {"Shop": ["South", "East"]}}, [SECOND, THIRD]),
        ({"where": "Shop="}, [FOURTH]),
        ({"until": date(2024, 1, 31)}, [FIRST]),
        ({"since": "2024-02", "until": "2024-02"}, [SECOND, THIRD]),
        ({"where": ["Shop=North", "Shop=South"], "since": "1 Feb 2024"}, [SECOND]),
    ],
)
def test_whole_baskets_are_selected_in_a_file_as_in_memory(save, form, conditions, expected):
    path = save(FORMATS[form](rows_of(SALES)), f"sales.{form}")
    every = veilmine.read_baskets(path, details=True, basket_column="Order")
    read = veilmine.read_baskets(path, basket_column="Order", **conditions)
    for baskets in (read, every.select(**conditions)):
        assert list(baskets) == expected
        assert set(baskets.items) == set().union(*expected)
    assert read.amounts.tolist() == every.select(**conditions).amounts.tolist()


def test_the_choices_are_plain_data(read):
    baskets = read(SALES, details=True, basket_column="Order", ignore="Bun")
    assert baskets.slices() == {
        "first_day": "2024-01-31",
        "last_day": "2024-03-01",
        "periods": ["weekday", "month"],
        "columns": {"Shop": {"North": 1, "south": 1}},
    }
    assert baskets.select("Shop=South").amounts.tolist() == [4]


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"where": "Shop=Nort"}, 'Did you mean "North"'),
        ({"where": "Shop=North,East"}, "each by itself"),
        ({"where": "Shpo=North"}, 'Did you mean "Shop"'),
        ({"where": "North"}, "like Country=France"),
        ({"since": "2025"}, "run from 2024-01-31 to 2024-03-01"),
        ({"since": "01/02/2024"}, "day or its month first"),
        ({"since": "2024-02-30"}, "not a date"),
        ({"since": "2024-03", "until": "2024-02"}, "Swap"),
        ({"since": "2024", "date_column": "Shop"}, "no date that can be read"),
    ],
)
def test_what_selects_nothing_is_refused_with_a_way_out(read, conditions, message):
    with pytest.raises(InputError, match=message):
        read(SALES, basket_column="Order", **conditions)


def test_dates_that_read_either_way_are_asked_about(save):
    path = save("Order,Date,Item\n1,01/02/24,Tea\n1,01/02/24,Jam\n2,02/01/24,Bun\n")
    assert list(map(list, readings([path], ["--since", "2024-02"]))) == [[FIRST], [THIRD]]
    assert any("Used no dates" in note for note in veilmine.together(path).notes)


def test_files_may_differ_in_their_dates_and_columns(save):
    one = save("Order,Created at,Shop,Item\n1,2024-01-31 23:30:00 -0500,N,Tea\n", "a.csv")
    other = save("Item,Receipt,Datum\nBun,7,31.01.2024\nJam,8,01.02.2024\n", "b.csv")
    assert list(veilmine.read_baskets([one, other], until="2024-01")) == [SECOND, THIRD]
    assert list(veilmine.read_baskets([other, one], details=True).select("Shop=N")) == [SECOND]


def test_frames_with_a_basket_in_each_row_are_selected():
    days = pd.to_datetime(["2024-01-01", "2024-06-01"])
    for columns in ({"Items": [["Bun"], ["Tea"]]}, {"Bun": [1, 0], "Tea": [0, 1]}):
        frame = pd.DataFrame({"Date": days, **columns})
        assert list(veilmine.read_baskets(frame, since=pd.Timestamp("2024-06-01"))) == [SECOND]
    with pytest.raises(InputError, match="details=True"):
        veilmine.mine([["Tea"]], since="2024")


def test_hide_shares_only_the_selected_baskets(deli, tmp_path):
    shared, since = tmp_path / "shared.csv", "2026-05-01"
    veilmine.hide(deli, ["Pesto, Fresh pasta"], shared, since=since, keep="Date")
    assert pd.read_csv(shared)["Date"].min() == since
    assert len(oracle.read_shared(shared)) == len(veilmine.read_baskets(deli, since=since))
