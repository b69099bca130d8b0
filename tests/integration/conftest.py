"""These tests start real processes of both parties, which talk over TLS on loopback."""

import random

import pytest

from tests.support.harness import write_baskets


@pytest.fixture(scope="session")
def slow_job(tmp_path_factory):
    """Arguments that keep a provider busy for far longer than any test waits."""
    chance = random.Random(1)
    baskets = [[f"p{item}" for item in chance.sample(range(60), 30)] for _ in range(20_000)]
    sales = write_baskets(tmp_path_factory.mktemp("slow") / "sales.csv", baskets)
    return [sales, "--layout", "baskets", "--min-support", "4%", "--engine", "mlxtend"]


@pytest.fixture(scope="session")
def slow_blind_job(tmp_path_factory):
    chance = random.Random(1)
    baskets = [[f"p{item}" for item in chance.sample(range(300), 5)] for _ in range(6000)]
    sales = write_baskets(tmp_path_factory.mktemp("slow") / "sales.csv", baskets)
    return [sales, "--layout", "baskets", "--min-count", "50", "--privacy", "blind"]
