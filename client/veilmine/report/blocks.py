"""The parts of a page that are only words."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from veilmine.report.data import Block, PageData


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
    """One finding. Each bar is a caption and a share from 0 to 1; the first is the coloured one."""

    title: str
    text: str
    bars: Sequence[tuple[str, float]] = ()
    footnote: str = ""


@dataclass(frozen=True)
class Cards:
    cards: Sequence[Card]

    def html(self, data: PageData) -> str:
        return f'<ol class="cards">{"".join(map(_card, self.cards))}</ol>'


def _card(card: Card) -> str:
    bars = "".join(
        f'<span>{escape(caption)}</span><progress value="{share:.4f}"></progress>'
        f"<b>{share:.{1 if 0 < share < 0.095 or 0.995 <= share < 1 else 0}%}</b>"
        for caption, share in card.bars
    )
    return (
        f"<li><h3>{escape(card.title)}</h3><p>{escape(card.text)}</p>"
        f'<div class="bars">{bars}</div><small>{escape(card.footnote)}</small></li>'
    )
