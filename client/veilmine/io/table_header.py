"""Where a table starts: its sheet, its separator and its header."""

import itertools
from collections import Counter
from typing import NamedTuple

from veilmine.io.batches import Body
from veilmine.io.content import name_of
from veilmine.io.header import HEADER_DEPTH, columns_named
from veilmine.io.names import quoted
from veilmine.io.text import SEPARATORS, OptionError, Row, TextFile, filled, possible_separators
from veilmine_common.errors import InputError

_SAMPLE_ROWS = 200


class Start(NamedTuple):
    file: TextFile
    separator: str
    # All blank for a table that has none.
    header: Row
    # Up to and including the header.
    skipped_rows: int
    titles_above: int
    # How many of the expected titles the header has.
    matches: int

    def body(self, refuses_wider: bool = True) -> Body:
        # A lone title could also be a value.
        header = self.header if len(self.header) > 1 else [""] * len(self.header)
        width = len(header) * refuses_wider
        return Body(self.file, self.separator, self.skipped_rows, header, width)


def choose_start(
    files: list[TextFile], expected: list[str], separator: str | None, has_header: bool
) -> Start:
    if separator not in (None, *SEPARATORS, *SEPARATORS.values()):
        raise InputError(f"{separator!r} is not a separator. Use one of: {', '.join(SEPARATORS)}.")
    mark = SEPARATORS.get(separator or "", separator)
    # A column's number could match a cell, and make its row the header.
    titles = [title for title in expected if not title.strip().isdecimal()]
    starts = [_start(file, titles, mark, has_header) for file in files]
    most = max(start.matches for start in starts)
    best = [start for start in starts if start.matches == most]
    if len(best) > 1:
        raise which_sheet([start.file for start in best])
    return best[0]


def which_sheet(files: list[TextFile]) -> InputError:
    names = " or ".join(quoted(file.sheet or "") for file in files)
    finding = f"In {name_of(files[0].path)} the sheet could be {names}."
    return OptionError(f"{finding} Give --sheet.", f"{finding} Save that sheet on its own.")


def _start(file: TextFile, expected: list[str], given: str | None, has_header: bool) -> Start:
    marks = [given] if given and not file.is_converted else possible_separators(file)
    starts = []
    for mark in [mark for mark in marks if mark != " " or given] or [","]:
        rows = [row for _, row in itertools.islice(file.rows(mark, strict=False), _SAMPLE_ROWS)]
        if not any(map(filled, rows)):
            continue
        first = int(file.utf8.startswith(b"sep="))
        matches, depth = _header_row(rows, first, expected) if has_header else (0, first)
        titles = sum(bool(filled(row)) for row in rows[first:depth])
        header = rows[depth] if depth < len(rows) else []
        start = Start(file, mark, header, depth + has_header, titles, matches)
        starts.append(((matches, _regularity(rows[depth:], has_header), mark != ","), start))
    if not starts:
        raise InputError(f"{file.name} is empty. Export it again.")
    (_, regularity, _), start = max(starts, key=lambda scored: scored[0])
    if not regularity and not given and len(marks) > 1:
        start = next((each for _, each in starts if each.separator == ","), start)
    if has_header:
        return start
    return start._replace(header=[""] * max(len(row) for _, row in file.rows(start.separator)))


def _header_row(rows: list[Row], first: int, expected: list[str]) -> tuple[int, int]:
    """The row with most expected titles, or else the first that spans the columns in use."""
    depths = [at for at in range(first, len(rows)) if filled(rows[at])][:HEADER_DEPTH] or [first]
    body = [row for row in rows[first:] if filled(row)]
    uses = Counter(at for row in body[len(body) // 2 :] for at, cell in enumerate(row) if cell)
    # The first column may be an index with no title.
    used = [at for at, count in uses.items() if at and 4 * count >= len(body)]

    def fit(depth: int) -> tuple[int, bool, int]:
        row = rows[depth] if depth < len(rows) else []
        titled = sum(at < len(row) and bool(row[at].strip()) for at in used)
        spans = 4 * titled >= 3 * len(used) and not "".join(row[:1]).startswith("# ")
        return sum(bool(columns_named(row, title)) for title in expected), spans, -depth

    best = max(depths, key=fit)
    return fit(best)[0], best


def _regularity(rows: list[Row], has_header: bool) -> float:
    """High where every row is split, and as wide as the header. 0 if the first is one cell."""
    widths = [len(row) for row in rows if filled(row)]
    if not widths or widths[0] < 2:
        return 0
    fitting = widths.count(widths[0]) if has_header else 0
    return (fitting + sum(width > 1 for width in widths)) / len(widths)
