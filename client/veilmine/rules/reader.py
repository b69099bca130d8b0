"""Reading a RULES file back."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from veilmine.reading.names import name_key, split_names, unguard_formula
from veilmine.reading.text import TextFile, filled
from veilmine.rules.files import COUNT_COLUMNS, RULES_VERSION, format_of
from veilmine.rules.rule import Rule
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike

_SIDES = ("antecedents", "consequents")


def read_rules(path: PathLike) -> list[Rule]:
    """The rules that `mine` saved, as .csv or .jsonl. Measures follow from the saved counts."""
    return list(each_rule(Path(path)))


def each_rule(path: Path) -> Iterator[Rule]:
    file = TextFile.read(path)
    records = _csv_records(file) if format_of(path) == ".csv" else _json_records(file)
    for line, record in records:
        try:
            if int(record["format_version"]) > RULES_VERSION:
                raise InputError(f"{path} is from a newer Veilmine. Upgrade this one.")
            left, right = (_side(record[side]) for side in _SIDES)
            rule = Rule(left, right, *(int(record[column]) for column in COUNT_COLUMNS))
        except (KeyError, TypeError, ValueError, OverflowError):
            raise _not_a_rule(path, line) from None
        sides = (rule.antecedent_count, rule.consequent_count)
        if not 1 <= rule.count <= min(sides) <= max(sides) <= rule.baskets:
            raise _not_a_rule(path, line)
        yield rule


def _side(value: object) -> tuple[str, ...]:
    items = split_names(unguard_formula(value.strip())) if isinstance(value, str) else value
    if (
        not isinstance(items, list | tuple)
        or not items
        or not all(isinstance(item, str) for item in items)
    ):
        raise ValueError
    return tuple(items)


def _json_records(file: TextFile) -> Iterator[tuple[int, Any]]:
    for line, text in enumerate(file.lines(), 1):
        if text.strip():
            try:
                yield line, json.loads(text)
            except (ValueError, RecursionError):
                raise _not_a_rule(file.path, line) from None


def _csv_records(file: TextFile) -> Iterator[tuple[int, dict[str, str]]]:
    # A spreadsheet may have saved it again, with its own separator or under a title.
    for separator in ",;\t":
        for header_line, row in itertools.islice(file.rows(separator, strict=False), 30):
            header = [name_key(cell).replace(" ", "_") for cell in row]
            if set(_SIDES) <= set(header):
                return (
                    (line, dict(zip(header, cells, strict=False)))
                    for line, cells in file.rows(separator)
                    if line > header_line and filled(cells)
                )
    raise InputError(f"{file.path} is not a rules file. Give one that `veilmine mine -o` wrote.")


def _not_a_rule(path: Path, line: int) -> InputError:
    return InputError(
        f"Line {line} of {path} is not a whole rule with its counts. "
        "Give a file that `veilmine mine -o` wrote."
    )
