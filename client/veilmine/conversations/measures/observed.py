"""What the windows themselves show: how often one service came before another."""

from dataclasses import dataclass

import numpy as np

from veilmine.conversations.graph import ConversationGraph
from veilmine.conversations.runs import looking_back, run_start, starts_run
from veilmine.conversations.windows import Windows
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, tally


@dataclass(frozen=True, eq=False)
class Observed:
    """Counts of windows."""

    windows: int
    with_service: Ints
    # `[destination, source]`: those in which the source came before any call to the destination.
    before: Ints


def observe(windows: Windows, graph: ConversationGraph, chosen: Ints) -> Observed:
    """Of the services at these positions in the graph."""
    size = len(chosen)
    places = np.array([graph.position(s) if graph.has(s) else -1 for s in windows.services])
    if size and places.max() < 0:
        raise InputError(
            "The logs hold none of the graph's services. Give the logs that it was mined from, "
            "with the same options."
        )
    numbers = np.full(len(graph.services) + 1, -1)
    numbers[chosen] = np.arange(size)
    service = numbers[places][windows.members.values]
    window = np.repeat(np.arange(len(windows)), windows.members.lengths())
    window, service, first = (column[service >= 0] for column in (window, service, windows.first))
    before = np.zeros(size * size, np.int32)
    for one, other in looking_back(run_start(starts_run(window)), size):
        for source, destination in ((one, other), (other, one)):
            cells = service[destination] * size + service[source]
            np.add.at(before, cells[first[source] < first[destination]], np.int32(1))
    return Observed(len(windows), tally(service, size), before.reshape(size, size))
