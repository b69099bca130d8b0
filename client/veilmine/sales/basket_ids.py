"""The columns that identify a basket, where numbers start again or a basket has several rows."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from veilmine.io.column import Column, groups_of
from veilmine.io.dates import TIME_AFTER_DAY
from veilmine.io.names import column_position, name_key
from veilmine.io.text import Row
from veilmine.sales import exclusions, headers
from veilmine.sales.layout import MISSING, Choice, Hints, Layout, UnclearError, column_names
from veilmine.sales.purchases import Purchases, unmarked
from veilmine.sales.sniffing import Sample, are_dates
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Mask, Ragged

# MERGED: When two lines have the same basket id.

NO_ID = "with no basket id"

# Machines make such ids, and some of them differ in nothing but letter case.
_TOKEN = re.compile(r"(?=\D*\d)[A-Za-z0-9]{12,}")
# What a spreadsheet leaves of a number that was too long for it.
_ROUNDED = re.compile(r"\d[.,]?(\d*)E\+(\d\d)", re.IGNORECASE)
# A small letter, and a capital inside, as in aB3x. No person types an order's number so.
_MIXED_CASE = re.compile(r"(?a)(?=.*[a-z])(?=.*\d)\w*[a-z0-9][A-Z]\w*")
_SAMPLE = 1000
_DASHES = "-\u2013\u2014"
_DIGIT = re.compile(r"\d")


def id_key(text: str) -> str:
    """Equal for a customer's name or an order's number, however it is spaced or capitalised."""
    text = text.strip()
    return text if text.isdecimal() or _TOKEN.fullmatch(text) else name_key(text)


def merged(ids: Column) -> Column:
    """With one code for the cells that have one key."""
    together = "".join(ids.texts)
    # A large file has millions of ids, which nearly always need no closer look.
    is_plain = together.isascii() and together.isprintable() and "  " not in together
    is_one_case = together in (together.upper(), together.lower())
    if is_plain and (is_one_case or _are_tokens(ids.texts)):
        return ids.mapped(str.strip) if " " in together or _may_repeat(ids.texts) else ids
    return ids.mapped(id_key)


def _may_repeat(texts: list[str]) -> bool:
    """By their hashes, which take a fifth of the memory of a set."""
    hashes = np.sort(np.fromiter(map(hash, texts), np.int64, len(texts)))
    return bool((hashes[1:] == hashes[:-1]).any())


def key_of(ids: Column) -> Callable[[str], str]:
    """What makes a key of each of these ids that also matches those of other files."""
    return str.strip if _are_tokens(ids.texts) else id_key


def _are_tokens(texts: list[str]) -> bool:
    """Whether a machine made these ids of letters in both cases, so that case tells them apart."""
    sample = [text for text in texts[:_SAMPLE] if text.strip()]
    return 4 * sum(bool(_MIXED_CASE.fullmatch(text.strip())) for text in sample) > len(sample)


def are_missing(ids: Column) -> Mask:
    """Among numbered orders, the lines that say NULL would otherwise make one large basket."""
    short = [text for text in ids.texts if len(text) < 5 or text[0] in _DASHES]
    missing = {text for text in short if not text.strip(_DASHES)}
    if words := {text for text in short if text.lower() in MISSING}:
        others = (text for text in ids.texts if text not in missing and text not in words)
        if 10 * sum(not _DIGIT.search(text) for text in others) <= len(ids.texts):
            missing |= words
    return ids.where(missing.__contains__) if missing else np.zeros(len(ids), dtype=np.bool_)


def filled_down(ids: Column) -> Column:
    rows = np.arange(len(ids), dtype=np.int32)
    return ids.at(np.maximum.accumulate(np.where(ids.where(bool), rows, 0)))


def first_rounded(codes: Iterable[str]) -> str | None:
    for match in filter(None, (_ROUNDED.fullmatch(text) for text in codes if "+" in text)):
        if int(match[2]) > max(len(match[1]), 10):
            return match[0].upper()
    return None


def refuse_rounded(name: str, ids: Column) -> None:
    if "+" in "".join(ids.texts) and (rounded := first_rounded(ids.texts)):
        raise InputError(
            f"{name} has basket ids like {rounded}: a spreadsheet rounded them, which merges "
            "baskets. Export the file again, without saving it there."
        )


NUMBERS_RUN_ON = "its numbers never start again"
# The lines of one sale are rung up within this many minutes of each other.
_CLOSE_MINUTES = 10
_SERIAL = re.compile(r"\D*(\d{1,9})")


def day(text: str) -> str:
    return TIME_AFTER_DAY.sub("", text)


def days_of(scope: Column) -> Column:
    return scope.mapped(day).mapped(name_key)


def id_part(layout: Layout, position: int, cells: Column) -> Column:
    """What a column adds to the basket's id."""
    return days_of(cells) if position in layout.day_columns else merged(cells)


def with_scope(table: Sample, layout: Layout) -> Layout:
    """Adds the date and the shop, within which basket numbers may start again."""
    header = table.header
    times = [at for at in headers.having(header, ["time"]) if are_dates(table.values(at))]
    found = (
        *(headers.having(header, headers.DATE) or times[:1]),
        *headers.having(header, ["shop"]),
    )
    scope = tuple(at for at in found if at not in (*layout.basket_columns, *layout.item_columns))
    lines = {at: table.cells(at, *layout.item_columns, *layout.basket_columns) for at in scope}
    gaps = tuple(at for at in scope if any(all(rest) and not cell for cell, *rest in lines[at]))
    return replace(layout, scope_columns=scope, scope_with_gaps=gaps)


def with_days(table: Sample, layout: Layout) -> Layout:
    """A time that moves on from line to line would split the baskets that it is to tell apart."""
    columns = layout.basket_columns
    # Beside a shop or a till, it is the time that tells one sale from the next.
    numbers = headers.matching([layout.titles([at]) for at in columns], headers.BASKET)
    if not numbers or len(numbers) == len(columns):
        return layout
    keys = table.cells(*columns)
    pairs = [
        (one, other)
        for one, other in itertools.pairwise(keys)
        if list(map(day, one)) == list(map(day, other))
    ]
    moving = [
        at
        for place, at in enumerate(columns)
        if place not in numbers
        and 20 * sum(_is_moments_later(a[place], b[place]) for a, b in pairs) > len(pairs)
    ]
    remarks = (
        f"Took only the day from {layout.titles([at])}, as the lines of a basket differ in time."
        for at in moving
    )
    return replace(layout, day_columns=tuple(moving), remarks=(*layout.remarks, *remarks))


def _is_moments_later(*texts: str) -> bool:
    times = filter(None, map(TIME_AFTER_DAY.search, set(texts)))
    minutes = [60 * int(time[1]) + int(time[2]) for time in times]
    return len(minutes) == 2 and abs(minutes[0] - minutes[1]) <= _CLOSE_MINUTES


def ask_if_repeated(table: Sample, layout: Layout) -> None:
    for at in layout.scope_columns:
        days = Counter(itertools.chain(*_ids_by_day(table, layout, at)))
        split = sum(count > 1 for count in days.values())
        refuse_if_many(table.file.name, layout, at, split, len(days))


def ask_if_counted_from_one(table: Sample, layout: Layout) -> None:
    """If each day counts 1, 2, 3, a refund's number may be its own and not an earlier sale's."""

    def is_count(keys: set[str]) -> bool:
        numbers = {int(match[1]) for match in map(_SERIAL.fullmatch, keys) if match}
        return numbers == set(range(1, len(keys) + 1))

    for at in layout.scope_columns:
        days = _ids_by_day(table, layout, at)
        if len(days) > 1 and all(map(is_count, days)) and set.intersection(*days):
            raise _restart_question(table.file.name, layout, at)


def _ids_by_day(table: Sample, layout: Layout, scope_column: int) -> list[set[str]]:
    days, above = defaultdict(set), ""
    for key, cell in table.cells(*layout.basket_columns, scope_column):
        if (above := key or (above if layout.fill_down else "")) and cell:
            days[name_key(day(cell))].add(above)
    return list(days.values())


def count_split(baskets: Ints, days: Ints, is_filled: Mask) -> int:
    """The baskets that have more than one day."""
    basket_count = int(baskets.max(initial=-1)) + 1
    distinct = Ragged.from_pairs(baskets[is_filled], days[is_filled], basket_count).lengths()
    return int(np.count_nonzero(distinct > 1))


def refuse_if_many(name: str, layout: Layout, scope_column: int, split: int, baskets: int) -> None:
    # A few may straddle midnight.
    if 20 * split > baskets:
        raise _restart_question(name, layout, scope_column)


def _restart_question(name: str, layout: Layout, scope_column: int) -> UnclearError:
    # Numbers that start again each day may also do so in each shop.
    gaps, header, number = layout.scope_with_gaps, layout.header, layout.basket_columns
    scope = [at for at in layout.scope_columns if at == scope_column or at not in gaps]
    scoped = {"basket_columns": column_names(header, (*scope, *number))}
    return UnclearError(
        f"In {name} the same {layout.titles(number)} comes with more than one "
        f"{layout.titles([scope_column])}.",
        [
            Choice(
                "its numbers start again",
                scoped | ({"fill_down": True} if scope_column in gaps else {}),
            ),
            Choice(NUMBERS_RUN_ON, {"basket_columns": column_names(header, number)}),
        ],
    )


def with_row_keys(table: Sample, layout: Layout) -> Layout:
    items = set(layout.item_cells(range(len(table.header))))
    others = [at for at in range(len(table.header)) if at not in items]
    rows = [row for row in table.body if len(row) > max(others, default=0)]
    keys = key_columns(table.header, others, lambda at: [row[at] for row in rows], table.hints)
    return replace(layout, key_columns=keys)


def key_columns(
    header: Row, others: Sequence[int], first_cells: Callable[[int], list[str]], hints: Hints
) -> tuple[int, ...]:
    """The columns that identify a basket, if the first rows show that it may have several."""

    def titled(tiers: headers.Tiers, columns: Sequence[int | None]) -> list[int]:
        return [at for at in columns if at is not None and headers.matching([header[at]], tiers)]

    def keys(columns: list[int]) -> list[tuple[str, ...]]:
        return [tuple(map(id_key, row)) for row in zip(*map(first_cells, columns), strict=True)]

    given = [column_position(header, name) for name in hints.basket_columns]
    customers, dates = titled(headers.CUSTOMER, given), titled(headers.DATE, given)
    if numbers := titled(headers.BASKET, others):
        columns = [*numbers, *titled(headers.SCOPE, others)]
        found = [key for key in keys(columns) if key[0] and not exclusions.is_label(key[0])]
        # Only runs count: an id that comes again further down may have started again.
        has_runs = len({one == other for one, other in itertools.pairwise(found)}) == 2
        are_ids = 0 < len(set(found)) == sum(map(any, keys(list(others))))
        return tuple(columns) if has_runs or (hints.is_one_of_several and are_ids) else ()
    found = [key for key in keys(customers + dates) if all(key)]
    return (*customers, *dates) if customers and dates and len(set(found)) < len(found) else ()


def settled(found: Purchases, layout: Layout, columns: dict[int, Column]) -> Purchases:
    """From a basket for each row, to the sold rows with those of one id joined."""
    row_count = len(next(iter(columns.values())))
    is_sold = unmarked(exclusions.marked(layout, columns), row_count, found.left_out)
    found = found.at(is_sold[found.baskets])
    if not layout.key_columns:
        return replace(found, baskets=(is_sold.cumsum(dtype=np.int32) - 1)[found.baskets])
    keys = [merged(columns[at]).at(found.baskets) for at in layout.key_columns]
    has_id = ~are_missing(keys[0])
    found.left_out[NO_ID] += len(np.unique(found.baskets[~has_id]))
    return replace(found, baskets=groups_of([key.codes for key in keys]), ids=keys).at(has_id)
