"""Finding a few rules in a large file, a block at a time and with no object for each rule."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json, parquet

from veilmine.io import arrow_text
from veilmine.io.column import looked_up
from veilmine.io.formulas import unguard_formula
from veilmine.io.header import columns_named
from veilmine.rules.files import COUNT_COLUMNS, RULES_VERSION, format_of
from veilmine.rules.reader import RULE_FIELDS, SIDES, names_in, rule_of, start_of
from veilmine.rules.rule import Rule
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Mask

_NUMBERS = (*COUNT_COLUMNS, "format_version")
# Names that need neither quotes nor a guard against formulas.
_PLAIN = r"""^[^"',;\s][^",;\n]*(?:, [^",;\s][^",;\n]*)*$"""


def for_cart(path: Path, is_in_cart: Callable[[str], bool]) -> list[Rule] | None:
    """The rules whose left side is in the cart. Every name in the file is asked after."""

    def applies(block: Any) -> Mask:
        on_left, _ = (_of_each_side(block[side], partial(_all, is_in_cart)) for side in SIDES)
        return on_left

    return _sifted(path, applies)


def between_single_items(path: Path) -> list[Rule] | None:
    def is_pair(block: Any) -> Mask:
        left, right = (_of_each_side(block[side], _is_single) for side in SIDES)
        return left & right

    return _sifted(path, is_pair)


def _sifted(path: Path, is_wanted: Callable[[Any], Mask]) -> list[Rule] | None:
    """None unless the file is sound and as `mine` wrote it.

    `each_rule` then reads it, and can name the line of a fault.
    """
    rules: list[Rule] = []
    try:
        for block in _blocks(path):
            _check(block)
            rows = arrow_text.wrapped(np.flatnonzero(is_wanted(block)))
            found = zip(*map(_cells, block.take(rows).columns), strict=True)
            rules += (rule_of(dict(zip(block.schema.names, row, strict=True))) for row in found)
    except (pa.ArrowException, InputError, OSError, KeyError, TypeError, ValueError):
        return None
    return rules


def _blocks(path: Path) -> Iterator[Any]:
    """Where the format keeps a side as a list, it stays one, and is never spelled out as text."""
    form = format_of(path)
    if form == ".jsonl":
        types = dict.fromkeys(SIDES, pa.list_(pa.large_string())) | {"revenue": pa.float64()}
        schema = pa.schema(types | dict.fromkeys(_NUMBERS, pa.int64()))
        known = json.ParseOptions(schema, unexpected_field_behavior="ignore")
        with json.open_json(path, parse_options=known) as blocks:
            yield from blocks
    elif form == ".parquet":
        with parquet.ParquetFile(path) as file:
            present = [field for field in RULE_FIELDS if field in file.schema_arrow.names]
            yield from file.iter_batches(columns=present)
    elif form != ".pmml" and (start := start_of(path, SIDES)) and start.separator == ",":
        places = {name: at for name in RULE_FIELDS for at in columns_named(start.header, name)}
        for columns in start.body().arrow_columns(list(places.values())):
            coded = ((arrow_text.wrapped(codes), texts) for codes, texts in columns)
            arrays = list(itertools.starmap(pa.DictionaryArray.from_arrays, coded))
            yield pa.RecordBatch.from_arrays(arrays, list(places))
    else:
        raise ValueError


def _cells(column: Any) -> list[Any]:
    if not pa.types.is_dictionary(column.type):
        return list(column.to_pylist())
    return list(map(unguard_formula, column.dictionary_decode().to_pylist()))


def _check(block: Any) -> None:
    if any(block[field].null_count for field in (*SIDES, *_NUMBERS)):
        raise ValueError
    count, left, right, baskets, version = (_numbers(block[field]) for field in _NUMBERS)
    bounds: list[Any] = [1, count, np.minimum(left, right), left + right - count, baskets]
    is_ascending = all(np.all(low <= high) for low, high in itertools.pairwise(bounds))
    if not is_ascending or (version > RULES_VERSION).any():
        raise ValueError


def _of_each_side(sides: Any, test: Callable[[Any, Ints], Mask]) -> Mask:
    """`test` is given the names of many sides, and how many each has."""
    if pa.types.is_dictionary(sides.type):
        return _of_each_side(_split(sides.dictionary), test)[np.from_dlpack(sides.indices)]
    names, lengths = pc.list_flatten(sides), _numbers(pc.list_value_length(sides))
    if names.null_count or not lengths.all():
        raise ValueError
    return test(names, lengths)


def _is_single(_: Any, lengths: Ints) -> Mask:
    return np.equal(lengths, 1)


def _all(is_in_cart: Callable[[str], bool], names: Any, lengths: Ints) -> Mask:
    distinct = pc.dictionary_encode(names)
    is_there = np.fromiter(map(is_in_cart, distinct.dictionary.to_pylist()), np.bool_)
    starts = np.cumsum(lengths) - lengths
    return np.logical_and.reduceat(is_there[_numbers(distinct.indices)], starts)


def _split(sides: Any) -> Any:
    is_odd = pc.invert(pc.match_substring_regex(sides, _PLAIN))
    written = pc.filter(sides, is_odd).to_pylist()
    odd = ["\n".join(names_in(unguard_formula(side.strip()))) for side in written]
    if not odd:
        return pc.split_pattern(sides, ", ")
    lines = pc.replace_substring(sides, ", ", "\n")
    return pc.split_pattern(pc.replace_with_mask(lines, is_odd, arrow_text.from_strings(odd)), "\n")


def _numbers(column: Any) -> Ints:
    if pa.types.is_dictionary(column.type):
        return looked_up(_numbers(column.dictionary), np.from_dlpack(column.indices))
    return np.from_dlpack(pc.cast(column, pa.int64())).view(np.int64)
