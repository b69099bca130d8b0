"""Tenants are kept apart, and within their limits."""

import json

import pytest

import veilmine
from tests.support.harness import is_gone, started_provider, wait_until
from tests.support.sealed_jobs import LARGE, RUNAWAY, SMALL, job_of, leave, request, run
from veilmine_common.errors import BusyError, NoSuchJobError
from veilmine_common.patterns import Task

# A request of a megabyte.
WIDE = [range(400)] * 20_000, Task(1, max_length=1)


def test_no_tenant_can_see_fetch_or_cancel_anothers_job(provider):
    key = leave(provider.invite, SMALL)
    with job_of(provider.invite, key) as own, job_of(provider.add_tenant("rival"), key) as rival:
        own.wait(0)
        for attempt in (rival.watch, rival.end, lambda number: list(rival.download(number))):
            with pytest.raises(NoSuchJobError):
                attempt(0)
        # Nor can it take the job's place, by using the same id.
        assert list(rival.run_round(request(*SMALL)))
        assert list(own.download(0))[-1].last
        own.end(0)


def test_runaway_jobs_neither_starve_others_nor_outlive_a_revocation(tmp_path):
    with started_provider(tmp_path, workers=2, queue_per_tenant=1) as provider:
        keys = [leave(provider.invite, RUNAWAY) for _ in range(2)]
        with pytest.raises(BusyError, match=r"are waiting\. Try again in 5 seconds") as refusal:
            leave(provider.invite, SMALL)
        assert refusal.value.retry_seconds == 5
        runaway = provider.mining_worker()
        assert run(provider.add_tenant("neighbour"), SMALL)
        assert [each.state for each in provider.rounds()] == ["running", "queued", "fetched"]

        with job_of(provider.invite, keys[0]) as job:
            provider.command("revoke", "FIRST-SHOP")
            with pytest.raises(veilmine.AccessDeniedError):
                job.watch(0)
        assert wait_until(lambda: is_gone(runaway) and not provider.stored_files())


def test_the_operator_can_cancel_a_job(provider):
    key = leave(provider.invite, RUNAWAY)
    assert "Cancelled" in provider.command("cancel", key.job_id.hex()[:12])
    with job_of(provider.invite, key) as job, pytest.raises(NoSuchJobError, match="operator"):
        job.wait(0)


@pytest.mark.parametrize(
    ("limit", "work", "words"),
    [
        ({"round_seconds": 1}, RUNAWAY, "limit of 1 seconds"),
        ({"round_memory_mb": 50}, RUNAWAY, "limit of 50 MB of memory"),
        ({"result_mb": 1}, LARGE, "result is larger than this provider's limit of 1 MB"),
    ],
    ids=["time", "memory", "result"],
)
def test_a_job_past_a_limit_is_ended_and_the_server_goes_on(tmp_path, limit, work, words):
    with started_provider(tmp_path, **limit) as provider:
        with pytest.raises(veilmine.LimitError, match=words):
            run(provider.invite, work)
        assert [(each.state, each.starts) for each in provider.rounds()] == [("failed", 1)]
        assert not provider.stored_files()


def test_sizes_and_the_days_quota(tmp_path):
    with started_provider(tmp_path, rounds_per_day=2, storage_mb_per_tenant=7) as provider:
        with pytest.raises(veilmine.LimitError, match="upload is larger"):
            veilmine.mine([range(40)] * 20_000, provider=provider.invite, max_length=2)
        with job_of(provider.invite, leave(provider.invite, LARGE)) as job:
            job.wait(0)
            with pytest.raises(BusyError, match="Fetch or cancel some"):
                run(provider.invite, WIDE)
            job.end(0)
        assert run(provider.invite, SMALL)
        with pytest.raises(BusyError, match="quota of 2 rounds a day is spent") as refusal:
            run(provider.invite, SMALL)
        assert 0 < refusal.value.retry_seconds <= 24 * 3600
        assert run(provider.add_tenant("neighbour"), SMALL)
        used = map(json.loads, provider.command("usage", "--json").splitlines())
        assert [each["rounds"] for each in used] == [2, 0, 1]


def test_a_nearly_full_disk_takes_no_upload(tmp_path):
    with (
        started_provider(tmp_path, spare_disk_mb=10**12) as provider,
        pytest.raises(BusyError, match="disk is full"),
    ):
        run(provider.invite, SMALL)


def test_results_and_then_their_records_expire(tmp_path):
    with started_provider(tmp_path, retention_seconds=2) as provider:
        key = leave(provider.invite, SMALL)
        wait_until(lambda: provider.events("expired"))
        with job_of(provider.invite, key) as job, pytest.raises(NoSuchJobError, match="expired"):
            job.watch(0)
        assert wait_until(lambda: not provider.stored_files() and not provider.rounds())


def test_a_stored_job_is_sealed_and_its_key_goes_when_it_has_run(tmp_path):
    with started_provider(tmp_path, workers=1) as provider:
        blocker = leave(provider.invite, RUNAWAY)
        with job_of(provider.invite) as job:
            parts = list(request(*SMALL))
            job.upload(0, parts)
            provider.command("rotate-key")
            stored = b"".join(path.read_bytes() for path in provider.stored_files())
            assert job.key.job_id in stored
            assert not any(part.SerializeToString() in stored for part in parts)
            assert job.key.secret not in stored
            assert len(list(provider.state.glob("sealing-key-*"))) == 2

            with job_of(provider.invite, blocker) as other:
                other.end(0)
            job.wait(0)
            wait_until(lambda: len(list(provider.state.glob("sealing-key-*"))) == 1)
            assert [path.suffix for path in provider.stored_files()] == [".reply1"]
            # This client still holds the destroyed key's announcement.
            job.upload(1, request(*SMALL))
            job.wait(1)
