"""Multiplying one piece of a blind product under encryption, as docs/blind.md describes.

`main` is a process of the `ProcessPool`. Spark's executors call `multiply` themselves.
"""

from functools import cache

from tenseal import sealapi as seal

from veilmine_common.ckks.parameters import CONJUGATION, SLOTS
from veilmine_common.ckks.scheme import Scheme, SealObject
from veilmine_common.errors import VeilmineError, malformed
from veilmine_provider.child import serving_the_parent
from veilmine_provider.engines.blind_pool import ProductPiece


def multiply(scheme: Scheme, piece: ProductPiece) -> list[bytes]:
    """Return the piece's diagonals, summed over its blocks, two to a ciphertext."""
    try:
        return _Multiplier(scheme, piece).results()
    except (RuntimeError, ValueError):
        # SEAL refuses to make a ciphertext that would open without a key.
        raise malformed("the ciphertexts cancel out") from None


def main() -> None:
    with serving_the_parent() as parent:
        scheme = Scheme()
        while True:
            try:
                parent.send(multiply(scheme, parent.receive()))
            except VeilmineError as error:
                parent.send(error)


class _Multiplier:
    """A multiplier holds the keys and the loaded ciphertexts while one piece is multiplied."""

    def __init__(self, scheme: Scheme, piece: ProductPiece) -> None:
        self._scheme, self._piece, self._evaluator = scheme, piece, scheme.evaluator
        # In a symmetric product, both sides hold the same records.
        self._load = cache(scheme.fresh_from_bytes)
        elements = piece.plan.galois_elements()
        self._relin_keys, self._galois_keys = scheme.keys_from_bytes(piece.keys, elements)
        # X**(N/2) is i and -i in alternate slots. At scale 1, multiplying by it is exact.
        self._quarter_turn = seal.Plaintext()
        scheme.encoder.encode([1j, -1j] * (SLOTS // 2), 1.0, self._quarter_turn)

    def results(self) -> list[bytes]:
        sums = self._sums()
        for total in sums:
            self._evaluator.relinearize_inplace(total, self._relin_keys)
        # An odd one out is paired with itself.
        pairs = zip(sums[::2], [*sums[1::2], sums[-1]], strict=False)
        return [self._scheme.result_to_bytes(self._real_parts(*pair)) for pair in pairs]

    def _sums(self) -> list[SealObject]:
        """Return the encrypted sum of products for each diagonal."""
        piece, plan, evaluator = self._piece, self._piece.plan, self._evaluator
        diagonals = list(plan.diagonals(piece.left_tiles, piece.right_tiles))
        giants = {giant: plan.left_element(giant) for giant in plan.giants}
        babies = {baby: plan.right_element(baby) for baby in range(plan.baby_steps)}
        sums = [seal.Ciphertext() for _ in diagonals]
        product, factor = seal.Ciphertext(), seal.Ciphertext()
        for block in range(0, len(piece.left), 2):
            self._load.cache_clear()
            a0, a1 = (
                self._rotations(piece.left_tiles, row, giants)
                for row in piece.left[block : block + 2]
            )
            b0, b1 = (
                self._rotations(piece.right_tiles, row, babies)
                for row in piece.right[block : block + 2]
            )
            for total, (left_tile, right_tile, giant, baby) in zip(sums, diagonals, strict=True):
                left, right = (left_tile, giant), (right_tile, baby)
                # Winograd: one multiplication gives a0 b0 + a1 b1, plus a0 a1 + b0 b1, which
                # depend on one side each and which the client subtracts.
                term = product if block else total
                evaluator.add(a0[left], b1[right], term)
                evaluator.add(a1[left], b0[right], factor)
                evaluator.multiply_inplace(term, factor)
                if block:
                    evaluator.add_inplace(total, product)
        return sums

    def _rotations(
        self, tiles: range, records: list[bytes], element_of_step: dict[int, int]
    ) -> dict[tuple[int, int], SealObject]:
        """Return each tile's ciphertext under each rotation, by tile and step."""
        rotations = {}
        for tile, record in zip(tiles, records, strict=True):
            fresh = self._load(record)
            for step, element in element_of_step.items():
                rotations[tile, step] = fresh if element == 1 else self._mapped(fresh, element)
        return rotations

    def _mapped(self, ciphertext: SealObject, element: int) -> SealObject:
        mapped = seal.Ciphertext()
        self._evaluator.apply_galois(ciphertext, element, self._galois_keys, mapped)
        return mapped

    def _real_parts(self, x: SealObject, y: SealObject) -> SealObject:
        """Pack the real parts of two ciphertexts into one, as only those hold counts.

        (x + iy) + conj(x - iy) is 2 Re x + 2i Re y.
        """
        turned, plus, minus = seal.Ciphertext(), seal.Ciphertext(), seal.Ciphertext()
        self._evaluator.multiply_plain(y, self._quarter_turn, turned)
        self._evaluator.add(x, turned, plus)
        self._evaluator.sub(x, turned, minus)
        self._evaluator.add_inplace(plus, self._mapped(minus, CONJUGATION))
        return plus
