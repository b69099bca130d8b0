"""A directed graph, drawn as SVG."""

import re
import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from html import escape
from itertools import accumulate, pairwise
from statistics import fmean

from veilmine.report.page import MAX_GRAPH_EDGES, PageData

# MERGED: Placing a directed graph in columns, so that most arrows point right and few cross.
#
# Every arrow gets a slot of its own in each column that it passes, and between two nodes there is
# always a column of slots. So no arrow runs through a node, and each has room for its label.

Arrow = tuple[str, str]
# A node's name, or an arrow's position in the list and the column that it passes.
Slot = str | tuple[int, int]

_SWEEPS = 6


def components(arrows: Sequence[Arrow]) -> list[list[int]]:
    """The positions of the arrows in each connected part, in the order of their first arrows."""
    linked = defaultdict(set)
    for source, target in arrows:
        linked[source].add(target)
        linked[target].add(source)
    parts = defaultdict(list)
    for position, (source, _) in enumerate(arrows):
        parts[min(_reached(linked, source))].append(position)
    return list(parts.values())


def arrange(arrows: Sequence[Arrow]) -> tuple[list[list[Slot]], list[list[Slot]]]:
    """Each column's slots from the top, and each arrow's slots from its source to its target.

    Where arrows form a cycle, the latest in the list is the one that points left.
    """
    rank = _ranks(arrows)
    columns: list[list[Slot]] = [[] for _ in range(2 * max(rank.values()) + 2)]
    for node, at in rank.items():
        columns[2 * at].append(node)
    routes: list[list[Slot]] = []
    for position, (source, target) in enumerate(arrows):
        start, stop = 2 * rank[source], 2 * rank[target]
        step = 1 if start < stop else -1
        passed = [start + 1] if source == target else range(start + step, stop, step)
        routes.append([source, *((position, column) for column in passed), target])
        for column in passed:
            columns[column].append((position, column))
    columns = [column for column in columns if column]
    neighbours = neighbours_of(routes)
    for sweep in range(_SWEEPS):
        for settled, slots in pairwise(columns[:: -1 if sweep % 2 else 1]):
            _sort_towards(slots, settled, neighbours)
    return columns, routes


def neighbours_of(routes: Iterable[list[Slot]]) -> dict[Slot, list[Slot]]:
    neighbours = defaultdict(list)
    for route in routes:
        for one, other in pairwise(route):
            neighbours[one].append(other)
            neighbours[other].append(one)
    return neighbours


def _sort_towards(
    column: list[Slot], settled: list[Slot], neighbours: dict[Slot, list[Slot]]
) -> None:
    place = {slot: (at + 0.5) / len(settled) for at, slot in enumerate(settled)}
    wanted = {}
    for at, slot in enumerate(column):
        places = [place[other] for other in neighbours[slot] if other in place]
        wanted[slot] = fmean(places) if places else (at + 0.5) / len(column)
    column.sort(key=wanted.__getitem__)


def _ranks(arrows: Sequence[Arrow]) -> dict[str, int]:
    onward: dict[str, set[str]] = {node: set() for arrow in arrows for node in arrow}
    for source, target in arrows:
        if source not in _reached(onward, target):
            onward[source].add(target)
    # A node reaches more nodes than any that it leads to.
    ordered = sorted(onward, key=lambda node: -len(_reached(onward, node)))
    rank = dict.fromkeys(onward, 0)
    for node in ordered:
        for target in onward[node]:
            rank[target] = max(rank[target], rank[node] + 1)
    # A node that nothing leads to moves up to its nearest target, which shortens its arrows.
    for node in onward:
        if onward[node] and not rank[node]:
            rank[node] = min(rank[target] for target in onward[node]) - 1
    return rank


def _reached(links: dict[str, set[str]], start: str) -> set[str]:
    reached, waiting = {start}, [start]
    while waiting:
        new = links[waiting.pop()] - reached
        reached |= new
        waiting += new
    return reached


# In pixels, for the stylesheet's 13px text.
_LINE, _PADDING, _GAP, _BEND, _SLOT, _HEAD = 16, 12, 8, 42, 14, 8
_WRAPPER = textwrap.TextWrapper(22, max_lines=5, placeholder="\u2026")
# A path breaks after a slash.
_WRAPPER.wordsep_re = re.compile(r"(\s+|(?<=\w/))")
# A wider drawing scrolls, as it would shrink past reading.
_WIDEST = 1600
_SETTLING_PASSES = 12


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    # From 0 to 1, such as a probability. The greater, the thicker.
    weight: float
    # A few characters on the arrow, such as "54%".
    label: str = ""
    # Shown when the pointer rests on the arrow.
    hint: str = ""


@dataclass(frozen=True)
class Graph:
    """Cycles and loops are fine. Of too many edges the heaviest are drawn, and the page says so."""

    edges: Sequence[Edge]
    # Nodes to draw in a warning colour.
    marked: Collection[str] = ()

    def html(self, data: PageData) -> str:
        edges = sorted(self.edges, key=lambda edge: -edge.weight)[:MAX_GRAPH_EDGES]
        parts = components([(edge.source, edge.target) for edge in edges])
        drawings = (
            _Drawing([edges[at] for at in part]).svg(self.marked)
            for part in sorted(parts, key=len, reverse=True)
        )
        cut = f"<p>Only the {len(edges)} heaviest of {len(self.edges):,} arrows are drawn.</p>"
        return (
            cut * (len(edges) < len(self.edges)) + f'<div class="graph">{"".join(drawings)}</div>'
        )


class _Drawing:
    def __init__(self, edges: list[Edge]) -> None:
        self._edges = edges
        columns, self._routes = arrange([(edge.source, edge.target) for edge in edges])
        self._labels = {
            route[len(route) // 2]: edge.label
            for route, edge in zip(self._routes, edges, strict=True)
        }
        self._size = {slot: self._size_of(slot) for column in columns for slot in column}
        widths = [max(self._size[slot][0] for slot in column) for column in columns]
        lefts = list(accumulate((width + _BEND for width in widths), initial=2.0))
        # Every slot is as wide as its column, so an arrow bends only between columns.
        self._span = {
            slot: (left, left + width)
            for column, left, width in zip(columns, lefts, widths, strict=False)
            for slot in column
        }
        self._width = lefts[-1] - _BEND + 2
        self._y = self._settled(columns)

    def svg(self, marked: Collection[str]) -> str:
        height = max(y + self._size[slot][1] / 2 for slot, y in self._y.items()) + 2
        nodes = (self._node(slot, slot in marked) for slot in self._y if isinstance(slot, str))
        wide = ' class="wide"' * (self._width > _WIDEST)
        return (
            f'<svg role="img"{wide} width="{self._width:.0f}" viewBox="0 0 {self._width:.0f} '
            f'{height:.0f}">{"".join(map(self._arrow, self._edges, self._routes))}'
            f"{''.join(nodes)}</svg>"
        )

    def _size_of(self, slot: Slot) -> tuple[float, float]:
        if not isinstance(slot, str):
            return _text_width(self._labels.get(slot, "")), _SLOT
        lines = _wrapped(slot)
        return max(map(_text_width, lines)) + 2 * _PADDING, _LINE * len(lines) + _PADDING

    def _settled(self, columns: list[list[Slot]]) -> dict[Slot, float]:
        """Each slot moves towards its neighbours, as far as the others in its column let it."""
        neighbours, y = neighbours_of(self._routes), dict.fromkeys(self._size, 0.0)
        for sweep in range(_SETTLING_PASSES):
            for column in columns[:: -1 if sweep % 2 else 1]:
                heights = (self._size[slot][1] for slot in column)
                least = list(
                    accumulate(((a + b) / 2 + _GAP for a, b in pairwise(heights)), initial=0.0)
                )
                wanted = (fmean(y[other] for other in neighbours[slot]) for slot in column)
                shifts = _rising([want - at for want, at in zip(wanted, least, strict=True)])
                y.update(zip(column, map(float.__add__, least, shifts), strict=True))
        top = min(y[slot] - self._size[slot][1] / 2 for slot in y) - 2
        return {slot: at - top for slot, at in y.items()}

    def _node(self, name: str, is_marked: bool) -> str:
        (left, right), y, lines = self._span[name], self._y[name], _wrapped(name)
        height, first = self._size[name][1], y - _LINE * (len(lines) - 1) / 2
        texts = (
            f'<text x="{(left + right) / 2:.0f}" y="{first + _LINE * at:.0f}">{escape(line)}</text>'
            for at, line in enumerate(lines)
        )
        return (
            f'<g class="node{" marked" * is_marked}" data-name="{escape(name)}">'
            f'<title>{escape(name)}</title><rect x="{left:.0f}" y="{y - height / 2:.0f}" '
            f'width="{right - left:.0f}" height="{height}" rx="7"/>{"".join(texts)}</g>'
        )

    def _arrow(self, edge: Edge, route: list[Slot]) -> str:
        is_loop = edge.source == edge.target
        way = 1 if self._span[route[1]] > self._span[route[0]] else -1
        x, y = self._port(route[0], route[1], way)
        y -= 6 * is_loop
        path = f"M{x:.0f} {y:.0f}"
        for slot in route[1:-1]:
            near, far = self._span[slot][::way]
            path += _curve(x, y, near, self._y[slot]) + ("" if is_loop else f"H{far:.0f}")
            x, y = near if is_loop else far, self._y[slot]
        way = -1 if is_loop else way
        tip, end = self._port(route[-1], route[-2], -way)
        end += 6 * is_loop
        path += _curve(x, y, tip - way * _HEAD, end)
        middle = route[len(route) // 2]
        hint = edge.hint or f"{edge.source} \u2192 {edge.target} {edge.label}"
        return (
            f'<g class="edge" data-source="{escape(edge.source)}" '
            f'data-target="{escape(edge.target)}"><title>{escape(hint)}</title>'
            f'<path d="{path}" stroke-width="{1 + 2.5 * min(max(edge.weight, 0), 1):.1f}"/>'
            f'<polygon points="{tip:.0f},{end:.0f} {tip - way * _HEAD:.0f},{end - 4.5:.1f} '
            f'{tip - way * _HEAD:.0f},{end + 4.5:.1f}"/><text x="{fmean(self._span[middle]):.0f}" '
            f'y="{self._y[middle]:.0f}">{escape(edge.label)}</text></g>'
        )

    def _port(self, node: Slot, towards: Slot, side: int) -> tuple[float, float]:
        """Where an arrow meets a node: on that side, and a little towards where it goes."""
        reach = self._size[node][1] / 2 - 6
        offset = min(max((self._y[towards] - self._y[node]) * 0.6, -reach), reach)
        return self._span[node][side > 0], self._y[node] + offset


def _rising(values: list[float]) -> list[float]:
    """The closest values that never fall: neighbours out of order share their mean."""
    pools: list[list[float]] = []
    for value in values:
        pools.append([value])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    return [mean for pool in pools for mean in [fmean(pool)] * len(pool)]


def _curve(x: float, y: float, to_x: float, to_y: float) -> str:
    middle = (x + to_x) / 2
    return f"C{middle:.0f} {y:.0f} {middle:.0f} {to_y:.0f} {to_x:.0f} {to_y:.0f}"


def _wrapped(name: str) -> list[str]:
    return _WRAPPER.wrap(name) or [""]


def _text_width(text: str) -> float:
    return sum(
        13 if unicodedata.east_asian_width(letter) in "WF" else 8.8 if letter.isupper() else 6.9
        for letter in text
    )
