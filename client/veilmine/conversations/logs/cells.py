"""A table's cells, as spreadsheets and data frames rewrite them."""

import re
import unicodedata
from collections.abc import Sequence

from veilmine.io.numbers import readings
from veilmine.sales.ids import first_rounded
from veilmine.sales.layout import MISSING
from veilmine_common.errors import InputError

_BLANKS = {*MISSING, "-", "na", "none"}
_FORMULA_ERROR = re.compile(r"#(?:DIV/0|VALUE|REF|NUM|NULL|SPILL)!|#NAME\?")
_WHOLE = re.compile(r"-?\d{1,20}[.,]00?|-?\d(?:[.,]\d{1,20})?e\+\d\d", re.IGNORECASE)


def plain_cell(text: str) -> str:
    """A frame writes 12 as 12.0 in a column with gaps, and NULL would be one busy client."""
    if ("." in text or "," in text or "+" in text) and _WHOLE.fullmatch(text):
        return next((str(int(number)) for number in readings(text)), text)
    if not text.isascii() and text.isdecimal():
        return unicodedata.normalize("NFKC", text)
    if text.startswith("#") and _FORMULA_ERROR.fullmatch(text):
        return ""
    return "" if len(text) < 5 and text.lower() in _BLANKS else text


def refuse_rounded(cells: Sequence[str], role: str, name: str) -> None:
    if first_rounded(cells):
        raise InputError(
            f"The {role} column of {name} has numbers like 1.23E+15, which have lost their last "
            "digits. Export it again, with that column as text."
        )
