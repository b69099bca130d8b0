"""The owner's side recovers by itself from damaged files, a full disk and `kill -9`."""

import os
import re
import shutil
import subprocess
from contextlib import suppress

import pytest

import veilmine
from tests.support import oracle
from tests.support import owner_accidents as accidents
from tests.support.harness import assert_one_line_failure, client, finished, run, succeed
from veilmine.mining.job_record import JobRecord
from veilmine.settings import settings_folder

REMOTE_WORDS = re.compile(accidents.REMOTE_WORDS, re.I)


def hidden_files(folder):
    return sorted(folder.glob(".*"))


def test_mine_and_hide_outlast_a_full_disk_and_a_damaged_cache(paper_file, tmp_path):
    cache = tmp_path / "cache"
    in_cache = {"NUMBA_CACHE_DIR": str(cache)}
    mine, variables = ("veilmine", "mine", paper_file, "--min-count", 2), os.environ | in_cache
    first = succeed(*mine, env=accidents.with_full_disk(tmp_path) | in_cache)
    assert "14 itemsets" in first.stdout
    hide = ("veilmine", "hide", paper_file, "--min-count", 2, "--min-confidence", "50%", "--top", 1)
    succeed(*hide, "-o", tmp_path / "first.csv", env=variables)
    accidents.damage(cache, "cut short")
    succeed(*hide, "-o", tmp_path / "second.csv", env=variables)
    assert (tmp_path / "first.csv").read_bytes() == (tmp_path / "second.csv").read_bytes()
    accidents.damage(cache, "one bit flipped")
    assert succeed(*mine, env=variables).stdout == first.stdout


@pytest.mark.parametrize("name", ["rules.csv", "rules.xlsx"])
def test_a_draft_is_deleted_once_its_writer_is_killed(paper_file, tmp_path, name):
    (folder := tmp_path / "out").mkdir()
    stopping = {"env": accidents.stopping_before("os.rename", tmp_path), "stdin": subprocess.PIPE}
    arguments = (paper_file, "--min-count", "2", "-o", folder / name)
    with client(*arguments, **stopping) as survivor:
        assert survivor.stdout.readline() == "stopped\n"
        of_survivor = hidden_files(folder)
        with client(*arguments, **stopping) as victim:
            assert victim.stdout.readline() == "stopped\n"
        assert len(hidden_files(folder)) == 2 * len(of_survivor) > 0
        succeed("veilmine", "mine", *arguments)
        assert hidden_files(folder) == of_survivor
        assert finished(survivor).returncode == 0
    assert list(folder.iterdir()) == [folder / name]


def test_any_command_deletes_the_drafts_in_its_folder_and_of_jobs(provider, paper_file, tmp_path):
    stopping = {"env": accidents.stopping_before("os.rename", tmp_path), "stdin": subprocess.PIPE}
    detach = ("--provider", provider.invite, "--privacy", "symbols", "--detach")
    for arguments in (("-o", tmp_path / "rules.csv"), detach):
        with client(paper_file, "--min-count", "2", *arguments, **stopping) as victim:
            assert victim.stdout.readline() == "stopped\n"
    folders = (tmp_path, settings_folder() / "jobs")
    assert all(map(hidden_files, folders))
    succeed("veilmine", "jobs", cwd=tmp_path)
    assert not any(map(hidden_files, folders))


@pytest.mark.parametrize(
    ("fault", "phrase"),
    [
        ("bug", "The embedded provider failed"),
        ("no memory", "out of memory"),
        ("killed", "The embedded provider stopped"),
        ("full disk", "set TMPDIR"),
        ("wrong result", "result is wrong"),
        ("no port", "open a local port"),
    ],
)
def test_a_local_failure_names_no_other_party(paper_file, tmp_path, fault, phrase):
    variables = accidents.with_embedded_fault(accidents.EMBEDDED_FAULTS[fault], tmp_path)
    done = run("veilmine", "mine", paper_file, "--min-count", 2, env=variables)
    assert_one_line_failure(done, phrase)
    assert not REMOTE_WORDS.search(done.stderr)


def test_nor_does_that_of_a_provider_that_is_kept_for_several_calls(tmp_path, monkeypatch):
    variables = accidents.with_embedded_fault(accidents.EMBEDDED_FAULTS["killed"], tmp_path)
    monkeypatch.setenv("PYTHONPATH", variables["PYTHONPATH"])
    with veilmine.EmbeddedProvider() as kept, pytest.raises(veilmine.UnreachableError) as caught:
        veilmine.mine(oracle.PAPER_BASKETS, min_count=2, provider=kept)
    assert "embedded provider stopped" in str(caught.value)
    assert not REMOTE_WORDS.search(str(caught.value))


@pytest.mark.parametrize("privacy", ["symbols", "blind"])
def test_no_stage_of_a_local_run_speaks_of_a_provider(privacy):
    stages = set()
    options = {"min_count": 2, "max_length": 2, "privacy": privacy}
    veilmine.mine(oracle.PAPER_BASKETS, progress=lambda stage, *_: stages.add(stage), **options)
    assert veilmine.Stage.STARTING in stages
    assert not [stage for stage in stages if "provider" in stage.value]


@pytest.fixture
def submit(provider):
    def submitted():
        options = {"min_count": 2, "privacy": "symbols", "provider": provider.invite}
        job = veilmine.submit(oracle.PAPER_BASKETS, **options)
        return job, settings_folder() / "jobs" / f"{job.id}.npz"

    return submitted


def test_a_damaged_record_hides_no_other_job_and_can_be_dropped(submit):
    (whole, _), (broken, record) = submit(), submit()
    accidents.damage(record, "cut short")
    listed = succeed("veilmine", "jobs")
    assert whole.short_id in listed.stdout
    assert re.search(f"{broken.short_id}.*damaged", listed.stdout)
    for action in ("fetch", "cancel"):
        assert_one_line_failure(run("veilmine", "jobs", action, broken.short_id), "--here")
    succeed(*re.search("veilmine jobs cancel --here [^`]*", listed.stderr)[0].split())
    assert not record.exists()
    assert "14 itemsets" in succeed("veilmine", "jobs", "fetch").stdout


def test_no_flipped_bit_in_a_record_gives_another_error_or_other_baskets(submit):
    job, path = submit()
    (record,) = JobRecord.all()
    content, (expected, symbols) = path.read_bytes(), record.baskets_and_symbols()
    refused = 0
    for position in range(0, len(content), 7):
        path.write_bytes(accidents.flipped(content, position))
        assert [each.id for each in veilmine.pending_jobs()] == [job.id]
        refused += 1
        with suppress(veilmine.InputError):
            baskets, read_symbols = record.baskets_and_symbols()
            assert baskets.contents.values.tolist() == expected.contents.values.tolist()
            assert read_symbols.tolist() == symbols.tolist()
            refused -= 1
    assert refused > len(content) / 14


def test_a_copy_of_a_record_is_not_taken_for_a_job(submit):
    job, record = submit()
    shutil.copy(record, record.with_stem(f"{job.id} (conflicted copy)"))
    assert veilmine.pending_job(job.short_id).id == job.id


@pytest.mark.parametrize("how", accidents.DAMAGE)
def test_a_damaged_reply_is_downloaded_again_or_named(submit, how):
    job, record = submit()
    record.with_suffix(".reply").write_bytes(bytes(range(200)))
    accidents.damage(record.with_suffix(".reply"), how)
    assert len(job.fetch().itemsets) == 14
    accidents.damage(record.with_suffix(".reply"), how)
    with pytest.raises(veilmine.InputError, match=r"\.reply is damaged"):
        job.fetch()


@pytest.mark.parametrize("content", [b"", b"\xff\xfe", bytes(9)])
def test_a_damaged_rejection_still_stands(submit, content):
    job, record = submit()
    record.with_suffix(".rejected").write_bytes(content)
    assert job.status().state == "rejected"
    with pytest.raises(veilmine.VerificationError, match="failed its check"):
        job.fetch()


def test_ctrl_c_while_a_later_call_is_starting_ends_the_command(provider, paper_file):
    # gRPC then has no thread for any answer, not even for that to the round's cancelling.
    program = (
        "import signal, sys, grpc._channel as calls, veilmine.cli.main as cli;"
        "starts = [lambda _: signal.raise_signal(signal.SIGINT), calls._run_channel_spin_thread];"
        "calls._run_channel_spin_thread = lambda state: starts.pop()(state);"
        "sys.exit(cli.main(sys.argv[1:]))"
    )
    remote = ("--provider", provider.invite, "--privacy", "symbols")
    done = run("python", "-c", program, "mine", paper_file, "--min-count", 2, *remote)
    assert (done.returncode, done.stderr) == (130, "veilmine: Interrupted.\n")
