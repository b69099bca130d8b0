import doctest
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import veilmine
from tests.support import oracle
from tests.support.harness import BIN, MINERS, assert_one_line_failure, run, succeed, write_baskets
from veilmine.sample_shop import write_sample_shop

ROOT = Path(__file__).parents[3]


def test_the_papers_example(paper_file, tmp_path):
    def command(line):
        return succeed("veilmine", *shlex.split(line), cwd=tmp_path).stdout

    shown = command(
        "mine sales.csv --min-count 2 --min-confidence 40% -o r.jsonl --itemsets i.jsonl"
    )
    assert "14 itemsets" in shown
    assert "26 rules" in shown
    assert "3 of the 3 baskets with Sugar also have Milk." in shown
    itemsets = [json.loads(line) for line in (tmp_path / "i.jsonl").read_text().splitlines()]
    assert (len(itemsets), itemsets[0]) == (14, {"items": ["Bread"], "count": 3})

    assert "3 sensitive items: Milk, Rice, Sugar" in command("suggest r.jsonl -o secrets.txt")
    command("hide sales.csv --min-count 2 --min-confidence 75% --from secrets.txt -o shared.csv")
    secrets = oracle.rules_of(veilmine.read_secrets(tmp_path / "secrets.txt"))
    frequent = oracle.itemsets(oracle.read_shared(tmp_path / "shared.csv"), 2)
    assert len(secrets) == 5
    assert not secrets & oracle.rules(frequent, 0.75)


def test_every_miner_writes_the_same_bytes(provider, tmp_path):
    write_sample_shop(tmp_path / "orders.csv")
    outputs = set()
    for engine, algorithm in MINERS:
        options = {"engine": engine, "algorithm": algorithm, "privacy": "symbols"}
        result = veilmine.mine(
            tmp_path / "orders.csv", min_count=9, provider=provider.invite, **options
        )
        result.save(tmp_path / "r.csv", tmp_path / "i.csv")
        outputs.add((tmp_path / "r.csv").read_bytes() + (tmp_path / "i.csv").read_bytes())
    assert len(result.rules) > 100
    assert len(outputs) == 1


def test_suggesting_below_the_mined_confidence_is_refused(provider):
    options = {"provider": provider.invite, "privacy": "symbols"}
    result = veilmine.mine(oracle.PAPER_BASKETS, min_confidence="90%", **options)
    with pytest.raises(veilmine.InputError, match="Mine again"):
        veilmine.suggest(result)


def test_a_result_of_many_batches_arrives_whole(provider):
    result = veilmine.mine([range(12)], min_count=1, provider=provider.invite, privacy="symbols")
    assert (len(result.itemsets), len(result.rules)) == (2**12 - 1, 3**12 - 2**13 + 1)
    assert result.disclosure.bytes_received > 4 * 2**20


def test_finding_nothing_is_success_with_a_hint(paper_file, tmp_path):
    done = succeed("veilmine", "mine", paper_file, "--min-count", 10**12, "-o", tmp_path / "r.csv")
    assert "Try a lower --min-support" in done.stderr
    assert "Nothing to suggest" in succeed("veilmine", "suggest", tmp_path / "r.csv").stderr


def test_names_stay_text_in_the_terminal(tmp_path):
    sales = write_baskets(tmp_path / "sales.csv", [["[red]x[/red]", "\x1b[2Jy", ":smile:"]] * 2)
    shown = succeed("veilmine", "mine", sales).stdout
    assert "[red]x[/red]" in shown
    assert ":smile:" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("mine missing.csv -o out.csv", "No such file"),
        ("mine . -o out.csv", "directory"),
        ("mine empty.csv -o out.csv", "is empty"),
        ("mine binary.csv -o out.csv", "binary"),
        ("mine sales.csv --min-support 5 -o out.csv", "--min-count 5"),
        ("mine sales.csv --min-count 0", "1 or more"),
        ("mine sales.csv --min-count 1.5", "whole number"),
        ("mine sales.csv --min-count 2 --min-support 1%", "only one"),
        ("mine sales.csv --min-confidence 50", "like 50%"),
        ("mine sales.csv -o sales.csv", "overwrite"),
        ("mine sales.csv -o out.csv --itemsets out.csv", "overwrite"),
        ("mine sales.csv -o out.doc", ".parquet or .pmml"),
        ("mine sales.csv -o out.csv --report out.txt", ".html"),
        ("mine sales.csv --right Mlik -o out.csv", '"Milk"?'),
        ("mine sales.csv --categories empty.csv -o empty.csv", "overwrite"),
        ("recommend sales.csv Milk", "not a rules file"),
        ("hide sales.csv --min-count 2 --itemset Milk,Rice -o out.csv --report out.txt", ".html"),
        ("mine sales.csv -o out.csv --itemsets nowhere/out.csv", "folder"),
        ("mine sales.csv --provider sales.csv --privacy symbols", "not a Veilmine invite"),
        ("mine sales.csv --engine mlxtend --algorithm eclat -o out.csv", "--engine native"),
        ("mine sales.csv --colour", "--help"),
        ("suggest sales.csv -o out.txt", "not a rules file"),
        ("hide sales.csv --itemset Milk,Rice --margin none -o out.csv", "--min-count"),
        ("hide sales.csv --min-count 2 -o out.csv", "Nothing to hide"),
        ("hide sales.csv --min-count 2 --from empty.csv -o out.csv", "no secrets"),
        ("hide sales.csv --min-count 2 --item Milk --method dsr -o out.csv", "--min-confidence"),
        ("hide sales.csv --min-count 2 --rule Milk,Rice -o out.csv", "=>"),
        ("hide sales.csv --min-count 2 --itemset Milk,Rce -o out.csv", '"Rice"?'),
        ("hide sales.csv --min-count 2 --itemset Milk,Rice -o ./sales.csv", "overwrite"),
        ("hide sales.csv --min-support 1 --itemset Milk,Rice -o out.csv", "ambiguous"),
        ("hide sales.csv --min-count 2 --itemset Milk,Rice --ignore Slat -o out.csv", '"Salt"?'),
        ("mine sales.csv --privacy blind --algorithm eclat", "cannot run blind"),
        ("mine sales.csv --privacy blind --engine mlxtend", "cannot run blind"),
        ("mine sales.csv --privacy blind --budget lots", "like 500MB"),
        ("mine sales.csv --privacy blind --budget 1MB -o out.csv", "--max-length"),
        ("audit sales.csv --background missing.csv", "No such file"),
        ("allow-symbols sales.csv", "not a Veilmine invite"),
        ("demo --keep .", "new or empty"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(paper_file, tmp_path, line, words):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "binary.csv").write_bytes(bytes(range(256)))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert_one_line_failure(run("veilmine", *line.split(), cwd=tmp_path), words)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.posix
@pytest.mark.parametrize(
    ("items", "options", "words"),
    [
        *[(40, ("--engine", engine, "--algorithm", name), "itemsets") for engine, name in MINERS],
        (20, (), "10,000,000 rules"),
    ],
)
def test_an_explosion_is_refused_under_a_memory_cap(tmp_path, items, options, words):
    sales = write_baskets(tmp_path / "sales.csv", [[f"item{number}" for number in range(items)]])
    # A shell sets the cap, since running Python after a fork is unsafe once gRPC has started.
    capped = ["sh", "-c", 'ulimit -v 1953125 && exec "$@"', "sh", BIN / "veilmine"]
    arguments = ["mine", sales, "--min-count", "1", *options, "-o", tmp_path / "r.csv"]
    done = subprocess.run([*capped, *arguments], capture_output=True, text=True, timeout=300)
    assert_one_line_failure(done, words, "--max-length")
    assert list(tmp_path.iterdir()) == [sales]


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "veilmine", "mine", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "argparse" in loaded
    assert not loaded & {"numpy", "numba", "grpc", "cryptography", "pandas", "rich", "tenseal"}


def test_the_demo_and_the_readmes_commands(provider, tmp_path):
    shown = succeed("veilmine", "demo", "--keep", tmp_path).stdout
    assert re.findall(r"^(\d)\. .*\n-", shown, re.MULTILINE) == list("1234567")
    assert len(set(re.findall(r"[Pp]rocess (\d+)", shown))) == 2
    assert shown.count("None of them has strong evidence for a secret") == 2
    assert re.search(r"--privacy symbols +--privacy blind", shown)
    assert "The two results are identical" in shown

    lines = re.findall(r"^veilmine .*", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE)
    assert len(lines) >= 4
    for line in lines:
        line = re.sub(r"\w+\.invite", provider.invite.as_posix(), line)
        # The other members never come.
        succeed(
            *shlex.split(line, comments=True), *["--detach"] * ("--group" in line), cwd=tmp_path
        )


def test_the_python_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for outcome in (
        doctest.testfile(str(ROOT / "docs/python.md"), module_relative=False, encoding="utf-8"),
        doctest.testmod(veilmine),
    ):
        assert outcome.attempted > 0
        assert outcome.failed == 0


def test_every_public_name_loads():
    assert all(getattr(veilmine, name).__name__ == name for name in veilmine.__all__)
