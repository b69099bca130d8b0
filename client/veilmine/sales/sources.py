"""From a path or a frame to purchases, whatever the format."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from veilmine.io.column import Column
from veilmine.io.content import name_of, read_content
from veilmine.io.header import find_column
from veilmine.io.names import quoted, tidy
from veilmine.io.opening import PARQUET, WORKBOOK, sheets_in
from veilmine.io.text import TextFile
from veilmine.sales import arff, spmf
from veilmine.sales import exclusions as voids
from veilmine.sales.collecting import NO_ITEM, collect
from veilmine.sales.detection import detect_layout, has_order_lines
from veilmine.sales.layout import Hints, Layout
from veilmine.sales.purchases import Part
from veilmine.sales.sniffing import out_of_one_column
from veilmine_common.errors import InputError

ABOVE_THE_DATA = "above the data"


@dataclass(frozen=True)
class Reader:
    hints: Hints
    sheets: tuple[str, ...]
    keep: tuple[str, ...]
    category_column: str | None

    def parts_of_file(self, path: Path) -> Iterator[Part]:
        content = read_content(path)
        if content.startswith(PARQUET) and not self._needs_columns:
            from veilmine.sales import frames

            if part := frames.one_hot_parquet(path, content, self.hints):
                yield part
                return
        files = sheets_in(content, path, self.sheets if content.startswith(WORKBOOK) else ())
        del content
        files = list(map(out_of_one_column, files))
        if len(files) > 1 and not self.sheets:
            files = [self._sheet_of_sales(files)]
        while files:
            yield self._part_of_text(files.pop(0))

    def part_of_frame(self, frame: Any) -> Part:
        from veilmine.sales import frames

        if not self._needs_columns and (part := frames.one_hot_frame(frame, self.hints)):
            return part
        part = self._part_of_text(frames.as_text(frame))
        if part.purchases.ids:
            return part
        del part.purchases.left_out[NO_ITEM]
        unsold = sum(part.purchases.left_out[why] for why in (voids.VOID, voids.CANCELLED))
        return replace(part, basket_count=len(frame) - unsold)

    @property
    def _needs_columns(self) -> bool:
        return any(
            (self.keep, self.category_column, self.hints.price_column, self.hints.total_column)
        )

    def _sheet_of_sales(self, files: list[TextFile]) -> TextFile:
        fitting = [file for file in files if has_order_lines(file, self.hints)]
        if len(fitting) == 1:
            return fitting[0]
        names = " or ".join(quoted(file.sheet or "") for file in fitting or files)
        raise InputError(
            f"In {name_of(files[0].path)} the sales could be on the sheet {names}. "
            "Say which with --sheet, or repeat it to read several."
        )

    def _part_of_text(self, file: TextFile) -> Part:
        if arff.is_arff(file):
            relation = arff.Relation.of(file)
            if not self._needs_columns and not relation.is_table(self.hints):
                return relation.as_baskets(self.hints)
            file = relation.as_table()
        if self.hints.skip_lines:
            file = file.without_first_lines(self.hints.skip_lines)
        file, names = spmf.without_metadata(file)
        layout = detect_layout(file, self.hints)
        self.refuse_unused_options(file, layout)
        kept = list(dict.fromkeys(_other_column(file, layout, name) for name in self.keep))
        found = collect(file, layout, kept + self._category(file, layout))
        items = [names.get(name, name) for name in map(layout.item_name, found.spellings.texts)]
        found = replace(
            found,
            spellings=Column(found.spellings.codes, items),
            left_out=lines_above(file, layout) + found.left_out,
            remarks=layout.remarks + found.remarks,
        )
        titles = tuple(tidy(layout.header[at]) for at in kept)
        if len(set(titles)) < len(titles):
            raise InputError(f"Two of the columns to keep have one title in {file.name}. Keep one.")
        return Part(file.name, layout.describe(), found, titles, layout.id_title())

    def refuse_unused_options(self, file: TextFile, layout: Layout) -> None:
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


def lines_above(file: TextFile, layout: Layout) -> Counter[str]:
    above = file.lines_cut + layout.skipped_rows - bool(layout.header)
    return Counter({ABOVE_THE_DATA: above, "of Markdown": file.lines_of_markup})


def _other_column(file: TextFile, layout: Layout, name: str) -> int:
    if not layout.header:
        raise InputError(f"{file.name} has no header, so it has no column {quoted(name)} to keep.")
    position = find_column(file, layout.header, name)
    if position in layout.item_cells(range(len(layout.header))):
        raise InputError(f"{quoted(name)} is where the items are. Keep only other columns.")
    return position
