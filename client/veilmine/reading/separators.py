"""Which mark stands between a file's cells."""

import re

from veilmine.reading import shapes
from veilmine.reading.layout import SEPARATORS
from veilmine.reading.text import Row, TextFile, filled
from veilmine_common.errors import InputError

_DECIMAL = re.compile(r"\d,\d")
_EXCEL_SEPARATOR_LINE = re.compile(rb"sep=([,;\t|])")


def possible_separators(file: TextFile) -> list[str]:
    if file.is_converted:
        return [","]
    if declared := _EXCEL_SEPARATOR_LINE.match(file.utf8):
        return [declared[1].decode()]
    return [mark for mark in SEPARATORS.values() if mark.encode() in file.utf8] or [","]


def likeliest_separator(file: TextFile, samples: dict[str, list[Row]]) -> str:
    """For a file with no header, from its first rows as each possible mark splits them."""
    if len(samples) == 1:
        return next(iter(samples))
    if " " in samples and shapes.is_spaced_numbers(samples[" "]):
        return " "
    split_rows = {mark: sum(len(row) > 1 for row in rows) for mark, rows in samples.items()}
    if split_rows.get(";") and "," in samples:
        split_rows[","] = sum("," in _DECIMAL.sub("", ",".join(row)) for row in samples[","])
    # Names and prices often hold commas, and seldom tabs or semicolons.
    weights = {"\t": 2.1, ";": 2, ",": 1, "|": 0.9}
    best = max(
        samples.keys() - {" "}, key=lambda mark: (split_rows[mark] * weights[mark], mark == ",")
    )
    rows = samples[best]
    if 2 * split_rows[best] < split_rows.get(" ", 0) and not shapes.has_only_lists(rows):
        cells = {cell for row in rows for cell in filled(row)}
        words = {word for cell in cells for word in cell.split()}
        # Lines made of few words in many combinations are baskets, not names.
        if len(words) <= len(cells) or 20 * split_rows[best] < split_rows[" "]:
            raise InputError(
                f"Few lines of {file.name} have a {best!r}, so it is unclear whether spaces "
                "separate its items. Say which, as in --separator space or --separator comma."
            )
    return best
