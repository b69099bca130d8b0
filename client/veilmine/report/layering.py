"""Placing a directed graph in columns, so that most arrows point right and few cross.

Every arrow gets a slot of its own in each column that it passes, and between two nodes there is
always a column of slots. So no arrow runs through a node, and each has room for its label.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import fmean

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
