"""From spans to calls: a span is a call where its parent belongs to another service."""

import numpy as np

from veilmine.conversations.logs.records import Rows, coded
from veilmine.conversations.logs.times import UNKNOWN
from veilmine.reading.column import groups_of
from veilmine_common.ragged import Ints, Mask

# Enough doublings for a chain of a million spans. A loop of parents ends here too.
_DOUBLINGS = 20


def find_parents(spans: Rows, service: Ints) -> tuple[Ints, int]:
    """Each span's parent, or -1; and the number of spans whose parent is not in the logs."""
    traces, own, wanted = spans["trace"].codes, spans["span"], spans["parent"]
    names = coded([*own.texts, *wanted.texts]).codes
    both = np.concatenate((names[own.codes], names[len(own.texts) + wanted.codes]))
    ids, parent_ids = np.split(groups_of([np.tile(traces, 2), both]).astype(np.int64), 2)
    is_server = spans["server"].where(bool)

    # Zipkin gives the two halves of a call one id, and the receiving half does the later work.
    parents = _first_with(ids << 32 | service, parent_ids << 32 | service)
    for half in (is_server, ~is_server):
        missing = parents < 0
        parents[missing] = _first_with(np.where(half, ids, -1), parent_ids[missing], service)
    has_parent = wanted.where(lambda text: text not in ("", "root", "-", "-1", "null", "none"))
    parents[~has_parent] = -1
    senders = _first_with(np.where(is_server, -1, ids), ids, service)
    is_second_half = is_server & (senders >= 0) & (service[senders] != service)
    parents = np.where(is_second_half, senders, parents)
    parents[parents == np.arange(len(parents))] = -1
    return parents, int((has_parent & (parents < 0)).sum())


def _first_with(keys: Ints, wanted: Ints, tie_break: Ints | None = None) -> Ints:
    order = np.argsort(keys) if tie_break is None else np.lexsort((tie_break, keys))
    found = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return np.where(keys[found] == wanted, found, -1)


def after_parents(times: Ints, parents: Ints) -> Ints:
    """No call starts before its parent, whatever two machines' clocks say."""
    times, above, distance = times.copy(), parents.copy(), np.ones(len(times), np.int64)
    for _ in range(_DOUBLINGS):
        if not len(rows := np.flatnonzero(above >= 0)):
            break
        up = above[rows]
        times[rows] = np.maximum(times[rows], times[up] + distance[rows])
        distance[rows] += distance[up]
        above[rows] = above[up]
    return times


def with_unknown_first(times: Ints) -> Ints:
    """A span without a time then follows its parent at once."""
    return np.where(times == UNKNOWN, 0, times)


def unanswered(parents: Ints, service: Ints, peer: Ints) -> Mask:
    """Spans that name whom they called, where the other side, such as a database, left no span."""
    is_answered = np.zeros(len(parents), np.bool_)
    is_answered[parents[(parents >= 0) & (service[parents] != service)]] = True
    return np.asarray((peer >= 0) & (peer != service) & ~is_answered)
