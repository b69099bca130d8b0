"""Parquet files, and any other table that Arrow holds. Their cells are never parsed from text."""

import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from veilmine.io import arrow_text
from veilmine.io.column import by_first_use
from veilmine.io.content import held_whole, name_of, streamed_limit, too_large
from veilmine.io.formulas import GUARDED, WITH_ANOTHER_GUARD
from veilmine.io.limits import MAX_FILE_BYTES
from veilmine.io.text import TOP_BYTES, TextFile, TypedBatches
from veilmine.io.values import cell_text, from_rows
from veilmine_common.errors import InputError

CELLS_AT_ONCE = 2**21
_TOP_ROWS = 1024
_PANDAS_INDEX = "__index_level_"


def read_parquet(path: Path, content: bytes | None) -> TextFile:
    """Open a Parquet file as a table. Without `content`, it is read from the disk."""
    with _damage_reported(path):
        file = _parquet_file(path, content, [], None)
        metadata, schema = file.metadata, file.schema_arrow
        places = [at for at, name in enumerate(schema.names) if not name.startswith(_PANDAS_INDEX)]
        limit = streamed_limit(path) if content is None else MAX_FILE_BYTES
        if metadata.num_rows * metadata.num_columns > limit:
            raise too_large(name_of(path), limit)
    fields = [schema.field(at) for at in places]
    titles = [field.name for field in fields]
    are_distinct = len(set(titles)) == len(titles)
    # A text that the file stores once is then never written out for each row.
    texts = [each.name for each in fields if each.type in (pa.string(), pa.large_string())]
    with _damage_reported(path):
        file = _parquet_file(path, content, texts * are_distinct, metadata)

    def batches(wanted: Sequence[int], most_rows: int = CELLS_AT_ONCE) -> Iterator[list[Any]]:
        rows = min(max(CELLS_AT_ONCE // max(len(wanted), 8), 1), most_rows)
        names = [titles[at] for at in wanted] if are_distinct else None
        with _damage_reported(path):
            for batch in file.iter_batches(rows, columns=names):
                yield batch.columns if names else [batch.column(places[at]) for at in wanted]

    return _with_top(path, fields, batches, batches(range(len(fields)), _TOP_ROWS))


def read_arrow(path: Path, table: Any) -> TextFile:
    """Open an Arrow table. `path` is only its name in messages."""

    def batches(wanted: Sequence[int]) -> Iterator[list[Any]]:
        rows = max(CELLS_AT_ONCE // max(len(wanted), 8), 1)
        return (batch.columns for batch in table.select(wanted).to_batches(rows))

    return _with_top(path, list(table.schema), batches, batches(range(table.num_columns)))


def as_whole_text(file: TextFile) -> TextFile:
    """The same table with all of its rows as CSV text."""
    assert file.typed_batches
    header = next(file.rows(","))[1]
    top = file.utf8[: len(file.utf8) - len(file.without_first_rows(1, ",").utf8)]
    blocks = map(_as_csv, file.typed_batches(range(len(header))))
    return replace(
        file, utf8=held_whole(itertools.chain([top], blocks), file.name), typed_batches=None
    )


def as_coded(cells: Any) -> arrow_text.Coded:
    """The text that a CSV export would have for each cell, made once for each distinct value."""
    kind = cells.type
    is_plain = not (
        pa.types.is_nested(kind) or pa.types.is_null(kind) or isinstance(kind, pa.BaseExtensionType)
    )
    cells = cells if is_plain else _as_text(cells)
    blank = arrow_text.from_strings([""])
    if pa.types.is_dictionary(kind):
        # A dictionary may hold values that no cell has. A null takes the code after them.
        count = len(cells.dictionary)
        indices = pc.coalesce(cells.indices, arrow_text.wrapped(np.array([count], np.int32))[0])
        codes, used = by_first_use(np.from_dlpack(indices).astype(np.intp), count + 1)
        every = pa.concat_arrays([pc.cast(_as_text(cells.dictionary), pa.large_string()), blank])
        return arrow_text.Coded(codes, pc.coalesce(arrow_text.picked(every, used), blank[0]))
    if pa.types.is_signed_integer(kind) and len(cells) and not cells.null_count:
        numbers = np.from_dlpack(cells).astype(np.int64, copy=False)
        # Quantities lie close together, and Arrow's hash table is slow on those.
        if (span := int(numbers.max()) - (least := int(numbers.min()))) <= len(numbers):
            codes, used = by_first_use(numbers - least, span + 1)
            return arrow_text.Coded(codes, arrow_text.from_numbers(used + least))
    coded = pc.dictionary_encode(cells, null_encoding="encode")
    texts = pc.cast(_as_text(coded.dictionary) if is_plain else coded.dictionary, pa.large_string())
    return arrow_text.Coded(
        np.from_dlpack(coded.indices).view(np.int32), pc.coalesce(texts, blank[0])
    )


def _parquet_file(path: Path, content: bytes | None, texts: list[str], metadata: Any) -> Any:
    source = pa.OSFile(str(path)) if content is None else pa.BufferReader(content)
    # Without these two, Arrow would hold a whole row group, which can be the whole file.
    buffering = {"buffer_size": 2**20, "pre_buffer": False}
    return parquet.ParquetFile(source, metadata=metadata, read_dictionary=texts, **buffering)


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError):
        raise InputError(
            f"{name_of(path)} is Parquet, but damaged or cut short. Get a whole copy."
        ) from None


def _with_top(
    path: Path, fields: list[Any], batches: TypedBatches, first: Iterator[list[Any]]
) -> TextFile:
    """A table whose first rows are CSV text, by which its layout is judged."""
    top, rows = from_rows(path, [[field.name for field in fields]]).utf8, 0
    # A wide table shows its layout in fewer rows.
    wanted = min(_TOP_ROWS, max(TOP_BYTES // max(16 * len(fields), 1), 16))
    for arrays in first if fields else ():
        top += _as_csv([cells.slice(0, wanted - rows) for cells in arrays])
        if (rows := rows + len(arrays[0])) >= wanted:
            break
    kinds = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
    lists = tuple(at for at, field in enumerate(fields) if isinstance(field.type, kinds))
    return TextFile(
        path, top, is_converted=True, has_header=True, list_columns=lists, typed_batches=batches
    )


def _as_csv(arrays: Iterable[Any]) -> bytes:
    content, texts = io.BytesIO(), list(map(_as_text, arrays))
    batch = pa.RecordBatch.from_arrays(texts, [""] * len(texts))
    csv.write_csv(batch, content, csv.WriteOptions(include_header=False))
    return content.getvalue()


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
        if b"'" not in (texts.buffers()[2] or pa.py_buffer(b"")).to_pybytes():
            return texts
        return pc.replace_substring_regex(texts, GUARDED, WITH_ANOTHER_GUARD)
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return arrow_text.from_strings(list(map(cell_text, cells.to_pylist())))
    if kind == pa.float32():
        # Through its shortest digits, so that 2.1 does not become 2.0999999046325684.
        cells = pc.cast(pc.cast(cells, pa.string()), pa.float64())
    distinct = pc.dictionary_encode(cells)
    texts = arrow_text.from_strings(list(map(cell_text, distinct.dictionary.to_pylist())))
    return pc.take(texts, distinct.indices)
