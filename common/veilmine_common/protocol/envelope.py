"""The envelope of steps 4 to 6: wrap a job key, and seal or open a stream of batches under it.

A stream is its parts, each sealed on its own, then a last batch that seals their SHA-256 digest.
Its key depends on the job, the direction and the round, and for a reply on the request's digest.
A batch's index and last flag are authenticated with it.
"""

import hashlib
import secrets
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes, hpke
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from google.protobuf.message import Message

from veilmine_common.errors import TamperingError
from veilmine_common.wire import mining_pb2 as wire

JOB_ID_BYTES = 16
_KEY_BYTES = 32
_NONCE_BYTES = 12
_POSITION = struct.Struct(">Q?")
_WRAP_LABEL = b"veilmine v1 job key\0"
_STREAM_LABEL = b"veilmine v1 stream\0"
_SUITE = hpke.Suite(hpke.KEM.MLKEM768_X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


class Direction(Enum):
    """The way that a stream travels. Its value goes into the stream's key."""

    REQUEST = 1
    REPLY = 2


@dataclass(frozen=True)
class JobKey:
    """A job's public id, and the secret from which the keys of all its streams derive."""

    job_id: bytes
    secret: bytes = field(repr=False)

    @classmethod
    def generate(cls) -> Self:
        return cls(secrets.token_bytes(JOB_ID_BYTES), secrets.token_bytes(_KEY_BYTES))

    def wrap(self, recipient: hpke.MLKEM768X25519PublicKey) -> bytes:
        """The secret under HPKE, for the provider's sealing key and bound to this job's id."""
        return _SUITE.encrypt(self.secret, recipient, info=_WRAP_LABEL + self.job_id)

    @classmethod
    def unwrap(cls, job_id: bytes, wrapped: bytes, key: hpke.MLKEM768X25519PrivateKey) -> Self:
        try:
            secret = _SUITE.decrypt(wrapped, key, info=_WRAP_LABEL + job_id)
        except InvalidTag:
            raise tampered(Direction.REQUEST, "has a job key that does not open") from None
        if len(job_id) != JOB_ID_BYTES or len(secret) != _KEY_BYTES:
            raise tampered(Direction.REQUEST, "has a job id or key of the wrong size")
        return cls(job_id, secret)


class _Stream:
    """What both ends of a stream keep: its cipher, its position and its running digest."""

    def __init__(
        self, job: JobKey, direction: Direction, round_number: int, request_digest: bytes = b""
    ) -> None:
        purpose = _STREAM_LABEL + struct.pack(">BI", direction.value, round_number) + request_digest
        derivation = HKDF(hashes.SHA256(), _KEY_BYTES, salt=job.job_id, info=purpose)
        self._cipher = AESGCM(derivation.derive(job.secret))
        self._direction = direction
        self._index = 0
        self._hash = hashlib.sha256()

    @property
    def digest(self) -> bytes:
        """The SHA-256 of the parts so far."""
        return self._hash.digest()

    def _advance(self, part: bytes) -> None:
        self._hash.update(struct.pack(">Q", len(part)))
        self._hash.update(part)
        self._index += 1


class Sealer(_Stream):
    """The sending end of a stream."""

    def seal(self, part: bytes) -> wire.Batch:
        batch = self._batch(part, last=False)
        self._advance(part)
        return batch

    def seal_all(self, parts: Iterable[Message]) -> Iterator[wire.Batch]:
        for part in parts:
            yield self.seal(part.SerializeToString())
        yield self.close()

    def close(self) -> wire.Batch:
        """The last batch, without which the stream counts as cut."""
        return self._batch(self.digest, last=True)

    def _batch(self, plaintext: bytes, last: bool) -> wire.Batch:
        # Random, not a counter: a round that runs again after a crash seals twice under one key.
        nonce = secrets.token_bytes(_NONCE_BYTES)
        ciphertext = self._cipher.encrypt(nonce, plaintext, _POSITION.pack(self._index, last))
        return wire.Batch(index=self._index, last=last, nonce=nonce, ciphertext=ciphertext)


class Opener(_Stream):
    """The receiving end of a stream. It takes each batch once, in its place."""

    _closed = False

    def open(self, batch: wire.Batch) -> bytes | None:
        """The batch's part, or None for the last batch."""
        if self._closed:
            raise tampered(self._direction, "goes on after its end")
        if batch.index != self._index:
            raise tampered(self._direction, "has a batch missing, repeated or out of order")
        part = self.open_alone(batch)
        if not batch.last:
            self._advance(part)
            return part
        if not secrets.compare_digest(part, self.digest):
            raise tampered(self._direction, "does not match its SHA-256 digest")
        self._closed = True
        return None

    def open_alone(self, batch: wire.Batch) -> bytes:
        """A batch's content, authentic for its place whatever the batches around it are."""
        position = _POSITION.pack(batch.index, batch.last)
        try:
            return self._cipher.decrypt(batch.nonce, batch.ciphertext, position)
        except (InvalidTag, ValueError):
            raise tampered(self._direction, "was altered or belongs to another job") from None

    def open_all(self, batches: Iterable[wire.Batch]) -> Iterator[bytes]:
        """The parts of a stream. They are all of it only once the iteration has ended."""
        for batch in batches:
            if (part := self.open(batch)) is not None:
                yield part
        self.require_complete()

    def require_complete(self) -> None:
        if not self._closed:
            raise TamperingError(
                f"The sealed {self._direction.name.lower()} was cut short, so nothing in it was "
                "used. Its sender stopped, or something on the way cut it. Try again."
            )


def tampered(direction: Direction, how: str) -> TamperingError:
    """The error for a request or a reply that was changed in this way."""
    return TamperingError(
        f"The sealed {direction.name.lower()} {how}, so nothing in it was used. "
        "Try again; if it repeats, something between client and provider is changing messages."
    )
