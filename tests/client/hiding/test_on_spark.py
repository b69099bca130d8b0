import gzip
import random
from contextlib import ExitStack, nullcontext
from dataclasses import replace

import pandas as pd
import pytest

import veilmine
from tests.support import harness, oracle
from veilmine import InputError, SalesFile
from veilmine.hiding.spark import loading, pipeline
from veilmine.io import columnar, content
from veilmine_common.progress import ignore_progress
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
    lines += [
        "5,I0,-1,Mon\n",
        f"8,{BASKETS[8][0]},-1,Tue\n",
        "6,postage,1,Mon\n",
        "7,I1,1,Mon\n",
        ",,,\n",
    ]
    random.Random(1).shuffle(lines)
    return "Sales\n\nOrder,Item,Qty,Day\n" + "".join(lines)


def orders(first, stop, shift=0):
    rows = [(order - shift, item) for order in range(first, stop) for item in BASKETS[order]]
    return pd.DataFrame(rows, columns=["Order", "Item"])


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(content, "BLOCK_BYTES", 6000)
    monkeypatch.setattr(columnar, "CELLS_AT_ONCE", 4000)
    monkeypatch.setattr(loading, "_LINES_PER_RECORD", 700)
    monkeypatch.setattr(loading, "LINES_PER_PARTITION", 1500)


def test_spark_does_what_one_machine_does(tmp_path, monkeypatch):
    """One test, since each driver takes seconds to start."""
    with open_spark("local[2]") as spark:
        monkeypatch.setattr(pipeline, "open_spark", lambda *_: nullcontext(spark))
        check_that_it_writes_the_same_bytes(tmp_path)
        check_that_it_joins_files_alike(tmp_path, spark)


def check_that_it_writes_the_same_bytes(folder):
    lines = folder / "lines.csv"
    lines.write_bytes(gzip.compress(order_lines().encode()))
    packed = folder / "lines.csv.gz"
    packed.write_bytes(gzip.compress(order_lines().encode("utf-16")))
    plain = harness.write_baskets(folder / "plain.csv", oracle.shop(13, 500))
    shops = orders(0, 900).assign(Region=lambda lines: lines.Order % 3)

    def hide(sales, secrets, name, hide=harness.hide_afresh, **options):
        options = {"min_support": "4%", "min_confidence": "50%", "method": "fsr", **options}
        report = hide(sales, secrets, folder / name, **options)
        return replace(report, notes=report.notes[:2]), (folder / name).read_bytes()

    for sales, secrets in (
        (SalesFile(lines, ignore="postage"), ["i0, i1", "i2, i3, i0", "item: i5"]),
        (plain, ["i3", "i4 => i0"]),
        (SalesFile(shops, where="Region=1"), ["i0, i1"]),
        ([packed, plain], ["i0, i1"]),
        (packed, ["i0, i1"]),
    ):
        alone = hide(sales, secrets, "alone.csv")
        assert alone[0].removed
        assert hide(sales, secrets, "spread.csv", spark="local[2]") == alone

    # Each kind of run leaves a record that the other goes by.
    assert hide(packed, ["i0, i1"], "again.csv", veilmine.hide)[0].comparison.repeated_edits > 0
    assert (folder / "again.csv").read_bytes() == alone[1]
    hide(packed, ["i0, i1"], "alone.csv", method="minfia")
    with pytest.raises(InputError, match="leave out `spark=`"):
        hide(packed, ["i0, i1"], "never.csv", veilmine.hide, spark="local[2]")

    for text, message in (
        (order_lines() + '9,"open,1,Mon\n', f"Line {order_lines().count(chr(10)) + 1} "),
        (
            "Order,Item,Day\n" + "".join(f"{n % 900},i0,{n // 900}\n" for n in range(1800)),
            "start again",
        ),
    ):
        lines.write_text(text)
        with pytest.raises(InputError, match=message):
            hide([plain, lines], ["i0"], "never.csv", spark="local[2]")
    assert not (folder / "never.csv").exists()


def check_that_it_joins_files_alike(folder, spark):
    def spread(source):
        with ExitStack() as cleanup:
            sales, names, notes = loading.load(source, spark, cleanup, ignore_progress)
            blocks = sales.blocks.collect()
        rows = (block[row] for block in blocks for row in range(len(block)))
        return sorted(tuple(names[item] for item in row) for row in rows), notes

    def alone(source):
        baskets = source.read()
        return sorted(baskets), baskets.notes

    early, middle, late, anew = (
        folder / name for name in ("a.csv", "b.parquet", "c.xlsx", "d.csv")
    )
    orders(0, 400).to_csv(early, index=False)
    # The copies outnumber the originals' spelling, and must not decide an item's name.
    shouted = orders(20, 450).assign(Item=lambda lines: lines.Item.str.upper())
    pd.concat([shouted, orders(450, 451)[:1]]).to_parquet(middle)
    pd.concat([orders(450, 451)[1:], orders(451, 455)]).to_excel(late, index=False)
    orders(500, 900, shift=500).to_csv(anew, index=False)

    (lists := folder / "e.csv").write_text(
        f'Order,Store,Items\n0,,"{", ".join(BASKETS[0])}"\n999,Ayr,"i0, i1"\n'
    )

    (undone := folder / "f.csv").write_text(
        "Order,Item,Status\n"
        + "".join(f"{n},{BASKETS[n][0]},refunded\n" for n in range(9))
        + "950,i0,paid\n"
    )
    assert "9 lines cancelled by a refund" in alone(SalesFile([early, undone]))[1][1]

    months = SalesFile([early, middle, late])
    assert len(alone(months)[0]) == 455
    assert "an earlier file has too" in alone(months)[1][1]
    assert "Joined the lines of 1 basket" in alone(months)[1][2]
    for source in (
        months,
        SalesFile([early, undone]),
        SalesFile([early, lists]),
        SalesFile([early, anew], shared_ids="separate"),
        SalesFile([early, anew], shared_ids="same"),
        SalesFile(orders(0, 400)),
        SalesFile(lists, where="Store=Ayr"),
    ):
        assert spread(source) == alone(source)
    for read in (spread, alone):
        with pytest.raises(InputError, match=r"a\.csv and \S+d\.csv have the same basket ids"):
            read(SalesFile([early, late, anew]))


class Partitions(list):
    """Stands in for the spool, which needs Spark to be read."""

    def add_partition(self):
        return len(self)

    def append(self, partition, record):
        self.insert(partition, record)


@pytest.mark.parametrize(
    ("name", "options", "write"),
    [
        ("a.csv", {}, lambda path: path.write_text(order_lines())),
        ("a.csv", {"skip_lines": 2}, lambda path: path.write_text(order_lines())),
        ("a.csv.gz", {}, lambda path: orders(0, 900).to_csv(path, index=False)),
        ("a.parquet", {}, lambda path: orders(0, 900).to_parquet(path)),
        (
            "a.parquet",
            {},
            lambda path: (
                orders(0, 900).astype({"Item": "category"}).to_parquet(path, row_group_size=7)
            ),
        ),
        ("a.parquet", {}, lambda path: pd.DataFrame({"items": BASKETS * 3}).to_parquet(path)),
    ],
)
def test_the_driver_never_reads_these_whole(tmp_path, monkeypatch, name, options, write):
    write(path := tmp_path / name)
    source, partitions = SalesFile(path, **options), Partitions()
    (whole,) = source.parts_of_file(path)
    monkeypatch.delattr(SalesFile, "parts_of_file")
    taken = loading.Spooler(source, partitions)
    taken.take_file(path, lambda: None)
    assert 3 < len(partitions) < 700
    assert taken.readings == [(whole.name, whole.how)]
    assert taken.line_count == len(whole.purchases)
    assert taken.left_out == whole.purchases.left_out
