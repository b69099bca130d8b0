"""A text file's lines and its rows of cells."""

import _csv
import csv
import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import charset_normalizer

from veilmine.io.content import name_of, read_content
from veilmine_common.errors import InputError

Row = list[str]

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
_EXCEL_SEPARATOR_LINE = re.compile(rb"sep=([,;\t|])")
_ENCODINGS = ["utf_16", "utf_8", "cp1252"]


@dataclass(frozen=True)
class TextFile:
    path: Path
    utf8: bytes
    # For a piece of a file.
    lines_before: int = 0
    # True for CSV made from another format. Its "lines" are rows, as a spreadsheet numbers them.
    is_converted: bool = False
    sheet: str | None = None
    # For a format that has titles and types: its first row is a header, and these hold lists.
    has_header: bool = False
    list_columns: tuple[int, ...] = ()
    # The lines that were taken off the top, and those that only decorated the table.
    lines_cut: int = 0
    lines_of_markup: int = 0

    @classmethod
    def read(cls, path: Path) -> Self:
        """Text in a file, perhaps gzip, or on standard input if the path is `-`."""
        return cls.decoded(path, read_content(path))

    @classmethod
    def decoded(cls, path: Path, content: bytes) -> Self:
        # Product codes look like noise to the library's scores, so the order alone decides.
        readings = charset_normalizer.from_bytes(
            content, cp_isolation=_ENCODINGS, threshold=math.inf
        )
        decoded = min(
            readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None
        )
        if decoded is None or "\0" in str(decoded):
            raise InputError(
                f"{name_of(path)} is binary, not text. Save or export it as CSV (UTF-8)."
            )
        return cls(path, str(decoded).encode())

    @property
    def name(self) -> str:
        """For messages."""
        return name_of(self.path) + (f' (sheet "{self.sheet}")' if self.sheet else "")

    def is_blank(self) -> bool:
        return not self.utf8 or self.utf8.isspace()

    def lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self.utf8), encoding="utf-8", newline="")

    def rows(self, separator: str, strict: bool = True) -> Iterator[tuple[int, Row]]:
        """Each row with its first line's number. Unless strict, a stray quote swallows lines."""
        reader = self._reader(separator, strict)
        line = self.lines_before + 1
        try:
            for row in reader:
                yield line, row
                line = line + 1 if self.is_converted else self.lines_before + reader.line_num + 1
        except csv.Error as error:
            if strict:
                raise InputError(
                    f"Line {line} of {self.name} is not valid CSV ({error}). "
                    "Look for a stray quote there; inside a quoted name, write a quote twice."
                ) from None

    def after_rows(self, count: int, separator: str) -> memoryview:
        """The text under its first rows."""
        reader = self._reader(separator, strict=False)
        for _ in zip(range(count), reader, strict=False):
            pass
        above = zip(range(reader.line_num), self.lines(), strict=False)
        return memoryview(self.utf8)[sum(len(line.encode()) for _, line in above) :]

    def without_first_lines(self, count: int) -> Self:
        if self.is_converted:
            rest = bytes(self.after_rows(count, ","))
        else:
            above = zip(range(count), self.lines(), strict=False)
            rest = self.utf8[sum(len(line.encode()) for _, line in above) :]
        before, cut = self.lines_before + count, self.lines_cut + count
        return replace(self, utf8=rest, has_header=False, lines_before=before, lines_cut=cut)

    def _reader(self, separator: str, strict: bool) -> "_csv.Reader":
        return csv.reader(self.lines(), delimiter=separator, skipinitialspace=True, strict=strict)


def possible_separators(file: TextFile) -> list[str]:
    if file.is_converted:
        return [","]
    if declared := _EXCEL_SEPARATOR_LINE.match(file.utf8):
        return [declared[1].decode()]
    return [mark for mark in SEPARATORS.values() if mark.encode() in file.utf8] or [","]


def filled(row: Row) -> Row:
    return [cell.strip() for cell in row if cell.strip()]
