"""The spool and the division of baskets, which need no JVM."""

import os
import tracemalloc
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilmine_common.ragged import Ragged
from veilmine_common.spark.plan import count_groups, join_tails, split_into_tails
from veilmine_common.spark.spool import Spool, SpoolError
from veilmine_provider.engines.spark import symbols as upload

# All that a spool asks of Spark is the driver's address.
DRIVER = SimpleNamespace(getConf=lambda: {"spark.driver.host": "127.0.0.1"})


@pytest.fixture
def spool():
    with closing(Spool(partitions=3)) as filled:
        for partition, record in ((0, b"caviar"), (1, b"salmon"), (0, b""), (0, b"oyster")):
            filled.append(partition, record)
        yield filled


def test_each_partition_can_be_read_again_and_again(spool):
    partitions = [list(ticket.records()) for ticket in spool.tickets(DRIVER) * 2]
    assert partitions == [[b"caviar", b"", b"oyster"], [b"salmon"], []] * 2


def test_the_file_is_sealed_and_a_change_to_it_is_caught(spool):
    ticket, file = spool.tickets(DRIVER)[0], spool._file.fileno()
    content = os.pread(file, 1000, 0)
    assert len(content) == 18 + 4 * 16
    assert b"caviar" not in content
    os.pwrite(file, bytes([content[0] ^ 1]), 0)
    with pytest.raises(SpoolError):
        list(ticket.records())


def test_a_ticket_opens_only_its_own_partition(spool):
    first, second, _ = spool.tickets(DRIVER)
    for name in (bytes(32), first.name):
        with pytest.raises(SpoolError):
            list(replace(second, name=name).records())


def test_a_closed_spool_serves_nothing(spool):
    ticket = spool.tickets(DRIVER)[0]
    spool.close()
    with pytest.raises(SpoolError):
        list(ticket.records())


def test_an_upload_is_never_whole_in_memory(monkeypatch):
    monkeypatch.setattr(upload, "HELD_PURCHASES", 2**14)
    baskets, symbols = 2**12, 2**10
    tracemalloc.start()
    try:
        with closing(upload.SpooledBaskets(baskets, symbols, baskets * symbols)) as arriving:
            arriving.read((symbol, np.arange(baskets)) for symbol in range(symbols))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (arriving.counts == baskets).all()
    assert peak < baskets * symbols


@given(st.lists(st.sets(st.integers(0, 300)).map(sorted), max_size=8), st.integers(1, 300))
def test_a_group_gets_each_basket_from_its_first_own_item_on(rows, groups):
    block = Ragged.from_lengths(list(map(len, rows)), [item for row in rows for item in row])
    shares = dict(split_into_tails(block, groups))
    for group in range(groups):
        firsts = [[at for at, item in enumerate(row) if item % groups == group] for row in rows]
        expected = [row[own[0] :] for row, own in zip(rows, firsts, strict=True) if own]
        tails = join_tails([shares[group]] if group in shares else [])
        assert [tails[row].tolist() for row in range(len(tails))] == expected


def test_groups_grow_with_the_data_but_never_outnumber_the_items():
    assert count_groups(np.full(1000, 100), baskets=10**4, cores=4) == 4
    assert count_groups(np.full(1000, 10**5), baskets=10**7, cores=4) == 36
    assert count_groups(np.full(3, 10**8), baskets=10**8, cores=4) == 3
