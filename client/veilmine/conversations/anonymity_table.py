"""What `measure_anonymity` returns."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from veilmine.conversations.graph import ConversationGraph
from veilmine.io.column import Column
from veilmine.phrasing import counted
from veilmine_common.files import PathLike
from veilmine_common.ragged import Floats, Ints, Mask

if TYPE_CHECKING:
    from veilmine.io.table_writer import Cells


@dataclass(frozen=True, slots=True)
class Pair:
    """What a call to `destination` says about an earlier one to `source`."""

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
class AnonymityTable:
    """Iterating gives the pairs, by source and then by destination."""

    graph: ConversationGraph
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

    def __iter__(self) -> Iterator[Pair]:
        return map(self._row, range(len(self)))

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'pair')} of {counted(len(self.ks), 'service')}>"

    def k(self, destination: str) -> int:
        return int(self.ks[self.graph.position(destination)])

    def pair(self, source: str, destination: str) -> Pair | None:
        """None if the table has no such row, as the one does not lead to the other."""
        rows, wanted = self.rows_from(source), self.graph.position(destination)
        found = np.flatnonzero(self.destinations[rows] == wanted)
        return self._row(rows.start + int(found[0])) if len(found) else None

    def rows_from(self, source: str) -> slice:
        at = self.graph.position(source)
        return slice(*np.searchsorted(self.sources, np.array([at, at + 1], np.int32)).tolist())

    def giveaways(self, limit: int | None = None) -> list[Pair]:
        """The calls that give others away, the most telling first."""
        return list(map(self._row, self.ranked_giveaways()[:limit].tolist()))

    def telling_services(self) -> set[str]:
        """Those whose calls give another away."""
        return {self.graph.services[at] for at in np.unique(self.destinations[self.is_giveaway])}

    def ranked_giveaways(self) -> Ints:
        rows = np.flatnonzero(self.is_giveaway)
        keys = [self.probabilistic_ks[rows], self.is_unavoidable[rows]]
        if self.observed_shares is not None and self.windows is not None:
            # A source that is in every window anyway is no news.
            news = self.observed_shares[rows] - self.windows[self.sources[rows]] / self.all_windows
            keys.append(np.nan_to_num(news * np.log1p(self.windows[self.destinations[rows]])))
        return rows[np.lexsort(-np.array(keys))]

    def columns(self) -> "dict[str, Cells]":
        names = list(self.graph.services)
        columns: dict[str, Cells] = {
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

    def save(
        self,
        table: PathLike | None = None,
        *,
        dot: PathLike | None = None,
        report: PathLike | None = None,
    ) -> None:
        """Write the pairs, the graph as DOT, a page, or several. On an error none appears."""
        from veilmine.conversations.saving import save

        save(self.graph, self, pairs=table, dot=dot, report=report)

    def _row(self, at: int) -> Pair:
        source, destination = self.sources[at], self.destinations[at]
        seen: tuple[int, float | None, float] | tuple[()] = ()
        if self.observed_shares is not None and self.windows is not None:
            share = float(self.observed_shares[at])
            usual = int(self.windows[source]) / self.all_windows
            seen = (int(self.windows[destination]), None if math.isnan(share) else share, usual)
        return Pair(
            self.graph.services[source],
            self.graph.services[destination],
            int(self.ks[destination]),
            float(self.path_probabilities[at]),
            float(self.probabilistic_ks[at]),
            bool(self.is_unavoidable[at]),
            bool(self.is_giveaway[at]),
            *seen,
        )
