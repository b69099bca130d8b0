import pytest

pytest.register_assert_rewrite("tests.compatibility.versions")

from tests.compatibility.versions import unpack_release  # noqa: E402


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """Every module here is in the xdist group `released`, so this compiles its kernels once."""
    return unpack_release(tmp_path_factory.mktemp("released"))
