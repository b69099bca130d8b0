"""Finding a column in a header, by its name or its number."""

import re
import unicodedata

from veilmine.io.names import did_you_mean, name_key, quoted
from veilmine.io.text import Row, TextFile, filled
from veilmine_common.errors import InputError

# A header is looked for this many rows down.
HEADER_DEPTH = 30
_PREVIEW_CELLS = 8
_IGNORED = re.compile(r" \(.*\)$|[\s_\-.#?:\u0300-\u036f]")
# Letters that Unicode does not take apart.
_PLAIN_LETTERS = str.maketrans({"\u0131": "i", "\u0142": "l", "\u00f8": "o", "\u00e6": "ae"})


def column_key(name: str) -> str:
    """Without accents, spaces, punctuation, or a unit such as " (pcs)"."""
    if name.isascii() and name.isprintable():
        return _IGNORED.sub("", name.strip().lower())
    key = _IGNORED.sub("", unicodedata.normalize("NFD", name_key(name)))
    return unicodedata.normalize("NFC", key).translate(_PLAIN_LETTERS)


def columns_named(header: Row, name: str) -> list[int]:
    """Punctuation counts only where it tells two columns apart, as in `Order` and `Order #`."""
    exact = [column for column, cell in enumerate(header) if name_key(cell) == name_key(name)]
    key = column_key(name)
    return exact or [
        column for column, cell in enumerate(header) if key and column_key(cell) == key
    ]


def column_position(header: Row, name: str) -> int | None:
    """By its number from 1, or by its title."""
    if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(header):
        return int(name) - 1
    return next(iter(columns_named(header, name)), None)


def find_column(file: TextFile, header: Row, name: str) -> int:
    if (column := column_position(header, name)) is not None:
        return column
    hint = did_you_mean(name, filled(header)) or f" Choose from: {preview(header)}."
    raise InputError(f"{file.name} has no column {quoted(name)}.{hint}")


def preview(row: Row) -> str:
    cells = [cell[:40] for cell in filled(row)]
    return ", ".join(cells[:_PREVIEW_CELLS] + ["..."] * (len(cells) > _PREVIEW_CELLS))
