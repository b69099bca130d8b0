"""When a JVM starts and ends, and what is said when none can."""

import os
import socket
import sys
from contextlib import suppress

import psutil
import pytest

import veilmine
from tests.support.harness import assert_one_line_failure, run, started_provider, wait_until
from tests.support.oracle import PAPER_BASKETS, itemsets, itemsets_of
from veilmine_common.errors import ExchangeError, InputError
from veilmine_common.spark.master import SECRET_FILE_VARIABLE, SECRET_VARIABLE, Master
from veilmine_common.spark.session import open_spark


@pytest.fixture(autouse=True)
def no_secret(monkeypatch):
    monkeypatch.delenv(SECRET_VARIABLE, raising=False)
    monkeypatch.delenv(SECRET_FILE_VARIABLE, raising=False)


def jvms_of(process_id):
    """Not the shells and the launcher that come before it, which have much the same arguments."""
    jvms = []
    for child in psutil.Process(process_id).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            words = child.cmdline()
            is_launcher = "org.apache.spark.launcher.Main" in words
            if "pyspark-shell" in words and words[0].endswith("java") and not is_launcher:
                jvms.append(child)
    return jvms


def test_an_embedded_job_is_silent_and_leaves_no_jvm_and_no_file(tmp_path, monkeypatch, capfd):
    jvms = set()

    def note_jvms(stage, done, total):
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):
                if "veilmine_provider.embedded" in child.cmdline():
                    jvms.update(jvms_of(child.pid))

    (tmp_path / "settings").mkdir()
    (tmp_path / "settings/spark-defaults.conf").write_text(f"spark.local.dir {tmp_path}")
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path / "settings"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    result = veilmine.mine(PAPER_BASKETS, min_count=2, engine="spark", progress=note_jvms)
    assert [jvm.is_running() for jvm in jvms] == [False]
    assert itemsets_of(result.itemsets) == itemsets(PAPER_BASKETS, 2)
    assert capfd.readouterr() == ("", "")
    assert [path.name for path in tmp_path.iterdir()] == ["settings"]


def test_only_a_spark_job_starts_a_jvm_and_a_lost_one_is_replaced(tmp_path):
    with started_provider(tmp_path) as provider:
        options = {"min_count": 2, "provider": provider.invite, "privacy": "symbols"}
        veilmine.mine(PAPER_BASKETS, **options)
        assert not jvms_of(provider.process.pid)

        def kill_the_jvm(stage, done, total):
            if stage is veilmine.Stage.QUEUED and not killed:
                killed.extend(wait_until(lambda: jvms_of(provider.process.pid)))
                os.killpg(killed[0].pid, 9)

        killed = []
        with pytest.raises(ExchangeError, match="VEILMINE_SPARK_LOG"):
            veilmine.mine(PAPER_BASKETS, engine="spark", progress=kill_the_jvm, **options)
        result = veilmine.mine(PAPER_BASKETS, engine="spark", max_length=1, **options)
        assert len(result.itemsets) == 5
        (jvm,) = jvms_of(provider.process.pid)
    # The provider was killed, with no chance to stop it.
    assert wait_until(lambda: not jvm.is_running() or jvm.status() == psutil.STATUS_ZOMBIE)


def test_without_pyspark_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    with pytest.raises(InputError, match=r"pip install 'veilmine\[spark\]'"), open_spark():
        pass


def test_without_java_the_message_names_the_package(paper_file, tmp_path):
    variables = os.environ | {"JAVA_HOME": str(tmp_path)}
    done = run("veilmine", "mine", paper_file, "--engine", "spark", env=variables)
    assert_one_line_failure(done, "openjdk-17-jre-headless")


def test_an_old_java_is_refused(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/java").write_text("#!/bin/sh\necho 'openjdk version \"1.8.0_402\"' >&2\n")
    (tmp_path / "bin/java").chmod(0o700)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(InputError, match="does not run on Java 8"), open_spark():
        pass


def test_an_unreachable_master_is_an_error(monkeypatch):
    monkeypatch.setenv(SECRET_VARIABLE, "secret")
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"spark://127.0.0.1:{unanswered.getsockname()[1]}"
        with pytest.raises(ExchangeError, match=f"{url} cannot be reached"), open_spark(url):
            pass


@pytest.mark.parametrize(
    ("master", "words"),
    [("yarn", "local[N]"), ("spark://host", "HOST:PORT"), ("spark://127.0.0.1:1", SECRET_VARIABLE)],
)
def test_serve_refuses_a_master_that_cannot_work(provider, master, words):
    options = ("--state", provider.state, "--listen", "127.0.0.1:0", "--spark", master)
    assert_one_line_failure(run("veilmine-provider", "serve", *options), words)


def test_the_secret_comes_from_a_file_and_is_never_shown(tmp_path, monkeypatch):
    monkeypatch.setenv(SECRET_FILE_VARIABLE, str(tmp_path / "secret"))
    with pytest.raises(InputError, match="cannot be read"):
        Master.parse("spark://127.0.0.1:1")
    (tmp_path / "secret").write_text("sesame\n")
    master = Master.parse("spark://127.0.0.1:1")
    assert master.secret == "sesame"
    assert "sesame" not in repr(master)
