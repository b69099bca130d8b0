"""Steps 3 and 6 with `blind`: one level's encrypted request, and the check of its reply."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from tenseal import sealapi as seal

from veilmine.protocol.blind.operands import Operand, PackedBits, Segment, Slots
from veilmine.randomness import secret_words
from veilmine_common.ckks import codec
from veilmine_common.ckks.parameters import (
    FRESH_BYTES,
    KEY_BYTES,
    RESULT_BYTES,
    SCALE,
    Diagonal,
    Plan,
)
from veilmine_common.ckks.scheme import Scheme
from veilmine_common.errors import VerificationError
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Ints, Mask
from veilmine_common.wire import mining_pb2 as wire

# Larger than any count, and small enough for a product of two residues to fit in 64 bits.
_PRIME = 2**31 - 1
_TRIALS = 3
_CELLS_AT_ONCE = 2**20


class Cipher:
    """One level's secret key. It never leaves this object, and the next level gets a new one."""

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


class Freivalds:
    """Freivalds' check of a whole product C = transpose(A) x B, without computing it.

    For secret random r and s, transpose(r) C s must equal (A r) . (B s) modulo a prime. A wrong C
    passes one trial with a chance of at most 2 / (prime - 1), and one wrong cell never does.
    """

    def __init__(self, left_columns: int, right_columns: int) -> None:
        self.left_weights, self.right_weights = map(_secret_weights, (left_columns, right_columns))
        self._expected = np.zeros(_TRIALS, dtype=np.int64)

    def add_rows(self, weighed_left: Ints, weighed_right: Ints) -> None:
        """Take in some rows of A r and of B s."""
        self._expected = (
            self._expected + _dot(weighed_left % _PRIME, weighed_right % _PRIME)
        ) % _PRIME

    def accepts(self, product: Ints, rows: int) -> bool:
        # A multiple of the prime would go unseen, but no count is that large.
        if product.min() < 0 or product.max() > rows:
            return False
        step = max(1, _CELLS_AT_ONCE // product.shape[1])
        by_row = [
            _dot(product[None, start : start + step], self.right_weights[:, None])
            for start in range(0, len(product), step)
        ]
        found = _dot(np.concatenate(by_row, axis=1), self.left_weights)
        return bool(np.array_equal(found, self._expected))


class BlindProduct:
    """One round, which counts the baskets that hold each left itemset with each right one."""

    def __init__(
        self, scheme: Scheme, plan: Plan, bits: PackedBits, left: Ints, right: Ints
    ) -> None:
        self._plan, self._bits, item_count = plan, bits, len(bits) - 1
        self._cipher = Cipher(scheme)
        self._right = Operand(plan, plan.right_tiles, right, item_count)
        self._left = (
            self._right
            if plan.shape.is_symmetric
            else Operand(plan, plan.left_tiles, left, item_count)
        )
        self._check = Freivalds(self._left.width, self._right.width)
        self._product = np.zeros((self._left.width, self._right.width), dtype=np.int64)
        self._returned = np.zeros(self._product.shape, dtype=np.bool_)

    def request(
        self, on_progress: OnProgress, engine: str = "native"
    ) -> Iterator[wire.RequestPart]:
        """Step 3: the plan, the evaluation keys, and both operands under encryption."""
        plan = self._plan
        yield wire.RequestPart(blind_task=codec.encode_plan(plan, engine))
        for part in codec.in_parts(self._cipher.evaluation_keys(plan.galois_elements()), KEY_BYTES):
            yield wire.RequestPart(ciphertexts=part)
        sent = 0
        for part in codec.in_parts(self._ciphertexts(), FRESH_BYTES):
            on_progress(Stage.ENCRYPTING, sent, plan.fresh_ciphertexts)
            sent += len(part) // FRESH_BYTES
            yield wire.RequestPart(ciphertexts=part)

    def counts(self, reply: Iterable[wire.ReplyPart]) -> Ints:
        """Step 6: the counts by left and right itemset, but only if the whole product is right."""
        plan = self._plan
        records = codec.RecordReader(part.ciphertexts for part in reply)
        for number, segment in enumerate(plan.segments()):
            for left in plan.left_panels():
                for right in plan.right_panels():
                    diagonals = list(plan.diagonals(left, right))
                    for first in range(0, len(diagonals), 2):
                        (record,) = records.take(1, RESULT_BYTES)
                        halves = self._halves(record)
                        for diagonal, slots in zip(
                            diagonals[first : first + 2], halves, strict=False
                        ):
                            self._add(diagonal, slots, number, len(segment))
        records.require_end()

        product = self._product
        if plan.shape.is_symmetric:
            product = np.where(self._returned, product, product.T)
            np.fill_diagonal(product, sum(each.ones for each in self._right.corrections))
        # One verdict, after the whole reply: stopping sooner would tell which forgery failed.
        if not self._check.accepts(product, plan.shape.rows):
            raise VerificationError(
                "The provider's encrypted counts are wrong, so the job was ended and nothing was "
                "written. Each new try can tell a cheating provider a little: use another one."
            )
        return product[np.ix_(self._left.column_of_itemset, self._right.column_of_itemset)]

    def _ciphertexts(self) -> Iterator[bytes]:
        """Both operands' ciphertexts in the wire's order. The check takes in the same bits."""
        plan, check = self._plan, self._check
        for rows in plan.segments():
            segment = Segment(self._bits, rows)
            weighed: list[Ints] = []
            for side, panels, weights in (
                (self._right, plan.right_panels(), check.right_weights),
                (self._left, plan.left_panels(), check.left_weights),
            ):
                is_sent = not (weighed and plan.shape.is_symmetric)
                if is_sent:
                    side.begin_segment()
                total = np.zeros((len(weights), len(rows)), dtype=np.int64)
                for columns in map(side.columns_of, panels):
                    bits = side.bits(segment, columns)
                    total += weigh(weights[:, columns], bits)
                    if is_sent:
                        slots = side.slots(segment, columns, bits)
                        # A slot times a conjugate has both rows' products in its real part.
                        slots = slots if side is self._left else slots.conj()
                        yield from map(self._cipher.encrypt, slots.reshape(-1, slots.shape[-1]))
                weighed.append(total)
            check.add_rows(*weighed)

    def _halves(self, record: bytes) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The two diagonals that a result holds, as its real and its imaginary part."""
        slots = self._cipher.decrypt(record).reshape(self._plan.tile_width, -1) / 2
        slots[:, 1::2] = slots[:, 1::2].conj()
        return slots.real, slots.imag

    def _add(self, diagonal: Diagonal, slots: NDArray[np.float64], segment: int, rows: int) -> None:
        """Turn one segment's diagonal into counts, and add them to the product."""
        width = self._plan.tile_width
        left = diagonal.left_tile * width + (np.arange(width) - diagonal.giant) % width
        right = diagonal.right_tile * width + (np.arange(width) + diagonal.baby) % width
        of_left, of_right = self._left.corrections[segment], self._right.corrections[segment]
        slots = slots - of_left.self_products[left] - of_right.self_products[right]
        signed = (slots * self._left.slot_signs[left] * self._right.slot_signs[right]).sum(axis=1)
        # The sum of (2a - 1)(2b - 1) is 4ab - 2a - 2b + 1, summed over the rows.
        counts = (signed + 2 * of_left.ones[left] + 2 * of_right.ones[right] - rows) / 4
        self._product[left, right] += _rounded(counts)
        self._returned[left, right] = True


def weigh(weights: Ints, bits: Mask) -> NDArray[np.int64]:
    """Each row's sum of the weights of its set columns. `bits` has one array per column.

    It takes the same time whatever the bits are, since the provider can time the messages.
    """
    weighed = np.zeros((_TRIALS, bits.shape[1]), dtype=np.int64)
    for column, column_bits in enumerate(bits):
        weighed += weights[:, column, None] * column_bits
    return weighed


def _secret_weights(columns: int) -> NDArray[np.int64]:
    words = secret_words(_TRIALS * columns) % np.uint64(_PRIME - 1) + np.uint64(1)
    return words.astype(np.int64).reshape(_TRIALS, columns)


def _dot(first: Ints, second: Ints) -> NDArray[np.int64]:
    return np.asarray((first.astype(np.int64) * second % _PRIME).sum(axis=-1) % _PRIME)


def _rounded(counts: NDArray[np.float64]) -> NDArray[np.int64]:
    """Whole counts. The noise that this removes says something of the key, so it is not kept."""
    return np.rint(counts).astype(np.int64)
