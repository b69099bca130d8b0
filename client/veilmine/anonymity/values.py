"""What a column holds: its kind, and its distinct values in order, each under one spelling."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from veilmine.anonymity.limits import LONGEST_POSTCODE
from veilmine.io.column import Column
from veilmine.io.dates import (
    DATE_ORDERS,
    SERIAL,
    as_days,
    date_text,
    parse_date,
    parse_date_or_serial,
)
from veilmine.io.names import name_key, quoted, tidy
from veilmine.io.numbers import DECIMAL_MARKS, exact_number, number_text, unit_signs
from veilmine.io.table import Table
from veilmine.io.table_writer import DecimalColumn
from veilmine.parameters import parameters
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, pair_keys

TYPES = ("number", "date", *DATE_ORDERS, "postcode", "category")
MISSING = "(missing)"
# Among categories these keep their spelling: NA is also Namibia.
_MISSING = re.compile(
    r"[-\u2013\u2014?._*/ ]*|[(\[<#_]*(?:n[./\\ ]?[adkr]|\\n|nan|nat|null|nil|none|unk|unknown"
    r"|missing(?: data| value)?|blank|empty|tb[acd]|pending|refused|declined(?: to \w+)?|withheld"
    r"|redacted|suppressed|confidential|un(?:available|specified|recorded|disclosed|defined"
    r"|determined|reported|answered|mapped|coded|assigned|classified)"
    r"|no[ _-](?:data|answer|response|record|value|entry|result|info(?:rmation)?)"
    r"|not[ _-]?(?:available|applicable|known|recorded|stated|specified|given|provided|reported"
    r"|disclosed|collected|answered|asked|tested|assessed|set|sure|entered|mapped|coded|found"
    r"|documented|determined|measured|supplied|captured|on file)|(?:don'?t|do not) know"
    r"|(?:prefers?|rather) not to \w+|(?:value|ref|div/0|num)!|k\. ?a|keine angabe|unbekannt"
    r"|inconnue?|non renseignée?|desconocido|sin datos?|onbekend)[)\]>._]*",
    re.IGNORECASE,
)
# With this share of numbers or dates, other text is taken for a typing error.
_MOSTLY = 0.8
_SAMPLED_VALUES = 200
_DATE_TITLE = re.compile(r"(?i)(?<![a-z])(?:date|dob|born)(?![a-z])|birth(?:date|day)")
_PADDED = re.compile(r"0\d+(?:\.\d+)?")

_POSTCODE_TITLE = re.compile(
    r"(?<![a-z])(?:zip|post ?code|postal|plz|postleitzahl|cep|pin ?code|eircode)|(?:zip|post)code"
)
_LIKE_A_POSTCODE = re.compile(r"\d{3}|[A-Za-z]\d")
# Such a column is about the area, as "zip median income" is.
_MEASURE_TITLE = re.compile(
    r"\b(?:income|count|population|median|mean|average|rate|share|votes?)\b"
)
# British and Canadian codes, whose last three characters follow a space.
_SPACED_POSTCODE = re.compile(r"([A-Z]{1,2}\d[A-Z\d]?) ?(\d[A-Z]{2})|([A-Z]\d[A-Z]) ?(\d[A-Z]\d)")
_ZIP_WITH_ZERO = re.compile(r"0\d{4}(?:-\d{4})?")
_ZIP = re.compile(r"\d{5}(?:-\d{4})?")
# As pandas writes a column with gaps, and as exports keep a spreadsheet from dropping the zero.
_ZIP_AS_NUMBER = re.compile(r'^(\d+)\.0$|^="(.+)"$')

RowNumbers = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class RankedColumn:
    """A column as its distinct values in order, and each row's rank among them."""

    title: str
    kind: str
    # Each row's position in `texts`.
    ranks: Ints
    # Ascending. The missing value is "", and comes last.
    texts: list[str]
    # Of numbers, and of dates in days. The missing value has none.
    positions: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    notes: tuple[str, ...] = ()

    @property
    def is_ordered(self) -> bool:
        return self.kind in ("number", "date")

    def at(self, rows: NDArray[Any]) -> Self:
        """The column with only these rows, and only the values that they have."""
        used, ranks = np.unique(self.ranks[rows], return_inverse=True)
        texts = [self.texts[rank] for rank in used.tolist()]
        positions = self.positions[used[used < len(self.positions)]]
        return type(self)(self.title, self.kind, ranks.astype(np.int32), texts, positions)


def read_values(table: Table, at: int, kind: str = "", decimal: str | None = None) -> RankedColumn:
    """Read a table's column. `kind` is one of TYPES, or empty to go by title and cells."""
    reader = _ColumnReader(table, at)
    if kind == "postcode" or (not kind and _are_postcodes(reader.title, reader.filled)):
        return reader.postcodes()
    if not kind:
        reader.refuse_serial_days()
    values = None
    # 008.45 is a code, and would not be the same without its zeros.
    if kind == "number" or not (kind or any(map(_PADDED.fullmatch, reader.filled))):
        values = reader.numbers(decimal, is_asked=bool(kind))
    if not values and kind in ("", "date", *DATE_ORDERS):
        values = reader.dates(kind)
    return values or reader.categories()


def is_missing(text: str) -> bool:
    """Whether a cell is blank, or a word for that such as `N/A`."""
    return bool(_MISSING.fullmatch(text))


def distinct_pairs(firsts: Ints, seconds: Ints) -> tuple[Ints, Ints]:
    """The pairs that occur, each once, sorted by their first and then by their second number."""
    pairs = np.unique(pair_keys(firsts, seconds))
    return pairs >> 32, pairs & 0xFFFFFFFF


def quoted_in_list(name: str) -> str:
    """Quote a name only if a list with commas would not read back without."""
    return quoted(name) if "," in name or '"' in name else name


def as_cells(values: RankedColumn) -> Column:
    """A column for writing. Numbers stay numbers, where a spreadsheet's 15 digits hold them."""
    are_numbers = values.kind == "number" and max(map(len, values.texts)) <= 15
    return (DecimalColumn if are_numbers else Column)(values.ranks, values.texts)


def prefix_paths(codes: Sequence[str]) -> list[tuple[str, ...]]:
    """For each code: itself, then ever shorter prefixes, as `0214*` and `021**`."""
    longest = max(map(len, codes), default=0)
    is_even = all(len(code) == longest for code in codes)

    def prefix(code: str, length: int) -> str:
        return code[:length] + "*" * (longest - length if is_even else 1)

    return [
        (code, *(prefix(code, length) for length in range(longest - 1, 0, -1))) for code in codes
    ]


class _ColumnReader:
    """A reader of one column as each kind. It refuses cells that could be read in two ways."""

    def __init__(self, table: Table, at: int) -> None:
        self._table, self._column = table, table.columns[at]
        self.title = table.header[at] or str(at + 1)
        texts = self._column.texts
        self._rows = np.bincount(self._column.codes, minlength=len(texts))
        self._codes = [code for code, text in enumerate(texts) if not is_missing(text)]
        self.filled = [texts[code] for code in self._codes]

    def numbers(self, decimal: str | None, is_asked: bool) -> RankedColumn | None:
        marks: Sequence[str] = [decimal] if decimal else DECIMAL_MARKS
        if not decimal and self._table.separator == "," and "," not in "".join(self.filled):
            marks = ["point"]
        readings = self._readings(exact_number, marks, "numbers", is_asked)
        if not readings:
            return None
        # In a file with commas between its cells, "1,200" is twelve hundred.
        if self._table.separator != ",":
            self._refuse_ambiguous(
                readings, "be read in two ways", "`decimal='point'` or `decimal='comma'`"
            )
        if len(units := unit_signs(self.filled)) > 1:
            at = next(at for at, text in enumerate(self.filled) if units[1] in text)
            raise self._refusal(at, f"which also has amounts in {units[0]}. Use one unit")
        notes = [f"{self.title} is in {unit}, and is written without that sign." for unit in units]
        return self._ranked("number", readings[0], number_text, float, notes)

    def dates(self, kind: str) -> RankedColumn | None:
        orders = [kind] if kind in DATE_ORDERS else DATE_ORDERS
        parse = parse_date_or_serial if kind else parse_date
        readings = self._readings(parse, orders, "dates", is_asked=bool(kind))
        if not readings:
            return None
        for at, moment in enumerate(readings[0]):
            if moment.year < 100:
                raise self._refusal(at, "whose century is unknown. Save years with four digits")
        choice = self._type_choice(*DATE_ORDERS)
        self._refuse_ambiguous(readings, "have the day or the month first", choice)
        return self._ranked("date", readings[0], date_text, as_days)

    def refuse_serial_days(self) -> None:
        is_dated = self.filled and _DATE_TITLE.search(self.title)
        if is_dated and all(map(SERIAL.fullmatch, self.filled)):
            choice = self._type_choice("date", "number")
            raise self._refusal(
                0, f"which could be a spreadsheet's number for a day. Give {choice}"
            )

    def postcodes(self) -> RankedColumn:
        for at, text in enumerate(self.filled):
            if len(text) > LONGEST_POSTCODE:
                raise self._refusal(at, "which is too long for a postcode. Correct it")
        return self._ranked("postcode", _postcode_texts(self.filled), str)

    def categories(self) -> RankedColumn:
        """Read it as categories, each under its commonest spelling."""
        texts, spelling = self._column.texts, {"": "", MISSING: ""}
        notes: list[str] = []
        keys = list(map(name_key, texts))
        for _, text, key in sorted(
            zip((-self._rows).tolist(), map(tidy, texts), keys, strict=True)
        ):
            if spelling.setdefault(key, text) not in (text, "") and not notes:
                notes = [f"In {self.title}, {quoted(text)} counts as {quoted(spelling[key])}."]
        self._codes = [code for code, key in enumerate(keys) if spelling[key]]
        filled = [keys[code] for code in self._codes]
        return self._ranked("category", filled, spelling.__getitem__, notes=notes)

    def _readings(
        self, parse: Callable[[str, str], Any], styles: Sequence[str], noun: str, is_asked: bool
    ) -> list[list[Any]]:
        """The cells in each style that fits them all, or nothing if they are of another kind."""
        sample = self.filled[:_SAMPLED_VALUES]
        styles = [
            style for style in styles if any(parse(text, style) is not None for text in sample)
        ] or styles[:is_asked]
        readings = [[parse(text, style) for text in self.filled] for style in styles]
        fits = [np.array([each is not None for each in reading], np.bool_) for reading in readings]
        whole = [reading for reading, fit in zip(readings, fits, strict=True) if fit.all()]
        if whole or not readings:
            return whole
        rows = self._rows[self._codes]
        best = max(fits, key=lambda fit: int(rows[fit].sum()))
        if not is_asked and rows[np.logical_or.reduce(fits)].sum() < _MOSTLY * rows.sum():
            return []
        raise self._refusal(
            int(best.argmin()),
            f"which does not fit the column's {noun}. Correct it, "
            f"or give {self._type_choice('category')}",
        )

    def _refuse_ambiguous(self, readings: list[list[Any]], ambiguity: str, choice: str) -> None:
        for at, (one, other) in enumerate(zip(readings[0], readings[-1], strict=True)):
            if one != other:
                raise self._refusal(at, f"which could {ambiguity}. Give {choice}")

    def _ranked(
        self,
        kind: str,
        filled: Sequence[Any],
        spell: Callable[[Any], str],
        place: Callable[[Any], float] | None = None,
        notes: Sequence[str] = (),
    ) -> RankedColumn:
        """Rank the parsed values. `spell` gives a value's text, and `place` its position."""
        distinct = sorted(set(filled))
        rank_of = {value: rank for rank, value in enumerate(distinct)}
        ranks = np.full(len(self._column.texts), len(distinct), np.int32)
        ranks[self._codes] = [rank_of[value] for value in filled]
        ranks = ranks[self._column.codes]
        texts = list(map(spell, distinct)) + [""] * bool((ranks == len(distinct)).any())
        if kind != "category" and (words := sorted(set(self._column.texts) - {"", *self.filled})):
            notes = [
                *notes,
                f"In {self.title}, {' or '.join(map(quoted, words))} counts as missing.",
            ]
        positions = np.array(list(map(place, distinct)) if place else [], np.float64)
        return RankedColumn(self.title, kind, ranks, texts, positions, tuple(notes))

    def _type_choice(self, *kinds: str) -> str:
        return " or ".join(parameters(types={self.title: kind}) for kind in kinds)

    def _refusal(self, at: int, problem: str) -> InputError:
        line = self._table.lines[np.argmax(self._column.codes == self._codes[at])]
        cell = quoted(self.filled[at][:80])
        return InputError(
            f"Line {line} of {self._table.name} has {cell} in {self.title}, {problem}."
        )


def _are_postcodes(title: str, texts: Sequence[str]) -> bool:
    if not texts or max(map(len, texts)) > LONGEST_POSTCODE:
        return False
    words = re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", title).lower()
    if _POSTCODE_TITLE.search(words) and not _MEASURE_TITLE.search(words):
        return any(map(_LIKE_A_POSTCODE.search, texts))
    if all(map(_ZIP.fullmatch, texts)):
        return any(map(_ZIP_WITH_ZERO.fullmatch, texts))
    return all(_SPACED_POSTCODE.fullmatch(text.upper()) for text in texts)


def _postcode_texts(texts: Sequence[str]) -> list[str]:
    """The postcodes in one spelling each."""
    codes = [_ZIP_AS_NUMBER.sub(r"\1\2", " ".join(text.upper().split())) for text in texts]
    # A spreadsheet takes 02141 for a number, and drops the zero.
    if any(map(_ZIP.fullmatch, codes)):
        codes = [code.zfill(5) if code.isdecimal() and len(code) > 2 else code for code in codes]
    matches = map(_SPACED_POSTCODE.fullmatch, codes)
    return [
        " ".join(filter(None, match.groups())) if match else code
        for code, match in zip(codes, matches, strict=True)
    ]
