"""`measure_anonymity`: for each pair of services, how well the one hides behind the other."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from veilmine.conversations import limits
from veilmine.conversations.anonymity_table import AnonymityTable
from veilmine.conversations.arrays import first_of_run, is_run_start, pairs_within
from veilmine.conversations.graph import ConversationGraph
from veilmine.conversations.graph_reader import GraphSource, read_graph
from veilmine.conversations.logs.reader import Logs, as_logs
from veilmine.conversations.logs.times import Duration, parse_duration
from veilmine.conversations.paths import EXPLAINED_SHARE, dominated_by, dominators, paths_into
from veilmine.conversations.windows import Windows, form_windows
from veilmine.phrasing import counted
from veilmine.thresholds import Share, parse_probability
from veilmine_common.errors import InputError, LimitError
from veilmine_common.progress import OnProgress, ignore_progress
from veilmine_common.ragged import Floats, Ints, Mask, tally

# MERGED: What the windows themselves show: how often one service came before another.


@dataclass(frozen=True, eq=False)
class ObservedOrder:
    """Counts of windows."""

    windows: int
    with_service: Ints
    # `[destination, source]`: those in which the source came before any call to the destination.
    before: Ints


def _observe_order(windows: Windows, graph: ConversationGraph, chosen: Ints) -> ObservedOrder:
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
    for one, other in pairs_within(first_of_run(is_run_start(window)), size):
        for source, destination in ((one, other), (other, one)):
            cells = service[destination] * size + service[source]
            np.add.at(before, cells[first[source] < first[destination]], np.int32(1))
    return ObservedOrder(len(windows), tally(service, size), before.reshape(size, size))


# A share of fewer windows than this may well be luck, so the graph must agree with it.
LEAST_WINDOWS = 5


def measure_anonymity(
    graph: GraphSource,
    *,
    logs: Logs | None = None,
    window: Duration | None = None,
    certainty: Share = "90%",
    encoding: str | None = None,
    progress: OnProgress = ignore_progress,
) -> AnonymityTable:
    """Give each pair's best path probability, k and probabilistic k.

    `graph` is whatever `read_graph` takes. Observed shares come from `logs`, cut by `window` as
    in `mine_conversations`, or from a graph that has just been mined. A call gives another away
    if it implies it with at least this `certainty`.
    """
    graph, least = read_graph(graph, encoding=encoding), parse_certainty(certainty)
    size = len(graph.services)
    if size > limits.MAX_PAIRED_SERVICES:
        raise LimitError(
            f"The graph has {size:,} services, and all pairs are measured for at most "
            f"{limits.MAX_PAIRED_SERVICES:,}. Mine it with a higher threshold, or with --depth."
        )
    graph = with_logs(graph, logs, window, encoding, progress)
    seen = _observe_order(graph.windows, graph, np.arange(size)) if graph.windows else None
    return _table(graph, seen, least)


def with_logs(
    graph: ConversationGraph,
    logs: Logs | None,
    window: Duration | None,
    encoding: str | None,
    progress: OnProgress,
) -> ConversationGraph:
    if logs is None:
        if window is not None:
            raise InputError("--window says how to cut logs, and there are none. Give --logs.")
        return graph
    source, timeout = as_logs(logs, encoding), None if window is None else parse_duration(window)
    windows = form_windows(source.read(progress, graph.services), timeout)
    inputs, notes = (*graph.inputs, *source.inputs()), (*graph.notes, *windows.notes)
    return replace(graph, windows=windows, inputs=inputs, notes=notes)


def giveaways_of_source(
    graph: ConversationGraph, source: int, destinations: Ints, shares: Floats, least: Fraction
) -> Mask:
    """The table's `gives_away` for one source, whose probabilistic k are `shares`."""
    by_graph = dominated_by(graph, source)[destinations] | (shares >= float(least))
    if not graph.windows:
        return by_graph
    seen = _observe_order(graph.windows, graph, np.append(destinations, source))
    return _as_observed(seen, np.append(by_graph, False)[:, None], least)[:-1, -1]


def parse_certainty(value: Share) -> Fraction:
    if not (certainty := parse_probability(value, "--certainty")):
        raise InputError("--certainty must be above 0. Write it like 90%.")
    return certainty


def _table(graph: ConversationGraph, seen: ObservedOrder | None, least: Fraction) -> AnonymityTable:
    """Every matrix here is `[destination, source]`."""
    size = len(graph.services)
    best, shares = np.zeros((2, size, size))
    is_linked = np.zeros((size, size), np.bool_)
    for some, paths in paths_into(graph, np.arange(size)):
        best[some], shares[some] = paths.probabilities(), paths.probabilistic_k()
        is_linked[some] = np.isfinite(paths.lengths)
    is_unavoidable = dominators(graph)
    is_giveaway = is_unavoidable | (shares >= float(least))
    notes = list(graph.notes)
    if seen:
        is_giveaway = _as_observed(seen, is_giveaway, least)
        is_unavoidable &= seen.before >= EXPLAINED_SHARE * seen.with_service[:, None]
        if unseen := int((seen.with_service == 0).sum()):
            notes.append(f"The logs lack {counted(unseen, 'service')} of the graph.")

    # Two calls that one caller makes in turn give each other away with no path between them.
    sources, destinations = (at.astype(np.int32) for at in np.nonzero((is_linked | is_giveaway).T))
    rows = (destinations, sources)
    with np.errstate(invalid="ignore"):
        observed = seen.before[rows] / seen.with_service[destinations] if seen else None
    return AnonymityTable(
        graph,
        sources,
        destinations,
        best[rows],
        shares[rows],
        is_unavoidable[rows],
        is_giveaway[rows],
        observed,
        is_linked.sum(1),
        seen.with_service if seen else None,
        seen.windows if seen else 0,
        tuple(notes),
    )


def _as_observed(seen: ObservedOrder, by_graph: Mask, least: Fraction) -> Mask:
    """Where the logs hold the destination, they decide."""
    needed = np.array([-(-count * least // 1) for count in seen.with_service.tolist()], np.int64)
    is_proven = (seen.with_service >= LEAST_WINDOWS)[:, None]
    return np.asarray((seen.before >= needed[:, None]) & (is_proven | by_graph))
