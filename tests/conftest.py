"""What every test gets: seeded examples, a private folder of its own, and a running provider."""

import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support.harness")

from tests.support import harness, oracle  # noqa: E402
from tests.support.system import IS_WINDOWS  # noqa: E402

TESTS = Path(__file__).parent
# These need Spark, POSIX signals or the released commit, which does not run on Windows.
if IS_WINDOWS:
    collect_ignore = [
        *("compatibility", "spark", "trials", "client/hiding/test_on_spark.py"),
        *(path for path in TESTS.glob("integration/test_*.py") if path.stem != "test_systems"),
    ]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--real-data", metavar="DIR", help="also test on DIR/data and DIR/cases")


def pytest_configure():
    # Under nohup or in the background these are ignored, and would be by every process that a
    # test starts. A signal that has a handler goes back to its default there.
    for number in (signal.SIGINT,) if IS_WINDOWS else (signal.SIGHUP, signal.SIGINT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items):
    """Leave out what is for another system. Chromium is driven over descriptors Windows lacks."""
    other = "posix" if IS_WINDOWS else "windows"
    items[:] = [
        item
        for item in items
        if not (item.get_closest_marker(other) or (IS_WINDOWS and "browser" in item.fixturenames))
    ]


def pytest_ignore_collect(collection_path, config):
    return (collection_path.name == "real_data" and not config.getoption("--real-data")) or None


@pytest.fixture(autouse=True)
def own_settings(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("settings")))


@pytest.fixture(scope="session")
def provider(tmp_path_factory):
    with harness.started_provider(tmp_path_factory.mktemp("provider")) as started:
        yield started


@pytest.fixture
def paper_file(tmp_path):
    return harness.write_baskets(tmp_path / "sales.csv", oracle.PAPER_BASKETS)
