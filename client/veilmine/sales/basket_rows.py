"""Files with a basket in each row: plain lines, columns of items, lists, and one-hot tables."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from veilmine.io import dates
from veilmine.io.names import (
    HEADER_DEPTH,
    column_key,
    column_position,
    columns_named,
    name_key,
    preview,
    quoted,
    split_names,
)
from veilmine.io.text import Row, TextFile, filled
from veilmine.sales import basket_ids, headers, lists, order_lines, sniffing
from veilmine.sales.layout import (
    COUNT_FIRST,
    COUNTED,
    MISSING,
    NO,
    TOTALS,
    YES,
    Choice,
    Layout,
    UnclearError,
)
from veilmine.sales.sniffing import Sample, is_rectangular, share_of_numbers

# What pandas, R and Excel call columns that have no names.
_PLACEHOLDER = re.compile(r"(|v|x|col|column|field|unnamed)(\d{1,5})")
_NUMBERED_LABEL = re.compile(r"(\D{0,12})(\d{1,18}):?")
_DECORATION = re.compile(r"\w{0,12} ?\d+[:.)] |T\d+ [^,]*,|[-*\u2022] |[\[{].*[\]}],?\s*$")
_ALIGNED_PHRASES = re.compile(r"(?!#)(?=.*\S {2,}\S).*[^\W\d] [^\W\d]")
_QUANTITY = re.compile(r"-?\d{1,4}(?:[.,]\d+)?(?:e[-+]?\d\d?)?")
_DIGIT = re.compile(r"\d")
_MARKS = YES | NO
_PADDING = {*MISSING, "na", "none", "-"}
# Fewer rows than this can look like anything by chance.
_FEW_ROWS = 5


def layout_of(sample: Sample) -> Layout:
    table, remarks = _after_preamble(sniffing.after_comments(sample))
    if not table.body:
        return table.layout("baskets")
    layout = _layout(table)
    if layout.kind != "lines" and layout.header:
        layout = _with_row_columns(table.under_header, layout)
    if layout.kind == "baskets" and not layout.list_mark:
        layout = _with_plain_names(table.at(layout.skipped_rows), layout)
    return replace(layout, remarks=(*remarks, *layout.remarks))


def lone_lists(file: TextFile) -> Layout | None:
    """Lines such as `{tea,jam}` or `"2 x tea, 1 x jam"`, perhaps under a heading."""
    # Without a tab, each line is read as one cell.
    rows = [row for _, row in itertools.islice(file.rows("\t", strict=False), HEADER_DEPTH)]
    has_heading = bool(rows) and _has_known_title(rows[0])
    cells = filled(list(itertools.chain(*rows[has_heading:])))
    mark = lists.evident_mark(cells)
    # Other columns would stand before the first count, or outside the quotes.
    lines = filled(list(itertools.islice(file.lines(), HEADER_DEPTH)))
    is_alone = all(line.startswith('"') == line.endswith('"') for line in lines)
    is_alone &= mark != COUNTED or all(map(COUNT_FIRST.fullmatch, cells))
    if not mark or not is_alone or any(row[1:] for row in rows):
        return None
    return Layout("baskets", "\t", int(has_heading), list_mark=mark, has_counts=mark == COUNTED)


def _after_preamble(table: Sample) -> tuple[Sample, list[str]]:
    hints, rows = table.hints, table.rows
    titles = [name for name in hints.columns if not name.isdecimal()]
    for depth, row in enumerate(rows[:HEADER_DEPTH] if titles else ()):
        if all(columns_named(row, title) for title in titles):
            return table.at(depth), []
    if hints.trusts_first_row or table.file.has_header or not table.body:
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
    if length := sniffing.title_rows(table):
        under = sniffing.after_comments(table.at(table.start + length))
        skip = f"--skip-lines {table.file.lines_cut}"
        remarks = [f"Took {shown} for a title. If it is a basket, add {skip}."]
        return under, remarks if under.start == table.start + length else []
    is_alone = first == filled(table.first[:1]) and any(len(filled(row)) > 1 for row in below)
    if is_alone and table.separator != " " and sniffing.is_lone_phrase(first, below, ","):
        skip = f"--skip-lines {table.file.lines_cut + table.start + 1}"
        return table, [f"Took {shown} for a basket. If it is a title, add {skip}."]
    return table, []


def _heads_items(table: Sample) -> bool:
    return _is_one_hot(table) or _has_numbered_items(table) or _has_own_columns(table)


def _layout(table: Sample) -> Layout:
    hints, file, headed = table.hints, table.file, table.under_header
    if hints.layout is None and file.list_columns:
        item = table.column(hints.item_column) if hints.item_column else _list_column(headed)
        if item in file.list_columns:
            return _lists_in_a_column(headed, item)
    ids = [column_position(table.first, name) for name in hints.basket_columns]
    is_one_hot = hints.layout == "onehot" or (
        hints.layout is None
        and not hints.item_column
        and _is_one_hot(table, [at for at in ids if at is not None])
    )
    if hints.layout == "lines" or (hints.layout is None and hints.columns and not is_one_hot):
        wide = (at for at, row in enumerate(table.rows) if at >= table.start and filled(row[1:]))
        table = table.at(next(wide, table.start))
        return order_lines.layout_of(table.at(table.start, _has_header(table)))
    given = tuple(map(table.column, hints.basket_columns))
    if is_one_hot:
        return headed.layout("onehot", basket_columns=given or _one_hot_ids(headed))
    if hints.item_column:
        is_headed = file.has_header or _is_named(table) or _has_known_title(table.first)
        return _lists_in_a_column(headed if is_headed else table, table.column(hints.item_column))
    return _basket_per_line(table, given)


def _list_column(table: Sample) -> int:
    columns = list(table.file.list_columns)
    best = [at for at in headers.matching(table.header, headers.ITEM) if at in columns] or columns
    return order_lines.only(table, best, "item")


def _lists_in_a_column(table: Sample, item: int) -> Layout:
    cells, ids = table.values(item), tuple(map(table.column, table.hints.basket_columns))
    if not (mark := COUNTED if lists.are_counted(cells) else lists.evident_mark(cells)):
        lists.refuse_nested(table.file.name, cells)
        mark = "," if item in table.file.list_columns else lists.commonest_mark(cells) or " "
    layout = table.layout("baskets", basket_columns=ids, item_columns=(item,), list_mark=mark)
    if ids:
        return order_lines.with_optional_columns(table, replace(layout, kind="lines"))
    return replace(layout, has_counts=mark == COUNTED)


def _basket_per_line(table: Sample, ids: tuple[int, ...]) -> Layout:
    hints, file, first, headed = table.hints, table.file, table.first, table.under_header
    if _has_numbered_items(table):
        columns = tuple(headers.numbered_item_columns(first))
        return headed.layout("baskets", basket_columns=ids, item_columns=columns)
    # These headers are not kept, for a basket of the same items would be taken for their repeat.
    if not hints.trusts_first_row and _has_own_columns(table):
        skipped = tuple(_beside_items(first))
        words = {cell for row in headed.body for cell in filled(row) if cell.lower() in _PADDING}
        return headed.layout(
            "baskets", header=[], basket_columns=skipped, padding=min(words, default=None)
        )
    if (index := _placeholder_index(table)) is not None:
        ids = ids or tuple(range(index))
        table = sniffing.after_comments(table.at(table.start + 1))
        layout = table.layout("baskets", basket_columns=ids, has_float_codes=True)
    else:
        is_lone = len(filled(first)) == 1 and (file.has_header or _has_known_title(first))
        if is_lone or _is_named(table) or (file.has_header and hints.layout):
            table = headed
        layout = table.layout("baskets", basket_columns=ids)
    if hints.layout is None and table.body and not ids:
        _ask_unless_baskets(table, file.has_header and index is None and not table.has_header)
        if index is None and not (table.has_header or hints.trusts_first_row):
            _ask_if_header(table)
    rows = list(filter(None, map(filled, map(layout.item_cells, table.body))))
    mark = None if any(row[1:] for row in rows) else lists.evident_mark([row[0] for row in rows])
    mark = mark or ("," if sniffing.has_only_lists(rows) else None)
    return replace(layout, list_mark=mark, has_counts=mark == COUNTED)


def _with_row_columns(table: Sample, layout: Layout) -> Layout:
    """Adds the columns that void a row, or that join several."""
    voids = headers.having(table.header, headers.VOID)
    if layout.kind == "onehot":
        # Their yes and no look like those of an item.
        layout = replace(layout, basket_columns=tuple(sorted({*layout.basket_columns, *voids})))
    items = set(layout.item_cells(range(len(table.header))))
    statuses = [at for at in headers.having(table.header, headers.STATUS) if at not in items]
    layout = replace(layout, void_columns=tuple(at for at in voids if at not in items))
    return basket_ids.with_row_keys(table, order_lines.with_statuses(table, layout, statuses))


def _with_plain_names(table: Sample, layout: Layout) -> Layout:
    """Finds what is no part of any name: counts, and a word that fills up short rows."""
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


def _is_named(table: Sample) -> bool:
    return not all(map(str.isdecimal, table.hints.columns))


def _has_known_title(row: Row) -> bool:
    return bool(headers.having(row, headers.NEVER_A_PRODUCT))


def _has_header(table: Sample) -> bool:
    """For a table of records."""
    is_told = table.file.has_header or _is_named(table) or _has_known_title(table.first)
    return is_told or _starts_with_titles(table)


def _starts_with_titles(table: Sample) -> bool:
    """Titles are words, and unlike the cells under them."""
    first, headed = [cell.strip() for cell in table.first], table.under_header
    if share_of_numbers(first):
        return first == list(map(str, range(len(first))))
    columns = list(map(headed.values, range(len(first))))
    for title, cells in zip(first, columns, strict=True):
        if cells and not _DIGIT.search(title) and all(map(_DIGIT.search, cells)):
            return True
    distinct = [set(first), *map(set, columns)]
    are_apart = len(set().union(*distinct)) == sum(map(len, distinct))
    return are_apart and len(headed.body) >= _FEW_ROWS


def _has_numbered_items(table: Sample) -> bool:
    """`Item 1,Item 2` is a header, unless the other rows show that items are called so."""
    numbered = map(headers.numbered_item_columns, table.body)
    is_possible = table.separator != " " and len(table.body) > 1
    return is_possible and bool(next(numbered)) and not any(numbered)


def _has_own_columns(table: Sample) -> bool:
    """Each item has a column, which holds its name or nothing, perhaps beside ids and dates."""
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
    if index and len(filled(first)) == 1 and _starts_with_ids(headed.body):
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
    if len(names) > 1 and not table.hints.trusts_first_row and len(set(map(len, table.body))) == 1:
        raise UnclearError(
            f"{table.file.name} starts with {preview(first)}.",
            [
                Choice("those number its columns", _skipping(table, 1)),
                Choice("they are a basket", {"layout": "baskets"}),
                Choice("they are items over quantities", {"layout": "onehot"}),
            ],
        )
    return None


def _skipping(table: Sample, rows: int) -> dict[str, Any]:
    """The option that skips all above the table, and this many of its rows."""
    return {"skip_lines": table.file.lines_cut + table.start + rows}


def _is_one_hot(table: Sample, ids: Sequence[int] = ()) -> bool:
    """Unless `ids` are given, the first column may hold anything."""
    header, headed = table.first, table.under_header
    rows = [row for row in headed.body if row[0].strip().casefold() not in TOTALS]
    skipped = set(ids) or {0, *_columns_about_basket(headed)}
    is_item = [at not in skipped for at in range(len(header))]
    cells = set().union(*(itertools.compress(row, is_item) for row in rows))
    marks = {cell.strip().casefold() for cell in cells}
    # "x", "y" and "n" are also what people call items in a small made-up file.
    is_clear = marks & {"", "0", "1", "false", "no"} or (len(rows) >= 4 and is_rectangular(rows))
    return (
        bool(marks & YES and is_clear)
        and marks <= _MARKS
        and (is_rectangular([header, *rows]) or share_of_numbers(filled(header)) < 1)
        and not any(filled(row[len(header) :]) for row in rows)
        and not {cell.strip().casefold() for cell in itertools.compress(header, is_item)} <= _MARKS
    )


def _one_hot_ids(table: Sample) -> tuple[int, ...]:
    """The first column holds ids if its header says so, or if no value in it repeats."""
    first = [row[0].strip().casefold() for row in table.body]
    is_index = not table.header[0].strip() or not TOTALS.isdisjoint(first)
    # A few quantities can all differ by chance.
    is_unique = len(set(first)) == len(first) and (len(first) > 9 or share_of_numbers(first) < 1)
    is_id = is_index or (is_unique and not set(first) <= _MARKS)
    return tuple(sorted({*_columns_about_basket(table), *([0] if is_id else [])}))


def _columns_about_basket(table: Sample) -> list[int]:
    """Over nothing but marks, a title such as Basket or Date is a product."""
    ids = headers.having(table.header, headers.BASKET[:2])
    titled = (at for at, title in enumerate(table.header) if headers.is_about_basket(title))
    return [at for at in titled if at in ids or not set(map(name_key, table.values(at))) <= _MARKS]


def _ask_unless_baskets(table: Sample, is_table: bool) -> None:
    """`is_table` where the format itself says that the first row is a header."""
    body, mark, choices = table.body, table.separator, []
    start = table.start + table.has_header
    tops = range(start, min(start + (1 if mark == " " else HEADER_DEPTH), len(table.rows)))
    fits = not any(filled(row[len(body[0]) :]) for row in body)
    titled = (
        at for at in tops if _is_header(table.rows[at], is_first=table.rows[at] is body[0] and fits)
    )
    depth = next(titled, None)
    records = table.at(start if depth is None else depth)
    lines = itertools.islice(table.file.lines(), table.start, len(table.rows))
    has_ids = _starts_with_ids(body)
    if sniffing.has_only_lists(body):
        if not _is_header(list(split_names("".join(table.first))), is_first=True):
            return
        doubt = "is a table with each line in one pair of quotes. Export it again as CSV."
    elif mark != " " and (others := _beside_quantities(records.under_header)) is not None:
        doubt = f"looks like a one-hot table with quantities ({preview(records.first)})."
        options = {"layout": "onehot", "basket_columns": records.under_header.names(*others)}
        options |= _skipping(records, 0) if records.start != start else {}
        choices = [Choice("its columns of numbers are items", options)]
        if any(map(records.under_header.repeats, others or [0])):
            choices += order_lines.likely_columns(records.under_header)
    elif mark != " " and _has_unknown_marks(body):
        doubt = "looks like a one-hot table with unusual cells. Use one header row, and 0 or 1."
    elif (is_table or depth is not None or _are_records(records)) and not has_ids:
        records = records.at(records.start, _has_header(records))
        doubt = f"looks like a table, but its columns are unclear ({preview(records.first)})."
        choices = order_lines.likely_columns(records)
    elif has_ids:
        doubt, choices = "starts each line with an id or a date.", [_without_ids(table)]
        if is_rectangular(body):
            choices[:0] = order_lines.likely_columns(
                records.at(records.start, _has_header(records))
            )
    elif len(body) > 1 and 2 * sum(bool(_DECORATION.match(mark.join(r))) for r in body) > len(body):
        doubt = "has a label, a bullet or a bracket before each basket. Remove those."
    elif mark == " " and any(map(_ALIGNED_PHRASES.match, lines)):
        doubt = "has both single and repeated spaces between words. Put commas between its items."
    else:
        return
    plain = Choice("each line is a basket just as it stands", {"layout": "baskets"})
    raise UnclearError(f"{table.file.name} {doubt}", [*choices, plain])


def _ask_if_header(table: Sample) -> None:
    """A first row of words that spans the others, and is too unlike them for chance."""
    titles, rows = filled(table.first), table.under_header.body
    if table.separator == " " or len(titles) < 2 or len(rows) < 2 or share_of_numbers(titles):
        return
    if any(filled(row[len(titles) :]) for row in rows):
        return
    uses = Counter(name_key(cell) for row in rows for cell in filled(row))
    # The chance that an item is in no other basket.
    chance = (list(uses.values()).count(1) + 1) / (uses.total() + 2)
    if chance ** len(titles) > 0.1 or any(uses[name_key(title)] for title in titles):
        return
    skip = _skipping(table, 1)
    choices = [Choice("that is a header", skip), Choice("it is a basket", {"layout": "baskets"})]
    others = {name_key(cell) for row in rows for cell in row[1:]}
    if others.isdisjoint(name_key(row[0]) for row in rows):
        ids = skip | {"layout": "baskets", "basket_columns": ("1",)}
        choices.insert(0, Choice("that is a header, and the first column is no item", ids))
    raise UnclearError(f"{table.file.name} starts with {preview(titles)}.", choices)


def _is_header(row: Row, is_first: bool) -> bool:
    """Unless it is the first row and spans the others, one known word may be an item."""
    known = sum(map(bool, map(headers.roles_of, row)))
    return len(filled(row)) > 1 and known > (not is_first) and _has_known_title(row)


def _without_ids(table: Sample) -> Choice:
    """With that option, no title is looked for."""
    above = table.has_header + (not _DIGIT.search(table.body[0][0]))
    options = {"layout": "baskets", "basket_columns": ("1",)}
    options |= _skipping(table, above) if table.start + above else {}
    return Choice("the first column is no item", options)


def _beside_quantities(table: Sample) -> list[int] | None:
    """The other columns, if several hold small numbers: all of them, or many that are blank."""
    header, body = table.header, table.body
    has_titles = table.file.has_header or not share_of_numbers(filled(header))
    if not has_titles or len(body) < 2 or not is_rectangular([header, *body]):
        return None
    others, columns = list(_one_hot_ids(table)), []
    for at in sorted(set(range(len(header))) - set(others)):
        cells = [cell.casefold() for cell in table.values(at)]
        unmarked = [cell for cell in cells if cell not in _MARKS]
        odd = [cell for cell in unmarked if not _QUANTITY.fullmatch(cell)]
        if 4 * len(odd) > len(cells) or (unmarked and headers.roles_of(header[at])):
            others.append(at)
        elif cells:
            columns.append((at, cells, odd))
    bought = [cell for _, cells, _ in columns for cell in cells if cell not in NO]
    is_sparse = 10 * len(bought) < 9 * len(columns) * len(body)
    if len(columns) < 2 or not any(map(_DIGIT.search, bought)) or not (is_sparse or not others):
        return None
    for at, _, odd in (column for column in columns if column[2]):
        raise UnclearError(
            f"{table.file.name} looks like a one-hot table, but has {odd[0][:40]!r} in "
            f"{table.shown(at)}. Make that a number.",
            order_lines.likely_columns(table),
        )
    return sorted(others)


def _has_unknown_marks(body: list[Row]) -> bool:
    """Names at the top, over cells of only one or two kinds."""
    marks = {cell for row in body[2:] for cell in filled(row[1:])}
    if len(body) < 4 or not 0 < len(marks) <= 2:
        return False
    has_repeats = any(len(set(filled(row))) < len(filled(row)) for row in body[1:])
    return has_repeats and any(
        len(cells) >= 3 and marks.isdisjoint(cells) and not share_of_numbers(cells)
        for cells in map(filled, body[:2])
    )


def _are_records(table: Sample) -> bool:
    """Whether the columns differ in kind, or one of them groups the lines."""
    body, width = table.body, len(table.first)
    # Longer rows of spaced numbers are data sets like Mushroom, with one item per attribute.
    if len(body) < 3 or width < 2 or not is_rectangular(body):
        return False
    if table.separator == " " and width > 3:
        return False
    if _starts_with_titles(table) and not share_of_numbers(filled(table.first)):
        return True
    columns = list(map(table.values, range(width)))
    shares = [share_of_numbers(cells) for cells in columns if cells]
    if len(body) >= _FEW_ROWS and min(shares) == 0 and max(shares) >= 0.9:
        return True
    return _groups_lines(body) or _groups_lines(body[1:])


def _groups_lines(rows: list[Row]) -> bool:
    """A first column in runs, of values that are nowhere else, beside items that change."""
    first = [row[0].strip() for row in rows]
    items = {cell.strip() for row in rows for cell in row[1:]}
    runs = [len(list(run)) for _, run in itertools.groupby(first)]
    if not 2 <= len(runs) == len(set(first)) < len(set(map(tuple, rows))):
        return False
    are_coded = all(map(_DIGIT.search, first))
    if are_coded and len(rows) >= _FEW_ROWS and len(runs) >= 3:
        return True
    # A1 and A2 look like ids, unless the items are called B1 and B2.
    are_ids = are_coded and not all(map(_DIGIT.search, items))
    return not items & {*first, ""} and (are_ids or sum(run > 1 for run in runs) > 1)


def _starts_with_ids(body: list[Row]) -> bool:
    """Dates, or T1, T2, T3 and so on, down the first column."""
    first = [row[0].strip() for row in body]
    items = {cell for row in body for cell in filled(row[1:])}
    enough = max(3, len(body) - 1)
    if items and sum(bool(dates.DATED.fullmatch(cell)) for cell in first) >= enough:
        return True
    labels = [match for cell in first if (match := _NUMBERED_LABEL.fullmatch(cell))]
    return (
        bool(items)
        and len(labels) >= enough
        and len({label[1] for label in labels}) == 1
        and all(int(later[2]) > int(earlier[2]) for earlier, later in itertools.pairwise(labels))
        # Numeric items can rise by chance, but not for long.
        and (len(labels) >= 4 * _FEW_ROWS or items.isdisjoint(first))
    )
