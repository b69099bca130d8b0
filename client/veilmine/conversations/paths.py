"""Paths in a service graph: the likeliest one between two services, and dominators.

The likeliest path is Dijkstra's shortest, where an edge's length is -log p. A service dominates
another if every route from an entry to that other passes it.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from veilmine.conversations.arrays import components
from veilmine.conversations.graph import ServiceGraph
from veilmine_common.ragged import Floats, Ints, Mask

# A mined service is an entry if its edges in account for less than this share of its windows.
EXPLAINED_SHARE = 0.9

_CELLS_AT_ONCE = 2**20
# Fewer than a logarithm keeps, so that 0.6 * 0.9 is 0.54 and meets a bound of 0.54.
_DIGITS = 12


@dataclass(frozen=True, eq=False)
class BestPaths:
    """The lengths of the best paths, with a row for each destination and a column for each source.

    A length is infinite where there is no path.
    """

    lengths: Floats

    def k(self) -> Ints:
        """Count the sources that can reach each destination."""
        return np.asarray(np.isfinite(self.lengths).sum(1))

    def probabilities(self) -> Floats:
        return _rounded(np.exp(-self.lengths))

    def probabilistic_k(self) -> Floats:
        """Give each source's share of the path probabilities into its destination."""
        # Measured from each row's best path, so that long ones do not all round to nothing.
        shortest = np.nan_to_num(self.lengths.min(1, keepdims=True), posinf=0)
        weights = np.exp(shortest - self.lengths)
        return _rounded(weights / np.maximum(weights.sum(1, keepdims=True), 1))


def paths_into(graph: ServiceGraph, destinations: Ints) -> Iterator[tuple[Ints, BestPaths]]:
    """Yield some of the destinations at a time, with their paths. No service is its own source."""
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


def dominators(graph: ServiceGraph) -> Mask:
    """Mark `[destination, source]` if no conversation gets there without that source."""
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


def dominated_by(graph: ServiceGraph, source: int) -> Mask:
    """Mark the services that `source` dominates: a column of `dominators`, at any size."""
    from scipy.sparse import csgraph, csr_array

    size, is_open = len(graph.services), graph.sources != source
    ends = (graph.sources[is_open], graph.destinations[is_open])
    edges = csr_array((np.ones(len(ends[0])), ends), (size, size))
    steps = csgraph.dijkstra(edges, indices=np.flatnonzero(_entries(graph)), min_only=True)
    return np.asarray(np.isinf(steps))


def _entries(graph: ServiceGraph) -> Mask:
    """Mark where conversations start. On a cycle that nothing leads into, that may be anywhere."""
    size, sources, destinations = len(graph.services), graph.sources, graph.destinations
    is_entry = np.zeros(size, np.bool_)
    is_entry[list(graph.entries)] = True
    group = components(size, sources, destinations, "strong")
    entered = group[destinations][group[sources] != group[destinations]]
    is_entry |= ~np.isin(group, np.append(entered, group[is_entry]))
    if graph.counts is not None:
        windows = np.zeros(size)
        windows[sources] = graph.counts / graph.probabilities
        is_entry |= np.bincount(destinations, graph.counts, size) < EXPLAINED_SHARE * windows
    return is_entry


def _rounded(values: Floats) -> Floats:
    scale = 10.0 ** (_DIGITS - np.ceil(np.log10(np.maximum(values, 1e-280))))
    return np.asarray(np.rint(values * scale) / scale)
