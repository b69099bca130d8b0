"""No CSV output gives a spreadsheet a formula, whichever separator it splits at."""

import csv
import io

from hypothesis import given
from hypothesis import strategies as st

import veilmine
from tests.support.harness import mine_in_process
from veilmine.io.formulas import csv_cell, unguard_formula
from veilmine.rules.provenance import Provenance
from veilmine.rules.writing import write_rules
from veilmine_common.patterns import Task
from veilmine_common.progress import ignore_progress

NAMES = ["=1", "a;=1;", "b, c;@d;", 'e;"+1";', "f; =1"]


def formulas(text):
    return [
        cell
        for separator in ",;\t"
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        for cell in row
        if cell.lstrip().startswith(("=", "+", "-", "@"))
    ]


@given(st.lists(st.text("a=-@;,\t\n \"'", max_size=8).map(str.strip), min_size=2, max_size=2))
def test_any_cell_stays_text_and_reads_back(cells):
    line = ",".join(map(csv_cell, cells))
    assert not formulas(line)
    (row,) = csv.reader(io.StringIO(line, newline=""))
    assert list(map(unguard_formula, row)) == cells


def test_rules(tmp_path):
    rules, path = mine_in_process([NAMES], Task(1, 1)), tmp_path / "rules.csv"
    write_rules(rules, Provenance(1, 0), path, ".csv", ignore_progress)
    assert not formulas(path.read_text())
    assert veilmine.read_rules(path) == list(rules)


def test_shared_sales(tmp_path):
    path = tmp_path / "shared.csv"
    veilmine.hide([[*NAMES, "x", "y"]] * 3, ["x, y"], path, min_count=2)
    assert not formulas(path.read_text())
    assert set(veilmine.read_baskets(path).items) >= set(NAMES)
