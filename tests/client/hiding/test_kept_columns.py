import csv
import random
from collections import Counter, defaultdict
from datetime import date, timedelta

import pytest

import veilmine
from tests.support import oracle
from tests.support.harness import hide_afresh
from veilmine import InputError


def order_lines(baskets):
    """Columns with neutral titles can be judged only by what is in them."""
    chance, row = random.Random(0), 0
    for order, basket in enumerate(baskets):
        basket = [*basket, basket[0]] if order % 9 == 0 else basket
        customer, running = chance.randint(1000, 1200), 0
        for position, item in enumerate(basket):
            row, running = row + 1, running + len(item)
            yield {
                "Order": order,
                "Item": item,
                "Date": f"2026-01-{1 + order // 40:02}",
                "Customer": customer,
                "Status": "" if position else ("paid", "=pending()")[order % 2],
                "Qty": chance.randint(1, 3),
                "Price": f"{len(item)}.50",
                "Total": f"{2.5 * len(basket):.2f}",
                "Line No": position + 1,
                "A": f"€{7.35 * len(basket):.2f}" if position == 0 else "",
                "B": len(basket),
                "C": 10 * (position + 1),
                "D": f"L-{row}",
                "E": running,
                "F": "; ".join(basket),
                "G": f"{position + 1} of {len(basket)}",
                "Id": "" if position else 5_400_000 + 7 * order,
                "H": f"{order:020}".translate(str.maketrans("0123456789", "aBcDeFgHiJ")),
                "I": f"{len(basket)} items",
                "J": f"P{chance.getrandbits(40)}x{position % 2}",
                "K": "manual" if order < 2 else f"pay_{order * 7919 % 1000:03}",
                "L": "|".join(f"SKU{len(each)}" for each in basket),
                "When": f"2026-01-01 {order // 60}:{order % 60:02}",
                "Deal": "LUNCH" * ({"i0", "i1"} <= {*basket} and order % 2),
            }


@pytest.fixture
def hide(tmp_path):
    def hide(
        keep, baskets=400, name="shared.csv", secrets=("i0, i1", "i2, i3"), afresh=True, **options
    ):
        source = list(order_lines(oracle.shop(8, baskets)))
        with (tmp_path / "sales.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, source[0])
            writer.writeheader()
            writer.writerows(source)
        path = tmp_path / name
        report = (hide_afresh if afresh else veilmine.hide)(
            tmp_path / "sales.csv", secrets, path, min_support="8%", keep=keep, **options
        )
        return source, list(csv.DictReader(path.read_text().splitlines())), report

    return hide


def by_basket(lines, *columns):
    baskets = defaultdict(list)
    for line in lines:
        baskets[line["basket"]].append(tuple(line[column] for column in columns))
    return Counter(map(tuple, baskets.values()))


def test_kept_cells_stay_with_their_purchases(hide):
    columns = ("Date", "When", "Customer", "Qty", "Price")
    source, written, report = hide([title.lower() for title in columns])
    assert list(written[0]) == ["basket", "item", *columns]
    before = Counter(tuple(str(line[title]) for title in ("Item", *columns)) for line in source)
    after = Counter(tuple(line[title] for title in ("item", *columns)) for line in written)
    assert after <= before
    assert {line[0] for line in before - after} == report.removed.keys()
    assert len(written) > len({(line["basket"], line["item"]) for line in written})
    assert [line["Date"] for line in written] != sorted(line["Date"] for line in written)


def test_a_cell_on_an_orders_first_line_goes_on_all_and_stays_text(hide):
    _, written, _ = hide(["Status"])
    assert {line["Status"] for line in written} == {"paid", "'=pending()"}
    assert len(written) == len({(line["basket"], line["item"]) for line in written})


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        ("Order", "own number"),
        ("Item", "where the items are"),
        ("Total", "sum over the order"),
        ("A", "sum over the order"),
        ("B", "sum over the order"),
        ("Line No", "gap"),
        ("C", "gap"),
        ("D", "gap"),
        ("E", "gap"),
        ("G", "gap"),
        ("F", "names other items"),
        ("Deal", '"LUNCH" marks baskets with `i0, i1`'),
        ("Id", "differs for nearly every order"),
        ("H", "differs for nearly every order"),
        ("I", "sum over the order"),
        ("J", "differs for nearly every line"),
        ("K", "differs for nearly every order"),
        ("L", "grows with the order"),
        ("Dtae", 'Did you mean "Date"'),
    ],
)
def test_a_column_that_would_tell_is_refused(hide, shared, column, reason):
    with pytest.raises(InputError, match=reason):
        hide(["Date", column])
    assert not shared.exists()


def test_invented_purchases_take_only_their_baskets_cells(hide):
    options = {"secrets": ["i4 => i0"], "method": "isl", "min_confidence": "45%"}
    _, written, report = hide(["Date"], **options)
    assert report.invented
    assert all(len(set(dates)) == 1 for dates in by_basket(written, "Date"))
    with pytest.raises(InputError, match="invents"):
        hide(["Qty"], **options)


def test_a_later_release_edits_the_same_days(hide, tmp_path):
    _, earlier, _ = hide(["Date"], 300, "may.csv")
    _, later, _ = hide(["Date"], 400, "june.csv", afresh=False)
    assert by_basket(earlier, "item", "Date") <= by_basket(later, "item", "Date")
    with pytest.raises(InputError, match=r"other columns.*same `keep=`"):
        hide([], 400, "plain.csv", afresh=False)
    with pytest.raises(InputError, match="same `keep=`"):
        hide(["Customer"], 400, "june.csv", afresh=False, after=tmp_path / "may.csv")


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ('Order,Day,Items\n1,Mon,"a, b"\n\n2,Tue,"a, b"\n3,Wed,c\n', {}),
        ("Day,a,b,c\nMon,1,1,0\nSun,0,0,0\nTue,1,1,0\nWed,0,0,1\n", {"layout": "onehot"}),
        ("Day,Goods\nMon,a,b\nTue,a,b\nWed,c\n", {"layout": "baskets", "basket_column": "Day"}),
    ],
)
def test_other_layouts(tmp_path, shared, content, options):
    (tmp_path / "sales.csv").write_text(content)
    sales = veilmine.SalesFile(tmp_path / "sales.csv", keep="Day", **options)
    hide_afresh(sales, ["a, c"], shared, min_count=2)
    lines = {line.partition(",")[2] for line in shared.read_text().split()[1:]}
    assert lines == {"a,Mon", "b,Mon", "a,Tue", "b,Tue", "c,Wed"}


def test_a_lines_discount_can_tell_but_a_products_code_cannot(tmp_path, shared):
    lines = ["Order,Item,SKU,Off"]
    for order in range(90):
        lines.append(f"{order},tea,T,{'0.50' if order < 30 else '0'}")
        lines += [f"{order},scone,S,0"] * (order < 30) + [f"{order},jam,J,0"] * (order % 2)
    (sales := tmp_path / "sales.csv").write_text("\n".join(lines))
    limits = {"min_count": 10, "min_confidence": "50%"}
    for secret in ("tea, scone", "scone => tea", "item: scone"):
        with pytest.raises(InputError, match=r'"0\.50" marks'):
            hide_afresh(sales, [secret], shared, keep="Off", **limits)
    assert hide_afresh(sales, ["tea, scone"], shared, keep="SKU", **limits).removed


def test_a_kept_price_that_is_negative_reads_back(tmp_path, shared):
    (sales := tmp_path / "sales.csv").write_text("Order,Item,Qty,Price\n1,a,1,2\n1,b,1,-1\n2,a,1,2")
    hide_afresh(sales, ["a, b"], shared, min_count=9, keep="Price")
    assert len(shared.read_text().splitlines()) == 4


def hide_keeping(folder, title, cell_of):
    """Each order has one cell, made from its number and its size."""
    baskets = oracle.shop(8, 200)
    with (folder / "sales.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [(n, item, cell_of(n, len(each))) for n, each in enumerate(baskets) for item in each]
        csv.writer(file).writerows([("Order", "Item", title), *rows])
    sales = veilmine.SalesFile(folder / "sales.csv", basket_column="Order", keep=title)
    hide_afresh(sales, ["i0, i1"], folder / "shared.csv", min_support="8%")
    return (folder / "shared.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "form", ["{}'200", "{}\u2019200.50", "CHF {}'000", "{}-", "Items: {}", "{}%"]
)
def test_a_sum_is_refused_in_any_notation(tmp_path, form):
    with pytest.raises(InputError, match="sum over the order"):
        hide_keeping(tmp_path, "X", lambda _, size: form.format(size))


@pytest.mark.parametrize(
    ("title", "form"),
    [
        *((title, "pay_{:04}") for title in ("Data", "Date", "Buyer", "Client ref", "Card ref")),
        ("X", "2026-01-{:04}"),
    ],
)
def test_a_second_id_is_refused_under_a_title_of_dates_or_buyers(tmp_path, title, form):
    with pytest.raises(InputError, match="differs for nearly every order"):
        hide_keeping(tmp_path, title, lambda order, _: form.format(100 + order * 7919 % 1000))


@pytest.mark.parametrize(
    ("title", "form"),
    [("Data", "{:%d/%m/%Y}"), ("Data", "{:%Y%m%d}"), ("X", "{:%d %b %Y}"), ("Member", "M{:%j}")],
)
def test_days_and_customer_numbers_that_all_differ_are_kept(tmp_path, title, form):
    days = [date(2026, 1, 1) + timedelta(order) for order in range(200)]
    written = hide_keeping(tmp_path, title, lambda order, _: form.format(days[order]))
    assert form.format(days[7]) in written


def test_weights_that_all_differ_are_no_ids(tmp_path, shared):
    weights = random.Random(1).sample(range(100, 999), 40)
    lines = [f"{n // 2},{'ab'[n % 2]},0.{weight}" for n, weight in enumerate(weights)]
    (sales := tmp_path / "sales.csv").write_text("\n".join(["Order,Item,Kilos", *lines]))
    hide_afresh(sales, ["a, b"], shared, min_count=15, keep="Kilos")
    assert shared.read_text().startswith("basket,item,Kilos")
