"""The keys of step 4: short-lived sealing keys, which the provider's signing key vouches for."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric import ed25519, mlkem, x25519
from google.protobuf.message import DecodeError

from veilmine_common.errors import ProtocolError, UntrustedProviderError
from veilmine_common.wire import mining_pb2 as wire

_SIGNATURE_LABEL = b"veilmine v1 sealing key\0"
_ID_BYTES, _CURVE_BYTES = 16, 32


@dataclass(frozen=True)
class SealingKeyPair:
    """The provider's side of a sealing key: its private half, and the signed public one."""

    key_id: bytes
    expires_at: int
    private_key: hpke.MLKEM768X25519PrivateKey
    announcement: wire.GetSealingKeyResponse

    @staticmethod
    def new_seed() -> bytes:
        """The bytes that the provider stores of a new key: its id and both private halves."""
        halves = (mlkem.MLKEM768PrivateKey.generate(), x25519.X25519PrivateKey.generate())
        return secrets.token_bytes(_ID_BYTES) + b"".join(h.private_bytes_raw() for h in halves)

    @classmethod
    def of_seed(cls, seed: bytes, signing_key: ed25519.Ed25519PrivateKey, expires_at: int) -> Self:
        """The key that a seed stands for. A seed of the wrong length is a ValueError."""
        key_id = seed[:_ID_BYTES]
        lattice_half = mlkem.MLKEM768PrivateKey.from_seed_bytes(seed[_ID_BYTES:-_CURVE_BYTES])
        curve_half = x25519.X25519PrivateKey.from_private_bytes(seed[-_CURVE_BYTES:])
        public = wire.SealingKey(
            key_id=key_id,
            mlkem768_public_key=lattice_half.public_key().public_bytes_raw(),
            x25519_public_key=curve_half.public_key().public_bytes_raw(),
            expires_at=expires_at,
        ).SerializeToString()
        announcement = wire.GetSealingKeyResponse(
            sealing_key=public, signature=signing_key.sign(_SIGNATURE_LABEL + public)
        )
        private_key = hpke.MLKEM768X25519PrivateKey(lattice_half, curve_half)
        return cls(key_id, expires_at, private_key, announcement)


@dataclass(frozen=True)
class TrustedSealingKey:
    """A public sealing key that has passed `verify_sealing_key`."""

    key_id: bytes
    public_key: hpke.MLKEM768X25519PublicKey


def whose_clock(now: float) -> str:
    """The advice for a key or a certificate that is out of date, which either party may cause."""
    return (
        f"This machine's clock says {datetime.fromtimestamp(now, UTC):%Y-%m-%d %H:%M} UTC. "
        "If that is right, the fault is the provider's: tell its operator."
    )


def verify_sealing_key(
    announcement: wire.GetSealingKeyResponse, pinned_signing_key: bytes, now: float
) -> TrustedSealingKey:
    """The announced key, if the invite's signing key has signed it and it has not expired."""
    signer = ed25519.Ed25519PublicKey.from_public_bytes(pinned_signing_key)
    try:
        signer.verify(announcement.signature, _SIGNATURE_LABEL + announcement.sealing_key)
        key = wire.SealingKey.FromString(announcement.sealing_key)
        lattice_half = mlkem.MLKEM768PublicKey.from_public_bytes(key.mlkem768_public_key)
        curve_half = x25519.X25519PublicKey.from_public_bytes(key.x25519_public_key)
        # A point of low order shows only when it is used.
        x25519.X25519PrivateKey.generate().exchange(curve_half)
    except InvalidSignature:
        raise UntrustedProviderError(
            "The provider is not the one that wrote this invite: its sealing key is not signed by "
            "the invite's key, so no baskets were sent. Ask its operator for a new invite."
        ) from None
    except (DecodeError, ValueError):
        raise ProtocolError("The provider's sealing key is malformed. Tell its operator.") from None
    if key.expires_at <= now:
        raise UntrustedProviderError(
            f"The provider's sealing key has expired, so no baskets were sent. {whose_clock(now)}"
        )
    return TrustedSealingKey(key.key_id, hpke.MLKEM768X25519PublicKey(lattice_half, curve_half))
