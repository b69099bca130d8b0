"""A group's keys: the secret that all members share, each member's own key, and the roster."""

import hashlib
import json
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes, hmac
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from veilmine.io.names import did_you_mean, name_key, quoted, tidy
from veilmine_common.errors import InputError, VerificationError
from veilmine_common.protocol.limits import GROUP_ID_BYTES, MAX_GROUP_MEMBERS, MIN_GROUP_MEMBERS
from veilmine_common.ragged import Words

Pseudonym = tuple[int, ...]

KEY_BYTES = 32
_NONCE_BYTES = 12
# What `Group.seal` adds to a message: its nonce and its tag.
SEALING_BYTES = _NONCE_BYTES + 16
_LONGEST_NAME = 60
_FORMAT, _VERSION = "veilmine-group", 1


def derived(secret: bytes, label: str, context: bytes = b"") -> bytes:
    """The key for one purpose, by HKDF-SHA256."""
    info = f"veilmine v1 group {label}\0".encode() + context
    return HKDF(hashes.SHA256(), KEY_BYTES, salt=None, info=info).derive(secret)


def digest_of(*parts: bytes) -> bytes:
    """The SHA-256 of some parts, each after its length."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8) + part)
    return digest.digest()


@dataclass(frozen=True)
class Group:
    """The members' names and the group's secret, as the GROUP file holds them.

    A member's seat is its position in `members`. The provider knows seats, and never names.
    """

    members: tuple[str, ...]
    secret: bytes = field(repr=False)

    def __post_init__(self) -> None:
        count = len(self.members)
        if count < MIN_GROUP_MEMBERS:
            raise InputError(
                f"A group needs at least {MIN_GROUP_MEMBERS} members: of two, each could take "
                "its own counts from the totals and have the other's."
            )
        if count > MAX_GROUP_MEMBERS:
            raise InputError(f"A group has at most {MAX_GROUP_MEMBERS} members, not {count:,}.")
        if not all(0 < len(name) <= _LONGEST_NAME and name.isprintable() for name in self.members):
            raise InputError(f"Give each member a name of 1 to {_LONGEST_NAME} plain characters.")
        if len(set(map(name_key, self.members))) < count:
            raise InputError("Two members have the same name. Give each its own.")

    @classmethod
    def generate(cls, members: Iterable[str]) -> Self:
        return cls(tuple(map(tidy, members)), secrets.token_bytes(KEY_BYTES))

    @classmethod
    def from_json(cls, document: bytes, source: str) -> Self:
        """The group in a GROUP file. Errors call it `source`."""
        with suppress(ValueError, RecursionError):
            match json.loads(document):
                case {"format": form, "version": version, **rest} if form == _FORMAT:
                    if version != _VERSION:
                        raise InputError(f"{source} is from a newer Veilmine. Upgrade this one.")
                    names, secret = rest.get("members"), bytes.fromhex(str(rest.get("secret")))
                    if isinstance(names, list) and len(secret) == KEY_BYTES:
                        return cls(tuple(map(str, names)), secret)
        raise InputError(
            f"{source} is not a Veilmine group, or is damaged. "
            "Use the file that `veilmine group create` wrote."
        )

    def to_json(self) -> str:
        fields = {"members": self.members, "secret": self.secret.hex()}
        return json.dumps({"format": _FORMAT, "version": _VERSION} | fields, indent=2) + "\n"

    @property
    def id(self) -> bytes:
        """The group's name at the provider."""
        return self.key("id")[:GROUP_ID_BYTES]

    def key(self, label: str, context: bytes = b"") -> bytes:
        """A key that all members have. It covers their names, which cannot be edited."""
        names = digest_of(*(name.encode() for name in self.members))
        return derived(self.secret, label, names + context)

    def seat_of(self, name: str) -> int:
        keys = list(map(name_key, self.members))
        if name_key(name) not in keys:
            hint = did_you_mean(name, list(self.members)) or f" It has {', '.join(self.members)}."
            raise InputError(f"The group has no member called {quoted(name)}.{hint}")
        return keys.index(name_key(name))

    def names_at(self, seats: Iterable[int]) -> tuple[str, ...]:
        """The names in these seats. The provider lists them, so any that is no seat is ignored."""
        wanted = set(seats)
        return tuple(name for seat, name in enumerate(self.members) if seat in wanted)

    def entry(self, seat: int, key: X25519PrivateKey) -> bytes:
        """A member's entry in the roster: its public key, and an HMAC that ties it to its seat."""
        return self._entry(seat, key.public_key().public_bytes_raw())

    def seal(self, seat: int, message: bytes) -> bytes:
        """A message from this seat that only members can read, under AES-GCM."""
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + AESGCM(self.key("terms")).encrypt(nonce, message, seat.to_bytes(4))

    def open(self, seat: int, sealed: bytes) -> bytes:
        nonce, ciphertext = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
        try:
            return AESGCM(self.key("terms")).decrypt(nonce, ciphertext, seat.to_bytes(4))
        except (InvalidTag, ValueError):
            raise failed_check("it passed on a message that no member sent") from None

    def pseudonyms(self, products: Iterable[str]) -> Words:
        """Three words of 31 bits for each product's folded name or code, from its HMAC."""
        keyed, digests = hmac.HMAC(self.key("product"), hashes.SHA256()), []
        for product in products:
            (digest := keyed.copy()).update(product.encode())
            digests.append(digest.finalize()[:12])
        words = np.frombuffer(b"".join(digests), dtype="<u4").reshape(-1, 3)
        return np.asarray(words >> 1, dtype=np.uint64)

    def _entry(self, seat: int, public_key: bytes) -> bytes:
        tag = hmac.HMAC(self.key("roster"), hashes.SHA256())
        tag.update(seat.to_bytes(4) + public_key)
        return public_key + tag.finalize()


@dataclass(frozen=True)
class Roster:
    """Every member's entry, checked, as one member sees them. It never changes once it is whole."""

    group: Group
    entries: tuple[bytes, ...]
    seat: int
    own_key: X25519PrivateKey = field(repr=False)

    @classmethod
    def checked(
        cls, group: Group, entries: Sequence[bytes], seat: int, own_key: X25519PrivateKey
    ) -> Self:
        if len(entries) != len(group.members):
            raise failed_check("its list of members is longer or shorter than the group")
        if entries[seat] != group.entry(seat, own_key):
            raise failed_check("it shows another key in your place")
        for place, entry in enumerate(entries):
            if not secrets.compare_digest(entry, group._entry(place, entry[:KEY_BYTES])):
                raise failed_check(
                    f"its key for {group.members[place]} was not made with the GROUP file"
                )
        return cls(group, tuple(entries), seat, own_key)

    @property
    def digest(self) -> bytes:
        return digest_of(self.group.id, *self.entries)

    @property
    def fingerprint(self) -> str:
        """The first 128 bits of the digest, for the members to compare by telephone."""
        return self.digest[:16].hex(" ", 2)

    def pair_secrets(self) -> dict[int, bytes]:
        """The X25519 secret that this member shares with each other seat."""
        try:
            return {
                seat: self.own_key.exchange(X25519PublicKey.from_public_bytes(entry[:KEY_BYTES]))
                for seat, entry in enumerate(self.entries)
                if seat != self.seat
            }
        except ValueError:
            raise failed_check("a member's key is not usable") from None


def blamed_on_member(fault: str) -> VerificationError:
    """The error for a total that passes its tags, but that honest members cannot have given."""
    return VerificationError(
        f"The group's totals are wrong ({fault}), so nothing was written. Tell the other members."
    )


def failed_check(fault: str) -> VerificationError:
    """The error for an answer that an honest provider cannot have given."""
    return VerificationError(
        f"The provider's answer is wrong ({fault}), so nothing was written. "
        "Tell its operator and the other members."
    )
