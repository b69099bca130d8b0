"""An accepted round runs once and to the same result, whatever is killed or cut."""

import os
import signal
from collections import Counter

import pytest

import veilmine
from tests.support import oracle
from tests.support.harness import (
    assert_one_line_failure,
    client,
    finished,
    is_gone,
    started_provider,
    wait_until,
)
from tests.support.relay import relaying
from veilmine import Stage
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.storage.state import StateDirectory

# Wide enough for a blind request and its reply to take several calls each.
BASKETS = [[f"p{number % 60}", f"p{number * 7 % 60}", "bag"] for number in range(6000)]
EXPECTED = oracle.itemsets(BASKETS, 50, 2)


def mine(invite, privacy, **options):
    result = veilmine.mine(
        BASKETS, min_count=50, max_length=2, provider=invite, privacy=privacy, **options
    )
    return oracle.itemsets_of(result.itemsets)


def once(when, act):
    """A progress listener, and a list that shows whether it acted."""

    def listener(stage, done, total):
        if not acted and when(stage, done):
            acted.append(act())

    acted = []
    return listener, acted


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with started_provider(tmp_path_factory.mktemp("durable")) as provider:
        yield provider


@pytest.fixture
def restart(own):
    def kill_and_start():
        own.kill()
        own.start()

    return kill_and_start


def assert_ran_once(provider, before):
    (round_,) = provider.rounds()[before:]
    assert round_.state == "fetched"
    for event in ("accepted", "ready"):
        assert [line["job"] for line in provider.events(event)].count(round_.job_id.hex()) == 1
    assert not provider.stored_files()
    return round_


@pytest.mark.parametrize(
    ("privacy", "when"),
    [
        ("symbols", lambda stage, _: stage in (Stage.QUEUED, Stage.MINING, Stage.COMPILING)),
        ("symbols", lambda stage, _: stage is Stage.RECEIVING),
        ("blind", lambda stage, done: stage is Stage.ENCRYPTING and done > 60),
        ("blind", lambda stage, _: stage is Stage.RECEIVING),
    ],
    ids=["running", "ready", "uploading", "downloading"],
)
def test_a_client_rides_out_a_killed_provider(own, restart, privacy, when):
    # With no warm worker, the round is still running when the client first asks.
    restart()
    before, (listener, acted) = len(own.rounds()), once(when, restart)
    assert mine(own.invite, privacy, progress=listener) == EXPECTED
    assert acted
    assert_ran_once(own, before)


@pytest.mark.parametrize("privacy", ["symbols", "blind"])
def test_a_round_outlives_its_worker(own, restart, privacy):
    def victims():
        workers = own.workers()
        return workers if privacy == "symbols" else [c for w in workers for c in w.children()]

    restart()
    before = len(own.rounds())
    listener, acted = once(lambda *_: victims(), lambda: victims()[0].kill())
    assert mine(own.invite, privacy, progress=listener) == EXPECTED
    assert acted
    assert assert_ran_once(own, before).starts == 2


def test_a_round_that_keeps_losing_its_worker_fails_clearly(own, restart, slow_job):
    def kill_workers(*_):
        for worker in own.workers():
            if not is_gone(worker):
                worker.kill()

    restart()
    options = {"min_support": "4%", "engine": "mlxtend", "privacy": "symbols"}
    with pytest.raises(veilmine.ExchangeError, match="A worker stopped"):
        veilmine.mine(slow_job[0], provider=own.invite, progress=kill_workers, **options)
    assert own.rounds()[-1].starts == 3


@pytest.mark.parametrize("lost", ["before", "after"])
def test_every_call_can_be_lost_and_repeated(own, tmp_path, lost):
    tries = Counter()

    def lose_the_first_try(request):
        if isinstance(request, wire.UploadRequest | wire.DownloadRequest):
            tries[request.SerializeToString()] += 1
            if tries[request.SerializeToString()] == 1:
                raise veilmine.UnreachableError("cut")

    before, charged = len(own.rounds()), own.command("usage", "--json")
    with relaying(own, tmp_path / "relay.invite") as relay:
        setattr(relay, lost, lose_the_first_try)
        assert mine(tmp_path / "relay.invite", "blind") == EXPECTED
    assert len(tries) > 4
    assert set(tries.values()) == {2}
    assert assert_ran_once(own, before).starts == 1
    assert f'"rounds": {before},' in charged
    assert f'"rounds": {before + 1},' in own.command("usage", "--json")


def test_a_replayed_request_is_not_run_again(own, tmp_path):
    sent, before = [], len(own.rounds())
    with relaying(own, tmp_path / "relay.invite") as relay:
        relay.before = sent.append
        mine(tmp_path / "relay.invite", "symbols")
        relay.forward(None, next(each for each in sent if isinstance(each, wire.UploadRequest)))
    assert assert_ran_once(own, before).starts == 1


@pytest.mark.parametrize("job", ["slow_job", "slow_blind_job"])
def test_ctrl_c_cancels_the_job_and_frees_the_worker(own, restart, request, job):
    restart()
    options = ["--provider", own.invite] + ["--privacy", "symbols"] * (job == "slow_job")
    with client(*request.getfixturevalue(job), *options) as process:
        if job == "slow_job":
            family = [own.mining_worker()]
        else:
            (worker,) = wait_until(own.workers)
            family = [worker, *wait_until(worker.children)]
        os.killpg(process.pid, signal.SIGINT)
        assert finished(process).returncode == 130
    assert own.rounds()[-1].state == "cancelled"
    assert wait_until(lambda: all(map(is_gone, family)) and not own.stored_files(), seconds=30)


def test_a_provider_that_stays_away_is_explained(slow_job, tmp_path):
    variables = os.environ | {"VEILMINE_PATIENCE": "1"}
    with started_provider(tmp_path) as provider:
        options = ("--provider", provider.invite, "--privacy", "symbols")
        with client(*slow_job, *options, env=variables) as process:
            (worker,) = wait_until(provider.workers)
            provider.kill()
            assert_one_line_failure(finished(process), "connection broke")
    assert wait_until(lambda: is_gone(worker))


def test_a_client_hears_of_a_database_that_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setenv("VEILMINE_PATIENCE", "1")
    with (
        started_provider(tmp_path) as provider,
        StateDirectory(provider.state).database() as database,
    ):
        database.change(
            "CREATE TRIGGER broken BEFORE UPDATE ON rounds WHEN new.state = 'ready'"
            " BEGIN SELECT raise(FAIL, 'broken'); END"
        )
        job = veilmine.submit(BASKETS, min_count=50, provider=provider.invite, privacy="symbols")
        with pytest.raises(veilmine.BusyError, match="database cannot be written"):
            job.fetch()
        database.change("DROP TRIGGER broken")
        wait_until(lambda: job.status().state == "ready")
        assert len(provider.events("cannot write the database")) == 1
        assert [each.starts for each in provider.rounds()] == [1]


def test_sigterm_lets_a_running_job_finish_and_be_fetched(tmp_path):
    with started_provider(tmp_path) as provider:
        listener, acted = once(lambda *_: provider.workers(), provider.process.terminate)
        assert mine(provider.invite, "symbols", progress=listener) == EXPECTED
        assert acted
        assert provider.process.wait(60) == 0
        assert provider.events("draining")[0]["running"] == 1
        assert_ran_once(provider, 0)


def test_a_job_that_outlasts_the_drain_stays_accepted_and_is_not_charged(slow_job, tmp_path):
    with started_provider(tmp_path, drain_seconds=0) as provider:
        with client(*slow_job, "--provider", provider.invite, "--privacy", "symbols"):
            wait_until(provider.workers)
            provider.process.terminate()
            assert provider.process.wait(60) == 0
        assert [(each.state, each.seconds) for each in provider.rounds()] == [("queued", 0)]
