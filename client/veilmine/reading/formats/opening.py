"""Telling a file's format from its content. Each library loads only for its own format."""

import re
from pathlib import Path

from veilmine.reading.content import name_of, read_content, suffix_of
from veilmine.reading.text import TextFile
from veilmine_common.errors import InputError

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1\x15"
_JSON_OBJECT = re.compile(rb'\s*\{\s*"(?:[^"\\\n]|\\.)*"\s*:')
# Text formats that would otherwise be taken for rows of cells.
_NOT_TABLES = {".htm", ".html", ".pdf", ".rtf", ".xml"}
_DOCUMENT = re.compile(rb"\s*(?:<\?xml|<!doctype|<html|<table|%pdf-|\{\\rtf|\[\s*\{\s*\")", re.I)


def open_sheets(path: Path, sheet: str | None = None) -> list[TextFile]:
    """A workbook's sheets, or else the one file, as text. None of them is empty."""
    return sheets_in(read_content(path), path, sheet)


def sheets_in(content: bytes, path: Path, sheet: str | None) -> list[TextFile]:
    if content.startswith(_WORKBOOK):
        from veilmine.reading.formats.workbook import read_sheets

        files = read_sheets(path, content, sheet)
    elif sheet is not None:
        raise InputError(f"{name_of(path)} is not a workbook, so it has no sheets. Drop --sheet.")
    elif content.startswith(_PARQUET):
        from veilmine.reading.formats.columnar import read_parquet

        files = [read_parquet(path, content)]
    else:
        file = TextFile.decoded(path, content)
        del content
        files = [_from_text(file)]
    if all(file.is_blank() for file in files):
        raise InputError(f"{name_of(path)} is empty. Export it again.")
    return [file for file in files if not file.is_blank()]


def _from_text(file: TextFile) -> TextFile:
    if _JSON_OBJECT.match(file.utf8):
        from veilmine.reading.formats.json_lines import read_json_lines

        return read_json_lines(file)
    refuse_if_document(file)
    return file


def refuse_if_document(file: TextFile) -> None:
    if suffix_of(file.path) in (*_NOT_TABLES, ".json") or _DOCUMENT.match(file.utf8):
        raise InputError(f"{file.name} is not CSV or plain text. Export it as CSV or xlsx.")
