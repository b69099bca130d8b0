"""Reading a large RULES file with Arrow, a block at a time and with no object for each rule.

Only a file as `mine` wrote it is read here, so Arrow can parse it with fixed types. `Body` would
first check its quotes and count its lines, which takes a third longer.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, json, parquet

from veilmine.io import arrow_text, sheet
from veilmine.io.column import Column, Stack
from veilmine.rules.reading import RULE_FIELDS, SIDES, names_in, rule_of
from veilmine.rules.rule import Rule
from veilmine.rules.writing import COUNT_COLUMNS, RULES_VERSION, format_of
from veilmine_common.ragged import Ints, Mask

_NUMBERS = (*COUNT_COLUMNS, "format_version")
_NOT_AS_WRITTEN = (pa.ArrowException, OSError, KeyError, TypeError, ValueError)
# Names that need neither quotes nor a guard against formulas.
_PLAIN = r"""^[^"',;\s][^",;\n]*(?:, [^",;\s][^",;\n]*)*$"""


def for_cart(path: Path, is_in_cart: Callable[[str], bool]) -> list[Rule] | None:
    """The rules whose left side is in the cart. Every name in the file is asked after."""

    def applies(block: Any) -> Mask:
        on_left, _ = (_of_each_side(block[side], partial(_all, is_in_cart)) for side in SIDES)
        return on_left

    return _read_matching(path, applies)


def between_single_items(path: Path) -> list[Rule] | None:
    """The rules with one item on each side, or None as for `_read_matching`."""

    def is_pair(block: Any) -> Mask:
        left, right = (_of_each_side(block[side], _is_single) for side in SIDES)
        return left & right

    return _read_matching(path, is_pair)


def read_all(path: Path) -> tuple[list[tuple[Ints, Column]], Ints, Ints] | None:
    """The fields of `ListedRules` for all the rules, or None as for `_read_matching`."""
    names = {side: Stack() for side in SIDES}
    numbers: dict[str, list[Ints]] = {field: [] for field in (*SIDES, "count", "antecedent_count")}
    try:
        for block in _blocks(path):
            _check(block)
            for field, parts in numbers.items():
                if field in names:
                    cells, lengths = _names(block[field])
                    names[field].add(arrow_text.Coded.of(cells).as_column())
                parts.append(lengths if field in names else _numbers(block[field]))
        left, right, count, antecedent_count = map(np.concatenate, numbers.values())
    except _NOT_AS_WRITTEN:
        return None
    on_left, on_right = (each.column() for each in names.values())
    return [(left, on_left), (right, on_right)], count, antecedent_count


def _read_matching(path: Path, is_wanted: Callable[[Any], Mask]) -> list[Rule] | None:
    """The wanted rules; or None unless the file is sound and as `mine` wrote it.

    `each_rule` then reads it, and can name the line of a fault.
    """
    rules: list[Rule] = []
    try:
        for block in _blocks(path):
            _check(block)
            rows = arrow_text.wrapped(np.flatnonzero(is_wanted(block)))
            rules += map(rule_of, block.take(rows).to_pylist())
    except _NOT_AS_WRITTEN:
        return None
    return rules


def _blocks(path: Path) -> Iterator[Any]:
    form = format_of(path)
    side = pa.large_string() if form in (".csv", ".xlsx") else pa.list_(pa.large_string())
    types = dict.fromkeys(SIDES, side) | dict.fromkeys(_NUMBERS, pa.int64())
    types["revenue"] = pa.float64()
    if form == ".csv":
        wanted = csv.ConvertOptions(
            column_types=types, include_columns=RULE_FIELDS, include_missing_columns=True
        )
        with csv.open_csv(path, convert_options=wanted) as blocks:
            yield from blocks
    elif form == ".jsonl":
        known = json.ParseOptions(pa.schema(types), unexpected_field_behavior="ignore")
        with json.open_json(path, parse_options=known) as blocks:
            yield from blocks
    elif form == ".parquet":
        with parquet.ParquetFile(path) as file:
            present = [field for field in RULE_FIELDS if field in file.schema_arrow.names]
            yield from file.iter_batches(columns=present)
    elif form == ".xlsx":
        yield from sheet.own_columns(path, types)
    else:
        raise ValueError


def _check(block: Any) -> None:
    if any(block[field].null_count for field in (*SIDES, *_NUMBERS)):
        raise ValueError
    count, left, right, baskets, version = (_numbers(block[field]) for field in _NUMBERS)
    bounds: list[Any] = [0, count, np.minimum(left, right), left + right - count, baskets]
    is_ascending = all(np.all(low <= high) for low, high in itertools.pairwise(bounds))
    if not (is_ascending and baskets.all()) or (version > RULES_VERSION).any():
        raise ValueError


def _of_each_side(sides: Any, test: Callable[[Any, Ints], Mask]) -> Mask:
    """`test` is given the names of many sides, and how many each has."""
    if pa.types.is_large_string(sides.type):
        distinct = pc.dictionary_encode(sides)
        return test(*_names(distinct.dictionary))[_numbers(distinct.indices)]
    return test(*_names(sides))


def _names(sides: Any) -> tuple[Any, Ints]:
    """The names of all these sides, and how many each has."""
    sides = _split(sides) if pa.types.is_large_string(sides.type) else sides
    names, lengths = pc.list_flatten(sides), _numbers(pc.list_value_length(sides))
    if names.null_count or not lengths.all():
        raise ValueError
    return names, lengths


def _is_single(_: Any, lengths: Ints) -> Mask:
    return np.equal(lengths, 1)


def _all(is_in_cart: Callable[[str], bool], names: Any, lengths: Ints) -> Mask:
    distinct = pc.dictionary_encode(names)
    is_there = np.fromiter(map(is_in_cart, distinct.dictionary.to_pylist()), np.bool_)
    starts = np.cumsum(lengths) - lengths
    return np.logical_and.reduceat(is_there[_numbers(distinct.indices)], starts)


def _split(sides: Any) -> Any:
    is_odd = pc.invert(pc.match_substring_regex(sides, _PLAIN))
    odd = ["\n".join(names_in(side)) for side in pc.filter(sides, is_odd).to_pylist()]
    lines = pc.replace_substring(sides, ", ", "\n")
    if odd:
        lines = pc.replace_with_mask(lines, is_odd, arrow_text.from_strings(odd))
    return pc.split_pattern(lines, "\n")


def _numbers(column: Any) -> Ints:
    return np.from_dlpack(pc.cast(column, pa.int64())).view(np.int64)
