import doctest
import re
import shlex
from pathlib import Path

import pytest

import veilmine
from tests.support import anonymity_oracle as oracle
from tests.support.harness import assert_one_line_failure, run, succeed
from veilmine.cli.main import build_parser
from veilmine.io.table_writer import write_table
from veilmine.parameters import in_flags

pytestmark = pytest.mark.xdist_group("tables")

MANUAL = Path(__file__).parents[3] / "docs/tables.md"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, beside people.csv, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    write_table("people.csv", oracle.people(0, 80))

    def command(line):
        options = build_parser().parse_args(["anonymize", *shlex.split(line)])
        options.run(options)
        return capsys.readouterr().out

    return command


def test_a_run_and_a_check_print_the_same_figures(command):
    roles = ["--quasi", "age,zip", "--quasi", "town", "--sensitive", "illness"]
    ran = succeed("veilmine", "anonymize", "people.csv", *roles, "-k", 5, "-o", "out.csv")
    assert ran.stdout.startswith("Wrote 80 rows to out.csv. Read back, it meets k = 5, l = 2.")
    assert "Information loss (GCP)" in ran.stdout
    checked = command(f"--check out.csv {' '.join(roles)} -k 5 -l 2")
    assert re.search(r"Highest re-identification risk +20.0%", checked)
    lines = (" ".join(line.split()) for line in checked.splitlines()[1:] if "─" not in line)
    assert [line for line in lines if line not in " ".join(ran.stdout.split())] == []


def test_a_missed_check_prints_the_figures_and_fails(command):
    done = run("veilmine", "anonymize", "--check", "people.csv", "--quasi", "zip,age", "-k", 2)
    assert (done.returncode, done.stderr) == (
        1,
        "veilmine: people.csv misses k = 2: it has k = 1.\n",
    )
    assert "Unique rows" in done.stdout
    assert_one_line_failure(run("veilmine", "anonymize", "people.csv"), "Name the output")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--check -o x.csv", "no use for --output"),
        ("--attack a.csv b.csv -k 3", "no use for -k"),
        ("--attack a.csv b.csv", "needs --quasi"),
        ("--quasi age -o x.csv --hierarchy ages.csv", "needs two parts"),
        ("--quasi age -o x.csv --other-rows 5", "Add --dlink"),
        ("--quasi age -o x.txt", "no known format"),
    ],
)
def test_options_that_do_not_go_together(command, line, message):
    with pytest.raises(veilmine.InputError) as refusal:
        command(f"people.csv {line}")
    assert message in in_flags(str(refusal.value))


def test_the_manuals_examples(command):
    Path("jobs.csv").write_text("".join(";".join(path) + "\n" for path in oracle.JOBS))
    lines = re.findall(
        r"^veilmine anonymize (.*people\.csv.*)", MANUAL.read_text("utf-8"), re.MULTILINE
    )
    printed = "".join(map(command, lines))
    for phrase in ("hierarchy", "dLink", "Recoverable", "k-means", "Fake-to-original", "Pinned"):
        assert phrase in printed
    examples = doctest.testfile(str(MANUAL), module_relative=False)
    assert (examples.failed, examples.attempted) == (0, 6)
