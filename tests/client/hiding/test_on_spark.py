import gzip
import random
from contextlib import nullcontext
from dataclasses import replace

import pytest

import veilmine
from tests import harness, oracle
from veilmine import InputError
from veilmine.hiding.spark import loading, method
from veilmine.reading import content, pieces
from veilmine_common.spark.session import open_spark

BASKETS = [
    [*basket, 'Salt, "coarse"\nbag'][: 2 + n % 7] for n, basket in enumerate(oracle.shop(12, 900))
]


def order_lines():
    lines = [
        f'{order},"{item.replace(chr(34), chr(34) * 2)}",1,Mon\n'
        for order, basket in enumerate(BASKETS)
        for item in basket
    ]
    lines += ["5,I0,-1,Mon\n", "6,postage,1,Mon\n", "7,I1,1,Mon\n", ",,,\n"]
    random.Random(1).shuffle(lines)
    return "Sales\n\nOrder,Item,Qty,Day\n" + "".join(lines)


def test_spark_writes_the_same_bytes_as_one_machine(tmp_path, monkeypatch):
    """One test, since each driver takes seconds to start."""
    monkeypatch.setattr(pieces, "PIECE_CHARACTERS", 6000)
    monkeypatch.setattr(loading, "BYTES_PER_PARTITION", 20_000)
    lines = tmp_path / "lines.csv"
    lines.write_bytes(gzip.compress(order_lines().encode()))
    packed = tmp_path / "lines.csv.gz"
    packed.write_bytes(gzip.compress(order_lines().encode("utf-16")))
    plain = harness.write_baskets(tmp_path / "plain.csv", oracle.shop(13, 500))

    def hide(sales, secrets, name, **options):
        options = {"min_support": "4%", "min_confidence": "50%", "method": "fsr", **options}
        report = veilmine.hide(sales, secrets, tmp_path / name, **options)
        return replace(report, notes=report.notes[:2]), (tmp_path / name).read_bytes()

    with open_spark("local[2]") as spark:
        monkeypatch.setattr(method, "open_spark", lambda *_: nullcontext(spark))
        for sales, secrets in (
            (veilmine.SalesFile(lines, ignore="postage"), ["i0, i1", "i2, i3, i0", "item: i5"]),
            (plain, ["i3", "i4 => i0"]),
            ([packed, plain], ["i0, i1"]),
            (packed, ["i0, i1"]),
        ):
            alone = hide(sales, secrets, "alone.csv")
            assert alone[0].removed
            assert hide(sales, secrets, "spread.csv", spark="local[2]") == alone

        for text, message in (
            (order_lines() + '9,"open,1,Mon\n', f"Line {order_lines().count(chr(10)) + 1} "),
            (
                "Order,Item,Day\n" + "".join(f"{n % 900},i0,{n // 900}\n" for n in range(1800)),
                "start again",
            ),
        ):
            lines.write_text(text)
            with pytest.raises(InputError, match=message):
                hide(lines, ["i0"], "never.csv", spark="local[2]")
    assert not (tmp_path / "never.csv").exists()


def test_gzip_is_read_in_pieces_and_within_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_CHARACTERS", 6000)
    monkeypatch.setattr(content, "MAX_FILE_BYTES", 1000)
    path, text = tmp_path / "lines.csv.gz", order_lines().encode()
    path.write_bytes(gzip.compress(text[:99]) + gzip.compress(text[99:]))
    parts = [piece.utf8 for piece in pieces.pieces(path, ",")]
    assert len(parts) > 3
    assert (b"".join(parts), pieces.plain_size(path)) == (text, len(text))

    path.write_bytes(gzip.compress(text)[:-20])
    with pytest.raises(InputError, match="cut short"):
        pieces.plain_size(path)
    path.write_bytes(gzip.compress(b"a" * 10**6))
    with pytest.raises(veilmine.LimitError, match="more than the limit"):
        pieces.plain_size(path)
