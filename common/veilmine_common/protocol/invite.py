"""The invite: all that a client needs to find, trust and use one provider."""

import json
import re
from dataclasses import dataclass, field
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ed25519

from veilmine_common.errors import InputError

_ADDRESS = re.compile(r"(?P<host>[A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\]):(?P<port>[0-9]{1,5})")

_FORMAT = "veilmine-invite"
# Version 2 has no CA of its own. Any other invite stays at 1, which every release reads.
_PINNED, _PUBLIC = 1, 2
# What gRPC metadata can carry.
_TOKEN = re.compile(r"[!-~]{1,256}")


@dataclass(frozen=True)
class Address:
    """A HOST:PORT, as an operator types it or an invite stores it."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str, what: str = "The address") -> Self:
        match = _ADDRESS.fullmatch(text)
        if not match or int(match["port"]) > 65535:
            raise InputError(f"{what}, {text!r}, is not HOST:PORT. Write it like 127.0.0.1:7443.")
        return cls(match["host"], int(match["port"]))

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Invite:
    """A provider's address, the CA and the signing key to trust, and one tenant's token."""

    address: Address
    # None if the provider has a certificate for its host name from a public CA.
    ca_certificate: str | None
    signing_key: bytes
    token: str = field(repr=False)

    def to_json(self, indent: int | None = 2) -> str:
        return json.dumps(
            {
                "format": _FORMAT,
                "version": _PINNED if self.ca_certificate else _PUBLIC,
                "address": str(self.address),
                "ca_certificate": self.ca_certificate,
                "signing_key": self.signing_key.hex(),
                "token": self.token,
            },
            indent=indent,
        )

    @classmethod
    def from_json(cls, document: bytes, source: str) -> Self:
        """The invite in a document, with every field checked. Errors call it `source`."""
        unusable = InputError(
            f"{source} is not a Veilmine invite, or is damaged. "
            "Use the file that `veilmine-provider invite` wrote."
        )
        try:
            fields = json.loads(document)
            if fields["format"] != _FORMAT:
                raise unusable
            if fields["version"] not in (_PINNED, _PUBLIC):
                raise InputError(f"{source} is from a newer Veilmine. Upgrade this one.")
            invite = cls(
                Address.parse(fields["address"], f"The address in {source}"),
                fields["ca_certificate"],
                bytes.fromhex(fields["signing_key"]),
                fields["token"],
            )
            if fields["version"] == _PINNED or invite.ca_certificate is not None:
                x509.load_pem_x509_certificate(fields["ca_certificate"].encode())
            ed25519.Ed25519PublicKey.from_public_bytes(invite.signing_key)
            if not _TOKEN.fullmatch(invite.token):
                raise unusable
        except (
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
            RecursionError,
            x509.InvalidVersion,
        ):
            raise unusable from None
        return invite
