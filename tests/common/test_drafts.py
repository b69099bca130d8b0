"""Which drafts a later write deletes. The integration tests kill real writers."""

import os
import sqlite3
import subprocess
import sys
import time

import pytest

from veilmine_common import drafts
from veilmine_common.files import staged

SWEEP = "from veilmine_common.drafts import *; delete_abandoned_drafts(Path())"
STEM = ".veilmine-0123456789abcdef"


def write(path):
    with staged(path) as draft:
        draft.write_text("whole")


def aged(path):
    path.touch()
    long_ago = time.time() - 8 * 24 * 3600
    os.utime(path, (long_ago, long_ago))
    return path


def test_an_open_draft_outlasts_sweeps_by_its_own_process_and_others_however_old(tmp_path):
    with staged(tmp_path / "first") as draft:
        draft.write_text("whole")
        aged(draft)
        write(tmp_path / "second")
        subprocess.run([sys.executable, "-c", SWEEP], cwd=tmp_path, check=True)
        assert draft.read_text() == "whole"
    assert sorted(os.listdir(tmp_path)) == ["first", "second"]  # noqa: PTH208


def test_a_draft_without_a_lock_is_deleted_only_after_a_week(tmp_path):
    (draft := tmp_path / f"{STEM}.draft").touch()
    write(tmp_path / "out")
    assert draft.exists()
    aged(draft)
    write(tmp_path / "out")
    assert not draft.exists()


@pytest.mark.posix
def test_a_users_own_files_stay(tmp_path):
    names = [".veilmine-notes.draft", f"{STEM}.draft.csv", f"{STEM[1:]}.draft", "sales.draft"]
    own = [aged(tmp_path / name) for name in names]
    (tmp_path / f"{STEM}.lock").touch()
    (link := tmp_path / f"{STEM}.draft").symlink_to(own[0])
    write(tmp_path / "out")
    assert all(path.exists() for path in (*own, link))


def test_a_folder_that_has_no_locks_is_written_to_and_its_drafts_are_safe(tmp_path, monkeypatch):
    def refuse(path):
        path.touch()
        raise sqlite3.OperationalError

    monkeypatch.setattr(drafts, "_locked", refuse)
    with staged(tmp_path / "out") as draft:
        subprocess.run([sys.executable, "-c", SWEEP], cwd=tmp_path, check=True)
        assert list(tmp_path.iterdir()) == [draft]
    assert (tmp_path / "out").exists()
