"""The owner's files on a provider: its invite, and whether it may have `symbols`.

That consent is kept apart from invites, because providers write those.
"""

import hashlib
import json
from pathlib import Path

from veilmine.settings import settings_folder
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike, make_private_folder, read_input, staged
from veilmine_common.protocol.invite import Invite

MAX_INVITE_BYTES = 64 * 2**10
MAX_CONSENT_BYTES = 2**20
_VERSION = 1


def read_invite(path: PathLike) -> Invite:
    return Invite.from_json(read_input(Path(path), MAX_INVITE_BYTES), str(Path(path)))


def provider_address(invite: PathLike) -> str:
    """The HOST:PORT that an invite leads to. Nothing leaves the machine."""
    return str(read_invite(invite).address)


def allow_symbols(invite: PathLike, allowed: bool = True) -> Path:
    """Make `symbols` this provider's default, or `blind` again. Returns the record's path."""
    provider = read_invite(invite)
    providers = _recorded()
    providers.pop(_fingerprint(provider), None)
    if allowed:
        # The address is only a reminder for whoever reads the file.
        providers[_fingerprint(provider)] = str(provider.address)
    make_private_folder(_path().parent)
    with staged(_path(), private=True) as draft:
        record = json.dumps({"version": _VERSION, "providers": providers}, indent=2)
        draft.write_bytes(f"{record}\n".encode())
    return _path()


def choose_privacy(asked: str | None, remote: Invite | None) -> str:
    """A job's level of privacy, settled before any contact so that no provider can change it."""
    if asked not in (None, "blind", "symbols"):
        raise InputError(f"{asked!r} is not a level of privacy. Use blind or symbols.")
    if asked:
        return asked
    return "symbols" if remote is None or _fingerprint(remote) in _recorded() else "blind"


def _path() -> Path:
    return settings_folder() / "symbols-allowed.json"


def _fingerprint(provider: Invite) -> str:
    """The hash of the key that vouches for a provider. A name or an address can be copied."""
    return hashlib.sha256(provider.signing_key).hexdigest()


def _recorded() -> dict[str, object]:
    if not _path().exists():
        return {}
    try:
        record = json.loads(read_input(_path(), MAX_CONSENT_BYTES))
    except (ValueError, RecursionError):
        record = None
    match record:
        case {"version": version, "providers": dict(providers)} if version == _VERSION:
            return providers
    raise InputError(f"{_path()} is damaged or from a newer Veilmine. Delete it, or upgrade.")
