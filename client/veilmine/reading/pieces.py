"""A text file in pieces that each end with a whole row, for files too large to hold."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from veilmine.reading.content import STANDARD_INPUT, streamed_content, streamed_size
from veilmine.reading.detection import detect_layout
from veilmine.reading.formats import arff, opening, spmf
from veilmine.reading.layout import Hints, Layout
from veilmine.reading.text import TextFile

PIECE_CHARACTERS = 2**23


class NotPlainTextError(Exception):
    """The file can only be read whole."""


def plain_size(path: Path) -> int:
    """Ask for it first, since it refuses a file that unpacks without end."""
    if path == STANDARD_INPUT or not path.is_file():
        raise NotPlainTextError
    return streamed_size(path)


def plain_layout(path: Path, hints: Hints) -> Layout:
    """The layout of a file that can be read in pieces."""
    first = next(pieces(path, None), None)
    if not first or first.is_blank() or hints.skip_lines or arff.is_arff(first):
        raise NotPlainTextError
    if not opening.is_plain(first) or spmf.without_metadata(first)[0] is not first:
        raise NotPlainTextError
    layout = detect_layout(first, hints)
    if not layout.has_independent_rows:
        raise NotPlainTextError
    return layout


def pieces(path: Path, separator: str | None) -> Iterator[TextFile]:
    """Until the separator is known, a piece may end inside a quoted cell."""
    lines_before = 0
    try:
        with (
            streamed_content(path) as stream,
            io.TextIOWrapper(stream, encoding="utf-8-sig", newline="") as file,
        ):
            while lines := file.readlines(PIECE_CHARACTERS):
                if separator and any('"' in line for line in lines):
                    _complete_last_row(lines, file, separator)
                text = "".join(lines)
                if "\0" in text:
                    raise UnicodeError
                yield TextFile(path, text.encode(), lines_before)
                lines_before += len(lines)
    except UnicodeError:
        raise NotPlainTextError from None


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
