"""Mines and hides under fixed keys, and prints every keyed derivation that this takes.

It listens at the cryptographic libraries, so it knows no module of Veilmine. It runs beside
few.csv and orders.csv. With an argument, it also does what the released code could not; that
argument is the folder in which the released code ran.
"""

import hashlib
import json
import shutil
import struct
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from cryptography.hazmat.primitives import ciphers, hpke
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.kdf import hkdf

OWNER_KEY = bytes(range(32))
# A key's path is the labels that lead to it from the owner's key.
path_of_key = {OWNER_KEY: "owner"}
runs = {}
exchange = {"stream keys": {}, "wrapped with": [], "signed under": []}


class Spy:
    """Stands in for an object, and tells `heard` the arguments and result of one method."""

    def __init__(self, target, method, heard):
        self._target, self._method, self._heard = target, method, heard

    def __getattr__(self, name):
        if name != self._method:
            return getattr(self._target, name)

        def call(*arguments, **options):
            result = getattr(self._target, name)(*arguments, **options)
            self._heard(result, *arguments, **options)
            return result

        return call


def blake2b(content=b"", *, real=hashlib.blake2b, **options):
    state = real(content, **options)
    if key := options.get("key"):
        path, person = path_of_key.get(key, "unknown"), options.get("person", b"").decode()
        if person:
            run["uses"][path].add(person)
            path_of_key[state.digest()] = path
        else:
            path = path_of_key[state.digest()] = f"{path}/{content.decode()}"
            run["keys"][path] = state.hexdigest()
    return state


def cipher(algorithm, mode, real=ciphers.Cipher):
    def heard(_, blocks):
        path = path_of_key.get(algorithm.key, "unknown")
        run["blocks"][path].update(struct.iter_unpack("<QQ", bytes(blocks)))

    made = real(algorithm, mode)
    return SimpleNamespace(encryptor=lambda: Spy(made.encryptor(), "update", heard))


def derivation(algorithm, length, salt, info, real=hkdf.HKDF):
    def heard(key, _):
        exchange["stream keys"][info.hex()] = key.hex()

    return Spy(real(algorithm, length, salt, info), "derive", heard)


def suite(*parts, real=hpke.Suite):
    def heard(_, secret, recipient, info):
        exchange["wrapped with"].append(info.hex())

    return Spy(real(*parts), "encrypt", heard)


def verifier(key, real=ed25519.Ed25519PublicKey.from_public_bytes):
    def heard(_, signature, message):
        exchange["signed under"].append(message[: message.index(0) + 1].hex())

    return Spy(real(key), "verify", heard)


def hide(name, sales, secret, **options):
    global run
    run = runs[name] = {"keys": {}, "uses": defaultdict(set), "blocks": defaultdict(set)}
    Path(name).mkdir(exist_ok=True)
    Path(name, "owner-key.json").write_text(json.dumps({"version": 1, "key": OWNER_KEY.hex()}))
    veilmine.hide(sales, [secret], f"{name}.csv", private_folder=name, **options)


hashlib.blake2b, ciphers.Cipher, hkdf.HKDF, hpke.Suite = blake2b, cipher, derivation, suite
ed25519.Ed25519PublicKey.from_public_bytes = verifier

import veilmine  # noqa: E402

# This fixes the job's id and key. Equal baskets of one item give the same request in any disguise.
with mock.patch("secrets.token_bytes", lambda size=32: bytes(range(size))):
    veilmine.mine([["tea"]] * 3, min_count=2, min_confidence="50%")
hide("example", "few.csv", "bread, milk", min_count=2, method="fsr")
hide("kept", "few.csv", "bread, milk", min_count=2, method="fsr", keep="Store")
hide("minfia", "orders.csv", "Tea, Milk", min_count=60, method="minfia")
hide("best", "orders.csv", "Tea => Milk", min_count=20, min_confidence="60%", method="best")
if sys.argv[1:]:
    hide("split", "orders.csv", "Tea, Milk", method="split")
    hide("remove", "orders.csv", "Tea, Milk", method="remove")
    for name in ("example", "kept"):
        shutil.copytree(Path(sys.argv[1], name), f"after-{name}")
        # The refusal of other columns is what reads the oldest fields of a record.
        with suppress(veilmine.InputError):
            keep = ["Store"] * (name == "example")
            hide(f"after-{name}", "few.csv", "bread, milk", min_count=2, keep=keep)
print(json.dumps({"exchange": exchange, "runs": runs}, default=sorted))
