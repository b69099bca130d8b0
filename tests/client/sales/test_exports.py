"""Made-up rows in the layouts of well-known shop systems."""

import tomllib

import pytest

from tests.support.sales_files import FORMATS, as_csv, rows_of
from veilmine.sales.detection import vendor_presets

SHOPIFY = """Name,Financial Status,Total,Lineitem quantity,Lineitem name,Lineitem price,\
Lineitem sku,Lineitem fulfillment status,Cancelled at,Refunded Amount,Id,Receipt Number
#1,paid,11.00,2,Tea,4.00,,fulfilled,,0.00,901,
#1,,,1,Jam,3.00,J1,fulfilled,,,,
#2,refunded,7.00,1,Tea,4.00,,fulfilled,,7.00,902,
#2,,,1,Jam,3.00,J1,fulfilled,,,,
#3,partially_refunded,7.00,1,Tea,4.00,,fulfilled,,1.50,903,
#3,,,1,Bun,3.00,,fulfilled,,,,
#4,voided,7.00,1,Tea,4.00,,pending,,0.00,904,
#4,,,1,Jam,3.00,J1,pending,,,,
#5,pending,7.00,1,Tea,4.00,,pending,2026-03-01 10:00:00 +0100,0.00,905,
#5,,,1,Jam,3.00,J1,pending,,,,
"""
SQUARE = """Date,Category,Item,Qty,Price Point Name,SKU,Gross Sales,Discounts,Net Sales,\
Transaction ID,Payment ID,Event Type,Location
2026-03-01,Drinks,Latte,2.0,Large,,$9.00,-$1.00,$8.00,aB3,p1,Payment,Main
2026-03-01,Food,Cake,1.0,Regular,,"$1,200.00",$0.00,"$1,200.00",aB3,p1,Payment,Main
2026-03-01,Food,Bun (Voided),1.0,,,$0.00,$0.00,$0.00,aB3,p1,Payment,Main
2026-03-02,Drinks,Latte,-1.0,Small,,($3.00),$0.00,($3.00),aB3,p2,Refund,Main
2026-03-02,Drinks,Latte,1.0,Small,,$3.00,$0.00,$3.00,cD4,p3,Payment,Main
"""
TOAST = """Location,Order Id,Order #,Order Date,Check Id,Item Selection Id,Item Id,Menu Item,\
Sales Category,Gross Price,Discount,Net Price,Qty,Void?
Main,9000000000000000001,1,3/1/26 11:02 AM,71,1,11,Burger,Food,24.00,2.00,22.00,2.0,false
Main,9000000000000000001,1,3/1/26 11:02 AM,72,2,12,Cola,Drinks,3.00,0.00,3.00,1.0,false
Main,9000000000000000001,1,3/1/26 11:02 AM,72,3,13,Fries,Food,4.00,0.00,4.00,1.0,true
Main,9000000000000000002,1,3/2/26 11:09 AM,73,4,11,Burger,Food,12.00,0.00,12.00,1.0,false
"""
WOO_HEADER = (
    "Date,Order #,N. Revenue (formatted),Status,Customer,Customer type,Product(s),Items sold,"
    "Coupon(s),Net Sales,Attribution\n"
)
WOO_GERMAN = "Datum,Bestellung,Umsatz,Status,Kunde,Typ,Produkt(e),Artikel,Gutschein,Netto,Quelle\n"
WOO_ROWS = """2026-03-01,11,$9,completed,Ann,new,"2* Salt, coarse, 1* Print, 8 x 10",3,,9,Direct
2026-03-01,12,$4,refunded,Bob,new,"1* Tea, 1* Jam",2,,4,Direct
2026-03-02,11,-$2,completed,Ann,new,"'-1* Salt, coarse",-1,,-2,Direct
2026-03-02,13,$3,cancelled,Cy,new,1* Tea,1,,3,Direct
2026-03-02,14,$3,processing,Di,new,"10* Tea, 1* ",11,,3,Direct
""".replace("*", "\u00d7")
WOO_BASKETS = [("Print, 8 x 10", "Salt, coarse"), ("Tea",)]
WOO_LEFT_OUT = (
    "1 line with no item, 1 line with a quantity of zero or less, "
    "2 lines marked void or refunded, 1 line marked cancelled or failed"
)
ETSY = """Sale Date,Item Name,Buyer,Quantity,Price,Discount Amount,Item Total,Currency,\
Transaction ID,Listing ID,Order ID
03/01/26,Mug,ann,2,6.00,1.00,12.00,USD,801,51,31
03/01/26,Bowl,ann,1,9.00,1.00,9.00,USD,802,52,31
03/02/26,Mug,bob,1,6.00,0.00,6.00,USD,803,51,32
03/02/26,,bob,1,6.00,0.00,6.00,USD,804,51,32
"""
EBAY_ORDERS = """Sales Record Number,Order Number,Item Number,Item Title,Quantity,Sold For,\
Total Price,Sale Date,Transaction ID
7,01-1,,,3,$21.00,$25.00,Mar-01-26,
7,01-1,51,Mug,2,$6.00,,Mar-01-26,801
7,01-1,52,Bowl,1,$9.00,,Mar-01-26,802
8,01-2,51,Mug,1,$6.00,$8.00,Mar-02-26,803
"""
EBAY_PAYMENTS = """Transaction creation date,Type,Order number,Net amount,Item ID,Transaction ID,\
Item title,Quantity,Item subtotal,Transaction currency
2026-03-01,Order,01-1,10.90,51,801,Mug,2,12.00,USD
2026-03-01,Order,01-1,8.10,52,802,Bowl,1,9.00,USD
2026-03-02,Order,01-2,5.40,51,803,Mug,1,6.00,USD
2026-03-03,Other fee,01-2,-0.50,53,--,Vase,--,--,USD
"""
AMAZON = """amazon-order-id,merchant-order-id,purchase-date,order-status,product-name,sku,\
item-status,quantity,currency,item-price,item-promotion-discount
111-1,,2026-03-01T09:00:00+00:00,Shipped,Mug,M,Shipped,2,EUR,12.00,
111-1,,2026-03-01T09:00:00+00:00,Shipped,Bowl,B,Shipped,1,EUR,9.00,
111-2,,2026-03-02T09:00:00+00:00,Shipped,Mug,M,Shipped,1,EUR,6.00,
111-3,,2026-03-02T09:00:00+00:00,Cancelled,Vase,V,,1,EUR,4.00,
"""
AMAZON_TO_SHIP = (
    AMAZON.replace("amazon-order-id,merchant-order-id", "order-id,order-item-id")
).replace(",quantity,", ",quantity-purchased,")
LOYVERSE = """Date,Receipt number,Receipt type,SKU,Item,Variant,Quantity,Gross sales,Discounts,\
Net sales,POS,Store,Status
01/03/2026 09:00,1-1,Sale,1,Tea,Pot,2,8.00,1.00,7.00,POS 1,Main,Closed
01/03/2026 09:00,1-1,Sale,2,Bun,,1,3.00,0.00,3.00,POS 1,Main,Closed
01/03/2026 09:30,1-2,Sale,3,Pie,,1,5.00,0.00,5.00,POS 1,Main,Cancelled
"""
LOYVERSE_RECEIPTS = """Date,Receipt number,Receipt type,Gross sales,Net sales,Description,Status
01/03/2026 09:00,1-1,Sale,8.00,8.00,"2 x Tea, 1 x Pie",Closed
01/03/2026 09:10,1-2,Refund,-3.00,-3.00,1 x Bun,Closed
"""
MUGS, MUG_MONEY = [("Bowl", "Mug"), ("Mug",)], [9, 12, 6]
ONE_CANCELLED = "1 line marked cancelled or failed"

EXPORTS = [
    ("Etsy", ETSY, MUGS, MUG_MONEY, "1 line with no item"),
    ("eBay", EBAY_ORDERS, MUGS, MUG_MONEY, "1 line with no item"),
    ("eBay", EBAY_PAYMENTS, MUGS, MUG_MONEY, "1 line of fees or other charges"),
    ("Amazon", AMAZON, MUGS, MUG_MONEY, ONE_CANCELLED),
    ("Amazon", AMAZON_TO_SHIP, MUGS, MUG_MONEY, ONE_CANCELLED),
    ("Loyverse", LOYVERSE, [("Bun", "Tea (Pot)")], [3, 7], ONE_CANCELLED),
    ("Loyverse", LOYVERSE_RECEIPTS, [("Pie", "Tea")], None, "1 line marked void or refunded"),
    (
        "Shopify",
        SHOPIFY,
        [("Jam", "Tea"), ("Bun", "Tea")],
        [3, 8, 3, 4],
        "4 lines marked void or refunded, 2 lines marked cancelled or failed",
    ),
    (
        "Square",
        SQUARE,
        [("Cake", "Latte (Large)"), ("Latte (Small)",)],
        [1200, 8, 3],
        "1 line with a quantity of zero or less, 1 line marked void or refunded",
    ),
    (
        "Toast",
        TOAST,
        [("Burger", "Cola"), ("Burger",)],
        [22, 3, 12],
        "1 line marked void or refunded",
    ),
    ("WooCommerce", WOO_HEADER + WOO_ROWS, WOO_BASKETS, None, WOO_LEFT_OUT),
    ("WooCommerce", WOO_GERMAN + WOO_ROWS, WOO_BASKETS, None, WOO_LEFT_OUT),
]


@pytest.mark.parametrize("form", ["csv", "tsv", "xlsx", "parquet"])
@pytest.mark.parametrize("export", EXPORTS, ids=lambda export: export[0])
def test_an_export_is_recognised_without_its_refunds_and_voids(read, export, form):
    system, text, expected, amounts, left_out = export
    baskets = read(FORMATS[form](rows_of(text)))
    assert list(baskets) == expected
    assert (baskets.amounts if amounts is None else baskets.amounts.tolist()) == amounts
    assert f" {system} export" in baskets.notes[0]
    assert baskets.notes[1:] == (f"Left out {left_out}.",)


@pytest.mark.parametrize("export", EXPORTS, ids=lambda export: export[0])
def test_an_export_that_went_through_a_spreadsheet(read, export):
    _, text, expected, _, _ = export
    header, *rows = rows_of(text)
    saved = as_csv([["March"], [], [title.upper() for title in header], *rows[::-1], []], ";")
    assert sorted(read(saved.encode("cp1252"))) == sorted(expected)


def test_flags_override_an_exports_columns(read):
    assert read(SQUARE, item_column="Item").items == ("Cake", "Latte")
    assert len(read(TOAST, basket_column="Check Id")) == 3
    assert read(TOAST, total_column="Gross Price").amounts.tolist() == [24, 3, 12]
    assert read(SHOPIFY, item_column="Lineitem sku").items == ("J1",)


def test_another_export_needs_only_a_preset(read, monkeypatch):
    preset = tomllib.loads("""
        name = "Tillo"
        has = ["Slip", "Goods"]
        void_suffix = "*"
        columns = { basket = ["Slip"], item = ["Goods"], total = ["Paid"] }
    """)
    monkeypatch.setattr(vendor_presets, "PRESETS", [vendor_presets.VendorPreset(**preset)])
    baskets = read("Slip,Goods,Paid,Date\n1,Tea,2,1/1/26\n1,Jam,3,1/1/26\n2,Gin*,9,1/1/26\n")
    assert (list(baskets), baskets.amounts.tolist()) == ([("Jam", "Tea")], [3, 2])
    assert "as a Tillo export" in baskets.notes[0]
