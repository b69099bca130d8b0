"""Files with a basket in each row: plain lines, columns of items, lists, and one-hot tables."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from veilmine.io.limits import HEADER_DEPTH
from veilmine.io.names import column_key, column_position, columns_named, name_key, preview, quoted
from veilmine.io.text import Row, TextFile, filled
from veilmine.parameters import parameters
from veilmine.sales import headers, lists
from veilmine.sales.detection import id_columns, order_lines
from veilmine.sales.detection.lookalikes import ask_if_header, ask_unless_baskets
from veilmine.sales.detection.sample import (
    LINE_COMMENTS,
    MOST_HEADING_ROWS,
    TOTALS,
    Sample,
    columns_about_basket,
    has_header_row,
    has_only_lists,
    is_comment,
    is_filled,
    is_rectangular,
    one_hot_ids,
    share_of_numbers,
    skipping,
    starts_with_ids,
)
from veilmine.sales.headers import MARKS, YES, has_known_title
from veilmine.sales.layout import MISSING, Layout
from veilmine.sales.lists import COUNT_FIRST, COUNTED
from veilmine.sales.options import ReadingChoice, UnclearError

# What pandas, R and Excel call columns that have no names.
_PLACEHOLDER = re.compile(r"(|v|x|col|column|field|unnamed)(\d{1,5})")
_PADDING = {*MISSING, "na", "none", "-"}

# A heading needs one of each, for "Gift baskets", "Export lager" and "Weekly planner" are products.
_HEADING_NOUN = (
    r"sales|report|export(?:ed)?|orders|transactions|baskets|receipts|purchases|generated"
)
_HEADING_CLUE = re.compile(
    rf"\b(?:({_HEADING_NOUN})|data|dataset|(?:dai|week|month|quarter|year)ly|(?:19|20)\d\d)\b|:"
)
_HEADING_END = re.compile(r"\b(?:sales|report|orders|transactions|receipts|purchases)$")


def layout_of(sample: Sample) -> Layout:
    """The layout of a file with no header of order lines, unless the options name its columns."""
    table, remarks = _after_headings(_after_comments(sample))
    if not table.body:
        return table.layout("baskets")
    layout = _layout(table)
    if layout.kind != "lines" and layout.header:
        layout = _with_row_columns(table.under_header, layout)
    if layout.kind == "baskets" and not layout.list_mark:
        layout = _with_plain_names(table.at(layout.skipped_rows), layout)
    return replace(layout, remarks=(*remarks, *layout.remarks))


def lone_lists(file: TextFile) -> Layout | None:
    """The layout for lines such as `{tea,jam}` or `"2 x tea, 1 x jam"`, perhaps with a title."""
    # Without a tab, each line is read as one cell.
    rows = [row for _, row in itertools.islice(file.rows("\t", strict=False), HEADER_DEPTH)]
    has_heading = bool(rows) and has_known_title(rows[0])
    cells = filled(list(itertools.chain(*rows[has_heading:])))
    mark = lists.evident_mark(cells)
    # Other columns would stand before the first count, or outside the quotes.
    lines = filled(list(itertools.islice(file.lines(), HEADER_DEPTH)))
    is_alone = all(line.startswith('"') == line.endswith('"') for line in lines)
    is_alone &= mark != COUNTED or all(map(COUNT_FIRST.fullmatch, cells))
    if not mark or not is_alone or any(row[1:] for row in rows):
        return None
    return Layout("baskets", "\t", int(has_heading), list_mark=mark, has_counts=mark == COUNTED)


def _after_headings(table: Sample) -> tuple[Sample, list[str]]:
    """The table under any headings, and a remark on a line that may or may not be one."""
    options, rows = table.options, table.rows
    titles = options.named_titles
    for depth, row in enumerate(rows[:HEADER_DEPTH] if titles else ()):
        if all(columns_named(row, title) for title in titles):
            return table.at(depth), []
    if options.trusts_first_row or table.file.has_header or not table.body:
        return table, []
    widest = 0
    for depth, row in enumerate(rows[:HEADER_DEPTH][table.start :], table.start):
        if len(filled(row)) > widest and _heads_items(table.at(depth)):
            return table.at(depth), []
        if (cells := filled(row)) and not any(map(str.isalpha, "".join(cells))):
            break
        widest = max(widest, len(cells))
    first, below = filled(table.first), table.body[1:]
    if len(first) == 1 and headers.matching(first, headers.NEVER_A_PRODUCT):
        return table, []
    shown = quoted(f"{table.separator} ".join(first).replace("  ", " ")[:60])
    if length := _heading_rows(table):
        under = _after_comments(table.at(table.start + length))
        skip = parameters(skip_lines=table.file.lines_cut)
        remarks = [f"Took {shown} for a title. If it is a basket, add {skip}."]
        return under, remarks if under.start == table.start + length else []
    is_alone = first == filled(table.first[:1]) and any(len(filled(row)) > 1 for row in below)
    if is_alone and table.separator != " " and _is_lone_phrase(first, below, ","):
        skip = parameters(**skipping(table, 1))
        return table, [f"Took {shown} for a basket. If it is a title, add {skip}."]
    return table, []


def _heads_items(table: Sample) -> bool:
    return _is_one_hot(table) or _has_numbered_items(table) or _has_own_columns(table)


def _layout(table: Sample) -> Layout:
    options, file, headed = table.options, table.file, table.under_header
    if options.layout is None and file.list_columns:
        item = table.column(options.item_column) if options.item_column else _list_column(headed)
        if item in file.list_columns:
            return _lists_in_a_column(headed, item)
    ids = [column_position(table.first, name) for name in options.basket_column]
    is_one_hot = options.layout == "onehot" or (
        options.layout is None
        and not options.item_column
        and _is_one_hot(table, [at for at in ids if at is not None])
    )
    if options.layout == "lines" or (
        options.layout is None and options.named_columns and not is_one_hot
    ):
        wide = (at for at, row in enumerate(table.rows) if at >= table.start and filled(row[1:]))
        table = table.at(next(wide, table.start))
        return order_lines.layout_of(table.at(table.start, has_header_row(table)))
    given = tuple(map(table.column, options.basket_column))
    if is_one_hot:
        return headed.layout("onehot", basket_columns=given or one_hot_ids(headed))
    if options.item_column:
        is_headed = file.has_header or options.named_titles or has_known_title(table.first)
        return _lists_in_a_column(headed if is_headed else table, table.column(options.item_column))
    return _basket_per_line(table, given)


def _list_column(table: Sample) -> int:
    columns = list(table.file.list_columns)
    best = [at for at in headers.matching(table.header, headers.ITEM) if at in columns] or columns
    return order_lines.only_column(table, best, "item")


def _lists_in_a_column(table: Sample, item: int) -> Layout:
    cells, ids = table.values(item), tuple(map(table.column, table.options.basket_column))
    if not (mark := COUNTED if lists.are_counted(cells) else lists.evident_mark(cells)):
        lists.refuse_nested(table.file.name, cells)
        mark = "," if item in table.file.list_columns else lists.commonest_mark(cells) or " "
    layout = table.layout("baskets", basket_columns=ids, item_columns=(item,), list_mark=mark)
    if ids:
        return order_lines.with_optional_columns(table, replace(layout, kind="lines"))
    return replace(layout, has_counts=mark == COUNTED)


def _basket_per_line(table: Sample, ids: tuple[int, ...]) -> Layout:
    options, file, first, headed = table.options, table.file, table.first, table.under_header
    if _has_numbered_items(table):
        columns = tuple(headers.numbered_item_columns(first))
        return headed.layout("baskets", basket_columns=ids, item_columns=columns)
    # These headers are not kept, for a basket of the same items would be taken for their repeat.
    if not options.trusts_first_row and _has_own_columns(table):
        skipped = tuple(_beside_items(first))
        words = {cell for row in headed.body for cell in filled(row) if cell.lower() in _PADDING}
        return headed.layout(
            "baskets", header=[], basket_columns=skipped, padding=min(words, default=None)
        )
    if (index := _placeholder_index(table)) is not None:
        ids = ids or tuple(range(index))
        table = _after_comments(table.at(table.start + 1))
        layout = table.layout("baskets", basket_columns=ids, has_float_codes=True)
    else:
        is_lone = len(filled(first)) == 1 and (file.has_header or has_known_title(first))
        if is_lone or options.named_titles or (file.has_header and options.layout):
            table = headed
        layout = table.layout("baskets", basket_columns=ids)
    if options.layout is None and table.body and not ids:
        ask_unless_baskets(table, file.has_header and index is None and not table.has_header)
        if index is None and not (table.has_header or options.trusts_first_row):
            ask_if_header(table)
    rows = list(filter(None, map(filled, map(layout.item_cells, table.body))))
    mark = None if any(row[1:] for row in rows) else lists.evident_mark([row[0] for row in rows])
    mark = mark or ("," if has_only_lists(rows) else None)
    return replace(layout, list_mark=mark, has_counts=mark == COUNTED)


def _with_row_columns(table: Sample, layout: Layout) -> Layout:
    """The layout with the columns that void a row, or that join several."""
    voids = headers.having(table.header, headers.VOID)
    if layout.kind == "onehot":
        # Their yes and no look like those of an item.
        layout = replace(layout, basket_columns=tuple(sorted({*layout.basket_columns, *voids})))
    items = set(layout.item_cells(range(len(table.header))))
    statuses = [at for at in headers.having(table.header, headers.STATUS) if at not in items]
    layout = replace(layout, void_columns=tuple(at for at in voids if at not in items))
    return id_columns.with_row_keys(table, order_lines.with_statuses(table, layout, statuses))


def _with_plain_names(table: Sample, layout: Layout) -> Layout:
    """The layout with what is no part of a name: counts, and a word that pads rows."""
    whole = [row for row in table.body if len(row) > max(layout.item_columns, default=0)]
    rows = [filled(layout.item_cells(row)) for row in whole]
    is_orange = ".basket" in table.file.path.suffixes
    has_counts = lists.have_counts(set(itertools.chain(*rows)), is_orange)
    layout = replace(layout, has_counts=has_counts)
    for word in sorted({row[-1] for row in rows if len(row) > 2 and row[-1] == row[-2]}):
        is_last = all({*row[row.index(word) :]} == {word} for row in rows if word in row)
        if word.lower() in _PADDING and is_last and is_rectangular(whole):
            remark = f"Took {quoted(word)} for an empty cell, as it only fills up short rows."
            return replace(layout, padding=word, remarks=(*layout.remarks, remark))
    return layout


def _has_numbered_items(table: Sample) -> bool:
    """`Item 1,Item 2` is a header, unless the other rows show that items are called so."""
    numbered = map(headers.numbered_item_columns, table.body)
    is_possible = table.separator != " " and len(table.body) > 1
    return is_possible and bool(next(numbered)) and not any(numbered)


def _has_own_columns(table: Sample) -> bool:
    """Whether each item has a column with its name or nothing, perhaps beside ids."""
    first, rest = table.first, table.body[1:]
    if len(rest) < 3 or len(filled(first)) < 2 or table.separator == " ":
        return False
    others, titles, has_gap = _beside_items(first), [name_key(title) for title in first], False
    for row in rest:
        cells = [(at, cell.strip()) for at, cell in enumerate(row) if at not in others]
        named = [(at, cell) for at, cell in cells if cell and cell.lower() not in _PADDING]
        if len(row) > len(first) or any(name_key(cell) != titles[at] for at, cell in named):
            return False
        has_gap = has_gap or named != cells[: len(named)]
    return has_gap


def _beside_items(header: Row) -> list[int]:
    return [at for at, title in enumerate(header) if not title or headers.is_about_basket(title)]


def _placeholder_index(table: Sample) -> int | None:
    """If the first row only numbers the columns, as `0,1,2` does: how many are an index."""
    first, headed = table.first, table.under_header
    index = int(column_key(first[0]) in ("", "unnamed0") and len(first) > 1)
    # R heads its row names with an empty cell, whatever the other titles.
    if index and len(filled(first)) == 1 and starts_with_ids(headed.body):
        return index
    matches = [_PLACEHOLDER.fullmatch(column_key(cell)) for cell in filled(first[index:])]
    names = [(match[1], int(match[2])) for match in matches if match]
    if not names or len(names) < len(matches) or not headed.body:
        return None
    word, least = names[0]
    if least > 1 or names != [(word, least + step) for step in range(len(names))]:
        return None
    if table.file.has_header or index:
        return index
    columns = list(map(headed.values, range(len(names))))
    cells = set(itertools.chain(*columns))
    with_words = [bool(each) and share_of_numbers(each) < 0.5 for each in columns]
    if word:
        is_alike = any(_PLACEHOLDER.fullmatch(cell.lower()) for cell in cells if cell[0].isalpha())
        return None if is_alike or len(names) < 2 else 0
    if least or table.separator == " ":
        return 0 if all(with_words) and len(names) > 1 else None
    if any(with_words) or any(cell.endswith(".0") for cell in cells):
        return 0
    # pandas pads every row to the width of its header.
    if (
        len(names) > 1
        and not table.options.trusts_first_row
        and len(set(map(len, table.body))) == 1
    ):
        raise UnclearError(
            f"{table.file.name} starts with {preview(first)}.",
            [
                ReadingChoice("those number its columns", skipping(table, 1)),
                ReadingChoice("they are a basket", {"layout": "baskets"}),
                ReadingChoice("they are items over quantities", {"layout": "onehot"}),
            ],
        )
    return None


def _is_one_hot(table: Sample, ids: Sequence[int] = ()) -> bool:
    """Whether the cells are marks. Unless `ids` are given, column 1 may hold anything."""
    header, headed = table.first, table.under_header
    rows = [row for row in headed.body if row[0].strip().casefold() not in TOTALS]
    skipped = set(ids) or {0, *columns_about_basket(headed)}
    is_item = [at not in skipped for at in range(len(header))]
    cells = set().union(*(itertools.compress(row, is_item) for row in rows))
    marks = {cell.strip().casefold() for cell in cells}
    # "x", "y" and "n" are also what people call items in a small made-up file.
    is_clear = marks & {"", "0", "1", "false", "no"} or (len(rows) >= 4 and is_rectangular(rows))
    return (
        bool(marks & YES and is_clear)
        and marks <= MARKS
        and (is_rectangular([header, *rows]) or share_of_numbers(filled(header)) < 1)
        and not any(filled(row[len(header) :]) for row in rows)
        and not {cell.strip().casefold() for cell in itertools.compress(header, is_item)} <= MARKS
    )


def _after_comments(sample: Sample) -> Sample:
    """The table under empty rows, comments, and Excel's line that names the separator."""
    rows, start, is_spaced = sample.rows, sample.start, sample.separator == " "
    # Between spaces, these marks on their own are never items.
    marks = sample.comment_marks or LINE_COMMENTS * is_spaced
    while start < len(rows):
        if is_comment(rows[start], marks or LINE_COMMENTS) and (is_spaced or " " in rows[start][0]):
            marks = marks or LINE_COMMENTS
        elif not re.fullmatch(r"|sep=.?", "".join(filled(rows[start]))):
            break
        start += 1
    return replace(sample.at(start), comment_marks=marks)


def _heading_rows(sample: Sample) -> int:
    """How many rows are plainly no baskets: phrases above a gap, above numbers, or about sales."""
    rows = sample.rows[sample.start :]
    blocks = sum(has_text for has_text, _ in itertools.groupby(rows, is_filled))
    length = 0
    for depth, cells in enumerate(map(filled, rows[: MOST_HEADING_ROWS + 1])):
        below = [row for row in rows[depth + 1 :] if is_filled(row)]
        if not cells:
            # Where gaps are common, the first one means nothing.
            return depth if blocks <= 3 and len(below) >= 3 else length
        if len(below) < 2 or not _is_lone_phrase(cells, below, sample.separator):
            break
        clues = _HEADING_CLUE.findall(text := name_key(" ".join(cells)))
        over_numbers = not any(c.isalpha() for row in below for cell in row for c in cell)
        if over_numbers or _HEADING_END.search(text) or (len(clues) > 1 and any(clues)):
            length = depth + 1
    return length


def _is_lone_phrase(cells: Row, below: list[Row], separator: str) -> bool:
    """Whether the cells are one phrase, of which no part is an item further down."""
    # "Sales for March 3, 2024" is one phrase, although it has a comma.
    is_one = len(cells) == 1 or share_of_numbers(cells[1:]) == 1 or cells[0].endswith(":")
    is_header = len(cells) > 1 and all(len(filled(row)) == len(cells) for row in below)
    if not cells[0][0].isalpha() or is_header or not (is_one or separator == " "):
        return False
    items = set(map(name_key, set(itertools.chain(*below))))
    return not any(name_key(cell) in items for cell in cells if not share_of_numbers([cell]))
