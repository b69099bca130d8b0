"""Reading sales: one file or several, a frame, or lists of names."""

import itertools
import os
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, fields, replace
from pathlib import Path
from typing import Any, Protocol

from veilmine.io.content import files_behind, name_of
from veilmine.io.names import split_names
from veilmine.io.text import SEPARATORS, check_encoding
from veilmine.sales.assembly import assemble
from veilmine.sales.baskets import Baskets, baskets_from_lists
from veilmine.sales.joining import SHARED_IDS
from veilmine.sales.layout import LAYOUTS, Hints
from veilmine.sales.sources import Reader
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike


class Frame(Protocol):
    """A data frame of pandas or polars, or an Arrow table."""

    @property
    def columns(self) -> Any: ...

    def __arrow_c_stream__(self) -> object: ...


Names = str | Iterable[str]
Files = PathLike | Iterable[PathLike] | Frame


@dataclass(frozen=True)
class SalesFile:
    """Sales, and how to read them. The fields are the command's reading options.

    `path` is a file, several, `-` for standard input, or a frame. `keep` names other columns,
    which `hide` then writes too.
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

    def __post_init__(self) -> None:
        for value, kind, choices, also in (
            (self.layout, "layout", LAYOUTS, ()),
            (self.separator, "separator", SEPARATORS, SEPARATORS.values()),
            (self.shared_ids, "meaning for shared ids", SHARED_IDS, ()),
        ):
            if value not in (None, *choices, *also):
                raise InputError(f"{value!r} is not a {kind}. Use one of: {', '.join(choices)}.")
        if self.encoding is not None:
            check_encoding(self.encoding)
        if self.price_column and self.total_column:
            raise InputError("Give --price-column or --total-column, but not both.")
        if self.skip_lines is not None and not (
            isinstance(self.skip_lines, int) and self.skip_lines >= 0
        ):
            raise InputError(f"{self.skip_lines!r} is not a number of lines. Give 0 or more.")
        if isinstance(self.basket_column, str):
            object.__setattr__(self, "basket_column", split_names(self.basket_column))
        for field in ("basket_column", "ignore", "keep", "sheet"):
            names = getattr(self, field)
            names = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
            object.__setattr__(self, field, tuple(str(each) for each in names if each is not None))
        for role in ("item", "category", "quantity", "price", "total"):
            if (name := getattr(self, f"{role}_column")) is not None:
                object.__setattr__(self, f"{role}_column", str(name))
        if not is_frame(self.path) and not isinstance(self.path, str | os.PathLike):
            object.__setattr__(self, "path", _paths_in(self.path))

    @property
    def paths(self) -> tuple[Path, ...]:
        """As they were given. A frame has none."""
        if isinstance(self.path, str | os.PathLike):
            return (Path(self.path),)
        return self.path if isinstance(self.path, tuple) else ()

    @property
    def hints(self) -> Hints:
        return Hints(
            self.layout,
            SEPARATORS.get(self.separator or "", self.separator),
            tuple(self.basket_column),
            self.item_column,
            self.quantity_column,
            self.price_column,
            self.total_column,
            self.skip_lines,
            self.fill_down,
            self.counts,
            len(self.paths) > 1 or len(tuple(self.sheet)) > 1,
        )

    def reader(self) -> Reader:
        return Reader(
            self.hints, tuple(self.sheet), tuple(self.keep), self.category_column, self.encoding
        )

    def read(self) -> Baskets:
        reader = self.reader()
        parts = (
            itertools.chain.from_iterable(map(reader.parts_of_file, self.paths))
            if self.paths
            else map(reader.part_of_frame, [self.path])
        )
        baskets = assemble(parts, tuple(self.ignore), self.shared_ids)
        return replace(baskets, paths=files_behind(self.paths))


Source = Files | SalesFile | Baskets | Iterable[Iterable[str | int]]


def read_baskets(path: Files, **options: Any) -> Baskets:
    """Read order lines, one basket per line, or a one-hot table. `notes` says how it went.

    The keywords are the fields of `SalesFile`.
    """
    return SalesFile(path, **options).read()


def is_frame(source: object) -> bool:
    return hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns")


def identified(source: Source) -> SalesFile | Baskets:
    """Without reading any file yet, so that its paths can be checked against the outputs."""
    if isinstance(source, SalesFile | Baskets):
        return source
    given: Any = source
    if isinstance(source, str | os.PathLike) or is_frame(source):
        return SalesFile(given)
    if not isinstance(source, Iterable):
        lazy = " Call collect() on a lazy frame first." if hasattr(source, "collect") else ""
        raise InputError(f"The sales must be paths, a data frame, or lists of names.{lazy}")
    rest = iter(given)
    first = list(itertools.islice(rest, 1))
    entries = itertools.chain(first, rest)
    return SalesFile(entries) if any(map(_is_path, first)) else baskets_from_lists(entries)


def with_options(source: Source, options: Mapping[str, Any]) -> Source:
    """`options` are a function's spare keywords, so any that is not for reading is a mistake."""
    if not options:
        return source
    known = [field.name for field in fields(SalesFile) if field.name not in ("path", "keep")]
    for name in options:
        if name not in known:
            raise TypeError(f"unexpected keyword argument {name!r}")
    return replace(as_file(source, f"`{next(iter(options))}`"), **options)


def as_baskets(source: Source) -> Baskets:
    sales = identified(source)
    return sales.read() if isinstance(sales, SalesFile) else sales


def as_file(source: Source, needed_by: str) -> SalesFile:
    if not isinstance(sales := identified(source), SalesFile):
        raise InputError(f"{needed_by} needs the sales in a file. Give a path or a SalesFile.")
    return sales


def _is_path(entry: object) -> bool:
    """One basket's names, given by mistake, are no list of files."""
    if not isinstance(entry, str):
        return isinstance(entry, os.PathLike)
    return entry == "-" or bool(Path(entry).suffix) or os.path.isfile(entry)  # noqa: PTH113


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
