"""Reading sales: one file or several, a frame, or lists of names."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from veilmine.io.column import Column
from veilmine.io.content import files_behind, name_of
from veilmine.io.names import find_column, quoted, split_names, tidy
from veilmine.io.opening import stream_sheets
from veilmine.io.text import SEPARATORS, TextFile, check_encoding
from veilmine.sales import arff, exclusions
from veilmine.sales.assembly import assemble
from veilmine.sales.baskets import Baskets, baskets_from_lists
from veilmine.sales.collecting import NO_ITEM, collect, collect_in_batches, without_counts
from veilmine.sales.detection import spmf
from veilmine.sales.detection.detect import detect_layout, has_order_lines, out_of_one_column
from veilmine.sales.layout import Layout
from veilmine.sales.options import LAYOUTS, SHARED_IDS, Hints
from veilmine.sales.purchases import Part, Purchases
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike

ABOVE_THE_DATA = "above the data"
_SHEETS_NAMED = 12


class Batches(NamedTuple):
    """A file that is yet to be read."""

    table: "_Table"
    purchases: Iterator[Purchases]

    @property
    def name(self) -> str:
        return self.table.file.name

    @property
    def layout(self) -> Layout:
        return self.table.layout

    def described(self, left_out: Counter[str]) -> Purchases:
        """No purchase, but the notes on the whole file, once it has been read."""
        none = np.empty(0, dtype=np.int32)
        return self.table.described(Purchases(none, Column(none, []), left_out=left_out))


class _Table(NamedTuple):
    file: TextFile
    layout: Layout
    # The name of each number that has one.
    names: dict[str, str]

    def named(self, found: Purchases) -> Purchases:
        texts = map(self.layout.item_name, found.spellings.texts)
        spellings = Column(found.spellings.codes, [self.names.get(name, name) for name in texts])
        return replace(
            found, spellings=spellings, refunds=found.refunds and self.named(found.refunds)
        )

    def described(self, found: Purchases) -> Purchases:
        above = self.file.lines_cut + self.layout.skipped_rows - bool(self.layout.header)
        left_out = Counter({ABOVE_THE_DATA: above, "of Markdown": self.file.lines_of_markup})
        remarks = self.layout.remarks + found.remarks
        return _with_notes(
            replace(found, left_out=left_out + found.left_out, remarks=remarks), self.file
        )


@dataclass(frozen=True)
class Reader:
    hints: Hints
    sheets: tuple[str, ...]
    keep: tuple[str, ...]
    category_column: str | None
    encoding: str | None

    def parts_of_file(self, path: Path) -> Iterator[Part]:
        return map(self._part, self._tables_in(path))

    def batches_of_file(self, path: Path) -> Iterator[Part | Batches]:
        """Likewise, but a table whose rows are independent is left to be read a batch at a time."""
        for table in self._tables_in(path):
            if isinstance(table, Part) or not table.layout.has_independent_rows:
                yield self._part(table)
            else:
                yield Batches(table, self._batches(table))

    def part_of_frame(self, frame: Any) -> Part:
        from veilmine.sales import frames

        if not self._needs_columns and (part := frames.one_hot_frame(frame, self.hints)):
            return part
        part = self._part(table := self._table(frames.as_text(frame)))
        if part.purchases.ids or (isinstance(table, _Table) and table.layout.kind == "lines"):
            return part
        del part.purchases.left_out[NO_ITEM]
        unsold = sum(
            part.purchases.left_out[why] for why in (exclusions.VOID, exclusions.CANCELLED)
        )
        return replace(part, basket_count=len(frame) - unsold)

    def _tables_in(self, path: Path) -> Iterator[Part | _Table]:
        files = stream_sheets(path, self.sheets, self.encoding, needs_sheets=False)
        if files[0].typed_batches and not self._needs_columns:
            from veilmine.sales import frames

            if part := frames.one_hot_parquet(files[0], self.hints):
                yield part
                return
        files = list(map(out_of_one_column, files))
        if len(files) > 1 and not self.sheets:
            files = [self._sheet_of_sales(files)]
        while files:
            yield self._table(files.pop(0))

    @property
    def _needs_columns(self) -> bool:
        return any(
            (self.keep, self.category_column, self.hints.price_column, self.hints.total_column)
        )

    def _sheet_of_sales(self, files: list[TextFile]) -> TextFile:
        fitting = [file for file in files if has_order_lines(file, self.hints)]
        if len(fitting) == 1:
            return fitting[0]
        names = " or ".join(quoted(file.sheet or "") for file in (fitting or files)[:_SHEETS_NAMED])
        raise InputError(
            f"In {name_of(files[0].path)} the sales could be on the sheet {names}. "
            "Say which with --sheet, or repeat it to read several."
        )

    def _table(self, file: TextFile) -> Part | _Table:
        # These formats open with a description of any length.
        if file.utf8.lstrip().startswith((b"@", b"%")):
            file = file.whole()
        if arff.is_arff(file):
            relation = arff.Relation.of(file)
            if not self._needs_columns and not relation.is_table(self.hints):
                part = relation.as_baskets(self.hints)
                return replace(part, purchases=_with_notes(part.purchases, file))
            file = replace(relation.as_table(), guessed_texts=file.guessed_texts)
        if self.hints.skip_lines:
            file = file.without_first_lines(self.hints.skip_lines)
        file, names = spmf.without_metadata(file)
        layout = detect_layout(file, self.hints)
        self._refuse_unused_options(file, layout)
        return _Table(file, layout, names)

    def _batches(self, table: _Table) -> Iterator[Purchases]:
        """With the days and shops as other columns, for the caller to check the ids against."""
        file, layout, _ = table
        scopes, layout = layout.scope_columns, replace(layout, scope_columns=())
        return map(table.named, collect_in_batches(file, layout, scopes))

    def _part(self, table: Part | _Table) -> Part:
        if isinstance(table, Part):
            return table
        file, layout, _ = table
        kept = list(dict.fromkeys(_other_column(file, layout, name) for name in self.keep))
        others = kept + self._category(file, layout)
        found = table.described(
            table.named(collect(file, layout, others, self.hints.is_one_of_several))
        )
        found = without_counts(found, layout.count_form) if layout.count_form else found
        titles = tuple(tidy(layout.header[at]) for at in kept)
        if len(set(titles)) < len(titles):
            raise InputError(f"Two of the columns to keep have one title in {file.name}. Keep one.")
        return Part(file.name, layout.describe(), found, titles, layout.id_title())

    def _refuse_unused_options(self, file: TextFile, layout: Layout) -> None:
        given = {
            "--category-column": self.category_column,
            "--price-column": self.hints.price_column,
            "--total-column": self.hints.total_column,
        }
        flag = next(filter(given.get, given), None)
        if flag and (layout.kind != "lines" or layout.list_mark):
            raise InputError(
                f"{flag} needs one item per line, but {file.name} is read as "
                f"{layout.describe()}. Leave it out."
            )

    def _category(self, file: TextFile, layout: Layout) -> list[int]:
        if not self.category_column:
            return []
        titles = layout.header or next(file.rows(layout.separator))[1]
        return [find_column(file, titles, self.category_column)]


def _with_notes(found: Purchases, file: TextFile) -> Purchases:
    return replace(found, remarks=found.remarks + file.encoding_notes(found.spellings.texts))


def _other_column(file: TextFile, layout: Layout, name: str) -> int:
    if not layout.header:
        raise InputError(f"{file.name} has no header, so it has no column {quoted(name)} to keep.")
    position = find_column(file, layout.header, name)
    if position in layout.item_cells(range(len(layout.header))):
        raise InputError(f"{quoted(name)} is where the items are. Keep only other columns.")
    return position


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
