"""The data of reading: the records that the readers collect, and the calls made from them."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Self

import numpy as np

from veilmine.conversations import limits
from veilmine.conversations.logs.naming import NameParts
from veilmine.conversations.logs.times import TimeReader
from veilmine.io.column import Coder, Column
from veilmine.io.content import name_of
from veilmine.phrasing import counted
from veilmine_common.errors import LimitError
from veilmine_common.ragged import Ints, Mask

# In place of a service, a client or a case that is not known.
NOBODY = -1

# How many malformed lines, and how many guessed encodings, the notes name.
_PLACES_SHOWN = 3


class RecordTable:
    """A record table grows by batches of coded text and numbers, with each row's time and file."""

    def __init__(self, *titles: str, numbered: Iterable[str] = ()) -> None:
        self._numbers = {title: array("q") for title in numbered}
        self._coders = {title: Coder() for title in titles}
        self._times, self._files = array("q"), array("i")

    def __len__(self) -> int:
        return len(self._times)

    def __getitem__(self, title: str) -> Column:
        return self._coders[title].column()

    @property
    def times(self) -> Ints:
        return np.asarray(self._times)

    @property
    def files(self) -> Ints:
        return np.asarray(self._files)

    def numbers(self, title: str) -> Ints:
        return np.asarray(self._numbers[title])

    def add(self, file: int, times: Ints, *numbers: Ints, **columns: Column) -> None:
        """Append rows. A column of text that is not given is empty."""
        check_calls(len(self) + len(times))
        self._times.frombytes(times.astype(np.int64).tobytes())
        self._files.frombytes(np.full(len(times), file, np.intc).tobytes())
        for stored, more in zip(self._numbers.values(), numbers, strict=True):
            stored.frombytes(more.tobytes())
        for title, coder in self._coders.items():
            coder.add_column(columns.get(title) or Column(np.zeros(len(times), np.intc), [""]))


@dataclass
class LogRecords:
    """The log records are what all the files say, before services are named and parents found."""

    time_reader: TimeReader
    # Segments of a path to keep, and whether a span is named by its operation too.
    depth: int | None
    by_operation: bool
    requests: RecordTable = field(
        default_factory=lambda: RecordTable("client", "user", "path", "host")
    )
    # A `source` is a client or a service, and a `caller` is meant to be a service.
    calls: RecordTable = field(
        default_factory=lambda: RecordTable(
            "client", "user", "trace", "source", "caller", "service"
        )
    )
    # A `server` cell is filled for the receiving half of a call, which may name its `sender`.
    # The sending half may name a `peer`, its `host`, or both.
    spans: RecordTable = field(
        default_factory=lambda: RecordTable(
            *("trace", "service", "server", "sender", "peer", "host", "user"),
            numbered=("span", "parent"),
        )
    )
    # The span in that `row` of the spans follows from this other one, beside its parent.
    links: RecordTable = field(
        default_factory=lambda: RecordTable("trace", numbered=("row", "span"))
    )
    # The names that have a host or a path.
    parts: dict[str, NameParts] = field(default_factory=dict)
    # The callers in a column whose title says that they are services.
    declared_services: set[str] = field(default_factory=set)
    # The columns' roles in each kind of table without a header.
    headerless: set[str] = field(default_factory=set)
    encoding_notes: list[str] = field(default_factory=list)
    formats: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    malformed: int = 0
    _places: list[str] = field(default_factory=list)

    def name(self, parts: NameParts) -> str:
        """Join a name, and remember its host and path so that rare ones can be masked later."""
        name = "".join(parts)
        if parts.host or parts.path:
            self.parts[name] = parts
        return name

    def report_malformed(self, path: Path, unit: str, numbers: Iterable[int]) -> None:
        """Count malformed lines by their place only, as their text may hold an address."""
        for number in numbers:
            self.malformed += 1
            if len(self._places) < _PLACES_SHOWN:
                self._places.append(f"{unit} {number} of {name_of(path)}")

    def notes(self) -> list[str]:
        reasons = [counted(count, why) for why, count in self.left_out.items() if count]
        notes = [f"Left out {', '.join(reasons)}."] if reasons else []
        notes += [f"Read a table without a header as {how}." for how in sorted(self.headerless)]
        if self.malformed:
            more = ", ..." if self.malformed > len(self._places) else "."
            places = ", ".join(self._places)
            notes.append(f"Skipped {counted(self.malformed, 'malformed line')}: {places}{more}")
        return notes + self.encoding_notes[:_PLACES_SHOWN]


@dataclass(frozen=True, eq=False)
class Calls:
    """The calls are columns of numbers, at first in the order of the files and their lines.

    From here on a client is only a number.
    """

    service: Ints
    time: Ints
    file: Ints
    # What groups it with other calls: its trace, or else its client. NOBODY for a service's own
    # call that names neither.
    case: Ints
    is_traced: Mask
    # The service that made the call, where the log says.
    caller: Ints
    # Whether only its time tells what led to it.
    is_timed: Mask
    # Who it was made for, under one number from all their addresses. NOBODY if that is not known.
    client: Ints

    def __len__(self) -> int:
        return len(self.service)

    def at(self, rows: Ints | Mask) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = ([getattr(part, column.name) for part in parts] for column in fields(cls))
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True, eq=False)
class CallLog:
    """A call log is the result of reading: all the calls, and the names of their services."""

    # In alphabetical order.
    services: tuple[str, ...]
    calls: Calls
    malformed: int
    # How the logs were read, and what was left out.
    notes: tuple[str, ...]


def check_calls(count: int) -> None:
    """Refuse more calls than the limit."""
    if count > limits.MAX_CALLS:
        raise LimitError(
            f"The logs hold more than {limits.MAX_CALLS:,} calls. Mine a shorter period."
        )


def coded(cells: Iterable[str]) -> Column:
    coder = Coder()
    coder.add(cells)
    return coder.column()
