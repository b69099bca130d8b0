"""Reading RULES and ITEMSETS files back."""

import functools
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from veilmine.io.batches import BULK_BYTES
from veilmine.io.content import byte_blocks, read_content
from veilmine.io.formulas import unguard_formula
from veilmine.io.names import columns_named, split_names
from veilmine.io.numbers import parse_whole, value_of
from veilmine.io.opening import sheets_in
from veilmine.io.table import TableStart, choose_start
from veilmine.io.text import TextFile, without_options
from veilmine.rules.provenance import FIELDS, Provenance
from veilmine.rules.rule import Itemset, Rule
from veilmine.rules.writing import COUNT_COLUMNS, ITEMSET_FORMATS, RULES_VERSION, format_of
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike

# Each with its line or row.
_Records = Iterator[tuple[int, Any]]

SIDES = ("antecedents", "consequents")
RULE_FIELDS = (*SIDES, *COUNT_COLUMNS, "format_version", "revenue")
_BROKEN = (KeyError, TypeError, ValueError, OverflowError)
_ADVICE = "Give one that `veilmine mine -o` wrote."
_NOT_RULES = f"is not a rules file. {_ADVICE}"
_TOP_ROWS = 100
_SIDES_REMEMBERED = 2**16


def read_rules(path: PathLike) -> list[Rule]:
    """The rules that `mine` saved, in any format. Measures follow from the saved counts."""
    return list(each_rule(Path(path)))


def read_itemsets(path: PathLike) -> list[Itemset]:
    """The itemsets that `mine` saved, in any format."""
    path, itemsets = Path(path), []
    refusal = "is not an itemsets file. Give one that `veilmine mine --itemsets` wrote."
    format_of(path, ITEMSET_FORMATS)
    for line, record in _records(path, ("items", "count"), refusal):
        try:
            itemsets.append(Itemset(names_in(record["items"]), _whole(record["count"])))
        except _BROKEN:
            raise InputError(f"Line {line} of {path} is not an itemset with its count.") from None
    return itemsets


def each_rule(path: Path) -> Iterator[Rule]:
    """The rules in a file, one by one. `arrow_reading` is faster, but cannot name a faulty line."""
    split = functools.lru_cache(_SIDES_REMEMBERED)(names_in)
    for line, record in _records(path, RULE_FIELDS, _NOT_RULES):
        try:
            if _whole(record["format_version"]) > RULES_VERSION:
                raise InputError(f"{path} is from a newer Veilmine. Upgrade this one.")
            rule = rule_of(record, split)
        except _BROKEN:
            raise InputError(
                f"Line {line} of {path} is not a whole rule with its counts. {_ADVICE}"
            ) from None
        yield rule


def read_provenance(path: Path) -> Provenance | None:
    """How the file's rules were mined. None for a file of version 1, or with no rule."""
    for line, record in _records(
        path, (*SIDES, "format_version", *FIELDS), _NOT_RULES, top_only=True
    ):
        try:
            version = _whole(record["format_version"])
            return Provenance.from_cells(record) if version == RULES_VERSION else None
        except _BROKEN:
            raise InputError(
                f"Line {line} of {path} is not a whole rule with how it was mined. Keep every "
                "column of the file that `veilmine mine -o` wrote."
            ) from None
    return None


def is_large(path: Path) -> bool:
    """Whether the file is large enough to repay loading Arrow."""
    return path.is_file() and path.stat().st_size >= BULK_BYTES


def rule_of(record: Any, split: Callable[[str], tuple[str, ...]] | None = None) -> Rule:
    """The rule in one record. Raises a ValueError if its counts cannot all hold."""
    sides = record["antecedents"], record["consequents"]
    left, right = map(split if split and isinstance(sides[0], str) else names_in, sides)
    count, on_left, on_right, baskets = (_whole(record[each]) for each in COUNT_COLUMNS)
    either = on_left + on_right - count
    if not (0 <= count <= min(on_left, on_right) <= either <= baskets and baskets):
        raise ValueError
    return Rule(left, right, count, on_left, on_right, baskets, _money(record.get("revenue")))


def names_in(value: object) -> tuple[str, ...]:
    """The names in a list, or in a cell with commas. Raises a ValueError for anything else."""
    items = split_names(unguard_formula(value.strip())) if isinstance(value, str) else value
    if (
        not isinstance(items, list | tuple)
        or not items
        or not all(isinstance(item, str) for item in items)
    ):
        raise ValueError
    return tuple(items)


def _whole(value: Any) -> int:
    return parse_whole(value) if isinstance(value, str) else int(value)


def _money(value: Any, usual_mark: str = ".") -> float | None:
    """A revenue, which a spreadsheet may have formatted. None if unreadable: the rule stands."""
    try:
        return None if math.isnan(amount := float(value)) else amount
    except (TypeError, ValueError):
        amount = value_of(value, usual_mark) if isinstance(value, str) else math.nan
        return None if math.isnan(amount) else amount


def _records(path: Path, fields: Sequence[str], refusal: str, top_only: bool = False) -> _Records:
    """Each line's number and fields. The first two of `fields` are what a header is known by."""
    form = format_of(path)
    with without_options():
        if form == ".pmml":
            from veilmine.rules.pmml import read_pmml

            yield from read_pmml(read_content(path))
        elif form == ".jsonl":
            file = TextFile.streamed(path, byte_blocks(path))
            yield from _json_records(file if top_only else file.whole())
            file.warn_if_guessed()
        else:
            # A spreadsheet may have saved it again, with its own separator or under a heading.
            start = choose_start(
                sheets_in(path, byte_blocks(path)), list(fields[:2]), None, has_header=True
            )
            if start.matches < 2:
                raise InputError(f"{path} {refusal}")
            yield from _table_records(_top(start) if top_only else start, fields)
            start.file.warn_if_guessed()


def _table_records(start: TableStart, fields: Sequence[str]) -> _Records:
    places = {field: at for field in fields for at in columns_named(start.header, field)[:1]}
    for batch in start.body(refuses_wider=False).numbered_columns(places.values()):
        cells: dict[str, list[Any]] = {
            field: batch.cells[at].mapped(str.strip).cells() for field, at in places.items()
        }
        if start.separator == ";" and "revenue" in cells:
            cells["revenue"] = [_money(text, ",") for text in cells["revenue"]]
        for line, *row in zip(batch.lines.tolist(), *cells.values(), strict=True):
            yield line, dict(zip(cells, row, strict=True))


def _top(start: TableStart) -> TableStart:
    file = start.file
    under = file.without_first_rows(start.skipped_rows + _TOP_ROWS, start.separator).utf8
    top = file.utf8[: len(file.utf8) - len(under)]
    return start._replace(file=replace(file, utf8=top, rest=None, typed_batches=None))


def _json_records(file: TextFile) -> _Records:
    """Each line is an object with lists in it, which a table's cells would have to spell out."""
    for line, text in enumerate(file.lines(), 1):
        if text.strip():
            try:
                yield line, json.loads(text)
            except (ValueError, RecursionError):
                yield line, None
