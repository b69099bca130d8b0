"""Parquet files, and any other table that Arrow holds."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from veilmine.io import arrow_text
from veilmine.io.content import name_of, streamed_limit, too_large
from veilmine.io.formulas import GUARDED, WITH_ANOTHER_GUARD
from veilmine.io.text import TextFile
from veilmine.io.values import cell_text, from_rows
from veilmine_common.errors import InputError
from veilmine_common.limits import MAX_FILE_BYTES

ROWS_AT_ONCE = 2**16
_PANDAS_INDEX = "__index_level_"


def read_parquet(path: Path, content: bytes) -> TextFile:
    with opened_parquet(path, content) as (file, titles):
        return _text_of(path, file, titles, file.iter_batches(ROWS_AT_ONCE, columns=titles))


def parquet_pieces(path: Path) -> Iterator[TextFile]:
    """Each has the header."""
    with opened_parquet(path) as (file, titles):
        batches, rows_before, rows = [], 0, 0
        # With a dictionary column, a batch ends with its row group, however small that is.
        for batch in file.iter_batches(ROWS_AT_ONCE, columns=titles):
            batches.append(batch)
            rows += batch.num_rows
            if rows - rows_before >= ROWS_AT_ONCE or rows == file.metadata.num_rows:
                yield replace(_text_of(path, file, titles, batches), lines_before=rows_before)
                batches, rows_before = [], rows


@contextmanager
def opened_parquet(path: Path, content: bytes | None = None) -> Iterator[tuple[Any, list[str]]]:
    """The file, and the titles of its columns. Without `content`, it stays on the disk."""
    try:
        with pa.OSFile(str(path)) if content is None else pa.BufferReader(content) as source:
            # Or else Arrow would hold a whole row group, which can be the whole file.
            file = parquet.ParquetFile(source, buffer_size=2**20, pre_buffer=False)
            limit = streamed_limit(path) if content is None else MAX_FILE_BYTES
            if file.metadata.num_rows * file.metadata.num_columns > limit:
                raise too_large(name_of(path), limit)
            titles = file.schema_arrow.names
            yield file, [title for title in titles if not title.startswith(_PANDAS_INDEX)]
    except (pa.ArrowException, OSError):
        raise InputError(
            f"{name_of(path)} is Parquet, but damaged or cut short. Get a whole copy."
        ) from None


def list_columns(fields: Iterable[Any]) -> tuple[int, ...]:
    kinds = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
    return tuple(at for at, field in enumerate(fields) if isinstance(field.type, kinds))


def from_batches(
    path: Path, titles: Sequence[object], batches: Iterable[Sequence[Any]]
) -> TextFile:
    """Each batch is an Arrow array for each title."""
    content = io.BytesIO()
    content.write(from_rows(path, [titles]).utf8)
    for arrays in batches:
        texts = pa.RecordBatch.from_arrays(list(map(_as_text, arrays)), [""] * len(arrays))
        csv.write_csv(texts, content, csv.WriteOptions(include_header=False))
        if content.tell() > MAX_FILE_BYTES:
            raise too_large(name_of(path))
    return TextFile(path, content.getvalue(), is_converted=True, has_header=True)


def _text_of(path: Path, file: Any, titles: list[str], batches: Iterable[Any]) -> TextFile:
    text = from_batches(path, titles, (batch.columns for batch in batches))
    fields = (field for field in file.schema_arrow if field.name in titles)
    return replace(text, list_columns=list_columns(fields))


def _as_text(cells: Any) -> Any:
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return pc.take(_as_text(cells.dictionary), cells.indices)
    if pa.types.is_integer(kind) or pa.types.is_null(kind) or pa.types.is_boolean(kind):
        return cells if pa.types.is_integer(kind) else pc.cast(cells, pa.large_string())
    if pa.types.is_temporal(kind):
        texts = pc.cast(cells, pa.large_string())
        return pc.replace_substring_regex(texts, r"( 00:00:00)?\.0+$| 00:00:00$", "")
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        texts = pc.cast(cells, pa.large_string())
        return pc.replace_substring_regex(texts, GUARDED, WITH_ANOTHER_GUARD)
    if pa.types.is_nested(kind):
        return arrow_text.from_strings(list(map(cell_text, cells.to_pylist())))
    if kind == pa.float32():
        # Through its shortest digits, so that 2.1 does not become 2.0999999046325684.
        cells = pc.cast(pc.cast(cells, pa.string()), pa.float64())
    distinct = pc.dictionary_encode(cells)
    texts = arrow_text.from_strings(list(map(cell_text, distinct.dictionary.to_pylist())))
    return pc.take(texts, distinct.indices)
