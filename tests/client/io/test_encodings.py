"""Turning bytes into text, and the bounds on a line."""

import gzip

import pytest

from veilmine import InputError, LimitError, read_baskets
from veilmine.io import content


def read(tmp_path, data, **options):
    (path := tmp_path / "sales.csv").write_bytes(data)
    return read_baskets(path, **options)


def order_lines(*names):
    return "Order,Item\n" + "".join(f"{n // 2},{name}\n" for n, name in enumerate(names))


@pytest.mark.parametrize("block", [23, 2**22])
@pytest.mark.parametrize(
    ("encoding", "names"),
    [("gbk", ("豆浆", "油条")), ("shift_jis", ("ソース", "納豆")), ("cp1251", ("Сыр", "Чай"))],
)
def test_a_named_encoding_is_used(tmp_path, monkeypatch, encoding, names, block):
    monkeypatch.setattr(content, "BLOCK_BYTES", block)
    baskets = read(tmp_path, order_lines(*names * 9).encode(encoding), encoding=encoding)
    assert (set(baskets.items), len(baskets), len(baskets.notes)) == (set(names), 9, 1)


def test_a_guess_says_so_with_a_name_even_far_down_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(content, "BLOCK_BYTES", 64)
    baskets = read(tmp_path, order_lines(*["Tea", "Jam"] * 50, "Crème").encode("cp1252"))
    assert 'Windows-1252, as in "Crème"' in baskets.notes[-1]
    assert "`encoding=" in baskets.notes[-1]


@pytest.mark.parametrize(
    ("data", "options", "phrase"),
    [
        (order_lines("紅茶、", "パン").encode("shift_jis"), {}, "Name its encoding"),
        (order_lines("é", "a").encode("cp1252"), {"encoding": "utf-8"}, "not all utf-8"),
        (b"a,b", {"encoding": "klingon"}, "not an encoding"),
        (b"a,b", {"encoding": "zlib"}, "not an encoding"),
    ],
)
def test_text_that_cannot_be_decoded_names_the_option(tmp_path, data, options, phrase):
    with pytest.raises(InputError, match=phrase):
        read(tmp_path, data, **options)


@pytest.mark.parametrize("byte", [b"a", b","])
def test_an_endless_line_is_refused_before_it_is_all_unpacked(tmp_path, byte):
    """The gzip is cut short, which reading to its end would report instead."""
    with pytest.raises(LimitError, match="a line of more than"):
        read(tmp_path, gzip.compress(byte * 2**25, 1)[:-20])
