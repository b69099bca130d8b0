"""Taking the purchases out of a file's rows, once its layout is known."""

import functools
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from veilmine.io.batches import Body, RowBatch
from veilmine.io.column import Column, Stack, looked_up
from veilmine.io.grouping import groups_of
from veilmine.io.names import column_names, name_key, quoted
from veilmine.io.numbers import parse_number
from veilmine.io.text import TextFile
from veilmine.sales import basket_ids, exclusions, lists
from veilmine.sales.exclusions import FOOTERS, NO_ITEM, is_label, unmarked, without_footers
from veilmine.sales.headers import NO, YES
from veilmine.sales.layout import Layout
from veilmine.sales.lists import counted_names, names_in_form
from veilmine.sales.options import ReadingChoice, UnclearError
from veilmine.sales.purchases import Detail, Purchases
from veilmine.sales.sold_lines import columns_needed, sold_lines
from veilmine_common.ragged import Ints, Mask


def collect(
    file: TextFile, layout: Layout, others: Mapping[Detail, int], is_one_of_several: bool
) -> Purchases:
    """All of a file's purchases, with their cells in the columns at the positions `others`."""
    if layout.kind == "lines":
        wanted = columns_needed(layout, others)
        table = _body_of_lines(file, layout, wanted).whole_columns(wanted)
        return sold_lines(file, layout, table, others, is_one_of_several)
    wanted = _detail_columns(layout, others)
    stacks, spellings = {at: Stack() for at in wanted}, Stack()
    baskets, left_out, row_count = [np.empty(0, dtype=np.int32)], Counter[str](), 0
    for batch in _rows(file, layout):
        found = _in_rows(file, layout, batch)
        baskets.append(found.baskets + row_count)
        spellings.add(found.spellings)
        left_out.update(found.left_out)
        row_count += len(batch)
        for at, stack in stacks.items():
            stack.add(batch.column(at))
    found = Purchases(np.concatenate(baskets), spellings.column(), left_out=left_out)
    del baskets
    return _cleaned(file, layout, found, {at: each.column() for at, each in stacks.items()}, others)


def collect_in_batches(
    file: TextFile, layout: Layout, others: Mapping[Detail, int]
) -> Iterator[Purchases]:
    """`collect` for a layout with independent rows. Each batch numbers its baskets."""
    if layout.kind == "lines":
        wanted = columns_needed(layout, others)
        for columns in _body_of_lines(file, layout, wanted).columns(wanted):
            yield sold_lines(file, layout, columns, others, is_open=True)
    else:
        for batch in _rows(file, layout):
            cells = {at: batch.column(at) for at in _detail_columns(layout, others)}
            yield _cleaned(file, layout, _in_rows(file, layout, batch), cells, others)


@functools.lru_cache(maxsize=4096)
def is_bought(cell: str) -> bool | None:
    """What a cell of a one-hot table says. None if it is neither a mark nor a number."""
    mark = name_key(cell)
    if mark in YES or mark in NO:
        return mark in YES
    if (number := parse_number(mark)) and not number.unit and not math.isnan(number.value()):
        return number.value() > 0
    return None


def without_counts(found: Purchases, form: re.Pattern[str]) -> Purchases:
    """The purchases with the counts taken out of their names.

    It is for a whole file, as only all its entries together show which numbers are counts.
    """
    both = filter(None, (found, found.refunds))
    names = {name for each in both for name in each.spellings.compacted().texts if name}
    counted = counted_names(names, form)
    counts = {name: float(match["count"].replace(",", ".")) for name, match in counted.items()}
    plain = {name: match["name"] if counts[name] > 0 else "" for name, match in counted.items()}

    def stripped(lines: Purchases) -> Purchases:
        codes, texts = lines.spellings.codes, lines.spellings.texts
        factors = np.array([abs(counts.get(text) or 1) for text in texts], dtype=np.float32)
        return replace(
            lines,
            spellings=Column(codes, [plain.get(text, text) for text in texts]),
            quantities=None if lines.quantities is None else lines.quantities * factors[codes],
            refunds=lines.refunds and stripped(lines.refunds),
        )

    kept = sorted(names_in_form(names, form).keys() - counted.keys())
    remarks = (
        f"Kept the number in names like {quoted(each)}, which have no other." for each in kept[:1]
    )
    return replace(stripped(found), remarks=(*found.remarks, *remarks))


def _body_of_lines(file: TextFile, layout: Layout, wanted: list[int]) -> Body:
    width = max(len(layout.header), max(wanted) + 1)
    return Body(file, layout.separator, layout.skipped_rows, layout.header, width)


def _rows(file: TextFile, layout: Layout) -> Iterator[RowBatch]:
    # Where a list of items runs on past the header, rows have no one width.
    is_table = layout.item_columns or layout.kind == "onehot"
    width = max(len(layout.header), max(layout.item_columns, default=0) + 1) if is_table else 0
    return Body(file, layout.separator, layout.skipped_rows, layout.header, width).rows()


def _detail_columns(layout: Layout, others: Mapping[Detail, int]) -> list[int]:
    return [*others.values(), *layout.void_columns, *layout.status_columns, *layout.key_columns]


def _cleaned(
    file: TextFile,
    layout: Layout,
    found: Purchases,
    cells: dict[int, Column],
    others: Mapping[Detail, int],
) -> Purchases:
    """The rows' purchases with their other cells, less voided rows, comments and footers."""
    found = replace(found, others={key: cells[at].at(found.baskets) for key, at in others.items()})
    if _detail_columns(layout, {}):
        found = _joined_rows(found, layout, cells)
    is_typed = layout.kind == "baskets" and not file.has_header and not found.ids
    return without_footers(found, layout) if is_typed else found


def _in_rows(file: TextFile, layout: Layout, batch: RowBatch) -> Purchases:
    """The purchases in a batch of rows, with each row's number for its basket."""
    is_one_hot = layout.kind == "onehot"
    if not (is_one_hot or layout.item_columns or layout.basket_columns or layout.list_mark):
        return Purchases.of_lists(batch.lengths, batch.cells)
    has_label = 0 not in layout.item_cells(range(max(layout.item_columns, default=0) + 1))
    is_footer = np.zeros(len(batch), dtype=np.bool_)
    for position in {0, *layout.basket_columns} if is_one_hot else [0] * has_label:
        is_footer |= batch.column(position).where(is_label)
    baskets, spellings = (
        _marked(file, layout, batch, is_footer) if is_one_hot else _listed(layout, batch, is_footer)
    )
    is_empty = ~is_footer
    is_empty[baskets[spellings.where(str.strip)]] = False
    left_out = {
        "of totals" if is_one_hot else FOOTERS: int(is_footer.sum()),
        NO_ITEM: int((is_empty & batch.have_text()).sum()) if is_empty.any() else 0,
    }
    return Purchases(baskets.astype(np.int32), spellings, left_out=Counter(left_out))


def _listed(layout: Layout, batch: RowBatch, is_footer: Mask) -> tuple[Ints, Column]:
    """The row and the text of each name in the item columns."""
    is_item = np.zeros(max(int(batch.lengths.max(initial=0)), *layout.item_columns, 0) + 1, bool)
    is_item[layout.item_cells(range(len(is_item)))] = True
    baskets, positions = batch.places(np.arange(len(batch.cells)))
    is_wanted = is_item[positions] & ~is_footer[baskets]
    baskets, spellings = baskets[is_wanted], batch.cells.at(is_wanted).compacted()
    if not layout.list_mark:
        return baskets, spellings
    cells, spellings = lists.spread(spellings, layout.list_mark)
    return baskets[cells], spellings


def _marked(
    file: TextFile, layout: Layout, batch: RowBatch, is_footer: Mask
) -> tuple[Ints, Column]:
    """The row and the title of each one-hot cell that says yes."""
    header, texts = layout.header, batch.cells.texts
    is_item = np.array([bool(title.strip()) for title in header] + [False])
    is_item[list(layout.basket_columns)] = False
    # Nearly every cell says no, so only the others are placed.
    says_no = np.array([len(text) < 12 and name_key(text) in NO for text in texts], dtype=np.bool_)
    cells = np.flatnonzero(looked_up(~says_no, batch.cells.codes))
    baskets, positions = batch.places(cells)
    is_wanted = is_item.take(positions, mode="clip") & ~is_footer[baskets]
    baskets, positions = baskets[is_wanted], positions[is_wanted]
    marks = batch.cells.at(cells[is_wanted]).compacted()
    if (is_unusual := marks.where(lambda cell: is_bought(cell) is None)).any():
        first = int(is_unusual.argmax())
        others = {*layout.basket_columns, *positions[is_unusual].tolist()}
        answer = {"layout": "onehot", "basket_column": column_names(header, sorted(others))}
        raise UnclearError(
            f"Line {batch.lines[baskets[first]]} of {file.name} has "
            f"{marks.texts[marks.codes[first]][:40]!r} where a one-hot table has 0 or 1. "
            "Correct it.",
            [ReadingChoice("its column is no item", answer)],
        )
    is_sale = marks.where(is_bought)
    return baskets[is_sale], Column(positions[is_sale].astype(np.int32), header).compacted()


def _joined_rows(found: Purchases, layout: Layout, columns: dict[int, Column]) -> Purchases:
    """The purchases of the rows that were sold, with the rows of one id as one basket."""
    row_count = len(next(iter(columns.values())))
    is_sold = unmarked(exclusions.marked(layout, columns), row_count, found.left_out)
    found = found.at(is_sold[found.baskets])
    if not layout.key_columns:
        return replace(found, baskets=(is_sold.cumsum(dtype=np.int32) - 1)[found.baskets])
    keys = [basket_ids.merged(columns[at]).at(found.baskets) for at in layout.key_columns]
    has_id = ~basket_ids.are_missing(keys[0])
    found.left_out[basket_ids.NO_ID] += len(np.unique(found.baskets[~has_id]))
    return replace(found, baskets=groups_of([key.codes for key in keys]), ids=keys).at(has_id)
