import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.system import is_private
from veilmine import (
    InputError,
    Rule,
    SensitiveItem,
    SensitiveItemset,
    SensitiveRule,
    read_secrets,
    suggest,
)
from veilmine.io.names import tidy

names = (
    st.lists(
        st.sampled_from(["a", " ", ",", '"', "#", "=>", "\u21d2", "item:", ">", ":", "é"]),
        min_size=1,
        max_size=5,
    )
    .map("".join)
    .map(tidy)
    .filter(bool)
)
sides = st.lists(names, min_size=1, max_size=3).map(tuple)
secrets = (
    st.builds(SensitiveItem, names)
    | st.builds(SensitiveItemset, sides)
    | st.builds(SensitiveRule, sides, sides)
)


def read(tmp_path, text):
    (tmp_path / "secrets.txt").write_text(text, encoding="utf-8")
    return read_secrets(tmp_path / "secrets.txt")


@given(st.lists(secrets, max_size=6))
def test_any_secret_reads_back(tmp_path, written):
    assert read(tmp_path, "\n".join(map(str, written))) == written


def test_lists_as_people_type_them(tmp_path):
    text = "\ufeff# mine\r\n\r\n  a ,b,\r\na,b=>c  # note\r\n"
    text += 'ITEM : Pen #2\r\n12" pizza => 7" pizza\r\n'
    assert read(tmp_path, text) == [
        SensitiveItemset(("a", "b")),
        SensitiveRule(("a", "b"), ("c",)),
        SensitiveItem("Pen #2"),
        SensitiveRule(('12" pizza',), ('7" pizza',)),
    ]


@pytest.mark.parametrize("line", ["a =>", "=> b", "a => b => c", "item:", "item: a, b", ","])
def test_a_bad_line_is_named(tmp_path, line):
    with pytest.raises(InputError, match="Line 2"):
        read(tmp_path, f"a, b\n{line}\n")


def test_a_rules_file_is_not_taken_for_secrets(tmp_path):
    with pytest.raises(InputError, match="veilmine suggest"):
        read(tmp_path, "antecedents,consequents,count\na,b,2\n")


def test_suggestions_are_exact_at_the_threshold_and_read_back(tmp_path):
    rules = [
        Rule(("Salt, coarse",), ("#1",), 3, 4, 3, 9),
        Rule(("b",), ("weak",), 2, 3, 2, 9),
        Rule(("b", "c"), ("two on the left",), 2, 2, 2, 9),
    ]
    suggestion = suggest(rules)
    suggestion.save(tmp_path / "secrets.txt")
    assert suggestion.items == ["#1"]
    assert read_secrets(tmp_path / "secrets.txt") == [SensitiveRule(("Salt, coarse",), ("#1",))]
    assert is_private(tmp_path / "secrets.txt")


def test_saving_replaces_only_a_suggestion_that_was_not_edited(tmp_path):
    path = tmp_path / "secrets.txt"
    first, second = (suggest([Rule(("a",), (item,), 3, 4, 3, 9)]) for item in "bc")
    first.save(path)
    second.save(path)
    assert read_secrets(path) == [SensitiveRule(("a",), ("c",))]
    written = path.read_text()
    for edited in (written + "x, y\n", written.replace("a => c", "a => d"), "x, y\n"):
        path.write_text(edited)
        with pytest.raises(InputError, match="lose your edits"):
            first.save(path)
        assert path.read_text() == edited
