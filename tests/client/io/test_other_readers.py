"""What the readers of tables, logs, graphs and rules have from `io`."""

import csv
import gzip
import io
import random
from datetime import date
from pathlib import Path

import pytest

import veilmine
from tests.support.sales_files import workbook
from veilmine import InputError, LimitError
from veilmine.anonymity import source
from veilmine.anonymity.hierarchy import read_hierarchy
from veilmine.anonymity.values import read_values
from veilmine.cli.main import main
from veilmine.conversations.logs.tables import plain_cell
from veilmine.io import batches
from veilmine.io.batches import Body
from veilmine.io.limits import MAX_SHEETS
from veilmine.io.table import read_table
from veilmine.io.text import TextFile
from veilmine.sales.categories import by_category

PEOPLE = "age,city\n" + "30,Тверь\n" * 12
CALLS = "time,client,service\n" + "".join(
    f"{1_770_000_000 + 9000 * n + step},c{n},{name}\n"
    for n in range(6)
    for step, name in enumerate(["шлюз", "счёт"])
)
GRAPH = "source,destination,probability\nшлюз,счёт,1\n"
POLICIES = """policies = {a = [], b = []}
[[requirements]]
client = "a"
assertions = [{resource = "name", topic = "purpose", values = ["delivery"]}]
"""
# Neither UTF-8 nor Windows-1252.
UNREADABLE = b"address,service\n\x81\x8d,\x81\x90\n"


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode("cp1251") if isinstance(content, str) else content)
    return folder / name


def test_a_table_is_read_in_the_encoding_that_is_named(tmp_path):
    path = saved(tmp_path, "people.csv", PEOPLE)
    options = {"quasi": "age,city", "person": "none"}
    assert "Windows-1252" in " ".join(veilmine.check_anonymity(path, **options).notes)
    release = veilmine.anonymize(path, **options, encoding="cp1251")
    assert set(release.columns()["city"]) == {"Тверь"}
    assert "Windows-1252" not in " ".join(release.notes)
    with pytest.raises(InputError, match="not an encoding"):
        veilmine.check_anonymity(path, encoding="runes")


def test_logs_are_read_in_the_encoding_that_is_named(tmp_path):
    path = saved(tmp_path, "calls.csv", CALLS)
    assert "Windows-1252" in " ".join(veilmine.ServiceLogs(path).read().notes)
    assert set(veilmine.ServiceLogs(path, encoding="cp1251").read().services) == {"шлюз", "счёт"}


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8"])
def test_a_graph_has_the_encoding_of_its_logs_or_is_utf_8(tmp_path, encoding):
    graph = saved(tmp_path, "graph.csv", GRAPH.encode(encoding))
    logs = saved(tmp_path, "calls.csv", CALLS)
    table = veilmine.measure_anonymity(graph, logs=logs, encoding="cp1251")
    assert set(table.graph.services) == {"шлюз", "счёт"}
    assert not any("lack" in note or "Windows" in note for note in table.notes)


@pytest.mark.parametrize(
    ("command", "content"),
    [
        ("anonymize {} --check --person none", PEOPLE),
        ("conversations mine {}", CALLS),
        ("conversations anonymity {}", GRAPH),
        ("conversations match {policies} --graph {} --client a --service b", GRAPH),
    ],
    ids=range(4),
)
def test_a_command_says_what_it_guessed_and_takes_its_own_advice(
    tmp_path, capsys, command, content
):
    policies = saved(tmp_path, "policies.toml", POLICIES)
    words = command.format(saved(tmp_path, "file.csv", content), policies=policies).split()
    assert not main(words)
    assert "--encoding cp1251" in capsys.readouterr().err
    assert not main([*words, "--encoding", "cp1251"])
    assert "Windows-1252" not in capsys.readouterr().err


@pytest.mark.parametrize(
    "read",
    [
        veilmine.read_rules,
        veilmine.read_itemsets,
        veilmine.read_secrets,
        veilmine.read_privacy_model,
        lambda path: read_hierarchy(path, "city"),
        lambda path: by_category(
            veilmine.read_baskets(saved(path.parent, "sales.txt", "a,b\nb\n")), path
        ),
        lambda path: veilmine.ServiceLogs(path, addresses=path).read(),
    ],
    ids=range(7),
)
def test_a_file_that_takes_no_option_is_refused_without_advising_one(tmp_path, read):
    with pytest.raises(InputError, match=r"text\. Save it as UTF-8\.$"):
        read(saved(tmp_path, "file.csv", UNREADABLE))


@pytest.mark.parametrize(
    ("read", "name", "text"),
    [
        (veilmine.read_secrets, "secrets.txt", "Café, Tea\n"),
        (veilmine.read_privacy_model, "policies.toml", POLICIES.replace("name", "Café")),
        (veilmine.read_itemsets, "sets.csv", "items,count\nCafé,2\n"),
        (veilmine.read_itemsets, "sets.jsonl", '{"items": ["Café"], "count": 2}\n'),
    ],
    ids=range(4),
)
def test_a_reader_without_notes_warns_of_what_it_guessed(tmp_path, read, name, text):
    with pytest.warns(UnicodeWarning, match="Café.*save it as UTF-8"):
        read(saved(tmp_path, name, text.encode("cp1252")))


def test_a_command_says_once_what_it_guessed_of_rules(tmp_path, capsys):
    titles = "antecedents,consequents,count,antecedent_count,consequent_count,baskets"
    text = f"{titles},format_version\nTea,Café,5,5,5,20,1\n"
    assert not main(["recommend", str(saved(tmp_path, "r.csv", text.encode("cp1252"))), "Tea"])
    (note,) = (line for line in capsys.readouterr().err.splitlines() if "1252" in line)
    assert note.startswith(str(tmp_path))


def test_too_many_sheets_are_refused_without_advising_an_option(tmp_path):
    book = workbook(**{f"s{number}": [] for number in range(MAX_SHEETS + 1)})
    with pytest.raises(LimitError, match=r"sheets\. Save the one sheet on its own\.$"):
        veilmine.read_rules(saved(tmp_path, "rules.xlsx", book))


@pytest.mark.parametrize(("second", "kind"), [(date(1990, 1, 2), ""), (32875, "date")])
def test_a_workbooks_dates_are_dates(tmp_path, second, kind):
    book = workbook(people=[["born"], [date(1925, 12, 31)], [second]])
    values = read_values(read_table(saved(tmp_path, "people.xlsx", book)), 0, kind)
    assert (values.kind, values.texts) == ("date", ["1925-12-31", "1990-01-02"])


def test_day_numbers_under_a_dates_title_are_asked_about(tmp_path):
    table = read_table(saved(tmp_path, "people.csv", "born,pay\n32875,32875\n"))
    with pytest.raises(InputError, match=r"{'born': 'date'}` or `types={'born': 'number'}"):
        read_values(table, 0)
    assert read_values(table, 0, "number").texts == read_values(table, 1).texts == ["32875"]


def test_full_width_digits_in_a_table_are_numbers(tmp_path):
    table = read_table(saved(tmp_path, "people.csv", "pay\n\uff11\uff0e\uff15\n2\n".encode()))
    assert read_values(table, 0).texts == ["1.5", "2"]


def test_a_hierarchy_says_what_was_guessed(tmp_path):
    (note,) = read_hierarchy(saved(tmp_path, "h.csv", "Тверь;*\n"), "city").notes
    assert "Windows-1252" in note
    assert "--" not in note


@pytest.mark.parametrize("row", [b"%s,1\n", b'{"a": "%s"}\n'])
def test_too_many_rows_are_refused_before_the_end_is_read(tmp_path, monkeypatch, row):
    monkeypatch.setattr(source, "MAX_ROWS", 100)
    cut_short = gzip.compress(b"".join(row % (b"%0999d" % n) for n in range(70_000)), 1)[:-20]
    with pytest.raises(LimitError, match="limit is 100"):
        veilmine.check_anonymity(saved(tmp_path, "people.csv.gz", cut_short))


def test_a_formulas_error_is_no_client_and_wide_digits_are_digits():
    cells = ["#REF!", "#DIV/0!", "#7", "\uff11\uff12", "12,0", "1.2e+01"]
    assert list(map(plain_cell, cells)) == ["", "", "#7", "12", "12", "12"]


@pytest.mark.parametrize("seed", range(10))
def test_numbered_columns_are_those_of_the_csv_module(monkeypatch, seed):
    monkeypatch.setattr(batches, "BULK_BYTES", 0)
    monkeypatch.setattr(batches, "_BLOCK_BYTES", 60)
    chance, header = random.Random(seed), ["a", "b", "c"]
    odd = ["", ",,", "a,b,c", "1", "1,2,3,4", "1,2,3,", '1,"x\ny",3', ",x,"]
    usual = ["1,2,3", '4,"5, 6",7', "8,9,"]
    lines = [chance.choice(odd if chance.random() < 0.15 else usual) for _ in range(120)]
    text = chance.choice(["\n", "\r\n"]).join(["a,b,c", *lines])
    reader, expected, line = csv.reader(io.StringIO(text, newline="")), [], 1
    for row in reader:
        if any(row) and row != header:
            expected.append((line, row[0], [*row, "", ""][2], any(row[3:])))
        line = reader.line_num + 1
    body = Body(TextFile(Path("t.csv"), text.encode()), ",", 1, header)
    assert expected == [
        row
        for cells, numbers, are_wider in body.numbered_columns([0, 2])
        for row in zip(numbers, cells[0].cells(), cells[2].cells(), are_wider, strict=True)
    ]
