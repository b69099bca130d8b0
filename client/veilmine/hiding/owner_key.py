"""The owner's private key, from which every random choice in hiding follows."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import ArrayLike, NDArray

from veilmine_common.errors import InputError
from veilmine_common.files import read_input, staged
from veilmine_common.limits import MAX_KEY_FILE_BYTES
from veilmine_common.ragged import Words

KEY_FILE = "owner-key.json"
_VERSION = 1
_KEY_BYTES = 32


@dataclass(frozen=True)
class OwnerKey:
    secret: bytes = field(repr=False)

    @classmethod
    def load_or_create(cls, folder: Path) -> Self:
        path = folder / KEY_FILE
        if not path.exists():
            _create(path)
        with suppress(ValueError, RecursionError):
            match json.loads(read_input(path, MAX_KEY_FILE_BYTES)):
                case {"version": version, "key": str(key)} if version == _VERSION:
                    if len(secret := bytes.fromhex(key)) == _KEY_BYTES:
                        return cls(secret)
        raise InputError(f"{path} is damaged or from a newer Veilmine. Restore it, or upgrade.")

    def derived(self, purpose: str) -> Self:
        return type(self)(self._digest(purpose, _KEY_BYTES))

    def words(self, texts: Iterable[str]) -> Words:
        """One word for each text. The sum of some of them, wrapping around, names that set."""
        digests = b"".join(self._digest(text, 8, b"word") for text in texts)
        return np.frombuffer(digests, dtype="<u8")

    def scramble(self, left: ArrayLike, right: ArrayLike = 0) -> Words:
        """A pseudorandom word for each pair of words. AES serves as a function, not as a mode."""
        blocks = np.empty((*np.broadcast_shapes(np.shape(left), np.shape(right)), 2), dtype="<u8")
        blocks[..., 0], blocks[..., 1] = left, right
        cipher = Cipher(algorithms.AES(self._digest("", _KEY_BYTES, b"block")), modes.ECB())
        return np.frombuffer(
            cipher.encryptor().update(blocks.reshape(-1).view(np.uint8).data), dtype="<u8"
        )[::2]

    def shares(self, left: ArrayLike, right: ArrayLike = 0) -> NDArray[np.float64]:
        """The same, spread evenly from 0 to just under 1."""
        return (self.scramble(left, right) >> np.uint64(11)) / 2.0**53

    def _digest(self, text: str, size: int, domain: bytes = b"") -> bytes:
        content = text.encode(errors="surrogatepass")
        return hashlib.blake2b(content, digest_size=size, key=self.secret, person=domain).digest()


def _create(path: Path) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create {path.parent} for your private key: {error.strerror}. "
            "Name another with --private-folder."
        ) from None
    offer = path.with_name(f".{secrets.token_hex(8)}.key")
    with staged(offer, private=True) as draft:
        draft.write_text(json.dumps({"version": _VERSION, "key": secrets.token_hex(_KEY_BYTES)}))
    try:
        # A link never replaces, so of two first runs at once both end up with one key.
        with suppress(FileExistsError):
            os.link(offer, path)
    finally:
        offer.unlink()
