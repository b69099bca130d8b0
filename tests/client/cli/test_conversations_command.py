import doctest
import re
from pathlib import Path

import pytest

import veilmine
from tests.support.harness import assert_one_line_failure, run, succeed
from tests.support.service_logs import line, visits, written
from tests.support.system import is_private
from veilmine.cli.main import main

ROUTES = ["quote order pay"] * 6 + ["quote help"] * 2
GRAPH = """source,destination,probability,count
/order,/pay,1.0,6
/quote,/order,0.75,6
/quote,/help,0.25,2
"""
POLICIES = """
[policies]
a = [{ resource = "card", topic = "retention", values = "indefinitely" }]
b = [{ resource = "card", topic = "retention", values = "noretention" }]

[[requirements]]
client = "s"
assertions = [{ resource = "card", topic = "retention", values = "noretention" }]

[compositions]
both = ["s -> a", "s -> b"]
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """In this process, which is quicker. Gives the status and the two streams."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    written(tmp_path / "access.log", visits(*ROUTES))
    written(tmp_path / "graph.csv", "s,a,0.1\nx,a,0.9\ns,b,0.3\nx,b,0.7\n")
    written(tmp_path / "policies.toml", POLICIES)
    return lambda words: (main(["conversations", *words.split()]), *capsys.readouterr())


def test_a_piped_log_gives_every_output_and_no_address(tmp_path):
    lines = [*visits(*ROUTES), "10.0.0.1 - - [cut\n"]
    lines += [
        line(f"10.0.1.{n}", at, f"/u/10.0.1.{n}" * at or "/") for n in (1, 2) for at in (0, 1)
    ]
    outputs = ("-o", "g.csv", "--anonymity", "a.csv", "--dot", "g.dot", "--report", "g.html")
    options = {"input": "".join(lines), "cwd": tmp_path}
    done = succeed("veilmine", "conversations", "mine", "-", *outputs, **options)
    assert done.stdout.startswith("Found 4 edges between 6 services.")
    assert "Skipped 1 malformed line: line 23 of standard input." in done.stderr
    assert "/,/u/{id},1.0,2\n" in (tmp_path / "g.csv").read_text()
    assert "/quote,/pay,2,0.75,0.428571428571,1.0,6,1,1\n" in (tmp_path / "a.csv").read_text()
    texts = [(tmp_path / name).read_text() for name in outputs[1::2]]
    assert not any("10.0." in text for text in (*texts, done.stdout, done.stderr))


def test_no_output_names_a_person_or_a_secret(command, tmp_path):
    secrets = ("odile", "quennell", "k7w2p", "5500-0000", "zarathustra", "thaddeus")
    paths = ("/users/odile/orders", "/Quennell.pdf", "/r/k7w2p", "/pay/5500-0000-0000-0004")
    lines = [
        line(f"10.{number}.0.{address}", 4000 * visit + step, each)
        for number, path in enumerate(paths)
        for address in range(3)
        for visit in range(3)
        for step, each in enumerate(("/login", path, "/logout"))
    ]
    written(tmp_path / "logs/access.log", lines)
    calls = ("Zarathustra,cart", "Zarathustra,pay", "thaddeus,cart", "cart,thaddeus")
    rows = (f"{1_772_452_800 + at},{call}\n" for at, call in enumerate(calls * 3))
    written(tmp_path / "logs/calls.csv", ["time,caller,service\n", *rows])
    done = [
        command("mine logs -o g.csv --anonymity a.jsonl --dot g.dot --report g.html"),
        command("anonymity g.csv --logs logs -o b.csv --report b.html"),
        command("select g.csv --logs logs --source /login --candidates /logout -o s.csv"),
        command("anonymity g.csv --logs logs --ignore /users/odil"),
    ]
    assert [status for status, _, _ in done] == [0, 0, 0, 2]
    names = ("g.csv", "a.jsonl", "g.dot", "g.html", "b.csv", "b.html", "s.csv")
    texts = [(tmp_path / name).read_text() for name in names]
    assert "/login,/users/{id}/orders,0.25,9\n" in texts[0]
    everything = "".join([*texts, *(out + err for _, out, err in done)]).lower()
    assert [secret for secret in secrets if secret in everything] == []
    command("mine logs -o g.csv --keep-name quennell*")
    assert "/Quennell.pdf" in (tmp_path / "g.csv").read_text()


@pytest.mark.parametrize(
    "words",
    [
        "mine access.log -o 1.csv --anonymity 2.xlsx --dot 3.dot --report 4.html",
        "anonymity graph.csv -o 1.parquet --dot 2.dot --report 3.html",
        "select graph.csv --source s --candidates a,b -o 1.jsonl",
        "match policies.toml --composition both -o 1.xlsx",
    ],
)
def test_only_its_owner_can_read_an_output(command, tmp_path, words):
    outputs = [tmp_path / word for word in words.split() if word[0].isdecimal()]
    written(outputs[0], "older").chmod(0o644)
    assert command(words)[0] == 0
    assert all(map(is_private, outputs))


def test_a_remote_provider_is_blind_unless_told(command, provider, tmp_path):
    for flags, seen in (("", "ciphertexts"), ("--privacy symbols", "baskets of symbols")):
        status, _, notes = command(f"mine access.log -o g.csv --provider {provider.invite} {flags}")
        assert (status, (tmp_path / "g.csv").read_text()) == (0, GRAPH)
        assert f"The provider saw {seen}" in notes


def test_the_provider_gets_only_sets_of_symbols_and_runs_fp_growth(provider, tmp_path, monkeypatch):
    from veilmine_common.protocol import codecs

    sent, encode = [], codecs.encode_request
    monkeypatch.setattr(codecs, "encode_request", lambda *a: sent.append(a) or encode(*a))
    log = written(tmp_path / "access.log", visits(*ROUTES))
    veilmine.mine_conversations(log, provider=provider.invite, privacy="symbols")
    ((task, baskets_of_symbol, baskets),) = sent
    assert (task.algorithm, task.max_length, baskets) == ("fpgrowth", 2, 8)
    assert sorted(baskets_of_symbol.lengths()) == [2, 6, 6, 8]


def test_anonymity(command, tmp_path):
    written(tmp_path / "mined.csv", GRAPH)
    status, shown, _ = command("anonymity mined.csv -o table.csv")
    assert (status, shown.splitlines()[0]) == (
        0,
        "Measured 4 pairs among 4 services. In 4, a call gives the other away.",
    )
    header = "source,destination,k,path_probability,probabilistic_k,"
    assert (tmp_path / "table.csv").read_text().startswith(header)
    assert "before it in 6 of 6 windows" in command("anonymity mined.csv --logs access.log")[1]


def test_select(command, tmp_path):
    select = "select graph.csv --source s --candidates a,b --max-probability"
    assert command(f"{select} 0.18")[1].startswith("Choose a: its probabilistic k for s is 0.1.\n")
    status, shown, _ = command(f"{select} 0.18 --policies policies.toml -o t.csv")
    assert (status, shown.splitlines()[0]) == (0, "No service meets the requirements.")
    assert "but the policy says indefinitely." in shown
    assert "b,0,2,0.3,0.3,probabilistic k is over 0.18\n" in (tmp_path / "t.csv").read_text()


def test_match(command, tmp_path):
    assert command("match policies.toml --client s --service b")[1] == (
        "s -> b is compatible, with a degree of 100% where 100% is needed.\n"
    )
    for dependencies in ("--composition both", "--graph graph.csv"):
        shown = command(f"match policies.toml {dependencies} -o t.csv")[1]
        assert shown.startswith("The composition is not compatible: 1 of 2 dependencies match.")
        assert "\n  Expects retention of card: noretention (weight 1), but" in shown
        assert "s,a,0,0.0,1.0," in (tmp_path / "t.csv").read_text()


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("anonymity graph.csv -o graph.csv", "would overwrite"),
        ("anonymity graph.csv --dot p.html --report p.html", "would overwrite"),
        ("anonymity graph.csv --depth 2", "Give --logs"),
        ("anonymity access.log", "conversations mine"),
        ("select graph.csv --source s --candidates a -o graph.csv", "would overwrite"),
        ("match policies.toml", "nothing to match"),
        ("match policies.toml --client s", "both --client and --service"),
    ],
)
def test_a_refusal_is_one_line(command, words, phrase):
    status, shown, notes = command(words)
    assert (status, shown, notes.count("\n")) == (2, "", 1)
    assert phrase in notes


def test_the_examples_in_the_manual(command, tmp_path):
    manual = Path(__file__).parents[3] / "docs/conversations.md"
    blocks = dict(
        re.findall(r"^```(\w+)\n(.*?)^```", manual.read_text(), re.MULTILINE | re.DOTALL)[:3]
    )
    written(tmp_path / "maps.csv", blocks["csv"])
    written(tmp_path / "policies.toml", blocks["toml"])
    written(tmp_path / "logs/access.log", visits(*ROUTES))
    done = [command(words.split(maxsplit=2)[2]) for words in blocks["sh"].splitlines()]
    assert [status for status, _, _ in done] == [0] * 4
    outcome = doctest.testfile(str(manual), module_relative=False)
    assert (outcome.attempted > 0, outcome.failed) == (True, 0)


def test_a_log_is_never_overwritten(tmp_path):
    log = written(tmp_path / "logs/calls.csv", "time,client,service\n1,ann,a\n")
    done = run("veilmine", "conversations", "mine", log.parent, "-o", log)
    assert_one_line_failure(done, "would overwrite")
