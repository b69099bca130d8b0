"""The tenants: who may call the provider."""

import hashlib
import re
import secrets
from typing import NamedTuple

from veilmine_common.errors import InputError
from veilmine_provider.storage.database import StateDatabase

_NAME = re.compile(r"\w[\w .&'-]{0,63}")


class Tenant(NamedTuple):
    """A tenant is a shop that has been invited. It is active until its invite is revoked."""

    name: str
    is_active: bool
    invited_at: str


class Tenants:
    """This table is read at every call, so a running server sees invites and revocations."""

    def __init__(self, database: StateDatabase) -> None:
        self._database = database

    def add(self, name: str) -> str:
        """Add a tenant, or a revoked one again, and return its token."""
        token = secrets.token_urlsafe(32)
        if not self._database.change(
            "INSERT INTO tenants (name, token_hash) VALUES (?, ?) ON CONFLICT (name)"
            " DO UPDATE SET token_hash = excluded.token_hash WHERE token_hash IS NULL",
            name,
            _hash(token),
        ):
            raise InputError(f"{name} already has an invite. To replace it, revoke it first.")
        return token

    def revoke(self, name: str) -> None:
        self.require(name)
        self._database.change("UPDATE tenants SET token_hash = NULL WHERE name = ?", name)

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


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot be a tenant's name. Use up to 64 letters, digits and dashes."
        )


def _hash(token: str) -> bytes:
    # A token has 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).digest()
