"""Real Spark in local mode, against the oracle and the native engine."""

import random
from fractions import Fraction

import numpy as np
import psutil
import pytest

import veilmine
from tests.support import oracle
from tests.support.harness import wait_until
from tests.support.service_logs import visits, written
from veilmine.cli.main import main
from veilmine_common.errors import ExchangeError, InputError, LimitError
from veilmine_common.patterns import Task
from veilmine_common.progress import Stage, ignore_progress
from veilmine_common.ragged import Ragged
from veilmine_common.spark import plan
from veilmine_common.spark.session import open_spark
from veilmine_common.spark.watching import watched
from veilmine_provider.engines.spark import mllib, symbols

pytestmark = pytest.mark.xdist_group("spark")
both_miners = pytest.mark.parametrize("miner", [plan, mllib], ids=["plan", "mllib"])


def shop(baskets, seed=1):
    chance = random.Random(seed)
    return [
        [f"p{item}" for item in range(12) if chance.random() < 0.7 / (1 + item / 3)] or ["p0"]
        for _ in range(baskets)
    ]


def mine(baskets, invite, **options):
    defaults = {"provider": invite, "privacy": "symbols", "engine": "spark"}
    return veilmine.mine(baskets, **defaults | options)


def mine_rows(miner, context, rows, task, max_itemsets):
    block = Ragged.from_lengths(list(map(len, rows)), np.concatenate(rows))
    blocks, counts = context.parallelize([block], 1), np.bincount(block.values)
    return miner.find_itemsets(blocks, counts, len(rows), task, ignore_progress, max_itemsets)


def busy_tasks(context):
    executors = context._jsc.sc().statusTracker().getExecutorInfos()
    return sum(executor.numRunningTasks() for executor in executors)


@pytest.mark.parametrize(
    ("algorithm", "max_length"), [("auto", None), ("eclat", 2), ("fpgrowth", 4)]
)
def test_gives_the_oracles_answer_in_the_native_engines_bytes(
    invite, tmp_path, monkeypatch, algorithm, max_length
):
    monkeypatch.setattr(symbols, "BLOCK_PURCHASES", 100)
    monkeypatch.setattr(symbols, "HELD_PURCHASES", 50)
    monkeypatch.setattr(plan, "GROUP_PURCHASES", 300)
    # As floats, 7 / 100 * 100 is over 7.
    baskets = shop(100)
    expected = oracle.itemsets(baskets, 7, max_length)
    assert any(count == 7 and len(items) > 1 for items, count in expected.items())
    for engine in ("native", "spark"):
        options = {"engine": engine, "algorithm": algorithm, "max_length": max_length}
        result = mine(baskets, invite, min_count=7, **options)
        result.save(tmp_path / f"{engine}-rules.csv", tmp_path / f"{engine}-itemsets.csv")
        assert oracle.itemsets_of(result.itemsets) == expected
        assert oracle.rules_of(result.rules) == oracle.rules(expected, Fraction(1, 2))
    for name in ("rules.csv", "itemsets.csv"):
        assert len({path.read_bytes() for path in tmp_path.glob(f"*-{name}")}) == 1


@pytest.mark.parametrize("algorithm", ["auto", "fpgrowth"])
@pytest.mark.parametrize(("min_count", "max_length"), [(6, None), (2, 1)])
def test_results_without_pairs(invite, algorithm, min_count, max_length):
    options = {"min_count": min_count, "max_length": max_length, "algorithm": algorithm}
    result = mine(oracle.PAPER_BASKETS, invite, **options)
    expected = oracle.itemsets(oracle.PAPER_BASKETS, min_count, max_length)
    assert oracle.itemsets_of(result.itemsets) == expected


def test_the_plan_renumbers_any_labels_and_drops_the_rare(context):
    rows = [sorted(int(name[1:]) * 3 for name in basket) for basket in shop(60, seed=2)]
    tree = mine_rows(plan, context, rows, Task(12), 1000)
    labels = plan.frequent_labels(np.bincount(np.concatenate(rows)), 12)
    itemsets = [frozenset()]
    for parent, item, _ in tree[1:]:
        itemsets.append(itemsets[parent] | {labels[item]})
    found = dict(zip(itemsets[1:], tree[1:, -1], strict=True))
    assert len(found) == len(tree) - 1
    assert found == oracle.itemsets(rows, 12)


def test_blind_products_run_on_the_executors(invite, context):
    jobs = context._jsc.sc().dagScheduler().numTotalJobs
    before = jobs()
    result = mine(oracle.PAPER_BASKETS, invite, privacy="blind", min_count=2)
    assert oracle.itemsets_of(result.itemsets) == oracle.itemsets(oracle.PAPER_BASKETS, 2)
    assert jobs() - before == 2 * len(result.disclosure.rounds) > 0


@both_miners
def test_the_limit_is_exact_and_on_the_sum_of_all_tasks(miner, context):
    assert len(mine_rows(miner, context, [range(5)], Task(1), 31)) == 32
    with pytest.raises(LimitError, match="more than 30 itemsets"):
        mine_rows(miner, context, [range(5)], Task(1), 30)


def test_conversations_run_on_mllib(invite, tmp_path, monkeypatch):
    runs, find = [], mllib.find_itemsets
    monkeypatch.setitem(symbols._ALGORITHMS, "fpgrowth", lambda *a: runs.append(a) or find(*a))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    log = written(tmp_path / "access.log", visits("a b c", "a b c", "a b", "a d"))
    options = ["--provider", invite, "--privacy", "symbols", "--engine", "spark"]
    words = ["conversations", "mine", log, *options, "-o", tmp_path / "graph.csv"]
    assert (main(list(map(str, words))), len(runs)) == (0, 1)
    edges = (tmp_path / "graph.csv").read_text().splitlines()[1:]
    assert edges == ["/a,/b,0.75,3", f"/b,/c,{2 / 3},2"]


def test_an_explosion_is_refused(invite):
    with pytest.raises(LimitError, match="more than 10,000,000 itemsets"):
        mine([range(40)], invite, min_count=1)


def test_a_length_limit_tames_a_long_basket_for_mllib_too(context):
    tree = mine_rows(mllib, context, [range(40)], Task(1, max_length=2), 1000)
    assert len(tree) == 1 + 40 + 780


def test_apriori_is_refused_with_the_choices(invite):
    with pytest.raises(InputError, match="eclat and fpgrowth"):
        mine(oracle.PAPER_BASKETS, invite, algorithm="apriori")


def test_a_client_hears_progress_and_by_leaving_stops_the_tasks(invite, context, monkeypatch):
    def never_ending(*_):
        import threading

        threading.Event().wait()

    def leave_once_mining(stage, done, total):
        if stage is Stage.MINING and 0 < done < total and busy_tasks(context):
            raise TimeoutError

    monkeypatch.setattr(plan, "_mine_group", never_ending)
    with pytest.raises(TimeoutError):
        mine(oracle.PAPER_BASKETS, invite, min_count=2, progress=leave_once_mining)
    assert wait_until(lambda: not busy_tasks(context))
    assert wait_until(lambda: not context._jsc.getPersistentRDDs())


def test_a_failed_task_is_explained_without_its_data(context):
    failing = context.parallelize(["caviar"], 1).map(__import__)
    with pytest.raises(ExchangeError, match="Install Veilmine on every worker") as failure:
        watched(context, failing.collect, lambda done, total: None)
    assert "caviar" not in str(failure.value)


def test_a_second_driver_is_refused_and_leaves_the_first_alone(context):
    with pytest.raises(InputError, match="already has a Spark driver"), open_spark():
        pass
    assert context.range(4).sum() == 6


def test_security_overrides_the_operators_settings(context):
    for name in ("authenticate", "network.crypto.enabled", "io.encryption.enabled"):
        assert context.getConf().get(f"spark.{name}") == "true"
    assert context.uiWebUrl is None
    jvm = psutil.Process(context._jvm.java.lang.ProcessHandle.current().pid())
    hosts = {
        link.laddr.ip.removeprefix("::ffff:")
        for process in (jvm, *jvm.children(recursive=True))
        for link in process.net_connections()
        if link.status == psutil.CONN_LISTEN
    }
    assert hosts == {"127.0.0.1"}


def test_sparks_own_files_are_encrypted(context, scratch):
    from pyspark import StorageLevel

    record = b"caviar" * 10_000
    kept = context.parallelize([(0, record)], 1).partitionBy(1).persist(StorageLevel.DISK_ONLY)
    assert kept.count() == 1
    files = [path for path in scratch.rglob("*") if path.name.startswith(("rdd_", "shuffle_"))]
    large = [path.read_bytes() for path in files if path.stat().st_size >= len(record)]
    kept.unpersist(blocking=True)
    assert len(large) >= 2
    assert not any(b"caviar" in content for content in large)
