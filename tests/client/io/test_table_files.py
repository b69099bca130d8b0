import gzip
import io
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.support.sales_files import workbook
from veilmine import InputError, LimitError
from veilmine.io import content, limits
from veilmine.io.table import read_table
from veilmine.io.table_writer import TABLE_FORMATS, write_table

TEXT = "Id,Town,Age\n007,Zürich,31\n1E3,NA,\n1234567890123456789,New York,-4\n"
ROWS = [("007", "Zürich", "31"), ("1E3", "NA", ""), ("1234567890123456789", "New York", "-4")]
SAVED_AS = {
    "as it is": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "stray spaces": lambda text: text.replace(",", " , "),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n,,\n"),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "title": lambda text: "Customers on March 3, 2024\n" + text,
    "padded title": lambda text: "Customers, all;;\n;;\n" + text.replace(",", ";"),
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "header again": lambda text: text + "Id,Town,Age\n",
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


@pytest.mark.parametrize("expected", [(), ("age",)])
@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_however_it_was_saved(read, saved_as, expected):
    table = read(SAVED_AS[saved_as](TEXT), expected=expected)
    assert (table.header, list(table.rows())) == (("Id", "Town", "Age"), ROWS)


def test_decimal_commas_are_not_separators(read):
    assert list(read("a;b, c\n1,5;2,5\n3,5;4\n").rows()) == [("1,5", "2,5"), ("3,5", "4")]
    assert next(read("1,5;*\n2,5;low;*\n", has_header=False).rows()) == ("1,5", "*", "")


def test_rows_know_their_lines(read):
    assert read('Title\n\na,b\n1,"x\ny"\n\n2,z\n').lines.tolist() == [4, 7]
    rows = [[], [None, "a", "b"], [None, 1, "x\ny"], [], [None, 2, "z"]]
    assert read(workbook(One=rows)).lines.tolist() == [3, 5]
    assert read('{"a": 1}\n\n{"a": 2}\n').lines.tolist() == [1, 3]


def test_typed_cells_become_plain_text(read):
    values = [5012345678900.0, 2.5, True, date(2026, 1, 2), datetime(2026, 1, 2, 3, 4), None, "007"]
    texts = [("5012345678900", "2.5", "true", "2026-01-02", "2026-01-02 03:04:00", "", "007")]
    assert list(read(workbook(One=["abcdefg", values])).rows()) == texts
    content = io.BytesIO()
    parquet.write_table(pa.table([[value] for value in values], list("abcdefg")), content)
    assert list(read(content.getvalue()).rows()) == texts


def test_the_sheet_is_found_or_asked_for(read):
    book = workbook(Notes=[["Read me"]], Empty=[], People=[["Age"], [31]])
    assert read(book, expected=["age"]).column("AGE").cells() == ["31"]
    assert read(book, sheet="people").name.endswith('(sheet "People")')
    with pytest.raises(InputError, match=r'"Notes" or "People".*`sheet=`'):
        read(book)
    with pytest.raises(InputError, match="Choose from"):
        read(book, sheet="Staff")


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT.encode()))))
    table = read_table("-")
    assert (table.name, table.inputs, list(table.rows())) == ("standard input", (), ROWS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "empty"),
        (",,\n", "empty"),
        (TEXT + "1,Paris, Texas,5\n", "Line 5"),
        (gzip.compress(TEXT.encode())[:-9], "cut short"),
        (workbook(One=[["a"]])[:-99], "not a workbook"),
        (b"PAR1\x15\0\0", "cut short"),
        ('{"a": 1}\n[2]\n', "Line 2"),
        ("<html><table>", "not CSV"),
    ],
    ids=range(8),
)
def test_a_faulty_file_names_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_sizes_past_the_limits_are_refused(read, monkeypatch, tmp_path):
    monkeypatch.setattr(content, "MAX_FILE_BYTES", 1000)
    monkeypatch.setattr(content, "MAX_UNPACKING_RATIO", 10)
    with pytest.raises(LimitError):
        read(gzip.compress(b"a,b\n" * 1000))
    with pytest.raises(LimitError, match="rows"):
        write_table(tmp_path / "long.xlsx", {"a": np.zeros(limits.MAX_SHEET_ROWS)})
    assert [path.name for path in tmp_path.iterdir()] == ["table"]


@pytest.mark.parametrize("form", TABLE_FORMATS)
def test_what_is_written_reads_back_and_has_the_same_bytes_each_time(tmp_path, form):
    texts = ["=cmd|x", "'=x", "-5", "<r>&</r>", 'a,"b"\nc', "007", "", "_x0041_", "a;=b", "{=1}"]
    columns = {"=text": texts, "count": np.arange(10), "share": [None, *[0.25] * 9]}
    for name in "ab":
        write_table(tmp_path / f"{name}{form}", columns)
    table = read_table(tmp_path / f"a{form}")
    assert table.header == tuple(columns)
    assert [column.cells() for column in table.columns] == [
        texts,
        list("0123456789"),
        ["", *["0.25"] * 9],
    ]
    assert (tmp_path / f"a{form}").read_bytes() == (tmp_path / f"b{form}").read_bytes()


def test_csv_guards_formulas(tmp_path):
    write_table(tmp_path / "a.csv", {"@a": ["=1+1", "\t=1", "-2", "-2+3"]})
    assert (tmp_path / "a.csv").read_text() == "'@a\n'=1+1\n'=1\n-2\n'-2+3\n"


def test_a_failed_check_leaves_no_file(tmp_path):
    with pytest.raises(InputError, match="no column"):
        write_table(tmp_path / "a.xlsx", {"a": [1]}, check=lambda it: read_table(it).column("b"))
    assert not list(tmp_path.iterdir())


def test_a_column_given_by_number_makes_no_data_row_the_header(tmp_path):
    (tmp_path / "people.csv").write_text("Name,Children\nAnn,0\nBob,2\nCy,1\n")
    table = read_table(tmp_path / "people.csv", expected=["2"])
    assert (table.header, table.column("2").cells()) == (("Name", "Children"), ["0", "2", "1"])


def test_a_sheet_that_would_unpack_past_the_limit_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 2**20 + 50_000)
    for cells in (["tea"] * 9000, np.arange(9000)):
        with pytest.raises(LimitError, match="unpack"):
            write_table(tmp_path / "long.xlsx", {"a": cells})
    assert not list(tmp_path.iterdir())
