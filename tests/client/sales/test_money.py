from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.sales_files import BASKETS, as_csv
from veilmine import InputError


def money_by_purchase(baskets):
    names = (name for basket in baskets for name in basket)
    return list(zip(names, baskets.amounts.tolist(), strict=True))


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("1234.5", 1234.5),
        ("$1,234.50", 1234.5),
        ("1.234,50 €", 1234.5),
        ("1\u202f234,5", 1234.5),
        ("CHF 1'234.50", 1234.5),
        ("1,23,456.50", 123456.5),
        ("1.234.567", 1234567),
        ("Rs.12", 12),
        ("kr. 12,-", 12),
        ("$.50", 0.5),
        ("0,125", 0.125),
        ("\uff12\uff0e\uff15", 2.5),
        ("1e-04", 0.0001),
        ("-£2.50", -2.5),
        ("($2.50)", -2.5),
        ("'-2,50", -2.5),
        ("2,50-", -2.5),
    ],
)
@pytest.mark.parametrize("separator", ",;")
def test_a_price_however_it_is_written(read, written, value, separator):
    rows = [["Order", "Item", "Qty", "Price"], [1, "Tea", 2, written], [1, "Urn", "", 1]]
    baskets = read(as_csv(rows, separator))
    assert (baskets.amounts.tolist(), baskets.notes[1:]) == ([2 * value, 1], ())


def test_three_digits_follow_the_other_numbers_or_are_pointed_out(read):
    text = "Order;Item;Price\n1;Tea;1.500\n1;Urn;{}\n"
    assert read(text.format("2,50")).amounts.tolist() == [1500, 2.5]
    assert read(text.format("2.50")).amounts.tolist() == [1.5, 2.5]
    assert read(text.format("2")).notes[1] == 'Took numbers like "1.500" as 1500.'
    assert read(text.format("2").replace(";", ",")).notes[1] == 'Took numbers like "1.500" as 1.5.'


@pytest.mark.parametrize("unreadable", ["", "free", "10%", "1.3.2026", "9" * 400])
def test_an_unreadable_price_is_counted(read, unreadable):
    baskets = read(f"Order,Item,Price\n1,Tea,2.50\n1,Urn,{unreadable}\n")
    assert baskets.amounts.tolist() == [2.5, 0]
    assert baskets.notes[1] == "Counted no money for 1 line with no readable price."


@pytest.mark.parametrize(
    ("titles", "first", "second", "options", "expected"),
    [
        ("Qty,Price,Line total", "2,3,5", "1,4,4", {}, [5, 4]),
        ("Qty,Unit price,Total", "2,3,10", "1,4,10", {}, [6, 4]),
        ("Qty,Total", "2,6", "1,4", {}, [6, 4]),
        ("Qty,Total", "2,10", "1,10", {}, None),
        ("Qty,Total", "2,10", "1,", {}, None),
        ("Amount", "2", "1", {}, None),
        ("Amount", "2.50", "1.00", {}, [2.5, 1]),
        ("Price", "low", "high", {}, None),
        ("Menge,Preis", "2,3", "1,4", {"quantity_column": "Menge", "price_column": 4}, [6, 4]),
        ("Qty,Price", "2,3", "1,4", {"total_column": "Price"}, [3, 4]),
    ],
)
def test_which_column_is_the_money(read, titles, first, second, options, expected):
    amounts = read(f"Order,Item,{titles}\n1,Tea,{first}\n1,Urn,{second}\n", **options).amounts
    assert (amounts if amounts is None else amounts.tolist()) == expected


def test_without_quantities_a_negative_total_is_a_refund(read):
    baskets = read("Order,Item,Net Sales\n1,Tea,2.50\n1,Urn,$0.00\n2,Tea,-$2.50\n")
    assert list(baskets) == [("Tea", "Urn")]
    assert baskets.notes[1] == "Left out 1 line with a negative total."


LINE = st.tuples(
    st.integers(1, 4),
    st.sampled_from(["a", "A ", "b", "c", ""]),
    st.integers(-1, 3),
    st.integers(0, 9),
)


@given(lines=st.lists(LINE, max_size=12))
def test_amounts_are_the_sums_of_their_purchases(read, lines):
    lines = [(0, "a", 1, 1), (0, "c", 1, 1), *lines]
    orders = {order: defaultdict(list) for order, *_ in lines}
    for order, item, quantity, price in lines:
        if item not in ("", "c"):
            orders[order][item.strip().lower()].append((quantity, price))

    def money_left(own):
        paid = sum(quantity * price for quantity, price in own if quantity > 0)
        if repaid := -sum(quantity * price for quantity, price in own if quantity < 0):
            return max(paid - repaid, 0)
        quantities = [quantity for quantity, _ in own]
        return paid * sum(quantities) / sum(max(each, 0) for each in quantities)

    expected = [
        (name, pytest.approx(money_left(own)))
        for order in orders.values()
        for name, own in sorted(order.items())
        if sum(quantity for quantity, _ in own) > 0
    ]
    baskets = read(as_csv([("Order", "Item", "Qty", "Price"), *lines]), ignore="c", price_column=4)
    assert [(name.lower(), money) for name, money in money_by_purchase(baskets)] == expected


def test_categories(read):
    text = "Order,Item,Dept\n1,Tea,drinks \n1,Urn,\n2,tea,Gifts\n2,Cola,Drinks\n3,Tea,Drinks\n"
    baskets = read(text, category_column="dept")
    assert dict(zip(baskets.items, baskets.categories, strict=True)) == {
        "Cola": "Drinks",
        "Tea": "Drinks",
        "Urn": None,
    }
    assert '1 item with several, such as "Tea"' in baskets.notes[1]
    assert read(text).categories is None
    assert read("Order,Item,Dept\n1,Tea,\n", category_column="Dept").categories == (None,)
    with pytest.raises(InputError, match='no column "Aisle"'):
        read(text, category_column="Aisle")
    with pytest.raises(InputError, match="one item per line"):
        read(BASKETS, category_column="Dept")
    numbered = {"basket_column": 1, "item_column": 2, "category_column": 3}
    assert read("1,Tea,Hot\n1,Urn,Tin\n", **numbered).categories == ("Hot", "Tin")
