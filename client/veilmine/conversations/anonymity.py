"""How well each service hides behind each other one: k, probabilistic k, and giveaways.

A call gives a source away if whoever sees it can conclude that the source was called before. The
graph suggests that, and the logs, where they are at hand, decide.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from veilmine.conversations import limits
from veilmine.conversations.arrays import first_of_run, pairs_within
from veilmine.conversations.graph import ServiceGraph
from veilmine.conversations.logs.reader import Logs, as_logs
from veilmine.conversations.logs.times import Duration, parse_duration
from veilmine.conversations.paths import EXPLAINED_SHARE, dominated_by, dominators, paths_into
from veilmine.conversations.windows import Windows, form_windows
from veilmine.io.column import Column
from veilmine.io.grouping import is_run_start
from veilmine.phrasing import counted
from veilmine.thresholds import Share, parse_probability
from veilmine_common.errors import InputError, LimitError
from veilmine_common.progress import OnProgress
from veilmine_common.ragged import Floats, Ints, Mask, tally

if TYPE_CHECKING:
    from veilmine.io.table_writer import ColumnValues

# A share of fewer windows than this may well be luck, so the graph must agree with it.
_LEAST_WINDOWS = 5
_USUAL_CERTAINTY = Fraction(9, 10)


@dataclass(frozen=True, slots=True)
class ServicePair:
    """A pair says what a call to `destination` reveals about an earlier one to `source`."""

    source: str
    destination: str
    # How many other services can reach the destination.
    k: int
    path_probability: float
    # This source's part of the path probabilities of all those services.
    probabilistic_k: float
    # Whether every route to the destination passes the source.
    is_unavoidable: bool
    is_giveaway: bool
    # With logs: the windows with the destination, the share of them in which the source came
    # before it, and the source's share of all windows.
    windows: int | None = None
    observed_share: float | None = None
    usual_share: float | None = None

    @property
    def evidence(self) -> str:
        """The strongest ground for its figures, in a few words."""
        if self.windows and self.observed_share is not None:
            return (
                f"before it in {round(self.observed_share * self.windows):,} of "
                f"{counted(self.windows, 'window')}; in {self.usual_share:.1%} of all"
            )
        if self.k == 1:
            return "its only source"
        if self.is_unavoidable:
            return "on every route to it"
        return f"{self.probabilistic_k:.0%} of the probability of its {self.k:,} sources"


@dataclass(frozen=True, eq=False, repr=False)
class PairTable:
    """A pair table holds the measures of every pair in which one service says something of another.

    Iterating gives the pairs, by source and then by destination.
    """

    graph: ServiceGraph
    # One value for each pair.
    sources: Ints
    destinations: Ints
    path_probabilities: Floats
    probabilistic_ks: Floats
    is_unavoidable: Mask
    is_giveaway: Mask
    # NaN where the logs lack the destination.
    observed_shares: Floats | None
    # One value for each service.
    ks: Ints
    windows: Ints | None
    all_windows: int
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.sources)

    def __iter__(self) -> Iterator[ServicePair]:
        return map(self._row, range(len(self)))

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'pair')} of {counted(len(self.ks), 'service')}>"

    def k(self, destination: str) -> int:
        """Count the other services that can reach this one."""
        return int(self.ks[self.graph.position(destination)])

    def pair(self, source: str, destination: str) -> ServicePair | None:
        """Find one pair. It is None if the source does not lead to the destination."""
        rows, wanted = self.rows_from(source), self.graph.position(destination)
        found = np.flatnonzero(self.destinations[rows] == wanted)
        return self._row(rows.start + int(found[0])) if len(found) else None

    def rows_from(self, source: str) -> slice:
        at = self.graph.position(source)
        return slice(*np.searchsorted(self.sources, np.array([at, at + 1], np.int32)).tolist())

    def giveaways(self, limit: int | None = None) -> list[ServicePair]:
        """List the pairs in which a call gives the other away, the most revealing first."""
        return list(map(self._row, self.ranked_giveaways()[:limit].tolist()))

    def telling_services(self) -> set[str]:
        """Name the services whose calls give another away."""
        return {self.graph.services[at] for at in np.unique(self.destinations[self.is_giveaway])}

    def ranked_giveaways(self) -> Ints:
        """Give the rows of `giveaways`, in that order."""
        rows = np.flatnonzero(self.is_giveaway)
        keys = [self.probabilistic_ks[rows], self.is_unavoidable[rows]]
        if self.observed_shares is not None and self.windows is not None:
            # A source that is in every window anyway is no news.
            news = self.observed_shares[rows] - self.windows[self.sources[rows]] / self.all_windows
            keys.append(np.nan_to_num(news * np.log1p(self.windows[self.destinations[rows]])))
        return rows[np.lexsort(-np.array(keys))]

    def columns(self) -> dict[str, "ColumnValues"]:
        """Give the pairs as a table to write."""
        names = list(self.graph.services)
        columns: dict[str, ColumnValues] = {
            "source": Column(self.sources, names),
            "destination": Column(self.destinations, names),
            "k": self.ks[self.destinations],
            "path_probability": self.path_probabilities,
            "probabilistic_k": self.probabilistic_ks,
        }
        if self.observed_shares is not None and self.windows is not None:
            columns["observed_share"] = self.observed_shares
            columns["windows"] = self.windows[self.destinations]
        columns["unavoidable"] = self.is_unavoidable.astype(np.int8)
        columns["gives_away"] = self.is_giveaway.astype(np.int8)
        return columns

    def _row(self, at: int) -> ServicePair:
        source, destination = self.sources[at], self.destinations[at]
        seen: tuple[int, float | None, float] | tuple[()] = ()
        if self.observed_shares is not None and self.windows is not None:
            share = float(self.observed_shares[at])
            usual = int(self.windows[source]) / self.all_windows
            seen = (int(self.windows[destination]), None if math.isnan(share) else share, usual)
        return ServicePair(
            self.graph.services[source],
            self.graph.services[destination],
            int(self.ks[destination]),
            float(self.path_probabilities[at]),
            float(self.probabilistic_ks[at]),
            bool(self.is_unavoidable[at]),
            bool(self.is_giveaway[at]),
            *seen,
        )


@dataclass(frozen=True, eq=False)
class _ObservedOrder:
    """The observed order counts the windows in which one service came before another."""

    windows: int
    with_service: Ints
    # `[destination, source]`: those in which the source came before any call to the destination.
    before: Ints


def pairs_if_few(graph: ServiceGraph) -> PairTable | None:
    """`measure_pairs`, or None for a graph that is too large, which can still be drawn."""
    return measure_pairs(graph) if len(graph.services) <= limits.MAX_PAIRED_SERVICES else None


def measure_pairs(graph: ServiceGraph, certainty: Fraction = _USUAL_CERTAINTY) -> PairTable:
    """Measure all pairs, with observed shares if the graph has its windows."""
    check_size(graph)
    size = len(graph.services)
    seen = _observe_order(graph.windows, graph, np.arange(size)) if graph.windows else None
    # Every matrix here is `[destination, source]`.
    best, shares = np.zeros((2, size, size))
    is_linked = np.zeros((size, size), np.bool_)
    for some, paths in paths_into(graph, np.arange(size)):
        best[some], shares[some] = paths.probabilities(), paths.probabilistic_k()
        is_linked[some] = np.isfinite(paths.lengths)
    is_unavoidable = dominators(graph)
    is_giveaway = is_unavoidable | (shares >= float(certainty))
    notes = list(graph.notes)
    if seen:
        is_giveaway = _as_observed(seen, is_giveaway, certainty)
        is_unavoidable &= seen.before >= EXPLAINED_SHARE * seen.with_service[:, None]
        if unseen := int((seen.with_service == 0).sum()):
            notes.append(f"The logs lack {counted(unseen, 'service')} of the graph.")

    # Two calls that one caller makes in turn give each other away with no path between them.
    sources, destinations = (at.astype(np.int32) for at in np.nonzero((is_linked | is_giveaway).T))
    rows = (destinations, sources)
    with np.errstate(invalid="ignore"):
        observed = seen.before[rows] / seen.with_service[destinations] if seen else None
    return PairTable(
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


def giveaways_of_source(
    graph: ServiceGraph, source: int, destinations: Ints, shares: Floats, certainty: Fraction
) -> Mask:
    """Mark the destinations that give one source away, without measuring all pairs.

    `shares` has its probabilistic k for each of them.
    """
    by_graph = dominated_by(graph, source)[destinations] | (shares >= float(certainty))
    if not graph.windows:
        return by_graph
    seen = _observe_order(graph.windows, graph, np.append(destinations, source))
    return _as_observed(seen, np.append(by_graph, False)[:, None], certainty)[:-1, -1]


def with_logs(
    graph: ServiceGraph,
    logs: Logs | None,
    window: Duration | None,
    encoding: str | None,
    progress: OnProgress,
) -> ServiceGraph:
    """Give the graph the windows of these logs, if there are any."""
    if logs is None:
        if window is not None:
            raise InputError("`window=` says how to cut logs, and there are none. Give `logs=`.")
        return graph
    source, timeout = as_logs(logs, encoding), None if window is None else parse_duration(window)
    windows = form_windows(source.read(progress, graph.services), timeout)
    inputs, notes = (*graph.inputs, *source.inputs()), (*graph.notes, *windows.notes)
    return replace(graph, windows=windows, inputs=inputs, notes=notes)


def check_size(graph: ServiceGraph) -> None:
    """Refuse a graph that has too many services for a table of all pairs."""
    if (size := len(graph.services)) > limits.MAX_PAIRED_SERVICES:
        raise LimitError(
            f"The graph has {size:,} services, and all pairs are measured for at most "
            f"{limits.MAX_PAIRED_SERVICES:,}. Mine it with a higher threshold, or with `depth=`."
        )


def parse_certainty(value: Share) -> Fraction:
    if not (certainty := parse_probability(value, "`certainty=`")):
        raise InputError("`certainty=` must be above 0. Write it like 90%.")
    return certainty


def _observe_order(windows: Windows, graph: ServiceGraph, chosen: Ints) -> _ObservedOrder:
    """Count the windows for the services at the `chosen` positions in the graph."""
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
    return _ObservedOrder(len(windows), tally(service, size), before.reshape(size, size))


def _as_observed(seen: _ObservedOrder, by_graph: Mask, certainty: Fraction) -> Mask:
    """Mark the giveaways that the logs show. With few windows, the graph must agree."""
    needed = np.array(
        [-(-count * certainty // 1) for count in seen.with_service.tolist()], np.int64
    )
    is_proven = (seen.with_service >= _LEAST_WINDOWS)[:, None]
    return np.asarray((seen.before >= needed[:, None]) & (is_proven | by_graph))
