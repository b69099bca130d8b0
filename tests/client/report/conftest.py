import functools

import pytest

import veilmine
from veilmine.sample_shop import write_sample_shop


@pytest.fixture(scope="session")
def embedded():
    with veilmine.EmbeddedProvider() as started:
        yield started


@pytest.fixture(scope="session")
def mine(embedded):
    return functools.partial(veilmine.mine, provider=embedded)


@pytest.fixture(scope="session")
def deli(tmp_path_factory):
    path = tmp_path_factory.mktemp("deli") / "orders.csv"
    write_sample_shop(path)
    return path
