import random
from collections import defaultdict
from datetime import date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import pytest
from pyarrow import parquet

import veilmine
from veilmine import InputError, TableFile
from veilmine.io.table import read_table

pytestmark = pytest.mark.xdist_group("tables")


@pytest.fixture
def cells(tmp_path):
    """The distinct cells that a column's values become, in classes of two."""

    def cells(values, title="x", decimal=None, **keywords):
        path = tmp_path / "table.csv"
        path.write_text(f"id;{title}\n" + "".join(f"a;{v}\n" for v in values.split("|")), "utf-8")
        release = veilmine.anonymize(TableFile(path, decimal=decimal), quasi=title, k=2, **keywords)
        return set(release.columns()[title])

    return cells


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("9|10|100|101", {"[9, 10]", "[100, 101]"}),
        ("5|5.0|-1|(2)", {"5", "[-2, -1]"}),
        ("1,5|1,50|1.200,25|1200,25", {"1.5", "1200.25"}),
        ("$1,200.50|$1200.5|$3|$3", {"3", "1200.5"}),
        ("1|2|Not recorded|<NA>", {"[1, 2]", "(missing)"}),
        ("1|2||n/a", {"[1, 2]", "(missing)"}),
        ("1|2|", {"*"}),
        ("13/01/1990|02/03/1991", {"[1990-01-01, 1991-03-31]"}),
        ("1/13/1990|2/3/1991", {"[1990-01-01, 1991-02-28]"}),
        ("3 Feb 1991|February 3, 1991", {"1991-02-03"}),
        ("02141|02142|02238|02258", {"0214*", "022**"}),
        ("ls1 4ap|LS14AQ|M1 1AE|M1 1AE", {"LS1 4A*", "M1 1AE"}),
        ("008.45|008.45|8.45|8.45", {"008.45", "8.45"}),
        ("NA|NA||", {"NA", "(missing)"}),
        ("Ayr|Ayr|ayr", {"Ayr"}),
    ],
)
def test_values_are_generalised_by_their_kind(cells, values, expected):
    assert cells(values) == expected


@pytest.mark.parametrize("form", ["{}", "{}.0", '="{:05}"'])
def test_a_postcode_gets_back_the_zero_that_a_spreadsheet_dropped(cells, form):
    codes = "|".join(map(form.format, (2141, 2142, 90210, 90210)))
    assert cells(codes, title="ZIP code") == {"0214*", "90210"}


def test_columns_named_by_number_make_no_row_a_header(tmp_path):
    (path := tmp_path / "table.csv").write_text("age,children\n7,0\n1,2\n7,0\n")
    assert veilmine.check_anonymity(path, quasi="1,2").class_sizes == {1: 1, 2: 1}


def test_a_title_a_ruling_and_a_total_are_not_people(tmp_path):
    text = "Customers in 2026\n\nName;Age\n---;---\nAnn;30\n;\nBo;32\nTotal;62\n"
    (path := tmp_path / "table.csv").write_text(text)
    release = veilmine.anonymize(path, quasi="age", k=2)
    assert release.columns() == {"Age": ["[30, 32]"] * 2}
    assert release.notes[-1] == "Left out 2 rows of dashes, totals or remarks, from line 4."


PAYROLL = "Name;Age;Pay\n" + "".join(f"P{n};3{n};1.00{n},50 €\n" for n in range(6))


@pytest.mark.parametrize(
    "foot",
    [
        ";;6.018,00 €",
        "Gesamt;;6.018 €",
        "Average;;1.003,00 €",
        "Average;32,5;1.003,00 €",
        "Total;;6.018,00 €\n;;\nExported on 1 March;;",
    ],
)
def test_the_foot_of_a_sheet_is_not_people(tmp_path, foot):
    (path := tmp_path / "table.csv").write_text(f"{PAYROLL}{foot}\n", "utf-8")
    assert veilmine.anonymize(path, quasi="age", k=6).columns() == {"Age": ["[30, 35]"] * 6}


@pytest.mark.parametrize("last", ["Ann;;9.000,00 €", "Sum;40;900,00 €", "Ann Lee;;"])
def test_a_last_person_may_have_gaps_or_an_odd_name(tmp_path, last):
    (path := tmp_path / "table.csv").write_text(f"{PAYROLL}{last}\n", "utf-8")
    assert len(veilmine.anonymize(path, quasi="age", k=7).columns()["Age"]) == 7


def test_subtotals_are_not_people():
    towns = ["Ayr", "Ayr", "Ayr Total", "Rye", "Rye Total", "Ayr Max", "Grand Total"]
    release = veilmine.anonymize({"town": towns, "pay": [1, 2, 3, 4, 4, 5, 12]}, quasi="pay", k=4)
    assert release.columns() == {"pay": ["[1, 5]"] * 4}


@pytest.mark.parametrize(
    ("title", "values", "expected"),
    [
        ("postal vote", "yes|yes|none|none", {"yes", "none"}),
        ("zip_median_income", "9500|9600", {"[9500, 9600]"}),
        ("Zipcar trips", "9|12", {"[9, 12]"}),
        ("HomeZip", "2141|2142|90210|90210", {"0214*", "90210"}),
    ],
)
def test_a_title_alone_makes_no_postcode(cells, title, values, expected):
    assert cells(values, title) == expected


def test_a_hierarchy_may_spell_its_dates_as_the_table_does(cells):
    days = ["01/02/1990", "13/02/1990", "03/04/1991", "14/04/1991"]
    years = [(day, day[-4:], "*") for day in days]
    assert cells("|".join(days), hierarchies={"x": years}) == {"1990", "1991"}


@pytest.mark.parametrize("blank", [None, "n/a"])
def test_a_blank_leaves_whole_numbers_whole(tmp_path, blank):
    table = {"age": [30] * 3, "pay": [2100, blank, 35], "rate": [2, blank, 0.00001]}
    for form in ("csv", "jsonl", "parquet", "xlsx"):
        path = tmp_path / f"out.{form}"
        release = veilmine.anonymize(table, path, quasi="age", sensitive="pay,rate", k=3)
        assert set(read_table(path).column("pay").cells()) == {"2100", "", "35"}
    lines = set((tmp_path / "out.csv").read_text().splitlines())
    assert lines == {"age,pay,rate", "30,2100,2", "30,,", "30,35,0.00001"}
    assert '"pay": 2100, "rate": 2}' in (tmp_path / "out.jsonl").read_text()
    assert '"pay": null, "rate": null}' in (tmp_path / "out.jsonl").read_text()
    assert parquet.read_schema(tmp_path / "out.parquet").types[1:] == ["int64", "double"]
    assert set(map(repr, release.columns()["pay"])) == {"2100", "None", "35"}
    assert release.to_pandas()["pay"].dtype == "Int64"


DRAWS = {
    "born": lambda chance: date(1950, 1, 1) + timedelta(chance.randrange(18_000)),
    "month": lambda chance: date(chance.randrange(1900, 2000), chance.randrange(1, 13), 1),
    "seen": lambda chance: datetime(2026, 3, 1) + timedelta(seconds=chance.randrange(10**6)),
    "income": lambda chance: round(chance.lognormvariate(10, 1.5)),
    "thousands": lambda chance: 1000 * chance.randrange(20, 900),
    "latitude": lambda chance: Decimal(chance.randrange(-(10**4), 10**4)) / 10**6 - 33,
    "gain": lambda chance: chance.randrange(1, 10**5) * (chance.random() < 0.4),
    "long": lambda chance: 10**18 + chance.randrange(10**9),
}


@pytest.mark.parametrize("title", DRAWS)
def test_the_ends_of_a_range_hold_its_values_and_are_not_rare_ones(title):
    chance = random.Random(0)
    values = [DRAWS[title](chance) for _ in range(400)]
    table = {"row": range(400), title: values, "sex": ["F", "M"] * 200}
    release = veilmine.anonymize(table, quasi=[title, "sex"], keep="row", k=5)
    read, members = getattr(type(values[0]), "fromisoformat", Decimal), defaultdict(list)
    for row, cell, _ in zip(*release.columns().values(), strict=True):
        members[cell].append(values[int(row)])
    lost = 0
    for cell, some in members.items():
        ends = list(map(read, cell.strip("[]").split(", ")))
        assert ends[0] <= min(some) <= max(some) <= ends[-1]
        assert not any(end in some and values.count(end) < 5 for end in ends)
        width = min(ends[-1], max(values)) - max(ends[0], min(values))
        lost += len(some) * float(width / (max(values) - min(values))) / 400
    assert release.losses[0].loss == pytest.approx(lost, abs=1e-4)
    assert lost < 0.06


@pytest.mark.parametrize(
    ("values", "ends"),
    [
        ([*range(21, 61)] * 2 + [103], (21, 105)),
        ([1912] + [*range(1961, 2000)] * 2, (1910, 1999)),
        ([*range(21, 61)] * 2 + [103] * 10, (21, 103)),
        ([1] * 40 + [2] * 40 + [7], (1, 7)),
    ],
    ids=["an age", "a year", "shared by k", "a grade"],
)
def test_an_unusual_age_or_year_is_no_end_and_a_usual_one_is(values, ends):
    cells = veilmine.anonymize({"x": values}, quasi="x").columns()["x"]
    written = [int(end) for cell in cells for end in str(cell).strip("[]").split(", ")]
    assert (min(written), max(written)) == ends


def test_the_first_and_last_day_of_the_calendar_can_be_ends(cells):
    assert cells("0101-01-05|9999-12-30") == {"[0100-01-01, 9999-12-31]"}


def test_categories_become_sets():
    table = {"town": ["Ayr", "Bath, Avon"] * 2 + ["Rye"] * 4, "age": [1, 1, 9, 9, 5, 5, 5, 5]}
    written = veilmine.anonymize(table, quasi="town,age", k=2).columns()
    assert set(written["town"]) == {'{Ayr, "Bath, Avon"}', "Rye"}


@pytest.mark.parametrize(
    ("values", "message", "answer", "expected"),
    [
        (
            "1/2/1990|1/2/1990",
            "day or the month",
            {"types": {"x": "mdy"}},
            "1990-01-02",
        ),
        ("1.200|1.300", "two ways", {"decimal": "comma"}, "[1200, 1300]"),
        ("1|1|1|1|1O", 'Line 6 .* "1O" in x', {"types": {"x": "category"}}, "1"),
    ],
)
def test_a_doubt_is_named_and_can_be_settled(cells, values, message, answer, expected):
    with pytest.raises(InputError, match=message):
        cells(values)
    assert expected in cells(values, **answer)


def test_a_data_frame_with_its_own_kinds_of_missing_value():
    frame = pd.DataFrame(
        {
            "age": pd.array([30, 31, None, None], "Int64"),
            "born": pd.to_datetime([date(1990, 1, 2), date(1990, 1, 3), None, None]),
            "pay": [1.5, 2.5, 1.5, 2.5],
        },
        index=[7, 5, 3, 1],
    )
    written = veilmine.anonymize(frame, quasi="age,born", sensitive="pay", k=2).to_pandas()
    assert set(written.itertuples(index=False, name=None)) == {
        (*quasi, pay)
        for quasi in (("[30, 31]", "[1990-01-01, 1990-01-07]"), ("(missing)", "(missing)"))
        for pay in (1.5, 2.5)
    }


@pytest.mark.parametrize(
    "text",
    [
        "1;[0, 5[;*\n2;[0, 5[;*\n7;[5, 10[;*\n8;[5, 10[;*\n9;[5, 10[;*\n",
        '\ufeff1.0,"[0, 5["\r\n2.0,"[0, 5["\r\n\r\n7.0,"[5, 10["\r\n8.0,"[5, 10["',
    ],
)
def test_a_hierarchy_as_arx_or_a_spreadsheet_saves_it(cells, tmp_path, text):
    (tree := tmp_path / "tree.csv").write_bytes(text.encode())
    assert cells("1|2|7|8||", hierarchies={"x": tree}) == {"[0, 5[", "[5, 10[", "(missing)"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Ayr;North;*\nBarth;South;*\n", 'no line for "Bath" of x.*Did you mean "Barth"'),
        ("Ayr;North;*\nBath;*\n", 'Line 2 .* gives "Bath" 2 of the 3 levels'),
        ("Ayr;North;*\nBath;South;*\nAyr;South;*\n", 'Line 3 .* puts "Ayr" under "South"'),
        ("Ayr;Coast;North\nBath;Coast;South\n", 'puts "Coast" under "South", but line 1'),
        ("Ayr\nBath\n", "No line .* has a value and its group"),
    ],
)
def test_a_faulty_hierarchy_gets_the_value_named(cells, tmp_path, text, message):
    (tree := tmp_path / "tree.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        cells("Ayr|Bath", hierarchies={"x": tree})
