"""Footers, padding and missing ids, which are in a file but were never bought."""

import pytest

BASKETS = [("jam", "tea"), ("milk", "tea"), ("jam", "milk", "tea")]
TEXT = "tea,jam\ntea,milk\nmilk,jam,tea\n"


@pytest.mark.parametrize("mark", [",", ";", " "])
@pytest.mark.parametrize(
    "footer",
    [
        "Total: 3 baskets",
        "TOTAL{mark}3",
        "Grand total: $12.50",
        "Total transactions: 3",
        "Number of baskets: 3",
        "(3 rows)",
        "3 records exported",
        "--- End of report ---",
        "Page 1 of 1",
        "Thank you for shopping with us!",
        "Generated on 2024-03-03 by Till 2",
    ],
)
def test_a_footer_is_counted_and_is_no_basket(read, footer, mark):
    baskets = read(TEXT.replace(",", mark) * 2 + footer.format(mark=mark))
    assert list(baskets) == BASKETS * 2
    assert baskets.items == ("jam", "milk", "tea")
    assert "Left out 1 line of totals or other footers." in baskets.notes


@pytest.mark.parametrize(
    "last", ["Total", "Total 0%", "Total,tea", "Page markers", "Printed mug", "3 baskets,jam"]
)
def test_a_product_is_no_footer(read, last):
    assert set(list(read(TEXT + last))[-1]) == set(last.split(","))


def test_totals_under_item_columns(read):
    text = "Order,Item 1,Item 2,Item 3\n1,tea,jam,\n2,tea,milk,\n3,milk,jam,tea\nTotal,3,3,1\n"
    assert list(read(text)) == BASKETS


def test_a_subtotal_line_is_no_purchase(read):
    baskets = read("Order,Item,Price\n1,Tea,2\n1,Total,3\n1,Subtotal,5\n2,Tea,2\n2,Sub-total:,2\n")
    assert list(baskets) == [("Tea", "Total"), ("Tea",)]
    assert "Left out 2 lines of totals." in baskets.notes


@pytest.mark.parametrize("header", ["", "V1,V2,V3\n", "Item 1,Item 2,Item 3\n"])
@pytest.mark.parametrize("word", ["NA", "NaN", "None", "-"])
def test_a_word_that_fills_up_short_rows_is_no_item(read, header, word):
    baskets = read(header + "tea,jam,?\ntea,milk,?\nmilk,jam,tea\njam,?,?\n".replace("?", word))
    assert list(baskets) == [*BASKETS, ("jam",)]
    assert f'Took "{word}" for an empty cell' in baskets.notes[-1]


def test_the_same_word_before_a_name_is_an_item(read):
    assert "NA" in read("tea,NA,jam\njam,NA,NA\nmilk,jam,tea\n").items


@pytest.mark.parametrize(
    "word", ["NULL", "\\N", "#N/A", "nan", "?", "***", "-" * 20, "(blank)", "Unknown"]
)
def test_lines_with_a_missing_id_are_not_one_basket(read, word):
    baskets = read(f"Order,Item\n1,tea\n1,jam\n{word},tea\n{word},milk\n2,NULL\n")
    assert list(baskets) == [("jam", "tea"), ("NULL",)]
    assert "Left out 2 lines with no basket id." in baskets.notes


@pytest.mark.parametrize("last", ["Total:,3 items", "2 Total,1", "Generated on March 3, 2024"])
def test_a_label_in_place_of_an_id_is_no_basket(read, last):
    baskets = read("Order,Item\n1,tea\n1,jam\n2,tea\n" + last)
    assert list(baskets) == [("jam", "tea"), ("tea",)]
    assert "Left out 1 line of totals." in baskets.notes


def test_a_footer_under_a_one_hot_table(read):
    assert list(read("tea,jam,milk\n1,1,0\n1,0,1\n1,1,1\nTotal: 3 baskets\n")) == BASKETS
