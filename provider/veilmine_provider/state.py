"""The state directory: keys.json holds the identity, and provider.db the tenants."""

import hashlib
import re
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from veilmine_common.address import Address
from veilmine_common.errors import InputError
from veilmine_common.files import check_output, staged
from veilmine_provider.identity import Identity

_SCHEMA_VERSION = 1
_SCHEMA = """
CREATE TABLE tenants (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    -- SHA-256 of the token. NULL once revoked.
    token_hash BLOB UNIQUE,
    invited_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
)
"""
_TENANT_NAME = re.compile(r"\w[\w .&'-]{0,63}")


def new_token() -> str:
    return secrets.token_urlsafe(32)


def hash_token(token: str) -> bytes:
    # A token has 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode()).digest()


class State:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._keys = directory / "keys.json"
        self._database = directory / "provider.db"

    def identity(self) -> Identity:
        with self._connection():
            try:
                return Identity.from_json(self._keys.read_bytes())
            except (ValueError, FileNotFoundError):
                raise self._unreadable(self._keys) from None

    def invite(self, name: str, address: Address, output: Path) -> None:
        """Add a tenant and write its invite, or do neither. Creates the state on first use."""
        if not _TENANT_NAME.fullmatch(name):
            raise InputError(
                f"{name!r} cannot be a tenant's name. Use up to 64 letters, digits and dashes."
            )
        if address.port == 0 or address.host in ("0.0.0.0", "[::]"):
            raise InputError(f"No client can call {address}. Give the address that they reach.")
        check_output(output, [self._directory, self._keys, self._database])
        if output.exists():
            raise InputError(
                f"{output} exists, and may hold a token. Remove it or pick a new name."
            )
        self._create_if_missing()
        token = new_token()
        invite = self.identity().invite(address, token)
        with staged(output, private=True) as draft, self._connection() as database:
            draft.write_text(invite.to_json() + "\n", encoding="utf-8")
            added = database.execute(
                "INSERT INTO tenants (name, token_hash) VALUES (?, ?) ON CONFLICT (name)"
                " DO UPDATE SET token_hash = excluded.token_hash WHERE token_hash IS NULL",
                (name, hash_token(token)),
            )
            if not added.rowcount:
                raise InputError(f"{name} already has an invite. To replace it, revoke it first.")

    def revoke(self, name: str) -> None:
        with self._connection() as database:
            changed = database.execute(
                "UPDATE tenants SET token_hash = NULL WHERE name = ?", (name,)
            )
            if not changed.rowcount:
                known = [row[0] for row in database.execute("SELECT name FROM tenants ORDER BY 1")]
                raise InputError(f"No tenant is called {name!r}. Choose from: {', '.join(known)}.")

    def tenant_of(self, token: str) -> str | None:
        """Read afresh each time, so that a running server sees invites and revocations."""
        with self._connection() as database:
            query = "SELECT name FROM tenants WHERE token_hash = ?"
            row = database.execute(query, (hash_token(token),)).fetchone()
        return str(row[0]) if row else None

    def _create_if_missing(self) -> None:
        if self._directory.is_file():
            raise InputError(f"{self._directory} is a file. Give --state a folder.")
        # Keys without their database mean lost tenants, which a new database would cover up.
        if self._keys.exists() and not (self._database.exists() and self._database.stat().st_size):
            raise self._unreadable(self._database)
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._database.exists():
            self._database.touch(mode=0o600)
        with self._connection(allow_empty=True) as database:
            # The write lock also keeps two first invites from making different keys.
            database.execute("BEGIN IMMEDIATE")
            if _version(database) == 0:
                database.execute(_SCHEMA)
                database.execute(f"PRAGMA user_version = {_SCHEMA_VERSION}")
                database.commit()
                database.execute("BEGIN IMMEDIATE")
            has_tenants = database.execute("SELECT 1 FROM tenants").fetchone()
            if not has_tenants and not self._keys.exists():
                with staged(self._keys, private=True) as draft:
                    draft.write_text(Identity.generate().to_json(), encoding="utf-8")

    @contextmanager
    def _connection(self, allow_empty: bool = False) -> Iterator[sqlite3.Connection]:
        if not self._database.exists():
            if self._keys.exists():
                raise self._unreadable(self._database)
            raise InputError(
                f"{self._directory} holds no provider state. "
                "Check the path, or run `veilmine-provider invite` to create it."
            )
        try:
            with closing(sqlite3.connect(self._database)) as database, database:
                version = _version(database)
                if version != _SCHEMA_VERSION and not (allow_empty and version == 0):
                    raise self._unreadable(self._database)
                yield database
        except sqlite3.Error as error:
            raise InputError(
                f"Cannot use {self._database}: {error}. Check the disk, or restore a backup."
            ) from None

    @staticmethod
    def _unreadable(path: Path) -> InputError:
        return InputError(
            f"{path} is missing, damaged or from a newer Veilmine. Restore a backup, or upgrade."
        )


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])
