import pytest

from tests.support.groups import Shops
from veilmine_provider.embedded import serving_one_owner


@pytest.fixture(scope="module")
def invite(tmp_path_factory):
    """Of a provider in this process, which a test can watch or make lie."""
    path = tmp_path_factory.mktemp("provider") / "invite"
    with serving_one_owner() as served:
        path.write_text(served.to_json())
        yield path


@pytest.fixture
def group_of(invite, tmp_path):
    return lambda *names: Shops(tmp_path, lambda _: invite, names)


@pytest.fixture
def shops(group_of):
    return group_of("north", "south", "east")
