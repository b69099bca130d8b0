"""The layout of a directed graph in layers, so that most arrows point right and few cross.

Every arrow gets a slot of its own in each column that it passes, and between two nodes there is
always a column of slots. So no arrow runs through a node, and each has room for its label.
The macro `graph` draws the result as SVG.
"""

import re
import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import fmean

# Past this many arrows a drawing cannot be read.
MAX_ARROWS = 150

_SWEEPS, _SETTLING_PASSES = 6, 12
# In pixels, for the stylesheet's 13px text.
_LINE, _PADDING, _GAP, _BEND, _SLOT, _HEAD = 16, 12, 8, 42, 14, 8
_WRAPPER = textwrap.TextWrapper(22, max_lines=5, placeholder="\u2026")
# A path breaks after a slash.
_WRAPPER.wordsep_re = re.compile(r"(\s+|(?<=\w/))")

_Point = tuple[float, float]
# An arrow's source and target.
_Ends = tuple[str, str]
# A node's name, or an arrow's position in the list and the column that it passes.
_Slot = str | tuple[int, int]


@dataclass(frozen=True)
class Arrow:
    """An edge to draw, between the nodes of these names."""

    source: str
    target: str
    # From 0 to 1, such as a probability. The greater, the thicker.
    weight: float
    # A few characters on the arrow, such as "54%".
    label: str = ""
    # What the reader is told on pointing at it, tapping it or moving to it.
    hint: str = ""


@dataclass(frozen=True)
class PlacedNode:
    """A node's box, and each line of its name with that line's height on the drawing."""

    name: str
    left: float
    top: float
    width: float
    height: float
    lines: list[tuple[str, float]]


@dataclass(frozen=True)
class PlacedArrow:
    """An arrow's course. It is level at each of `points`, and its head goes on to `tip`."""

    arrow: Arrow
    points: list[_Point]
    tip: _Point
    label_at: _Point


@dataclass(frozen=True)
class Drawing:
    """One connected part of a graph, in pixels."""

    width: float
    height: float
    nodes: list[PlacedNode]
    arrows: list[PlacedArrow]


@dataclass(frozen=True)
class GraphLayout:
    """A graph's connected parts, the largest first, and how many of its arrows they show."""

    drawings: list[Drawing]
    drawn: int
    total: int


def lay_out(arrows: Sequence[Arrow]) -> GraphLayout:
    """Place the heaviest MAX_ARROWS arrows and their nodes. Cycles and loops are fine."""
    drawn = sorted(arrows, key=lambda arrow: -arrow.weight)[:MAX_ARROWS]
    parts = _components([(arrow.source, arrow.target) for arrow in drawn])
    parts.sort(key=len, reverse=True)
    drawings = [_Placement([drawn[at] for at in part]).drawing() for part in parts]
    return GraphLayout(drawings, len(drawn), len(arrows))


class _Placement:
    """The coordinates of every slot of one connected part."""

    def __init__(self, arrows: list[Arrow]) -> None:
        self._arrows = arrows
        columns, self._routes = _arrange([(arrow.source, arrow.target) for arrow in arrows])
        self._labels = {
            route[len(route) // 2]: arrow.label
            for route, arrow in zip(self._routes, arrows, strict=True)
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

    def drawing(self) -> Drawing:
        height = max(y + self._size[slot][1] / 2 for slot, y in self._y.items()) + 2
        nodes = [self._node(slot) for slot in self._y if isinstance(slot, str)]
        arrows = list(map(self._arrow, self._arrows, self._routes))
        return Drawing(self._width, height, nodes, arrows)

    def _size_of(self, slot: _Slot) -> tuple[float, float]:
        if not isinstance(slot, str):
            return _text_width(self._labels.get(slot, "")), _SLOT
        lines = _wrapped(slot)
        return max(map(_text_width, lines)) + 2 * _PADDING, _LINE * len(lines) + _PADDING

    def _settled(self, columns: list[list[_Slot]]) -> dict[_Slot, float]:
        """Each slot's middle: as near its neighbours as the others in its column let it be."""
        neighbours, y = _neighbours(self._routes), dict.fromkeys(self._size, 0.0)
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

    def _node(self, name: str) -> PlacedNode:
        (left, right), y, lines = self._span[name], self._y[name], _wrapped(name)
        height, first = self._size[name][1], y - _LINE * (len(lines) - 1) / 2
        placed = [(line, first + _LINE * at) for at, line in enumerate(lines)]
        return PlacedNode(name, left, y - height / 2, right - left, height, placed)

    def _arrow(self, arrow: Arrow, route: list[_Slot]) -> PlacedArrow:
        # A loop turns at the near side of its slot, and comes back a little lower than it left.
        is_loop = arrow.source == arrow.target
        way = 1 if self._span[route[1]] > self._span[route[0]] else -1
        x, y = self._port(route[0], route[1], way)
        points = [(x, y - 6 * is_loop)]
        for slot in route[1:-1]:
            sides = self._span[slot][::way]
            points += [(side, self._y[slot]) for side in (sides[:1] if is_loop else sides)]
        way = -1 if is_loop else way
        x, y = self._port(route[-1], route[-2], -way)
        y += 6 * is_loop
        middle = route[len(route) // 2]
        label_at = fmean(self._span[middle]), self._y[middle]
        return PlacedArrow(arrow, [*points, (x - way * _HEAD, y)], (x, y), label_at)

    def _port(self, node: _Slot, towards: _Slot, side: int) -> _Point:
        """Where an arrow meets a node: on that side, and a little towards where it goes."""
        reach = self._size[node][1] / 2 - 6
        offset = min(max((self._y[towards] - self._y[node]) * 0.6, -reach), reach)
        return self._span[node][side > 0], self._y[node] + offset


def _components(arrows: Sequence[_Ends]) -> list[list[int]]:
    """The positions of the arrows in each connected part, in the order of their first arrows."""
    linked = defaultdict(set)
    for source, target in arrows:
        linked[source].add(target)
        linked[target].add(source)
    parts = defaultdict(list)
    for position, (source, _) in enumerate(arrows):
        parts[min(_reached(linked, source))].append(position)
    return list(parts.values())


def _arrange(arrows: Sequence[_Ends]) -> tuple[list[list[_Slot]], list[list[_Slot]]]:
    """Each column's slots from the top, and each arrow's slots from its source to its target.

    Where arrows form a cycle, the latest in the list is the one that points left.
    """
    rank = _ranks(arrows)
    columns: list[list[_Slot]] = [[] for _ in range(2 * max(rank.values()) + 2)]
    for node, at in rank.items():
        columns[2 * at].append(node)
    routes: list[list[_Slot]] = []
    for position, (source, target) in enumerate(arrows):
        start, stop = 2 * rank[source], 2 * rank[target]
        step = 1 if start < stop else -1
        passed = [start + 1] if source == target else range(start + step, stop, step)
        routes.append([source, *((position, column) for column in passed), target])
        for column in passed:
            columns[column].append((position, column))
    columns = [column for column in columns if column]
    neighbours = _neighbours(routes)
    for sweep in range(_SWEEPS):
        for settled, slots in pairwise(columns[:: -1 if sweep % 2 else 1]):
            _sort_towards(slots, settled, neighbours)
    return columns, routes


def _neighbours(routes: Iterable[list[_Slot]]) -> dict[_Slot, list[_Slot]]:
    neighbours = defaultdict(list)
    for route in routes:
        for one, other in pairwise(route):
            neighbours[one].append(other)
            neighbours[other].append(one)
    return neighbours


def _sort_towards(
    column: list[_Slot], settled: list[_Slot], neighbours: dict[_Slot, list[_Slot]]
) -> None:
    """Order a column by the mean place of each slot's neighbours in the settled one."""
    place = {slot: (at + 0.5) / len(settled) for at, slot in enumerate(settled)}
    wanted = {}
    for at, slot in enumerate(column):
        places = [place[other] for other in neighbours[slot] if other in place]
        wanted[slot] = fmean(places) if places else (at + 0.5) / len(column)
    column.sort(key=wanted.__getitem__)


def _ranks(arrows: Sequence[_Ends]) -> dict[str, int]:
    """Each node's layer: further right than all that lead to it, once cycles are cut."""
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


def _rising(values: list[float]) -> list[float]:
    """The closest values that never fall: neighbours out of order share their mean."""
    pools: list[list[float]] = []
    for value in values:
        pools.append([value])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    return [mean for pool in pools for mean in [fmean(pool)] * len(pool)]


def _wrapped(name: str) -> list[str]:
    return _WRAPPER.wrap(name) or [""]


def _text_width(text: str) -> float:
    """An estimate, as the font is the reader's."""
    return sum(
        13 if unicodedata.east_asian_width(letter) in "WF" else 8.8 if letter.isupper() else 6.9
        for letter in text
    )
