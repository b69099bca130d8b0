from datetime import date

import pandas as pd
import pytest

import veilmine
from veilmine import InputError, TableFile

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
        ("1,5|1.200,25", {"[1.5, 1200.25]"}),
        ("$1,200.50|$3", {"[3, 1200.5]"}),
        ("1|2||n/a", {"[1, 2]", "(missing)"}),
        ("1|2|", {"*"}),
        ("13/01/1990|02/03/1991", {"[1990-01-13, 1991-03-02]"}),
        ("1/13/1990|2/3/1991", {"[1990-01-13, 1991-02-03]"}),
        ("3 Feb 1991|March 4, 1991", {"[1991-02-03, 1991-03-04]"}),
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
        ("zip_median_income", "9500|12000", {"[9500, 12000]"}),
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


def test_categories_become_sets():
    table = {"town": ["Ayr", "Bath, Avon"] * 2 + ["Rye"] * 4, "age": [1, 1, 9, 9, 5, 5, 5, 5]}
    written = veilmine.anonymize(table, quasi="town,age", k=2).columns()
    assert set(written["town"]) == {'{Ayr, "Bath, Avon"}', "Rye"}


@pytest.mark.parametrize(
    ("values", "message", "answer", "expected"),
    [
        (
            "1/2/1990|1/3/1990",
            "day or the month",
            {"types": {"x": "mdy"}},
            "[1990-01-02, 1990-01-03]",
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
            "born": pd.to_datetime([date(1990, 1, 1), date(1990, 1, 2), None, None]),
            "pay": [1.5, 2.5, 1.5, 2.5],
        },
        index=[7, 5, 3, 1],
    )
    written = veilmine.anonymize(frame, quasi="age,born", sensitive="pay", k=2).to_pandas()
    assert set(written.itertuples(index=False, name=None)) == {
        (*quasi, pay)
        for quasi in (("[30, 31]", "[1990-01-01, 1990-01-02]"), ("(missing)", "(missing)"))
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
