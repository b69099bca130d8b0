"""JSON Lines: one object in each line, as `write_table` makes them."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from veilmine.io.text import TextFile
from veilmine.io.values import from_rows
from veilmine_common.errors import InputError


def read_json_lines(file: TextFile) -> TextFile:
    is_list: dict[str, bool] = {}
    for record in _records(file):
        is_list |= {key: is_list.get(key) or isinstance(record[key], list) for key in record}
    titles = list(is_list)
    rows = ([record.get(title) for title in titles] for record in _records(file))
    table = from_rows(file.path, (row for some in ([titles], rows) for row in some))
    lists = tuple(at for at, title in enumerate(titles) if is_list[title])
    # The header is no line of the file.
    return replace(table, lines_before=-1, has_header=True, list_columns=lists)


def _records(file: TextFile) -> Iterator[dict[str, Any]]:
    for line, text in enumerate(file.lines(), 1):
        try:
            # Numbers keep the digits that they were written with.
            record = json.loads(text, parse_float=str, parse_int=str) if text.strip() else {}
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(
                f"Line {line} of {file.name} is not one whole JSON object. "
                "Give JSON Lines, with an object in each line, or CSV."
            )
        yield record
