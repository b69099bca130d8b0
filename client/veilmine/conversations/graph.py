"""The directed graph of services, which mining gives and every measure takes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from veilmine.io.column import Column
from veilmine.io.names import did_you_mean, name_key, quoted
from veilmine.phrasing import counted
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints

if TYPE_CHECKING:
    from veilmine.conversations.windows import Windows
    from veilmine.io.table_writer import ColumnValues
    from veilmine.rules.result import Disclosure


@dataclass(frozen=True, slots=True)
class ServiceEdge:
    """An edge is the chance that a window with `source` goes straight on to `destination`."""

    source: str
    destination: str
    probability: float
    # The windows in which it did, where the graph was mined.
    count: int | None = None

    def __str__(self) -> str:
        return f"{self.source} -> {self.destination}"


@dataclass(frozen=True, eq=False, repr=False)
class ServiceGraph:
    """A service graph holds its edges as columns. Iterating gives a `ServiceEdge` for each."""

    # In alphabetical order; `sources` and `destinations` hold positions in this tuple.
    services: tuple[str, ...]
    sources: Ints
    destinations: Ints
    probabilities: NDArray[np.float64]
    counts: Ints | None = None
    # How it was read or mined, and what was left out.
    notes: tuple[str, ...] = ()
    # The files that no output may overwrite.
    inputs: tuple[Path, ...] = ()
    # Services at which a conversation is said to start, besides those that nothing leads to.
    entries: tuple[int, ...] = ()
    # These are known only where it has just been mined.
    windows: "Windows | None" = None
    malformed: int = 0
    checked: str = ""
    disclosure: "Disclosure | None" = None

    def __len__(self) -> int:
        return len(self.sources)

    def __iter__(self) -> Iterator[ServiceEdge]:
        return map(self.edge, range(len(self)))

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'edge')} between {counted(len(self.services), 'service')}>"

    def edge(self, at: int) -> ServiceEdge:
        return ServiceEdge(
            self.services[self.sources[at]],
            self.services[self.destinations[at]],
            float(self.probabilities[at]),
            None if self.counts is None else int(self.counts[at]),
        )

    def has(self, service: str) -> bool:
        return name_key(service) in self._positions

    def position(self, service: str) -> int:
        """Find a service in `services`, however its letter case and spacing are typed."""
        if not self.has(service):
            hint = did_you_mean(service, self.services) or " Check its spelling."
            raise InputError(f"The graph has no service {quoted(service)}.{hint}")
        return self._positions[name_key(service)]

    def columns(self) -> "dict[str, ColumnValues]":
        """Give the edges as a table to write."""
        return {
            "source": Column(self.sources, list(self.services)),
            "destination": Column(self.destinations, list(self.services)),
            "probability": self.probabilities,
            **({} if self.counts is None else {"count": self.counts}),
        }

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name_key(name): at for at, name in enumerate(self.services)}
