"""A chart of points, or of lines through them."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Literal

from veilmine.phrasing import rough_percent
from veilmine.report.page import Block, Numbers, PageData, Texts, is_text

# MERGED: The parts of a page that are only words.


@dataclass(frozen=True)
class Section:
    """A heading over some blocks. Neighbours that are both `narrow` stand side by side."""

    heading: str
    blocks: Sequence[Block]
    narrow: bool = False

    def html(self, data: PageData) -> str:
        inside = "".join(block.html(data) for block in self.blocks)
        width = "narrow" if self.narrow else "wide"
        return f'<section class="{width}"><h2>{escape(self.heading)}</h2>{inside}</section>'


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str

    def html(self, data: PageData) -> str:
        return f"<p>{escape(self.text)}</p>"


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]

    def html(self, data: PageData) -> str:
        return f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in self.lines)}</ul>"


@dataclass(frozen=True)
class Figures:
    """Headline numbers, each as its caption and its value: ("baskets", "9,835")."""

    figures: Sequence[tuple[str, str]]

    def html(self, data: PageData) -> str:
        tiles = (
            f"<div><dt>{escape(caption)}</dt><dd>{escape(value)}</dd></div>"
            for caption, value in self.figures
        )
        return f'<dl class="figures">{"".join(tiles)}</dl>'


@dataclass(frozen=True)
class Card:
    """One finding. The first bar is the coloured one.

    A bar is a caption, a share from 0 to 1, and perhaps a text to show in place of that share.
    """

    title: str
    text: str
    bars: Sequence[tuple[str, float] | tuple[str, float, str]] = ()
    footnote: str = ""


@dataclass(frozen=True)
class Cards:
    cards: Sequence[Card]

    def html(self, data: PageData) -> str:
        return f'<ol class="cards">{"".join(map(_card, self.cards))}</ol>'


def _card(card: Card) -> str:
    bars = "".join(
        f'<span>{escape(caption)}</span><progress value="{share:.4f}"></progress>'
        f"<b>{escape(''.join(figure)) or rough_percent(share)}</b>"
        for caption, share, *figure in card.bars
    )
    return (
        f"<li><h3>{escape(card.title)}</h3><p>{escape(card.text)}</p>"
        f'<div class="bars">{bars}</div><small>{escape(card.footnote)}</small></li>'
    )


# MERGED: A table to search and sort. It shows a page of rows at a time, so any length stays quick.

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


@dataclass(frozen=True, eq=False)
class Series:
    x: Numbers
    y: Numbers
    # For the legend.
    name: str = ""
    # A line through the points, in their order.
    joined: bool = False
    # One for each point, shown with its values when the pointer is near.
    labels: Texts | None = None
    # A third value for each point, above 0: the greater, the darker. See `Chart.shade_title`.
    shades: Numbers | None = None


@dataclass(frozen=True, eq=False)
class Chart:
    """The axes fit the points. Those with a missing value are left out."""

    x_title: str
    y_title: str
    series: Sequence[Series]
    x_style: Style = "number"
    y_style: Style = "number"
    # For values that are all above 0.
    log_x: bool = False
    y_from_zero: bool = False
    shade_title: str = ""

    def html(self, data: PageData) -> str:
        series = [
            {
                "name": each.name,
                "joined": each.joined,
                "x": data.column(each.x),
                "y": data.column(each.y),
                "labels": None if each.labels is None else data.column(each.labels),
                "shades": None if each.shades is None else data.column(each.shades),
            }
            for each in self.series
        ]
        return data.widget(
            "chart",
            x={"title": self.x_title, "style": self.x_style, "log": self.log_x},
            y={"title": self.y_title, "style": self.y_style, "fromZero": self.y_from_zero},
            shadeTitle=self.shade_title,
            series=series,
        )
