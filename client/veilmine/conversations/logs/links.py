"""Calls that spans state beside their parent: further parents, and links to other traces.

Work that a trace sets off in another belongs to the first one's conversation. So the calls from a
linked span on are repeated in each trace that led to it. A trace that holds nothing else is no
window of its own, as it would count its services once too often.
"""

from dataclasses import dataclass, field

import numpy as np

from veilmine.conversations import limits
from veilmine.conversations.logs.calls import NOBODY
from veilmine_common.errors import LimitError
from veilmine_common.ragged import Ints, Mask

# The earliest time of each call, by its caller and its service.
_Onward = dict[tuple[int, int], int]


@dataclass(eq=False)
class LinkedSpans:
    # For each span. A `peer` is one that left no span.
    trace: Ints
    service: Ints
    time: Ints
    parent: Ints
    peer: Ints
    # For each link, the span that led to the other, and that other.
    sources: Ints
    targets: Ints
    _steps: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        children = np.flatnonzero(self.parent >= 0)
        above = np.append(self.parent[children], self.sources)
        order = np.argsort(above, kind="stable")
        self._below = np.append(children, self.targets)[order]
        self._bounds = np.searchsorted(above[order], np.arange(len(self.trace) + 1))

    def calls(self) -> tuple[Ints, Mask]:
        """Rows of a span in the call's window, a caller, a service and a time.

        Also gives the spans that are in no window of their own.
        """
        sources, targets = self.sources, self.targets
        is_across = self.trace[sources] != self.trace[targets]
        times = np.maximum(self.time[targets], self.time[sources] + 1)
        direct = np.stack((sources, self.service[sources], self.service[targets], times), axis=1)
        continuing = self._continuing(targets[is_across])
        # Traces that only link to each other have no origin, and keep their windows.
        origins = is_across & ~np.isin(self.trace[sources], continuing)
        reached = self.trace[self._from(targets[origins])]
        is_moved = np.isin(self.trace, np.intersect1d(continuing, reached))

        rows: list[tuple[int, int, int, int]] = []
        onward: dict[int, _Onward] = {}
        for at in np.flatnonzero(is_across & ~is_moved[sources]).tolist():
            source, target = int(sources[at]), int(targets[at])
            if target not in onward:
                onward[target] = self._onward(target)
            delay = int(times[at] - self.time[target])
            self._count(len(onward[target]))
            rows += [(source, *call, time + delay) for call, time in onward[target].items()]
        is_call = ~is_moved[sources] & (self.service[sources] != self.service[targets])
        return np.vstack((direct[is_call], np.array(rows, np.int64).reshape(-1, 4))), is_moved

    def _continuing(self, targets: Ints) -> Ints:
        """The traces in which every call follows from a link."""
        is_led = self._from(targets)
        is_called = (self.parent >= 0) & (self.service[self.parent] != self.service)
        calling = (self.parent[is_called], np.flatnonzero(self.peer != NOBODY), self.sources)
        callers = np.concatenate(calling)
        return np.setdiff1d(self.trace[targets], self.trace[callers[~is_led[callers]]])

    def _from(self, starts: Ints) -> Mask:
        """These spans, and all that they lead to."""
        from scipy.sparse import csgraph, csr_array

        size = len(self.trace)
        below = np.append(self._below, starts)
        bounds = np.append(self._bounds, len(below))
        graph = csr_array((np.ones(len(below)), below, bounds), (size + 1, size + 1))
        is_reached = np.zeros(size + 1, np.bool_)
        is_reached[csgraph.breadth_first_order(graph, size, return_predecessors=False)] = True
        return is_reached[:-1]

    def _onward(self, start: int) -> _Onward:
        found: _Onward = {}
        times, waiting = {start: int(self.time[start])}, [start]
        while waiting:
            span = waiting.pop()
            caller, calls = int(self.service[span]), [(int(self.peer[span]), times[span] + 1)]
            for child in self._below[self._bounds[span] : self._bounds[span + 1]].tolist():
                time = max(int(self.time[child]), times[span] + 1)
                calls.append((int(self.service[child]), time))
                if child not in times:
                    times[child] = time
                    waiting.append(child)
            self._count(len(calls))
            for service, time in calls:
                if service not in (NOBODY, caller):
                    found[caller, service] = min(found.get((caller, service), time), time)
        return found

    def _count(self, steps: int) -> None:
        self._steps += steps
        if self._steps > limits.MAX_LINKED_STEPS + limits.LINKED_STEPS_PER_SPAN * len(self.trace):
            raise LimitError(
                "The links between traces lead through the same spans too often. "
                "Mine a shorter period."
            )
