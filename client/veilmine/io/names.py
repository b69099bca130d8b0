"""When two spellings are one item, and how names are written so that they read back."""

import csv
import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_INVISIBLE = re.compile("[\u00ad\u200b\ufeff]")
# What would end a name, start a comment or make a rule in a list of names.
_NEEDS_QUOTES = re.compile(r'[,"#\u21d2]|=>|^item ?:', re.IGNORECASE)


def tidy(name: str) -> str:
    """Trimmed, with single inner spaces and composed accents."""
    visible = _INVISIBLE.sub("", _CONTROL.sub(" ", name))
    return " ".join(unicodedata.normalize("NFC", visible).split())


def name_key(name: str) -> str:
    """Equal for spellings that differ only in spacing, letter case, Unicode form or apostrophe."""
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


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quoted_if_needed(name: str) -> str:
    return quoted(name) if _NEEDS_QUOTES.search(name) else name


def join_names(names: Iterable[str]) -> str:
    return ", ".join(map(quoted_if_needed, names))


def split_names(text: str) -> tuple[str, ...]:
    cells = next(csv.reader([tidy(text)], skipinitialspace=True))
    return tuple(cell.strip() for cell in cells if cell.strip())
