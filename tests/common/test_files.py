import subprocess
import sys
import threading
from unittest.mock import Mock

import pytest

from tests.support.system import is_private
from veilmine_common.errors import InputError, LimitError
from veilmine_common.files import (
    check_output,
    locked,
    make_private_folder,
    read_input,
    staged,
    sync_folder,
    touch_private,
)


def write_then_fail(path, error):
    with staged(path) as draft:
        draft.write_text("half")
        raise error


@pytest.mark.parametrize(
    ("error", "seen"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError(28, "Full"), InputError)]
)
def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path, error, seen):
    target = tmp_path / "rules.csv"
    target.write_text("old")
    with pytest.raises(seen):
        write_then_fail(target, error)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_replacing_a_file_keeps_it_private(tmp_path):
    target = tmp_path / "rules.csv"
    touch_private(target)
    with staged(target) as draft:
        draft.write_text("new")
    assert (target.read_text(), is_private(target)) == ("new", True)


@pytest.mark.parametrize(
    "link", [pytest.param("symlink_to", marks=pytest.mark.posix), "hardlink_to"]
)
def test_a_link_to_the_input_is_no_output(paper_file, link):
    alias = paper_file.with_name("alias.csv")
    getattr(alias, link)(paper_file)
    with pytest.raises(InputError, match="overwrite"):
        check_output(alias, [paper_file])


def test_the_size_limit_is_exact(tmp_path):
    (tmp_path / "file").write_bytes(b"12345")
    assert read_input(tmp_path / "file", 5) == b"12345"
    with pytest.raises(LimitError):
        read_input(tmp_path / "file", 4)


def test_a_private_draft_is_private_before_it_holds_anything(tmp_path):
    with staged(tmp_path / "plain") as plain, staged(tmp_path / "secret", private=True) as draft:
        assert (is_private(plain), is_private(draft), draft.read_bytes()) == (False, True, b"")
        draft.write_bytes(b"key")
    assert is_private(tmp_path / "secret")


def test_a_private_folder_is_made_once_and_never_over_a_file(tmp_path, paper_file):
    folder = tmp_path / "new/Żółć"
    for _ in range(2):
        make_private_folder(folder)
    sync_folder(folder)
    assert (is_private(folder), is_private(folder.parent)) == (True, False)
    with pytest.raises(FileExistsError):
        make_private_folder(paper_file)


def test_the_file_behind_standard_input_is_known(paper_file):
    program = "from veilmine_common.system import *; print(standard_input_path().name)"
    with paper_file.open() as file:
        shown = subprocess.check_output([sys.executable, "-c", program], stdin=file, text=True)
    assert shown.strip() == paper_file.name


def test_a_lock_keeps_others_out_until_it_is_released(tmp_path):
    with (
        locked(tmp_path / "lock"),
        pytest.raises(TimeoutError),
        locked(tmp_path / "lock", wait=False),
    ):
        pass
    with locked(tmp_path / "lock", wait=False):
        pass


def test_a_file_is_replaced_once_a_brief_reader_has_closed_it(paper_file):
    with staged(paper_file) as draft:
        draft.write_text("new")
        closing = threading.Timer(0.1, paper_file.open().close)
        closing.start()
    closing.join()
    assert paper_file.read_text() == "new"


@pytest.mark.windows
def test_a_file_that_stays_open_is_refused_early_and_kept(paper_file):
    before = paper_file.read_bytes()
    with paper_file.open():
        with pytest.raises(InputError, match="another program has it open"):
            check_output(paper_file)
        with pytest.raises(InputError, match="another program has it open"), staged(paper_file):
            pass
    assert [path.read_bytes() for path in paper_file.parent.iterdir()] == [before]


@pytest.mark.windows
def test_a_private_file_is_created_with_a_list_that_inherits_nothing(tmp_path, monkeypatch):
    # Wine keeps only a summary of the list, so this looks at what the system is given.
    import win32file
    import win32security

    monkeypatch.setattr(win32file, "CreateFile", create := Mock(wraps=win32file.CreateFile))
    touch_private(tmp_path / "key")
    descriptor = create.call_args.args[3].SECURITY_DESCRIPTOR
    assert descriptor.GetSecurityDescriptorControl()[0] & win32security.SE_DACL_PROTECTED
    assert descriptor.GetSecurityDescriptorDacl().GetAceCount() == 2
