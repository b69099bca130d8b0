"""Refusals of an unclear file, with flags for each way to read it."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from veilmine.io.header import column_position
from veilmine.io.names import tidy
from veilmine.io.text import SEPARATORS, Row
from veilmine_common.errors import InputError

# Between double quotes, no shell changes these. A comma would part two columns.
_SAFE_TITLE = re.compile(r"[^-\"$`\\!%,\u201c-\u201e][^\"$`\\!%,\u201c-\u201e]{0,59}")


class Choice(NamedTuple):
    # Completes "If ...".
    condition: str
    # Fields of `Hints`.
    options: dict[str, Any]


class UnclearError(InputError):
    """The file can be read in several ways."""

    def __init__(self, doubt: str, choices: Iterable[Choice] = ()) -> None:
        self.doubt, self.choices = doubt, list(choices)
        advice = "; if ".join(f"{when}, add {_flags(options)}" for when, options in self.choices)
        super().__init__(f"{doubt} If {advice}." if advice else doubt)


def column_names(header: Row, columns: Iterable[int]) -> tuple[str, ...]:
    """Each column as a flag can name it: by its title where that is safe, or else by its number."""
    titles = ((at, tidy(header[at]) if at < len(header) else "") for at in columns)
    return tuple(
        title
        if _SAFE_TITLE.fullmatch(title)
        and not title.isdecimal()
        and column_position(header, title) == at
        else str(at + 1)
        for at, title in titles
    )


def _flags(options: dict[str, Any]) -> str:
    words = []
    for field, value in options.items():
        flag = ("--no-" if value is False else "--") + field.replace("_", "-").replace(
            "columns", "column"
        )
        text = ",".join(value) if isinstance(value, tuple) else str(value)
        if field == "separator":
            text = next(name for name, mark in SEPARATORS.items() if mark == value)
        elif "column" in field and not text.isdecimal():
            text = f'"{text}"'
        if value != ():
            words.append(flag if isinstance(value, bool) else f"{flag} {text}")
    return " ".join(words)
