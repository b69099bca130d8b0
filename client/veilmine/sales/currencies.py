"""Telling currencies by their codes and signs, so that two are never added."""

import unicodedata
from collections.abc import Iterable

from veilmine.io.column import Column
from veilmine.io.names import name_key
from veilmine.sales.layout import MISSING
from veilmine_common.ragged import tally

# ISO 4217's codes of the currencies in which shops sell, with some that were withdrawn lately.
_CODES = """
    aed afn all amd ang aoa ars aud awg azn bam bbd bdt bgn bhd bif bmd bnd bob brl bsd btn bwp byn
    bzd cad cdf chf clp cny cop crc cup cve czk djf dkk dop dzd egp ern etb eur fjd fkp gbp gel ghs
    gip gmd gnf gtq gyd hkd hnl hrk htg huf idr ils inr iqd irr isk jmd jod jpy kes kgs khr kmf kpw
    krw kwd kyd kzt lak lbp lkr lrd lsl lyd mad mdl mga mkd mmk mnt mop mru mur mvr mwk mxn myr mzn
    nad ngn nio nok npr nzd omr pab pen pgk php pkr pln pyg qar ron rsd rub rwf sar sbd scr sdg sek
    sgd shp sle sos srd ssp stn syp szl thb tjs tmt tnd top try ttd twd tzs uah ugx usd uyu uzs ves
    vnd vuv wst xaf xcd xcg xof xpf yer zar zmw zwg"""
_CODES_OF_SIGN = {
    "$": "usd cad aud nzd sgd hkd twd mxn ars clp cop",
    "us$": "usd",
    "c$": "cad",
    "ca$": "cad",
    "a$": "aud",
    "au$": "aud",
    "nz$": "nzd",
    "hk$": "hkd",
    "rmb": "cny",
    "euro": "eur",
    "us dollar": "usd",
    "\u20ac": "eur",
    "\u00a3": "gbp",
    "\u00a5": "jpy cny",
    "\u20b9": "inr",
    "kr": "sek nok dkk isk",
    "zł": "pln",
    "kč": "czk",
    "r$": "brl",
    "\u20a9": "krw",
    "\u20bd": "rub",
    "\u20ba": "try",
    "ft": "huf",
    "rp": "idr",
    "rm": "myr",
    "lei": "ron",
}
_KNOWN = frozenset([*_CODES.split(), *_CODES_OF_SIGN])
# Beside a price, as in "3.50 cup", these are likelier the unit that is sold.
_UNITS = frozenset({"all", "cup", "gel", "mop", "pen", "top"})


def is_currency(text: str) -> bool:
    """Whether it is a currency's code or sign, such as EUR or A$."""
    key = name_key(text)
    # Bob and Ron are people.
    is_code = key in _KNOWN and (key in _CODES_OF_SIGN or not text.istitle())
    return is_code or (len(key) < 5 and list(map(unicodedata.category, key)).count("Sc") == 1)


def currency_beside_price(unit: str) -> str:
    """The unit if it is a currency, or else nothing, as for "each"."""
    return unit if unit not in _UNITS and is_currency(unit) else ""


def _named(texts: Iterable[str]) -> frozenset[str]:
    """The distinct texts in capitals, without blanks and other marks of a missing value."""
    return frozenset(map(str.upper, {name_key(text).strip("-") for text in texts} - {"", *MISSING}))


def used_in(cells: Column) -> frozenset[str]:
    """The currencies that some cell of this column names."""
    if not any(cells.texts):
        return frozenset()
    uses = tally(cells.codes, len(cells.texts))
    return _named(text for text, count in zip(cells.texts, uses, strict=True) if count)


def are_one(names: Iterable[str]) -> bool:
    """Whether these can all be one currency. A sign such as $ goes with any that use it."""
    codes = [
        set(_CODES_OF_SIGN[name].split()) if name in _CODES_OF_SIGN else {name}
        for name in map(str.lower, names)
    ]
    return not codes or bool(set.intersection(*codes))
