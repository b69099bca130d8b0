"""A table to search and sort. It shows a page of rows at a time, so any length stays quick."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from veilmine.report.data import Numbers, PageData, Texts, is_text

# 1,234 or 0.125 as the number needs; 12.5%; 1,234.50.
Style = Literal["number", "percent", "decimal"]


@dataclass(frozen=True, eq=False)
class Field:
    """A column of texts, which are searched, or of numbers, where None and NaN show as a dash."""

    title: str
    values: Texts | Numbers
    style: Style = "number"
    # Shown when the pointer rests on the title.
    hint: str = ""


@dataclass(frozen=True, eq=False)
class Picking:
    """Lets the reader tick rows, and save a text file of `heading` and those rows' `lines`."""

    lines: Texts
    heading: str
    file_name: str
    button: str


@dataclass(frozen=True, eq=False)
class DataTable:
    """Rows start in the order given. A short table has no search box, unless rows are picked."""

    fields: Sequence[Field]
    # What the rows are, as in "1 to 20 of 350 rules".
    noun: str = "rows"
    picking: Picking | None = None

    def html(self, data: PageData) -> str:
        fields = [
            {
                "title": field.title,
                "values": data.column(field.values),
                "style": "text" if is_text(field.values) else field.style,
                "hint": field.hint,
            }
            for field in self.fields
        ]
        picking = self.picking and {
            "lines": data.column(self.picking.lines),
            "heading": self.picking.heading,
            "fileName": self.picking.file_name,
            "button": self.picking.button,
        }
        return data.widget("table", fields=fields, noun=self.noun, picking=picking)
