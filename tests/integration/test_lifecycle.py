"""Starting, interrupting and losing the embedded provider."""

import os
import pty
import signal
import socket

import psutil
import pytest

import veilmine
from tests.support.harness import (
    assert_one_line_failure,
    client,
    finished,
    is_gone,
    succeed,
    wait_until,
    wait_until_mining,
)
from tests.support.oracle import PAPER_BASKETS


def embedded_provider(process, busy):
    def find():
        children = psutil.Process(process.pid).children()
        return [child for child in children if "veilmine_provider.embedded" in child.cmdline()]

    (child,) = wait_until(find)
    if busy:
        wait_until_mining(child)
    return child


@pytest.mark.parametrize("busy", [False, True], ids=["starting", "mining"])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_the_embedded_provider_ends_with_its_client(slow_job, tmp_path, stop, busy):
    with client(*slow_job, "-o", tmp_path / "rules.csv") as process:
        child = embedded_provider(process, busy)
        os.killpg(process.pid, stop)
        done = finished(process)
    wait_until(lambda: is_gone(child), seconds=30)
    assert not list(tmp_path.iterdir())
    assert "Traceback" not in done.stderr
    assert done.returncode == (-9 if stop == signal.SIGKILL else 130)


@pytest.mark.parametrize("busy", [False, True], ids=["starting", "mining"])
def test_losing_the_embedded_provider_is_explained(slow_job, busy):
    with client(*slow_job) as process:
        embedded_provider(process, busy).kill()
        assert_one_line_failure(finished(process), "embedded provider stopped")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_blind_workers_end_with_the_embedded_provider(slow_blind_job, stop):
    with client(*slow_blind_job) as process:
        child = embedded_provider(process, busy=False)
        workers = wait_until(child.children)
        os.killpg(process.pid, stop)
        assert "Traceback" not in finished(process).stderr
    wait_until(lambda: all(map(is_gone, [child, *workers])), seconds=30)


def test_a_terminal_shows_the_providers_progress(slow_job):
    screen, terminal = pty.openpty()
    with (
        os.fdopen(screen, "rb", 0) as shown,
        client(*slow_job, stderr=terminal, env=os.environ | {"TERM": "xterm"}),
    ):
        os.close(terminal)
        assert wait_until(lambda: b"Finding itemsets" in shown.read(65536))


def test_a_call_leaves_no_process_and_ignores_proxies(monkeypatch):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        for name in ("no_proxy", "no_grpc_proxy"):
            monkeypatch.delenv(name, raising=False)
        result = veilmine.mine(PAPER_BASKETS, min_count=2)
    assert result.disclosure.process_id != os.getpid()
    assert not psutil.pid_exists(result.disclosure.process_id)


@pytest.mark.parametrize("stage", [veilmine.Stage.SENDING, veilmine.Stage.RECEIVING])
def test_a_progress_listener_can_stop_the_job(provider, stage):
    def stop(current, done, total):
        if current is stage:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        veilmine.mine(PAPER_BASKETS, provider=provider.invite, privacy="symbols", progress=stop)


# Keeps the provider's main thread inside numba's compiler lock, until a job has had the time to
# start building numba's target context. That takes the context's own lock, and then this one.
SLOW_START = """
import sys, threading
if "veilmine_provider.embedded" in sys.orig_argv:
    from numba.core.compiler_lock import global_compiler_lock as lock
    from numba.core.cpu import CPUContext

    is_building, acquire, build = threading.Event(), lock.acquire, CPUContext.__init__

    def acquire_and_wait():
        acquire()
        if threading.current_thread() is threading.main_thread():
            is_building.wait(30)

    def announce_and_build(*arguments):
        is_building.set()
        build(*arguments)

    lock.acquire, CPUContext.__init__ = acquire_and_wait, announce_and_build
"""


def test_a_job_that_arrives_while_the_miner_is_loading_ends(paper_file, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SLOW_START)
    variables = os.environ | {"PYTHONPATH": str(tmp_path)}
    mined = succeed("veilmine", "mine", paper_file, "--min-count", 2, env=variables)
    assert "14 itemsets" in mined.stdout
