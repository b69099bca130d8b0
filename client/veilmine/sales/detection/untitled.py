"""Columns of order lines whose titles are unknown, but whose cells show that they matter."""

import math
import re
from collections import defaultdict

from veilmine.sales import currencies, headers
from veilmine.sales.detection.sample import FEW_ROWS, Sample
from veilmine.sales.layout import MISSING, Layout
from veilmine.sales.options import ReadingChoice, UnclearError

_COUNT = re.compile(r"(-?(?:0|[1-9]\d{0,4}))(?:[.,]0+)?")
_WEIGHT = re.compile(r"(-?\d{1,5}(?:[.,]\d+)?)")
_FRACTION = re.compile(r"\d[.,]\d")
# A column with one of these roles that was not taken for it may still be the quantity.
_OPEN_ROLES = {"amount", "some_total", "time"}
_WORD = re.compile(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+(?![a-z])")
_MOST_COLUMNS = 200
# Most lines of any shop are for no more than two dozen of a thing.
_USUAL_QUANTITY = 24


def currency_columns(table: Sample, layout: Layout) -> list[int]:
    """The columns that hold currencies, as their cells or a word of their title say."""

    def holds_currencies(at: int) -> bool:
        kinds = [each for each in _kinds_in_title(table, at) if not each & {"code", "id", "name"}]
        if kinds and "currency" in kinds[-1]:
            return not any(map(_FRACTION.search, table.values(at)))
        cells = {cell for cell in table.values(at) if cell.lower() not in MISSING}
        return bool(cells) and all(map(currencies.is_currency, cells))

    return list(filter(holds_currencies, _without_role(table, layout)))


def ask_if_quantity(table: Sample, layout: Layout) -> None:
    """Ask about a column that looks like quantities, if it would change the money or the sales."""
    if layout.quantity_column is not None or layout.total_column is not None:
        return
    likely = [at for at in _without_role(table, layout) if _may_be_quantities(table, layout, at)]
    if likely:
        choices = [
            ReadingChoice(
                f"{table.shown(at)} is the quantity", {"quantity_column": table.names(at)[0]}
            )
            for at in likely
        ]
        raise UnclearError(
            f"{table.file.name} has no known title of quantities, but {table.shown(likely[0])} "
            "looks like them.",
            [*choices, ReadingChoice("there are none", {"layout": "lines"})],
        )


def _may_be_quantities(table: Sample, layout: Layout, column: int) -> bool:
    """Whether it has small whole numbers that belong to the line, and not to its item or order."""
    kinds = set().union(*_kinds_in_title(table, column))
    form = _WEIGHT if "weight" in kinds else _COUNT
    rows = table.cells(column, *layout.item_columns, *layout.basket_columns)
    lines = [
        (float(match[1].replace(",", ".")), item, tuple(order))
        for cell, item, *order in rows
        if (match := form.fullmatch(cell))
    ]
    counts = {count for count, _, _ in lines}
    usual = sum(0 < count <= _USUAL_QUANTITY for count, _, _ in lines)
    if 10 * len(lines) < 9 * len(table.values(column)) or 2 * usual <= len(rows):
        return False
    if layout.price_column is None and min(counts) >= 0:
        return False
    # Some lines are for one, or for one case.
    has_unit = "weight" in kinds or math.gcd(*map(int, counts)) in counts
    if "attribute" in kinds or {"line", "number"} <= kinds or not has_unit or len(counts - {0}) < 2:
        return False
    of_item, of_order = defaultdict(set), defaultdict(list)
    for count, item, order in lines:
        of_item[item].add(count)
        of_order[order].append(count)
    orders = of_order.values()
    # Such as a category's number, a table's, and the line's own place in its order.
    is_of_item = sum(map(len, of_item.values())) == len(of_item) <= len(lines) - FEW_ROWS
    is_of_order = sum(len(set(each)) for each in orders) == len(orders) < len(lines)
    is_place = all(sorted(set(each)) in (each, each[::-1]) for each in orders) and (
        2 * sum(min(each) == min(counts) for each in orders) > len(orders) < len(lines)
        or len(counts) == len(lines)
    )
    return not (is_of_item or is_of_order or is_place)


def _kinds_in_title(table: Sample, column: int) -> list[set[str]]:
    """The kinds of each word in a column's title."""
    return list(map(headers.kinds_of, _WORD.findall(table.header[column]) if table.header else []))


def _without_role(table: Sample, layout: Layout) -> list[int]:
    taken = {*layout.basket_columns, *layout.item_columns, layout.price_column}
    columns = range(min(len(table.first), _MOST_COLUMNS))
    return [
        at
        for at in columns
        if at not in taken
        and not (table.header and headers.roles_of(table.header[at]) - _OPEN_ROLES)
    ]
