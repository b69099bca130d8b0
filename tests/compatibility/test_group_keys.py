"""A group's keys, worked out here from the protocol page alone, and fixed for later versions."""

import hashlib
import hmac
import re
from pathlib import Path

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

import veilmine.groups
from veilmine.groups.keys import Group, Roster
from veilmine.groups.secure_sum import SecureSum
from veilmine_common.protocol.fields import FIELD_32

SECRET, NAMES, PRIME = bytes(range(32)), ("north", "south", "east"), 2**32 - 5
GROUP = Group(NAMES, SECRET)
KEYS = [X25519PrivateKey.from_private_bytes(bytes([seat + 1]) * 32) for seat in range(3)]


def digest(*parts):
    return hashlib.sha256(b"".join(len(part).to_bytes(8) + part for part in parts)).digest()


def derive(key, label, context=b""):
    info = b"veilmine v1 group " + label + b"\0" + context
    return hmac.digest(hmac.digest(bytes(32), key, "sha256"), info + b"\1", "sha256")


def shared(label, context=b""):
    return derive(SECRET, label, digest(*(name.encode() for name in NAMES)) + context)


def elements(key, count):
    stream = Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor().update(bytes(8 * count))
    return [word for word in np.frombuffer(stream, "<u4").tolist() if word < PRIME][:count]


def test_the_labels_are_the_known_ones():
    sources = (
        path.read_text("utf-8") for path in Path(veilmine.groups.__file__).parent.glob("*.py")
    )
    labels = {
        each
        for text in sources
        for each in re.findall(r'(?:key\(|derived\([\w.\[\]]+, )"(\w+)"', text)
    }
    assert labels == {
        "id",
        "roster",
        "terms",
        "product",
        "period",
        "own",
        "pair",
        "sketch",
        "mask",
        "pad",
        "tag",
    }


def test_ids_entries_and_pseudonyms_follow_the_specification():
    public = KEYS[1].public_key().public_bytes_raw()
    assert GROUP.id == shared(b"id")[:16] == bytes.fromhex("46dbf8d62c96159d4e882d358710179d")
    tag = hmac.digest(shared(b"roster"), (1).to_bytes(4) + public, "sha256")
    assert GROUP.entry(1, KEYS[1]) == public + tag
    words = np.frombuffer(hmac.digest(shared(b"product"), b"tea", "sha256")[:12], "<u4")
    assert GROUP.pseudonyms(["tea"]).tolist() == [(words // 2).tolist()]


def test_a_contribution_follows_the_specification():
    entries, terms, vector = (
        [GROUP.entry(*each) for each in enumerate(KEYS)],
        [b"a", b"b", b"c"],
        [7, 0, 9],
    )
    transcript = digest(digest(GROUP.id, *entries), *terms)
    context = digest(transcript, PRIME.to_bytes(4), (3).to_bytes(8))
    weights = (elements(shared(b"tag", context + bytes([number])), 3) for number in range(4))
    tags = [sum(x * r for x, r in zip(vector, each, strict=True)) for each in weights]
    masks = [
        elements(derive(KEYS[0].exchange(other.public_key()), b"mask", context), 1024)
        for other in KEYS[1:]
    ]
    parts = [*vector, *[0] * 1017, *tags], *masks, elements(shared(b"pad", context), 1024)
    expected = np.array([sum(each) % PRIME for each in zip(*parts, strict=True)], "<u4").tobytes()
    member = SecureSum(Roster.checked(GROUP, entries, 0, KEYS[0]), terms, bytes(32))
    assert member.contribution(FIELD_32, np.array(vector, np.uint64)) == expected
