"""Starting, interrupting and losing processes."""

import os
import pty
import random
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest

import veilmine
from tests.harness import (
    BIN,
    assert_one_line_failure,
    started_provider,
    succeed,
    wait_until,
    write_baskets,
)
from tests.oracle import PAPER_BASKETS


@pytest.fixture(scope="module")
def slow_job(tmp_path_factory):
    """Arguments that keep a provider busy for far longer than any test waits."""
    chance = random.Random(1)
    baskets = [[f"p{item}" for item in chance.sample(range(60), 30)] for _ in range(20_000)]
    sales = write_baskets(tmp_path_factory.mktemp("slow") / "sales.csv", baskets)
    return [sales, "--layout", "baskets", "--min-support", "4%", "--engine", "mlxtend"]


@contextmanager
def client(*arguments, **options):
    command = [BIN / "veilmine", "mine", *arguments]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(process):
    output, errors = process.communicate(timeout=120)
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def embedded_provider(process, busy):
    def find():
        children = psutil.Process(process.pid).children()
        return [child for child in children if "veilmine_provider.embedded" in child.cmdline()]

    (child,) = wait_until(find)
    if busy:
        wait_until(lambda: any("pandas" in region.path for region in child.memory_maps()))
    return child


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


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


@pytest.fixture(scope="module")
def slow_blind_job(tmp_path_factory):
    chance = random.Random(1)
    baskets = [[f"p{item}" for item in chance.sample(range(500), 5)] for _ in range(16_000)]
    sales = write_baskets(tmp_path_factory.mktemp("slow") / "sales.csv", baskets)
    return [sales, "--layout", "baskets", "--min-count", "50", "--privacy", "blind"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_blind_workers_end_with_the_embedded_provider(slow_blind_job, stop):
    with client(*slow_blind_job) as process:
        child = embedded_provider(process, busy=False)
        workers = wait_until(child.children)
        os.killpg(process.pid, stop)
        assert "Traceback" not in finished(process).stderr
    wait_until(lambda: all(map(is_gone, [child, *workers])), seconds=30)


def test_a_client_that_leaves_frees_the_blind_workers(tmp_path):
    # Two segments of a wide product for pairs: the work begins before the upload ends.
    baskets = [[f"p{number % 500}", f"p{number * 7 % 500}"] for number in range(17_000)]
    sales = write_baskets(tmp_path / "sales.csv", baskets)
    with started_provider(tmp_path / "provider") as provider:
        options = ("--layout", "baskets", "--min-count", "2", "--budget", "9GB")
        with client(sales, *options, "--provider", provider.invite):
            workers = wait_until(psutil.Process(provider.process.pid).children)
        assert wait_until(lambda: "the caller left" in provider.log)
        assert wait_until(lambda: all(map(is_gone, workers)))


def test_a_lost_worker_fails_its_job_and_is_replaced(slow_blind_job, tmp_path):
    with started_provider(tmp_path) as provider:
        with client(*slow_blind_job, "--provider", provider.invite) as process:
            wait_until(psutil.Process(provider.process.pid).children)[0].kill()
            assert_one_line_failure(finished(process), "worker stopped")
        result = veilmine.mine(PAPER_BASKETS, min_count=2, provider=provider.invite)
        assert len(result.itemsets) == 14


def test_losing_a_remote_provider_is_explained(slow_job, tmp_path):
    with (
        started_provider(tmp_path) as provider,
        client(*slow_job, "--provider", provider.invite, "--privacy", "symbols") as process,
    ):
        wait_until(lambda: "accepted" in provider.log)
        provider.process.terminate()
        assert_one_line_failure(finished(process), "connection broke")
        assert provider.process.wait(60) == 0


def test_revoking_ends_a_running_job(slow_job, tmp_path):
    with (
        started_provider(tmp_path) as provider,
        client(*slow_job, "--provider", provider.invite, "--privacy", "symbols") as process,
    ):
        wait_until(lambda: "accepted" in provider.log)
        succeed("veilmine-provider", "revoke", "first-shop", "--state", provider.state)
        assert_one_line_failure(finished(process), "revoked")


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
