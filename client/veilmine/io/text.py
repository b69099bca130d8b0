"""A text file: its bytes as UTF-8, its lines, and its rows of cells."""

import _csv
import codecs
import csv
import io
import itertools
import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from veilmine.io.content import BLOCK_BYTES, byte_blocks, held_whole, name_of
from veilmine.io.limits import MAX_LINE_BYTES
from veilmine_common.errors import InputError, LimitError

Row = list[str]
# Given the positions of some columns, gives their cells as an Arrow array each, in batches.
TypedBatches = Callable[[Sequence[int]], Iterator[list[Any]]]

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
SEPARATOR_NAMES = {mark: name for name, mark in SEPARATORS.items()}
# Of a longer text, this much is held to tell its layout by.
TOP_BYTES = 2**20
_EXCEL_SEPARATOR_LINE = re.compile(rb"sep=([,;\t|])")
_ENCODINGS = ["utf_8", "cp1252"]
_NOT_ASCII = re.compile(r'[^,;\t|"\r\n]{0,20}[^\x00-\x7f][^,;\t|"\r\n]{0,20}')


@dataclass(frozen=True)
class TextFile:
    """A whole file, or the top of a large one with the means to read the rest once."""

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
    # The text under `utf8`, in blocks that each end with a line.
    rest: Iterator[bytes] | None = None
    # For Parquet and frames: all of the rows under the header, of which `utf8` shows the first.
    typed_batches: TypedBatches | None = None
    # Pieces of text that were not UTF-8, and were read as Windows-1252. It grows as `rest` is read.
    guessed_texts: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> Self:
        """All the text in a file, perhaps gzip, or on standard input if the path is `-`."""
        return cls.streamed(path, byte_blocks(path)).whole()

    @classmethod
    def decoded(cls, path: Path, content: bytes) -> Self:
        """All the text in these bytes."""
        starts = range(0, len(content), BLOCK_BYTES)
        return cls.streamed(path, (content[at : at + BLOCK_BYTES] for at in starts)).whole()

    @classmethod
    def streamed(cls, path: Path, blocks: Iterator[bytes], encoding: str | None = None) -> Self:
        """The top of the text in these blocks, with the others left in `rest`."""
        first, guessed = next(blocks, b""), list[str]()
        blocks = itertools.chain([first], blocks)
        # Its lines cannot be told apart before it is decoded.
        if encoding or first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            blocks = _transcoded(blocks, encoding or "utf-16", name_of(path))
        texts = _as_utf8(_in_lines(blocks, name_of(path)), name_of(path), guessed)
        top = next(texts, b"").removeprefix(codecs.BOM_UTF8)
        cut = _end_of_last_line(top[:TOP_BYTES]) if len(top) > TOP_BYTES else 0
        ahead = [each for each in (top[cut:] if cut else b"", next(texts, b"")) if each]
        rest = itertools.chain(ahead, texts) if ahead else None
        return cls(path, top[:cut] if cut else top, rest=rest, guessed_texts=guessed)

    def whole(self) -> Self:
        """The file with all of `rest` read into memory."""
        if self.rest is None:
            return self
        utf8 = held_whole(itertools.chain([self.utf8], self.rest), self.name)
        return replace(self, utf8=utf8, rest=None)

    @property
    def name(self) -> str:
        """What messages call this file or sheet."""
        return name_of(self.path) + (f' (sheet "{self.sheet}")' if self.sheet else "")

    def encoding_notes(self, names: Iterable[str] = (), has_option: bool = True) -> tuple[str, ...]:
        """A sentence on a guessed encoding, with the first of these names that shows it."""
        if not self.guessed_texts:
            return ()
        sample = next((name for name in names if not name.isascii()), self.guessed_texts[0])
        advice = "name the encoding, as in `encoding='cp1251'` or `encoding='gbk'`"
        return (
            f'{self.name} is not UTF-8, and was read as Windows-1252, as in "{sample.strip()}". '
            f"If that is garbled, {advice if has_option else 'save it as UTF-8'}.",
        )

    def warn_if_guessed(self) -> None:
        """Give `encoding_notes` as warnings, which the command prints as notes."""
        for note in self.encoding_notes(has_option=False):
            warnings.warn(note, UnicodeWarning, stacklevel=2)

    def is_blank(self) -> bool:
        return self.rest is None and (not self.utf8 or self.utf8.isspace())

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
                if self.is_converted:
                    raise LimitError(
                        f"Row {line} of {self.name} has a cell of more than "
                        f"{csv.field_size_limit():,} characters. Shorten it."
                    ) from None
                kind = OpenQuoteError if "unexpected end" in str(error) else InputError
                raise kind(
                    f"Line {line} of {self.name} is not valid CSV ({error}). "
                    "Look for a stray quote there; inside a quoted name, write a quote twice."
                ) from None

    def without_first_rows(self, count: int, separator: str) -> Self:
        """The text under these rows. A quoted cell may span several lines."""
        reader = self._reader(separator, strict=False)
        for _ in zip(range(count), reader, strict=False):
            pass
        lines = count if self.is_converted else reader.line_num
        return replace(
            self, utf8=self._under(reader.line_num), lines_before=self.lines_before + lines
        )

    def without_first_lines(self, count: int) -> Self:
        """The file as if it began under these lines, which keep their numbers."""
        if self.rest is not None and count >= self.utf8.count(b"\n"):
            return self.whole().without_first_lines(count)
        rest = self.without_first_rows(count, ",").utf8 if self.is_converted else self._under(count)
        before, cut = self.lines_before + count, self.lines_cut + count
        return replace(self, utf8=rest, has_header=False, lines_before=before, lines_cut=cut)

    def _under(self, lines: int) -> bytes:
        above = zip(range(lines), self.lines(), strict=False)
        return self.utf8[sum(len(line.encode()) for _, line in above) :]

    def _reader(self, separator: str, strict: bool) -> "_csv.Reader":
        return csv.reader(self.lines(), delimiter=separator, skipinitialspace=True, strict=strict)


class OpenQuoteError(InputError):
    """The text ends inside a quoted cell, which the next block may close."""


class OptionError(InputError):
    """A refusal that advises an option. `otherwise` is the message for a file that has none."""

    def __init__(self, message: str, otherwise: str = "") -> None:
        super().__init__(message)
        self.otherwise = otherwise


@contextmanager
def without_options() -> Iterator[None]:
    """A context for reading a file to which neither `encoding=` nor `sheet=` applies."""
    try:
        yield
    except OptionError as error:
        raise InputError(error.otherwise) from None


def check_encoding(name: str | None) -> None:
    try:
        "a".encode("utf-8" if name is None else name)
    except (LookupError, ValueError, TypeError):
        raise InputError(
            f"{name!r} is not an encoding. Give one such as utf-8, cp1251, gbk or shift_jis."
        ) from None


def separator_mark(given: str | None) -> str | None:
    """The character for a separator that was given by name, or as itself."""
    if given not in (None, *SEPARATORS, *SEPARATOR_NAMES):
        raise InputError(f"{given!r} is not a separator. Use one of: {', '.join(SEPARATORS)}.")
    return SEPARATORS.get(given or "", given)


def possible_separators(file: TextFile) -> list[str]:
    """The separator that the file declares, or else those that its top holds."""
    if file.is_converted:
        return [","]
    if declared := _EXCEL_SEPARATOR_LINE.match(file.utf8):
        return [declared[1].decode()]
    return [mark for mark in SEPARATORS.values() if mark.encode() in file.utf8] or [","]


def filled(row: Row) -> Row:
    """The cells that are not blank, trimmed."""
    return [cell.strip() for cell in row if cell.strip()]


def _transcoded(blocks: Iterator[bytes], encoding: str, name: str) -> Iterator[bytes]:
    try:
        yield from map(str.encode, codecs.iterdecode(blocks, encoding))
    except UnicodeError:
        raise _not_in(encoding, name) from None


def _in_lines(blocks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """The same bytes, in blocks that each end with a line."""
    unfinished = b""
    for block, following in itertools.pairwise(itertools.chain(blocks, [None])):
        assert block is not None
        if b"\0" in block:
            raise InputError(f"{name} is binary, not text. Save or export it as CSV (UTF-8).")
        room = MAX_LINE_BYTES - len(unfinished)
        if len(block) > room and block.find(b"\n", 0, room) < 0 and block.find(b"\r", 0, room) < 0:
            raise LimitError(
                f"{name} has a line of more than {MAX_LINE_BYTES:,} bytes. "
                "Check that it is the right file."
            )
        cut = len(block) if following is None else _end_of_last_line(block)
        if cut or following is None:
            yield b"".join((unfinished, memoryview(block)[:cut]))
        unfinished = block[cut:] if cut else unfinished + block


def _end_of_last_line(block: bytes) -> int:
    # A carriage return at the very end may be the first half of a line ending.
    return block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1


def _as_utf8(blocks: Iterator[bytes], name: str, guessed: list[str]) -> Iterator[bytes]:
    """The blocks as UTF-8. The first that is not ASCII decides the encoding."""
    encoding = None
    for block in blocks:
        if block.isascii():
            yield block
        elif encoding != "cp1252" and _is_much_utf8(block):
            encoding = "utf_8"
            yield block
        else:
            encoding = encoding or _encoding_of(block, name)
            try:
                text = block.decode(encoding)
            except UnicodeError:
                raise _not_in(encoding, name) from None
            if encoding != "utf_8" and not guessed:
                guessed += _NOT_ASCII.findall(text)[:1]
            yield block if encoding == "utf_8" else text.encode()


def _is_much_utf8(block: bytes) -> bool:
    """Arrow checks a large block ten times as fast as Python decodes it."""
    if len(block) < TOP_BYTES:
        return False
    from veilmine.io.arrow_text import is_utf8

    return is_utf8(block)


def _encoding_of(block: bytes, name: str) -> str:
    import charset_normalizer

    # Product codes look like noise to the library's scores, so the order alone decides.
    readings = charset_normalizer.from_bytes(block, cp_isolation=_ENCODINGS, threshold=math.inf)
    if not readings:
        raise _not_in("UTF-8 or Windows-1252", name)
    return min((reading.encoding for reading in readings), key=_ENCODINGS.index)


def _not_in(encoding: str, name: str) -> InputError:
    finding = f"{name} is not all {encoding.replace('utf_8', 'UTF-8')} text."
    return OptionError(
        f"{finding} Name its encoding, as in "
        "`encoding='cp1252'` or `encoding='shift_jis'`, or save it as CSV (UTF-8).",
        f"{finding} Save it as UTF-8.",
    )
