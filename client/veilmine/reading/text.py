"""A text file's lines and its rows of cells."""

import csv
import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import charset_normalizer

from veilmine_common.errors import InputError
from veilmine_common.files import read_input
from veilmine_common.limits import MAX_FILE_BYTES

Row = list[str]

_ENCODINGS = ["utf_16", "utf_8", "cp1252"]


@dataclass(frozen=True)
class TextFile:
    path: Path
    utf8: bytes
    # For a piece of a file.
    lines_before: int = 0

    @classmethod
    def read(cls, path: Path) -> Self:
        # Product codes look like noise to the library's scores, so the order alone decides.
        readings = charset_normalizer.from_bytes(
            read_input(path, MAX_FILE_BYTES), cp_isolation=_ENCODINGS, threshold=math.inf
        )
        decoded = min(
            readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None
        )
        if decoded is None or "\0" in str(decoded):
            raise InputError(f"{path} is binary, not text. Save or export it as CSV (UTF-8).")
        return cls(path, str(decoded).encode())

    def lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self.utf8), encoding="utf-8", newline="")

    def rows(self, separator: str, strict: bool = True) -> Iterator[tuple[int, Row]]:
        """Each row with its first line's number. Unless strict, a stray quote swallows lines."""
        reader = csv.reader(self.lines(), delimiter=separator, skipinitialspace=True, strict=strict)
        line = self.lines_before + 1
        try:
            for row in reader:
                yield line, row
                line = self.lines_before + reader.line_num + 1
        except csv.Error as error:
            if strict:
                raise InputError(
                    f"Line {line} of {self.path} is not valid CSV ({error}). "
                    "Look for a stray quote there; inside a quoted name, write a quote twice."
                ) from None


def filled(row: Row) -> Row:
    return [cell.strip() for cell in row if cell.strip()]
