import gzip
import json
import re

import numpy as np
import pytest

from tests.support.sales_files import BASKETS, CLEAN, LINES, LISTS, ONE_HOT, as_csv
from veilmine import InputError, LimitError, read_baskets
from veilmine.sales.baskets import baskets_from_lists

NAMES = sorted(set().union(*CLEAN))
SAVED_AS = {
    "as it is": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", "|"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "decomposed": lambda text: text.replace("é", "e\u0301"),
    "stray spaces": lambda text: text.replace(" ", "\u00a0 ").replace(",", " , "),
    "quoted": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n \n") + ",\n",
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "title": lambda text: "Sales for March 3, 2024\n\n" + text,
    "title with no gap": lambda text: "Sales for March 3, 2024\n" + text,
    "title of two rows": lambda text: "Corner Shop,,\nExported:,2024-03-03,\n" + text,
    "Markdown fence": lambda text: f"```csv\n{text}```\n",
    "fence in a message": lambda text: f"Here it is:\r\n\r\n~~~\r\n{text}~~~\r\nBye, Ann\r\n",
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "comments": lambda text: "# Exported: today\n" + text,
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("clean", [LINES, BASKETS, ONE_HOT], ids=["lines", "baskets", "onehot"])
def test_however_it_was_saved(read, clean, saved_as):
    assert list(read(SAVED_AS[saved_as](clean))) == CLEAN


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (LINES.replace("Order,Item", " INVOICE_NO ,product name"), {}),
        (LINES.replace("Order,Item", "Name,Lineitem name"), {}),
        (LINES.replace("2,Jam\n", "") + "2,JAM\n2,jam\n", {}),
        (LINES + "\ufeffOrder,Item\nTotal,8 items\n", {}),
        (re.sub(r"(?m)^(\d),", r"\1,\1\1,", LINES).replace("Item", "Item,Description"), {}),
        (
            LINES.replace("Order,Item", "Bon,Artikel"),
            {"basket_column": "bon", "item_column": "Artikel"},
        ),
        (LINES.replace("Order,Item", "Bon,Artikel"), {"basket_column": "1", "item_column": "2"}),
        (LINES.removeprefix("Order,Item\n"), {"basket_column": "1", "item_column": "2"}),
        (LINES + "1,Postage\n5,postage\n", {"ignore": "POSTAGE"}),
        (LINES.replace("\n2,J", "\n ann  lee,J").replace("\n2,", "\nAnn Lee,"), {}),
        (re.sub(r"(?m)^(\d)(.*\n)\1(.*\n)(?:\1(.*\n))?", r"\1\2\3\4", LINES), {"fill_down": True}),
        ("0,1\n" + LINES.removeprefix("Order,Item\n"), {"basket_column": 1, "item_column": 2}),
        (
            "|"
            + LINES.replace(",", " | ").replace("Item\n", "Item\n:--|---\n").replace("\n", "|\n|"),
            {},
        ),
        ("0,1,2\n" + BASKETS, {}),
        ("V1,V2,V3\n" + BASKETS, {}),
        (",0,1,2\n" + "".join(f"{n},{line}\n" for n, line in enumerate(BASKETS.splitlines())), {}),
        ("Corner Shop\nItem 1,Item 2,Item 3\n" + BASKETS, {}),
        ("Corner Shop\n" + ONE_HOT, {}),
        ("The little shop\n" + BASKETS, {"skip_lines": 1}),
        ("Date,Customer," + re.sub(r"\n(?=.)", "\n2026-01-01,Ann,", ONE_HOT), {}),
        ("Tag,Who," + re.sub(r"\n(?=.)", "\nMo,Ann,", ONE_HOT), {"basket_column": ["Tag", "Who"]}),
        ("Bon," + re.sub(r"\n(?=.)", "\nR7,", ONE_HOT) + "Total,3,1,3,1\n", {}),
        (ONE_HOT.replace("1", "yes").replace("0", "no"), {}),
        (LISTS, {}),
        (as_csv([("Order", "Product"), *enumerate(map(list, CLEAN))]), {}),
        (as_csv([("Order", "Product"), *enumerate(map(json.dumps, CLEAN))]), {}),
        (
            as_csv([["Goods"], *([f"{{{repr(list(each))[1:-1]}}}"] for each in CLEAN)]),
            {"layout": "baskets", "item_column": 1, "skip_lines": 1},
        ),
        (LINES.replace("Item", "Item,Void,Refunded") + "4,Tea,no,yes\n", {}),
        ("Shop\n" + LISTS.replace("Items", "Goods"), {"layout": "baskets", "item_column": "Goods"}),
        (LISTS.replace("Items", "Items,Status") + "T5,Tea,Cancelled\n", {}),
        (
            LISTS.replace('"Bread, Jam"', "Bread\nT4,Jam"),
            {"layout": "baskets", "basket_column": "Order", "item_column": "Items"},
        ),
        (LISTS.replace('"', ""), {}),
        (LISTS.replace('"', "").replace(",", ";"), {}),
        (LISTS.replace(", ", ";"), {}),
        (LISTS.replace("Items", "Goods"), {"layout": "baskets", "item_column": "Goods"}),
        (LISTS.removeprefix("Order,Items\n"), {"layout": "baskets", "basket_column": "1"}),
        (re.sub(r".+", r'"\g<0>"', BASKETS), {}),
        ("Item 1,Item 2,Item 3\n" + BASKETS, {}),
        ("Order,Item,Item 2,Item 3\n" + re.sub(r".+", r"7,\g<0>", BASKETS), {}),
        (ONE_HOT.replace("\n1,1", "\n2,1"), {}),
        (ONE_HOT.replace("1", "TRUE").replace("0", "False"), {}),
        (ONE_HOT.replace("1", "x").replace("0", ""), {}),
        (ONE_HOT.replace("1", "WAHR").replace("0", "FALSCH"), {}),
        (re.sub(r".+", r"[\g<0>]", BASKETS), {}),
        ("".join(f"{list(each)}\n" for each in CLEAN), {}),
        (as_csv([("items", "tid"), *((f"{{{','.join(b)}}}", n) for n, b in enumerate(CLEAN))]), {}),
        (re.sub(r"[^,\n]+", r"2 x \g<0>", BASKETS), {}),
        (re.sub(r"(Bread|Jam|milk|€2)", r"\1 x2", LISTS), {}),
        (BASKETS.replace("Bread,Jam", "Bread=2, Jam = 1.5, Gin=0"), {}),
        (",goods\n" + "".join(f"{n},{b}\n" for n, b in enumerate(BASKETS.splitlines(), 1)), {}),
        (as_csv([NAMES, *([name * (name in each) for name in NAMES] for each in CLEAN)]), {}),
        ('"Order,""Item"""' + LINES.removeprefix("Order,Item"), {}),
        (as_csv([["", "items"], *((n, f"{{{','.join(b)}}}") for n, b in enumerate(CLEAN))]), {}),
        ("items\n" + re.sub(r".+", r"{\g<0>}", BASKETS), {}),
        (as_csv([["Items"], *([", ".join(f"2x{name}" for name in b)] for b in CLEAN)]), {}),
        (as_csv([NAMES, *([n if n in b else "NaN" for n in NAMES] for b in CLEAN)]), {}),
        (LINES + "4,--\n", {}),
        ("# March, till 2\n" + BASKETS.replace("\nJam", "\n# April, till 2\nJam"), {}),
        (ONE_HOT.replace(",1", ",3"), {"layout": "onehot"}),
        ("Receipt," + re.sub(r"\n(?=.)", "\nR7,", ONE_HOT), {}),
    ],
)
def test_other_shapes_of_the_same_sales(read, content, options):
    assert list(read(content, **options)) == CLEAN


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1 2 3 \n2  3\n", [("1", "2", "3"), ("2", "3")]),
        ("1 -1 2 -1 -2\n", [("1", "2")]),
        ("@CONVERTED_FROM_TEXT\n@ITEM=1=Tea\n@ITEM=-1=|\n% 2\n1 -1 2 -1 -2\n", [("2", "Tea")]),
        ("Corner shop\n1 2\n2 3 4\n", [("1", "2"), ("2", "3", "4")]),
        ("1 2\n#a, b\n% c\n@d\n2 3\n", [("1", "2"), ("2", "3")]),
        ("@ITEM=2=Tea\n1 2|7\n% c\n3|9\n", [("1", "Tea"), ("3",)]),
        ("1 2:9:4 5\n2 3:7:5 2\n", [("1", "2"), ("2", "3")]),
        ("<0> 1 -1 <4> 2 -1 -2\n", [("1", "2")]),
        ("# tea, jam\ntea jam\ntea\n", [("jam", "tea"), ("tea",)]),
        ("// a, b\ntea jam\n# c, d\ntea\n", [("jam", "tea"), ("tea",)]),
        ("Ware,tea\ntea,jam,bun\n", [("tea", "Ware"), ("bun", "jam", "tea")]),
        ("age=3,size=2\nage=4\n", [("age=3", "size=2"), ("age=4",)]),
        ("#2 pencil,tea\ntea\n", [("#2 pencil", "tea"), ("tea",)]),
        ("0,1,2\n1,2\n", [("0", "1", "2"), ("1", "2")]),
        ("2,3,4\n0,1\n3\n", [("2", "3", "4"), ("0", "1"), ("3",)]),
        ("0 1\n0 2\n", [("0", "1"), ("0", "2")]),
        ("0,1,2\n0,1,2.0\n2,7,\n", [("0", "1", "2"), ("2", "7")]),
        ("0,1,2\n1,0,1\n0,1,1\n", [("0", "2"), ("1", "2")]),
        ("v1,v2\nv2,v3\n", [("v1", "v2"), ("v2", "v3")]),
        ("tea,jam\ntea,bun\nrye,jam\n", [("jam", "tea"), ("bun", "tea"), ("jam", "rye")]),
        ("Order,Item\n1,1E3\n01,1000\n", [("1E3",), ("1000",)]),
        ("Order,Item\na0B5g00000XyZab,Tea\na0B5g00000XyZaB,Jam\n", [("Tea",), ("Jam",)]),
        ('Order,Item,Note\n1,Tea,"see\n```\nthis\n```\n"\n1,Jam,\n', [("Jam", "Tea")]),
        ("tea milk\ntea\n", [("milk", "tea"), ("tea",)]),
        ("007,x\n007,x\n7,y\n7,y\n", [("007", "x")] * 2 + [("7", "y")] * 2),
        ("NA,None,1E3\n", [("1E3", "NA", "None")]),
        ("a,a,b\n", [("a", "b")]),
        ("item1,item2\nitem2,item3\n", [("item1", "item2"), ("item2", "item3")]),
        ("item1,milk\ntea,milk\n", [("item1", "milk"), ("milk", "tea")]),
        ("a,b\nx,y\nn,x\n", [("a", "b"), ("x", "y"), ("n", "x")]),
        ('"Salt, coarse",12" pizza\n', [('12" pizza', "Salt, coarse")]),
        (
            "Milch 1,5%;Brot\nMilch 1,5%\nMilch 1,5%\n",
            [("Brot", "Milch 1,5%")] + [("Milch 1,5%",)] * 2,
        ),
        ("Ben's pie,Ben\u2019s pie,Ben's pie\n", [("Ben's pie",)]),
        ("\u21d2,\u2605\n", [("\u21d2", "\u2605")]),
    ],
)
def test_names_and_small_files(read, content, expected):
    assert list(read(content)) == expected


def test_what_is_left_out_is_counted(read):
    baskets = read(
        "Order,Item,Qty,Void?,Event Type\n1,Tea,2,false,Payment\n1,NONE,0.5\n1, ,1\n,Jam,1\n"
        '2,Jam,-1\n2,Jam,"0,00"\n2,Jam,(2)\n3,Jam,1,TRUE\n4,Jam,1,,Refund\n'
    )
    assert list(baskets) == [("NONE", "Tea")]
    assert baskets.notes[1] == (
        "Left out 1 line with no item, 1 line with no basket id, "
        "3 lines with a quantity of zero or less, 2 lines marked void or refunded."
    )


def test_receipt_numbers_that_start_again_each_day(read):
    content = "Date,Receipt,Item\n2026-01-01,1,Tea\n2026-01-01,1,Jam\n2026-01-02,1,Bread\n"
    with pytest.raises(InputError, match=r"basket_column=\('Date', 'Receipt'\)"):
        read(content)
    assert list(read(content, basket_column=["Date", "Receipt"])) == [("Jam", "Tea"), ("Bread",)]
    assert len(read(content, basket_column="Receipt")) == 1
    assert len(read(content.replace("01-02", "01-01 10:31"))) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n\n", "empty"),
        (b"PK\x03\x04\0\0", "binary"),
        ("Order,Item\n", "no purchases"),
        (re.sub(r".+", r"T1: \g<0>", BASKETS), "label"),
        (re.sub(r".+", r'"\g<0>"', LINES), "one pair of quotes"),
        (ONE_HOT.replace("1", "got").replace("0", "not"), "one-hot"),
        (ONE_HOT.replace("\n1,1", "\nn/a,1"), "Line 2"),
        ("whole milk    brown bread\nwhole milk\nbrown bread\n", "commas"),
        (ONE_HOT.replace("1,0,1,1", "1,0,#REF!,1"), "'#ref!' in .Jam"),
        (LINES + "5,Salt, coarse\n", "Line 10"),
        (LINES.replace("2,Jam", '2,"Jam'), "Line 5"),
        ("Order,Item\n1.23457E+18,Tea\n", "rounded"),
        (f"```\n{BASKETS}```\n```\n{BASKETS}```\n", "several Markdown"),
        (f"\n```\n{LINES}5,Salt, coarse\n```", "Line 12"),
    ],
)
def test_an_unclear_file_names_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_customer_and_a_date_make_a_basket(read):
    log = (
        "Member_number,Date,itemDescription\n7,1-1-26,Tea\n8,1-1-26,Tea\n7,2-1-26,Tea\n7,1-1-26,Jam"
    )
    with pytest.raises(InputError, match=r"basket_column=\('Member_number', 'Date'\)"):
        read(log)
    visits = read(log, basket_column=["Member_number", "Date"])
    assert sorted(visits) == [("Jam", "Tea"), ("Tea",), ("Tea",)]


def test_a_first_line_that_could_be_either_is_named(read):
    titled, plain = read("Weekly sales\n" + BASKETS), read("Rye bread\n" + BASKETS)
    assert titled.notes[1:] == (
        "Left out 1 line above the data.",
        'Took "Weekly sales" for a title. If it is a basket, add `skip_lines=0`.',
    )
    assert list(read("Weekly sales\n" + BASKETS, skip_lines=0)) == [("Weekly sales",), *CLEAN]
    assert list(plain) == [("Rye bread",), *CLEAN]
    assert "`skip_lines=1`" in plain.notes[1]
    assert len(read("Whole milk\n" + BASKETS).notes) == 1


@pytest.mark.parametrize(
    "name",
    ["Period pads", "Truffle oil", "Gift baskets", "Export lager", "Diary 2026", "Data cable"],
)
def test_a_first_basket_of_one_product_is_no_title(read, name):
    assert (name,) in list(read(f"{name}\n{BASKETS.lower() * 9}"))


def test_an_orange_file_has_counts_even_if_no_name_stands_alone(save):
    assert list(read_baskets(save("tea=2, jam=1\n", "sales.basket"))) == [("jam", "tea")]


def test_arff_weights_repeat_a_basket(read):
    top = "@relation r\n@attribute tea {0,1}\n@attribute jam {0,1}\n@data\n"
    baskets = read(top + "1,1,{2}\n{0 1}, {3.0}\n0,1,{0}\n")
    assert list(baskets) == [("jam", "tea")] * 2 + [("tea",)] * 3
    with pytest.raises(InputError, match="whole number"):
        read(top + "1,1,{0.5}\n")
    with pytest.raises(LimitError, match="weights"):
        read(top + "1,1,{999999999}\n")


def test_rounded_item_codes_are_pointed_out(read):
    assert "4.00638E+12" in read("Order,EAN\n1,4.00638E+12\n1,17\n").notes[1]


def test_an_unknown_column_gets_a_suggestion(read):
    with pytest.raises(InputError, match='Did you mean "Item"'):
        read(LINES, item_column="Itme")


def test_lists_may_be_padded_or_empty():
    assert list(baskets_from_lists([["a", None, float("nan"), " "], [], [7, 8.0]])) == [
        ("a",),
        (),
        ("7", "8"),
    ]


@pytest.mark.parametrize("lists", [[], ["ab"], [{"a": 1, "b": 0}], np.array([[True, False]])])
def test_lists_that_are_not_of_names_are_refused(lists):
    with pytest.raises(InputError):
        baskets_from_lists(lists)
