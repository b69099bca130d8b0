"""Reading RULES and ITEMSETS files back."""

import functools
import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from veilmine.io.batches import BULK_BYTES
from veilmine.io.content import read_content
from veilmine.io.formulas import unguard_formula
from veilmine.io.names import name_key, split_names
from veilmine.io.text import TextFile
from veilmine.rules.files import COUNT_COLUMNS, ITEMSET_FORMATS, RULES_VERSION, format_of
from veilmine.rules.provenance import FIELDS, Provenance
from veilmine.rules.rule import Itemset, Rule
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike

# Each with its line or row.
_Records = Iterator[tuple[int, Any]]

SIDES = ("antecedents", "consequents")
RULE_FIELDS = (*SIDES, *COUNT_COLUMNS, "format_version", "revenue")
_BROKEN = (KeyError, TypeError, ValueError, OverflowError)
_HEADER_DEPTH = 30
_SIDES_REMEMBERED = 2**16


def read_rules(path: PathLike) -> list[Rule]:
    """The rules that `mine` saved, in any format. Measures follow from the saved counts."""
    return list(each_rule(Path(path)))


def read_itemsets(path: PathLike) -> list[Itemset]:
    """The itemsets that `mine` saved, in any format."""
    path, itemsets = Path(path), []
    refusal = InputError(f"{path} is not an itemsets file. Give one that `--itemsets` wrote.")
    format_of(path, ITEMSET_FORMATS)
    for line, record in _records(path, ("items", "count"), refusal):
        try:
            itemsets.append(Itemset(names_in(record["items"]), int(record["count"])))
        except _BROKEN:
            raise InputError(f"Line {line} of {path} is not an itemset with its count.") from None
    return itemsets


def each_rule(path: Path) -> Iterator[Rule]:
    advice = "Give one that `veilmine mine -o` wrote."
    refusal = InputError(f"{path} is not a rules file. {advice}")
    split = functools.lru_cache(_SIDES_REMEMBERED)(names_in)
    for line, record in _records(path, RULE_FIELDS, refusal):
        try:
            if int(record["format_version"]) > RULES_VERSION:
                raise InputError(f"{path} is from a newer Veilmine. Upgrade this one.")
            rule = rule_of(record, split)
        except _BROKEN:
            raise InputError(
                f"Line {line} of {path} is not a whole rule with its counts. {advice}"
            ) from None
        yield rule


def read_provenance(path: Path) -> Provenance | None:
    """None for a file of version 1, or with no rule."""
    refusal = InputError(f"{path} is not a rules file. Give one that `veilmine mine -o` wrote.")
    for line, record in _records(path, (*SIDES, "format_version", *FIELDS), refusal):
        try:
            version = int(record["format_version"])
            return Provenance.from_cells(record) if version == RULES_VERSION else None
        except _BROKEN:
            raise InputError(
                f"Line {line} of {path} is not a whole rule with how it was mined. Keep every "
                "column of the file that `veilmine mine -o` wrote."
            ) from None
    return None


def is_large(path: Path) -> bool:
    """Whether sifting the file repays loading Arrow."""
    return path.is_file() and path.stat().st_size >= BULK_BYTES


def rule_of(record: Any, split: Callable[[str], tuple[str, ...]] | None = None) -> Rule:
    sides = record["antecedents"], record["consequents"]
    left, right = map(split if split and isinstance(sides[0], str) else names_in, sides)
    count, on_left, on_right, baskets = (int(record[each]) for each in COUNT_COLUMNS)
    if not 1 <= count <= min(on_left, on_right) <= on_left + on_right - count <= baskets:
        raise ValueError
    return Rule(left, right, count, on_left, on_right, baskets, _money(record.get("revenue")))


def names_in(value: object) -> tuple[str, ...]:
    items = split_names(unguard_formula(value.strip())) if isinstance(value, str) else value
    if (
        not isinstance(items, list | tuple)
        or not items
        or not all(isinstance(item, str) for item in items)
    ):
        raise ValueError
    return tuple(items)


def _money(value: Any) -> float | None:
    """A spreadsheet may have dressed it as currency. The rule stands without it."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _records(path: Path, fields: Sequence[str], refusal: InputError) -> _Records:
    """The first two of `fields` are what a header is known by."""
    form = format_of(path)
    if form == ".pmml":
        from veilmine.rules.pmml import read_pmml

        return read_pmml(read_content(path))
    if form == ".parquet":
        return _parquet_records(read_content(path), fields, refusal)
    if form == ".jsonl":
        return _json_records(TextFile.read(path))
    from veilmine.io.opening import open_sheets

    # A spreadsheet may have saved it again, with its own separator or under a title.
    for file, separator in itertools.product(open_sheets(path), ",;\t"):
        for line, row in itertools.islice(file.rows(separator, strict=False), _HEADER_DEPTH):
            header = [name_key(cell).replace(" ", "_") for cell in row]
            if set(fields[:2]) <= set(header):
                return _rows_under(header, line, file, separator)
    raise refusal


def _rows_under(header: list[str], header_line: int, file: TextFile, separator: str) -> _Records:
    for line, cells in file.rows(separator):
        if line > header_line and any(map(str.strip, cells)):
            record = dict(zip(header, cells, strict=False))
            if separator == ";" and "revenue" in record:
                record["revenue"] = record["revenue"].replace(",", ".")
            yield line, record


def _json_records(file: TextFile) -> _Records:
    for line, text in enumerate(file.lines(), 1):
        if text.strip():
            try:
                yield line, json.loads(text)
            except (ValueError, RecursionError):
                yield line, None


def _parquet_records(content: bytes, fields: Sequence[str], refusal: InputError) -> _Records:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(content))
        present = [field for field in fields if field in file.schema_arrow.names]
        if not set(fields[:2]) <= set(present):
            raise refusal
        batches = (batch.to_pylist() for batch in file.iter_batches(columns=present))
        yield from enumerate(itertools.chain.from_iterable(batches), 1)
    except (pa.ArrowException, OSError):
        raise refusal from None
