"""Weka's ARFF, dense or sparse."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from veilmine.io.column import coded_lists
from veilmine.io.names import column_names, columns_named, find_column, name_key, quoted, tidy
from veilmine.io.text import TextFile
from veilmine.io.values import from_rows
from veilmine.sales import headers
from veilmine.sales.collecting import is_bought
from veilmine.sales.exclusions import NO_ITEM
from veilmine.sales.options import ReadingChoice, SalesOptions, UnclearError
from veilmine.sales.purchases import Part, Purchases
from veilmine_common.errors import InputError, LimitError

_START = re.compile(rb"(?:\s|%[^\r\n]*+)*+@relation\b", re.IGNORECASE)
_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[{}]|%.*|[^\s,{}%'"][^\s,{}%]*|['"]"""
)
_ESCAPE = re.compile(r"\\(.)")
_NUMERIC = {"numeric", "real", "integer"}
_WHOLE_WEIGHT = re.compile(r"\{ (\d{1,9})(?:\.0*)? \}")
# A weight repeats its row, so a few bytes could otherwise fill the memory.
_MOST_REPEATED_CELLS = 10_000_000


class Attribute(NamedTuple):
    """One column of an ARFF file, as its @attribute line declares it."""

    name: str
    is_numeric: bool
    # Empty unless it is nominal.
    values: list[str]

    @property
    def default(self) -> str:
        """What a sparse row means by leaving it out. Weka's `{t}` is never meant that way."""
        return self.values[0] if len(self.values) > 1 else "0" * self.is_numeric

    @property
    def is_mark(self) -> bool:
        """Whether its values say yes or no, or are numbers, so that it is itself an item."""
        marks = set(map(name_key, self.values))
        return self.is_numeric or (bool(marks) and marks <= headers.MARKS)


@dataclass(frozen=True)
class Relation:
    """An ARFF file whose declarations have been read."""

    file: TextFile
    attributes: list[Attribute]
    # The line of "@data".
    data_line: int

    @classmethod
    def of(cls, file: TextFile) -> Self:
        attributes: list[Attribute] = []
        for line, tokens in _lines(file, 0):
            keyword = tokens[0].lower()
            if keyword == "@data" and attributes:
                return cls(file, attributes, line)
            if keyword == "@attribute" and len(tokens) > 2 and tokens[2].lower() != "relational":
                values = list(map(_value, tokens[3:-1])) if tokens[2] == "{" else []
                name = tidy(_value(tokens[1]))
                attributes.append(Attribute(name, tokens[2].lower() in _NUMERIC, values))
            elif keyword != "@relation":
                raise _fault(file, line, "is not an @attribute with a name and a plain type")
        raise InputError(f"{file.name} is ARFF, but has no @data. Get a whole copy.")

    @property
    def _titles(self) -> list[str]:
        return [attribute.name for attribute in self.attributes]

    def is_table(self, options: SalesOptions) -> bool:
        """Whether its values are the items, as in order lines, and not its attributes."""
        if options.needs_other_columns:
            return True
        if options.layout or options.item_column:
            return options.layout != "onehot"
        items = [self.attributes[at] for at in headers.matching(self._titles, headers.ITEM)]
        numbered = [self.attributes[at] for at in headers.numbered_item_columns(self._titles)]
        return any(each.is_numeric for each in items) or not all(
            each.is_mark for each in items + numbered
        )

    def as_table(self) -> TextFile:
        """The rows as a table, whose layout is then detected as in a CSV file."""
        defaults = [attribute.default for attribute in self.attributes]
        rows = (list(map(cells.get, itertools.count(), defaults)) for _, cells in self._rows())
        table = from_rows(self.file.path, itertools.chain([self._titles], rows))
        above, guessed = self.data_line - 1, self.file.guessed_texts
        return replace(table, has_header=True, lines_before=above, guessed_texts=guessed)

    def as_baskets(self, options: SalesOptions) -> Part:
        """A basket for each row: its marked attributes, and others as `total=high`."""
        ids = [find_column(self.file.name, self._titles, name) for name in options.basket_column]
        named = headers.matching(self._titles, headers.BASKET[:2])
        ids = ids or named or columns_named(self._titles, "id")
        left_out = Counter[str]()
        found = Purchases.of_lists(*coded_lists(self._baskets(set(ids), options, left_out)))
        valued = [
            each for at, each in enumerate(self.attributes) if not each.is_mark and at not in ids
        ]
        remarks = (
            f"Read {quoted(each.name)} as items of the form {each.name}=VALUE"
            f"{f', and {len(valued) - 1:,} more likewise' if len(valued) > 1 else ''}. "
            "To skip an attribute, name it in `basket_column=`."
            for each in valued[:1]
        )
        how = "an ARFF table with a column per item"
        how += f" (skipping {' + '.join(self._titles[at] for at in ids)})" if ids else ""
        notes = (*remarks, *self.file.encoding_notes(found.spellings.texts))
        return Part(self.file.name, how, replace(found, left_out=left_out, remarks=notes))

    def _baskets(
        self, ids: set[int], options: SalesOptions, left_out: Counter[str]
    ) -> Iterator[list[str]]:
        is_mark = [attribute.is_mark for attribute in self.attributes]
        implied = {
            at: each.default
            for at, each in enumerate(self.attributes)
            if each.default and (not is_mark[at] or is_bought(each.default))
        }
        for line, cells in self._rows():
            basket = []
            for at, value in (implied | cells).items():
                if not value or at in ids:
                    continue
                name = self.attributes[at].name
                if not is_mark[at]:
                    basket.append(tidy(f"{name}={value}"))
                elif not _is_clear(value, options.layout):
                    raise self._unclear(line, at, value, ids)
                elif is_bought(value):
                    basket.append(name)
            left_out[NO_ITEM] += not basket
            yield basket

    def _unclear(self, line: int, column: int, value: str, ids: set[int]) -> UnclearError:
        marks = {at for at, each in enumerate(self.attributes) if each.is_mark} - ids
        cells = {cell for _, row in self._rows() for cell in row.items() if cell[0] in marks}

        def skipping(layout: str | None) -> tuple[str, ...]:
            unclear = {at for at, text in cells if not _is_clear(text, layout)}
            return column_names(self._titles, sorted(ids | unclear))

        choices = [
            ReadingChoice(
                "numbers are quantities", {"layout": "onehot", "basket_column": skipping("onehot")}
            ),
            ReadingChoice("such attributes are no items", {"basket_column": skipping(None)}),
        ]
        return UnclearError(
            f"Line {line} of {self.file.name} has {value[:40]!r} for "
            f"{quoted(self._titles[column])}, not 0 or 1.",
            choices[not _is_clear(value, "onehot") :],
        )

    def _rows(self) -> Iterator[tuple[int, dict[int, str]]]:
        """The cells that each row gives, by position, as often as its weight says."""
        width, repeated = len(self.attributes), 0
        for line, tokens in _lines(self.file, self.data_line):
            end = tokens.index("{", 1) if "{" in tokens[1:] else len(tokens)
            if not (weight := _WHOLE_WEIGHT.fullmatch(" ".join(tokens[end:]) or "{ 1 }")):
                raise _fault(self.file, line, "has a weight that is no whole number of baskets")
            if tokens[0] != "{":
                if end != width:
                    raise _fault(self.file, line, f"has {end} values for {width} attributes")
                cells = dict(enumerate(map(_value, tokens[:end])))
            else:
                pairs = tokens[1 : end - 1] if tokens[end - 1] == "}" else ["?"]
                places = [int(at) if at.isdecimal() and len(at) < 9 else width for at in pairs[::2]]
                if len(pairs) % 2 or max(places, default=0) >= width:
                    raise _fault(self.file, line, "is not a sparse row of these attributes")
                cells = dict(zip(places, map(_value, pairs[1::2]), strict=True))
            repeated += max(int(weight[1]) - 1, 0) * (len(cells) + 1)
            if repeated > _MOST_REPEATED_CELLS:
                raise LimitError(
                    f"The weights in {self.file.name} repeat over {_MOST_REPEATED_CELLS:,} values. "
                    "Divide them all by one number."
                )
            yield from itertools.repeat((line, cells), int(weight[1]))


def is_arff(file: TextFile) -> bool:
    return not file.is_converted and bool(_START.match(file.utf8))


def _is_clear(value: str, layout: str | None) -> bool:
    """Whether it says if an item was bought. A quantity does so only if the owner says so."""
    return is_bought(value) is not None and (layout == "onehot" or value.lower() in headers.MARKS)


def _lines(file: TextFile, skipped: int) -> Iterator[tuple[int, list[str]]]:
    for line, text in itertools.islice(enumerate(file.lines(), 1), skipped, None):
        tokens = _TOKEN.findall(text)
        if tokens and tokens[-1].startswith("%"):
            tokens.pop()
        if "'" in tokens or '"' in tokens:
            raise _fault(file, line, "has a quote that is never closed")
        if tokens:
            yield line, tokens


def _value(token: str) -> str:
    if token[0] not in "'\"":
        return "" if token == "?" else token
    return _ESCAPE.sub(lambda match: " " if match[1] in "nrt" else match[1], token[1:-1])


def _fault(file: TextFile, line: int, fault: str) -> InputError:
    return InputError(
        f"Line {line} of {file.name} {fault}. Correct it, or export the sales as CSV."
    )
