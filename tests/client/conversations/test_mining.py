import itertools
import random
from collections import Counter
from fractions import Fraction

import pytest

import veilmine
from tests.support.service_logs import line, visits, written
from tests.support.simulator import simulate_services


def naive_graph(calls, silence, min_count, min_confidence):
    windows = []
    for client in {client for _, client, _ in calls}:
        before = None
        for second, _, path in sorted(call for call in calls if call[1] == client):
            if before is None or second - before > silence:
                windows.append([])
            windows[-1].append(path)
            before = second
    sizes = Counter(path for window in windows for path in set(window))
    steps = Counter(step for window in windows for step in set(itertools.pairwise(window)))
    return {
        (a, b, count / sizes[a], count)
        for (a, b), count in steps.items()
        if a != b and count >= min_count and Fraction(count, sizes[a]) >= min_confidence
    }


@pytest.mark.parametrize("seed", range(12))
def test_the_graph_agrees_with_a_naive_one(embedded, tmp_path, seed):
    chance = random.Random(seed)
    calls = [
        (second, f"10.0.0.{chance.randrange(5)}", f"/{chance.choice('aabbcdefg')}")
        for second in chance.sample(range(900), 150)
    ]
    log = written(tmp_path / "access.log", (line(who, at, path) for at, who, path in calls))
    silence, count = chance.choice([10, 30, 60]), chance.randint(1, 3)
    confidence = Fraction(chance.randrange(3), 8)
    graph = veilmine.mine_conversations(
        log, window=silence, min_count=count, min_confidence=confidence, provider=embedded
    )
    found = {(edge.source, edge.destination, edge.probability, edge.count) for edge in graph}
    assert found == naive_graph(calls, silence, count, confidence)


def test_calls_in_one_second_follow_the_lines_or_else_the_other_windows(edges_of, tmp_path):
    tied = [line("10.1.0.1", 0, f"/{name}") for name in "cba"]
    assert edges_of(written(tmp_path / "one.log", tied)) == {("/c", "/b"): 1, ("/b", "/a"): 1}
    written(tmp_path / "two/z.log", [line("10.0.0.1", 0, "/"), line("10.0.0.2", 0, "/")])
    written(tmp_path / "two/a.log", [line("10.0.0.1", 1, "/"), line("10.0.0.2", 0, "/")])
    assert edges_of(tmp_path / "two") == {("z", "a"): 2}


def test_the_silence_is_found_between_visits(edges_of, tmp_path):
    lines = [
        line("10.0.0.1", 600 * visit + step, f"/{name}")
        for visit in range(30)
        for step, name in enumerate("abc")
    ]
    assert edges_of(written(tmp_path / "a.log", lines)) == {("/a", "/b"): 30, ("/b", "/c"): 30}


@pytest.mark.parametrize("pause", [4, 45, 200, 1500])
@pytest.mark.parametrize(("clients", "days"), [(1, 1), (5, 1), (1, 8), (40, 3)])
def test_a_pause_within_every_visit_cuts_none(edges_of, tmp_path, pause, clients, days):
    rows = [
        f"{86_400 * day + client + second},c{client},{name}\n"
        for day in range(days)
        for client in range(clients)
        for second, name in ((0, "open"), (0.25, "check"), (pause, "shut"))
    ]
    edges = edges_of(written(tmp_path / "calls.csv", ["time,client,service\n", *rows]))
    assert edges == {("open", "check"): clients * days, ("check", "shut"): clients * days}


@pytest.mark.parametrize("pause", [15, 300])
def test_a_pause_cuts_no_visit_though_others_start_at_that_step(edges_of, tmp_path, pause):
    steps = ((0, "a"), (0.2, "b"), (pause, "c"), (pause + 0.2, "d"))
    rows = [f"{at},c{n},{name}\n" for n in range(20) for at, name in steps[2 * (n % 2) :]]
    edges = edges_of(written(tmp_path / "calls.csv", ["time,client,service\n", *rows]))
    assert edges == {("a", "b"): 10, ("b", "c"): 10, ("c", "d"): 20}


def test_a_program_that_starts_anew_every_few_seconds_is_cut_there(edges_of, tmp_path):
    rows = [
        f"{20 * run + step / 10},bot,{name}\n"
        for run in range(60)
        for step, name in enumerate(("ab", "cd")[run % 2])
    ]
    edges = edges_of(written(tmp_path / "calls.csv", ["time,client,service\n", *rows]))
    assert edges == {("a", "b"): 30, ("c", "d"): 30}


def test_a_threshold_that_nothing_meets_gives_an_empty_graph(edges_of, tmp_path):
    log = written(tmp_path / "access.log", visits("a b", "c d"))
    assert edges_of(log, min_support="50%") == {("/a", "/b"): 1, ("/c", "/d"): 1}
    assert edges_of(log, min_support="51%") == edges_of(log, min_count=None) == {}


@pytest.mark.parametrize(("services", "degree"), [(12, 9), (30, 12), (60, 2)])
def test_a_clean_log_loses_no_edge_to_the_noise_filter(edges_of, tmp_path, services, degree):
    chance = random.Random(services)
    names = [f"s{number}" for number in range(services)]
    onward = {name: chance.sample(sorted(set(names) - {name}), degree) for name in names}
    routes = [[chance.choice(names)] for _ in range(3000)]
    for route in routes:
        while chance.random() < 0.75:
            route.append(chance.choice(onward[route[-1]]))
    log = written(tmp_path / "access.log", visits(*map(" ".join, routes)))
    assert edges_of(log) == edges_of(log, keep_noise=True)


@pytest.mark.parametrize("seconds", [300, 50_000])
def test_unrelated_calls_from_one_proxy_link_few_of_2450_pairs(edges_of, tmp_path, seconds):
    chance = random.Random(1)
    for service in range(50):
        times = sorted(chance.choices(range(seconds), k=200))
        written(tmp_path / f"s{service}.log", (line("10.0.0.1", at, "/") for at in times))
    assert len(edges_of(tmp_path, window="1h")) < 10


def test_the_simulated_edges_are_recovered_through_the_noise(edges_of, tmp_path):
    truth = simulate_services(tmp_path, 100, seed=101)
    found = edges_of(tmp_path, min_count=None).keys()
    assert len(found & truth) >= 0.95 * max(len(truth), len(found))
    assert len(edges_of(tmp_path, min_count=None, keep_noise=True)) > 5 * len(truth)


def test_a_link_between_the_busiest_pages_is_no_noise(edges_of, tmp_path):
    links = list(itertools.permutations("abcde", 2))
    routes = links * 20 + [("abcde"[at % 5], f"p{at}") for at in range(40)]
    found = edges_of(written(tmp_path / "access.log", visits(*map(" ".join, routes))))
    assert {found.get((f"/{a}", f"/{b}")) for a, b in links} == {20}
