import pytest

from veilmine import read_baskets


@pytest.fixture
def save(tmp_path):
    def save(content, name="sales.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(save):
    return lambda content, **options: read_baskets(save(content), **options)
