"""A basket in each row: the other columns say which rows count, and which belong together."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from veilmine.io.column import Column, groups_of
from veilmine.io.header import column_position
from veilmine.io.text import Row
from veilmine.sales import headers, ids, voids
from veilmine.sales.layout import Hints, Layout
from veilmine.sales.purchases import Purchases, unmarked


def with_row_details(layout: Layout, body: list[Row], hints: Hints) -> Layout:
    header = layout.header
    void_columns = tuple(headers.matching(header, headers.VOID))
    if layout.kind == "onehot":
        # Its yes and no look like those of an item.
        skipped = tuple(sorted({*layout.basket_columns, *void_columns}))
        layout = replace(layout, basket_columns=skipped)
    items = set(layout.item_cells(range(len(header))))
    others = [at for at in range(len(header)) if at not in items]
    whole_rows = [row for row in body if len(row) > max(others, default=0)]
    return replace(
        layout,
        void_columns=tuple(at for at in void_columns if at in others),
        status_columns=tuple(at for at in headers.matching(header, headers.STATUS) if at in others),
        key_columns=key_columns(header, others, lambda at: [row[at] for row in whole_rows], hints),
    )


def key_columns(
    header: Row, others: Sequence[int], first_cells: Callable[[int], list[str]], hints: Hints
) -> tuple[int, ...]:
    """The columns that identify a basket, if the first rows show that it may have several."""

    def titled(tiers: headers.Tiers, columns: Sequence[int | None]) -> list[int]:
        return [at for at in columns if at is not None and headers.matching([header[at]], tiers)]

    def keys(columns: list[int]) -> list[tuple[str, ...]]:
        return [tuple(map(ids.id_key, row)) for row in zip(*map(first_cells, columns), strict=True)]

    given = [column_position(header, name) for name in hints.basket_columns]
    customers, dates = titled(headers.CUSTOMER, given), titled(headers.DATE, given)
    if numbers := titled(headers.BASKET, others):
        columns = [*numbers, *titled(headers.SCOPE, others)]
        found = [key for key in keys(columns) if key[0]]
        # Only runs count: an id that comes again further down may have started again.
        has_runs = len({one == other for one, other in itertools.pairwise(found)}) == 2
        are_ids = 0 < len(set(found)) == sum(map(any, keys(list(others))))
        return tuple(columns) if has_runs or (hints.is_one_of_several and are_ids) else ()
    found = [key for key in keys(customers + dates) if all(key)]
    return (*customers, *dates) if customers and dates and len(set(found)) < len(found) else ()


def settled(found: Purchases, layout: Layout, columns: dict[int, Column]) -> Purchases:
    """From a basket for each row, to the sold rows with those of one id joined."""
    row_count = len(next(iter(columns.values())))
    is_sold = unmarked(voids.marked(layout, columns), row_count, found.left_out)
    found = found.at(is_sold[found.baskets])
    if not layout.key_columns:
        return replace(found, baskets=(is_sold.cumsum(dtype=np.int32) - 1)[found.baskets])
    keys = [ids.merged(columns[at]).at(found.baskets) for at in layout.key_columns]
    has_id = ~ids.are_missing(keys[0])
    found.left_out[ids.NO_ID] += len(np.unique(found.baskets[~has_id]))
    return replace(found, baskets=groups_of([key.codes for key in keys]), ids=keys).at(has_id)
