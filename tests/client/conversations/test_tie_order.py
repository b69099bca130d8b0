"""The order of calls in one second."""

import itertools
import math
import random

import numpy as np
import pytest

from tests.support.service_logs import line, written
from tests.support.simulator import simulate_services
from veilmine import ServiceLogs
from veilmine.conversations import tie_order
from veilmine.conversations.windows import form_windows


def one_log_each(folder, windows):
    """Each window's calls are in one second."""
    for service in set().union(*windows):
        clients = (at for at, window in enumerate(windows) if service in window)
        written(folder / f"{service}.log", (line(f"10.0.0.{at}", at, "/") for at in clients))
    return folder


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_the_chances_agree_with_a_list_of_all_the_ways(size, monkeypatch):
    monkeypatch.setattr(tie_order, "_BEFORE_WEIGHT", 1)
    # The sources are the tie's own calls, two before it, and none.
    rates, right = np.random.default_rng(size).random((size + 3, size)), np.zeros((size + 3, size))
    np.fill_diagonal(rates, 0)
    for parents in itertools.product(range(size + 3), repeat=size):
        ends = parents
        for _ in range(size):
            ends = [parents[at] if at < size else at for at in ends]
        if min(ends) >= size:
            right[parents, range(size)] += math.prod(rates[parents, range(size)])
    found = tie_order._parent_probabilities(rates[None, :-1].copy(), rates[None, -1])[0]
    assert found == pytest.approx((right / right.sum(0))[:-1])


@pytest.mark.parametrize("names", ["abc", "cba", "bca"])
def test_a_call_follows_the_one_that_it_is_never_without(edges_of, tmp_path, names):
    logs = one_log_each(tmp_path, [names[:1], names[:2], names] * 10)
    assert edges_of(logs) == {tuple(names[:2]): 20, tuple(names[1:]): 10}


@pytest.mark.parametrize("count", [2, 3, 20])
def test_calls_that_only_come_together_get_no_order(edges_of, tmp_path, count):
    assert edges_of(one_log_each(tmp_path, [[f"s{at}" for at in range(count)]] * 10)) == {}


def test_waits_far_under_a_second_keep_their_edges(edges_of, tmp_path):
    truth = simulate_services(tmp_path, 50, wait=0.05, skew=0.005, seed=101)
    found = edges_of(tmp_path, min_count=None).keys()
    assert len(found & truth) >= 0.9 * max(len(truth), len(found))


def test_a_long_window_is_not_cut_within_a_tie(tmp_path):
    lines = [line("10.0.0.1", at // 30, f"/p{at}") for at in range(300)]
    lines += [line("10.0.0.2", 0, f"/p{at}") for at in range(450)]
    log = ServiceLogs(written(tmp_path / "access.log", lines), keep_names="*").read()
    assert form_windows(log, None).members.lengths().tolist() == [210, 90, 200, 200, 50]


def test_unrelated_calls_get_no_order(edges_of, tmp_path):
    chance, names = random.Random(1), [f"s{at}" for at in range(50)]
    windows = [chance.sample(names, 10) for _ in range(250)]
    assert len(edges_of(one_log_each(tmp_path, windows))) < 3
