"""."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from veilmine.io.names import column_position, tidy
from veilmine.io.text import SEPARATORS, Row
from veilmine_common.errors import InputError

LAYOUTS = ("baskets", "lines", "onehot")


@dataclass(frozen=True)
class Hints:
    """What the owner said about the file. Columns are names, or numbers from 1."""

    layout: str | None = None
    separator: str | None = None
    basket_columns: tuple[str, ...] = ()
    item_column: str | None = None
    quantity_column: str | None = None
    price_column: str | None = None
    total_column: str | None = None
    skip_lines: int | None = None
    fill_down: bool = False
    counts: bool | None = None
    # Then an order may be in another file too.
    is_one_of_several: bool = False

    @property
    def columns(self) -> list[str]:
        return [*self.basket_columns, *([self.item_column] if self.item_column else [])]

    @property
    def trusts_first_row(self) -> bool:
        return self.layout == "baskets" or self.skip_lines is not None


# Between double quotes, no shell changes these. A comma would part two columns.
_SAFE_TITLE = re.compile(r"[^-\"$`\\!%,\u201c-\u201e][^\"$`\\!%,\u201c-\u201e]{0,59}")


class Choice(NamedTuple):
    # Completes "If ...".
    condition: str
    # Fields of `Hints`.
    options: dict[str, Any]


class UnclearError(InputError):
    """The file can be read in several ways."""

    def __init__(self, problem: str, choices: Iterable[Choice] = ()) -> None:
        self.problem, self.choices = problem, list(choices)
        advice = "; if ".join(f"{when}, add {_flags(options)}" for when, options in self.choices)
        super().__init__(f"{problem} If {advice}." if advice else problem)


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
    for name, value in options.items():
        flag = ("--no-" if value is False else "--") + name.replace("_", "-").replace(
            "columns", "column"
        )
        text = ",".join(value) if isinstance(value, tuple) else str(value)
        if name == "separator":
            text = next(word for word, mark in SEPARATORS.items() if mark == value)
        elif "column" in name and not text.isdecimal():
            text = f'"{text}"'
        if value != ():
            words.append(flag if isinstance(value, bool) else f"{flag} {text}")
    return " ".join(words)


SHARED_IDS = ("same", "separate")
