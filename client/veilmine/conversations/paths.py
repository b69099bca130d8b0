"""The best path between two services: Dijkstra's shortest, where an edge's length is -log p."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from veilmine.conversations.graph import ConversationGraph
from veilmine_common.ragged import Floats, Ints, Mask

# MERGED: The services that every route to another one passes: its dominators.

# A mined service is an entry if its edges in account for less than this share of its windows.
EXPLAINED_SHARE = 0.9


def dominators(graph: ConversationGraph) -> Mask:
    """`[destination, source]` holds if no conversation gets there without that source."""
    size = len(graph.services)
    onward: list[list[int]] = [[] for _ in range(size)]
    for source, destination in zip(
        graph.sources.tolist(), graph.destinations.tolist(), strict=True
    ):
        onward[source].append(destination)
    # Sets of services as bits. -1 has them all, and stands until a route arrives.
    passed = [-1] * size
    waiting = deque(np.flatnonzero(_entries(graph)).tolist())
    is_waiting = set(waiting)
    for entry in waiting:
        passed[entry] = 0
    while waiting:
        is_waiting.remove(source := waiting.popleft())
        so_far = passed[source] | 1 << source
        for destination in onward[source]:
            if (common := passed[destination] & so_far) != passed[destination]:
                passed[destination] = common
                if destination not in is_waiting:
                    is_waiting.add(destination)
                    waiting.append(destination)
    width = size // 8 + 1
    packed = np.frombuffer(b"".join(bits.to_bytes(width, "little") for bits in passed), np.uint8)
    return np.unpackbits(packed.reshape(size, width), 1, size, "little").view(np.bool_)


def dominated_by(graph: ConversationGraph, source: int) -> Mask:
    """One column of `unavoidable`, for a graph of any size."""
    from scipy.sparse import csgraph, csr_array

    size, is_open = len(graph.services), graph.sources != source
    ends = (graph.sources[is_open], graph.destinations[is_open])
    links = csr_array((np.ones(len(ends[0])), ends), (size, size))
    steps = csgraph.dijkstra(links, indices=np.flatnonzero(_entries(graph)), min_only=True)
    return np.asarray(np.isinf(steps))


def _entries(graph: ConversationGraph) -> Mask:
    """Where conversations start. If nothing leads into a cycle, that may be anywhere on it."""
    from scipy.sparse import csgraph, csr_array

    size, sources, destinations = len(graph.services), graph.sources, graph.destinations
    is_entry = np.zeros(size, np.bool_)
    is_entry[list(graph.entries)] = True
    links = csr_array((np.ones(len(graph)), (sources, destinations)), (size, size))
    group = csgraph.connected_components(links, connection="strong")[1]
    entered = group[destinations][group[sources] != group[destinations]]
    is_entry |= ~np.isin(group, np.append(entered, group[is_entry]))
    if graph.counts is not None:
        windows = np.zeros(size)
        windows[sources] = graph.counts / graph.probabilities
        is_entry |= np.bincount(destinations, graph.counts, size) < EXPLAINED_SHARE * windows
    return is_entry


_CELLS_AT_ONCE = 2**20
# Fewer than a logarithm keeps, so that 0.6 * 0.9 is 0.54 and meets a bound of 0.54.
_DIGITS = 12


@dataclass(frozen=True, eq=False)
class BestPaths:
    """A row for each destination, and a column for each service. Infinite where there is none."""

    lengths: Floats

    def k(self) -> Ints:
        return np.asarray(np.isfinite(self.lengths).sum(1))

    def probabilities(self) -> Floats:
        return _rounded(np.exp(-self.lengths))

    def probabilistic_k(self) -> Floats:
        # Measured from each row's best path, so that long ones do not all round to nothing.
        shortest = np.nan_to_num(self.lengths.min(1, keepdims=True), posinf=0)
        weights = np.exp(shortest - self.lengths)
        return _rounded(weights / np.maximum(weights.sum(1, keepdims=True), 1))


def paths_into(graph: ConversationGraph, destinations: Ints) -> Iterator[tuple[Ints, BestPaths]]:
    """Some destinations at a time. No service is a source of its own."""
    from scipy.sparse import csgraph, csr_array

    size = len(graph.services)
    # A certain edge has length 0, which a sparse matrix keeps as an edge.
    lengths = np.abs(np.log(graph.probabilities))
    backwards = csr_array((lengths, (graph.destinations, graph.sources)), (size, size))
    step = max(_CELLS_AT_ONCE // max(size, 1), 1)
    for start in range(0, len(destinations), step):
        some = destinations[start : start + step]
        found = csgraph.dijkstra(backwards, indices=some)
        found[np.arange(len(some)), some] = np.inf
        yield some, BestPaths(found)


def _rounded(values: Floats) -> Floats:
    scale = 10.0 ** (_DIGITS - np.ceil(np.log10(np.maximum(values, 1e-280))))
    return np.asarray(np.rint(values * scale) / scale)
