"""Splitting large, regular files into cells with Arrow.

Each function gives None unless the text is one that the csv module would read the same way. That
module then reads it, and can name the line of a fault.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from veilmine.io import arrow_text
from veilmine.io.column import Coder, Column
from veilmine_common.machine import usable_cores
from veilmine_common.ragged import Ints

_BLOCK_BYTES = 2**20
_BLOCKS_AT_ONCE = 32
_LINE_END = re.compile(rb"[\r\n]")
_QUOTE = re.compile(rb'"')


def split_lines(text: memoryview, separator: str) -> tuple[Ints, Column] | None:
    """Each line's number of cells, and all the cells."""
    if _QUOTE.search(text):
        return None
    coder, lengths, blocks = Coder(), [np.empty(0, dtype=np.int32)], _blocks(text)
    with ThreadPoolExecutor(usable_cores()) as threads:
        while some := list(itertools.islice(blocks, _BLOCKS_AT_ONCE)):
            for block_lengths, cells in threads.map(partial(_split_block, separator), some):
                lengths.append(block_lengths)
                coder.add_column(cells)
    return np.concatenate(lengths), coder.column()


def read_columns(
    text: memoryview, separator: str, width: int, wanted: Sequence[int]
) -> tuple[list[Column], int] | None:
    """Some columns of a table whose rows all have this width, and how many rows are blank."""
    mark = re.escape(separator)
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^" {mark}\r\n][^{mark}\r\n]*)?)'
    whole = arrow_text.from_bytes(text, (0, len(text)))
    is_plain = rf"^(?:{cell}[{mark}\r\n])*{cell}$"
    if separator == " " or not pc.match_substring_regex(whole, is_plain)[0].as_py():
        return None
    names = [str(column) for column in range(width)]
    try:
        table = csv.read_csv(
            pa.py_buffer(text),
            csv.ReadOptions(column_names=names),
            csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            csv.ConvertOptions(
                include_columns=[names[column] for column in wanted],
                column_types=dict.fromkeys(names, pa.large_string()),
            ),
        )
    except pa.ArrowInvalid:
        return None
    if not len(table):
        return None
    columns = [_coded(cells.combine_chunks()) for cells in table.columns]
    return columns, _blank_rows(text, mark, width) if "" in columns[0].texts else 0


def _blocks(text: memoryview) -> Iterator[memoryview]:
    start = 0
    while start < len(text):
        end = _LINE_END.search(text, start + _BLOCK_BYTES)
        stop = end.end() if end else len(text)
        yield text[start:stop]
        start = stop


def _split_block(separator: str, block: memoryview) -> tuple[Ints, Column]:
    """A line ending becomes a separator too, so one scan finds every cell."""
    content = np.frombuffer(block, dtype=np.uint8)
    is_line_end = (content == ord("\n")) | (content == ord("\r"))
    ends = np.flatnonzero(is_line_end | (content == ord(separator)))
    last_cells = np.append(np.flatnonzero(is_line_end[ends]), len(ends))
    starts = np.concatenate(([0], ends + 1, [len(block)]))
    cells = _coded(arrow_text.from_bytes(block, starts))
    texts = [cell.rstrip(f"{separator}\r\n") for cell in cells.texts]
    return np.diff(last_cells, prepend=-1).astype(np.int32), Column(cells.codes, texts)


def _coded(cells: Any) -> Column:
    encoded = pc.dictionary_encode(cells)
    return Column(np.from_dlpack(encoded.indices).view(np.int32), encoded.dictionary.to_pylist())


def _blank_rows(text: memoryview, mark: str, width: int) -> int:
    blank = '(?:""| *)'
    row = rf"(?<![^\r\n]){blank}(?:{mark}{blank}){{{width - 1}}}(?![^\r\n])"
    return sum(1 for _ in re.finditer(row.encode(), text))
