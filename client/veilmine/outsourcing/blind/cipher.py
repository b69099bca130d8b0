"""One level's secret key. It never leaves this object, and the next level gets a new one."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from tenseal import sealapi as seal

from veilmine.outsourcing.blind.sides import Slots
from veilmine_common.blind.parameters import SCALE
from veilmine_common.blind.scheme import Scheme


class Cipher:
    def __init__(self, scheme: Scheme) -> None:
        self._scheme = scheme
        self._generator = seal.KeyGenerator(scheme.context)
        self._encryptor = seal.Encryptor(scheme.context, self._generator.secret_key())
        self._decryptor = seal.Decryptor(scheme.context, self._generator.secret_key())
        self._plain = seal.Plaintext()

    def evaluation_keys(self, galois_elements: Sequence[int]) -> Iterator[bytes]:
        yield self._scheme.key_to_bytes(self._generator.create_relin_keys())
        for element in galois_elements:
            yield self._scheme.key_to_bytes(self._generator.create_galois_keys([element]), element)

    def encrypt(self, slots: Slots) -> bytes:
        self._scheme.encoder.encode(slots.tolist(), SCALE, self._plain)
        return self._scheme.fresh_to_bytes(self._encryptor.encrypt_symmetric(self._plain))

    def decrypt(self, record: bytes) -> NDArray[np.complex128]:
        self._decryptor.decrypt(self._scheme.result_from_bytes(record), self._plain)
        return np.array(self._scheme.encoder.decode_complex(self._plain))
