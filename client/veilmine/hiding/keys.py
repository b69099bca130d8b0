"""The secret draws: how far under its thresholds each secret goes, and where in chance's range."""

import hashlib
import json
import math
import os
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import ArrayLike, NDArray

from veilmine.hiding.targets import Items, Pattern
from veilmine.io.names import name_key
from veilmine_common.errors import InputError
from veilmine_common.files import read_input, staged
from veilmine_common.protocol.limits import MAX_KEY_FILE_BYTES
from veilmine_common.ragged import Ints, Ragged, Words

# MERGED: The owner's private key, from which every random choice in hiding follows.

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

    def prf(self, left: ArrayLike, right: ArrayLike = 0) -> Words:
        """A pseudorandom word for each pair of words. AES serves as a function, not as a mode."""
        blocks = np.empty((*np.broadcast_shapes(np.shape(left), np.shape(right)), 2), dtype="<u8")
        blocks[..., 0], blocks[..., 1] = left, right
        cipher = Cipher(algorithms.AES(self._digest("", _KEY_BYTES, b"block")), modes.ECB())
        return np.frombuffer(
            cipher.encryptor().update(blocks.reshape(-1).view(np.uint8).data), dtype="<u8"
        )[::2]

    def shares(self, left: ArrayLike, right: ArrayLike = 0) -> NDArray[np.float64]:
        """The same, spread evenly from 0 to just under 1."""
        return (self.prf(left, right) >> np.uint64(11)) / 2.0**53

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


# MERGED: Keyed names for baskets, and the secret orders that follow from them.
#
# They depend on what a basket holds and never on where it stood in the file.


def sums_by_row(rows: Ragged, word_of_value: Words) -> Words:
    running = np.zeros(len(rows.values) + 1, dtype=np.uint64)
    np.cumsum(word_of_value[rows.values], out=running[1:])
    return np.diff(running[rows.starts])


def unique_tags(key: OwnerKey, fingerprints: Words) -> Words:
    """Equal baskets get different words: the first of them one, the second another, and so on."""
    return key.prf(fingerprints, occurrences(fingerprints))


def occurrences(words: Words) -> Ints:
    """For each word, how many equal ones come before it."""
    order = np.argsort(words, kind="stable")
    ascending = words[order]
    before = np.empty(len(order), dtype=np.int64)
    before[order] = np.arange(len(order)) - ascending.searchsorted(ascending)
    return before


def digest_of(key: OwnerKey, fingerprints: Words) -> int:
    """Names a whole file. The digests of its parts add up to it, modulo 2**64."""
    return int(key.derived("digest").prf(fingerprints).sum())


def shuffling_key(key: OwnerKey, digest: int) -> OwnerKey:
    """Files that differ at all are shuffled differently, so their lines cannot be lined up."""
    return key.derived(f"shuffle {digest % 2**64}")


def shuffled_order(key: OwnerKey, fingerprints: Words) -> Ints:
    return np.argsort(unique_tags(shuffling_key(key, digest_of(key, fingerprints)), fingerprints))


# Whoever lists the patterns just under a threshold would find the secrets at the top.
_DEEPEST, _SHALLOWEST = 700, 950
PER_MILLE = 1000


class Ceiling(NamedTuple):
    """Met by a count of at most `most`, or by a confidence under `ratio`."""

    pattern: Pattern
    most: int
    ratio: Fraction

    def excess(self, count: int, antecedent_count: int | None) -> int:
        """How many baskets must lose the pattern, if all keep its antecedent."""
        return count - max(self.most, math.ceil(self.ratio * (antecedent_count or 0)) - 1)


class Draws:
    """Each follows from the key and the names in a pattern, and from nothing else."""

    def __init__(self, key: OwnerKey, names: Sequence[str], has_margin: bool) -> None:
        self.word_of_item = key.derived("items").keyed_hashes(map(name_key, names))
        self.has_margin = has_margin
        self._depths, self._pads = key.derived("depths"), key.derived("pads")
        self._link_draws, self._turns = key.derived("link draws"), key.derived("turns")

    def words_of(self, itemsets: Iterable[Items]) -> Words:
        return np.array([self.word_of_item[list(each)].sum() for each in itemsets], dtype=np.uint64)

    def link_draws(self, wholes: Words) -> NDArray[np.float64]:
        """For each link, where in the range of chance it is to end, from 0 to 1."""
        return self._link_draws.shares(wholes)

    def turns(self, seed: int, wholes: Words, baskets: Ints) -> Words:
        """For each itemset in a basket, a word that says how soon it is edited there, and how."""
        return self._turns.prf(wholes + np.uint64(seed), baskets)

    def ceilings(
        self, patterns: Sequence[Pattern], min_count: int, min_confidence: Fraction | None
    ) -> list[Ceiling]:
        wholes = self.words_of(each.whole for each in patterns)
        antecedents = self.words_of(each.antecedent for each in patterns)
        most, per_mille = self.depths(wholes, antecedents, min_count)
        ratio = (min_confidence or Fraction(0)) / PER_MILLE
        return [
            Ceiling(pattern, count, ratio * depth * bool(pattern.antecedent))
            for pattern, count, depth in zip(
                patterns, most.tolist(), per_mille.tolist(), strict=True
            )
        ]

    def depths(self, wholes: Words, antecedents: Words, min_count: int) -> tuple[Ints, Ints]:
        """For each secret, its highest count, and its share of the confidence in thousandths."""
        # No file has more baskets than this, and a greater threshold would overflow.
        min_count = min(min_count, 2**40)
        if not self.has_margin:
            return np.full(len(wholes), min_count - 1), np.full(len(wholes), PER_MILLE)
        shares = self._depths.shares(wholes, antecedents)
        highest = min_count * _SHALLOWEST // PER_MILLE
        lowest = min(highest, -(-min_count * _DEEPEST // PER_MILLE))
        return _between(lowest, highest, shares), _between(_DEEPEST, _SHALLOWEST, shares)

    def pads(self, wholes: Words, antecedents: ArrayLike) -> NDArray[np.float64]:
        """For each pattern that is to stay as it is, the share of its room to leave unused."""
        return self._pads.shares(wholes, antecedents) * self.has_margin


def _between(lowest: int, highest: int, shares: NDArray[np.float64]) -> Ints:
    return lowest + (shares * (highest - lowest + 1)).astype(np.int64)
