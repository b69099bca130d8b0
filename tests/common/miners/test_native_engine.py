"""The native miner on inputs that reach its weights, blocks, threads and scratch space."""

import random

import numpy as np
import pytest

from tests.support import oracle
from tests.support.harness import mine_in_process
from veilmine.sales.baskets import baskets_from_lists
from veilmine_common.errors import LimitError
from veilmine_common.miners import hybrid
from veilmine_common.miners.database import Database
from veilmine_common.patterns import Task
from veilmine_common.progress import ignore_progress
from veilmine_provider.engines import native


def weighted_baskets(seed):
    """Repeats of all sizes, with items that always come together and one that is everywhere."""
    chance = random.Random(seed)
    baskets = []
    for _ in range(chance.choice([30, 600])):
        basket = {"bag", *chance.choices(range(chance.choice([8, 40])), k=chance.randint(0, 5))}
        basket |= {"twin"} if 0 in basket else set()
        baskets += [list(map(str, basket))] * chance.choice([1, 1, 1, 2, 3, 70])
    return baskets


def tree_of(lists, task, **options):
    baskets = baskets_from_lists(lists)
    database = Database.of_baskets(baskets.contents, len(baskets.items), task.min_count)
    return native.find_itemsets(database, task, ignore_progress, **options)


@pytest.mark.parametrize("seed", range(8))
def test_rows_bitmaps_and_every_algorithm_agree_with_the_oracle(seed, monkeypatch):
    baskets, min_count, max_length = (
        weighted_baskets(seed),
        [2, 75][seed % 2],
        [None, None, 3][seed % 3],
    )
    expected = oracle.itemsets(baskets, min_count, max_length)
    for algorithm, words_per_pair in [
        ("auto", 0.0),
        ("auto", 1.0),
        *((each, 8.0) for each in native.ALGORITHMS),
    ]:
        monkeypatch.setattr(hybrid, "_WORDS_PER_PAIR", words_per_pair)
        found = mine_in_process(baskets, Task(min_count, None, max_length, "native", algorithm))
        assert oracle.itemsets_of(found.itemsets) == expected


@pytest.mark.parametrize("length", [15, 16, 17, 18, 33])
def test_baskets_that_end_around_the_edge_of_a_block(length, monkeypatch):
    chance = random.Random(length)
    baskets = [list(map(str, chance.sample(range(length + 2), length))) for _ in range(9)]
    baskets += baskets[:3]
    expected = oracle.itemsets(baskets, 9, 3)
    for words_per_pair in (0.0, 1e9):
        monkeypatch.setattr(hybrid, "_WORDS_PER_PAIR", words_per_pair)
        found = mine_in_process(baskets, Task(9, None, 3))
        assert oracle.itemsets_of(found.itemsets) == expected


@pytest.mark.parametrize("words_per_pair", [0.0, 1e9])
def test_scratch_space_grows_when_it_is_short(monkeypatch, words_per_pair):
    baskets = weighted_baskets(1)
    expected = tree_of(baskets, Task(2))
    roomy, growths = hybrid.appender, set()

    def cramped(database, bounds, is_eclat, growth):
        growths.add(growth)
        full = roomy(database, bounds, is_eclat, 1)
        *others, scratch = full.args
        scratch = scratch._replace(stack=scratch.stack[:growth], bitmaps=scratch.bitmaps[:growth])
        return lambda *chunk: full.func(*others, scratch, *chunk)

    monkeypatch.setattr(hybrid, "appender", cramped)
    monkeypatch.setattr(hybrid, "_WORDS_PER_PAIR", words_per_pair)
    assert np.array_equal(tree_of(baskets, Task(2)), expected)
    assert len(growths) > 2


@pytest.mark.parametrize("algorithm", native.ALGORITHMS)
def test_any_number_of_threads_gives_the_same_table_and_the_same_limit(monkeypatch, algorithm):
    baskets, task, trees = weighted_baskets(2), Task(3, algorithm=algorithm), []
    for threads in ("1", "2", "7"):
        monkeypatch.setenv("VEILMINE_THREADS", threads)
        trees.append(tree_of(baskets, task))
        assert np.array_equal(tree_of(baskets, task, max_itemsets=len(trees[0]) - 1), trees[0])
        with pytest.raises(LimitError):
            tree_of(baskets, task, max_itemsets=len(trees[0]) - 2)


def test_equal_baskets_are_held_once():
    baskets = baskets_from_lists([["a", "b", f"rare {number}"] for number in range(1000)])
    database = Database.of_baskets(baskets.contents, len(baskets.items), 2)
    assert database.indexed.rows.cells.tolist() == [1000, 2, 1, 0]
