"""Several files, workbooks and standard input, through each command that reads sales."""

import gzip
from contextlib import nullcontext

import pytest

import veilmine
from tests.support import oracle
from tests.support.harness import assert_one_line_failure, run, succeed
from tests.support.sales_files import FORMATS, as_csv, as_lines
from tests.support.system import IS_WINDOWS

SALES = [sorted(basket) for basket in oracle.shop(3, 120) if basket]
HEADER, *ROWS = [
    [*row, "Day" if row[0] == "Order" else "MTW"[int(row[0]) % 3]] for row in as_lines(SALES)
]
WHOLE = as_csv([HEADER, *ROWS])
HIDE = ("--min-count", 5, "--itemset", "i0, i1", "--method", "fsr")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "whole.csv").write_text(WHOLE)
    (tmp_path / "first.xlsx").write_bytes(FORMATS["xlsx"]([HEADER, *ROWS[:150]]))
    (tmp_path / "rest.csv").write_text(as_csv([HEADER, *ROWS[150:]]))
    (tmp_path / "whole.gz").write_bytes(gzip.compress(WHOLE.encode()))
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [("mine", "--min-count", 5), ("audit", "--min-count", 5, "--background", "whole.gz")],
    ids=["mine", "audit"],
)
def test_a_workbook_and_a_pipe_give_the_whole_files_result(folder, command):
    whole = succeed("veilmine", *command, "whole.csv", cwd=folder)
    piped = (folder / "rest.csv").read_text()
    parts = succeed("veilmine", *command, "first.xlsx", "-", input=piped, cwd=folder)
    assert parts.stdout == whole.stdout
    assert 'first.xlsx (sheet "Sales") and standard input, as order lines' in parts.stderr


def test_hiding_keeps_columns_and_follows_a_release_across_files(folder):
    options = {"secrets": ["i0, i1"], "min_count": 5, "method": "fsr", "keep": "Day"}
    veilmine.hide(folder / "first.xlsx", output=folder / "early.csv", **options)
    after = folder / "early.csv"
    report = veilmine.hide(folder / "whole.csv", output=folder / "a.csv", after=after, **options)
    assert report.comparison.repeated_edits
    more = ("--keep", "Day", "--after", "early.csv", "-o", "b.csv")
    piped = (folder / "rest.csv").read_text()
    succeed("veilmine", "hide", "first.xlsx", "-", *HIDE, *more, input=piped, cwd=folder)
    assert (folder / "b.csv").read_bytes() == (folder / "a.csv").read_bytes()


@pytest.mark.parametrize(
    "command", [("mine", "--min-count", 5), ("hide", *HIDE)], ids=["mine", "hide"]
)
@pytest.mark.parametrize("way", ["second file", "redirected", "piped"])
def test_no_output_replaces_an_input(folder, command, way):
    rest = folder / "rest.csv"
    before = rest.read_text()
    with rest.open() if way == "redirected" else nullcontext() as file:
        stdin = {"input": before} if way == "piped" else {"stdin": file}
        files = ("first.xlsx", rest if way == "second file" else "-")
        done = run("veilmine", *command, *files, "-o", "rest.csv", cwd=folder, **stdin)
    assert_one_line_failure(done, "has it open" if file and IS_WINDOWS else "overwrite")
    assert rest.read_text() == before


def test_no_output_replaces_an_input_in_python(folder):
    files = [folder / "first.xlsx", folder / "rest.csv"]
    for source in (iter(files), veilmine.SalesFile(files), veilmine.read_baskets(files)):
        with pytest.raises(veilmine.InputError, match="overwrite"):
            veilmine.hide(source, ["i0, i1"], files[1], min_count=5)


def test_each_function_takes_the_reading_options(folder, provider):
    path, how = folder / "whole.csv", {"item_column": "Day", "ignore": "M", "min_count": 5}
    remote = {"provider": provider.invite, "privacy": "symbols"}
    mined = veilmine.mine(path, **how, **remote)
    assert {each.items for each in mined.itemsets} == {("T",), ("W",)}
    assert list(veilmine.submit(path, **how, **remote).fetch().itemsets) == list(mined.itemsets)
    assert veilmine.audit(path, **how).items == 2
    assert set(veilmine.hide(path, ["T"], folder / "a.csv", method="fsr", **how).removed) == {"T"}
    assert set(veilmine.compare_methods(path, ["T"], **how)["fsr"].removed) == {"T"}


def test_a_keyword_that_cannot_apply_is_refused():
    with pytest.raises(TypeError, match="min_suport"):
        veilmine.mine(SALES, min_suport="1%")
    with pytest.raises(veilmine.InputError, match="item_column"):
        veilmine.mine(SALES, item_column="Day")
