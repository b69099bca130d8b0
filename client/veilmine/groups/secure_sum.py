"""The secure sum: each member learns the total of all their vectors, and the provider nothing.

It is the pairwise masking of Bonawitz et al. (2017), without their recovery from dropouts:

1. A member pads its vector to a round length, and appends linear tags under the group's secret.
2. Each pair of members expands its shared secret into a mask, which one adds and one subtracts.
   The first member also adds a pad from the group's secret.
3. The provider adds the contributions, so the masks cancel and the pad stays.
4. Each member takes the pad off, and checks the tags.

Every key depends on the transcript: the roster, all the members' terms and every earlier total.
So no mask serves twice, and members who were told different things get no total at all.
"""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from veilmine.groups.keys import Roster, derived, digest_of, failed_check
from veilmine_common.ckks.parameters import bucket
from veilmine_common.errors import ProtocolError
from veilmine_common.protocol.fields import Field
from veilmine_common.ragged import Words

_LEAST_LENGTH = 1024
# A wrong total passes the tags with a chance of about 2 to the minus this.
_TAG_BITS = 127


class SecureSum:
    """One member's side of the sums of one run, which go in order."""

    def __init__(self, roster: Roster, sealed_terms: Sequence[bytes], own_seed: bytes) -> None:
        self._group, self.seat, self._own_seed = roster.group, roster.seat, own_seed
        self._pair_secrets = roster.pair_secrets()
        self._transcript = digest_of(roster.digest, *sealed_terms)

    def own_random(self, field: Field, count: int) -> Words:
        """Elements that no other party can predict. A member who resumes draws the same again."""
        return _expanded(derived(self._own_seed, "own", self._transcript), field, count)

    def pair_random(self, seat: int, field: Field, count: int) -> Words:
        """Elements that only this member and the one in that seat can draw."""
        return _expanded(derived(self._pair_secrets[seat], "pair", self._transcript), field, count)

    def shared_seed(self) -> int:
        """A word that all members have, and that differs for every sum."""
        return int.from_bytes(self._group.key("sketch", self._transcript)[:8])

    def contribution(self, field: Field, vector: Words) -> bytes:
        """Steps 1 and 2."""
        length = padded_length(field, len(vector))
        context, masked = self._context(field, len(vector)), np.zeros(length, dtype=np.uint64)
        masked[: len(vector)] = vector
        masked[-_tag_count(field) :] = self._tags(field, vector, context)
        for seat, secret in self._pair_secrets.items():
            mask = _narrow_elements(derived(secret, "mask", context), field, length)
            masked += mask if self.seat < seat else field.prime - mask
        if self.seat == 0:
            masked += self._pad(field, length, context)
        return field.encode(masked % field.prime)

    def total(self, field: Field, count: int, content: bytes) -> Words:
        """Step 4, for a vector of `count` elements. The total joins the transcript."""
        length, context = padded_length(field, count), self._context(field, count)
        try:
            received = field.decode(content)
        except ProtocolError:
            received = np.empty(0, dtype=np.uint64)
        if len(received) != length:
            raise failed_check("a sum has the wrong form")
        opened = (received + field.prime - self._pad(field, length, context)) % field.prime
        total, padding, tags = np.split(opened, [count, length - _tag_count(field)])
        if padding.any() or not np.array_equal(tags, self._tags(field, total, context)):
            raise failed_check(
                "a sum is not that of all the members' parts, or one part was damaged"
            )
        self._transcript = digest_of(context, content)
        return total

    def _context(self, field: Field, count: int) -> bytes:
        return digest_of(self._transcript, field.prime.to_bytes(4), count.to_bytes(8))

    def _pad(self, field: Field, length: int, context: bytes) -> Words:
        return _expanded(self._group.key("pad", context), field, length)

    def _tags(self, field: Field, vector: Words, context: bytes) -> Words:
        """Inner products with secret vectors. Those of a sum are the sum of its parts'."""
        tags = np.empty(_tag_count(field), dtype=np.uint64)
        elements = vector.astype(f"u{2 * field.width}")
        for number in range(len(tags)):
            key = self._group.key("tag", context + bytes([number]))
            products = _narrow_elements(key, field, len(vector)) * elements
            # Products of bytes cannot overflow their sum.
            tags[number] = (products % field.prime if field.width > 1 else products).sum()
        return tags % field.prime


class Party(Protocol):
    """One member in a run: its keys, and a way to have a vector added to the others'."""

    keys: SecureSum

    def sum(self, field: Field, vector: Words) -> Words: ...


def padded_length(field: Field, count: int) -> int:
    """The elements that the provider sees: 1, 1.5, 2, 3, 4, 6... times 1,024."""
    return bucket(count + _tag_count(field), _LEAST_LENGTH)


def _tag_count(field: Field) -> int:
    return math.ceil(_TAG_BITS / math.log2(field.prime))


def _expanded(key: bytes, field: Field, count: int) -> Words:
    """Uniform elements: the numbers in AES-256-CTR's stream that are under the prime."""
    return _narrow_elements(key, field, count).astype(np.uint64)


def _narrow_elements(key: bytes, field: Field, count: int) -> NDArray[Any]:
    """`_expanded` in as few bytes as on the wire, which is several times as fast to work on."""
    stream = Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()
    parts, missing = [np.empty(0, dtype=f"<u{field.width}")], count
    while missing:
        numbers = np.frombuffer(stream.update(bytes(missing * field.width)), f"<u{field.width}")
        parts.append(numbers if numbers.max() < field.prime else numbers[numbers < field.prime])
        missing -= len(parts[-1])
    return np.concatenate(parts)
