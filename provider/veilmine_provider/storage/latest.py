"""provider.latest: how far the database has come, kept outside it.

It shows when an older copy has taken the database's place, and tells a restore who has been
invited or revoked since the backup, also if the database is lost.
"""

import json
import math
from pathlib import Path
from typing import NamedTuple, Self

from veilmine_common.files import staged, sync_folder
from veilmine_provider.storage.clock import Clock
from veilmine_provider.storage.database import StateDatabase
from veilmine_provider.storage.tenants import Access, Tenants

FILE_NAME = "provider.latest"
_VERSION = 1
_CHECKPOINT_SECONDS = 10


class RollbackMarker(NamedTuple):
    """A database's provider, its count of checkpoints, and its tenants' access."""

    # The public half in hex. A database that began at version 2 does not know it.
    signing_key: str | None
    generation: int
    tenants: list[Access]

    @classmethod
    def of(cls, database: StateDatabase) -> Self:
        ((signing_key, generation),) = database.rows("SELECT signing_key, generation FROM provider")
        return cls(signing_key, generation, Tenants(database).access())

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """Read a state's file. One that is missing or damaged is None, and is written anew."""
        try:
            match json.loads((folder / FILE_NAME).read_bytes()):
                case {
                    "version": version,
                    "signing_key": str() | None as signing_key,
                    "generation": int(generation),
                    "tenants": list(tenants),
                } if version == _VERSION:
                    return cls(signing_key, generation, list(map(Access.from_fields, tenants)))
        # A command that ran as root leaves a file that the server's user can only replace.
        except (FileNotFoundError, PermissionError, ValueError):
            pass
        return None

    def write(self, folder: Path) -> None:
        tenants = [each._asdict() for each in self.tenants]
        with staged(folder / FILE_NAME, private=True) as draft:
            fields = {"version": _VERSION, **self._asdict(), "tenants": tenants}
            draft.write_bytes(json.dumps(fields).encode())
        sync_folder(folder)

    def is_later_than(self, other: "RollbackMarker") -> bool:
        changes = {each.name: each.changes for each in other.tenants}
        return self.generation > other.generation or any(
            each.changes > changes.get(each.name, -1) for each in self.tenants
        )

    def is_same_provider(self, other: "RollbackMarker") -> bool:
        if self.signing_key and other.signing_key:
            return self.signing_key == other.signing_key
        # No tenant is ever deleted, so all states of one provider share at least its first.
        ours = {(each.name, each.invited_at) for each in self.tenants}
        return any((each.name, each.invited_at) in ours for each in other.tenants)


def record(database: StateDatabase, folder: Path) -> None:
    """Bring the file up to date. Call it after a commit, as it must never run ahead."""
    # The transaction keeps two processes from writing the file out of order.
    with database.transaction():
        RollbackMarker.of(database).write(folder)


class Checkpoints:
    """A server's checkpoints save its clock, and begin a new generation of the database."""

    def __init__(self, database: StateDatabase, clock: Clock, folder: Path) -> None:
        self._database, self._clock, self._folder = database, clock, folder
        self._due = -math.inf

    def take_if_due(self) -> None:
        if self._clock.now() < self._due:
            return
        self._database.change("UPDATE provider SET generation = generation + 1")
        self._database.rows("PRAGMA wal_checkpoint(PASSIVE)")
        # This write starts the WAL afresh. The generation is then in the main file alone, so an
        # older copy shows its own even under a WAL that a crash has left.
        self._clock.save()
        record(self._database, self._folder)
        self._due = self._clock.now() + _CHECKPOINT_SECONDS
