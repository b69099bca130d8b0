import hashlib
import hmac

import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from veilmine_common.errors import TamperingError, UntrustedProviderError
from veilmine_common.protocol.envelope import Direction, JobKey, Opener, Sealer
from veilmine_common.protocol.keys import SealingKeyPair, verify_sealing_key

KEY = JobKey(bytes(range(16)), bytes(range(32)))
STREAM = (KEY, Direction.REPLY, 3, b"d" * 32)


def sealed(parts):
    sealer = Sealer(*STREAM)
    return [*map(sealer.seal, parts), sealer.close()]


def opened(batches, stream=STREAM):
    opener = Opener(*stream)
    parts = [opener.open(batch) for batch in batches]
    opener.require_complete()
    return parts[:-1]


@pytest.mark.parametrize("parts", [[], [b""], [b"one"], [b"one", b"", b"x" * 2**20]])
def test_round_trip(parts):
    assert opened(sealed(parts)) == parts


def test_format_is_the_one_in_the_docs():
    extracted = hmac.digest(KEY.job_id, KEY.secret, "sha256")
    info = b"veilmine v1 stream\0" + b"\x02" + b"\0\0\0\x03" + b"d" * 32
    cipher = AESGCM(hmac.digest(extracted, info + b"\x01", "sha256"))
    part, last = sealed([b"one"])
    assert cipher.decrypt(part.nonce, part.ciphertext, bytes(9)) == b"one"
    digest = cipher.decrypt(last.nonce, last.ciphertext, bytes(7) + b"\x01\x01")
    assert digest == hashlib.sha256(bytes(7) + b"\x03one").digest()


def test_sealing_twice_repeats_no_nonce():
    assert len({batch.nonce for batch in sealed([b"a", b"a"]) + sealed([b"a", b"a"])}) == 6


@pytest.mark.parametrize(
    "other",
    [
        (JobKey(bytes(16), KEY.secret), *STREAM[1:]),
        (JobKey(KEY.job_id, bytes(32)), *STREAM[1:]),
        (KEY, Direction.REQUEST, 3, b"d" * 32),
        (KEY, Direction.REPLY, 4, b"d" * 32),
        (KEY, Direction.REPLY, 3, b"e" * 32),
    ],
    ids=["job", "key", "direction", "round", "request"],
)
def test_a_stream_opens_only_where_it_belongs(other):
    with pytest.raises(TamperingError, match="another job"):
        opened(sealed([b"one"]), other)


def test_renumbering_does_not_hide_a_reordering():
    first, second, last = sealed([b"one", b"two"])
    first.index, second.index = 1, 0
    with pytest.raises(TamperingError, match="altered"):
        opened([second, first, last])


def test_marking_a_batch_last_does_not_hide_a_cut():
    first, _, _ = sealed([b"one", b"two"])
    first.last = True
    with pytest.raises(TamperingError, match="altered"):
        opened([first])


def test_a_batch_from_a_replay_of_the_same_job_fails_the_digest():
    with pytest.raises(TamperingError, match="digest"):
        opened(sealed([b"other"])[:1] + sealed([b"one"])[1:])


def test_a_nonce_of_no_length_is_tampering():
    batches = sealed([b"one"])
    batches[0].nonce = b""
    with pytest.raises(TamperingError):
        opened(batches)


def test_a_job_key_opens_only_with_its_id_and_sealing_key():
    signer = ed25519.Ed25519PrivateKey.generate()
    pair, other = (SealingKeyPair.of_seed(SealingKeyPair.new_seed(), signer, 100) for _ in range(2))
    trusted = verify_sealing_key(pair.announcement, signer.public_key().public_bytes_raw(), 99)
    wrapped = KEY.wrap(trusted.public_key)
    assert JobKey.unwrap(KEY.job_id, wrapped, pair.private_key) == KEY
    for attempt in (
        (bytes(16), wrapped, pair.private_key),
        (KEY.job_id, wrapped, other.private_key),
        (KEY.job_id, wrapped[:40], pair.private_key),
        (KEY.job_id, bytes(len(wrapped)), pair.private_key),
    ):
        with pytest.raises(TamperingError):
            JobKey.unwrap(*attempt)


def test_an_expired_sealing_key_is_refused():
    signer = ed25519.Ed25519PrivateKey.generate()
    announcement = SealingKeyPair.of_seed(SealingKeyPair.new_seed(), signer, 100).announcement
    with pytest.raises(UntrustedProviderError, match="expired"):
        verify_sealing_key(announcement, signer.public_key().public_bytes_raw(), 100)
