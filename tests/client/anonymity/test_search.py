import itertools
import random
from collections import Counter, defaultdict

import numpy as np
import pytest

import veilmine
from tests.support import anonymity_oracle as oracle
from tests.support.anonymity_oracle import JOBS, QUASI
from veilmine.anonymity.guarantee import Guarantee
from veilmine.anonymity.search.constraints import constraints_of, is_class
from veilmine.anonymity.source import InputTable

pytestmark = pytest.mark.xdist_group("tables")

REQUESTS = [
    {"k": 1, "l": 2},
    {"k": 7, "l": 1},
    {"k": 3, "l": 3},
    {"k": 2, "l": 2.5, "diversity": "entropy"},
    {"k": 4, "l": 3, "diversity": "recursive", "c": 2},
    {"k": 3, "t": 0.15},
    {"k": 3, "l": 2, "t": 0.25},
    {"k": 2, "l": 1, "dlink": 2},
]


def cost(cell, title, table, k):
    values = set(table[title])
    common = [town for town, rows in Counter(table["town"]).items() if rows >= k]
    under = oracle.covered(cell, title, values, common)
    if title == "age" and cell.startswith("["):
        ages = values - {None}
        ends = np.clip(list(map(int, cell.strip("[]").split(", "))), min(ages), max(ages))
        return np.ptp(ends) / np.ptp(list(ages))
    return 0 if len(under) == 1 and cell != "(rare)" else len(under) / len(values)


@pytest.mark.parametrize("sensitive", [["illness"], ["pay"], ["illness", "pay"]], ids="+".join)
@pytest.mark.parametrize("seed", range(len(REQUESTS)))
def test_a_release_meets_the_request_is_true_and_loses_what_it_says(seed, sensitive):
    table, request = oracle.people(seed, 120), REQUESTS[seed]
    release = veilmine.anonymize(
        table, quasi=QUASI, sensitive=sensitive, keep="id", hierarchies={"job": JOBS}, **request
    )
    written = release.columns()
    for title in sensitive:
        classes = oracle.classes(written, QUASI, title)
        assert len(classes) > 1
        assert all(oracle.meets(some, table[title], **request) for some in classes)

    assert sorted(written["id"]) == sorted(table["id"])
    rows = list(map(table["id"].index, written["id"]))
    for title in sensitive:
        assert written[title] == [table[title][row] for row in rows]
    for title in QUASI:
        for row, cell in zip(rows, written[title], strict=True):
            assert table[title][row] in oracle.covered(cell, title, table[title], written[title])
    costs = [cost(cell, title, table, request["k"]) for title in QUASI for cell in written[title]]
    assert release.loss == pytest.approx(np.mean(costs))


@pytest.mark.parametrize("title", ["illness", "pay"])
def test_the_search_accepts_just_the_classes_that_the_oracle_does(title):
    table, chance, verdicts = oracle.people(1, 40), random.Random(1), Counter()
    values = InputTable({title: table[title]}, []).values(0)
    for request in REQUESTS:
        constraints = constraints_of(Guarantee.parse(request, True), [values], np.arange(40))
        for _ in range(60):
            rows = chance.sample(range(40), chance.choice([2, 3, 4, 8, 16, 32]))
            verdict = oracle.meets([table[title][row] for row in rows], table[title], **request)
            assert is_class(constraints, np.array(rows)) == verdict
            verdicts[verdict] += 1
    assert min(verdicts[True], verdicts[False]) > 100


def test_tiny_tables_lose_little_more_than_the_best_partition():
    found = least = 0
    for seed in range(8):
        points = np.random.default_rng(seed).integers(0, 50, (8, 2))
        scaled = points / np.ptp(points, axis=0)
        least += min(
            sum(len(part) * np.ptp(scaled[part], axis=0).mean() for part in parts) / 8
            for parts in oracle.partitions(list(range(8)))
            if min(map(len, parts)) >= 2
        )
        found += veilmine.anonymize(dict(zip("xy", points.T, strict=True)), quasi="x,y", k=2).loss
    assert least - 1e-9 <= found <= 1.05 * least


def test_hierarchies_lose_no_more_than_by_taking_the_cheapest_nodes_first():
    jobs = np.minimum(np.random.default_rng(0).geometric(0.3, (400, 4)) - 1, 8)
    free, rows_under, naive = set(range(400)), defaultdict(set), 0
    for row, own in enumerate(jobs):
        for nodes in itertools.product(*(JOBS[job] for job in own)):
            rows_under[nodes].add(row)
    leaves = Counter(node for path in JOBS for node in path)
    costs = {nodes: sum(leaves[n] / 9 for n in nodes if leaves[n] > 1) for nodes in rows_under}
    for nodes in sorted(costs, key=costs.get):
        if len(taken := rows_under[nodes] & free) >= 8:
            naive, free = naive + len(taken) * costs[nodes] / 4, free - taken
    table = {title: [JOBS[job][0] for job in jobs[:, at]] for at, title in enumerate("abcd")}
    trees = dict.fromkeys(table, JOBS)
    release = veilmine.anonymize(table, quasi=list(table), hierarchies=trees, k=8)
    assert release.loss <= 1.02 * (naive + len(free)) / 400


def test_the_order_of_rows_and_columns_changes_no_class():
    table = oracle.people(3, 200)
    backwards = {title: cells[::-1] for title, cells in reversed(table.items())}
    one = veilmine.anonymize(table, quasi=QUASI, sensitive="illness").columns()
    other = veilmine.anonymize(backwards, quasi=QUASI[::-1], sensitive="illness").columns()
    assert oracle.rows_of(one) != oracle.rows_of(other, list(one))
    assert sorted(oracle.rows_of(one)) == sorted(oracle.rows_of(other, list(one)))


def test_columns_with_hundreds_of_values_are_still_cut_finely():
    numbers = np.random.default_rng(0).permutation(3000) % 600
    table = {"zip": [f"{10000 + 37 * n}" for n in numbers], "shop": [f"s{n}" for n in numbers]}
    for title in table:
        assert veilmine.anonymize(table, quasi=title, k=5).loss == 0
