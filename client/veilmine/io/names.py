"""Names of items and titles of columns: when two spellings are one, and how to write them."""

import csv
import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from veilmine_common.errors import InputError

# One name, or several.
Names = str | Iterable[str]

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_INVISIBLE = re.compile("[\u00ad\u200b\ufeff]")
# What would end a name, start a comment or make a rule in a list of names.
_NEEDS_QUOTES = re.compile(r'[,"#\u21d2]|=>|^item ?:', re.IGNORECASE)

_PREVIEW_CELLS = 8
_IGNORED = re.compile(r" \(.*\)$|[\s_\-.#?:\u0300-\u036f]")
# Letters that Unicode does not take apart.
_PLAIN_LETTERS = str.maketrans({"\u0131": "i", "\u0142": "l", "\u00f8": "o", "\u00e6": "ae"})
# Between double quotes, no shell changes these. A comma would part two columns.
_SAFE_TITLE = re.compile(r"[^-\"$`\\!%,\u201c-\u201e][^\"$`\\!%,\u201c-\u201e]{0,59}")


def tidy(name: str) -> str:
    """The name as it is shown: trimmed, with single inner spaces and composed accents."""
    visible = _INVISIBLE.sub("", _CONTROL.sub(" ", name))
    return " ".join(unicodedata.normalize("NFC", visible).split())


def name_key(name: str) -> str:
    """The key by which names are matched.

    It is equal for spellings that differ only in spacing, letter case, Unicode form or apostrophe.
    """
    return unicodedata.normalize("NFKC", tidy(name)).casefold().replace("\u2019", "'")


def did_you_mean(name: str, known: Sequence[str]) -> str:
    """A question that offers the closest known names, or nothing if none is close."""
    wanted = name_key(name)
    spelling = {name_key(candidate): candidate for candidate in known}
    similar = difflib.get_close_matches(wanted, spelling, n=3)
    containing = sorted((key for key in spelling if wanted in key), key=len)
    closest = list(dict.fromkeys(similar + containing))[:3]
    if not closest:
        return ""
    return f" Did you mean {' or '.join(quoted(spelling[key]) for key in closest)}?"


def as_names(given: object) -> tuple[str, ...]:
    """One name or several, as texts. None is no name."""
    names = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(str(each) for each in names if each is not None)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quoted_if_needed(name: str) -> str:
    return quoted(name) if _NEEDS_QUOTES.search(name) else name


def join_names(names: Iterable[str]) -> str:
    """The names between commas, so that `split_names` reads them back."""
    return ", ".join(map(quoted_if_needed, names))


def split_names(text: str) -> tuple[str, ...]:
    """The names in a list with commas, which may be quoted as in CSV."""
    cells = next(csv.reader([tidy(text)], skipinitialspace=True))
    return tuple(cell.strip() for cell in cells if cell.strip())


def column_key(name: str) -> str:
    """The key by which titles are matched: no accents, spaces, punctuation or " (unit)"."""
    if name.isascii() and name.isprintable():
        return _IGNORED.sub("", name.strip().lower())
    key = _IGNORED.sub("", unicodedata.normalize("NFD", name_key(name)))
    return unicodedata.normalize("NFC", key).translate(_PLAIN_LETTERS)


def columns_named(header: Sequence[str], name: str) -> list[int]:
    """The positions of the columns with this title.

    Punctuation counts only where it tells two columns apart, as in `Order` and `Order #`.
    """
    exact = [column for column, cell in enumerate(header) if name_key(cell) == name_key(name)]
    key = column_key(name)
    return exact or [
        column for column, cell in enumerate(header) if key and column_key(cell) == key
    ]


def column_position(header: Sequence[str], name: str) -> int | None:
    """The position of the column with this number from 1, or else with this title."""
    if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(header):
        return int(name) - 1
    return next(iter(columns_named(header, name)), None)


def find_column(file_name: str, header: Sequence[str], name: str) -> int:
    """`column_position`, but a column that is missing is an error that offers others."""
    if (column := column_position(header, name)) is not None:
        return column
    titles = [title.strip() for title in header if title.strip()]
    hint = did_you_mean(name, titles) or f" Choose from: {preview(header)}."
    raise InputError(f"{file_name} has no column {quoted(name)}.{hint}")


def preview(row: Sequence[str]) -> str:
    """The first few cells of a row, for a message."""
    cells = [cell[:40] for cell in map(str.strip, row) if cell]
    return ", ".join(cells[:_PREVIEW_CELLS] + ["..."] * (len(cells) > _PREVIEW_CELLS))


def column_names(header: Sequence[str], columns: Iterable[int]) -> tuple[str, ...]:
    """Each column as advice names it: by its title if that is safe to paste, or else by number."""
    titles = ((at, tidy(header[at]) if at < len(header) else "") for at in columns)
    return tuple(
        title
        if _SAFE_TITLE.fullmatch(title)
        and not title.isdecimal()
        and column_position(header, title) == at
        else str(at + 1)
        for at, title in titles
    )
