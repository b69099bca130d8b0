"""Exact thresholds, empty results, interrupted work and limits, through the public functions."""

import itertools
import tracemalloc
from decimal import Decimal
from fractions import Fraction

import psutil
import pytest

import veilmine
from tests.support import oracle
from tests.support.harness import is_gone, wait_until
from tests.support.system import IS_WINDOWS
from veilmine import InputError, LimitError
from veilmine.io import limits
from veilmine.rules.writing import RULE_FORMATS


@pytest.mark.parametrize(("count", "size"), [(7, 100), (14, 25), (29, 100), (55, 100), (3, 40)])
def test_what_lies_exactly_on_a_threshold_is_kept_however_it_is_written(mine, count, size):
    baskets = [["a", "b"]] * count + [["a"]] * (size - count)
    exact = Decimal(count) / size
    for share in (count / size, exact, Fraction(count, size), f"{exact * 100}%", f"{count}/{size}"):
        result = mine(baskets, min_support=share, min_confidence=share)
        assert list(map(str, result.rules)) == ["b => a", "a => b"]


def test_a_repeated_item_or_category_counts_once(mine):
    baskets = [["a", "A", "a ", "b", "c"], ["a", "b", "b"]]
    assert mine(baskets, min_count=2).rules[0].count == 2
    grouped = mine(baskets, min_count=2, categories={"b": "x", "c": "x"})
    assert oracle.itemsets_of(grouped.itemsets) == oracle.itemsets([["a", "x"]] * 2, 2)


@pytest.mark.parametrize("form", RULE_FORMATS)
@pytest.mark.parametrize("baskets", [[["a", "b"]], [["a"]] * 2, [[]]], ids=range(3))
def test_no_result_crashes_no_next_step(mine, tmp_path, form, baskets):
    result = mine(baskets).filter(non_redundant=True, correction="fdr", min_lift=1, min_length=2)
    rules, itemsets = tmp_path / f"r{form}", tmp_path / f"i{form}".replace("pmml", "csv")
    result.save(rules, itemsets, report=tmp_path / "page.html")
    assert veilmine.read_itemsets(itemsets) == list(result.itemsets)
    assert veilmine.read_rules(rules) == result.findings() == veilmine.suggest(rules).items == []
    assert veilmine.recommend(rules, "a") == veilmine.recommend(result, "a") == []
    assert result.rules.to_pandas(counts=True).empty
    assert result.advice()


@pytest.mark.parametrize("support", [5, 5.0, "5", "200", Fraction(3), 0, 0.0, "0", "0%"], ids=repr)
def test_a_support_that_is_a_count_or_zero_is_refused_with_the_right_flag(mine, support):
    with pytest.raises(InputError, match="min_count="):
        mine(oracle.PAPER_BASKETS, min_support=support)


@pytest.mark.parametrize("privacy", ["symbols", "blind"])
def test_one_long_basket_is_refused_with_what_to_change(mine, privacy):
    baskets = [range(28), [1, 2]]
    with pytest.raises(LimitError, match="max_length="):
        mine(baskets, min_count=1, privacy=privacy)
    assert len(mine(baskets, privacy=privacy).rules) == 2


def test_memory_follows_the_purchases_and_not_baskets_times_items(mine, tmp_path):
    baskets = [[n, n + 1, f"a{n % 200}", f"b{n % 200}"] for n in range(20_000)]
    mine(baskets[:9]).rules.to_pandas()
    tracemalloc.start()
    try:
        frame = mine(baskets).filter(significant=True, non_redundant=True).rules.to_pandas()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(frame) == 400
    # One bit for each basket and item would be 50 MB.
    assert peak < 30e6


@pytest.mark.parametrize("form", RULE_FORMATS)
def test_work_that_is_stopped_at_any_step_leaves_an_error_and_no_part(mine, tmp_path, form):
    result = mine(oracle.PAPER_BASKETS)
    targets = tmp_path / f"r{form}", tmp_path / "i.csv"
    for steps in itertools.count():
        allowed = iter(range(steps))

        def listen(*_, allowed=allowed):
            if next(allowed, None) is None:
                raise TimeoutError

        try:
            result.save(*targets, progress=listen)
            break
        except TimeoutError:
            assert not list(tmp_path.iterdir())
    assert steps > 1
    assert veilmine.read_rules(targets[0]) == list(result.rules)


def test_more_rules_than_a_sheet_holds_are_refused_and_not_cut(mine, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SHEET_ROWS", 26)
    with pytest.raises(LimitError, match=r"\.parquet"):
        mine(oracle.PAPER_BASKETS).save(tmp_path / "r.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_notebooks_provider_serves_many_calls_and_outlives_a_crash():
    provider = veilmine.EmbeddedProvider()

    def miner():
        return veilmine.mine(oracle.PAPER_BASKETS, provider=provider).disclosure.process_id

    try:
        first = miner()
        with pytest.raises(LimitError):
            veilmine.mine([range(28)], min_count=1, provider=provider)
        assert miner() == first
        process = psutil.Process(first)
        process.kill()
        wait_until(lambda: is_gone(process) and (IS_WINDOWS or process.num_threads() == 1))
        second = miner()
    finally:
        provider.close()
    provider.close()
    assert second != first
    assert not psutil.pid_exists(second)
