"""What rests on the system's processes, signals and streams. These tests also run on Windows."""

import os
import subprocess

import psutil
import pytest

import veilmine
from tests.support.harness import (
    BIN,
    assert_one_line_failure,
    client,
    finished,
    is_gone,
    run,
    started_provider,
    succeed,
    wait_until,
    write_baskets,
)
from tests.support.oracle import PAPER_BASKETS
from tests.support.system import IS_WINDOWS, is_private, press_ctrl_c
from veilmine.settings import settings_folder

POLISH = [["Żurek", "Chleb"]] * 3 + [["Masło", "Ser"]] * 3


def children_at_work(process, count):
    """All the descendants of a command, once so many of them hold more than a bare Python."""

    def found():
        family = psutil.Process(process.pid).children(recursive=True)
        # On Windows the command itself is one, under its launcher. Wine misreports their times.
        working = sum(each.memory_info().rss > 50 * 2**20 for each in family) - IS_WINDOWS
        return working >= count and family

    return wait_until(found)


# The embedded provider, and in blind mining one of its workers too.
@pytest.mark.parametrize(("job", "count"), [("slow_job", 1), ("slow_blind_job", 2)])
def test_ctrl_c_ends_every_process_and_leaves_no_output(request, tmp_path, job, count):
    with client(*request.getfixturevalue(job), "-o", tmp_path / "rules.csv") as process:
        children = children_at_work(process, count)
        press_ctrl_c(process)
        done = finished(process)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (130, "veilmine: Interrupted.")
    assert "Traceback" not in done.stderr
    wait_until(lambda: all(map(is_gone, children)), seconds=30)
    assert not list(tmp_path.iterdir())


def test_two_parties_mine_keep_their_files_private_and_stop_on_ctrl_c(tmp_path):
    expected = list(veilmine.mine(PAPER_BASKETS, min_count=2).rules)
    with started_provider(tmp_path / "provider", own_terminal=True) as provider:
        how = {"min_count": 2, "provider": provider.invite}
        assert list(veilmine.mine(PAPER_BASKETS, **how, privacy="blind").rules) == expected
        job = veilmine.submit(PAPER_BASKETS, **how, privacy="symbols")
        assert list(job.fetch().rules) == expected
        secrets = [provider.invite, provider.state, *provider.state.glob("*.json")]
        secrets += [settings_folder(), *settings_folder().rglob("*")]
        assert len(secrets) == 8
        assert [path for path in secrets if not is_private(path)] == []
        second = run(
            "veilmine-provider", "serve", "--state", provider.state, "--listen=127.0.0.1:0"
        )
        assert "Another server is using" in second.stderr

        workers = psutil.Process(provider.process.pid).children(recursive=True)
        press_ctrl_c(provider.process)
        assert provider.process.wait(120) == 0
        assert provider.events("stopped")
        assert bool(provider.events("only for trials")) == IS_WINDOWS
        wait_until(lambda: all(map(is_gone, workers)), seconds=30)


def test_redirected_output_is_utf_8_with_line_feeds_in_any_locale(tmp_path):
    sales = write_baskets(tmp_path / "sales.csv", POLISH)
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    shown = subprocess.check_output([BIN / "veilmine", "mine", sales], env=ascii_only)
    assert "with Żurek also have Chleb.\n".encode() in shown


def test_a_reader_that_leaves_ends_the_command_quietly(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        done = subprocess.run([BIN / "veilmine"], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


def test_blind_mining_leaves_a_temporary_folder_with_any_name_empty(paper_file, tmp_path):
    (folder := tmp_path / "Żaneta Müller").mkdir()
    variables = os.environ | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder))
    how = ("--min-count", 2, "--privacy", "blind")
    assert "14 itemsets" in succeed("veilmine", "mine", paper_file, *how, env=variables).stdout
    assert not list(folder.iterdir())


def test_start_up_hooks_that_print_do_not_disturb_the_workers(paper_file, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('hello', end='', flush=True)")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    how = ("--min-count", 2, "--privacy", "blind")
    mined = succeed("veilmine", "mine", paper_file, *how, env=os.environ | {"PYTHONPATH": path})
    assert "14 itemsets" in mined.stdout


@pytest.mark.windows
def test_spark_is_refused_on_windows(paper_file, tmp_path):
    done = run("veilmine", "mine", paper_file, "--min-count", 2, "--engine", "spark")
    assert_one_line_failure(done, "only on Linux and macOS")
    how = ("--itemset", "Milk,Rice", "--min-count", 2, "--method", "fsr", "--spark", "local")
    done = run("veilmine", "hide", paper_file, *how, "-o", tmp_path / "shared.csv")
    assert_one_line_failure(done, "only on Linux and macOS")
