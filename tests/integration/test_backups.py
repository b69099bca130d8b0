"""A provider is backed up while it serves, and restored after each way of losing it."""

import json
import shutil
import zipfile

import pytest

import veilmine
from tests.support import accidents
from tests.support.harness import assert_one_line_failure, run, started_provider, wait_until
from tests.support.sealed_jobs import assert_exact, assert_mines, ready_job
from tests.support.system import is_private


@pytest.fixture
def own(tmp_path):
    with started_provider(tmp_path / "provider") as provider:
        yield provider


def serve(provider):
    options = ("--state", provider.state, "--listen=127.0.0.1:0", "--metrics=off")
    return run("veilmine-provider", "serve", *options)


def assert_revoked(invite):
    with pytest.raises(veilmine.AccessDeniedError):
        assert_mines(invite)


def assert_lost(job):
    assert job.status().state == "gone"
    with pytest.raises(veilmine.NoSuchJobError, match=r"lost the data.*Send it again"):
        job.fetch()


def test_a_restore_over_a_killed_provider_keeps_its_jobs_and_its_revocations(own):
    leaver, earlier = own.add_tenant("leaver"), ready_job(own.invite)
    backup = accidents.back_up(own)
    assert is_private(backup)
    assert set(zipfile.ZipFile(backup).namelist()) == {"backup.json", "keys.json", "provider.db"}
    refused = run("veilmine-provider", "restore", backup, "--state", own.state)
    assert_one_line_failure(refused, "Stop it first")

    own.command("revoke", "leaver")
    newcomer, later = own.add_tenant("newcomer"), ready_job(own.invite)
    used = own.command("usage", "--json")
    own.kill()
    said = accidents.restore(own, backup).stdout
    assert "with access: first-shop, founder, newcomer." in said
    assert "stay so: leaver." in said
    assert (own.state / "replaced-1/provider.db").exists()
    assert own.command("usage", "--json") == used
    own.start()
    assert_revoked(leaver)
    assert_mines(newcomer)
    assert_exact(earlier.fetch())
    assert_exact(later.fetch())


def test_a_damaged_database_is_refused_and_then_restored(own):
    leaked, waiting = own.add_tenant("deli"), ready_job(own.invite)
    backup = accidents.back_up(own)
    old_invite = shutil.copy(leaked, own.folder / "old.invite")
    own.command("revoke", "deli")
    new_invite, good = own.add_tenant("deli"), backup.read_bytes()
    # No query of a starting server reads this index.
    accidents.damage_database(own, "sqlite_autoindex_rounds_1")
    assert_one_line_failure(serve(own), "provider.db", "veilmine-provider restore")
    again = run("veilmine-provider", "backup", "--state", own.state, "-o", backup)
    assert_one_line_failure(again, "provider.db")
    assert backup.read_bytes() == good

    (own.state / "provider.db").write_bytes(b"not a database")
    accidents.restore(own, backup)
    own.start()
    assert_revoked(old_invite)
    assert_mines(new_invite)
    assert_exact(waiting.fetch())


@pytest.mark.parametrize("revokes", [True, False])
def test_a_copy_put_over_the_database_by_hand_is_noticed_before_the_wal_harms_it(own, revokes):
    leaver = own.add_tenant("leaver")
    copy = accidents.copy_database(own)
    if revokes:
        own.command("revoke", "leaver")
    accidents.restart_and_checkpoint(own)
    ready_job(own.invite)
    accidents.copy_over_database(own, copy)
    database = own.state / "provider.db"
    assert database.with_name("provider.db-wal").stat().st_size
    for refused in (serve(own), run("veilmine-provider", "tenants", "--state", own.state)):
        assert_one_line_failure(refused, "older copy", f"restore {database} --state {own.state}")
    assert database.read_bytes() == copy.read_bytes()

    accidents.restore(own, database)
    own.start()
    (assert_revoked if revokes else assert_mines)(leaver)
    assert_mines(own.invite)


def test_a_restore_into_a_fresh_folder_settles_jobs_and_asks_the_old_one(own):
    leaver, job = own.add_tenant("leaver"), ready_job(own.invite)
    own.command("limit", "first-shop", "rounds_per_day=50")
    backup = accidents.back_up(own)
    own.command("revoke", "leaver")
    own.kill()
    fresh = run("veilmine-provider", "restore", backup, "--state", own.folder / "fresh")
    assert "stay so: leaver." in fresh.stdout

    old = accidents.lose_state(own)
    unknowing = accidents.restore(own, backup)
    assert "with access: first-shop, founder, leaver." in unknowing.stdout
    assert "must be sent again: 1." in unknowing.stdout
    assert "no record of revocations" in unknowing.stderr
    accidents.restore(own, backup, "--old-state", old)
    own.start()
    assert_revoked(leaver)
    assert_lost(job)
    assert_mines(own.invite)
    listed = json.loads(own.command("tenants", "--json").splitlines()[0])
    assert (listed["own_limits"], listed["stored_bytes"]) == ({"rounds_per_day": 50}, 0)


def test_a_job_whose_file_goes_while_serving_is_settled(own):
    job = ready_job(own.invite)
    accidents.lose_round_files(own)
    wait_until(lambda: own.events("lost"), seconds=30)
    assert_lost(job)
