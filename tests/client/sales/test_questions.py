"""An unclear file is refused with choices that work, and one that only looks odd is read."""

import random
import re
import subprocess
import uuid

import pandas as pd
import pyarrow as pa
import pytest

from tests.support.advice import advice_in, read_with_flags, readings
from tests.support.sales_files import (
    BASKETS,
    CLEAN,
    LINES,
    LISTS,
    ONE_HOT,
    as_csv,
    as_parquet,
    rows_of,
)
from veilmine import InputError, read_baskets
from veilmine.parameters import in_flags
from veilmine.sales.options import UnclearError

ROWS = rows_of(LINES)[1:]
UNTITLED = LINES.removeprefix("Order,Item\n")
QUANTITIES = ONE_HOT.replace(",1", ",3")
ARFF = "@relation r\n@attribute aisle numeric\n" + "".join(
    f"@attribute '{name}' numeric\n" for name in rows_of(ONE_HOT)[0]
)


def table(header, cells):
    """`cells` makes each row from its position, its order's number and its item."""
    return as_csv(
        [header.split(","), *(cells(at, int(n), item) for at, (n, item) in enumerate(ROWS))]
    )


def numbered(text, label):
    return "".join(f"{label(n)},{line}\n" for n, line in enumerate(text.splitlines(), 1))


def on_first_line(at, order):
    return order if at == 0 or ROWS[at - 1][0] != str(order) else ""


UNCLEAR = {
    "unknown titles": "Who,What\n" + UNTITLED,
    "unknown titles under a title": "Weekly sales\nWho,What\n" + UNTITLED,
    "unknown titles among others": table(
        "When,Who,Many,What", lambda at, n, item: ("1-1-26", n, 1, item)
    ),
    "an unknown item": table("Order ID,Price,What", lambda at, n, item: (n, f"{at}.50", item)),
    "an unknown basket": table("Item,Qty,Who", lambda at, n, item: (item, 1, f"W{n}")),
    "no header": UNTITLED,
    "numbered columns": "0,1\n" + UNTITLED,
    "a customer and a date": table(
        "Member_number,Date,itemDescription", lambda at, n, item: (n % 2, f"{n // 3}-1-26", item)
    ),
    "two ids": table("Order ID,Invoice ID,Item", lambda at, n, item: (n // 2, n, item)),
    "an id of lines": table("Transaction ID,Receipt No,Item", lambda at, n, item: (at, n, item)),
    "two ids and two items": table(
        "Order ID,Invoice ID,Item,Product", lambda at, n, item: (n // 2, n, "Food", item)
    ),
    "one title twice": table("Order,Item,Item", lambda at, n, item: (n, "Food", item)),
    "daily numbers": table(
        "Date,Receipt,Item", lambda at, n, item: (f"{n // 3}-1-26", n % 2, item)
    ),
    "daily numbers in each shop": table(
        "Date,Store,Receipt,Item", lambda at, n, item: (f"{n // 3}-1-26", "AB"[n % 2], 1, item)
    ),
    "daily numbers and two items": table(
        "Date,Receipt,Item,Product", lambda at, n, item: (f"{n // 3}-1-26", n % 2, "Food", item)
    ),
    "daily numbers and two ids": table(
        "Date,Order ID,Bill ID,Item", lambda at, n, item: (f"{n // 3}-1-26", n % 2, 1, item)
    ),
    "daily numbers, dated once": table(
        "Date,Receipt,Item",
        lambda at, n, item: (on_first_line(at, n) and f"{n // 3}-1-26", n % 2, item),
    ),
    "ids on first lines": table("Order,Item", lambda at, n, item: (on_first_line(at, n), item)),
    "ids on first lines, and two items": table(
        "Order,Item,Product", lambda at, n, item: (on_first_line(at, n), "Food", item)
    ),
    "a price or a total": table(
        "Order,Item,Qty,Price", lambda at, n, item: (n, item, 1 + (at == 7), 2 + 2 * (at == 7))
    ),
    "lists under a singular": LISTS.replace("Items", "Item"),
    "lists under an unknown title": LISTS.replace("Order,Items", "Order ID,Goods"),
    "lists without quotes": LISTS.replace("Items", "Item").replace('"', ""),
    "lists without quotes, under an unknown title": "TID,Goods\n" + numbered(BASKETS, str),
    "lists of one order in two rows": LISTS.replace('"Bread, Jam"', '"Bread, Jam"\nT4,Jam'),
    "two columns of lists": as_parquet({"a": [["x"]] * 4, "b": CLEAN}),
    "ids before baskets": numbered(BASKETS, "T{}".format),
    "ids before counted names": numbered(re.sub(r"[^,\n]+", r"\g<0> x2", BASKETS), "T{}".format),
    "dates before baskets": numbered(BASKETS, "2026-01-0{}".format),
    "ids before baskets, under a title": "Weekly sales\n" + numbered(BASKETS, str),
    "row names under one title": "goods\n" + numbered(BASKETS, str),
    "row names under a known title": "items\n" + numbered(BASKETS, str),
    "unknown titles over ragged rows": "First,Second,Third\n" + BASKETS,
    "unknown titles over padded rows": as_csv(
        [*row, "", ""][:3] for row in [("Wahl 1", "Wahl 2", "Wahl 3"), *CLEAN]
    ),
    "unknown titles over names and ragged rows": "Who,First,Second,Third\n"
    + numbered(BASKETS, " ABCD".__getitem__),
    "quantities": QUANTITIES,
    "quantities beside other columns": "when,weekday,total,"
    + re.sub(r"\n(?=.)", "\n1/3/26 9:05,Sat,1250,", QUANTITIES),
    "quantities under a title": "Weekly sales\nDate," + re.sub(r"\n(?=.)", "\n1/3/26,", QUANTITIES),
    "an attribute that is no item": ARFF + "@data\n" + numbered(ONE_HOT.partition("\n")[2], str),
}


@pytest.mark.parametrize("case", UNCLEAR)
def test_the_advice_gives_the_right_baskets(save, case):
    path = save(UNCLEAR[case])
    with pytest.raises(InputError):
        read_with_flags([path])
    assert sorted(CLEAN) in list(map(sorted, readings([path])))


@pytest.mark.parametrize("case", UNCLEAR)
def test_the_choices_are_keywords_that_read_as_the_flags_do(save, case):
    path = save(UNCLEAR[case])
    with pytest.raises(UnclearError) as refusal:
        read_baskets(path)
    chosen = [read_baskets(path, **choice.options) for choice in refusal.value.choices]
    assert list(map(list, chosen)) == list(map(list, readings([path])))


@pytest.mark.parametrize(
    ("content", "one", "other"),
    [
        (
            "oat milk\nrye bread\n",
            [("oat milk",), ("rye bread",)],
            [("milk", "oat"), ("bread", "rye")],
        ),
        ("red tea\nmint tea\nred gin\n", [("red tea",), ("mint tea",), ("red gin",)], None),
        ("a b\nb c\na c\na,b\n", [("a b",), ("b c",), ("a c",), ("a", "b")], None),
        ("0,1,2\n5,6,7\n8,6,9\n", [("5", "6", "7"), ("6", "8", "9")], None),
    ],
)
def test_the_choices_give_different_readings(save, content, one, other):
    first, second, *_ = map(list, readings([save(content)]))
    assert first == one != second
    assert other in (None, second)


@pytest.mark.parametrize(
    "flags", [["--item-column", "What"], ["--basket-column", "1"], ["--layout", "lines"]]
)
def test_advice_completes_the_flags_that_were_given(save, flags):
    assert list(map(list, readings([save("Who,What\n" + UNTITLED)], flags))) == [CLEAN]


@pytest.mark.posix
@pytest.mark.parametrize(
    "title", ["US$ key", 'The "key"', "a, b", "-key", "`key`", "It's #1", "a\\", "鍵"]
)
def test_any_title_survives_the_shell(save, title):
    path = save(as_csv([[title, f"{title} of goods"], *ROWS]))
    with pytest.raises(InputError) as refusal:
        read_with_flags([path])
    pasted = re.search(r", add (--.*?); if ", in_flags(str(refusal.value)))[1]
    flags = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {pasted}"]).decode().splitlines()
    assert flags == advice_in(str(refusal.value))[0]
    assert list(read_with_flags([path], flags)) == CLEAN


@pytest.mark.parametrize(
    "content",
    [
        "tea,jam,bun\n",
        "tea,jam,bun,ham,gin\nmilk,egg\nmilk,egg\n",
        "tea,jam,bun,ham,gin\nmilk,egg\nmilk\nmilk,egg\n",
        "tea,jam,bun,ham,gin\nmilk,egg,,,\nmilk,,,,\nmilk,egg,,,\negg,,,,\n",
        "tea,jam\nmilk,egg\nmilk,egg\nmilk\n",
        "tea,jam,bun,ham\n" + "milk,egg\negg\n" * 5,
    ],
)
def test_the_first_basket_of_a_small_file_is_not_taken_for_a_header(read, content):
    baskets = list(read(content))
    assert len(baskets) == content.count("\n")
    assert "tea" in baskets[0]


def test_a_header_with_a_column_to_spare_is_asked_about_over_many_rows(save):
    assert CLEAN * 5 in map(list, readings([save("First,Second,Third,Fourth\n" + BASKETS * 5)]))


@pytest.mark.parametrize("header", ["0,1,2", "V1,V2,V3"])
def test_an_empty_row_under_numbered_columns(read, header):
    assert list(read(f"{header}\n\negg,jam,tea\nham,milk,\negg,,\n"))[1] == ("ham", "milk")


@pytest.mark.parametrize("marks", ["01", ("False", "True"), ("", "x")])
def test_one_hot_exports_pasted_together(read, marks):
    choose, header = random.Random(1).choice, "id,tea,jam,bun\n"
    rows = [f"{row},{marks[1]},{choose(marks)},{choose(marks)}\n" for row in range(12)]
    pasted = read("".join([header, *rows[:6], header, *rows[6:]]))
    assert list(pasted) == list(read("".join([header, *rows])))


def test_a_frame_read_with_the_wrong_separator_is_refused():
    frame = pd.DataFrame({"order_id,product": ["1,Tea", "1,Jam", "2,Tea", "2,Bun", "3,Jam"]})
    with pytest.raises(InputError):
        read_baskets(frame)


def test_a_model_name_is_no_count(read):
    assert len(read("BMW X5,BMW X3\nBMW X1,BMW X5\nBMW X3,BMW X1\n").items) == 3


def test_a_column_of_uuids_can_be_the_basket():
    orders = pa.array([uuid.UUID(int=order).bytes for order in (1, 1, 2)], pa.uuid())
    table = pa.table({"order_id": orders, "product": ["Tea", "Jam", "Tea"]})
    assert list(read_baskets(table)) == [("Jam", "Tea"), ("Tea",)]
