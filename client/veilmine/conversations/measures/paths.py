"""The best path between two services: Dijkstra's shortest, where an edge's length is -log p."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from veilmine.conversations.graph import ConversationGraph
from veilmine_common.ragged import Floats, Ints

_CELLS_AT_ONCE = 2**20
# Fewer than a logarithm keeps, so that 0.6 * 0.9 is 0.54 and meets a bound of 0.54.
_DIGITS = 12


@dataclass(frozen=True, eq=False)
class Paths:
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


def paths_into(graph: ConversationGraph, destinations: Ints) -> Iterator[tuple[Ints, Paths]]:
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
        yield some, Paths(found)


def _rounded(values: Floats) -> Floats:
    scale = 10.0 ** (_DIGITS - np.ceil(np.log10(np.maximum(values, 1e-280))))
    return np.asarray(np.rint(values * scale) / scale)
