"""The owner leaves, and comes back for the result."""

import json
import stat

import numpy as np
import pytest

import veilmine
from tests.support import oracle
from tests.support.harness import (
    assert_one_line_failure,
    is_gone,
    run,
    started_provider,
    succeed,
    wait_until,
)
from tests.support.relay import relaying
from veilmine.mining import job_record
from veilmine.protocol import verification
from veilmine.settings import settings_folder
from veilmine_common.wire import mining_pb2 as wire

EXPECTED = oracle.itemsets(oracle.PAPER_BASKETS, 2)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with started_provider(tmp_path_factory.mktemp("detached")) as provider:
        yield provider


def submit(invite, **options):
    options = {"min_count": 2, "privacy": "symbols"} | options
    return veilmine.submit(oracle.PAPER_BASKETS, provider=invite, **options)


def detach(provider, *arguments, **options):
    flags = ("--provider", provider.invite, "--privacy", "symbols", "--detach")
    return succeed("veilmine", "mine", *arguments, *flags, **options).stdout.strip()


def test_a_job_outlives_the_provider_the_sales_file_and_the_folder(own, paper_file, tmp_path):
    succeed("veilmine", "mine", paper_file, "--min-count", "2", "-o", tmp_path / "direct.csv")
    job = detach(own, paper_file, "--min-count", "2", "-o", "rules.csv", cwd=tmp_path)
    own.kill()
    paper_file.unlink()
    assert "unknown" in succeed("veilmine", "jobs").stdout
    own.start()
    wait_until(lambda: veilmine.pending_job(job).status().state == "ready")
    assert "ready, kept until" in succeed("veilmine", "jobs").stdout
    assert "26 rules" in succeed("veilmine", "jobs", "fetch").stdout
    assert (tmp_path / "rules.csv").read_bytes() == (tmp_path / "direct.csv").read_bytes()
    assert not own.stored_files()
    assert not list((settings_folder() / "jobs").iterdir())


def test_the_record_is_the_owners_alone(own):
    job = submit(own.invite)
    job.fetch()
    folder = settings_folder() / "jobs"
    modes = sorted(stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir()))
    assert modes == [0o600, 0o600, 0o700]


def test_a_result_that_was_not_saved_can_be_fetched_again_without_the_provider(own, tmp_path):
    with relaying(own, tmp_path / "relay.invite"):
        job = submit(tmp_path / "relay.invite")
        assert "is kept until you save it" in succeed("veilmine", "jobs", "fetch").stderr
    assert job.status().state == "downloaded"
    refused = run("veilmine", "jobs", "fetch", "-o", tmp_path / "missing" / "rules.csv")
    assert_one_line_failure(refused, "missing")
    assert oracle.itemsets_of(job.fetch().itemsets) == EXPECTED


def test_a_selection_is_made_as_by_mine(own):
    options = {"min_count": 2, "maximal": True, "top_k": 1}
    fetched = submit(own.invite, **options).fetch()
    direct = veilmine.mine(oracle.PAPER_BASKETS, **options)
    assert list(fetched.itemsets) == list(direct.itemsets)
    assert (fetched.min_count, fetched.notes) == (direct.min_count, direct.notes)


def test_cancelling_frees_the_worker(own, slow_job):
    own.kill()
    own.start()
    job = detach(own, *slow_job)
    worker = own.mining_worker()
    succeed("veilmine", "jobs", "cancel", job)
    assert wait_until(lambda: is_gone(worker) and not own.stored_files())
    assert veilmine.pending_jobs() == []


def test_an_interrupted_fetch_leaves_the_job(own):
    def interrupt(stage, *_):
        if stage is veilmine.Stage.RECEIVING:
            raise KeyboardInterrupt

    job = submit(own.invite)
    with pytest.raises(KeyboardInterrupt):
        job.fetch(interrupt)
    assert job.status().state == "ready"
    assert oracle.itemsets_of(job.fetch().itemsets) == EXPECTED


def test_a_reply_that_was_tampered_with_is_not_kept(own, tmp_path):
    def flip(batches):
        flipped = wire.Batch()
        flipped.CopyFrom(batches[-1])
        flipped.ciphertext = flipped.ciphertext[::-1]
        return [*batches[:-1], flipped]

    with relaying(own, tmp_path / "relay.invite") as relay:
        relay.edit_reply = flip
        job = submit(tmp_path / "relay.invite")
        with pytest.raises(veilmine.TamperingError):
            job.fetch()
    assert oracle.itemsets_of(job.through(own.invite).fetch().itemsets) == EXPECTED


def test_another_tenants_invite_loses_no_job(own):
    job, other = submit(own.invite), own.add_tenant("neighbour")
    for action in ("cancel", "fetch"):
        refused = run("veilmine", "jobs", action, "--provider", other)
        assert_one_line_failure(refused, "another tenant's")
    assert oracle.itemsets_of(job.fetch().itemsets) == EXPECTED


def test_the_list_says_how_to_be_rid_of_a_job_that_is_gone(own):
    job = submit(own.invite)
    own.command("cancel", job.id)
    assert "veilmine jobs cancel" in succeed("veilmine", "jobs").stderr


def test_a_failed_verification_is_never_tried_again(own, monkeypatch):
    def reject(*_):
        raise veilmine.VerificationError("A count is wrong.")

    job = submit(own.invite)
    with monkeypatch.context() as patch:
        patch.setattr("veilmine.protocol.verification.verify", reject)
        with pytest.raises(veilmine.VerificationError):
            job.fetch()
    assert job.status().state == "rejected"
    assert_one_line_failure(run("veilmine", "jobs", "fetch"), "A count is wrong")


@pytest.fixture
def every_result_is_large(monkeypatch):
    monkeypatch.setattr(verification, "CHEAP_ITEMSETS", 0)
    monkeypatch.setattr(verification, "LEAST_ITEMSETS", 0)


@pytest.mark.usefixtures("every_result_is_large")
def test_a_job_is_checked_as_it_was_sent_unless_told_otherwise(own):
    job = veilmine.pending_job(submit(own.invite, verify="sample").id)
    assert "secret slices" in job.fetch().checked
    assert "whole result" in job.fetch(verify="full").checked
    with pytest.raises(veilmine.InputError, match="auto, full or sample"):
        job.fetch(verify="none")
    assert "26 rules" in succeed("veilmine", "jobs", "fetch", "--verify", "sample").stdout


@pytest.mark.usefixtures("every_result_is_large")
def test_a_record_of_version_1_opens_and_is_checked_in_full(own):
    path = settings_folder() / "jobs" / f"{submit(own.invite).id}.npz"
    with np.load(path) as stored:
        arrays = dict(stored)
    ticket = json.loads(arrays["ticket"].tobytes()) | {"version": 1, "verify_in_full": False}
    del ticket["verify"]
    np.savez(path, **arrays | {"ticket": np.frombuffer(json.dumps(ticket).encode(), np.uint8)})
    result = veilmine.pending_job().fetch()
    assert oracle.itemsets_of(result.itemsets) == EXPECTED
    assert "whole result" in result.checked


def test_a_job_whose_record_cannot_be_written_is_cancelled(own, monkeypatch):
    def fail(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(job_record.np, "savez", fail)
    with pytest.raises(veilmine.VeilmineError, match="No space"):
        submit(own.invite)
    assert own.rounds()[-1].state in ("cancelled", "fetched")
    assert veilmine.pending_jobs() == []


def test_a_provider_that_is_gone_for_good(own, tmp_path):
    with relaying(own, tmp_path / "relay.invite"):
        submit(tmp_path / "relay.invite")
    assert_one_line_failure(run("veilmine", "jobs", "cancel"), "--here")
    succeed("veilmine", "jobs", "cancel", "--here")
    assert veilmine.pending_jobs() == []


def test_refusals(own, paper_file):
    mine = ("veilmine", "mine", paper_file, "--detach")
    assert_one_line_failure(run(*mine), "needs --provider")
    assert_one_line_failure(run(*mine, "--provider", own.invite), "blind job")
    with pytest.raises(veilmine.InputError, match="No job is pending"):
        veilmine.pending_job()
    first, _ = submit(own.invite), submit(own.invite)
    with pytest.raises(veilmine.InputError, match="More than one"):
        veilmine.pending_job()
    (settings_folder() / "jobs" / f"{first.id}.npz").write_text("damaged")
    with pytest.raises(veilmine.InputError, match="damaged"):
        first.fetch()
