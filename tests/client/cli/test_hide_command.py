import json
import re

import pytest

from tests.support import harness, oracle
from tests.support.harness import assert_one_line_failure, run, succeed
from veilmine.sample_shop import write_sample_shop
from veilmine.settings import settings_folder

HIDE = ("veilmine", "hide", "sales.csv", "--min-count", 30, "--min-confidence", "45%")


@pytest.fixture(autouse=True)
def fixed_key(own_settings):
    """So that no test can fail by chance."""
    oracle.private_folder(settings_folder().parent, 0).rename(settings_folder())


@pytest.fixture
def folder(tmp_path):
    harness.write_baskets(tmp_path / "sales.csv", oracle.shop(11, 400))
    return tmp_path


def test_the_summary_in_words_and_as_json(folder):
    before = (folder / "sales.csv").read_bytes()
    options = ("--rule", "i4 => i0", "--method", "isl", "-o", "shared.csv")
    words = succeed(*HIDE, *options, cwd=folder).stdout
    summary = json.loads(succeed(*HIDE, *options, "--json", cwd=folder).stdout)
    assert f"Invented {summary['invented']['i4']} purchases that never happened" in words
    assert f"Hiding failures: 0. Hiding ratio: {summary['hiding_ratio']:.3f}" in words
    assert "holds only at 30 baskets and 45% confidence" in words
    assert (summary["hiding_failures"], summary["outcomes"][0]["secret"]) == (0, "i4 => i0")
    assert (folder / "sales.csv").read_bytes() == before


def test_comparing_writes_nothing(folder):
    table = succeed(*HIDE, "--itemset", "i0, i1", "--compare", cwd=folder).stdout
    rows = {line.split()[0]: line.split()[1:] for line in table.splitlines()[3:]}
    assert len(rows) == 12
    assert rows["dsr"][:2] == ["not", "usable"]
    assert int(rows["best"][5]) < int(rows["fsr"][5])
    assert (rows["split"][0], rows["best"][:2]) == ("hidden", ["at", "thresholds"])
    assert [path.name for path in folder.iterdir()] == ["sales.csv"]


def test_a_second_release_says_what_a_comparison_shows(folder):
    succeed(*HIDE, "--itemset", "i0, i1", "-o", "may.csv", cwd=folder)
    second = (*HIDE, "--itemset", "i0, i1", "--itemset", "i2, i3", "-o", "june.csv")
    refusal = run(*second, cwd=folder)
    assert_one_line_failure(refusal, "may.csv", "a comparison would show")
    forget, after = re.findall(r"(--\w+) (\w{8})\.", refusal.stderr)
    assert re.search(r"would show \d+ new edits", succeed(*second, *after, cwd=folder).stdout)
    assert forget[0] == "--forget"


def test_one_step_says_what_a_recipient_would_see(tmp_path):
    write_sample_shop(tmp_path / "orders.csv")
    command = ("veilmine", "hide", "orders.csv", "--top", 3, "-o", "shared.csv")
    summary = json.loads(succeed(*command, "--json", cwd=tmp_path).stdout)
    words = succeed(*command, cwd=tmp_path).stdout
    assert (summary["method"], summary["thresholds_bind"]) == ("remove", False)
    assert len(summary["outcomes"]) == 3
    for outcome in summary["outcomes"]:
        seen = outcome["sighting"]
        assert f"{outcome['secret']}: hidden." in words
        assert f"down from {seen['count_before']}. Chance would give {seen['least']} to" in words
        assert f"{', '.join(seen['bridges'])} still sell" in words
    assert "holds only at" not in words
    assert any(note.startswith("Chose --method remove") for note in summary["notes"])


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ((), "with -o"),
        (("-o", "out.csv", "--method", "magic"), "minfia"),
        (("-o", "out.csv", "--spark", "local"), "only --method fsr"),
        (("-o", "out.csv", "--keep", "Date"), "no header"),
        (("-o", "out.csv", "--after", "nowhere.csv"), "Cannot read"),
        (("-o", "out.csv", "--after", "a.csv", "--after", "b.csv"), "takes one file"),
        (("-o", "out.csv", "--private-folder", "sales.csv/key"), "private key"),
    ],
)
def test_a_mistake_gets_one_line(folder, options, phrase):
    assert_one_line_failure(run(*HIDE, "--item", "i0", *options, cwd=folder), phrase)
