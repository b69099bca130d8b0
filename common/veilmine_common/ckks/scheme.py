"""SEAL's objects to and from the wire.

Only coefficients and seeds travel, in records of one length. The receiver wraps them in SEAL's
container itself, so the other party chooses no parameter, size, scale or compression, and SEAL's
loader checks that every coefficient is in range.
"""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import zstandard
from tenseal import sealapi as seal

from veilmine_common.ckks import parameters
from veilmine_common.ckks.parameters import DEGREE, POLYNOMIAL_BYTES, SCALE, SEED_BYTES
from veilmine_common.errors import malformed
from veilmine_common.system import scratch_file

# SEAL's binding has no type information.
SealObject = Any

# Magic, header size, SEAL 4.3, no compression; the object's size follows.
_HEADER = struct.pack("<HBBBBH", 0xA15E, 16, 4, 3, 0, 0)
_HEADER_BYTES = 16
# Parameter id, NTT flag, polynomials, degree, primes, scale, correction factor.
_METADATA = struct.Struct("<4Q?3QdQ")
_COEFFICIENTS_AT = _METADATA.size + _HEADER_BYTES + 8
_BLAKE2XB = b"\x01"


class Scheme:
    """A SEAL context for the one parameter set, with the codecs of its ciphertexts and keys.

    A fresh ciphertext is one that the client has encrypted, and a result one that the provider
    has computed.
    """

    def __init__(self) -> None:
        choice = seal.EncryptionParameters(seal.SCHEME_TYPE.CKKS)
        choice.set_poly_modulus_degree(DEGREE)
        bits = [parameters.DATA_BITS, parameters.KEY_SWITCHING_BITS]
        choice.set_coeff_modulus(seal.CoeffModulus.Create(DEGREE, bits))
        self.context = seal.SEALContext(choice, True, seal.SEC_LEVEL_TYPE.TC128)
        self.encoder = seal.CKKSEncoder(self.context)
        self.evaluator = seal.Evaluator(self.context)

    def fresh_to_bytes(self, seeded: SealObject) -> bytes:
        body = self._saved(seeded)
        return _packed(body[_COEFFICIENTS_AT:][: 8 * DEGREE]) + body[-SEED_BYTES:]

    def fresh_from_bytes(self, record: bytes) -> SealObject:
        words, seed = _unpacked(record[:POLYNOMIAL_BYTES]), record[POLYNOMIAL_BYTES:]
        body = _ciphertext(self.context.first_parms_id(), 1, SCALE, words, seed)
        return self._loaded(seal.Ciphertext(), body)

    def result_to_bytes(self, ciphertext: SealObject) -> bytes:
        return _packed(self._saved(ciphertext)[_COEFFICIENTS_AT:])

    def result_from_bytes(self, record: bytes) -> SealObject:
        body = _ciphertext(self.context.first_parms_id(), 1, SCALE**2, _unpacked(record))
        return self._loaded(seal.Ciphertext(), body)

    def key_to_bytes(self, seeded: SealObject, galois_element: int = 1) -> bytes:
        """The record of the one key in a set. A relinearisation key lies at element 1."""
        body = self._saved(seeded)
        start = 32 + 8 + 8 * (galois_element // 2 + 1) + _HEADER_BYTES + _COEFFICIENTS_AT
        seed_start = start + 16 * DEGREE + _HEADER_BYTES + len(_BLAKE2XB)
        return body[start : start + 16 * DEGREE] + body[seed_start : seed_start + SEED_BYTES]

    def keys_from_bytes(
        self, records: Sequence[bytes], galois_elements: Sequence[int]
    ) -> tuple[SealObject, SealObject]:
        """The relinearisation key and the Galois keys, from their records in that order."""
        galois = {
            element // 2: key for element, key in zip(galois_elements, records[1:], strict=True)
        }
        return (
            self._loaded(seal.RelinKeys(), self._key_set({0: records[0]}, 1)),
            self._loaded(seal.GaloisKeys(), self._key_set(galois, DEGREE)),
        )

    def _key_set(self, record_at: dict[int, bytes], places: int) -> bytes:
        level = self.context.key_parms_id()
        entries = [struct.pack("<Q", 0)] * places
        for place, record in record_at.items():
            key = _ciphertext(level, 2, 1.0, record[:-SEED_BYTES], record[-SEED_BYTES:])
            entries[place] = struct.pack("<Q", 1) + _framed(key)
        return struct.pack("<5Q", *level, places) + b"".join(entries)

    def _saved(self, value: SealObject) -> bytes:
        # The binding saves and loads only by path. No secret key ever passes through here.
        with scratch_file() as (file, path):
            value.save(path)
            file.seek(_HEADER_BYTES)
            return zstandard.ZstdDecompressor().decompressobj().decompress(file.read())

    def _loaded(self, value: SealObject, body: bytes) -> SealObject:
        with scratch_file() as (file, path):
            file.write(_framed(body))
            file.flush()
            # On macOS, SEAL's handle shares this position.
            file.seek(0)
            try:
                value.load(self.context, path)
            except (RuntimeError, ValueError):
                raise malformed("a ciphertext or key has a coefficient out of range") from None
        return value


def _framed(body: bytes) -> bytes:
    """An object's body in SEAL's container."""
    return _HEADER + struct.pack("<Q", _HEADER_BYTES + len(body)) + body


def _ciphertext(
    level: list[int], primes: int, scale: float, words: bytes, seed: bytes = b""
) -> bytes:
    return (
        _METADATA.pack(*level, True, 2, DEGREE, primes, scale, 1)
        + _framed(struct.pack("<Q", len(words) // 8) + words)
        + (_framed(_BLAKE2XB + seed) if seed else b"")
    )


def _packed(words: bytes) -> bytes:
    """64-bit words as 49 bits each: six low bytes of every word, then all the top bits."""
    octets = np.frombuffer(words, dtype=np.uint8).reshape(-1, 8)
    return octets[:, :6].tobytes() + np.packbits(octets[:, 6], bitorder="little").tobytes()


def _unpacked(record: bytes) -> bytes:
    count = len(record) * 8 // parameters.DATA_BITS
    packed = np.frombuffer(record, dtype=np.uint8)
    octets = np.zeros((count, 8), dtype=np.uint8)
    octets[:, :6] = packed[: 6 * count].reshape(-1, 6)
    octets[:, 6] = np.unpackbits(packed[6 * count :], bitorder="little")
    return octets.tobytes()
