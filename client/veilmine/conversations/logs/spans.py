"""The structure of traces: each span's parent, and the links to further parents and other traces.

A span is a call where its parent, or a span that it links to, belongs to another service.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from veilmine.conversations import limits
from veilmine.conversations.arrays import NO_ROWS
from veilmine.conversations.logs.records import NOBODY, RecordTable
from veilmine.io.grouping import groups_of, positions_among
from veilmine_common.errors import LimitError
from veilmine_common.ragged import Ints, Mask, pair_keys

# Enough doublings for a chain of a million spans. A loop of parents ends here too.
_DOUBLINGS = 20
_NO_PARENT = ("", "root", "-1")

# The earliest time of each call, by its caller and its service.
_Onward = dict[tuple[int, int], int]


@dataclass(eq=False)
class LinkedSpans:
    """Linked spans give the calls that follow from links.

    Work that a trace sets off in another belongs to the first one's conversation. So the calls from
    a linked span on are repeated in each trace that led to it. A trace that holds nothing else is
    no window of its own, as it would count its services once too often.
    """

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
        """Give the calls, and mark the spans that are in no window of their own.

        A call is a row of a span in its window, a caller, a service and a time.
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
        """Find the traces in which every call follows from a link."""
        is_led = self._from(targets)
        is_called = (self.parent >= 0) & (self.service[self.parent] != self.service)
        calling = (self.parent[is_called], np.flatnonzero(self.peer != NOBODY), self.sources)
        callers = np.concatenate(calling)
        return np.setdiff1d(self.trace[targets], self.trace[callers[~is_led[callers]]])

    def _from(self, starts: Ints) -> Mask:
        """Mark these spans, and all that they lead to."""
        from scipy.sparse import csgraph, csr_array

        size = len(self.trace)
        below = np.append(self._below, starts)
        bounds = np.append(self._bounds, len(below))
        graph = csr_array((np.ones(len(below)), below, bounds), (size + 1, size + 1))
        is_reached = np.zeros(size + 1, np.bool_)
        is_reached[csgraph.breadth_first_order(graph, size, return_predecessors=False)] = True
        return is_reached[:-1]

    def _onward(self, start: int) -> _Onward:
        """Find the calls that follow from one span."""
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


def plain_id(text: str) -> str:
    """Give an id one spelling, as exporters differ in letter case and in leading zeros."""
    text = text.strip().lower()
    return text.lstrip("0") or text[:1]


def fingerprints(ids: Iterable[str]) -> Ints:
    """Hash ids to 64 bits, in a tenth of the memory. Two in a trace clash once in 2**64 pairs."""
    return np.fromiter(map(hash, map(plain_id, ids)), np.int64)


def find_parents(spans: RecordTable, service: Ints) -> tuple[Ints, int]:
    """Give each span's parent, or -1, and count the spans whose parent is not in the logs."""
    own, wanted = spans.numbers("span"), spans.numbers("parent")
    both = np.unique(np.append(own, wanted), return_inverse=True)[1]
    traces = np.tile(spans["trace"].codes, 2)
    ids, parent_ids = np.split(groups_of([traces, both]), 2)
    is_server = spans["server"].where(bool)

    # Zipkin gives the two halves of a call one id, and the receiving half does the later work.
    parents = positions_among(pair_keys(ids, service), pair_keys(parent_ids, service))
    for half in (is_server, ~is_server):
        missing = parents < 0
        parents[missing] = positions_among(np.where(half, ids, -1), parent_ids[missing], service)
    has_parent = ~np.isin(wanted, fingerprints(_NO_PARENT))
    parents[~has_parent] = -1
    senders = positions_among(np.where(is_server, -1, ids), ids, service)
    is_second_half = is_server & (senders >= 0) & (service[senders] != service)
    parents = np.where(is_second_half, senders, parents)
    parents[parents == np.arange(len(parents))] = -1
    # A parent of zeros is none, unless the spans are numbered from 0.
    return parents, int((has_parent & (parents < 0) & (wanted != fingerprints(["0"]))).sum())


def times_after_parents(times: Ints, parents: Ints) -> Ints:
    """Move each call after its parent, whatever two machines' clocks say."""
    times, above, distance = times.copy(), parents.copy(), np.ones(len(times), np.int64)
    for _ in range(_DOUBLINGS):
        if not len(rows := np.flatnonzero(above >= 0)):
            break
        up = above[rows]
        times[rows] = np.maximum(times[rows], times[up] + distance[rows])
        distance[rows] += distance[up]
        above[rows] = above[up]
    return times


def find_links(spans: RecordTable, links: RecordTable, service: Ints) -> tuple[Ints, Ints]:
    """Give the span that each link names, or -1, and the span that has the link."""
    if not len(links):
        return NO_ROWS, NO_ROWS
    code_of = {text: code for code, text in enumerate(spans["trace"].texts)}
    linked = np.array([code_of.get(text, len(code_of)) for text in links["trace"].texts])
    traces = np.append(spans["trace"].codes, linked[links["trace"].codes])
    both = np.unique(np.append(spans.numbers("span"), links.numbers("span")), return_inverse=True)
    ids, wanted = np.split(groups_of([traces, both[1]]), [len(spans)])
    return positions_among(ids, wanted, service), links.numbers("row")


def unanswered(parents: Ints, service: Ints, has_peer: Mask, linked: Ints) -> Mask:
    """Mark the spans that name a peer which left no span of its own, such as a database."""
    is_answered = np.zeros(len(parents), np.bool_)
    is_answered[parents[(parents >= 0) & (service[parents] != service)]] = True
    is_answered[linked] = True
    # A library may wrap the span of a call in one of its own, which names the same peer.
    rows = np.flatnonzero(is_answered & has_peer)
    while len(rows):
        above = parents[rows]
        is_wrapper = (above >= 0) & (service[above] == service[rows]) & has_peer[above]
        rows = np.unique(above[is_wrapper & ~is_answered[above]])
        is_answered[rows] = True
    return has_peer & ~is_answered
