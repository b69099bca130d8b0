"""The roles of columns, by their titles in many languages and by their cells."""

import unicodedata
from pathlib import Path

import pytest

from tests.support.sales_files import as_csv
from veilmine.io.text import TextFile
from veilmine.sales import headers
from veilmine.sales.detection.detect import detect_layout
from veilmine.sales.options import SalesOptions

# An order, an item, a quantity, a price, a currency, a date, a shop, a status; and a refund.
LANGUAGES = """
Belegnummer;Artikelbezeichnung;Menge;Einzelpreis (€);Währung;Datum;Filiale;Status;Rückerstattung
Rechnungs-Nr.;Produkt;Anzahl;Preis brutto;Waehrung;Rechnungsdatum;Kasse;Belegart;Storno
N° de commande;Désignation;Qté;Prix unitaire TTC;Devise;Date de vente;Magasin;État;Remboursée
ID_Venta;Nombre del producto;Cantidad;Precio unitario;Moneda;Fecha;Tienda;Estado;Devolución
Número do pedido;Produto;Quantidade;Valor unitário;Moeda;Data;Loja;Situação;Estornado
N. ordine;Descrizione articolo;Quantità;Prezzo;Valuta;Data ordine;Negozio;Stato;Rimborsato
Bestelnummer;Productnaam;Aantal;Prijs per stuk;Valuta;Besteldatum;Winkel;Status;Terugbetaald
Nr paragonu;Nazwa towaru;Ilość;Cena jednostkowa;Waluta;Data;Sklep;Status;Zwrot
Sipariş No;Ürün Adı;Adet;Birim Fiyat;Para Birimi;Tarih;Mağaza;Sipariş Durumu;İade
№ чека;Наименование товара;Количество, шт.;Цена;Валюта;Дата;Магазин;Тип операции;Возврат
Kvittonummer;Artikel;Antal;Pris;Valuta;Datum;Butik;Status;Återbetald
Ordrenr.;Varenavn;Mængde;Stykpris;Valuta;Dato;Butik;Status;Refunderet
Ordrenummer;Produktnavn;Antall;Enhetspris;Valuta;Ordredato;Butikk;Status;Kansellert
Tilausnumero;Tuotteen nimi;Määrä;Yksikköhinta;Valuutta;Päivämäärä;Myymälä;Tila;Palautettu
Kode Transaksi;Nama Barang;Jumlah;Harga Satuan;Mata Uang;Tanggal;Toko;Status;Dibatalkan
订单号;商品名称;数量;单价(元);币种;日期;门店;订单状态;已退款
訂單編號;產品名稱;數量;單價;幣別;訂單日期;門市;狀態;退貨
注文番号;商品名;数量;単価;通貨;注文日;店舗名;ステータス;返品
주문번호;상품명;수량;단가;통화;주문일시;매장;주문상태;환불
""".strip().splitlines()  # noqa: RUF001


def without_accents(text):
    letters = unicodedata.normalize("NFD", text)
    return unicodedata.normalize(
        "NFC", "".join(c for c in letters if not "\u0300" <= c <= "\u036f")
    )


def layout_of(text):
    return detect_layout(TextFile(Path("sales.csv"), text.encode()), SalesOptions("sales.csv"))


@pytest.mark.parametrize("typed", [str, str.upper, without_accents])
@pytest.mark.parametrize("language", LANGUAGES)
def test_the_usual_titles_and_refunds(read, language, typed):
    *titles, refund = typed(language).split(";")
    lines = [(1, "Tea", 2, "1,50", ""), (1, "Jam", 1, "4,00", ""), (2, "Gin", 1, "9,00", refund)]
    rows = [(*line, "EUR", "01.03.2026", "A", status or "ok") for *line, status in lines]
    text = as_csv([titles, *rows], ";")
    baskets, layout = read(text), layout_of(text)
    assert (list(baskets), baskets.amounts.tolist()) == ([("Jam", "Tea")], [4, 3])
    assert (*layout.currency_columns, layout.scope_columns) == (4, (5, 6))


@pytest.mark.parametrize(
    "title",
    ["Order notes", "Orders", "Ship date", "Bonbons", "Jam", "Carton", "Product line", "Venta"],
)
def test_other_titles_have_no_role(title):
    assert not headers.roles_of(title)


@pytest.mark.parametrize(
    ("prices", "total"),
    [(("2.50", "5.00", "4.00", "12.00"), 23.5), (("2.50", "2.50", "4.00", "4.00"), 23.5)],
)
def test_a_price_that_grows_with_the_quantity_is_not_multiplied(read, prices, total):
    text = "Order,Item,Qty,Price\n1,Tea,1,{}\n2,Tea,2,{}\n2,Jam,1,{}\n3,Jam,3,{}\n".format(*prices)
    assert read(text).amounts.sum() == total


@pytest.mark.parametrize(
    ("titles", "cells", "is_taken_off"),
    [
        ("Price,Discount", ("4.00,1.50", "3.00,0", "4.00,0", "3.00,0"), True),
        ("Preis,Rabatt", ("4.00,0.50", "3.00,0", "4.00,1.20", "3.00,0"), True),
        ("Price,Discount", ("19.99,0.10", "4.99,0.00", "19.99,0.20", "7.99,0.15"), False),
        ("Price,Discount", ("200,10", "50,0", "200,12.5", "80,15"), False),
        ("Price,Item discount", ("4.00,25", "3.00,0", "4.00,10", "3.00,0"), False),
        ("Price,Line discount", ("10,10", "3.50,0", "10,5", "3.50,0"), True),
        ("Gross sales,Discounts", ("4.00,-1.50", "3.00,0", "4.00,0", "3.00,0"), True),
        ("Net sales,Discounts", ("4.00,1.50", "3.00,0", "4.00,0", "3.00,0"), False),
        ("Price,Discount (%)", ("40,2", "30,0", "40,0", "30,0"), False),
        ("Price,Discount", ("4.00,0.1", "3.00,0.25", "4.00,0", "3.00,0"), False),
        ("Price,Discount", ("40.50,10", "30.00,5", "40.50,0", "30.00,0"), False),
        ("Price,Discount amount", ("4.00,1.50", "3.00,1.50", "4.00,2.00", "3.00,2.00"), False),
    ],
)
def test_only_a_lines_own_amount_is_a_discount(read, titles, cells, is_taken_off):
    text = "Order,Item,{}\n1,Tea,{}\n1,Jam,{}\n2,Tea,{}\n2,Jam,{}\n".format(titles, *cells)
    prices, discounts = zip(*(map(float, line.split(",")) for line in cells), strict=True)
    expected = sum(prices) - is_taken_off * sum(map(abs, discounts))
    assert read(text).amounts.sum() == pytest.approx(expected)


def test_discounts_are_judged_by_their_whole_column(read):
    lines = (
        f"{line // 2},Tea {line % 2},4.00,{25 * (line % 2) * (line > 1200)}\n"
        for line in range(2000)
    )
    baskets = read("Order,Item,Price,Discount\n" + "".join(lines))
    assert baskets.amounts.sum() == 8000
    assert "Did not take off Discount, which may be a rate." in baskets.notes


def test_shopifys_discount_is_the_lines_and_not_the_orders():
    titles = "Name,Currency,Discount Amount,Lineitem name,Lineitem price,Lineitem discount"
    layout = layout_of(f"{titles}\n#1,EUR,2.00,Tea,4.00,1.00\n")
    assert (*layout.currency_columns, layout.price_column, layout.discount_column) == (1, 4, 5)
