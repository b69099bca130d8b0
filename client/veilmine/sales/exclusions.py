"""Lines that are no sale: refunds and voids, comments, and footers such as totals."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from veilmine.io.column import Column, newline_delimited
from veilmine.io.dates import calendar_day
from veilmine.io.names import name_key
from veilmine.sales import headers
from veilmine.sales.headers import NO, YES
from veilmine.sales.layout import MISSING, Layout
from veilmine.sales.purchases import Purchases
from veilmine_common.ragged import Mask

FOOTERS, COMMENTS = "of totals or other footers", "of comments"
VOID, CANCELLED = "marked void or refunded", "marked cancelled or failed"
# Neither a sale nor the undoing of one.
CHARGES = "of fees or other charges"

_THINGS = r"(?:basket|transaction|order|receipt|record|row|line|sale|purchase)(?:s|\(s\))?"
_NUMBER = r"[^\w\s]?\d[\d., ]*[^\w\s%]?"
# Whole lines only, for "Total 0% yoghurt" and "Page markers" are products.
_FOOTER = re.compile(
    rf"""(?x) \W* (?:
        (?:grand\ |sub)?totals? (?:\ (?:of\ |number\ of\ )?(?:{_THINGS}|items))?
            (?:\ ?[:=,]\ ?|\ ) {_NUMBER} (?:\ ?(?:{_THINGS}|items)\b.*)?
        | (?:(?:number|no\.?)\ of\ )?{_THINGS} (?:\ count)?\ ?[:=][ ,]* {_NUMBER}
        | {_NUMBER}\ {_THINGS} (?:\ (?:in\ )?total|\ in\ all|\ selected|\ affected|\ exported)?
        | end\ of\ (?:report|file|data|export|list)
        | thank\ you\ for\ (?:shopping|your)\b .*
        | page\ \d+\ ?(?:of|/)\ ?\d+
        | (?:report\ )?(?:generated|printed|exported) (?:\ on\b|\ at\b|\ by\b|:|\ \d+[-./]\d) .*
    ) [^\w%]*"""
)
# Every footer has a cell like this, however it was split.
_CLUE = re.compile(
    rf"(?i)\W{{0,40}}(?:[\d., ]{{0,20}}{_THINGS}|(?:grand |sub)?totals?"
    r"|n(?:umber|o\.?) of|end|page|report|generated|printed|exported|thank)\b"
)
# In place of an id. A spreadsheet's subtotals say "1041 Total".
_LABEL = re.compile(r"(?:.* )?(?:sub)?totals? ?:?")
_LABEL_WORDS = ("total", "end of", "page ", "generated", "printed", "exported", "thank")
_UNDOINGS = {"void", "refund", "refunded", "cancellation"}
_MOST_CELLS = 12
_LONGEST = 200

NO_ITEM = "with no item"


def marked(layout: Layout, columns: Mapping[int, Column]) -> Iterator[tuple[str, Mask]]:
    """The lines that a tick or a status marks as no sale, for each reason."""
    for at in layout.void_columns:
        yield VOID, columns[at].where(_tick_of)
    for at in layout.status_columns:
        marks = dict(by_status(columns[at], has_fares=at in layout.fare_columns))
        yield from marks.items()
        if sale := layout.sale_type:
            is_sale = columns[at].mapped(name_key).where(name_key(sale).__eq__)
            yield CHARGES, ~(is_sale | marks[VOID] | marks[CANCELLED])


def by_status(status: Column, has_fares: bool = False) -> Iterator[tuple[str, Mask]]:
    """The lines whose status says void or refunded, and those where it says cancelled."""

    def among(*kinds: str) -> Mask:
        # WooCommerce stores its statuses with a prefix.
        return status.where(
            lambda text: bool(headers.kinds_of(text.removeprefix("wc-")) & {*kinds})
        )

    yield VOID, among("refund", "refunded", *([] if has_fares else ["return"]))
    yield CANCELLED, among("cancellation")


def gives_back(status: str) -> bool:
    """Whether the line gives an item back, as "Refund" does. "Refunded" marks the sale itself."""
    return not headers.kinds_of(status).isdisjoint(("refund", "return"))


def is_footer(text: str) -> bool:
    return len(text) < _LONGEST and bool(_FOOTER.fullmatch(name_key(text)))


def is_label(cell: str) -> bool:
    """Whether a cell that should hold a basket's id labels a total or a footer instead."""
    if not _has_label_word(cell):
        return False
    return bool(_LABEL.fullmatch(name_key(cell))) or is_footer(cell)


def labels_among(ids: Column) -> Mask:
    """Which of these ids are labels."""
    # A large file has millions of ids, which nearly always need no closer look.
    if not _has_label_word(newline_delimited(ids.texts)):
        return np.zeros(len(ids), dtype=np.bool_)
    return ids.where(is_label)


def without_footers(found: Purchases, layout: Layout) -> Purchases:
    """The purchases less the rows that are comments or footers.

    Those may stand anywhere, as exports are pasted together and large files are read in pieces.
    """
    cells, marks, gone = found.spellings, layout.comment_marks, {}

    def is_clue(text: str) -> bool:
        return bool(_CLUE.match(text)) or f"{text} ".startswith(marks)

    if not any(map(is_clue, cells.texts)):
        return found
    rows = np.unique(found.baskets[cells.where(is_clue)])
    starts, stops = found.baskets.searchsorted(rows), found.baskets.searchsorted(rows, "right")
    for row, start, stop in zip(rows.tolist(), starts.tolist(), stops.tolist(), strict=True):
        texts = list(filter(str.strip, cells.at(slice(start, stop)).cells()))
        line = (" " if layout.separator == " " else ",").join(texts)
        if f"{line} ".startswith(marks):
            gone[row] = COMMENTS
        elif len(texts) <= _MOST_CELLS and is_footer(line):
            gone[row] = FOOTERS
    if not gone:
        return found
    left_out = found.left_out + Counter(gone.values())
    return replace(found.at(~np.isin(found.baskets, list(gone))), left_out=left_out)


def unmarked(reasons: Iterable[tuple[str, Mask]], size: int, left_out: Counter[str]) -> Mask:
    """The lines to which no reason applies. Each other is counted under its first reason."""
    is_kept = np.ones(size, dtype=np.bool_)
    leave_out(reasons, is_kept, left_out)
    return is_kept


def leave_out(reasons: Iterable[tuple[str, Mask]], is_kept: Mask, left_out: Counter[str]) -> None:
    """Clear the lines to which a reason applies in `is_kept`, and count them in `left_out`."""
    for reason, applies in reasons:
        left_out[reason] += int(np.count_nonzero(is_kept))
        np.greater(is_kept, applies, out=is_kept)
        left_out[reason] -= int(np.count_nonzero(is_kept))
        del applies


def is_no_tick(cell: str) -> bool:
    """Whether a cell under Void or Returned is neither a yes nor a no."""
    return _tick_of(cell) is None


def _tick_of(cell: str) -> bool | None:
    """What a cell under Void or Returned says: by a yes or no, by that word, or by its date."""
    key = name_key(cell)
    if key in YES or key == "-1" or headers.kinds_of(key) & _UNDOINGS:
        return True
    if key in NO or key in (*MISSING, "none") or not key.strip("0-:.,/ "):
        return False
    # Eight digits may be a date.
    if len(key) != 8 and key.replace(".", "", 1).replace(",", "", 1).isdecimal():
        return None
    day = calendar_day(cell.strip(), "dmy") or calendar_day(cell.strip(), "mdy")
    # Databases fill an empty date with one such as 1900-01-01, 2000-01-01 or 2099-12-31.
    return None if day is None else 2000 < day.year < 2099


def _has_label_word(text: str) -> bool:
    return any(map(text.lower().__contains__, _LABEL_WORDS))
