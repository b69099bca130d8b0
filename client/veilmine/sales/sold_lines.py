"""The purchases among order lines: all but the refunds, the voids and the incomplete lines."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from veilmine.io.batches import ColumnBatch
from veilmine.io.blocks import selected
from veilmine.io.column import Column, looked_up
from veilmine.io.grouping import groups_of, run_starts
from veilmine.io.names import column_key, name_key, quoted, tidy
from veilmine.io.text import TextFile
from veilmine.phrasing import counted
from veilmine.sales import basket_ids, exclusions, lists, refunds
from veilmine.sales.exclusions import leave_out, unmarked
from veilmine.sales.layout import Layout
from veilmine.sales.lists import COUNTED
from veilmine.sales.money import (
    PARTS_OF_A_UNIT,
    Discount,
    Money,
    NumberColumn,
    line_amounts,
    number_columns,
    whole_parts,
)
from veilmine.sales.purchases import Detail, Purchases, Quantities
from veilmine_common.errors import InputError
from veilmine_common.ragged import Floats, Ints, Mask, pair_keys, tally

_ByPosition = dict[int, Column]

# "Total" alone is also a brand.
_SUM_OF_LINES = re.compile(r"(?i)\s*(?:sub|grand|order)[ -]?total[:\s]*")
_WHOLE = re.compile(r"\s*-?\d+(?:\.0)?\s*")
_LEAST_MONEY = 0.001
# Square's name for the variation of an item that has no others.
_ONLY_VARIATION = {"", "regular", "regular price"}


def columns_needed(layout: Layout, others: Mapping[Detail, int]) -> list[int]:
    """The positions of all the columns that `sold_lines` reads."""
    optional = (
        layout.quantity_column,
        layout.price_column,
        layout.total_column,
        layout.discount_column,
        layout.order_status_column,
        layout.cancelled_column,
        layout.variation_column,
    )
    wanted = [*layout.item_columns, *layout.basket_columns, *layout.scope_columns]
    wanted += others.values()
    wanted += [*layout.void_columns, *layout.status_columns, *layout.returned_columns]
    wanted += layout.currency_columns
    return list(dict.fromkeys([*wanted, *(at for at in optional if at is not None)]))


def sold_lines(
    file: TextFile,
    layout: Layout,
    table: ColumnBatch,
    others: Mapping[Detail, int],
    is_open: bool,
) -> Purchases:
    """The purchases in a table of order lines, with their money and unsettled refunds.

    It empties `table`, so that each column is freed as soon as it can be. If the table `is_open`,
    other batches or files may hold the refunds of its sales, or the reverse.
    """
    columns = table.cells
    if (is_header := _repeated_headers(file, layout, columns)).any():
        _keep(columns, ~is_header)
    keys = [basket_ids.id_part(layout, at, columns[at]) for at in layout.basket_columns]
    if layout.fill_down:
        keys = list(map(basket_ids.filled_down, keys))
    names, counts = columns[layout.item_columns[0]], _optional(columns, layout.quantity_column)
    if layout.list_mark:
        rows, names = lists.spread(names, layout.list_mark)
        _keep(columns, rows)
        keys, counts = [column.at(rows) for column in keys], counts and counts.at(rows)
        if layout.list_mark == COUNTED:
            counts, names = lists.counts_and_names(names)
    numbers = _numbers(layout, columns, counts)

    left_out: Counter[str] = Counter({exclusions.NO_ITEM: -table.blank_rows})
    is_sale = unmarked(_reasons_for_no_line(layout, keys, names), len(names), left_out)
    incomplete = np.flatnonzero(~is_sale)
    layout, shares, on_returns = _with_returns(layout, columns, numbers)
    marks = list(_marks(layout, columns, keys, names))
    if shares is not None:
        marks.append((exclusions.VOID, shares <= 0))
    leave_out(itertools.chain(_no_sale(numbers), marks), is_sale, left_out)
    if layout.variation_column is not None:
        names = _with_variations(names, columns[layout.variation_column])
    for column in keys:
        basket_ids.refuse_rounded(file.name, column)
    baskets = groups_of([column.codes for column in keys])
    lines = Purchases(baskets, names, left_out=left_out, ids=keys * is_open)
    for detail, at in others.items():
        lines.others[detail] = (
            _filled_within_orders(columns[at], baskets) if detail.is_of_basket else columns[at]
        )
    currency_columns = [columns[at] for at in layout.currency_columns]
    # Each of these is as long as the file, so none is held longer than it is needed.
    _only(columns, [*layout.scope_columns, *layout.status_columns])
    del baskets, names, counts, keys, column

    is_sale[reversals := _reversals(numbers, lines, is_sale)] = False
    left_out["that take back their sale's money"] += len(reversals)
    unsold = np.setdiff1d(np.flatnonzero(~is_sale), incomplete, assume_unique=True)
    has_sale = _check_scopes(file, layout, columns, lines.baskets, is_sale)
    unsold = unsold if is_open else unsold[has_sale[lines.baskets[unsold]]]
    returned = _refunds(layout, columns, numbers, marks, lines, unsold, reversals, is_open)
    columns.clear()
    baskets, names, cells, keys = lines.baskets, lines.spellings, lines.others, lines.ids
    del marks, lines
    # Unlike `Purchases.at`, this never holds all the columns twice.
    names = names.at(is_sale)
    keys = [each.at(is_sale) for each in keys]
    baskets = keys[0].codes if len(keys) == 1 else selected(baskets, is_sale)
    cells = {detail: each.at(is_sale) for detail, each in cells.items()}
    lines = Purchases(baskets, names, cells, left_out, keys)
    numbers = _at(numbers, is_sale)
    if is_open or returned:
        lines = replace(lines, quantities=_quantities(numbers, len(lines)), refunds=returned)
    currency_columns = [each.at(is_sale) for each in currency_columns]
    amounts, currencies, remarks = _money(layout, numbers, currency_columns)
    if amounts is not None and shares is not None:
        amounts = whole_parts(amounts * shares[is_sale])
    return replace(lines, amounts=amounts, currencies=currencies, remarks=on_returns + remarks)


def _refunds(
    layout: Layout,
    columns: _ByPosition,
    numbers: dict[str, NumberColumn],
    marks: list[tuple[str, Mask]],
    lines: Purchases,
    unsold: Ints,
    reversals: Ints,
    is_open: bool,
) -> Purchases:
    """Those of the unsold lines that may undo a sale."""
    gives_back = np.isin(unsold, reversals)
    if signed := _signed(numbers):
        gives_back |= signed[1].at(unsold) < 0
    for position in layout.status_columns:
        gives_back |= columns[position].at(unsold).where(exclusions.gives_back)
    quantities, is_refund = _quantities(_at(numbers, unsold), len(unsold)), gives_back.copy()
    for why, marked in reversed(marks):
        if is_open and why != exclusions.CHARGES:
            code = refunds.VOIDED if why == exclusions.VOID else refunds.CANCELLED
            quantities[marked[unsold] & ~gives_back] = code
            is_refund |= marked[unsold]
    rows, quantities = unsold[is_refund], quantities[is_refund]
    unsigned = {role: each._replace(of_text=abs(each.of_text)) for role, each in numbers.items()}
    repaid = _money(layout, _at(unsigned, rows), []).amounts
    amounts = None if repaid is None else repaid * np.isfinite(quantities)
    return replace(replace(lines, others={}).at(rows), quantities=quantities, amounts=amounts)


def _reversals(numbers: dict[str, NumberColumn], lines: Purchases, is_sale: Mask) -> Ints:
    """Refunds with a quantity above zero: an order has the same item at a price and its negative.

    Any other negative price, such as a coupon's, only lowers the money.
    """
    money, quantity = numbers.get("total") or numbers.get("price"), numbers.get("quantity")
    if not (money and quantity and (money.of_text < 0).any()):
        return np.empty(0, dtype=np.int64)
    has_credit = np.zeros(int(lines.baskets.max(initial=-1)) + 1, dtype=np.bool_)
    has_credit[lines.baskets[looked_up(money.of_text < 0, money.cells.codes)]] = True
    near = np.flatnonzero(looked_up(has_credit, lines.baskets))
    near = near[is_sale[near]]
    prices = money.at(near) / (quantity.at(near) if "total" in numbers else 1)
    _, sizes = np.unique(abs(prices).round(2), return_inverse=True)
    alike = groups_of([lines.baskets[near], lines.spellings.codes[near], sizes])
    return near[(prices < 0) & np.isin(alike, alike[prices > 0])]


def _with_returns(
    layout: Layout, columns: _ByPosition, numbers: dict[str, NumberColumn]
) -> tuple[Layout, Floats | None, tuple[str, ...]]:
    """The share of each line that was kept, where columns say how much came back.

    A column such as Returned may hold a yes or no, a quantity or money, and its cells tell which.
    The layout comes back with only the first kind as its void columns.
    """
    odd = {at: columns[at].where(exclusions.is_no_tick) for at in layout.void_columns}
    unclear = {at: is_odd for at, is_odd in odd.items() if is_odd.any()}
    if not (layout.returned_columns or unclear):
        return layout, None, ()
    every = slice(None)
    bought = np.nan_to_num(numbers["quantity"].at(every), nan=1) if "quantity" in numbers else 1.0

    def sizes_in(position: int) -> Floats:
        return np.nan_to_num(
            abs(number_columns([columns[position]], layout.separator)[0].at(every))
        )

    returned = sum(
        map(sizes_in, layout.returned_columns), np.zeros(len(columns[layout.item_columns[0]]))
    )
    ticks, remarks = list(layout.void_columns), []
    paid = _money(layout, numbers, []).amounts if unclear else None
    for at, is_odd in unclear.items():
        sizes, cells = sizes_in(at), columns[at]
        is_whole, some = cells.where(_WHOLE.fullmatch), (sizes > 0) | is_odd
        # Codes such as 1 and 2 fill every line, and money may be the whole order's.
        if is_whole[some].all() and (sizes <= np.abs(bought)).all() and not some.all():
            returned = np.maximum(returned, sizes)
        elif paid is not None and np.array_equal(
            np.rint(sizes * PARTS_OF_A_UNIT)[some], paid[some]
        ):
            returned = np.maximum(returned, some * bought)
        else:
            remarks.append(
                f"Kept {counted(int(is_odd.sum()), 'line')} whose {layout.titles([at])} is no yes, "
                f"quantity or line's money, such as {quoted(cells.at(is_odd).cells()[0][:40])}."
            )
            continue
        ticks.remove(at)
    shares = 1 - returned / np.maximum(bought, 1e-9)
    return replace(layout, void_columns=tuple(ticks)), shares, tuple(remarks)


def _at(numbers: dict[str, NumberColumn], lines: Ints | Mask) -> dict[str, NumberColumn]:
    return {role: each._replace(cells=each.cells.at(lines)) for role, each in numbers.items()}


def _money(
    layout: Layout, numbers: dict[str, NumberColumn], currency_columns: list[Column]
) -> Money:
    if not (price := numbers.get("total") or numbers.get("price")):
        return Money(None, frozenset(), ())
    discount = None
    if values := numbers.get("discount"):
        title = layout.titles([layout.discount_column])
        discount = Discount(values, title, layout.is_discount_unclear)
    quantity = None if "total" in numbers else numbers.get("quantity")
    return line_amounts(price, quantity, discount, currency_columns)


def _numbers(
    layout: Layout, columns: _ByPosition, counts: Column | None
) -> dict[str, NumberColumn]:
    """The columns of numbers, by their roles. A blank quantity is 1."""
    cells = {
        "quantity": None if counts is None else counts.mapped(lambda text: text.strip() or "1"),
        "total": _optional(columns, layout.total_column),
        "price": _optional(columns, layout.price_column),
        "discount": _optional(columns, layout.discount_column),
    }
    present = {role: column for role, column in cells.items() if column is not None}
    return dict(zip(present, number_columns(list(present.values()), layout.separator), strict=True))


def _signed(numbers: dict[str, NumberColumn]) -> tuple[str, NumberColumn] | None:
    """The column whose sign tells a refund from a sale."""
    roles = (role for role in ("quantity", "total", "price") if role in numbers)
    return next(((role, numbers[role]) for role in roles), None)


def _no_sale(numbers: dict[str, NumberColumn]) -> Iterator[tuple[str, Mask]]:
    if signed := _signed(numbers):
        role, values = signed
        if role == "quantity":
            yield (
                "with a quantity of zero or less",
                looked_up(values.of_text <= 0, values.cells.codes),
            )
        else:
            yield f"with a negative {role}", looked_up(values.of_text < 0, values.cells.codes)


def _quantities(numbers: dict[str, NumberColumn], count: int) -> Quantities:
    """Each line's quantity, without a sign. Money stands in for it where there is none.

    That way a coupon cancels no whole sale.
    """
    if not (signed := _signed(numbers)):
        return np.ones(count, dtype=np.float32)
    role, values = signed
    of_text = np.nan_to_num(abs(values.of_text), nan=1).astype(np.float32)
    if role != "quantity":
        # A free item can be returned too.
        of_text[of_text == 0] = _LEAST_MONEY
    return looked_up(of_text, values.cells.codes)


def _reasons_for_no_line(
    layout: Layout, keys: list[Column], names: Column
) -> Iterator[tuple[str, Mask]]:
    yield exclusions.NO_ITEM, names.where(lambda text: not layout.item_name(text))
    for column in keys:
        yield basket_ids.NO_ID, basket_ids.are_missing(column)
    yield "of totals", exclusions.labels_among(keys[0])
    if (layout.price_column, layout.total_column) != (None, None):
        yield "of totals", names.where(_SUM_OF_LINES.fullmatch)


def _marks(
    layout: Layout, columns: _ByPosition, keys: list[Column], names: Column
) -> Iterator[tuple[str, Mask]]:
    """The lines that a status or a mark shows to be no sale, for each reason."""
    yield from exclusions.marked(layout, columns)
    if suffix := layout.void_suffix:
        yield exclusions.VOID, names.where(lambda text: name_key(text).endswith(suffix))
    if status := _optional(columns, layout.order_status_column):
        yield from (
            (why, _whole_orders(lines, keys)) for why, lines in exclusions.by_status(status)
        )
    if times := _optional(columns, layout.cancelled_column):
        yield exclusions.CANCELLED, _whole_orders(times.where(str.strip), keys)


def _repeated_headers(file: TextFile, layout: Layout, columns: _ByPosition) -> Mask:
    """Which lines are headers of pasted exports, whose titles may be spelled otherwise."""
    titles = {at: column_key(title) for at, title in enumerate(layout.header)}
    known, item = set(titles.values()) - {""}, layout.item_columns[0]
    is_header = columns[item].where(lambda text: column_key(text) in known)
    for row in np.flatnonzero(is_header).tolist():
        cells = {at: columns[at].texts[columns[at].codes[row]] for at in columns}
        keys = {at: column_key(cell) for at, cell in cells.items()}
        is_header[row] = keys[layout.basket_columns[0]] in known
        if is_header[row] and any(key != titles.get(at) for at, key in keys.items()):
            raise InputError(
                f"{file.name} has a second header further down, with other columns. "
                "Give each export as a file of its own."
            )
    return is_header


def _whole_orders(lines: Mask, keys: list[Column]) -> Mask:
    orders = groups_of([column.codes for column in keys])
    return np.isin(orders, orders[lines])


def _filled_within_orders(cells: Column, orders: Ints) -> Column:
    """The column with blanks filled from their order, whose only filled line may be no sale."""
    if (is_filled := cells.where(str.strip)).all():
        return cells
    of_order = np.zeros(int(orders.max()) + 1, dtype=cells.codes.dtype)
    for lines in (~is_filled, is_filled):
        of_order[orders[lines]] = cells.codes[lines]
    return Column(np.where(is_filled, cells.codes, looked_up(of_order, orders)), cells.texts)


def _with_variations(names: Column, variations: Column) -> Column:
    pairs, codes = np.unique(pair_keys(names.codes, variations.codes), return_inverse=True)
    parts = (
        (names.texts[pair >> 32], variations.texts[pair & 0xFFFFFFFF]) for pair in pairs.tolist()
    )
    texts = [
        name if name_key(kind) in _ONLY_VARIATION else f"{name} ({tidy(kind)})"
        for name, kind in parts
    ]
    return Column(codes.astype(np.int32), texts)


def _check_scopes(
    file: TextFile, layout: Layout, columns: _ByPosition, baskets: Ints, is_sale: Mask
) -> Mask:
    """Refuses ids that start again on another day or in another shop. Returns those with a sale."""
    # The lines of an order nearly always follow each other, so few start a run.
    starts = run_starts([baskets, is_sale, *(columns[at].codes for at in layout.scope_columns)])
    starts = starts[is_sale[starts]]
    owners = baskets[starts]
    runs = tally(owners, int(baskets.max(initial=-1)) + 1)
    has_several = (runs > 1)[owners]
    for position in layout.scope_columns:
        cells = columns[position].at(starts)
        days = basket_ids.days_of(cells.at(has_several).compacted())
        split = basket_ids.count_split(owners[has_several], days.codes, days.where(bool))
        basket_ids.refuse_if_many(file.name, layout, position, split, int(np.count_nonzero(runs)))
    return runs > 0


def _optional(columns: _ByPosition, position: int | None) -> Column | None:
    return None if position is None else columns[position]


def _keep(columns: _ByPosition, rows: Ints | Mask) -> None:
    for position, column in columns.items():
        columns[position] = column.at(rows)


def _only(columns: _ByPosition, positions: list[int]) -> None:
    for position in columns.keys() - positions:
        del columns[position]
