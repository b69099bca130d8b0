import functools

import pytest

import veilmine
from veilmine.sample_shop import write_sample_shop


@pytest.fixture(scope="session")
def mine():
    """`veilmine.mine`, with one embedded provider for all these tests."""
    with veilmine.EmbeddedProvider() as provider:
        yield functools.partial(veilmine.mine, provider=provider)


@pytest.fixture(scope="session")
def deli(tmp_path_factory):
    path = tmp_path_factory.mktemp("deli") / "orders.csv"
    write_sample_shop(path)
    return path
