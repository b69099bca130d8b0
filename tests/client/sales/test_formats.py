import subprocess
import sys
from datetime import datetime

import pytest

from tests.support.sales_files import (
    BASKETS,
    CLEAN,
    FORMATS,
    LAYOUTS,
    LINES,
    ONE_HOT,
    as_parquet,
    rows_of,
    workbook,
)
from veilmine import InputError

ARFF = """% A comment, with a 'quote
@RELATION shop
@attribute id numeric
@attribute 'Ben\\'s pie' { t}
@attribute "rye bread" {0,1}
@attribute jam numeric
@attribute total {low, high} % under 100
@data
"""
SUMMARY = [["Month", "Revenue"], ["March", 120.5]]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_every_format(read, layout, form):
    assert list(read(FORMATS[form](LAYOUTS[layout](CLEAN)))) == CLEAN


@pytest.mark.parametrize(
    "content",
    [
        workbook(Sales=rows_of(BASKETS)),
        *(
            workbook(Sales=[[line] for line in text.splitlines()])
            for text in (LINES, LINES.replace(",", ";"), BASKETS)
        ),
        workbook(Sales=[["Sales report"], *rows_of(BASKETS)]),
        workbook(Sales=[["Corner Shop"], [], *rows_of(ONE_HOT)]),
        workbook(Summary=SUMMARY, Empty=[], Unused=[["Order", "Item"]], March=rows_of(LINES)),
        as_parquet({"id": [1, 2, 3, 4], "bought": CLEAN}),
        as_parquet({"tags": [["a"]] * 4, "products": CLEAN}),
        as_parquet({name: [name in each for each in CLEAN] for name in rows_of(ONE_HOT)[0]}),
        as_parquet({str(n): [(*each, None, None)[n] for each in CLEAN] for n in range(3)}),
        "\n".join(f'{{"bought": {list(each)}}}'.replace("'", '"') for each in CLEAN),
    ],
    ids=lambda _: "",
)
def test_typed_formats(read, content):
    assert list(read(content)) == CLEAN


def test_a_workbooks_numbers_and_dates(read):
    day = datetime(2026, 3, 1, 9, 30)
    rows = [["Date", "Receipt", "SKU", "Qty", "Price"], [day, 17, 4711, 2, 1.125]]
    baskets = read(workbook(Sales=[*rows, [day, "17", "007", 1, 3]]), separator="semicolon")
    assert (list(baskets), baskets.amounts.tolist()) == ([("007", "4711")], [3, 2.25])
    with pytest.raises(InputError, match="rounded"):
        read(workbook(Sales=[["Order", "Item"], [1234567890123456789, "Tea"]]))


def test_the_sheet_is_asked_for(read):
    book = workbook(Summary=SUMMARY, March=rows_of(LINES), April=[["Order", "Item"], [9, "Tea"]])
    with pytest.raises(InputError, match=r'sheet "March" or "April"\. Say which with `sheet=`'):
        read(book)
    assert list(read(book, sheet="march")) == CLEAN
    assert list(read(book, sheet=["March", 3])) == [*CLEAN, ("Tea",)]
    assert '(sheet "March")' in read(book, sheet="March").notes[0]
    with pytest.raises(InputError, match='no sheet "May"'):
        read(book, sheet="May")
    with pytest.raises(InputError, match="`sheet=`"):
        read(workbook(Summary=SUMMARY, Baskets=rows_of(BASKETS)))


@pytest.mark.parametrize(
    "data",
    ["1,t,0,1,high\n\n2,?,1,0,low,{1}\n", "{0 1,1 t,3 1,4 high}\n% 2\n{0 2, 2 1} % low\n"],
    ids=["dense", "sparse"],
)
def test_arff(read, data):
    baskets = read(ARFF + data)
    assert list(baskets) == [("Ben's pie", "jam", "total=high"), ("rye bread", "total=low")]
    assert "total=VALUE" in baskets.notes[1]
    assert read(ARFF + data, basket_column=["id", "total"]).items == (
        "Ben's pie",
        "jam",
        "rye bread",
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF + "1,t,0,1\n", "Line 9 .* 4 values for 5"),
        (ARFF + "1,t,0,7.5,low\n", "Line 9 .*layout='onehot'"),
        (ARFF + "1,t,maybe,1,low\n", "Line 9 .*maybe"),
        (ARFF + "{9 t}\n", "Line 9 .*sparse"),
        (ARFF + "{1 t\n", "Line 9 .*sparse"),
        (ARFF + "1,'t,0,1,low\n", "Line 9 .*quote"),
        (ARFF.removesuffix("@data\n"), "no @data"),
        (ARFF.replace("jam numeric", "jam"), "Line 6"),
        (as_parquet({"a": [["x"]], "b": [["y"]]}), "add `item_column='a'`"),
        (as_parquet({"items": [[{"name": "Tea"}]]}), "brackets"),
        (as_parquet({"first": ["Tea"], "second": ["Jam"]}), "columns are unclear"),
        (as_parquet({"Order": [1], "Item": ["Tea"]})[:-9], "cut short"),
        (FORMATS["csv.gz"](rows_of(LINES))[:-9], "cut short"),
        ("<!DOCTYPE html><table>", "not CSV"),
    ],
    ids=lambda _: "",
)
def test_a_faulty_file_names_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_each_format_loads_only_its_own_library(save):
    script = (
        "import sys, veilmine\n"
        "for path in sys.argv[1:]:\n"
        "    veilmine.read_baskets(path)\n"
        "    print(sorted({'pandas', 'polars', 'pyarrow', 'python_calamine'} & set(sys.modules)))"
    )
    marks = as_parquet({"Tea": [True, None], "Jam": [1, 1]})
    paths = [save(LINES), save(marks, "a"), save(FORMATS["parquet"](rows_of(LINES)), "b")]
    printed = subprocess.check_output([sys.executable, "-c", script, *paths], text=True)
    assert printed.splitlines() == ["[]", "['pyarrow']", "['pyarrow']"]
