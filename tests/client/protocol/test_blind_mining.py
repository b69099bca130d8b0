import random
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import oracle
from tests.support.harness import InProcessJob, mine_blind_in_process, mine_in_process
from veilmine import LimitError
from veilmine.protocol import lattice
from veilmine.protocol.blind import product
from veilmine.protocol.blind.levels import BlindMiner
from veilmine_common.patterns import Task

tasks = st.builds(
    Task,
    st.sampled_from([1, 2, 3, 34]),
    st.none() | oracle.confidences,
    st.none() | st.integers(1, 4),
)


def count_in_the_clear(miner, shape, contents, item_count, left, right):
    bits = np.zeros((len(contents), item_count), dtype=int)
    bits[contents.row_of_each_value(), contents.values] = 1
    assert len(left) <= shape.left_columns
    assert len(right) <= shape.right_columns
    return bits[:, left].prod(axis=2).T @ bits[:, right].prod(axis=2)


def assert_exact(baskets, task):
    blind, plain = mine_blind_in_process(baskets, task), mine_in_process(baskets, task)
    assert oracle.itemsets_of(blind.itemsets) == oracle.itemsets(
        baskets, task.min_count, task.max_length
    )
    assert (list(blind.itemsets), list(blind)) == (list(plain.itemsets), list(plain))


@settings(max_examples=12)
@given(oracle.random_baskets, tasks)
def test_agrees_with_the_oracle_and_with_symbols(baskets, task):
    assert_exact(baskets, task)


@settings(max_examples=200)
@given(oracle.random_baskets, tasks)
def test_candidates_covers_and_rules_agree_with_the_oracle(monkeypatch, baskets, task):
    monkeypatch.setattr(BlindMiner, "_count", count_in_the_clear)
    monkeypatch.setattr(lattice, "_JOINS_AT_ONCE", 4)
    assert_exact(baskets, task)


def test_covers_that_leave_out_rare_items_are_exact(monkeypatch):
    monkeypatch.setattr(BlindMiner, "_count", count_in_the_clear)
    chance = random.Random(1)
    names = [f"p{number}" for number in range(60)]
    baskets = [
        set(chance.choices(names, [1 / rank for rank in range(1, 61)], k=7)) for _ in range(900)
    ]
    assert_exact(baskets, Task(4, Fraction(1, 2)))


def requests_for(baskets, task):
    job = InProcessJob()
    mine_blind_in_process(baskets, task, job)
    return job.requests


def readable(request):
    """Everything but the ciphertexts' content, which is coefficients and seeds and nothing else."""
    return [(part.blind_task.SerializeToString(), part.ByteSize()) for part in request]


def test_files_in_the_same_buckets_give_requests_that_read_the_same():
    long_baskets = [["a", "b", "c"]] * 1025 + [[f"p{number}"] for number in range(14)] * 2
    short_baskets = (
        [["x", "y", "z"]] * 9 + [[f"q{number % 21}"] for number in range(1500)] + [["rare"]]
    )
    first = requests_for(long_baskets, Task(2, Fraction(1, 2)))
    second = requests_for(short_baskets, Task(9, None, max_length=3))
    assert list(map(readable, first)) == list(map(readable, second))
    shapes = [
        (task.rows, task.left_columns, task.right_columns)
        for task in (request[0].blind_task for request in first)
    ]
    assert shapes == [(1536, 24, 24), (1536, 16, 16)]
    for request in (*first, *second):
        sent = np.frombuffer(request[-1].ciphertexts, dtype=np.uint8)
        assert np.bincount(sent).std() < 2 * np.sqrt(len(sent) / 256)


def test_no_key_is_used_twice(monkeypatch):
    made, generator = [], product.seal.KeyGenerator
    monkeypatch.setattr(
        product.seal, "KeyGenerator", lambda context: made.append(1) or generator(context)
    )
    assert len(requests_for(oracle.PAPER_BASKETS, Task(2))) == len(made) == 2


def test_the_budget_stops_a_level_before_it_is_sent():
    job = InProcessJob()
    with pytest.raises(
        LimitError, match=r"3 items.*support.*max_length=.*embedded.*symbols.*budget="
    ):
        mine_blind_in_process(oracle.PAPER_BASKETS, Task(2), job, budget=10**6)
    assert len(job.requests) == 1


def test_an_evident_explosion_is_refused_before_any_round():
    job = InProcessJob()
    with pytest.raises(LimitError, match="10,000,000 itemsets"):
        mine_blind_in_process([range(40)], Task(1), job)
    assert not job.requests
    assert len(mine_blind_in_process([range(40)], Task(1, max_length=2)).itemsets) == 820


def test_too_many_candidates_are_refused(monkeypatch):
    monkeypatch.setattr(lattice, "MAX_CANDIDATES", 9)
    with pytest.raises(LimitError, match="9 candidates"):
        mine_blind_in_process([range(5)], Task(1))
