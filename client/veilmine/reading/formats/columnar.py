"""Parquet files, and any other table that Arrow holds."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from veilmine import arrow_text
from veilmine.reading.content import name_of, too_large
from veilmine.reading.formats.values import LOOKS_GUARDED, cell_text, from_rows
from veilmine.reading.text import TextFile
from veilmine_common.errors import InputError
from veilmine_common.limits import MAX_FILE_BYTES

ROWS_AT_ONCE = 2**16
_PANDAS_INDEX = "__index_level_"


def read_parquet(path: Path, content: bytes) -> TextFile:
    try:
        file = parquet.ParquetFile(pa.BufferReader(content))
        if file.metadata.num_rows * file.metadata.num_columns > MAX_FILE_BYTES:
            raise too_large(name_of(path))
        titles = [name for name in file.schema_arrow.names if not name.startswith(_PANDAS_INDEX)]
        batches = file.iter_batches(ROWS_AT_ONCE, columns=titles)
        return from_batches(path, titles, (batch.columns for batch in batches))
    except (pa.ArrowException, OSError):
        raise InputError(
            f"{name_of(path)} is Parquet, but damaged or cut short. Get a whole copy."
        ) from None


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
    return TextFile(path, content.getvalue(), is_converted=True)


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
        return pc.replace_substring_regex(pc.cast(cells, pa.large_string()), LOOKS_GUARDED, r"'\1")
    if pa.types.is_nested(kind):
        return arrow_text.from_strings(list(map(cell_text, cells.to_pylist())))
    if kind == pa.float32():
        # Through its shortest digits, so that 2.1 does not become 2.0999999046325684.
        cells = pc.cast(pc.cast(cells, pa.string()), pa.float64())
    distinct = pc.dictionary_encode(cells)
    texts = arrow_text.from_strings(list(map(cell_text, distinct.dictionary.to_pylist())))
    return pc.take(texts, distinct.indices)
