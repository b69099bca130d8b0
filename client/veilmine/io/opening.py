"""Telling a file's format from its content. Each library loads only for its own format."""

import re
from collections.abc import Sequence
from pathlib import Path

from veilmine.io.content import name_of, read_content, suffix_of
from veilmine.io.markdown import without_markup
from veilmine.io.text import TextFile
from veilmine_common.errors import InputError

WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
PARQUET = b"PAR1\x15"
_JSON_OBJECT = re.compile(rb'\s*\{\s*"(?:[^"\\\n]|\\.)*"\s*:')
# Text formats that would otherwise be taken for rows of cells.
_NOT_TABLES = {".htm", ".html", ".pdf", ".rtf", ".xml"}
_DOCUMENT = re.compile(rb"\s*(?:<\?xml|<!doctype|<html|<table|%pdf-|\{\\rtf|\[\s*\{\s*\")", re.I)


def open_sheets(path: Path, sheet: str | None = None) -> list[TextFile]:
    """A workbook's sheets, or else the one file, as text. None of them is empty."""
    return sheets_in(read_content(path), path, sheet)


def sheets_in(content: bytes, path: Path, sheet: str | Sequence[str] | None) -> list[TextFile]:
    wanted = [sheet] if isinstance(sheet, str) else sheet or []
    if content.startswith(WORKBOOK):
        from veilmine.io.workbook import read_sheets

        files = read_sheets(path, content, wanted)
    elif wanted:
        raise InputError(f"{name_of(path)} is not a workbook, so it has no sheets. Drop --sheet.")
    elif content.startswith(PARQUET):
        from veilmine.io.columnar import read_parquet

        files = [read_parquet(path, content)]
    else:
        file = TextFile.decoded(path, content)
        del content
        files = [_from_text(file)]
    if all(file.is_blank() for file in files):
        raise InputError(f"{name_of(path)} is empty. Export it again.")
    return [file for file in files if not file.is_blank()]


def _from_text(file: TextFile) -> TextFile:
    file = without_markup(file)
    if _JSON_OBJECT.match(file.utf8):
        from veilmine.io.json_lines import read_json_lines

        return read_json_lines(file)
    refuse_if_document(file)
    return file


def is_plain(file: TextFile) -> bool:
    """Whether the text is rows of cells just as it stands."""
    if _JSON_OBJECT.match(file.utf8):
        return False
    refuse_if_document(file)
    return without_markup(file) is file


def refuse_if_document(file: TextFile) -> None:
    if suffix_of(file.path) in (*_NOT_TABLES, ".json") or _DOCUMENT.match(file.utf8):
        raise InputError(f"{file.name} is not CSV or plain text. Export it as CSV or xlsx.")
