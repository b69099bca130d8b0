"""Large files go through Arrow and small ones through the csv module. Both must agree."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilmine import InputError, read_baskets
from veilmine.io import batches, content

PLAIN = ["a", "B", " b ", "é", "", " ", "1", "2", "0", "Order", "x y"]
QUOTED = ['"a"', '"a,b"', '"a\nb"', '""', '"q""q"', '12" pie', ' "a,b"', '"open', '"a"b']


def texts(cell_choices, widths):
    rows = widths.flatmap(lambda n: st.lists(st.sampled_from(cell_choices), min_size=n, max_size=n))
    lines = rows.map(",".join) | st.sampled_from(["", ",,", "Order,Item,Qty"])
    ends = st.sampled_from(["\n", "\r\n", "\r"])
    return st.builds(str.join, ends, st.lists(lines, min_size=1, max_size=8))


def outcome(path, monkeypatch, bulk_bytes, **options):
    monkeypatch.setattr(batches, "BULK_BYTES", bulk_bytes)
    try:
        baskets = read_baskets(path, separator="comma", **options)
    except InputError as error:
        return str(error)
    return sorted(baskets), baskets.notes


@settings(max_examples=400)
@given(text=texts(PLAIN * 3 + QUOTED, st.sampled_from([3] * 20 + [2, 4])))
def test_order_lines(tmp_path, monkeypatch, text):
    path = tmp_path / "sales.csv"
    path.write_bytes(f"Sales é\n\nOrder,Item,Qty\n{text}".encode())
    assert outcome(path, monkeypatch, 0) == outcome(path, monkeypatch, 10**9)


@settings(max_examples=200)
@given(text=texts(PLAIN * 20 + QUOTED, st.integers(1, 4)), block=st.integers(1, 30))
def test_one_basket_per_line(tmp_path, monkeypatch, text, block):
    monkeypatch.setattr(batches, "_BLOCK_BYTES", block)
    path = tmp_path / "sales.csv"
    path.write_bytes(text.encode())
    by_arrow, by_csv = (outcome(path, monkeypatch, size, layout="baskets") for size in (0, 10**9))
    assert by_arrow == by_csv


@pytest.mark.parametrize("line", ['1,"a,\n""b"""', '1,12" pie', "1, a"])
def test_ordinary_tables_do_take_the_fast_way(save, monkeypatch, line):
    monkeypatch.setattr(batches, "BULK_BYTES", 0)
    monkeypatch.delattr(batches, "_by_csv")
    assert len(read_baskets(save(f"Order,Item\r\n{line}\r\n2,b"), layout="lines")) == 2


@settings(max_examples=300)
@given(text=texts(PLAIN * 3 + QUOTED, st.sampled_from([3] * 20 + [2, 4])), block=st.integers(9, 40))
def test_where_the_blocks_end_changes_nothing(tmp_path, monkeypatch, text, block):
    """Nor does a quoted cell that runs on into the next block."""
    path, options = tmp_path / "sales.csv", {"layout": "lines"}
    path.write_bytes(f"Order,Item,Qty\n1,a,1\n{text}".encode())
    monkeypatch.undo()
    whole = outcome(path, monkeypatch, 10**9, **options)
    monkeypatch.setattr(content, "BLOCK_BYTES", 21 + block)
    assert outcome(path, monkeypatch, 0, **options) == whole
