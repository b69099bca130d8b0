"""Reading sales: one file or several, a frame, or lists of names.

Each file or sheet is opened as a table, its layout is detected, and its purchases are collected
as a `Part`. Then all the parts are assembled into `Baskets`.
"""

import functools
import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from veilmine.io.column import Column
from veilmine.io.content import files_behind, reported_blocks
from veilmine.io.names import find_column, quoted, tidy
from veilmine.io.opening import sheets_in
from veilmine.io.text import TextFile
from veilmine.sales import arff, exclusions
from veilmine.sales.assembly import assemble
from veilmine.sales.baskets import Baskets, baskets_from_lists
from veilmine.sales.collecting import collect, collect_in_batches, without_counts
from veilmine.sales.detail_columns import DetailFinder
from veilmine.sales.details import DetailsWanted
from veilmine.sales.detection import spmf
from veilmine.sales.detection.detect import detect_layout, out_of_one_column, sheet_of_sales
from veilmine.sales.layout import Layout
from veilmine.sales.options import Files, SalesOptions, is_frame
from veilmine.sales.preview import OnPreview, preview_of, unclear_preview
from veilmine.sales.purchases import Detail, Part, Purchases
from veilmine_common.errors import InputError
from veilmine_common.progress import OnProgress, ignore_progress

# The reading options that also apply to baskets in memory.
_SELECTING = ("where", "since", "until")
_ON_PRODUCTS = ("products", "non_products", "all_products")


@dataclass(frozen=True)
class SalesTable:
    """A file or sheet whose layout is known, and whose rows can be read once."""

    file: TextFile
    options: SalesOptions
    layout: Layout
    # The items that an SPMF file names at its top.
    name_of_number: dict[str, str]

    @property
    def name(self) -> str:
        return self.file.name

    def as_part(self) -> Part:
        """Read all the rows, with any columns to keep, the category and the details."""
        file, layout = self.file, self.layout
        kept = list(dict.fromkeys(map(self._kept_column, self.options.keep)))
        finder = DetailFinder(file, self.options, layout)
        others = {Detail("kept", str(place)): at for place, at in enumerate(kept)}
        others |= self._category_column() | finder.positions()
        found = collect(file, layout, others, self.options.has_several_parts)
        found = self._with_notes(self._named(finder.with_days(found)))
        found = without_counts(found, layout.count_form) if layout.count_form else found
        titles = tuple(tidy(layout.header[at]) for at in kept)
        if len(set(titles)) < len(titles):
            raise InputError(f"Two of the columns to keep have one title in {file.name}. Keep one.")
        return Part(
            file.name,
            layout.describe(),
            found,
            titles,
            layout.id_title(),
            None,
            layout.unmet_option,
        )

    def read_batches(self) -> Iterator[Purchases]:
        """The rows, read a batch at a time. That needs a layout with independent rows.

        Their other columns are the days and shops, for the caller to check the ids against.
        """
        scopes = {Detail("kept", str(at)): at for at in self.layout.scope_columns}
        layout = replace(self.layout, scope_columns=())
        return map(self._named, collect_in_batches(self.file, layout, scopes))

    def file_notes(self, left_out: Counter[str]) -> Purchases:
        """The notes on the whole file, with no purchase, once all its batches have been read."""
        none = np.empty(0, dtype=np.int32)
        return self._with_notes(Purchases(none, Column(none, []), left_out=left_out))

    def _named(self, found: Purchases) -> Purchases:
        texts = map(self.layout.item_name, found.spellings.texts)
        names = [self.name_of_number.get(name, name) for name in texts]
        refunds = found.refunds and self._named(found.refunds)
        return replace(found, spellings=Column(found.spellings.codes, names), refunds=refunds)

    def _with_notes(self, found: Purchases) -> Purchases:
        above = self.file.lines_cut + self.layout.skipped_rows - bool(self.layout.header)
        left_out = Counter({"above the data": above, "of Markdown": self.file.lines_of_markup})
        on_encoding = self.file.encoding_notes(found.spellings.texts)
        remarks = self.layout.remarks + found.remarks + on_encoding
        return replace(found, left_out=left_out + found.left_out, remarks=remarks)

    def _kept_column(self, name: str) -> int:
        if not (header := self.layout.header):
            raise InputError(
                f"{self.name} has no header, so it has no column {quoted(name)} to keep."
            )
        position = find_column(self.name, header, name)
        if position in self.layout.item_cells(range(len(header))):
            raise InputError(f"{quoted(name)} is where the items are. Keep only other columns.")
        return position

    def _category_column(self) -> dict[Detail, int]:
        if not (name := self.options.category_column):
            return {}
        titles = self.layout.header or next(self.file.rows(self.layout.separator))[1]
        return {Detail("category"): find_column(self.name, titles, name)}


class SalesFile(SalesOptions):
    """Sales, and how to read them. The fields are the command's reading options.

    `path` is a file, several, `-` for standard input, or a frame. `keep` names other columns,
    which `hide` then writes too.
    """

    def read(
        self, progress: OnProgress = ignore_progress, on_preview: OnPreview | None = None
    ) -> Baskets:
        """Read all the files, or the frame, as one set of baskets."""
        parts_of = functools.partial(self.parts_of_file, progress=progress, on_preview=on_preview)
        parts = (
            itertools.chain.from_iterable(map(parts_of, self.paths))
            if self.paths
            else map(self.part_of_frame, [self.path])
        )
        baskets = assemble(parts, tuple(self.ignore), self.shared_ids)
        baskets = replace(baskets, paths=files_behind(self.paths))
        return _adjusted(baskets, {name: vars(self)[name] for name in _SELECTING + _ON_PRODUCTS})

    def parts_of_file(
        self,
        path: Path,
        progress: OnProgress = ignore_progress,
        on_preview: OnPreview | None = None,
    ) -> Iterator[Part]:
        """The purchases of one file, or of each of its chosen sheets."""
        return map(_as_part, self._tables_in(path, progress, on_preview))

    def batches_of_file(self, path: Path) -> Iterator[Part | SalesTable]:
        """`parts_of_file`, but a table with independent rows is left to be read in batches."""
        for table in self._tables_in(path):
            can_wait = isinstance(table, SalesTable) and table.layout.has_independent_rows
            yield table if can_wait else _as_part(table)

    def part_of_frame(self, frame: Any) -> Part:
        """The purchases of a data frame. Where each row is a basket, an empty row counts too."""
        from veilmine.sales import frames

        if part := frames.one_hot_frame(frame, self):
            return part
        part = _as_part(table := self._table(frames.as_text(frame)))
        if part.purchases.ids or (isinstance(table, SalesTable) and table.layout.kind == "lines"):
            return part
        left_out = part.purchases.left_out
        del left_out[exclusions.NO_ITEM]
        unsold = left_out[exclusions.VOID] + left_out[exclusions.CANCELLED]
        return replace(part, basket_count=len(frame) - unsold)

    def _tables_in(
        self,
        path: Path,
        progress: OnProgress = ignore_progress,
        on_preview: OnPreview | None = None,
    ) -> Iterator[Part | SalesTable]:
        sheets, blocks = tuple(self.sheet), reported_blocks(path, progress)
        files = sheets_in(path, blocks, sheets, self.encoding, False, progress)
        if files[0].typed_batches:
            from veilmine.sales import frames

            if part := frames.one_hot_parquet(files[0], self):
                yield part
                return
        files = list(map(out_of_one_column, files))
        opened = tuple(file.sheet for file in files if file.sheet)

        def next_table() -> Part | SalesTable:
            table = self._table(files[0])
            del files[0]
            if on_preview and isinstance(table, SalesTable):
                on_preview(preview_of(table.file, self, table.layout, opened))
            return table

        try:
            if len(files) > 1 and not sheets:
                files = [sheet_of_sales(files, self)]
            while files:
                yield next_table()
        except InputError:
            if on_preview:
                for file in files:
                    with suppress(InputError):
                        on_preview(unclear_preview(file, self, opened))
            raise

    def _table(self, file: TextFile) -> Part | SalesTable:
        """The file with its layout; or its purchases, for an ARFF with a column for each item."""
        # ARFF and SPMF open with a description of any length.
        if file.utf8.lstrip().startswith((b"@", b"%")):
            file = file.whole()
        if arff.is_arff(file):
            relation = arff.Relation.of(file)
            if not relation.is_table(self):
                return relation.as_baskets(self)
            file = relation.as_table()
        if self.skip_lines:
            file = file.without_first_lines(self.skip_lines)
        file, name_of_number = spmf.without_metadata(file)
        layout = detect_layout(file, self)
        for role in ("category", "family", "code", "price", "total"):
            option = f"{role}_column"
            if getattr(self, option) and (layout.kind != "lines" or layout.list_mark):
                raise InputError(
                    f"`{option}=` needs one item per line, but {file.name} is read as "
                    f"{layout.describe()}. Leave it out."
                )
        return SalesTable(file, self, layout, name_of_number)


SalesSource = Files | SalesFile | Baskets | Iterable[Iterable[str | int]]


def read_baskets(
    path: Files,
    *,
    progress: OnProgress = ignore_progress,
    on_preview: OnPreview | None = None,
    **options: Any,
) -> Baskets:
    """Read order lines, one basket per line, or a one-hot table. `notes` says how it went.

    `on_preview` hears the first rows of each file or sheet, also of one that is then refused. The
    other keywords are the fields of `SalesFile`.
    """
    return SalesFile(path, **options).read(progress, on_preview)


def as_file_or_baskets(source: SalesSource) -> SalesFile | Baskets:
    """The source as a `SalesFile`, or as `Baskets` if it is already in memory.

    No file is read yet, so that its paths can be checked against the outputs.
    """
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


def with_options(source: SalesSource, options: Mapping[str, Any]) -> SalesSource:
    """The source with these reading options.

    They are a function's spare keywords, so any that is not for reading is a TypeError.
    """
    if not options:
        return source
    known = [field.name for field in fields(SalesFile) if field.name not in ("path", "keep")]
    for name in options:
        if name not in known:
            raise TypeError(f"unexpected keyword argument {name!r}")
    sales = as_file_or_baskets(source)
    for_files = [name for name in options if name not in _SELECTING + _ON_PRODUCTS]
    if isinstance(sales, Baskets) and not for_files:
        return _adjusted(sales, options)
    return replace(as_file(sales, f"`{next(iter(for_files), '')}`"), **options)


def with_details(source: SalesSource, wanted: DetailsWanted) -> SalesFile | Baskets:
    """The source, to be read with these details. Baskets in memory have theirs already."""
    sales = as_file_or_baskets(source)
    return replace(sales, details=wanted) if isinstance(sales, SalesFile) else sales


def as_baskets(source: SalesSource) -> Baskets:
    sales = as_file_or_baskets(source)
    return sales.read() if isinstance(sales, SalesFile) else sales


def as_file(source: SalesSource, needed_by: str) -> SalesFile:
    """The source as a `SalesFile`. Baskets in memory are refused, naming what needs a file."""
    if not isinstance(sales := as_file_or_baskets(source), SalesFile):
        raise InputError(f"{needed_by} needs the sales in a file. Give a path or a SalesFile.")
    return sales


def _adjusted(baskets: Baskets, options: Mapping[str, Any]) -> Baskets:
    """The baskets that the options select, with what those say of products."""
    on_products, selecting = (
        {name: options[name] for name in names if name in options}
        for names in (_ON_PRODUCTS, _SELECTING)
    )
    non_products = baskets.non_products.amended(**on_products, items=baskets.items)
    return replace(baskets, non_products=non_products).select(**selecting)


def _is_path(entry: object) -> bool:
    """Whether it is a path. One basket's names, given by mistake, are no list of files."""
    if not isinstance(entry, str):
        return isinstance(entry, os.PathLike)
    return entry == "-" or bool(Path(entry).suffix) or os.path.isfile(entry)  # noqa: PTH113


def _as_part(table: Part | SalesTable) -> Part:
    return table if isinstance(table, Part) else table.as_part()
