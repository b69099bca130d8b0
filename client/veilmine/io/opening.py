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
from veilmine.io.markdown import without_markup
from veilmine.io.text import TextFile
from veilmine_common.errors import InputError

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
