"""What stands above the first basket of a file that has no header of order lines."""

import itertools
import re
from typing import NamedTuple

from veilmine.io.header import HEADER_DEPTH, column_key, preview
from veilmine.io.names import name_key, quoted
from veilmine.io.text import Row, TextFile, filled
from veilmine.sales import headers, shapes
from veilmine_common.errors import InputError

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_SAYS_TITLE = re.compile(
    r"\b(?:sales(?! tax)|report|export(?:ed)?|orders|transactions|baskets|receipts|purchases"
    r"|generated|printed on|data ?set|data$|confidential|period"
    rf"|\d{{4}}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{{4}}|(?:{_MONTHS}|q[1-4])\w*\.? [\d, ]*20\d\d)\b|:$"
)
# What pandas, R and Excel call columns that have no names.
_PLACEHOLDER = re.compile(r"(|v|x|col|column|field|unnamed)(\d{1,5})")
_SHOWN = 60


class Title(NamedTuple):
    rows: int = 0
    remarks: tuple[str, ...] = ()


def find_title(file: TextFile, rows: list[Row], mark: str, above: int) -> Title:
    """Stops at a first row that is as likely a title as a basket. `above` rows precede it."""
    if length := _above_a_gap(rows, mark):
        return Title(length)
    places = [at for at, row in enumerate(rows) if filled(row)]
    body = [rows[at] for at in places]
    if not body or _heads_columns(body):
        return Title()
    if length := _above_a_header(body):
        return Title(places[length])
    phrases = _lone_phrases(body, mark)
    over_numbers = not any(map(_has_letters, map(filled, body[len(phrases) :])))
    titles = [at for at, text in enumerate(phrases) if _SAYS_TITLE.search(name_key(text))]
    if titles or (phrases and over_numbers):
        remark = f"Took {_shown(phrases[0])} for a title. If it is a basket, add --skip-lines 0."
        return Title(places[len(phrases) if over_numbers else titles[-1] + 1], (remark,))
    if not phrases or mark == " " or file.utf8.lower().count(phrases[0].encode().lower()) > 1:
        return Title()
    skip = f"--skip-lines {above + places[0] + 1}"
    if _stands_out(phrases[0], body[1:]):
        raise InputError(
            f"{file.name} starts with {_shown(phrases[0])}, which is in no other line. If that is "
            f"a title, add {skip}; if it is a basket, add --layout baskets."
        )
    return Title(0, (f"Took {_shown(phrases[0])} for a basket. If it is a title, add {skip}.",))


def placeholder_header(file: TextFile, body: list[Row], mark: str, is_settled: bool) -> int | None:
    """If the first row only numbers the columns, as `0,1,2` does: how many are an index."""
    index = int(column_key(body[0][0]) in ("", "unnamed0") and len(body[0]) > 1)
    matches = [_PLACEHOLDER.fullmatch(column_key(cell)) for cell in filled(body[0][index:])]
    names = [(match[1], int(match[2])) for match in matches if match]
    if not names or len(names) < len(matches) or len(body) < 2:
        return None
    word, first = names[0]
    if first > 1 or names != [(word, first + step) for step in range(len(names))]:
        return None
    columns = [shapes.values_in(body[1:], at) for at in range(index, index + len(names))]
    cells = set(itertools.chain(*columns))
    if file.has_header or index:
        return index
    if word:
        is_alike = any(_PLACEHOLDER.fullmatch(cell.lower()) for cell in cells if cell[0].isalpha())
        return None if is_alike or len(names) < 2 else index
    with_words = [bool(each) and shapes.share_of_numbers(each) < 0.5 for each in columns]
    if first or mark == " ":
        return index if all(with_words) and len(names) > 1 else None
    if any(with_words) or any(cell.endswith(".0") for cell in cells):
        return index
    # pandas pads every row to the width of its header.
    if len(names) > 1 and not is_settled and all(len(row) == len(body[0]) for row in body):
        raise InputError(
            f"{file.name} starts with {preview(body[0])}. If those number its columns, add "
            "--skip-lines 1; if they are items, add --layout baskets or --layout onehot."
        )
    return None


def _above_a_gap(rows: list[Row], mark: str) -> int:
    """The rows above an early gap, if each is one phrase that occurs nowhere else."""
    blocks = [list(block) for is_filled, block in itertools.groupby(rows, _is_filled) if is_filled]
    # Where gaps are common, the first one means nothing.
    if not 2 <= len(blocks) <= 3 or len(blocks[0]) > shapes.LONGEST_TITLE:
        return 0
    below = [filled(row) for block in blocks[1:] for row in block]
    items = {cell.casefold() for row in below for cell in row}
    over_numbers = mark == " " and not any(cell[0].isalpha() for cell in items)
    is_title = all(
        cells[0][0].isalpha()
        and (over_numbers or (_is_phrase(cells) and cells[0].casefold() not in items))
        for cells in map(filled, blocks[0])
    )
    return len(blocks[0]) if len(below) >= 3 and is_title else 0


def _above_a_header(body: list[Row]) -> int:
    """The short rows of words above the header of a one-hot table or of item columns."""
    widest = 0
    for depth, row in enumerate(body[:HEADER_DEPTH]):
        if depth and len(filled(row)) > widest and _heads_columns(body[depth:]):
            return depth
        if not _has_letters(row):
            break
        widest = max(widest, len(filled(row)))
    return 0


def _heads_columns(body: list[Row]) -> bool:
    return shapes.has_numbered_items(body) or shapes.is_one_hot(body)


def _lone_phrases(body: list[Row], mark: str) -> list[str]:
    """The leading rows that are one phrase each, of which no part occurs further down."""
    phrases: list[str] = []
    for depth, cells in enumerate(map(filled, body[: shapes.LONGEST_TITLE])):
        below = body[depth + 1 :]
        is_heading = headers.matching(cells, headers.NEVER_A_PRODUCT) and len(cells) == 1
        is_header = len(cells) > 1 and all(len(filled(row)) == len(cells) for row in below)
        is_phrase = cells[0][0].isalpha() and (mark == " " or _is_phrase(cells))
        if not is_phrase or is_heading or is_header or len(below) < 2:
            break
        items = {name_key(cell) for cell in set(itertools.chain(*below))}
        if any(name_key(cell) in items for cell in cells if _has_letters([cell])):
            break
        phrases.append((mark if mark == " " else f"{mark} ").join(cells))
    # Among lines of one name each, a line of one name is nothing special.
    has_baskets = any(len(filled(row)) > 1 for row in body[len(phrases) :])
    return phrases if has_baskets else []


def _stands_out(phrase: str, below: list[Row]) -> bool:
    """By its length or its capitals, from every name under it."""
    names, words = {cell for row in below for cell in filled(row)}, len(phrase.split())
    is_long = words > max(len(name.split()) for name in names) and (words > 2 or len(below) > 20)
    capitalised = sum(name[0].isupper() for name in names)
    return is_long or (phrase[0].isupper() and 10 * capitalised < len(names))


def _is_phrase(cells: Row) -> bool:
    # "Sales for March 3, 2024" is one phrase, although it has a comma.
    return len(cells) == 1 or shapes.share_of_numbers(cells[1:]) == 1 or cells[0].endswith(":")


def _has_letters(cells: Row) -> bool:
    return any(letter.isalpha() for cell in cells for letter in cell)


def _is_filled(row: Row) -> bool:
    return bool(filled(row))


def _shown(text: str) -> str:
    return quoted(text if len(text) <= _SHOWN else f"{text[:_SHOWN]}...")
