"""Small files that would take much memory or time, given to the real command under a cap."""

import json
import struct
import sys
import zipfile

import pytest
import xlsxwriter
from xlsxwriter.utility import xl_rowcol_to_cell

from tests.support.harness import assert_one_line_failure, run
from veilmine import LimitError, read_baskets
from veilmine.io import limits
from veilmine.io.table import read_table

SALES = [("order", "item"), *((order, item) for order in "123" for item in ("tea", "milk"))]
SHEET = "xl/worksheets/sheet1.xml"
LONG = "x" * 32_000


def mine(path):
    def cap():
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))

    # Only Linux has such a cap.
    capped = {"preexec_fn": cap} if sys.platform == "linux" else {}
    return run("veilmine", "mine", path, "--min-count", 2, **capped)


def workbook(path, change=lambda sheet: None, replacing=None):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(SALES):
            sheet.write_row(number, 0, row)
        change(sheet)
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    for old, new in (replacing or {}).items():
        (name,) = (name for name in parts if old in parts[name])
        parts[name] = parts[name].replace(old, new)
    return zipped(path, parts)


def zipped(path, parts):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        for name, text in parts.items():
            book.writestr(name, text, zipfile.ZIP_STORED if name == "mimetype" else None)
    return path


def merging(*ranges):
    cells = "".join(f'<mergeCell ref="{each}"/>' for each in ranges)
    return {"</sheetData>": f"</sheetData><mergeCells>{cells}</mergeCells>"}


def shared_string(path):
    return workbook(path, lambda sheet: sheet.write_column(7, 1, [LONG] * 70_000))


def merged_long_text(path):
    def change(sheet):
        sheet.write("B8", LONG)
        sheet.write("A1000000", "end")

    return workbook(path, change, merging("B8:B1000000"))


def diagonal(path):
    cells = (f'<c r="{xl_rowcol_to_cell(at, at)}"><v>1</v></c>' for at in range(7, 9000))
    return workbook(path, replacing={"</sheetData>": f"<row>{''.join(cells)}</row></sheetData>"})


def inline_string(path):
    row = f'<row><c t="inlineStr"><is><t>{"x" * 2**26}</t></is></c></row>'
    return workbook(path, replacing={"</sheetData>": row + "</sheetData>"})


def understated_size(path):
    row = f'<row><c t="inlineStr"><is><t>{"x" * 2**20}</t></is></c></row>'
    content = bytearray(
        workbook(path, replacing={"</sheetData>": row + "</sheetData>"}).read_bytes()
    )
    # The unpacked size, in the part's own header and in the directory.
    for at in (content.index(SHEET.encode()) - 8, content.rindex(SHEET.encode()) - 22):
        struct.pack_into("<I", content, at, 1000)
    path.write_bytes(content)
    return path


def many_sheets(path):
    more = "".join(f'<sheet name="s{at}" sheetId="{at}" r:id="rId1"/>' for at in range(2, 5000))
    return workbook(path, replacing={"</sheets>": more + "</sheets>"})


def repeated_cells(path):
    cell = (
        '<table:table-cell table:number-columns-repeated="100" office:value-type="string">'
        f"<text:p>{LONG}</text:p></table:table-cell>"
    )
    row = f'<table:table-row table:number-rows-repeated="10000">{cell}</table:table-row>'
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<table:table table:name="s">{row}</table:table>',
    }
    return zipped(path, parts)


@pytest.mark.parametrize(
    ("make", "phrase"),
    [
        (shared_string, "more memory or time"),
        (merged_long_text, "more memory or time"),
        (diagonal, "more memory or time"),
        (repeated_cells, "more memory or time"),
        (understated_size, "larger than its declared"),
        (inline_string, "unpacks to more"),
        (many_sheets, "4,096 sheets"),
    ],
)
def test_a_workbook_that_grows_far_past_its_size_is_refused(tmp_path, make, phrase):
    assert_one_line_failure(mine(make(tmp_path / "sales.xlsx")), phrase)


def test_a_stray_cell_leaves_the_rules_as_they_were(tmp_path):
    done = mine(workbook(tmp_path / "sales.xlsx", lambda sheet: sheet.write("XFD6000", "x")))
    assert done.returncode == 0, done.stderr
    assert done.stdout == mine(workbook(tmp_path / "sales.xlsx")).stdout


@pytest.mark.parametrize(
    ("stray", "replacing"),
    [
        ("XFD1048576", {}),
        ("C7", {'<dimension ref="A1:C7"/>': '<dimension ref="A1:XFD1048576"/>'}),
        ("C100000", merging(*["C1:XFD1048576"] * 10_000)),
    ],
)
def test_far_cells_and_ranges_leave_the_baskets_as_they_were(tmp_path, stray, replacing):
    path = workbook(tmp_path / "sales.xlsx", lambda sheet: sheet.write(stray, " "), replacing)
    assert list(read_baskets(path)) == list(read_baskets(workbook(tmp_path / "clean.xlsx")))


def test_a_far_column_keeps_its_cells_and_merged_ranges(tmp_path):
    def change(sheet):
        sheet.write_column("XFD1", ["note", "gift"])
        sheet.write("A6000", "4")

    table = read_table(workbook(tmp_path / "sales.xlsx", change, merging("XFD2:XFD3")))
    assert list(table.column("note").cells()) == ["gift", "gift", "", "", "", "", ""]
    assert table.lines[-1] == 6000


@pytest.mark.parametrize(
    ("make", "phrase"),
    [
        (lambda: '{"items": ' + "[" * 900 + "]" * 900 + "}", "nested deeper"),
        (lambda: '{"a": ' * 100_000 + "1" + "}" * 100_000, "nested deeper"),
        (lambda: "".join(f'{{"k{at}": 1}}\n' for at in range(100_000)), "different keys"),
        (lambda: json.dumps(dict.fromkeys(range(100_000), 1)), "different keys"),
        (lambda: '{"items": [' + "[]," * 10**7 + "[]]}", "a line of more than"),
    ],
)
def test_json_lines_past_a_limit_are_refused(tmp_path, make, phrase):
    (path := tmp_path / "sales.jsonl").write_text(make())
    assert_one_line_failure(mine(path), phrase)


def test_nested_lists_do_not_grow_and_are_read_up_to_the_limit(tmp_path):
    def nested(depth):
        (path := tmp_path / "t.jsonl").write_text(f'{{"a": {"[" * depth}"b,c"{"]" * depth}}}')
        return read_table(path)

    (cell,) = nested(limits.MAX_JSON_DEPTH - 1).column("a").cells()
    assert "b,c" in cell
    assert len(cell) < 3 * limits.MAX_JSON_DEPTH
    with pytest.raises(LimitError, match="nested deeper"):
        nested(limits.MAX_JSON_DEPTH)
