"""Lines among plain baskets that speak of the file: its totals, pages and date of printing."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from veilmine.reading.names import name_key
from veilmine.reading.purchases import Purchases

FOOTERS = "of totals or other footers"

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
        | page\ \d+\ ?(?:of|/)\ ?\d+
        | (?:report\ )?(?:generated|printed|exported) (?:\ on\b|\ at\b|\ by\b|:|\ \d+[-./]\d) .*
    ) [^\w%]*"""
)
# Every footer has a cell like this, however it was split.
_CLUE = re.compile(
    rf"(?i)\W*(?:[\d., ]*{_THINGS}|(?:grand |sub)?totals?|n(?:umber|o\.?) of|end|page|report"
    r"|generated|printed|exported)\b"
)
_MOST_CELLS = 12


def without_footers(found: Purchases, separator: str) -> Purchases:
    """Wherever they stand, as exports are pasted together and large files are read in pieces."""
    cells, footers = found.spellings, []
    if not any(map(_CLUE.match, cells.texts)):
        return found
    rows = np.unique(found.baskets[cells.where(_CLUE.match)])
    starts, stops = found.baskets.searchsorted(rows), found.baskets.searchsorted(rows, "right")
    for row, start, stop in zip(rows.tolist(), starts.tolist(), stops.tolist(), strict=True):
        texts = list(filter(str.strip, cells.at(slice(start, stop)).cells()))
        line = name_key((" " if separator == " " else ",").join(texts))
        if len(texts) <= _MOST_CELLS and len(line) < 200 and _FOOTER.fullmatch(line):
            footers.append(row)
    if not footers:
        return found
    left_out = found.left_out + Counter({FOOTERS: len(footers)})
    return replace(found.at(~np.isin(found.baskets, footers)), left_out=left_out)
