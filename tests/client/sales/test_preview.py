"""What `read_baskets` tells while it reads: each table's first rows, and its progress."""

import pytest
import xlsxwriter

import veilmine


def test_a_preview_starts_under_the_heading_and_names_each_columns_role(tmp_path):
    path, seen = tmp_path / "sales.csv", []
    path.write_bytes(
        b"Weekly sales\n\nDate;Order;Note;Item;Qty\n2026-01-02;1;;Tea;2\n2026-01-02;1;x;Jam;1\n"
    )
    veilmine.read_baskets(path, details=True, on_preview=seen.append)
    (preview,) = seen
    assert preview.titles == ("Date", "Order", "Note", "Item", "Qty")
    assert preview.roles == {0: "date", 1: "basket", 3: "item", 4: "quantity"}
    assert preview.rows[1] == ("2026-01-02", "1", "x", "Jam", "1")


def test_a_refused_table_has_a_preview_whose_columns_settle_it(tmp_path):
    path, seen = tmp_path / "sales.csv", []
    path.write_bytes(
        b"Date,Ref,What\n"
        + b"".join(b"2026-01-02,B%d,%c\n" % (n // 2, 97 + n % 7) for n in range(300))
    )
    with pytest.raises(veilmine.UnclearError):
        veilmine.read_baskets(path, on_preview=seen.append)
    (preview,) = seen
    assert (preview.roles, len(preview.rows)) == ({}, 100)
    _, basket, item = preview.columns
    assert len(veilmine.read_baskets(path, basket_column=basket, item_column=item)) == 150


def test_reading_reports_its_bytes_and_a_workbook_can_be_stopped_after_them(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "sales.xlsx") as book:
        book.add_worksheet().write_row(0, 0, ["Tea", "Jam"])
    reports = []

    def stop_at_the_second(*report):
        reports.append(report)
        if len(reports) == 2:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        veilmine.read_baskets(path, progress=stop_at_the_second)
    assert reports[0] == (veilmine.Stage.READING, path.stat().st_size, path.stat().st_size)
