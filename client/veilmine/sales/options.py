"""What the owner says about the sales, and the question that is asked where that is too little."""

import os
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from veilmine.io.content import name_of
from veilmine.io.dates import DATE_ORDERS
from veilmine.io.names import Names, as_names, split_names
from veilmine.io.text import check_encoding, separator_mark
from veilmine.parameters import parameters
from veilmine.sales.details import Conditions, Day, DetailsWanted, Where
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike

LAYOUTS = ("baskets", "lines", "onehot")
SHARED_IDS = ("same", "separate")


class Frame(Protocol):
    """A data frame of pandas or polars, or an Arrow table."""

    @property
    def columns(self) -> Any: ...

    def __arrow_c_stream__(self) -> object: ...


Files = PathLike | Iterable[PathLike] | Frame


@dataclass(frozen=True)
class SalesOptions:
    """The fields of a `SalesFile`, checked. Every step of reading is given this one object.

    A column is named by its title, or by its number from 1.
    """

    path: Files
    layout: str | None = None
    basket_column: Names = ()
    item_column: str | None = None
    separator: str | None = None
    ignore: Names = ()
    keep: Names = ()
    _: KW_ONLY
    category_column: str | None = None
    quantity_column: str | None = None
    price_column: str | None = None
    total_column: str | None = None
    sheet: Names = ()
    skip_lines: int | None = None
    fill_down: bool = False
    shared_ids: str | None = None
    encoding: str | None = None
    counts: bool | None = None
    where: Where | None = ()
    since: Day | None = None
    until: Day | None = None
    date_column: str | None = None
    date_order: str | None = None
    code_column: str | None = None
    family_column: str | None = None
    products: Names = ()
    non_products: Names = ()
    all_products: bool = False
    # True keeps the dates, codes and other columns, to select and compare by after reading.
    details: bool | DetailsWanted = False

    def __post_init__(self) -> None:
        for value, kind, known in (
            (self.layout, "layout", LAYOUTS),
            (self.shared_ids, "meaning for shared ids", SHARED_IDS),
            (self.date_order, "way to order dates", DATE_ORDERS),
        ):
            if value not in (None, *known):
                raise InputError(f"{value!r} is not a {kind}. Use one of: {', '.join(known)}.")
        separator_mark(self.separator)
        check_encoding(self.encoding)
        if self.price_column and self.total_column:
            raise InputError("Give `price_column=` or `total_column=`, but not both.")
        if self.skip_lines is not None and not (
            isinstance(self.skip_lines, int) and self.skip_lines >= 0
        ):
            raise InputError(f"{self.skip_lines!r} is not a number of lines. Give 0 or more.")
        if isinstance(self.basket_column, str):
            object.__setattr__(self, "basket_column", split_names(self.basket_column))
        for field in ("basket_column", "ignore", "keep", "sheet", "products", "non_products"):
            object.__setattr__(self, field, as_names(getattr(self, field)))
        for field, value in vars(self.conditions).items():
            object.__setattr__(self, field, value)
        for role in ("item", "category", "quantity", "price", "total", "date", "code", "family"):
            if (name := getattr(self, f"{role}_column")) is not None:
                object.__setattr__(self, f"{role}_column", str(name))
        if not is_frame(self.path) and not isinstance(self.path, str | os.PathLike):
            object.__setattr__(self, "path", _paths_in(self.path))

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files, as they were given. A frame has none."""
        if isinstance(self.path, str | os.PathLike):
            return (Path(self.path),)
        return self.path if isinstance(self.path, tuple) else ()

    @property
    def conditions(self) -> Conditions:
        return Conditions.parse(self.where, self.since, self.until)

    @property
    def details_wanted(self) -> DetailsWanted:
        if isinstance(self.details, DetailsWanted):
            return self.details
        every = bool(self.details)
        return DetailsWanted(every_column=every, days=every, codes=every or bool(self.code_column))

    @property
    def has_several_parts(self) -> bool:
        """Whether there are several files or sheets, so that an order may be in more than one."""
        return len(self.paths) > 1 or len(tuple(self.sheet)) > 1

    @property
    def named_columns(self) -> list[str]:
        """The basket and item columns that were given."""
        return [*self.basket_column, *([self.item_column] if self.item_column else [])]

    @property
    def named_titles(self) -> list[str]:
        """Those of `named_columns` that were given by title, and so show where the header is."""
        return [name for name in self.named_columns if not name.isdecimal()]

    @property
    def needs_other_columns(self) -> bool:
        """Whether more is asked for than the baskets and their items."""
        of_items = (self.category_column, self.family_column, self.code_column)
        of_baskets = (self.conditions, self.date_column, self.details_wanted.by)
        return any((self.keep, self.price_column, self.total_column, *of_items, *of_baskets))

    @property
    def trusts_first_row(self) -> bool:
        """Whether the owner has said where the data starts."""
        return self.layout == "baskets" or self.skip_lines is not None


class ReadingChoice(NamedTuple):
    """One way to read an unclear file."""

    # Completes "If ...".
    condition: str
    # Keywords of `SalesFile`, to add to those that were given.
    options: dict[str, Any]

    def __str__(self) -> str:
        mention = parameters(**{name: each for name, each in self.options.items() if each != ()})
        return f"{self.condition}, add {mention}"


class UnclearError(InputError):
    """A file can be read in several ways. `choices` has the options for each.

    The message lists the choices, unless other `advice` is given.
    """

    def __init__(
        self, problem: str, choices: Iterable[ReadingChoice] = (), advice: str = ""
    ) -> None:
        self.problem, self.choices = problem, list(choices)
        if self.choices and not advice:
            advice = f"If {'; if '.join(map(str, self.choices))}."
        super().__init__(f"{problem} {advice}" if advice else problem)


def is_frame(source: object) -> bool:
    return hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns")


def _paths_in(given: object) -> tuple[Path, ...]:
    entries: list[Any] = list(given) if isinstance(given, Iterable) else [given]
    if not entries or not all(isinstance(each, str | os.PathLike) for each in entries):
        raise InputError("There is no file to read. Give a path or several, or a data frame.")
    paths, seen = tuple(map(Path, entries)), set()
    for path in paths:
        if (real := os.path.realpath(path)) in seen:
            raise InputError(f"{name_of(path)} is given twice. Name each file once.")
        seen.add(real)
    return paths
