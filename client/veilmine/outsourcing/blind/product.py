"""One level's encrypted product: its request, and the checked counts from its reply."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from veilmine.outsourcing.blind.cipher import Cipher
from veilmine.outsourcing.blind.freivalds import Freivalds, weigh
from veilmine.outsourcing.blind.sides import PackedBits, Segment, Side
from veilmine_common.blind import codec
from veilmine_common.blind.parameters import FRESH_BYTES, KEY_BYTES, RESULT_BYTES
from veilmine_common.blind.scheme import Scheme
from veilmine_common.blind.shape import Diagonal, Plan
from veilmine_common.errors import VerificationError
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Ints
from veilmine_common.wire import mining_pb2 as wire


class BlindProduct:
    """Counts the baskets that hold each left itemset together with each right one."""

    def __init__(
        self, scheme: Scheme, plan: Plan, bits: PackedBits, left: Ints, right: Ints
    ) -> None:
        self._plan, self._bits, item_count = plan, bits, len(bits) - 1
        self._cipher = Cipher(scheme)
        self._right = Side(plan, plan.right_tiles, right, item_count)
        self._left = (
            self._right
            if plan.shape.is_symmetric
            else Side(plan, plan.left_tiles, left, item_count)
        )
        self._check = Freivalds(self._left.width, self._right.width)
        self._product = np.zeros((self._left.width, self._right.width), dtype=np.int64)
        self._returned = np.zeros(self._product.shape, dtype=np.bool_)

    def request(
        self, on_progress: OnProgress, engine: str = "native"
    ) -> Iterator[wire.RequestPart]:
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
        """By left and right itemset. No count is released unless the whole product is right."""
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
            np.fill_diagonal(product, sum(each.ones for each in self._right.leftovers))
        # One verdict, after the whole reply: stopping sooner would tell which forgery failed.
        if not self._check.accepts(product, plan.shape.rows):
            raise VerificationError(
                "The provider's encrypted counts are wrong, so the job was ended and nothing was "
                "written. Each new try can tell a cheating provider a little: use another one."
            )
        return product[np.ix_(self._left.column_of_itemset, self._right.column_of_itemset)]

    def _ciphertexts(self) -> Iterator[bytes]:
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
        slots = self._cipher.decrypt(record).reshape(self._plan.tile_width, -1) / 2
        slots[:, 1::2] = slots[:, 1::2].conj()
        return slots.real, slots.imag

    def _add(self, diagonal: Diagonal, slots: NDArray[np.float64], segment: int, rows: int) -> None:
        width = self._plan.tile_width
        left = diagonal.left_tile * width + (np.arange(width) - diagonal.giant) % width
        right = diagonal.right_tile * width + (np.arange(width) + diagonal.baby) % width
        of_left, of_right = self._left.leftovers[segment], self._right.leftovers[segment]
        slots = slots - of_left.self_products[left] - of_right.self_products[right]
        signed = (slots * self._left.slot_signs[left] * self._right.slot_signs[right]).sum(axis=1)
        # The sum of (2a - 1)(2b - 1) is 4ab - 2a - 2b + 1, summed over the rows.
        counts = (signed + 2 * of_left.ones[left] + 2 * of_right.ones[right] - rows) / 4
        self._product[left, right] += _rounded(counts)
        self._returned[left, right] = True


def _rounded(counts: NDArray[np.float64]) -> NDArray[np.int64]:
    """The noise that this removes says something of the key, so it is kept nowhere."""
    return np.rint(counts).astype(np.int64)
