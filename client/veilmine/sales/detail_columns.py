"""Reading details: finding their columns in a file, and gathering their cells by basket."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veilmine.io.column import Column
from veilmine.io.dates import calendar_day, order_of
from veilmine.io.grouping import run_starts
from veilmine.io.names import column_key, column_names, find_column, preview, quoted, tidy
from veilmine.io.text import Row, TextFile
from veilmine.sales import basket_ids, headers
from veilmine.sales.baskets import name_items
from veilmine.sales.details import (
    BasketValues,
    Details,
    means_period,
    offering_periods,
    plain_value,
)
from veilmine.sales.detection.sample import Sample, sample_of
from veilmine.sales.layout import MISSING, Layout
from veilmine.sales.options import ReadingChoice, SalesOptions, UnclearError
from veilmine.sales.purchases import Detail, Part, Purchases
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Ragged, tally

_DATES_TRIED = 20


@dataclass(frozen=True)
class DetailFinder:
    """The columns of one file that hold the details which the options ask for."""

    file: TextFile
    options: SalesOptions
    layout: Layout

    def positions(self) -> dict[Detail, int]:
        """Each detail's column."""
        options, wanted = self.options, self.options.details_wanted
        found: dict[Detail, int] = {}
        if options.family_column:
            found[Detail("family")] = self._column(options.family_column)
        codes = [self._column(options.code_column)] if options.code_column else self._codes()
        if wanted.codes and codes:
            found[Detail("code")] = codes[0]
        named = [column for column, _ in options.conditions.where]
        if wanted.by and not self._is_by_period:
            with offering_periods(bool(self._dates)):
                self._column(wanted.by)
            named.append(wanted.by)
        if self._needs_dates or (wanted.days and len(self._dates) == 1):
            found[Detail("day")] = self._date_column()
        for name in named:
            at = self._column(name)
            found[Detail("column", name if name.isdecimal() else tidy(self._titles[at]))] = at
        for at in self._spare_columns({*found.values(), *codes}) if wanted.every_column else ():
            found.setdefault(Detail("column", tidy(self._titles[at])), at)
        return found

    def with_days(self, found: Purchases) -> Purchases:
        """The purchases with their dates as ISO days, or blank if that is unclear and optional."""
        others, remarks = dict(found.others), found.remarks
        try:
            if (day := Detail("day")) in others:
                cells, others[day] = others[day], _blanks(len(found))
                others[day] = self._as_days(cells)
            elif self.options.details_wanted.days and self._dates:
                self._date_column()
        except InputError as error:
            if self._needs_dates:
                raise
            remarks += (f"Used no dates. {error}",)
        return replace(found, others=others, remarks=remarks)

    @cached_property
    def _sample(self) -> Sample:
        layout = self.layout
        return sample_of(self.file, self.options, layout.separator).at(layout.skipped_rows)

    @cached_property
    def _titles(self) -> Row:
        return self.layout.header or [""] * max(map(len, self._sample.body), default=0)

    @cached_property
    def _beside_items(self) -> list[int]:
        items = set(self.layout.item_cells(range(len(self._titles))))
        return [at for at in range(len(self._titles)) if at not in items]

    @cached_property
    def _dates(self) -> list[int]:
        """The columns that may hold the date of the sale: by their titles, or else any."""
        if self.options.date_column:
            return [self._column(self.options.date_column)]

        def holds_dates(at: int, is_titled: bool) -> bool:
            # Only a title tells a spreadsheet's number for a day from any other.
            cells = self._sample.values(at)[:_DATES_TRIED]
            dated = (
                any(calendar_day(cell, order) for order in ("dmy", "mdy"))
                for cell in cells
                if is_titled or not cell.replace(".", "", 1).replace(",", "", 1).isdecimal()
            )
            return 2 * sum(dated) > len(cells)

        for tiers in (headers.DATE, ["time"]):
            if found := [at for at in headers.having(self._titles, tiers) if holds_dates(at, True)]:
                return found
        return [at for at in self._beside_items if holds_dates(at, False)]

    @property
    def _is_by_period(self) -> bool:
        by = self.options.details_wanted.by
        return by is not None and means_period(by, self._titles, bool(self._dates))

    @property
    def _needs_dates(self) -> bool:
        options = self.options
        return bool(options.since or options.until or options.date_column or self._is_by_period)

    def _column(self, name: str) -> int:
        if not self.layout.header and not name.isdecimal():
            raise InputError(f"{self.file.name} has no header, so it has no column {quoted(name)}.")
        position = find_column(self.file.name, self._titles, name)
        if position not in self._beside_items and self.layout.kind != "lines":
            raise InputError(
                f"The column {quoted(name)} is read as items. If it holds none, name it in "
                "`basket_column=` too."
            )
        return position

    def _date_column(self) -> int:
        if len(self._dates) == 1:
            return self._dates[0]
        if not self._dates:
            titles = preview([self._titles[at] for at in self._beside_items])
            advice = f" If one of these is, name it in `date_column=`: {titles}." * bool(titles)
            raise InputError(f"Found no column of dates in {self.file.name}.{advice}")
        raise UnclearError(
            f"{self.file.name} has several columns of dates.",
            [
                ReadingChoice(f"{quoted(name)} is that of the sale", {"date_column": name})
                for name in column_names(self._titles, self._dates)
            ],
        )

    def _codes(self) -> list[int]:
        if self.layout.kind != "lines" or self.layout.list_mark:
            return []
        return [
            at for at in headers.having(self._titles, ["item_code"]) if at in self._beside_items
        ]

    def _spare_columns(self, taken: set[int]) -> list[int]:
        layout = self.layout
        used = (layout.quantity_column, layout.price_column, layout.total_column)
        ids = layout.basket_columns if layout.id_title() else ()
        unfit = {*taken, *used, *ids, layout.discount_column, layout.variation_column}
        return [at for at in self._beside_items if at not in unfit and tidy(self._titles[at])]

    def _as_days(self, cells: Column) -> Column:
        cells = cells.mapped(basket_ids.day)
        name, title = self.file.name, self.layout.titles([self._date_column()])
        order, unclear = order_of(cells.texts)
        if unclear and not self.options.date_order:
            raise UnclearError(
                f"In {name}, {title} has dates like {min(unclear)}, which read either way.",
                [
                    ReadingChoice("the day comes first", {"date_order": "dmy"}),
                    ReadingChoice("the month does", {"date_order": "mdy"}),
                ],
            )
        days = [calendar_day(text, self.options.date_order or order) for text in cells.texts]
        uses = tally(cells.codes, len(days))
        unreadable = [
            at
            for at, text in enumerate(cells.texts)
            if uses[at] and not days[at] and text.strip().lower() not in ("", *MISSING)
        ]
        # A stray cell costs its own basket. More would slant the selection, as whole months may.
        if 100 * uses[unreadable].sum() > len(cells):
            raise InputError(
                f"In {name}, {title} has {quoted(cells.texts[unreadable[0]][:40])}, which is no "
                "date that can be read. Write dates like 2024-01-31, or give `date_column=`."
            )
        return Column(cells.codes, [day.isoformat() if day else "" for day in days])


def aligned(parts: list[Part]) -> list[Part]:
    """The parts with the same details. A missing one is blank."""

    def key(detail: Detail) -> tuple[str, str]:
        return detail.role, column_key(detail.title) or detail.title

    if all(part.purchases.others.keys() == parts[0].purchases.others.keys() for part in parts):
        return parts
    every: dict[tuple[str, str], Detail] = {}
    for part in parts:
        for detail in part.purchases.others:
            every.setdefault(key(detail), detail)

    def completed(part: Part) -> Part:
        found = part.purchases
        own = {key(detail): cells for detail, cells in reversed(found.others.items())}
        others = {detail: own.get(each) or _blanks(len(found)) for each, detail in every.items()}
        return replace(part, purchases=replace(found, others=others))

    return list(map(completed, parts))


def gathered(columns: dict[Detail, Column], baskets: Ints, basket_count: int) -> Details:
    """The details of the baskets, from a cell for each line."""
    values, days = {}, None
    for (role, title), column in columns.items():
        # The lines of an order nearly always follow each other, so few start a run.
        starts = run_starts([baskets, column.codes])
        owners, cells = baskets[starts], column.at(starts)
        if role == "column":
            names, codes = name_items(cells, plain_value)
            pairs = owners[codes >= 0], codes[codes >= 0]
            values[title] = BasketValues(names, Ragged.from_pairs(*pairs, basket_count))
        elif any(cells.texts):
            days = np.full(basket_count, "NaT", dtype="datetime64[D]")
            np.fmin.at(days, owners, np.array(cells.texts, dtype="datetime64[D]")[cells.codes])
    return Details(values, days)


def _blanks(size: int) -> Column:
    return Column(np.zeros(size, dtype=np.int16), [""])
