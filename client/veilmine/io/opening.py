"""Opening a file as a table, in the format that its content shows.

Workbooks and Parquet have modules of their own, whose libraries load only when needed. JSON Lines,
and text that was copied from a chat or a wiki as Markdown, are converted here.
"""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from veilmine.io.content import STANDARD_INPUT, held_whole, name_of, suffix_of
from veilmine.io.limits import MAX_JSON_DEPTH, MAX_JSON_KEYS, max_json_cells
from veilmine.io.text import TextFile
from veilmine.io.values import from_rows
from veilmine_common.errors import InputError, LimitError
from veilmine_common.progress import OnProgress, ignore_progress

_FENCE = re.compile(rb"(?<![^\r\n]) {0,3}(?:`{3,}|~{3,})[ \t]*[\w-]*[ \t]*(?![^\r\n])")
_RULE = re.compile(rb"(?<![^\r\n])(?=[^\r\n]*\|)[ |:]*+-[ |:-]*+(?![^\r\n])")
# An opening fence or a rule is looked for this far down.
_MARKDOWN_BYTES = 2**12

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1\x15"
_JSON_OBJECT = re.compile(rb'\s*\{\s*"(?:[^"\\\n]|\\.)*"\s*:')
# Text formats that would otherwise be taken for rows of cells.
_NOT_TABLES = {".htm", ".html", ".pdf", ".rtf", ".xml"}
_DOCUMENT = re.compile(rb"\s*(?:<\?xml|<!doctype|<html|<table|%pdf-|\{\\rtf|\[\s*\{\s*\")", re.I)

# Numbers keep the digits that they were written with.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str)


def sheets_in(
    path: Path,
    blocks: Iterator[bytes],
    sheets: Sequence[str] = (),
    encoding: str | None = None,
    needs_sheets: bool = True,
    on_progress: OnProgress = ignore_progress,
) -> list[TextFile]:
    """A workbook's sheets, or else the one file. None of them is empty.

    Of a large text or Parquet file only the top is read yet. Unless the caller `needs_sheets`, a
    file that is no workbook ignores the names of sheets.
    """
    first = next(blocks, b"")
    blocks = itertools.chain([first], blocks)
    if first.startswith(_WORKBOOK):
        from veilmine.io.workbook import read_sheets

        files = read_sheets(path, held_whole(blocks, name_of(path)), sheets, on_progress)
    elif sheets and needs_sheets:
        raise InputError(f"{name_of(path)} is not a workbook, so it has no sheets. Drop `sheet=`.")
    elif first.startswith(_PARQUET):
        from veilmine.io.columnar import read_parquet

        content = None if _is_on_disk(path, first) else held_whole(blocks, name_of(path))
        files = [read_parquet(path, content)]
    else:
        files = [_from_text(TextFile.streamed(path, blocks, encoding))]
    if all(file.is_blank() for file in files):
        raise InputError(f"{name_of(path)} is empty. Export it again.")
    return [file for file in files if not file.is_blank()]


def whole_text(file: TextFile) -> TextFile:
    """The same table with all of its rows in memory as text."""
    if file.typed_batches is None:
        return file.whole()
    from veilmine.io.columnar import as_whole_text

    return as_whole_text(file)


def _is_on_disk(path: Path, first: bytes) -> bool:
    """Whether these bytes are in a file just as they are, and not in a pipe or in gzip."""
    if path == STANDARD_INPUT or not path.is_file():
        return False
    with path.open("rb") as file:
        return first.startswith(file.read(len(_PARQUET)))


def _from_text(file: TextFile) -> TextFile:
    if file.rest is not None and _without_markdown(file) is not file:
        file = file.whole()
    file = _without_markdown(file)
    if _JSON_OBJECT.match(file.utf8):
        return replace(_from_json_lines(file.whole()), guessed_texts=file.guessed_texts)
    _refuse_if_document(file)
    return file


def _refuse_if_document(file: TextFile) -> None:
    if suffix_of(file.path) in (*_NOT_TABLES, ".json") or _DOCUMENT.match(file.utf8):
        raise InputError(f"{file.name} is not CSV or plain text. Export it as CSV or xlsx.")


def _without_markdown(file: TextFile) -> TextFile:
    """The table without a code fence or a rule under its header. Lines keep numbers."""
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
    found = form.search(file.utf8, 0, _MARKDOWN_BYTES)
    return found and form.match(file.utf8, found.start())


def _opens(file: TextFile, start: int) -> bool:
    """Whether a fence is under a few lines at most, and not in a quoted cell such as a note."""
    above = file.utf8[:start]
    return above.count(b'"') % 2 == 0 and len(above.split(b"\n")) <= 10


def _from_json_lines(file: TextFile) -> TextFile:
    """A table with a row for each line's object, and a column for each key."""
    is_list: dict[str, bool] = {}
    characters = 0
    for line, (record, size) in enumerate(_json_objects(file), 1):
        is_list |= {key: is_list.get(key) or isinstance(record[key], list) for key in record}
        characters += size
        if len(is_list) > MAX_JSON_KEYS or line * len(is_list) > max_json_cells(characters):
            raise LimitError(
                f"{file.name} has {len(is_list):,} different keys by line {line}, which is past "
                'the limit. Give each line the same keys, as in {"items": ["tea", "milk"]}.'
            )
    titles = list(is_list)
    rows = ([record.get(title, "") for title in titles] for record, _ in _json_objects(file))
    table = from_rows(file.path, (row for some in ([titles], rows) for row in some))
    lists = tuple(at for at, title in enumerate(titles) if is_list[title])
    # The header is no line of the file.
    return replace(table, lines_before=-1, has_header=True, list_columns=lists)


def _json_objects(file: TextFile) -> Iterator[tuple[dict[str, Any], int]]:
    """Each line's object and length."""
    for line, text in enumerate(file.lines(), 1):
        try:
            record = _DECODER.decode(text) if text.strip() else {}
            if text.count("[") + text.count("{") > 3:
                record = _shallow(record, 1)
        except ValueError:
            record = None
        except RecursionError:
            raise LimitError(
                f"Line {line} of {file.name} is nested deeper than the limit of {MAX_JSON_DEPTH} "
                "levels. Give each key a value or a list of names."
            ) from None
        if not isinstance(record, dict):
            raise InputError(
                f"Line {line} of {file.name} is not one whole JSON object. "
                "Give JSON Lines, with an object in each line, or CSV."
            )
        yield record, len(text)


def _shallow(value: Any, depth: int, is_in_text: bool = False) -> Any:
    """The value with a third level of lists as text. Joining each would double its quotes."""
    if not isinstance(value, list | dict):
        return value
    if depth > MAX_JSON_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        return {key: _shallow(each, depth + 1, depth > 1) for key, each in value.items()}
    members = [_shallow(each, depth + 1, is_in_text or depth > 3) for each in value]
    return str(members) if depth > 3 and not is_in_text else members
