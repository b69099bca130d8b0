"""The columns of a table with a basket id and an item in each line."""

import itertools
import math
import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

from veilmine.io.names import columns_named, preview
from veilmine.io.numbers import value_of
from veilmine.io.text import filled
from veilmine.sales import headers, lists
from veilmine.sales.detection import id_columns, untitled
from veilmine.sales.detection.sample import Sample, are_dates, share_of_numbers
from veilmine.sales.detection.vendor_presets import NO_PRESET, preset_of
from veilmine.sales.layout import Layout
from veilmine.sales.lists import COUNTED
from veilmine.sales.options import ReadingChoice, UnclearError
from veilmine_common.errors import InputError

_PRICE = re.compile(r"\D?\d+[.,]\d[1-9]|\D?\d+[.,][1-9]0?")


def is_header(table: Sample) -> bool:
    """Whether its first row has the titles that were given, and names a basket and an item."""
    options, header = table.options, table.header
    titles = options.named_titles
    if not all(columns_named(header, name) for name in titles):
        return False
    if not titles and preset_of(table) is NO_PRESET and not any(map(headers.roles_of, set(header))):
        return False
    # Columns that are both given by number say nothing of where the header is.
    is_told = bool(titles) or not (options.basket_column and options.item_column)
    has_item = (is_told and options.item_column) or _item_candidates(table)
    return bool(has_item and ((is_told and options.basket_column) or _basket_candidates(table)))


def layout_of(table: Sample) -> Layout:
    """The layout of a table of order lines, or of lists if its item column holds those."""
    options = table.options
    baskets = tuple(map(table.column, options.basket_column))
    baskets = baskets or (only_column(table, _basket_candidates(table), "basket"),)
    items = [table.column(options.item_column)] if options.item_column else _item_candidates(table)
    if (item := only_column(table, items, "item")) in baskets:
        raise InputError("One column cannot be both basket and item. Name two different ones.")
    layout = table.layout("lines", basket_columns=baskets, item_columns=(item,))
    if options.layout is None:
        _ask_if_ids_on_first_lines(table, layout)
        layout = _as_lists(table, layout)
    return with_optional_columns(table, layout) if layout.kind == "lines" else layout


def with_optional_columns(table: Sample, layout: Layout) -> Layout:
    """The layout with its columns of quantity, money, status and date."""
    options, header, preset = table.options, table.header, preset_of(table)
    if preset.counted and layout.list_mark != COUNTED:
        preset = NO_PRESET

    if options.quantity_column and options.has_several_parts:
        try:
            table.column(options.quantity_column)
        except InputError as error:
            options = replace(options, quantity_column=None)
            layout = replace(layout, unmet_option=str(error))

    def found(role: str, *others: int) -> list[int]:
        given = getattr(options, f"{role}_column", None)
        return [table.column(given)] if given else preset.find(header, role, others)

    def first(role: str, *others: int) -> int | None:
        return next(iter(found(role, *others)), None)

    cancelled = first("cancelled")
    statuses = found("status", *headers.having(header, headers.STATUS))
    layout = replace(
        layout,
        export=preset.name,
        quantity_column=first("quantity", *headers.having(header, headers.QUANTITY)),
        currency_columns=tuple(
            found("currency", *headers.having(header, ["currency"]))
            or untitled.currency_columns(table, layout)
        ),
        variation_column=None if options.item_column else first("variation"),
        void_columns=tuple(at for at in headers.having(header, headers.VOID) if at != cancelled),
        order_status_column=first("order_status", *_order_statuses(table, layout, statuses)),
        cancelled_column=cancelled,
        sale_type=preset.sale_type,
        void_suffix=preset.void_suffix,
        fill_down=options.fill_down,
    )
    layout = id_columns.with_days(table, with_statuses(table, layout, statuses))
    if not options.basket_column and may_restart(table, layout):
        layout = id_columns.with_scope(table, layout)
        id_columns.ask_if_counted_from_one(table, layout)
    if layout.list_mark:
        # Any money is of the whole order, and says nothing of one item.
        return replace(layout, currency_columns=())
    if layout.quantity_column is not None:
        returned = set(headers.having(header, ["returned_quantity"])) - {layout.quantity_column}
        layout = replace(layout, returned_columns=tuple(sorted(returned)))
    price, total = first("price"), first("total")
    if options.price_column or options.total_column:
        price, total = (price, None) if options.price_column else (None, total)
    layout = replace(layout, price_column=price, total_column=total)
    layout = _with_money(table, layout) if (price, total) == (None, None) else layout
    if options.layout is None and not options.total_column:
        untitled.ask_if_quantity(table, layout)
    if "discount" in preset.columns and not options.total_column:
        return replace(layout, discount_column=first("discount"))
    return _with_discount(table, layout)


def with_statuses(table: Sample, layout: Layout, columns: list[int]) -> Layout:
    """The layout with these columns of statuses. Beside "Single", "Return" is a ticket."""
    fares, remarks = [], list(layout.remarks)
    for at in set(columns).intersection(headers.having(table.header, ["type"])):
        if any("fare" in headers.kinds_of(word) for word in set(table.values(at))):
            fares.append(at)
            remarks.append(f'Took "Return" in {layout.titles([at])} for a kind of ticket.')
    return replace(
        layout, status_columns=tuple(columns), fare_columns=tuple(fares), remarks=tuple(remarks)
    )


def may_restart(table: Sample, layout: Layout) -> bool:
    """Whether the basket's id is one number, which may start again each day or in each shop."""
    return len(layout.basket_columns) == 1 and not preset_of(table).unique_ids


def only_column(table: Sample, columns: list[int], role: str) -> int:
    """The one candidate for this role. With none or several, the owner is asked."""
    if len(columns) == 1:
        return columns[0]
    choices = likely_columns(table)
    if columns:
        values = (table.names(at) if role == "basket" else table.names(at)[0] for at in columns)
        keyword = "basket_column" if role == "basket" else "item_column"
        choices = [
            ReadingChoice(f"{table.shown(at)} is the {role}", {keyword: value})
            for at, value in zip(columns, values, strict=True)
        ]
    problem = f"In {table.file.name} the {role} column is unclear ({preview(table.first)})."
    raise UnclearError(problem, choices)


def likely_columns(table: Sample) -> list[ReadingChoice]:
    """The basket and item columns to suggest, from their cells where their titles do not tell."""
    options, header, columns = table.options, table.header, range(min(len(table.first), 100))
    items = [table.column(options.item_column)] if options.item_column else _item_candidates(table)

    def as_basket(at: int) -> tuple[bool, ...] | tuple[bool, bool, int]:
        runs = [value for value, _ in itertools.groupby(table.values(at))]
        is_grouped = 1 < len(runs) == len(set(runs)) < len(table.values(at))
        return is_grouped, is_grouped and not are_dates(runs), is_grouped * len(runs)

    def as_item(at: int) -> tuple[bool, bool, int]:
        is_text = share_of_numbers(table.values(at) or ["0"]) < 0.5
        has_role = bool(header and headers.roles_of(header[at]))
        return not has_role, is_text, len(set(table.cells(*baskets, at)))

    visit = [headers.matching(header, tiers)[:1] for tiers in (headers.CUSTOMER, headers.DATE)]
    baskets = list(map(table.column, options.basket_column)) or _basket_candidates(table)[:1]
    if not baskets:
        others = sorted((at for at in columns if at not in items), key=as_basket, reverse=True)
        baskets = [*visit[0], *visit[1]] if visit[0] else others[:1]
    items = items or sorted((at for at in columns if at not in baskets), key=as_item, reverse=True)
    return [
        ReadingChoice(
            f"{table.shown(*baskets)} is the basket and {table.shown(item)} the item",
            {"basket_column": table.names(*baskets), "item_column": table.names(item)[0]},
        )
        for item in items[: 1 if baskets else 0]
    ]


def _basket_candidates(table: Sample) -> list[int]:
    """The best-named columns for the basket's id, but none that holds prices."""
    if known := preset_of(table).find(table.header, "basket"):
        return known
    titled = headers.matching(table.header, headers.BASKET)
    best = [at for at in titled if not any(map(_PRICE.fullmatch, table.values(at)))]
    if len(best) == 1 and not table.repeats(*best):
        # It may number the lines, while another column groups them.
        return [*filter(table.repeats, headers.having(table.header, headers.BASKET)), *best]
    return best


def _item_candidates(table: Sample) -> list[int]:
    """The best-named columns, but names before numbers: "Item" may be the line's position."""
    tiers = list(filter(None, (headers.having(table.header, [tier]) for tier in headers.ITEM)))
    if known := preset_of(table).find(table.header, "item"):
        return known
    if not tiers or headers.numbered_item_columns(table.header):
        return []
    named = (
        [at for at in columns if share_of_numbers(table.values(at) or ["0"]) < 1]
        for columns in tiers
    )
    return next(filter(None, named), tiers[0])


def _as_lists(table: Sample, layout: Layout) -> Layout:
    """The layout as one of lists, if no id repeats and the cells are like "Bread, Milk"."""
    options, header, (item,) = table.options, table.header, layout.item_columns
    cells = table.values(item)
    is_plural = item in headers.having(header, ["item_list"]) or preset_of(table).counted
    if evident := COUNTED if is_plural and lists.are_counted(cells) else lists.evident_mark(cells):
        return replace(layout, list_mark=evident)
    if not header:
        return layout
    mark = "," if item in table.file.list_columns else lists.commonest_mark(cells)
    as_lists: dict[str, Any] = {"layout": "baskets", "item_column": table.names(item)[0]}
    as_lists_by_id = as_lists | {"basket_column": table.names(*layout.basket_columns)}
    # Without quotes, a list runs on into the cells after the last column.
    runs_on = item == len(header) - 1 and any(filled(row[len(header) :]) for row in table.body)
    if item in table.file.list_columns:
        is_list, runs_on = True, False
    elif table.repeats(*layout.basket_columns) or options.fill_down:
        if not (is_plural and mark and lists.share_entries(cells, mark)):
            return layout
        is_list, as_lists = False, as_lists_by_id
    elif not (is_list := bool(is_plural and (mark or runs_on))):
        words = " ".join(set(cells)).split()
        is_spaced = len(set(words)) <= len(set(cells)) < len(words)
        if len(cells) < 2 or not (mark or is_spaced or runs_on):
            return layout
        if runs_on:
            as_lists = {"layout": "baskets", "basket_column": table.names(*range(item))}
    if not is_list:
        choices = [
            ReadingChoice("it does", as_lists),
            ReadingChoice("it holds one item", {"layout": "lines"}),
        ]
        problem = f"In {table.file.name}, {table.shown(item)} may hold lists."
        raise UnclearError(problem, choices[: 1 if runs_on else 2])
    lists.refuse_nested(table.file.name, cells)
    if runs_on:
        layout = replace(layout, basket_columns=tuple(range(item)), item_columns=())
    is_grouped = options.basket_column or headers.having(header, (*headers.STATUS, *headers.VOID))
    if is_grouped and not runs_on:
        return replace(layout, list_mark=mark)
    return id_columns.with_row_keys(table, replace(layout, kind="baskets", list_mark=mark))


def _ask_if_ids_on_first_lines(table: Sample, layout: Layout) -> None:
    lines = table.cells(*layout.item_columns, *layout.basket_columns)
    keys = [key for item, *key in lines if item]
    ids = [tuple(key) for key in keys if all(key)]
    are_many_blank = 4 * (len(keys) - len(ids)) >= len(keys) > 2
    if (
        are_many_blank
        and all(keys[0])
        and len(set(ids)) == len(ids)
        and not table.options.fill_down
    ):
        raise UnclearError(
            f"In {table.file.name} no basket id repeats, and many lines have none.",
            [
                ReadingChoice("they belong to the id above them", {"fill_down": True}),
                ReadingChoice("they are to be left out", {"layout": "lines"}),
            ],
        )


def _order_statuses(table: Sample, layout: Layout, statuses: list[int]) -> list[int]:
    """The status columns that are filled on each order's first line, and on no other."""
    if table.options.fill_down:
        return headers.having(table.header, ["order_status"])

    def is_on_first_lines(column: int) -> bool:
        orders = itertools.groupby(table.cells(column, *layout.basket_columns), lambda row: row[1:])
        marks = [[bool(row[0]) for row in lines] for key, lines in orders if all(key)]
        has_several = len(marks) < sum(map(len, marks))
        return has_several and all(first and not any(rest) for first, *rest in marks)

    return list(filter(is_on_first_lines, statuses))


def _with_money(table: Sample, layout: Layout) -> Layout:
    """The layout with the total of a line, or else the price of a unit."""
    totals = _with_numbers(table, ["line_total"])
    prices = [] if totals else _with_numbers(table, headers.PRICE)
    if not prices:
        return replace(layout, total_column=next(iter(totals or _line_totals(table, layout)), None))
    price, (item,), quantity = prices[0], layout.item_columns, layout.quantity_column
    if quantity is None or "unit_price" in headers.roles_of(table.header[price]):
        return replace(layout, price_column=price)
    # A price of one unit stays the same as the quantity changes, while a line's total grows.
    cells = zip(_cells(table, item), _numbers(table, quantity), _numbers(table, price), strict=True)
    sold = {(name, count, money) for name, count, money in cells if count > 0 and money > 0}
    least = {name: count for name, count, _ in sorted(sold, reverse=True)}
    larger = [line for line in sold if line[1] > least[line[0]]]
    same = sum((name, least[name], money) in sold for name, _, money in larger)
    growing = sum(
        (name, least[name], round(m / n * least[name], 2)) in sold for name, n, m in larger
    )
    if growing <= same or 3 * growing < len(larger):
        return replace(layout, price_column=price)
    if growing < max(2, 4 * same):
        name = table.names(price)[0]
        raise UnclearError(
            f"In {table.file.name}, {table.shown(price)} grows with the quantity in some lines.",
            [
                ReadingChoice("it is the line's total", {"total_column": name}),
                ReadingChoice("it is the price of one unit", {"price_column": name}),
            ],
        )
    remark = f"Took {layout.titles([price])} for the line's total, as it grows with the quantity."
    return replace(layout, total_column=price, remarks=(*layout.remarks, remark))


def _with_discount(table: Sample, layout: Layout) -> Layout:
    """The layout with a discount that is the line's own money, if prices are before it."""
    price, total, header = layout.price_column, layout.total_column, table.header
    is_gross = header and total is not None and "gross" in headers.roles_of(header[total])
    discounts = _with_numbers(table, ["line_discount", "discount"])
    if not discounts or (price is None and not is_gross):
        return layout
    at = discounts[0]
    is_unclear = "line_discount" not in headers.roles_of(header[at])
    orders = _by_order(table, layout, at).values()
    several = [cells for cells in orders if len(cells) > 1 and re.search("[1-9]", "".join(cells))]
    is_of_order = len(several) > 1 and all(len(set(cells)) == 1 for cells in several)
    is_unusable = is_of_order or "%" in "".join([header[at], *table.values(at)])
    may_use_totals = not table.options.price_column and not is_gross
    if (is_unclear or is_unusable) and may_use_totals and (totals := _line_totals(table, layout)):
        return replace(layout, price_column=None, total_column=totals[0])
    if not is_unusable:
        return replace(layout, discount_column=at, is_discount_unclear=is_unclear)
    remark = f"Did not take off {layout.titles([at])}, which may be a rate or the whole order's."
    return replace(layout, remarks=(*layout.remarks, remark))


def _line_totals(table: Sample, layout: Layout) -> list[int]:
    """The columns such as Total that are the line's, as they vary within an order.

    An "Amount" of whole numbers may be a quantity instead.
    """

    def is_of_line(at: int) -> bool:
        is_whole = all(cell.lstrip("-").isdecimal() for cell in table.values(at))
        may_count = (
            "amount" in headers.roles_of(table.header[at]) and layout.quantity_column is None
        )
        orders = _by_order(table, layout, at).values()
        # A refund under the order's own number makes a few orders vary.
        varies = 10 * sum(len(set(cells)) > 1 for cells in orders) > len(orders)
        return varies and not (is_whole and may_count)

    return list(filter(is_of_line, _with_numbers(table, ["some_total"])))


def _by_order(table: Sample, layout: Layout, column: int) -> dict[tuple[str, ...], list[str]]:
    orders = defaultdict(list)
    for cell, *key in table.cells(column, *layout.basket_columns):
        if cell:
            orders[tuple(key)].append(cell)
    return orders


def _with_numbers(table: Sample, tiers: headers.Tiers) -> list[int]:
    columns = headers.having(table.header, tiers)
    return [at for at in columns if not all(map(math.isnan, _numbers(table, at)))]


def _cells(table: Sample, column: int) -> list[str]:
    return [row[column] if column < len(row) else "" for row in table.body]


def _numbers(table: Sample, column: int) -> list[float]:
    """A column's number in each row, or NaN."""
    mark = "," if table.separator == ";" else "."
    return [value_of(cell.replace("%", ""), mark) for cell in _cells(table, column)]
