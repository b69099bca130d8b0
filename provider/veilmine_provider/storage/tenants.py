"""The tenants: who may call the provider, and under which limits of their own."""

import hashlib
import re
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple, Self

from veilmine_common.errors import InputError
from veilmine_provider.limits import ProviderLimits
from veilmine_provider.storage.database import StateDatabase

_NAME = re.compile(r"\w[\w .&'-]{0,63}")


class Tenant(NamedTuple):
    """A tenant is a shop that has been invited. It is active until its invite is revoked."""

    name: str
    is_active: bool
    invited_at: str


class Access(NamedTuple):
    """A tenant's row. Of two copies, the one with more changes is the later."""

    name: str
    # In hex, or None once revoked.
    token_hash: str | None
    invited_at: str
    changes: int

    @classmethod
    def from_fields(cls, fields: object) -> Self:
        """Raise ValueError unless these are the fields of a row."""
        match fields:
            case {
                "name": str(name),
                "token_hash": str() | None as token_hash,
                "invited_at": str(invited_at),
                "changes": int(changes),
            } if 0 <= changes < 2**62:
                return cls(
                    name, token_hash and bytes.fromhex(token_hash).hex(), invited_at, changes
                )
        raise ValueError("not a tenant")


class Tenants:
    """The table of tenants. Each call reads it, so a running server sees every change."""

    def __init__(self, database: StateDatabase) -> None:
        self._database = database

    def add(self, name: str) -> str:
        """Add a tenant, or a revoked one again, and return its token."""
        token = secrets.token_urlsafe(32)
        if not self._database.change(
            "INSERT INTO tenants (name, token_hash) VALUES (?, ?) ON CONFLICT (name)"
            " DO UPDATE SET token_hash = excluded.token_hash, changes = changes + 1"
            " WHERE token_hash IS NULL",
            name,
            _hash(token),
        ):
            raise InputError(f"{name} already has an invite. To replace it, revoke it first.")
        return token

    def revoke(self, name: str) -> None:
        self.require(name)
        self._database.change(
            "UPDATE tenants SET token_hash = NULL, changes = changes + 1"
            " WHERE name = ? AND token_hash IS NOT NULL",
            name,
        )

    def require(self, name: str) -> None:
        """Refuse a name that no tenant has."""
        if not self._database.rows("SELECT 1 FROM tenants WHERE name = ?", name):
            known = ", ".join(tenant.name for tenant in self.all())
            raise InputError(f"No tenant is called {name!r}. Choose from: {known}.")

    def holder_of(self, token: str) -> str | None:
        found = self._database.rows("SELECT name FROM tenants WHERE token_hash = ?", _hash(token))
        return found[0][0] if found else None

    def all(self) -> list[Tenant]:
        query = "SELECT name, token_hash IS NOT NULL, invited_at FROM tenants ORDER BY name"
        return [Tenant(name, bool(active), at) for name, active, at in self._database.rows(query)]

    def access(self) -> list[Access]:
        query = "SELECT name, nullif(hex(token_hash), ''), invited_at, changes FROM tenants"
        rows = self._database.rows(f"{query} ORDER BY name")
        return [Access.from_fields(dict(zip(Access._fields, row, strict=True))) for row in rows]

    def merge(self, copies: Iterable[Access], may_grant: bool) -> None:
        """Take over the rows that are later than ours. No token that either side revoked works."""
        known = {each.name: each for each in self.access()}
        for theirs in copies:
            if later := _later(known.get(theirs.name), theirs, may_grant):
                token_hash = bytes.fromhex(later.token_hash) if later.token_hash else None
                self._database.change(
                    "INSERT OR REPLACE INTO tenants (name, token_hash, invited_at, changes)"
                    " VALUES (?, ?, ?, ?)",
                    *(later.name, token_hash, later.invited_at, later.changes),
                )

    def limits_of(self, name: str, of_server: ProviderLimits) -> ProviderLimits:
        """Return the server's limits, with the tenant's own in their place."""
        return replace(of_server, **self.own_limits(name))

    def own_limits(self, name: str) -> dict[str, int]:
        query = "SELECT name, value FROM limits WHERE tenant = ? ORDER BY name"
        return dict(self._database.rows(query, name))

    def with_own_limit(self, limit: str) -> dict[str, int]:
        """Return the tenants that have a value of their own for this limit, and that value."""
        return dict(self._database.rows("SELECT tenant, value FROM limits WHERE name = ?", limit))

    def set_limits(self, name: str, values: Mapping[str, int | None]) -> None:
        """Give a tenant limits of its own. None gives it the server's again."""
        with self._database.transaction():
            self.require(name)
            for limit, value in values.items():
                self._database.change(
                    "DELETE FROM limits WHERE tenant = ? AND name = ?", name, limit
                )
                if value is not None:
                    self._database.change("INSERT INTO limits VALUES (?, ?, ?)", name, limit, value)


def _later(ours: Access | None, theirs: Access, may_grant: bool) -> Access | None:
    """Return the row to put in the place of ours, or None to keep that."""
    if not ours:
        return theirs if may_grant or not theirs.token_hash else None
    if theirs.changes < ours.changes or theirs == ours:
        return None
    if theirs.changes > ours.changes and (may_grant or not theirs.token_hash):
        return theirs
    # They have another token, so ours was revoked, or there is no telling which of the two was.
    return ours._replace(token_hash=None, changes=ours.changes + 1) if ours.token_hash else None


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot be a tenant's name. Use up to 64 letters, digits and dashes."
        )


def _hash(token: str) -> bytes:
    # A token has 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).digest()
