"""One provider in this process, and so one JVM, for all the tests of a module."""

import pytest

from veilmine_common.spark.master import Master
from veilmine_provider.embedded import serving_one_owner
from veilmine_provider.engines.spark.driver import LazyDriver


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """Where Spark keeps its shuffles and cached blocks."""
    return tmp_path_factory.mktemp("scratch")


@pytest.fixture(scope="module")
def host(scratch, tmp_path_factory):
    settings = tmp_path_factory.mktemp("spark-settings")
    (settings / "spark-defaults.conf").write_text(
        f"spark.local.dir {scratch}\n"
        # A careless operator's, which must not take effect.
        "spark.ui.enabled true\nspark.authenticate false\nspark.io.encryption.enabled false\n"
        "spark.driver.bindAddress 127.0.0.2\n"
        # Leaves the data in plain sight, should it not be encrypted.
        "spark.shuffle.compress false\nspark.rdd.compress false\n"
    )
    started = LazyDriver(Master.parse("local[2]"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_CONF_DIR", str(settings))
        started.driver()
    yield started
    started.stop()


@pytest.fixture(scope="module")
def context(host):
    return host.driver().context


@pytest.fixture(scope="module")
def invite(host, tmp_path_factory):
    path = tmp_path_factory.mktemp("spark") / "shop.invite"
    with serving_one_owner(host) as invite:
        path.write_text(invite.to_json())
        yield path
