"""The encrypted product, with real SEAL on both sides."""

from pathlib import Path

import numpy as np
import pytest
from tenseal import sealapi as seal

from tests.support.harness import InProcessJob
from veilmine import LimitError, ProtocolError, VerificationError
from veilmine.protocol.blind import product
from veilmine.protocol.blind.operands import packed_bits
from veilmine.protocol.blind.product import BlindProduct, Cipher, Freivalds, weigh
from veilmine_common.ckks import codec, parameters
from veilmine_common.ckks.parameters import (
    DATA_BITS,
    DEGREE,
    FRESH_BYTES,
    KEY_BYTES,
    KEY_SWITCHING_BITS,
    RESULT_BYTES,
    SCALE,
    SEGMENT_ROWS,
    SLOTS,
    TILE_WIDTHS,
    Plan,
    Shape,
    bucket,
    plan_for,
)
from veilmine_common.ckks.scheme import Scheme
from veilmine_common.progress import ignore_progress
from veilmine_common.ragged import Ragged
from veilmine_common.wire import mining_pb2 as wire

# Slot j holds a polynomial's value at the primitive root to this power.
POWERS = np.array([pow(3, slot, 2 * DEGREE) for slot in range(SLOTS)])
# The variance of SEAL's errors, which are the difference of two sums of 21 bits.
ERROR_VARIANCE = 10.5
# The mean squares of a rotation's noise in a slot, as docs/blind.md derives them.
FRESH_NOISE = DEGREE * (ERROR_VARIANCE + 2 / 12)
ROUNDING_NOISE = DEGREE / 12 * DEGREE * 2 / 3
KEY_NOISE = (
    2.0 ** (DATA_BITS - KEY_SWITCHING_BITS) / abs(1 - np.exp(1j * np.pi * POWERS / DEGREE))
) ** 2 * (DEGREE * ERROR_VARIANCE)
LANES = SLOTS // max(TILE_WIDTHS)
BLOCKS = SEGMENT_ROWS // (2 * LANES)


class Round:
    def __init__(self, rows, left, right=None, density=0.4, tiling=None):
        bits = np.random.default_rng(rows).random((rows, left + (right or 0))) < density
        padded = Shape.padded(rows, left, right)
        self.plan = Plan(padded, *tiling) if tiling else plan_for(padded)
        lefts = np.arange(left)
        rights = lefts if right is None else left + np.arange(right)
        self.expected = bits[:, lefts].T.astype(float) @ bits[:, rights]
        self.job = InProcessJob()
        packed = packed_bits(Ragged.from_pairs(*np.nonzero(bits), padded.rows), bits.shape[1])
        self.product = BlindProduct(
            self.job.scheme, self.plan, packed, lefts[:, None], rights[:, None]
        )
        self.request = list(self.product.request(ignore_progress))

    def reply(self):
        return list(self.job.run_round(self.request))

    def reply_with(self, record_number, slot, amount):
        """What a provider can do without the key: add a number to one slot."""
        scheme = self.job.scheme
        records = codec.RecordReader(part.ciphertexts for part in self.reply())
        kept = records.take(record_number + 1, RESULT_BYTES)
        offset, result = seal.Plaintext(), scheme.result_from_bytes(kept.pop())
        scheme.encoder.encode([amount * (at == slot) for at in range(SLOTS)], SCALE**2, offset)
        scheme.evaluator.add_plain_inplace(result, offset)
        before = b"".join(kept) + scheme.result_to_bytes(result)
        rest = b"".join(part.ciphertexts for part in self.reply())[len(before) :]
        return [wire.ReplyPart(ciphertexts=before + rest)]


def test_buckets():
    assert sorted({bucket(size, 16) for size in range(129)}) == [16, 24, 32, 48, 64, 96, 128]
    assert [bucket(size, 16) for size in (16, 17, 24, 25, 96, 97)] == [16, 24, 24, 32, 96, 128]


@pytest.mark.parametrize("tiling", [(16, 1), (16, 3), (32, 5), (64, 8)])
@pytest.mark.parametrize(("left", "right"), [(70, None), (37, 18)])
def test_every_tiling_is_exact(left, right, tiling):
    counted = Round(1100, left, right, tiling=tiling)
    assert np.array_equal(counted.product.counts(counted.reply()), counted.expected)


@pytest.mark.parametrize(("left", "right"), [(70, None), (70, 40)])
def test_many_panels_and_segments_are_exact_and_within_the_estimate(monkeypatch, left, right):
    monkeypatch.setattr(parameters, "SEGMENT_ROWS", 1024)
    monkeypatch.setattr(parameters, "_RIGHT_PANEL_COLUMNS", 32)
    monkeypatch.setattr(parameters, "_SUMS_PER_PANEL", 64)
    counted = Round(1100, left, right, tiling=(16, 4))
    reply = counted.reply()
    assert (
        min(
            map(
                len,
                (counted.plan.segments(), counted.plan.left_panels(), counted.plan.right_panels()),
            )
        )
        > 1
    )
    assert np.array_equal(counted.product.counts(reply), counted.expected)
    traffic = sum(part.ByteSize() for part in counted.request + reply)
    assert traffic <= counted.plan.traffic <= 1.1 * traffic


def test_the_modulus_has_at_most_106_bits():
    scheme = Scheme()
    assert scheme.context.key_context_data().total_coeff_modulus_bit_count() <= 106


def test_the_docs_name_the_bundled_seal():
    header = seal.Serialization.SEALHeader()
    page = (Path(__file__).parents[3] / "docs" / "blind.md").read_text("utf-8")
    assert f"Microsoft SEAL {header.version_major}.{header.version_minor}" in page


def test_a_rotations_noise_is_as_derived_in_the_worst_slot_and_the_others():
    element, noise = pow(3, LANES, 2 * DEGREE), []
    scheme = Scheme()
    for _ in range(150):
        cipher, rotated = Cipher(scheme), seal.Ciphertext()
        _, keys = scheme.keys_from_bytes(list(cipher.evaluation_keys([element])), [element])
        zeros = scheme.fresh_from_bytes(cipher.encrypt(np.zeros(SLOTS, dtype=np.complex64)))
        scheme.evaluator.apply_galois(zeros, element, keys, rotated)
        noise.append(cipher.decrypt(scheme.result_to_bytes(rotated)) * SCALE**2)
    ratio = (np.abs(noise) ** 2).mean(axis=0) / (FRESH_NOISE + ROUNDING_NOISE + KEY_NOISE)
    assert KEY_NOISE.argmax() == 0
    # Over 150 keys, one slot's ratio has a deviation of 0.08.
    assert 0.6 < ratio[0] < 1.55
    assert ratio.mean() == pytest.approx(1, abs=0.02)


def test_the_count_in_the_worst_slot_rounds_wrongly_less_than_once_in_a_trillion():
    """Chernoff's bound, over the keys too: in a slot, a key's square is exponential."""
    by_key = np.append(np.full(LANES, ROUNDING_NOISE / 4), KEY_NOISE[:LANES] / 2)
    by_key, fixed = (BLOCKS * part / SCALE**2 for part in (by_key, LANES * FRESH_NOISE / 4))
    rates = np.arange(1, np.sqrt(2 / by_key.max()))
    logs = rates**2 * fixed / 2 - np.log1p(-np.outer(rates**2 / 2, by_key)).sum(axis=1) - rates / 2
    assert 2 * np.exp(logs.min()) < 1e-12


@pytest.mark.parametrize(
    ("right", "density"), [(None, 0), (64, 1)], ids=["pairs in no basket", "in every basket"]
)
def test_a_full_segment_at_the_widest_tile_stays_inside_the_bounds(monkeypatch, right, density):
    errors, coefficients, rounded, decrypt = [], [], product._rounded, Cipher.decrypt

    def noting_errors(counts):
        errors.append(counts - np.rint(counts))
        return rounded(counts)

    def noting_coefficients(cipher, record):
        values = np.zeros(2 * DEGREE, dtype=complex)
        values[POWERS] = slots = decrypt(cipher, record)
        coefficients.append(np.fft.fft(values)[:DEGREE].real / SLOTS)
        return slots

    monkeypatch.setattr(product, "_rounded", noting_errors)
    monkeypatch.setattr(Cipher, "decrypt", noting_coefficients)
    counted = Round(SEGMENT_ROWS, 64, right, density, tiling=(64, 6))
    assert np.array_equal(counted.product.counts(counted.reply()), counted.expected)
    # Diagonals with one side unrotated bring it under the bound of 0.053.
    assert 0.04 < np.std(errors) < 0.056
    room = 2 ** (DATA_BITS - 1) / SCALE**2
    assert 20 < np.std(coefficients, axis=1).max() < 48 < room / 8


@pytest.mark.parametrize("right", [None, 2])
@pytest.mark.parametrize("seed", range(8))
def test_one_count_off_by_one_is_caught_even_in_the_padding(right, seed):
    chance = np.random.default_rng(seed)
    counted = Round(50, 3, right)
    # A slot holds twice the sum, and a count is a quarter of that.
    reply = counted.reply_with(chance.integers(4), chance.integers(SLOTS), 8 * 1j**seed)
    with pytest.raises(VerificationError):
        counted.product.counts(reply)


def test_a_value_that_rounds_to_the_count_is_right_and_any_other_fails_without_a_figure():
    counted = Round(50, 3)
    assert np.array_equal(counted.product.counts(counted.reply_with(0, 0, 3j)), counted.expected)
    counted = Round(50, 3)
    with pytest.raises(VerificationError) as caught:
        counted.product.counts(counted.reply_with(0, 0, 5 + 0j))
    assert not any(map(str.isdigit, str(caught.value)))


def test_the_verdict_waits_for_the_whole_reply():
    counted = Round(50, 3)
    (part,) = counted.reply_with(0, 0, 8 + 0j)
    records = iter(codec.RecordReader([part.ciphertexts]).take(4, RESULT_BYTES))
    with pytest.raises(VerificationError):
        counted.product.counts(wire.ReplyPart(ciphertexts=record) for record in records)
    assert next(records, None) is None


def test_an_earlier_reply_for_the_same_baskets_is_caught():
    with pytest.raises(VerificationError):
        Round(50, 3).product.counts(Round(50, 3).reply())


def test_freivalds_catches_each_single_cell():
    left, right = np.random.default_rng(1).random((2, 9, 40)) < 0.5
    product = left.astype(int) @ right.T.astype(int)
    check = Freivalds(9, 9)
    check.add_rows(weigh(check.left_weights, left), weigh(check.right_weights, right))
    assert check.accepts(product, 40)
    for cell in np.eye(81, dtype=int).reshape(81, 9, 9):
        assert not any(check.accepts(product + by * cell, 40) for by in (1, -1, 2**31 - 1))


def overwrite(part, size):
    part.ciphertexts = b"\xff" * size + part.ciphertexts[size:]


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (lambda request: overwrite(request[1], KEY_BYTES), "out of range"),
        (lambda request: overwrite(request[-1], FRESH_BYTES), "out of range"),
        (lambda request: request.pop(), "fewer"),
        (lambda request: request.append(request[-1]), "more"),
        (lambda request: setattr(request[0].blind_task, "parameter_set", 1), "on the client"),
        (lambda request: setattr(request[0].blind_task, "parameter_set", 3), "on the provider"),
        (lambda request: setattr(request[0].blind_task, "rows", 1000), "padded"),
        (lambda request: setattr(request[0].blind_task, "right_columns", 24), "padded"),
        (lambda request: setattr(request[0].blind_task, "tile_width", 0), "tiling"),
        (lambda request: setattr(request[0].blind_task, "baby_steps", 999), "tiling"),
    ],
)
def test_the_provider_checks_before_it_computes(damage, fault):
    counted = Round(50, 3)
    damage(counted.request)
    with pytest.raises(ProtocolError, match=fault):
        counted.reply()


def test_a_huge_shape_is_refused():
    with pytest.raises(LimitError):
        codec.decode_plan(codec.encode_plan(Plan(Shape.padded(10, 2**20), 16, 4)))


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (lambda reply: overwrite(reply[0], RESULT_BYTES), "out of range"),
        (lambda reply: reply.pop(), "fewer"),
        (lambda reply: reply.append(reply[0]), "more"),
    ],
)
def test_the_client_checks_before_it_decrypts(damage, fault):
    counted = Round(50, 3)
    reply = counted.reply()
    damage(reply)
    with pytest.raises(ProtocolError, match=fault):
        counted.product.counts(reply)
