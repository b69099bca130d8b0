"""A table's rows in batches of coded cells, a block at a time and on every core.

Python's csv module defines what a text means. A large block goes to Arrow or numpy if they would
read it the same way, and otherwise to that module, which can name the line of a fault.
"""

import csv
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from veilmine.io.blocks import in_threads, release_unused_memory
from veilmine.io.column import Column, Stack, coded_lists, looked_up
from veilmine.io.text import OpenQuoteError, Row, TextFile
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Mask

if TYPE_CHECKING:
    from veilmine.io import arrow_text

_In = TypeVar("_In")
_Out = TypeVar("_Out")

# Under this size, the csv module has finished before Arrow has loaded.
BULK_BYTES = 2**19
_BLOCK_BYTES = 2**22
_LINE_END = re.compile(rb"\r\n?|\n")
_QUOTE, _NEWLINE, _RETURN = b'"\n\r'


@dataclass(frozen=True, eq=False)
class RowBatch:
    """Some rows, with all of their cells. An empty line is a row with none."""

    lengths: Ints
    cells: Column
    # The line of the file on which each starts.
    lines: Ints

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths, dtype=np.int64) - self.lengths

    def places(self, cells: Ints) -> tuple[Ints, Ints]:
        """The row and the column of each of these cells."""
        rows = self.starts.searchsorted(cells, side="right") - 1
        return rows, cells - self.starts[rows]

    def column(self, position: int) -> Column:
        """The cells at one position, blank in the rows that are too short to have it."""
        codes = np.full(len(self), len(self.cells.texts), dtype=np.int32)
        has_it = self.lengths > position
        codes[has_it] = self.cells.codes[self.starts[has_it] + position]
        return Column(codes, [*self.cells.texts, ""]).compacted()

    def have_text(self) -> Mask:
        """Which rows have a cell that is not blank."""
        running = np.append(0, np.cumsum(self.cells.where(str.strip), dtype=np.int32))
        have: Mask = running[self.starts + self.lengths] > running[self.starts]
        return have

    def at(self, is_kept: Mask) -> "RowBatch":
        if is_kept.all():
            return self
        cells = self.cells.at(np.repeat(is_kept, self.lengths))
        return RowBatch(self.lengths[is_kept], cells, self.lines[is_kept])


class ColumnBatch(NamedTuple):
    """Some columns of some rows, by their positions."""

    cells: dict[int, Column]
    # Rows with nothing in any cell, wanted or not.
    blank_rows: int


class NumberedBatch(NamedTuple):
    """Some columns of some rows that are not blank, with the line of each row."""

    cells: dict[int, Column]
    lines: Ints
    # The rows that have text past the header.
    are_wider: Mask


class _ArrowBatch(NamedTuple):
    """A `ColumnBatch` as Arrow holds it, before any text is a Python object."""

    cells: dict[int, "arrow_text.Coded"]
    blank_rows: int

    def as_columns(self) -> ColumnBatch:
        return ColumnBatch(
            {at: each.as_column() for at, each in self.cells.items()}, self.blank_rows
        )


@dataclass(frozen=True)
class Body:
    """The rows of a file under its header, less the header's repeats. It can be read once.

    Given a `width`, a row with text past it is refused, if there is a header.
    """

    file: TextFile
    separator: str
    skipped_rows: int
    header: Row
    width: int = 0

    def rows(self) -> Iterator[RowBatch]:
        """Every row with all of its cells, in batches."""
        if self.file.typed_batches:
            return map(self._checked, self._typed_rows())
        split = partial(_split, self.separator)
        return map(self._checked, self._parsed(split, _numbered, lambda rows: rows))

    def columns(self, wanted: Iterable[int]) -> Iterator[ColumnBatch]:
        """The wanted columns, in batches. A row that is too short for one has a blank there."""
        for batch in self._columns(list(dict.fromkeys(wanted))):
            yield self._without_headers(
                batch.as_columns() if isinstance(batch, _ArrowBatch) else batch
            )

    def whole_columns(self, wanted: Iterable[int]) -> ColumnBatch:
        """All of `columns` as one. A text that many batches have becomes a Python object once."""
        positions = list(dict.fromkeys(wanted))
        batches = self._columns(positions)
        first = list(itertools.islice(batches, 2))
        if len(first) < 2 and not any(isinstance(batch, _ArrowBatch) for batch in first):
            none = ColumnBatch({at: Stack().column() for at in positions}, 0)
            return self._without_headers(next(iter(first), none))  # type: ignore[arg-type]
        from veilmine.io import arrow_text

        stacks, blank_rows = {at: arrow_text.CodedStack() for at in positions}, 0
        for batch in itertools.chain(first, batches):
            blank_rows += batch.blank_rows
            for at, cells in batch.cells.items():
                stacks[at].add(
                    arrow_text.Coded.of_column(cells) if isinstance(cells, Column) else cells
                )
        first.clear()
        finished = in_threads(lambda at: stacks.pop(at).column(), positions)
        whole = dict(zip(positions, finished, strict=True))
        release_unused_memory()
        return self._without_headers(ColumnBatch(whole, blank_rows))

    def numbered_columns(self, wanted: Iterable[int]) -> Iterator[NumberedBatch]:
        """`columns` for callers that name lines. Only an irregular block is split whole."""
        positions, width = list(dict.fromkeys(wanted)), len(self.header)

        def of_rows(rows: RowBatch) -> NumberedBatch:
            rows = self._checked(rows)
            rows = rows.at(rows.have_text())
            are_wider = np.zeros(len(rows), np.bool_)
            if (rows.lengths > width).any():
                owners, places = rows.places(np.flatnonzero(rows.cells.where(str.strip)))
                are_wider[owners[places >= width]] = True
            return NumberedBatch({at: rows.column(at) for at in positions}, rows.lines, are_wider)

        def in_bulk(block: bytes) -> ColumnBatch | tuple[Ints, Column] | None:
            coded = _project(self.separator, width, positions, block)
            line_count = _count_lines(block) + (not block.endswith((b"\n", b"\r")))
            if (
                coded
                and not coded.blank_rows
                and len(coded.cells[positions[0]].codes) == line_count
            ):
                found = coded.as_columns()
                if replace(self, width=width)._without_headers(found) is found:
                    return found
            return _split(self.separator, block)

        def finish(found: ColumnBatch | tuple[Ints, Column], before: int) -> NumberedBatch:
            if not isinstance(found, ColumnBatch):
                return of_rows(_numbered(found, before))
            lines = np.arange(len(found.cells[positions[0]])) + before + 1
            return NumberedBatch(found.cells, lines, np.zeros(len(lines), np.bool_))

        def typed() -> Iterator[NumberedBatch]:
            before = self.file.lines_before + self.skipped_rows
            for batch in self._typed_columns(positions):
                cells, lines, are_wider = finish(batch.as_columns(), before)
                before += len(lines)
                kept = np.logical_or.reduce([each.where(str.strip) for each in cells.values()])
                cells = {at: each.at(kept).compacted() for at, each in cells.items()}
                yield NumberedBatch(cells, lines[kept], are_wider[kept])

        return typed() if self.file.typed_batches else self._parsed(in_bulk, finish, of_rows)

    def _columns(self, positions: list[int]) -> Iterator[ColumnBatch | _ArrowBatch]:
        if self.file.typed_batches:
            return self._typed_columns(positions)

        def of_rows(rows: RowBatch) -> ColumnBatch | _ArrowBatch:
            rows = self._checked(rows)
            rows = rows.at(rows.lengths > 0)
            blank_rows = len(rows) - int(rows.have_text().sum())
            return ColumnBatch({at: rows.column(at) for at in positions}, blank_rows)

        project = partial(_project, self.separator, self.width, positions)
        return self._parsed(project, lambda found, _: found, of_rows)

    def _parsed(
        self,
        in_bulk: Callable[[bytes], _In | None],
        finish: Callable[[_In, int], _Out],
        of_rows: Callable[[RowBatch], _Out],
    ) -> Iterator[_Out]:
        """Each block, through `in_bulk` and `finish`, or else the csv module and `of_rows`.

        `in_bulk` runs in a thread, and gives None for a block that it might read differently.
        """
        file = self.file.without_first_rows(self.skipped_rows, self.separator)
        is_small = file.rest is None and len(file.utf8) < BULK_BYTES

        def attempt(block: bytes) -> tuple[bytes, _In | None, int]:
            return block, None if is_small else in_bulk(block), _count_lines(block)

        blocks = itertools.chain(_cut(file.utf8), file.rest or ())
        line, unfinished = file.lines_before, (b"", OpenQuoteError())
        for block, found, line_count in in_threads(attempt, blocks):
            if unfinished[0]:
                block, found, line_count = attempt(unfinished[0] + block)
            if found is None:
                try:
                    rows = _by_csv(replace(file, utf8=block, lines_before=line), self.separator)
                except OpenQuoteError as error:
                    unfinished = block, error
                    continue
            yield of_rows(rows) if found is None else finish(found, line)
            line, unfinished = line + line_count, (b"", unfinished[1])
        if unfinished[0]:
            raise unfinished[1]

    def _typed_columns(self, positions: Sequence[int]) -> Iterator[_ArrowBatch]:
        from veilmine.io.columnar import as_coded

        def convert(arrays: list[Any]) -> _ArrowBatch:
            cells = dict(zip(positions, map(as_coded, arrays), strict=True))
            is_blank: Mask | bool = True
            for column in cells.values():
                is_blank = is_blank & column.are_blank() if np.any(is_blank) else False
            return _ArrowBatch(cells, int(np.count_nonzero(is_blank)))

        def under_the_header(batches: Iterator[list[Any]]) -> Iterator[list[Any]]:
            # The header is the first of the skipped rows.
            skipped = self.file.lines_cut + self.skipped_rows - 1
            for arrays in batches:
                yield [cells.slice(min(max(skipped, 0), len(cells))) for cells in arrays]
                skipped -= len(arrays[0])

        assert self.file.typed_batches
        return in_threads(convert, under_the_header(self.file.typed_batches(positions)))

    def _typed_rows(self) -> Iterator[RowBatch]:
        width = len(next(self.file.rows(","), (0, []))[1])
        line = self.file.lines_before + self.skipped_rows
        for batch in self._typed_columns(range(width)) if width else ():
            cells = batch.as_columns().cells
            stacked, size = Stack(cells.values()).column(), len(cells[0])
            by_row = Column(stacked.codes.reshape(width, size).T.ravel(), stacked.texts)
            yield RowBatch(np.full(size, width), by_row, np.arange(size) + line + 1)
            line += size

    def _checked(self, rows: RowBatch) -> RowBatch:
        """The rows less the header's repeats. One with text past the width is refused."""
        if not self.header:
            return rows
        # A header comes again where exports were pasted together, perhaps after a BOM.
        is_header = rows.lengths == len(self.header)
        for position, title in enumerate(map(_as_title, self.header)):
            if not len(found := np.flatnonzero(is_header)):
                break
            cells = rows.cells.at(rows.starts[found] + position)
            is_header[found] = _are_title(cells.compacted(), title)
        rows = rows.at(~is_header)
        if self.width and (rows.lengths > self.width).any():
            owners, positions = rows.places(np.flatnonzero(rows.cells.where(str.strip)))
            for row in owners[positions >= self.width][:1].tolist():
                raise InputError(
                    f"Line {rows.lines[row]} of {self.file.name} has {rows.lengths[row]} cells "
                    f"under a header of {self.width}. "
                    f"Put quotes around any value that holds a {self.separator!r}."
                )
        return rows

    def _without_headers(self, found: ColumnBatch) -> ColumnBatch:
        if len(self.header) != self.width:
            return found
        is_header: Mask | bool = True
        # The column with the fewest texts first, as one nearly always settles it.
        for at, column in sorted(found.cells.items(), key=lambda each: len(each[1].texts)):
            is_header &= _are_title(column, _as_title(self.header[at]))
            if not np.any(is_header):
                return found
        is_kept = np.logical_not(is_header)
        return found._replace(cells={at: each.at(is_kept) for at, each in found.cells.items()})


def _as_title(text: str) -> str:
    return text.lstrip("\ufeff ")


def _are_title(cells: Column, title: str) -> Mask:
    return cells.where(lambda text: text.endswith(title) and _as_title(text) == title)


def _cut(text: bytes) -> Iterator[bytes]:
    """The text in blocks that each end with a line."""
    start = 0
    while start < len(text):
        end = _LINE_END.search(text, start + _BLOCK_BYTES)
        stop = end.end() if end else len(text)
        yield text[start:stop]
        start = stop


def _count_lines(block: bytes) -> int:
    content = np.frombuffer(block, dtype=np.uint8)
    is_end = content == _NEWLINE
    if b"\r" in block:
        is_end[:-1] |= (content[:-1] == _RETURN) & ~is_end[1:]
        is_end[-1:] |= content[-1:] == _RETURN
    return int(np.count_nonzero(is_end))


def _by_csv(piece: TextFile, separator: str) -> RowBatch:
    lines: list[int] = []

    def rows() -> Iterator[Row]:
        for line, row in piece.rows(separator):
            lines.append(line)
            yield row

    return RowBatch(*coded_lists(rows()), np.array(lines, dtype=np.int64))


def _numbered(found: tuple[Ints, Column], lines_before: int) -> RowBatch:
    return RowBatch(*found, np.arange(len(found[0])) + lines_before + 1)


def _split(separator: str, block: bytes) -> tuple[Ints, Column] | None:
    """Each line's number of cells, and all the cells; or None if any cell needs its quotes."""
    from veilmine.io import arrow_text

    block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
    block = block if block.endswith(b"\n") else block + b"\n"
    content = np.frombuffer(block, dtype=np.uint8)
    # A line ending is a separator too, so one scan finds every cell.
    ends = np.flatnonzero((content == _NEWLINE) | (content == ord(separator)))
    last_cells = np.flatnonzero(content[ends] == _NEWLINE)
    cells = arrow_text.Coded.of(arrow_text.from_bytes(block, np.append(0, ends + 1))).as_column()
    texts = [text[:-1].lstrip(" ") for text in cells.texts]
    for at, text in enumerate(texts if b'"' in block else ()):
        if text.startswith('"'):
            if len(text) < 2 or not text.endswith('"') or '"' in text[1:-1].replace('""', ""):
                return None
            texts[at] = text[1:-1].replace('""', '"')
    if max(map(len, texts)) > csv.field_size_limit():
        return None
    lengths = np.diff(last_cells, prepend=-1)
    # The csv module gives an empty line no cell, and passes over repeated spaces.
    is_gap = np.array([text == " " == separator for text in cells.texts])
    is_kept = ~looked_up(is_gap, cells.codes)
    is_kept[last_cells[(lengths == 1) & (np.diff(ends, prepend=-1)[last_cells] == 1)]] = False
    if is_kept.all():
        return lengths, Column(cells.codes, texts)
    lengths = np.diff(np.cumsum(is_kept)[last_cells], prepend=0)
    return lengths, Column(cells.codes[is_kept], texts)


def _project(separator: str, width: int, wanted: Sequence[int], block: bytes) -> _ArrowBatch | None:
    """Some columns; or None unless all rows have this width, and all quotes their usual use."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    from veilmine.io import arrow_text

    if (
        separator == " "
        or block.startswith(b"\xef\xbb\xbf")
        or not _has_plain_quotes(block, separator)
    ):
        return None
    names = [str(column) for column in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(block),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            arrow_csv.ConvertOptions(
                include_columns=[names[at] for at in wanted],
                column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string())),
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if not len(table) or table.columns[0].num_chunks > 1:
        return None
    cells = dict(
        zip(wanted, (arrow_text.Coded.of(each.chunk(0)) for each in table.columns), strict=True)
    )
    if any(column.longest() > csv.field_size_limit() for column in cells.values()):
        return None
    may_be_blank = all(column.are_blank().any() for column in cells.values())
    return _ArrowBatch(cells, _count_blank_rows(block, separator, width) if may_be_blank else 0)


def _has_plain_quotes(block: bytes, separator: str) -> bool:
    """Whether each quoted cell starts and ends with its quotes, and no space leads a quote."""
    if b'"' not in block:
        return True
    content = np.frombuffer(block, dtype=np.uint8)
    quotes = np.flatnonzero(content == _QUOTE)
    before, after = content[quotes[::2] - 1], content.take(quotes[1::2] + 1, mode="clip")
    before[:1][quotes[:1] == 0] = _NEWLINE
    is_edge = np.isin(np.arange(256), (_QUOTE, _NEWLINE, _RETURN, ord(separator)))
    if len(quotes) % 2 == 0 and is_edge[before].all() and is_edge[after].all():
        return True
    # Slower, but it also passes the inches of 12" pizza.
    import pyarrow.compute as pc

    from veilmine.io import arrow_text

    mark = re.escape(separator)
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^" {mark}\r\n][^{mark}\r\n]*)?)'
    whole = arrow_text.from_bytes(block, (0, len(block)))
    return bool(pc.match_substring_regex(whole, rf"^(?:{cell}[{mark}\r\n])*{cell}$")[0].as_py())


def _count_blank_rows(block: bytes, separator: str, width: int) -> int:
    blank = '(?:""| *)'
    row = rf"(?<![^\r\n]){blank}(?:{re.escape(separator)}{blank}){{{width - 1}}}(?![^\r\n])"
    return len(re.findall(row.encode(), block))
