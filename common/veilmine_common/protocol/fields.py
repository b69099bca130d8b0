"""The two prime fields in which a group's vectors are added, and their form on the wire."""

from dataclasses import dataclass

import numpy as np

from veilmine_common.errors import malformed
from veilmine_common.ragged import Words


@dataclass(frozen=True)
class Field:
    """The integers modulo a prime. They are held as uint64, in which any product of two fits."""

    prime: int
    # Bytes of one element on the wire.
    width: int

    def encode(self, elements: Words) -> bytes:
        return elements.astype(f"<u{self.width}").tobytes()

    def decode(self, content: bytes) -> Words:
        if len(content) % self.width:
            raise malformed("a group's vector ends inside a number")
        elements = np.frombuffer(content, dtype=f"<u{self.width}").astype(np.uint64)
        if (elements >= self.prime).any():
            raise malformed("a group's vector holds a number outside its field")
        return elements

    def inverses(self, elements: Words) -> Words:
        """Each element's inverse, by Fermat's little theorem. That of 0 is 0."""
        result = np.ones_like(elements)
        for bit in f"{self.prime - 2:b}":
            result = result * result % self.prime
            if bit == "1":
                result = result * elements % self.prime
        return result


FIELD_8 = Field(251, 1)
FIELD_32 = Field(2**32 - 5, 4)
FIELD_OF_WIDTH = {field.width: field for field in (FIELD_8, FIELD_32)}
