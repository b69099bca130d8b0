"""A sample of a file's first rows: their separator, their preamble and their kinds of cell."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from veilmine.io import dates
from veilmine.io.names import find_column, name_key, quoted
from veilmine.io.text import Row, TextFile, filled, possible_separators
from veilmine.sales.exclusions import is_footer
from veilmine.sales.layout import (
    MISSING,
    SAMPLE_ROWS,
    Choice,
    Hints,
    Layout,
    UnclearError,
    column_names,
)

LONGEST_TITLE = 4
_COMMENT_MARKS = ("# ", "% ", "// ")
_NUMBER_OR_DATE = re.compile(r"[\W\d]*\d[\W\d]*")
_DECIMAL_COMMA = re.compile(r"\d,\d")
_UNSPLIT = re.compile(r"[,;\t|]|^\d+ [\d -]+$")
# A title needs one of each, for "Gift baskets", "Export lager" and "Weekly planner" are products.
_TITLE_NOUN = r"sales|report|export(?:ed)?|orders|transactions|baskets|receipts|purchases|generated"
_TITLE_CLUE = re.compile(
    rf"\b(?:({_TITLE_NOUN})|data|dataset|(?:dai|week|month|quarter|year)ly|(?:19|20)\d\d)\b|:"
)
_TITLE_END = re.compile(r"\b(?:sales|report|orders|transactions|receipts|purchases)$")
# A very wide table needs fewer rows to show what it is.
_SAMPLE_CELLS = 200_000
_LEAST_ROWS = 40


@dataclass(frozen=True)
class Sample:
    """The first rows as one separator splits them. The table among them begins at `start`."""

    file: TextFile
    hints: Hints
    separator: str
    rows: list[Row]
    start: int = 0
    has_header: bool = False
    comment_marks: tuple[str, ...] = ()

    def at(self, start: int, has_header: bool = False) -> Self:
        return replace(self, start=start, has_header=has_header)

    @property
    def under_header(self) -> Self:
        return self.at(self.start, has_header=True)

    @cached_property
    def first(self) -> Row:
        row, below = (*self.rows[self.start : self.start + 2], [], [])[:2]
        # A spreadsheet saves a header that was pasted into one cell as one quoted cell.
        if row and self.separator in row[0] and not any(row[1:]) and any(below[1:]):
            inner = replace(self.file, utf8=row[0].encode()).rows(self.separator, strict=False)
            cells = next(inner, (0, row))[1]
            return cells if len(cells) == len(below) else row
        return row

    @property
    def header(self) -> Row:
        return self.first if self.has_header else []

    @cached_property
    def body(self) -> list[Row]:
        """Without the header's repeats, which exports that were pasted together have."""
        rows = (row for row in self.rows[self.start + self.has_header :] if row != self.header)
        return [row for row in rows if _is_filled(row) and not is_comment(row, self.comment_marks)]

    def values(self, column: int) -> list[str]:
        return filled([row[column] for row in self.body if column < len(row)])

    def cells(self, *columns: int) -> list[tuple[str, ...]]:
        """Of each row that reaches these columns."""
        rows = (row for row in self.body if len(row) > max(columns))
        return [tuple(row[at].strip() for at in columns) for row in rows]

    def repeats(self, *columns: int) -> bool:
        keys = [key for key in self.cells(*columns) if all(key) and key[0].lower() not in MISSING]
        return len(set(keys)) < len(keys)

    def column(self, name: str) -> int:
        return find_column(self.file, self.first, name)

    def names(self, *columns: int) -> tuple[str, ...]:
        return column_names(self.header, columns)

    def shown(self, *columns: int) -> str:
        names = self.names(*columns)
        return " with ".join(f"column {n}" if n.isdecimal() else quoted(n) for n in names)

    def layout(self, kind: str, **fields: Any) -> Layout:
        fields = {"header": self.header, "comment_marks": self.comment_marks} | fields
        return Layout(kind, self.separator, self.start + self.has_header, **fields)


def samples_of(file: TextFile, hints: Hints) -> dict[str, Sample]:
    """One for each possible separator."""
    given, samples = None if file.is_converted else hints.separator, {}
    for mark in [given] if given else possible_separators(file):
        rows, cells = [], 0
        for _, row in itertools.islice(file.rows(mark, strict=False), SAMPLE_ROWS):
            rows.append(row)
            if (cells := cells + len(row)) > _SAMPLE_CELLS and len(rows) >= _LEAST_ROWS:
                break
        samples[mark] = Sample(file, hints, mark, rows)
    return samples


def likeliest(samples: dict[str, Sample]) -> Sample:
    """For a file with no header of order lines. Comments have no say."""
    some = next(iter(samples.values()))
    if some.file.is_converted or some.hints.separator or some.file.utf8.startswith(b"sep="):
        return some
    rows = {
        mark: replace(each, comment_marks=_COMMENT_MARKS).body for mark, each in samples.items()
    }
    uses = {mark: sum(len(row) > 1 for row in each) for mark, each in rows.items()}
    if uses.get(";") and "," in rows:
        uses[","] = sum("," in _DECIMAL_COMMA.sub("", ",".join(row)) for row in rows[","])
    # Names and prices often hold commas, and seldom tabs or semicolons.
    weights = {"\t": 2.1, ";": 2, ",": 1, "|": 0.9, " ": 0}
    best = max(samples, key=lambda mark: (uses[mark] * weights[mark], mark == ","))
    spaced = uses.get(" ", 0)
    if not spaced or (best != " " and (2 * uses[best] >= spaced or has_only_lists(rows[best]))):
        return samples[best]
    if best == " " or not uses[best]:
        lines = {tuple(filled(row)) for row in rows[" "] if not is_footer(" ".join(row))}
        words = set(itertools.chain(*lines))
        # Items meet in many combinations and any order, while the words of a name stay in place.
        ends, others = {line[-1] for line in lines}, {word for line in lines for word in line[:-1]}
        are_names = 2 * sum(map(len, lines)) < 3 * len(words) or ends.isdisjoint(others)
        if not are_names or 2 * sum(len(w) > 1 and w.isalpha() for w in words) <= len(words):
            return samples[" "]
        best = ","
    else:
        cells = {cell for row in rows[best] for cell in filled(row)}
        if len(set(" ".join(cells).split())) > len(cells) and 20 * uses[best] >= spaced:
            return samples[best]
    choices = ("they are parts of names", best), ("they separate items", " ")
    raise UnclearError(
        f"In {some.file.name} it is unclear what the spaces mean.",
        [Choice(condition, {"separator": mark}) for condition, mark in choices],
    )


def after_comments(sample: Sample) -> Sample:
    """Skips empty rows, comments, and the line that tells Excel the separator."""
    rows, start, is_spaced = sample.rows, sample.start, sample.separator == " "
    # Between spaces, these marks on their own are never items.
    marks = sample.comment_marks or _COMMENT_MARKS * is_spaced
    while start < len(rows):
        if is_comment(rows[start], marks or _COMMENT_MARKS) and (
            is_spaced or " " in rows[start][0]
        ):
            marks = marks or _COMMENT_MARKS
        elif not re.fullmatch(r"|sep=.?", "".join(filled(rows[start]))):
            break
        start += 1
    return replace(sample.at(start), comment_marks=marks)


def title_rows(sample: Sample) -> int:
    """How many rows are plainly no baskets: phrases above a gap, above numbers, or about sales."""
    rows = sample.rows[sample.start :]
    blocks = sum(is_filled for is_filled, _ in itertools.groupby(rows, _is_filled))
    length = 0
    for depth, cells in enumerate(map(filled, rows[: LONGEST_TITLE + 1])):
        below = [row for row in rows[depth + 1 :] if _is_filled(row)]
        if not cells:
            # Where gaps are common, the first one means nothing.
            return depth if blocks <= 3 and len(below) >= 3 else length
        if len(below) < 2 or not is_lone_phrase(cells, below, sample.separator):
            break
        clues = _TITLE_CLUE.findall(text := name_key(" ".join(cells)))
        over_numbers = not any(c.isalpha() for row in below for cell in row for c in cell)
        if over_numbers or _TITLE_END.search(text) or (len(clues) > 1 and any(clues)):
            length = depth + 1
    return length


def is_lone_phrase(cells: Row, below: list[Row], separator: str) -> bool:
    """One phrase, of which no part is an item further down."""
    # "Sales for March 3, 2024" is one phrase, although it has a comma.
    is_one = len(cells) == 1 or share_of_numbers(cells[1:]) == 1 or cells[0].endswith(":")
    is_header = len(cells) > 1 and all(len(filled(row)) == len(cells) for row in below)
    if not cells[0][0].isalpha() or is_header or not (is_one or separator == " "):
        return False
    items = set(map(name_key, set(itertools.chain(*below))))
    return not any(name_key(cell) in items for cell in cells if not share_of_numbers([cell]))


def out_of_one_column(file: TextFile) -> TextFile:
    """A spreadsheet that expects another separator puts each whole line in its first column."""
    if not file.sheet:
        return file
    rows = [filled(row) for _, row in itertools.islice(file.rows(","), _LEAST_ROWS * 5)]
    cells = [cell for row in rows for cell in row]
    unsplit = sum(bool(_UNSPLIT.search(cell)) for cell in cells)
    if any(len(row) > 1 for row in rows) or 2 * unsplit <= len(cells):
        return file
    text = "\n".join(" ".join(row).rstrip(" ") for _, row in file.rows(","))
    return replace(file, utf8=text.encode(), is_converted=False)


def is_comment(row: Row, marks: tuple[str, ...]) -> bool:
    return bool(row) and f"{row[0]} ".startswith(marks)


def is_rectangular(rows: list[Row]) -> bool:
    widths = Counter(len(row) for row in rows if _is_filled(row))
    return bool(widths) and max(widths.values()) >= 0.9 * widths.total()


def share_of_numbers(cells: list[str]) -> float:
    return sum(bool(_NUMBER_OR_DATE.fullmatch(cell)) for cell in cells) / max(len(cells), 1)


def are_dates(cells: list[str]) -> bool:
    return 2 * sum(bool(dates.DATED.fullmatch(cell)) for cell in cells) > len(cells)


def has_only_lists(rows: list[Row]) -> bool:
    """Each row is one cell, and many cells are lists, such as "milk,bread"."""
    if any(len(filled(row)) > 1 for row in rows):
        return False
    return 3 * sum("," in "".join(row) for row in rows) > len(rows)


def _is_filled(row: Row) -> bool:
    return any(map(str.strip, row))
