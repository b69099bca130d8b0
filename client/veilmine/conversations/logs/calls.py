"""The cleaned calls of all the logs. From here on a client is only a number."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from veilmine_common.ragged import Ints, Mask

NOBODY = -1


@dataclass(frozen=True, eq=False)
class Calls:
    """In the order of the files and their lines."""

    service: Ints
    time: Ints
    file: Ints
    # The client or the trace. NOBODY for a service's own call that names neither.
    party: Ints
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
    # In alphabetical order.
    services: tuple[str, ...]
    calls: Calls
    malformed: int
    # How the logs were read, and what was left out.
    notes: tuple[str, ...]
