"""What reaches the provider: checked on its real process, folder and log."""

import random
from contextlib import suppress
from pathlib import Path

import numpy as np

import veilmine
from tests.support.harness import started_provider, succeed
from veilmine.protocol.consent import read_invite

MARK = "zqxjk"
ENCODINGS = ("utf-8", "utf-16-le", "utf-32-le")


def memory_holds(pid, texts):
    """Which of the texts are anywhere in the process's writable memory."""
    found = set()
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for region in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, permissions = region.split()[:2]
            start, stop = (int(address, 16) for address in span.split("-"))
            if permissions.startswith("rw"):
                with suppress(OSError):
                    memory.seek(start)
                    content = memory.read(stop - start)
                    found |= {
                        text for text in texts for form in ENCODINGS if text.encode(form) in content
                    }
    return found


def test_no_name_reaches_the_providers_process_disk_or_log(tmp_path):
    chance = random.Random(1)
    lines = [
        f"{MARK}-order-{chance.randrange(200)},{MARK}-item-{chance.randrange(12)}"
        for _ in range(900)
    ]
    sales = tmp_path / f"{MARK}.csv"
    sales.write_text("\n".join(["Order,Item", *lines]))

    with started_provider(tmp_path / "provider") as provider:
        for privacy, engine in (("symbols", "native"), ("symbols", "mlxtend"), ("blind", "native")):
            options = ("--provider", provider.invite, "--privacy", privacy, "--engine", engine)
            done = succeed("veilmine", "mine", sales, "--min-confidence", "10%", *options)
            assert f"{MARK}-item-3" in done.stdout
        # The tenant's name shows that the search does find what the provider was told.
        assert memory_holds(provider.process.pid, [MARK, "first-shop"]) == {"first-shop"}
        assert not memory_holds(provider.workers()[0].pid, [MARK])
        assert "first-shop" in provider.log
        assert read_invite(provider.invite).token not in provider.log
        written = {
            path.name: path.read_bytes() for path in provider.folder.rglob("*") if path.is_file()
        }
    assert {"log", "keys.json", "provider.db"} < written.keys()
    assert not any(MARK.encode() in content for content in written.values())


def upload(provider, baskets):
    result = veilmine.mine(
        baskets, min_count=2, max_length=1, provider=provider.invite, privacy="symbols"
    )
    return result.disclosure


def test_two_uploads_share_no_mapping_and_no_order(provider):
    # Item i is in i + 2 baskets and basket j has about 200 - j items, so sizes identify both.
    baskets = [[item for item in range(200) if item + 2 > basket] for basket in range(201)]
    first, second = (upload(provider, baskets).baskets_of_symbol for _ in range(2))
    assert sorted(first.lengths()) == list(range(2, 202))
    # Independent shuffles agree in one place on average, and in 15 once in 10**12 tries.
    assert np.sum(first.lengths() == second.lengths()) < 15
    assert np.sum(np.bincount(first.values) == np.bincount(second.values)) < 15


def test_rare_items_and_their_baskets_are_not_sent(provider):
    sent = upload(provider, [["a", "rare"], ["a"], ["unique"]])
    assert (sent.baskets_of_symbol.lengths().tolist(), sent.baskets_of_symbol[0].tolist()) == (
        [2],
        [0, 1],
    )
