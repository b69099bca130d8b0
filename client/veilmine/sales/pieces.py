"""A file in pieces that each end with a whole row, for files too large to hold."""

import csv
import io
import itertools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TextIO

from veilmine.io import columnar, opening
from veilmine.io.content import (
    STANDARD_INPUT,
    starts_with,
    streamed_content,
    streamed_limit,
    too_large,
)
from veilmine.io.text import TextFile
from veilmine.sales import arff, frames, spmf
from veilmine.sales.detection import detect_layout
from veilmine.sales.layout import Hints, Layout

PIECE_CHARACTERS = 2**23


class Pieces(NamedTuple):
    layout: Layout
    line_count: int
    files: Iterator[TextFile]


def in_pieces(path: Path, hints: Hints) -> Pieces | None:
    """None for a file that can only be read whole."""
    if path == STANDARD_INPUT or not path.is_file():
        return None
    pieces = (_of_parquet if starts_with(path, opening.PARQUET) else _of_text)(path, hints)
    return pieces if pieces and pieces.layout.has_independent_rows else None


def _of_parquet(path: Path, hints: Hints) -> Pieces | None:
    with columnar.opened_parquet(path) as (file, _):
        rows = file.metadata.num_rows
    if not rows or hints.skip_lines or frames.starts_one_hot(path, hints):
        return None
    pieces = columnar.parquet_pieces(path)
    first = next(pieces)
    return Pieces(detect_layout(first, hints), rows, itertools.chain([first], pieces))


def _of_text(path: Path, hints: Hints) -> Pieces | None:
    if not (line_count := _count_utf8_lines(path)):
        return None
    top, skipped = next(_text_pieces(path)), hints.skip_lines or 0
    if top.is_blank() or arff.is_arff(top) or not opening.is_plain(top):
        return None
    first = next(_text_pieces(path, skipped), None) if skipped else top
    if not first or spmf.without_metadata(first)[0] is not first:
        return None
    layout = detect_layout(first, hints)
    return Pieces(layout, line_count, _text_pieces(path, skipped, layout.separator))


def _count_utf8_lines(path: Path) -> int:
    """0 for any other content. It comes first, so that a file that unpacks without end stops it."""
    lines, size, limit = 0, 0, streamed_limit(path)
    with suppress(UnicodeError), _opened_text(path) as file:
        while text := file.read(PIECE_CHARACTERS):
            if "\0" in text:
                return 0
            lines += max(text.count("\n"), text.count("\r"), 1)
            if (size := size + len(text)) > limit:
                raise too_large(str(path), limit)
        return lines
    return 0


def _text_pieces(path: Path, skipped: int = 0, separator: str | None = None) -> Iterator[TextFile]:
    """Until the separator is known, a piece may end inside a quoted cell."""
    with _opened_text(path) as file:
        lines_before = sum(1 for _ in itertools.islice(file, skipped))
        while lines := file.readlines(PIECE_CHARACTERS):
            if separator and any('"' in line for line in lines):
                _complete_last_row(lines, file, separator)
            yield TextFile(path, "".join(lines).encode(), lines_before, lines_cut=skipped)
            lines_before += len(lines)


@contextmanager
def _opened_text(path: Path) -> Iterator[TextIO]:
    with (
        streamed_content(path) as stream,
        io.TextIOWrapper(stream, encoding="utf-8-sig", newline="") as file,
    ):
        yield file


def _complete_last_row(lines: list[str], file: TextIO, separator: str) -> None:
    def read_on() -> Iterator[str]:
        yield from lines.copy()
        for line in iter(file.readline, ""):
            lines.append(line)
            yield line

    rows = csv.reader(read_on(), delimiter=separator, skipinitialspace=True, strict=True)
    # Reading the piece meets the same fault, and names its line.
    with suppress(csv.Error):
        while rows.line_num < len(lines):
            next(rows)
