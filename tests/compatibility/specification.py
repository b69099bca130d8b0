"""Hiding's keyed functions as docs/protocol.md gives them. It shares no code with the product."""

import hashlib
import struct
from collections import Counter

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

OWNER_KEY = bytes(range(32))


def derive(*labels):
    key = OWNER_KEY
    for label in labels:
        key = hashlib.blake2b(label.encode(), key=key, digest_size=32).digest()
    return key


def word(key, text):
    digest = hashlib.blake2b(text.encode(), key=key, digest_size=8, person=b"word").digest()
    return int.from_bytes(digest, "little")


def prf(key, left, right=0):
    block_key = hashlib.blake2b(key=key, digest_size=32, person=b"block").digest()
    encryptor = Cipher(algorithms.AES(block_key), modes.ECB()).encryptor()
    return int.from_bytes(encryptor.update(struct.pack("<QQ", left, right))[:8], "little")


def share(key, left, right=0):
    return (prf(key, left, right) >> 11) / 2**53


def total(words):
    return sum(words) % 2**64


def item(name):
    return word(derive("items"), name.casefold())


def itemset(names):
    return total(map(item, names))


def fingerprint(names, store):
    if store is None:
        return itemset(names)
    column = derive("column store")
    return total(item(name) + prf(column, item(name), word(column, store)) for name in names)


def numbered(words):
    """Each word, with how many equal ones come before it."""
    seen = Counter()
    for each in words:
        yield each, seen[each]
        seen[each] += 1


def in_order_of(key, baskets):
    places = [prf(key, *each) for each in numbered(fingerprint(*basket) for basket in baskets)]
    return [basket for _, basket in sorted(zip(places, baskets, strict=True))]


def digest(key, baskets):
    return total(prf(key, fingerprint(*basket)) for basket in baskets)


def shuffled(baskets):
    label = f"shuffle {digest(derive('order', 'digest'), baskets)}"
    return in_order_of(derive("order", label), baskets)


def record(baskets):
    """The fields of a first release that do not depend on its edits."""
    key, has_store = derive("baskets"), baskets[0][1] is not None
    baskets = in_order_of(key, baskets)
    kinds = [prf(key, fingerprint(*basket)) for basket in baskets]
    return {
        "baskets": [prf(derive(f"ids {total(kinds)}"), *each) for each in numbered(kinds)],
        "kinds": kinds,
        "contents": [prf(key, itemset(names)) for names, _ in baskets if has_store],
        "columns": [word(derive("columns"), "store")] * has_store,
        "key_mark": [word(OWNER_KEY, "mark")],
    }


def record_of_version_1(baskets):
    fingerprints = numbered(fingerprint(*basket) for basket in baskets)
    ids = sorted(prf(derive("baskets"), *each) for each in fingerprints)
    same = record(baskets)
    return {
        "baskets": ids,
        "sample": ids[:256],
        "sketch": sorted({prf(derive("sketch"), itemset(names)) for names, _ in baskets})[:4096],
        "columns": same["columns"],
        "key_mark": same["key_mark"],
    }
