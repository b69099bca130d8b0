"""No tenant can fill a small disk, and each can have limits of its own."""

import json

import pytest

import veilmine
from tests.support import harness
from tests.support.accidents import MB, provider_on_faulty_machine
from tests.support.harness import assert_one_line_failure, wait_until
from tests.support.sealed_jobs import LARGE, RUNAWAY, SMALL, job_of, leave, run
from veilmine_provider.storage.state import StateDirectory


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    with provider_on_faulty_machine(tmp_path_factory.mktemp("disk"), spare_disk_mb=2) as both:
        yield both


@pytest.fixture
def own(both):
    return both[0]


@pytest.fixture
def machine(both):
    yield both[1]
    both[1].set_disk(None)


def rounds_of(provider, tenant):
    return [each for each in provider.rounds() if each.tenant == tenant]


def at_rest(provider, tenant):
    """The tenant's rounds, once each is ready or waits for room."""

    def settled():
        rounds = rounds_of(provider, tenant)
        waiting = [each for each in rounds if each.state == "queued" and each.needed_bytes]
        return (
            all(each.state in ("ready", "fetched") or each in waiting for each in rounds) and rounds
        )

    return wait_until(settled)


def take(invite, key):
    with job_of(invite, key) as job:
        job.wait(0)
        assert list(job.download(0))[-1].last
        job.end(0)


def test_unfetched_results_leave_room_for_others_and_none_is_lost(own, machine):
    machine.set_disk(36)
    hog = own.add_tenant("hog")
    keys = {key.job_id: key for key in [leave(hog, LARGE) for _ in range(6)]}
    rounds = at_rest(own, "hog")
    assert sorted(each.state for each in rounds) == ["queued"] * 4 + ["ready"] * 2
    assert wait_until(lambda: sum(path.stat().st_size for path in own.stored_files()) < 13 * MB)
    assert 15 * MB < own.metrics()["veilmine_share_bytes", "hog"] < 17 * MB
    assert run(own.add_tenant("neighbour"), LARGE)
    with pytest.raises(veilmine.BusyError, match=r"fill your 1\d MB there\. Fetch or cancel some"):
        take(hog, keys[next(each.job_id for each in rounds if each.state == "queued")])

    first_runs = [each.seconds for each in rounds]
    while keys:
        (ready, *_) = wait_until(lambda: [r for r in rounds_of(own, "hog") if r.state == "ready"])
        take(hog, keys.pop(ready.job_id))
    assert [(each.state, each.seconds) for each in rounds_of(own, "hog")] == [
        ("fetched", seconds) for seconds in first_runs
    ]


def test_a_share_follows_what_other_programs_take_and_free(own, machine):
    machine.set_disk(100, filler_mb=90)
    invite = own.add_tenant("squeezed")
    key = leave(invite, LARGE)
    assert [each.state for each in at_rest(own, "squeezed")] == ["queued"]
    with pytest.raises(veilmine.BusyError, match="disk is full"):
        take(invite, key)
    assert run(invite, SMALL)
    machine.set_disk(100)
    take(invite, key)


def test_what_the_disk_could_never_hold_is_refused_for_good(own, machine):
    machine.set_disk(10)
    invite = own.add_tenant("too large")
    with pytest.raises(veilmine.LimitError, match=r"result is larger .* limit of 5 MB"):
        run(invite, LARGE)
    with pytest.raises(veilmine.LimitError, match=r"upload is larger .* limit of 5 MB"):
        veilmine.mine([range(40)] * 20_000, provider=invite, max_length=2)
    machine.set_disk(14)
    own.command("limit", "too large", "disk_share_percent=90")
    assert run(invite, LARGE)


def test_a_blind_rounds_temporary_file_needs_room_in_the_share(own):
    invite = own.add_tenant("blind")
    options = {"provider": invite, "min_count": 1, "max_length": 2}
    veilmine.mine([range(70)] * 2, **options)
    (used,) = rounds_of(own, "blind")
    either = max(used.request_bytes, used.reply_bytes) // MB + 1
    own.command("limit", "blind", f"storage_mb_per_tenant={either}")
    with pytest.raises(veilmine.LimitError, match="upload with its result is larger"):
        veilmine.mine([range(70)] * 2, **options)


def test_a_round_that_waits_for_room_expires_or_fails_under_a_lower_limit(own, machine):
    machine.set_disk(100, filler_mb=90)
    for tenant, limit, end in (
        ("forgetful", "abandon_seconds=1", "expired"),
        ("lowered", "storage_mb_per_tenant=1", "failed"),
    ):
        leave(own.add_tenant(tenant), LARGE, detach=False)
        at_rest(own, tenant)
        own.command("limit", tenant, limit)
        assert wait_until(lambda: rounds_of(own, tenant)[0].state == end, 30)  # noqa: B023


@pytest.mark.parametrize(
    ("limit", "work", "words"),
    [
        ("result_mb=1", LARGE, "limit of 1 MB"),
        ("round_seconds=1", RUNAWAY, "limit of 1 seconds"),
        ("round_memory_mb=50", RUNAWAY, "limit of 50 MB of memory"),
    ],
    ids=["result", "time", "memory"],
)
def test_a_round_runs_under_its_tenants_own_limits(own, limit, work, words):
    name = limit.partition("=")[0]
    invite = own.add_tenant(name)
    own.command("limit", name, limit)
    with pytest.raises(veilmine.LimitError, match=words):
        run(invite, work)


def test_a_limit_is_one_tenants_until_it_is_given_back(own):
    invite = own.add_tenant("Deli")
    said = own.command("limit", "deli", "rounds-per-day=1", "upload_mb=5")
    assert said == "deli has the server's limits, except rounds_per_day=1 upload_mb=5.\n"
    assert run(invite, SMALL)
    with pytest.raises(veilmine.BusyError, match="quota of 1 rounds"):
        run(invite, SMALL)
    assert all(run(own.invite, SMALL) for _ in range(2))
    own.command("limit", "Deli", "rounds_per_day=default")
    assert run(invite, SMALL)
    listed = map(json.loads, own.command("tenants", "--json").splitlines())
    assert {each["tenant"]: each["own_limits"] for each in listed}["Deli"] == {"upload_mb": 5}


def test_a_tenants_own_workers_queue_and_retention(own):
    invite = own.add_tenant("brief")
    own.command("limit", "brief", "workers_per_tenant=1", "queue_per_tenant=1")
    keys = [leave(invite, RUNAWAY) for _ in range(2)]
    with pytest.raises(veilmine.BusyError, match="are waiting"):
        leave(invite, SMALL)
    assert [each.state for each in rounds_of(own, "brief")] == ["running", "queued"]
    for key in reversed(keys):
        with job_of(invite, key) as job:
            job.end(0)
    assert run(own.invite, SMALL)
    own.command("limit", "brief", "retention_seconds=1")
    assert wait_until(lambda: not rounds_of(own, "brief"), 30)
    assert rounds_of(own, "first-shop")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nobody", "upload_mb=1"], "No tenant is called"),
        (["founder", "upload_mb=1", "workers=1"], "for the whole server"),
        (["founder", "speed=1"], "no limit 'speed'"),
        (["founder", "disk_share_percent=101"], "from 1 to 100"),
        (["founder", "upload_mb"], "like upload_mb=8000"),
    ],
)
def test_an_unusable_limit_changes_nothing(own, arguments, words):
    refused = harness.run("veilmine-provider", "limit", *arguments, "--state", own.state)
    assert_one_line_failure(refused, words)
    with StateDirectory(own.state).database() as database:
        assert not database.rows("SELECT * FROM limits WHERE tenant IN ('founder', 'nobody')")
