"""JSON Lines: one object in each line, as `write_table` makes them."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from veilmine.io.limits import (
    MAX_JSON_DEPTH,
    MAX_JSON_KEYS,
    max_json_cells,
)
from veilmine.io.text import TextFile
from veilmine.io.values import from_rows
from veilmine_common.errors import InputError, LimitError

# Numbers keep the digits that they were written with.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str)


def read_json_lines(file: TextFile) -> TextFile:
    is_list: dict[str, bool] = {}
    characters = 0
    for line, (record, size) in enumerate(_records(file), 1):
        is_list |= {key: is_list.get(key) or isinstance(record[key], list) for key in record}
        characters += size
        if len(is_list) > MAX_JSON_KEYS or line * len(is_list) > max_json_cells(characters):
            raise LimitError(
                f"{file.name} has {len(is_list):,} different keys by line {line}, which is past "
                'the limit. Give each line the same keys, as in {"items": ["tea", "milk"]}.'
            )
    titles = list(is_list)
    rows = ([record.get(title, "") for title in titles] for record, _ in _records(file))
    table = from_rows(file.path, (row for some in ([titles], rows) for row in some))
    lists = tuple(at for at, title in enumerate(titles) if is_list[title])
    # The header is no line of the file.
    return replace(table, lines_before=-1, has_header=True, list_columns=lists)


def _records(file: TextFile) -> Iterator[tuple[dict[str, Any], int]]:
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
    """With a third level of lists as text, since joining each level would double its quotes."""
    if not isinstance(value, list | dict):
        return value
    if depth > MAX_JSON_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        return {key: _shallow(each, depth + 1, depth > 1) for key, each in value.items()}
    members = [_shallow(each, depth + 1, is_in_text or depth > 3) for each in value]
    return str(members) if depth > 3 and not is_in_text else members
