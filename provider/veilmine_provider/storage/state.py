"""A provider's directories on disk: creating them, opening them, and saying what is wrong."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from veilmine_common.errors import InputError
from veilmine_common.files import check_output, locked, make_private_folder, staged, touch_private
from veilmine_common.protocol.invite import Address
from veilmine_provider.identity import Identity
from veilmine_provider.storage.blobs import FolderBlobs
from veilmine_provider.storage.database import StateDatabase, UnknownVersionError
from veilmine_provider.storage.keyring import Keyring
from veilmine_provider.storage.ledger import UNFINISHED, Ledger
from veilmine_provider.storage.store import Store
from veilmine_provider.storage.tenants import Tenants, check_name


class State:
    """The state is a provider's directory, and that of its keys if they are kept apart."""

    def __init__(self, directory: Path, keys_directory: Path | None = None) -> None:
        self._directory, self.keys_directory = directory, keys_directory or directory
        self._keys = self.keys_directory / "keys.json"
        self._database = directory / "provider.db"

    def identity(self) -> Identity:
        with self.database():
            if not self._keys.exists():
                raise InputError(
                    f"{self._keys} is missing. Restore a backup, or name its folder with --keys."
                )
            try:
                return Identity.from_json(self._keys.read_bytes())
            except ValueError:
                raise _unreadable(self._keys) from None

    def keyring(self) -> Keyring:
        return Keyring(self.identity().signing_key, self.keys_directory)

    def invite(self, name: str, address: Address, output: Path, public_ca: bool = False) -> None:
        """Add a tenant and write its invite, or do neither. The first invite creates the state."""
        check_name(name)
        if address.port == 0 or address.host in ("0.0.0.0", "[::]"):
            raise InputError(f"No client can call {address}. Give the address that they reach.")
        check_output(output, [self._directory, self._keys, self._database])
        if output.exists():
            raise InputError(
                f"{output} exists, and may hold a token. Remove it or pick a new name."
            )
        self._create_if_missing()
        identity = self.identity()
        with (
            staged(output, private=True) as draft,
            self.database() as database,
            database.transaction(),
        ):
            invite = identity.invite(address, Tenants(database).add(name), public_ca)
            draft.write_bytes(f"{invite.to_json()}\n".encode())

    def revoke(self, name: str) -> None:
        """End a tenant's access and unfinished rounds. Its replies stay, for a new invite."""
        with self.database() as database, database.transaction():
            Tenants(database).revoke(name)
            ledger = Ledger(database)
            own = [r for r in ledger.in_state(*UNFINISHED) if r.tenant.lower() == name.lower()]
            ledger.cancel(own, "The job was cancelled when the invite was revoked.")

    @contextmanager
    def locked_for_serving(self) -> Iterator[Store]:
        """Open everything that a server needs, and keep any other server out."""
        keyring = self.keyring()
        keyring.newest()
        with ExitStack() as held, self.database() as database:
            try:
                held.enter_context(locked(self._directory / "lock", wait=False))
            except TimeoutError:
                raise InputError(
                    f"Another server is using {self._directory}. Stop it first."
                ) from None
            blobs = FolderBlobs(self._directory / "rounds")
            yield Store(Tenants(database), Ledger(database), blobs, keyring)

    @contextmanager
    def database(self) -> Iterator[StateDatabase]:
        self._refuse_lost_database()
        if not self._database.exists():
            raise InputError(
                f"{self._directory} holds no provider state. "
                "Check the path, or run `veilmine-provider invite` to create it."
            )
        try:
            with closing(StateDatabase(self._database)) as database:
                yield database
        except UnknownVersionError:
            raise _unreadable(self._database) from None
        except sqlite3.Error as error:
            raise InputError(
                f"Cannot use {self._database}: {error}. Check the disk, or restore a backup."
            ) from None

    def _refuse_lost_database(self) -> None:
        # Keys without their database mean lost tenants, which a new database would cover up.
        if self._keys.exists() and not (self._database.exists() and self._database.stat().st_size):
            raise _unreadable(self._database)

    def _create_if_missing(self) -> None:
        self._refuse_lost_database()
        for folder in (self._directory, self.keys_directory):
            if folder.is_file():
                raise InputError(f"{folder} is a file. Give a folder.")
            make_private_folder(folder)
        touch_private(self._database)
        # The transaction keeps two first invites from making different keys.
        with self.database() as database, database.transaction():
            if not Tenants(database).all() and not self._keys.exists():
                with staged(self._keys, private=True) as draft:
                    draft.write_bytes(Identity.generate().to_json().encode())


def _unreadable(path: Path) -> InputError:
    return InputError(
        f"{path} is missing, damaged or from a newer Veilmine. Restore a backup, or upgrade."
    )
