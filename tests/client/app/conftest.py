import pytest

from tests.support.app import started_app


@pytest.fixture
def app(tmp_path):
    with started_app(tmp_path) as started:
        yield started
        started.process.kill()
        assert "Traceback" not in started.process.stderr.read()
