import math
from datetime import date, datetime
from decimal import Decimal

import pytest

from veilmine.io.dates import completed_day, parse_date
from veilmine.io.numbers import exact_number, parse_whole, value_of


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        ("12-", "point", "-12"),
        ("(12)", "point", "-12"),
        ("\u221212 €", "point", "-12"),
        ("1'234.50", "point", "1234.5"),
        ("$1,23,456.5", "point", "123456.5"),
        ("1\u00a0234,5", "comma", "1234.5"),
        ("1.234,50-", "comma", "-1234.5"),
        ("1.5E+03", "point", "1500"),
    ],
)
def test_amounts_and_exact_numbers_agree(text, decimal, value):
    assert exact_number(text, decimal) == Decimal(value) == Decimal(value_of(text))


@pytest.mark.parametrize("text", ["65+", "<5", "12 kg", "01 23 45", "1,2,3", "5\u00b2", "(12"])
def test_a_band_or_a_code_is_no_exact_number(text):
    assert exact_number(text) is exact_number(text, "comma") is None


@pytest.mark.parametrize("text", ["12%", "12e3", "1.2.2026", "1-2"])
def test_a_share_a_code_or_a_date_is_no_amount(text):
    assert math.isnan(value_of(text))


def test_a_count_may_have_thousands_marks_but_no_fraction():
    assert list(map(parse_whole, ["1.000", "1,000", "1000.0", "1 000", "1E+03"])) == [1000] * 5
    for text in ("1.5", "", "$3", "3%"):
        with pytest.raises(ValueError):  # noqa: PT011
            parse_whole(text)


@pytest.mark.parametrize(
    "text",
    ["2026-03-13T14:05+01:00", "13.3.2026 13:05", "Fri, March 13th, 2026, 1:05 PM",
     "13/Mar/2026:14:05:00 +0100"],
)  # fmt: skip
def test_one_moment_in_several_forms(text):
    assert parse_date(text) == datetime(2026, 3, 13, 13, 5)


def test_only_a_completed_day_gets_a_year_or_a_century():
    assert (parse_date("Mar 13"), parse_date("13/03/26").year) == (None, 26)
    assert completed_day("Mar 13", "dmy") == date(2000, 3, 13)
    assert completed_day("03/04/26", "dmy") == date(2026, 4, 3)
