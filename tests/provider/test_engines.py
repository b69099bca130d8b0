import subprocess
import sys
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import oracle
from tests.support.harness import MINERS, mine_in_process
from veilmine_common.errors import InputError, LimitError
from veilmine_common.patterns import Task
from veilmine_common.protocol import limits

every_miner = pytest.mark.parametrize(("engine", "algorithm"), MINERS)


@every_miner
@given(
    baskets=oracle.random_baskets,
    min_count=st.sampled_from([1, 2, 3, 5, 34, 66]),
    confidence=oracle.confidences,
    max_length=st.none() | st.integers(1, 4),
)
def test_agrees_with_the_oracle(engine, algorithm, baskets, min_count, confidence, max_length):
    rules = mine_in_process(baskets, Task(min_count, confidence, max_length, engine, algorithm))
    expected = oracle.itemsets(baskets, min_count, max_length)
    assert oracle.itemsets_of(rules.itemsets) == expected
    assert oracle.rules_of(rules) == oracle.rules(expected, confidence)


@every_miner
@pytest.mark.parametrize("count", [7, 14, 28, 55, 56])
def test_keeps_what_floats_would_lose_at_the_threshold(engine, algorithm, count):
    baskets = [["a", "b"]] * count + [["a"]] * (100 - count)
    rules = mine_in_process(baskets, Task(count, Fraction(count, 100), None, engine, algorithm))
    assert [str(rule) for rule in rules] == ["b => a", "a => b"]


@every_miner
def test_an_explosion_of_itemsets_is_refused(engine, algorithm):
    with pytest.raises(LimitError, match="itemsets"):
        mine_in_process([range(40)], Task(1, None, None, engine, algorithm))


@every_miner
def test_a_length_limit_tames_a_long_basket(engine, algorithm):
    rules = mine_in_process([range(40)], Task(1, None, 2, engine, algorithm))
    assert len(rules.itemsets) == 40 + 780


def test_the_rule_limit_is_exact(monkeypatch):
    task = Task(2, Fraction(2, 5))
    monkeypatch.setattr(limits, "MAX_RULES", 26)
    assert len(mine_in_process(oracle.PAPER_BASKETS, task)) == 26
    monkeypatch.setattr(limits, "MAX_RULES", 25)
    with pytest.raises(LimitError, match="25 rules"):
        mine_in_process(oracle.PAPER_BASKETS, task)


def test_the_itemset_limit_is_exact(monkeypatch):
    task = Task(2, engine="mlxtend")
    monkeypatch.setattr("veilmine_provider.engines.mlxtend.MLXTEND_MAX_ITEMSETS", 14)
    assert len(mine_in_process(oracle.PAPER_BASKETS, task).itemsets) == 14
    monkeypatch.setattr("veilmine_provider.engines.mlxtend.MLXTEND_MAX_ITEMSETS", 13)
    with pytest.raises(LimitError, match="13 itemsets"):
        mine_in_process(oracle.PAPER_BASKETS, task)


def test_mlxtend_is_refused_a_huge_table():
    with pytest.raises(LimitError, match="`engine='native'`"):
        mine_in_process([[number] for number in range(23_000)], Task(1, engine="mlxtend"))


@pytest.mark.parametrize(
    ("engine", "algorithm"), [("mlxtend", "eclat"), ("native", "magic"), ("os", "auto")]
)
def test_an_unknown_miner_is_refused_with_the_choices(engine, algorithm):
    with pytest.raises(InputError, match=r"apriori|native, mlxtend or spark"):
        mine_in_process([["a"]], Task(1, None, None, engine, algorithm))


def test_the_server_loads_no_engine_until_a_round_needs_it():
    heavy = {"numba", "tenseal", "mlxtend", "pyspark", "py4j"}
    code = f"import sys, veilmine_provider.cli.serve; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
