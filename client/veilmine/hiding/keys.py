"""Every keyed function of hiding, as "Hiding's keys" in docs/protocol.md specifies them.

All of hiding's random choices follow from the owner's key, so the same run gives the same file and
nobody can average the draws of several releases away. The rules:

- A word is an unsigned 64-bit integer. A set is hashed to the sum of its members' words, wrapping
  around. That is no commitment: it tells sets apart only while the key is secret.
- Each purpose has its own key, derived under a label, and every label is in this module. The labels
  are a stored format: under another, no earlier release's edits could be repeated.
- A basket's words depend on what it holds, and never on where it stood in the file.
- Nothing here does I/O. `records` loads and creates the key file.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Self

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import ArrayLike

from veilmine.hiding.targets import Ceiling, Items, Pattern
from veilmine.io.blocks import blocks, in_threads
from veilmine.io.names import name_key
from veilmine.sales.baskets import PurchaseLines
from veilmine_common.ragged import Floats, Ints, Words, occurrences

OWNER_KEY_BYTES = 32
PER_MILLE = 1000
# A secret ends between these thousandths of its threshold. If it stopped just under it, whoever
# lists the near misses would find the secrets at the top.
_DEEPEST, _SHALLOWEST = 700, 950


@dataclass(frozen=True)
class OwnerKey:
    """The owner's private key, or a key derived from it."""

    secret: bytes = field(repr=False)

    def derived(self, label: str) -> Self:
        """The key for one purpose: the protocol's `k["label"]`."""
        return type(self)(self._digest(label, OWNER_KEY_BYTES))

    def keyed_hashes(self, texts: Iterable[str]) -> Words:
        """One word for each text: the protocol's `word`."""
        digests = b"".join(self._digest(text, 8, b"word") for text in texts)
        return np.frombuffer(digests, dtype="<u8")

    def prf(self, left: ArrayLike, right: ArrayLike = 0) -> Words:
        """A pseudorandom word for each pair of words. AES serves as a function, not as a mode."""
        pairs = np.empty((*np.broadcast_shapes(np.shape(left), np.shape(right)), 2), dtype="<u8")
        pairs[..., 0], pairs[..., 1] = left, right
        cipher = Cipher(algorithms.AES(self._digest("", OWNER_KEY_BYTES, b"block")), modes.ECB())
        encrypted = cipher.encryptor().update(pairs.reshape(-1).view(np.uint8).data)
        return np.frombuffer(encrypted, dtype="<u8")[::2]

    def shares(self, left: ArrayLike, right: ArrayLike = 0) -> Floats:
        """The values of `prf`, spread evenly from 0 to just under 1: the protocol's `share`."""
        return (self.prf(left, right) >> np.uint64(11)) / 2.0**53

    def mark(self) -> Words:
        """The one word by which a record shows which key it was made under."""
        return self.keyed_hashes(["mark"])

    def _digest(self, text: str, size: int, domain: bytes = b"") -> bytes:
        content = text.encode(errors="surrogatepass")
        return hashlib.blake2b(content, digest_size=size, key=self.secret, person=domain).digest()


class Draws:
    """The methods' random draws. Each follows from the key and the names in a pattern."""

    def __init__(self, key: OwnerKey, names: Sequence[str], has_margin: bool) -> None:
        self.word_of_item = key.derived("items").keyed_hashes(map(name_key, names))
        # Without a margin, secrets stop just under their thresholds and no pattern is padded.
        self.has_margin = has_margin
        self._depths, self._pads = key.derived("depths"), key.derived("pads")
        self._link_draws, self._turns = key.derived("link draws"), key.derived("turns")

    def words_of(self, itemsets: Iterable[Items]) -> Words:
        """For each itemset, the sum of its items' words."""
        return np.array([self.word_of_item[list(each)].sum() for each in itemsets], dtype=np.uint64)

    def link_draws(self, wholes: Words) -> Floats:
        """For each link, where in the range of chance it is to end, from 0 to 1."""
        return self._link_draws.shares(wholes)

    def turns(self, seed: int, wholes: Words, baskets: Ints) -> Words:
        """For each itemset in a basket, a word that says how soon it is edited there, and how."""
        return self._turns.prf(wholes + np.uint64(seed), baskets)

    def ceilings(
        self, patterns: Sequence[Pattern], min_count: int, min_confidence: Fraction | None
    ) -> list[Ceiling]:
        """For each secret, the ceiling that its depth puts under these thresholds."""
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

    def pads(self, wholes: Words, antecedents: ArrayLike) -> Floats:
        """For each pattern that is to stay as it is, the share of its room to leave unused."""
        return self._pads.shares(wholes, antecedents) * self.has_margin


def line_fingerprints(
    key: OwnerKey, lines: PurchaseLines, basket_count: int, item_words: Words
) -> Words:
    """For each basket, a fingerprint that covers its items and all their kept cells."""
    keys = [key.derived(f"column {name_key(title)}") for title in lines.columns]
    columns = [
        (its_key, its_key.keyed_hashes(column.texts), column.codes)
        for its_key, column in zip(keys, lines.columns.values(), strict=True)
    ]

    def of_lines(some: slice) -> tuple[Ints, Words]:
        words = items = item_words.take(lines.items[some])
        for its_key, cell_words, codes in columns:
            words = words + its_key.prf(items, cell_words.take(codes[some]))
        return lines.baskets[some], words

    sums = np.zeros(basket_count, dtype=np.uint64)
    for baskets, words in in_threads(of_lines, blocks(len(lines.items))):
        np.add.at(sums, baskets, words)
    return sums


def column_words(key: OwnerKey, titles: Iterable[str]) -> Words:
    """A word for each kept column, in ascending order."""
    return np.sort(key.derived("columns").keyed_hashes(map(name_key, titles)))


def basket_kinds(key: OwnerKey, fingerprints: Words) -> Words:
    """For each basket, the word that it shares with equal ones in any release."""
    return key.derived("baskets").prf(fingerprints)


def basket_tags(key: OwnerKey, fingerprints: Words) -> Words:
    """A distinct word for each basket. They give the working order, and version 1's ids."""
    return unique_tags(key.derived("baskets"), fingerprints)


def fresh_ids(key: OwnerKey, kinds: Words, earlier_copies: Ints) -> Words:
    """A lasting id for each basket. Equal baskets of other sales get other ids."""
    return key.derived(f"ids {int(kinds.sum())}").prf(kinds, earlier_copies)


def sketch_words(key: OwnerKey, item_sums: Words) -> Words:
    """For each basket, the word by which a record of version 1 knows its items alone."""
    return key.derived("sketch").prf(item_sums)


def digest_of(key: OwnerKey, fingerprints: Words) -> int:
    """A word for a whole file. The digests of its parts add up to it, modulo 2**64."""
    return int(key.derived("digest").prf(fingerprints).sum())


def order_key(key: OwnerKey) -> OwnerKey:
    """The key from which shared files' orders follow. Spark's executors get it, not the owner's."""
    return key.derived("order")


def shuffling_key(of_order: OwnerKey, digest: int) -> OwnerKey:
    """The key that shuffles one file. Files that differ at all thus cannot be lined up."""
    return of_order.derived(f"shuffle {digest % 2**64}")


def shuffled_order(key: OwnerKey, fingerprints: Words) -> Ints:
    """The order of these baskets in the shared file."""
    of_order = order_key(key)
    of_file = shuffling_key(of_order, digest_of(of_order, fingerprints))
    return np.argsort(unique_tags(of_file, fingerprints))


def unique_tags(key: OwnerKey, fingerprints: Words) -> Words:
    """A word for each basket, which differs even between equal baskets."""
    return key.prf(fingerprints, occurrences(fingerprints))


def _between(lowest: int, highest: int, shares: Floats) -> Ints:
    return lowest + (shares * (highest - lowest + 1)).astype(np.int64)
