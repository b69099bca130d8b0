"""A text file in pieces that each end with a whole row, for files too large to hold."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from veilmine.reading.text import TextFile
from veilmine_common.errors import InputError

PIECE_CHARACTERS = 2**23


def pieces(path: Path, separator: str | None) -> Iterator[TextFile]:
    """Until the separator is known, a piece may end inside a quoted cell."""
    lines_before = 0
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            while lines := file.readlines(PIECE_CHARACTERS):
                if separator and any('"' in line for line in lines):
                    _complete_last_row(lines, file, separator)
                text = "".join(lines)
                if "\0" in text:
                    raise UnicodeError
                yield TextFile(path, text.encode(), lines_before)
                lines_before += len(lines)
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8, which Spark needs. Save it so.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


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
