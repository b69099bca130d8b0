import pytest

from veilmine_common.errors import InputError, LimitError
from veilmine_common.files import check_output, read_input, staged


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
    target.touch(0o600)
    with staged(target) as draft:
        draft.write_text("new")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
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
