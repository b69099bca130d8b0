"""Telling a file's format from its content. Each library loads only for its own format."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from veilmine.io.content import (
    STANDARD_INPUT,
    byte_blocks,
    held_whole,
    name_of,
    suffix_of,
)
from veilmine.io.text import TextFile
from veilmine_common.errors import InputError

# MERGED: A table copied from a chat or a wiki: in a code fence, or with a rule under its header.

_FENCE = re.compile(rb"(?<![^\r\n]) {0,3}(?:`{3,}|~{3,})[ \t]*[\w-]*[ \t]*(?![^\r\n])")
_RULE = re.compile(rb"(?<![^\r\n])(?=[^\r\n]*\|)[ |:]*+-[ |:-]*+(?![^\r\n])")
# An opening fence or a rule is looked for this far down.
_TOP_BYTES = 2**12


def without_markup(file: TextFile) -> TextFile:
    """Only what is inside the fence. The lines keep their numbers."""
    if (opening := _near_the_top(_FENCE, file)) and _opens(file, opening.start()):
        closing = _FENCE.search(file.utf8, opening.end())
        end, after = closing.span() if closing else (len(file.utf8),) * 2
        if _FENCE.search(file.utf8, after):
            raise InputError(f"{file.name} has several Markdown code blocks. Keep only the table.")
        above, below = file.utf8[: opening.end()].splitlines(), file.utf8[end:].splitlines()
        file = replace(
            file,
            utf8=file.utf8[opening.end() : end].removeprefix(b"\r").removeprefix(b"\n"),
            lines_before=file.lines_before + len(above),
            lines_of_markup=sum(bool(line.strip()) for line in above + below),
        )
    if (rule := _near_the_top(_RULE, file)) and rule[0].count(b"-") > 2:
        without = file.utf8[: rule.start()] + file.utf8[rule.end() :]
        return replace(file, utf8=without, lines_of_markup=file.lines_of_markup + 1)
    return file


def _near_the_top(form: re.Pattern[bytes], file: TextFile) -> re.Match[bytes] | None:
    found = form.search(file.utf8, 0, _TOP_BYTES)
    return found and form.match(file.utf8, found.start())


def _opens(file: TextFile, start: int) -> bool:
    """Under a few words at most. Further down, it is part of a quoted cell, such as a note."""
    above = file.utf8[:start]
    return above.count(b'"') % 2 == 0 and len(above.split(b"\n")) <= 10


WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
PARQUET = b"PAR1\x15"
_JSON_OBJECT = re.compile(rb'\s*\{\s*"(?:[^"\\\n]|\\.)*"\s*:')
# Text formats that would otherwise be taken for rows of cells.
_NOT_TABLES = {".htm", ".html", ".pdf", ".rtf", ".xml"}
_DOCUMENT = re.compile(rb"\s*(?:<\?xml|<!doctype|<html|<table|%pdf-|\{\\rtf|\[\s*\{\s*\")", re.I)


def stream_sheets(
    path: Path, sheets: Sequence[str], encoding: str | None = None, needs_sheets: bool = True
) -> list[TextFile]:
    """A workbook's sheets, or else the one file. None of them is empty.

    Of a large text or Parquet file only the top is read yet.
    Unless it `needs_sheets`, a file that is no workbook ignores them.
    """
    return sheets_in(path, byte_blocks(path), sheets, encoding, needs_sheets)


def sheets_in(
    path: Path, blocks: Iterator[bytes], sheets: Sequence[str], encoding: str | None, needs: bool
) -> list[TextFile]:
    first = next(blocks, b"")
    blocks = itertools.chain([first], blocks)
    if first.startswith(WORKBOOK):
        from veilmine.io.workbook import read_sheets

        files = read_sheets(path, held_whole(blocks, name_of(path)), sheets)
    elif sheets and needs:
        raise InputError(f"{name_of(path)} is not a workbook, so it has no sheets. Drop --sheet.")
    elif first.startswith(PARQUET):
        from veilmine.io.columnar import read_parquet

        content = None if _is_on_disk(path, first) else held_whole(blocks, name_of(path))
        files = [read_parquet(path, content)]
    else:
        files = [_from_text(TextFile.streamed(path, blocks, encoding))]
    if all(file.is_blank() for file in files):
        raise InputError(f"{name_of(path)} is empty. Export it again.")
    return [file for file in files if not file.is_blank()]


def _is_on_disk(path: Path, first: bytes) -> bool:
    """As it is, and not in a pipe or in gzip."""
    if path == STANDARD_INPUT or not path.is_file():
        return False
    with path.open("rb") as file:
        return first.startswith(file.read(len(PARQUET)))


def whole_text(file: TextFile) -> TextFile:
    if file.typed_batches is None:
        return file.whole()
    from veilmine.io.columnar import as_whole_text

    return as_whole_text(file)


def _from_text(file: TextFile) -> TextFile:
    if file.rest is not None and without_markup(file) is not file:
        file = file.whole()
    file = without_markup(file)
    if _JSON_OBJECT.match(file.utf8):
        from veilmine.io.json_lines import read_json_lines

        return replace(read_json_lines(file.whole()), guessed_texts=file.guessed_texts)
    refuse_if_document(file)
    return file


def refuse_if_document(file: TextFile) -> None:
    if suffix_of(file.path) in (*_NOT_TABLES, ".json") or _DOCUMENT.match(file.utf8):
        raise InputError(f"{file.name} is not CSV or plain text. Export it as CSV or xlsx.")
