"""Which mark stands between a file's cells."""

import itertools
import re
from dataclasses import replace

from veilmine.io.text import Row, TextFile, filled
from veilmine.sales import shapes
from veilmine_common.errors import InputError

_DECIMAL = re.compile(r"\d,\d")
_UNSPLIT = re.compile(r"[,;\t|]|^\d+ [\d -]+$")
_SAMPLE_ROWS = 200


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


def out_of_one_column(file: TextFile) -> TextFile:
    """A spreadsheet that expects another separator puts each whole line in its first column."""
    if not file.sheet:
        return file
    rows = [filled(row) for _, row in itertools.islice(file.rows(","), _SAMPLE_ROWS)]
    cells = [cell for row in rows for cell in row]
    unsplit = sum(bool(_UNSPLIT.search(cell)) for cell in cells)
    if any(len(row) > 1 for row in rows) or 2 * unsplit <= len(cells):
        return file
    text = "\n".join(" ".join(row).rstrip(" ") for _, row in file.rows(","))
    return replace(file, utf8=text.encode(), is_converted=False)
