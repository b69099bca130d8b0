"""A provider's directories on disk: creating them, opening them, and saying what is wrong."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from veilmine_common.errors import InputError
from veilmine_common.files import (
    check_output,
    locked,
    make_private_folder,
    staged,
    sync_folder,
    touch_private,
)
from veilmine_common.protocol.invite import Address
from veilmine_provider.identity import Identity
from veilmine_provider.storage import latest
from veilmine_provider.storage.blobs import FolderBlobs
from veilmine_provider.storage.clock import Clock
from veilmine_provider.storage.database import StateDatabase, UnknownVersionError
from veilmine_provider.storage.groups import GroupTables
from veilmine_provider.storage.keyring import Keyring
from veilmine_provider.storage.ledger import Ledger
from veilmine_provider.storage.store import Store
from veilmine_provider.storage.tenants import Tenants, check_name

DATABASE, KEYS = "provider.db", "keys.json"
_RESTORE = "Restore a backup with `veilmine-provider restore`"
# The first version of the database beside which provider.latest is kept.
_HAS_GENERATIONS = 3


class StateDirectory:
    """The state is a provider's directory, and that of its keys if they are kept apart."""

    def __init__(self, directory: Path, keys_directory: Path | None = None) -> None:
        self.directory, self.keys_directory = directory, keys_directory or directory
        self.rounds_directory = directory / "rounds"
        self._keys, self._database = self.keys_directory / KEYS, directory / DATABASE

    def identity(self) -> Identity:
        with self.database() as database:
            if not self._keys.exists():
                raise InputError(
                    f"{self._keys} is missing. {_RESTORE}, or name its folder with --keys."
                )
            try:
                identity = Identity.from_json(self._keys.read_bytes())
            except ValueError:
                raise _unreadable(self._keys) from None
            if latest.RollbackMarker.of(database).signing_key not in (None, identity.public_hex()):
                raise InputError(
                    f"{self._keys} belongs to another provider than {self._database}. "
                    "Check --state and --keys."
                )
            return identity

    def write_identity(self, identity: Identity) -> None:
        with staged(self._keys, private=True) as draft:
            draft.write_bytes(identity.to_json().encode())
        sync_folder(self.keys_directory)

    def clock(self) -> Clock:
        with self.database() as database:
            return Clock(database)

    def keyring(self) -> Keyring:
        return Keyring(self.identity().signing_key, self.keys_directory, self.clock().date)

    def invite(
        self,
        name: str,
        address: Address,
        output: Path,
        public_ca: bool = False,
        on_created: Callable[[], None] = lambda: None,
    ) -> None:
        """Add a tenant and write its invite, or do neither. The first invite creates the state."""
        check_name(name)
        if address.port == 0 or address.host in ("0.0.0.0", "[::]"):
            raise InputError(f"No client can call {address}. Give the address that they reach.")
        own_files = [self.directory, self._keys, self._database, self.directory / latest.FILE_NAME]
        check_output(output, own_files)
        if output.exists():
            raise InputError(
                f"{output} exists, and may hold a token. Remove it or pick a new name."
            )
        self._create_if_missing()
        identity = self.identity()
        with self.database() as database:
            with staged(output, private=True) as draft, database.transaction():
                # Also if an earlier try made the keys and then failed.
                is_first = not Tenants(database).all()
                invite = identity.invite(address, Tenants(database).add(name), public_ca)
                draft.write_bytes(f"{invite.to_json()}\n".encode())
            if is_first:
                on_created()
            latest.record(database, self.directory)

    def revoke(self, name: str) -> None:
        """End a tenant's access and unfinished rounds."""
        with self.database() as database:
            with database.transaction():
                Tenants(database).revoke(name)
                Ledger(database).cancel_revoked(name)
            latest.record(database, self.directory)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep any server or restore out."""
        with ExitStack() as held:
            try:
                held.enter_context(locked(self.directory / "lock", wait=False))
            except TimeoutError:
                raise InputError(
                    f"Another server is using {self.directory}. Stop it first."
                ) from None
            yield

    @contextmanager
    def locked_for_serving(self) -> Iterator[Store]:
        """Open and check everything that a server needs, and keep any other server out."""
        signing_key = self.identity().signing_key
        with self.locked(), self.database() as database:
            database.check()
            ledger, blobs = Ledger(database), FolderBlobs(self.rounds_directory)
            keyring = Keyring(signing_key, self.keys_directory, ledger.clock.date)
            keyring.newest()
            checkpoints = latest.Checkpoints(database, ledger.clock, self.directory)
            yield Store(
                Tenants(database),
                ledger,
                blobs,
                keyring,
                GroupTables(database, ledger.clock),
                checkpoints.take_if_due,
            )

    @contextmanager
    def database(self) -> Iterator[StateDatabase]:
        self._refuse_lost_database()
        if not self._database.exists():
            raise InputError(
                f"{self.directory} holds no provider state. "
                "Check the path, or run `veilmine-provider invite` to create it."
            )
        try:
            self._refuse_older_copy()
            with closing(StateDatabase(self._database)) as database:
                yield database
        except UnknownVersionError:
            raise _unreadable(self._database) from None
        except sqlite3.Error as error:
            raise InputError(
                f"Cannot use {self._database}: {error}. "
                "Check the disk, or restore a backup with `veilmine-provider restore`."
            ) from None

    def make_folders(self) -> None:
        for folder in (self.directory, self.keys_directory):
            if folder.is_file():
                raise InputError(f"{folder} is a file. Give a folder.")
            make_private_folder(folder)

    def _refuse_lost_database(self) -> None:
        # The other files without their database mean lost tenants, which a new one would cover up.
        was_there = self._keys.exists() or (self.directory / latest.FILE_NAME).exists()
        if was_there and not (self._database.exists() and self._database.stat().st_size):
            raise InputError(
                f"{self._database} is missing or empty. {_RESTORE}, or check the path."
            )

    def _refuse_older_copy(self) -> None:
        """Refuse a copy that was put in the database's place, before a stale WAL is mixed in."""
        if (known := latest.RollbackMarker.read(self.directory)) and self._is_older_than(known):
            raise InputError(
                f"{self._database} is an older copy, which could undo revocations. Run "
                f"`veilmine-provider restore {self._database} --state {self.directory}`."
            )

    def _is_older_than(self, known: latest.RollbackMarker) -> bool:
        try:
            with closing(StateDatabase(self._database, is_read_only=True)) as found:
                is_early = found.version() < _HAS_GENERATIONS
                return is_early or known.is_later_than(latest.RollbackMarker.of(found))
        except sqlite3.DatabaseError:
            # A copy whose pages lie otherwise cannot be read under the WAL, but can without it.
            name = f"{self._database.absolute().as_uri()}?immutable=1"
            with closing(sqlite3.connect(name, uri=True)) as alone:
                query = "SELECT 1 FROM provider WHERE generation < ?"
                if alone.execute(query, [known.generation]).fetchone():
                    return True
            raise

    def _create_if_missing(self) -> None:
        self._refuse_lost_database()
        self.make_folders()
        touch_private(self._database)
        # The transaction keeps two first invites from making different keys.
        with self.database() as database, database.transaction():
            if not Tenants(database).all() and not self._keys.exists():
                self.write_identity(identity := Identity.generate())
                database.change("UPDATE provider SET signing_key = ?", identity.public_hex())


def _unreadable(path: Path) -> InputError:
    return InputError(f"{path} is damaged or from a newer Veilmine. {_RESTORE}, or upgrade.")
