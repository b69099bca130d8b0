"""Every key label and keyed function gives fixed values, as the protocol page specifies them.

The labels are those that real runs pass to the cryptographic libraries, so one that is added or
renamed where it is used fails here. A changed value voids users' records or splits the two parties.
"""

import hashlib
import json
import re
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from tests.compatibility import shop
from tests.compatibility import specification as spec
from tests.compatibility.versions import PROGRAMS, ROOT, TODAY

pytestmark = pytest.mark.xdist_group("released")

VECTORS = json.loads(Path(__file__).with_name("key_vectors.json").read_text())
EXAMPLE = [["tea", "milk"], ["jam"], ["tea", "milk"], ["bread", "jam", "tea"], ["tea", "milk"]]
SOLD = shop.baskets(300)
# Each key, and whether it hashes texts (`word`) or is an AES key (`block`). N is any number.
USES = {
    "owner": {"word"},
    "owner/baskets": {"block"},
    "owner/column store": {"word", "block"},
    "owner/columns": {"word"},
    "owner/depths": {"block"},
    "owner/digest": {"block"},
    "owner/ids N": {"block"},
    "owner/items": {"word"},
    "owner/link draws": {"block"},
    "owner/order": set(),
    "owner/order/digest": {"block"},
    "owner/order/shuffle N": {"block"},
    "owner/pads": {"block"},
    "owner/sketch": {"block"},
    "owner/turns": {"block"},
}


def recorded(version, folder, *arguments):
    shop.write_orders(folder / "few.csv", EXAMPLE)
    shop.write_orders(folder / "orders.csv", SOLD)
    heard = json.loads(version.python(PROGRAMS / "record_keys.py", *arguments, cwd=folder))
    return SimpleNamespace(folder=folder, **heard)


@pytest.fixture(scope="module")
def then(released, tmp_path_factory):
    return recorded(released, tmp_path_factory.mktemp("then"))


@pytest.fixture(scope="module")
def now(then, tmp_path_factory):
    return recorded(TODAY, tmp_path_factory.mktemp("now"), then.folder)


def unnumbered(path):
    return re.sub(r"\d+$", "N", path)


def keys_of(recording):
    """Every key but those whose label has a digest of edited sales, which a method may alter."""
    return {
        path: key
        for name, run in recording.runs.items()
        for path, key in run["keys"].items()
        if name in ("example", "kept") or path == unnumbered(path)
    }


def record_of(recording, name):
    (path,) = recording.folder.glob(f"{name}/releases/*.npz")
    with np.load(path) as arrays:
        record = {field: arrays[field].tolist() for field in arrays}
    shared = hashlib.sha256((recording.folder / f"{name}.csv").read_bytes()).hexdigest()
    assert path.name == f"{shared}-{spec.total(record['baskets']):016x}.npz"
    return record


def blocks_of(recording, name, label):
    return set(map(tuple, recording.runs[name]["blocks"][f"owner/{label}"]))


def test_the_exchange_has_the_released_labels_and_keys(then, now):
    assert now.exchange == then.exchange == VECTORS["exchange"]


def test_the_vectors_of_the_exchange_follow_from_the_specification():
    job_id, job_key, vectors = bytes(range(16)), bytes(range(32)), VECTORS["exchange"]
    assert vectors["wrapped with"] == [(b"veilmine v1 job key\0" + job_id).hex()]
    assert vectors["signed under"] == [b"veilmine v1 sealing key\0".hex()]
    request, reply = map(bytes.fromhex, vectors["stream keys"])
    assert request == b"veilmine v1 stream\0\1\0\0\0\0"
    assert reply[:-32] == b"veilmine v1 stream\0\2\0\0\0\0"
    for info in (request, reply):
        key = HKDF(hashes.SHA256(), 32, job_id, info).derive(job_key)
        assert vectors["stream keys"][info.hex()] == key.hex()


def test_hiding_uses_these_labels_and_no_others(now):
    uses = defaultdict(set)
    for run in now.runs.values():
        for path in [*run["keys"], *run["uses"], *run["blocks"]]:
            uses[unnumbered(path)].update(run["uses"].get(path, ()))
    assert uses == USES


def test_no_other_keyed_primitive_is_imported():
    """The recording listens at these alone, so a label for another would go unheard.

    Groups have their own vectors, in test_group_keys.py.
    """
    primitives = r"\b(?:hmac|cmac|kmac|poly1305|blake2[bs]|blake3|pbkdf2\w*|scrypt|kdf\.\w+)\b"
    paths = (path for package in TODAY.packages for path in package.rglob("*.py"))
    sources = (path.read_text("utf-8") for path in paths if path.parent.name != "groups")
    found = {name for source in sources for name in re.findall(primitives, source)}
    assert found == {"blake2b", "kdf.hkdf"}


def test_each_label_gives_its_fixed_key(then, now):
    assert keys_of(then) == VECTORS["released keys"]
    assert keys_of(now) == VECTORS["released keys"] | VECTORS["later keys"]
    for path, key in keys_of(now).items():
        assert spec.derive(*path.split("/")[1:]).hex() == key


@pytest.mark.parametrize("name", ["example", "kept"])
def test_records_hold_the_fixed_words(then, now, name):
    baskets = shop.as_shared(EXAMPLE, keeps_store=name == "kept")
    for version, recording, expected in (
        (1, then, spec.record_of_version_1(baskets)),
        (2, now, spec.record(baskets)),
    ):
        record, fixed = record_of(recording, name), VECTORS[f"{name}, version {version}"]
        assert {field: record[field] for field in expected} == expected
        assert {field: [f"{word:016x}" for word in expected[field]] for field in expected} == fixed


@pytest.mark.parametrize("name", ["example", "kept", "minfia", "best"])
def test_shared_files_are_shuffled_as_specified(then, now, name):
    for recording in (then, now):
        shared = shop.read_shared(recording.folder / f"{name}.csv")
        assert shared == spec.shuffled(shared)


@pytest.mark.parametrize("name", ["minfia", "split"])
def test_a_records_edits_turn_the_sales_into_the_shared_file(now, name):
    record, sold = record_of(now, name), shop.as_shared(SOLD, keeps_store=False)
    ordered = spec.in_order_of(spec.derive("baskets"), sold)
    ids = spec.record(sold)["baskets"]
    baskets = {each: set(items) for each, (items, _) in zip(ids, ordered, strict=True)}
    name_of = {spec.item(item): item for item in shop.PRICES}
    for basket, item in record["removed"]:
        baskets[basket].remove(name_of[item])
    edited = [*filter(None, baskets.values()), *({name_of[item]} for _, item in record["moved"])]
    shared = shop.read_shared(now.folder / f"{name}.csv")
    assert record["removed"]
    assert Counter(map(frozenset, edited)) == Counter(items for items, _ in shared)


def test_a_record_names_its_links_and_forced_items(now):
    pair = {"Tea", "Milk"}
    shared = [items for items, _ in shop.read_shared(now.folder / "split.csv")]
    counts = [sum(pair <= set(basket) for basket in sales) for sales in (SOLD, shared)]
    assert [link[:3] for link in record_of(now, "split")["links"]] == [
        [spec.itemset(pair), *counts]
    ]
    record = record_of(now, "minfia")
    assert {item for _, item in record["removed"]} <= set(record["forced"])


def test_a_secret_ends_at_the_depth_that_the_key_draws(then, now):
    # 70 and 95% of the threshold of 60.
    pair, lowest, highest = {"Tea", "Milk"}, 42, 57
    share = spec.share(spec.derive("depths"), spec.itemset(pair))
    for recording in (then, now):
        shared = shop.read_shared(recording.folder / "minfia.csv")
        count = sum(pair <= items for items, _ in shared)
        assert count == lowest + int(share * (highest - lowest + 1))


def test_each_draw_is_made_under_its_own_label(now):
    tea, pair = spec.itemset(["Tea"]), spec.itemset(["Tea", "Milk"])
    assert (pair, tea) in blocks_of(now, "best", "depths")
    assert (spec.itemset(["Jam", "Milk"]), 0) in blocks_of(now, "best", "pads")
    assert blocks_of(now, "split", "link draws") == {(pair, 0)}

    sold = spec.in_order_of(spec.derive("baskets"), shop.as_shared(SOLD, keeps_store=False))
    seeded = spec.total([pair, spec.digest(spec.derive("digest"), sold)])
    turns = {(seeded, place) for place, (items, _) in enumerate(sold) if {"Tea", "Milk"} <= items}
    assert turns <= blocks_of(now, "split", "turns")


def test_the_protocol_page_has_every_label_and_a_true_example():
    page = (ROOT / "docs/protocol.md").read_text()
    for path in USES.keys() - {"owner"}:
        label = path.rpartition("/")[2].replace("store", "TITLE")
        assert f'["{label}"]' in page
    tea = spec.item("tea")
    for value in (
        spec.derive("items").hex(),
        f"{tea:016x}",
        f"{spec.prf(spec.derive('baskets'), tea):016x}",
    ):
        assert value in page
