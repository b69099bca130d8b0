"""From spans to calls: a span is a call where its parent belongs to another service."""

from collections.abc import Iterable

import numpy as np

from veilmine.conversations.logs.records import Rows
from veilmine.conversations.logs.times import UNKNOWN
from veilmine.conversations.runs import NO_ROWS
from veilmine.io.column import groups_of, positions_among
from veilmine_common.ragged import Ints, Mask

# Enough doublings for a chain of a million spans. A loop of parents ends here too.
_DOUBLINGS = 20
_NO_PARENT = ("", "root", "-1")


def plain_id(text: str) -> str:
    """Exporters differ in letter case and in leading zeros."""
    text = text.strip().lower()
    return text.lstrip("0") or text[:1]


def fingerprints(ids: Iterable[str]) -> Ints:
    """A tenth of the texts' memory. Two ids of one trace clash once in 2**64 pairs."""
    return np.fromiter(map(hash, map(plain_id, ids)), np.int64)


def find_parents(spans: Rows, service: Ints) -> tuple[Ints, int]:
    """Each span's parent, or -1; and the number of spans whose parent is not in the logs."""
    own, wanted = spans.numbers("span"), spans.numbers("parent")
    both = np.unique(np.append(own, wanted), return_inverse=True)[1]
    traces = np.tile(spans["trace"].codes, 2)
    ids, parent_ids = np.split(groups_of([traces, both]).astype(np.int64), 2)
    is_server = spans["server"].where(bool)

    # Zipkin gives the two halves of a call one id, and the receiving half does the later work.
    parents = positions_among(ids << 32 | service, parent_ids << 32 | service)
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


def find_links(spans: Rows, links: Rows, service: Ints) -> tuple[Ints, Ints]:
    """For each link, the span that it names, or -1; and the span that has it."""
    if not len(links):
        return NO_ROWS, NO_ROWS
    code_of = {text: code for code, text in enumerate(spans["trace"].texts)}
    linked = np.array([code_of.get(text, len(code_of)) for text in links["trace"].texts])
    traces = np.append(spans["trace"].codes, linked[links["trace"].codes])
    both = np.unique(np.append(spans.numbers("span"), links.numbers("span")), return_inverse=True)
    ids, wanted = np.split(groups_of([traces, both[1]]), [len(spans)])
    return positions_among(ids, wanted, service), links.numbers("row")


def unanswered(parents: Ints, service: Ints, has_peer: Mask, linked: Ints) -> Mask:
    """Spans that name whom they called, where the other side, such as a database, left no span."""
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
