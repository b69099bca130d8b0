import pytest

import veilmine
from tests.support.service_logs import visits, written
from veilmine import InputError


def test_outputs_appear_together_and_spare_the_input(tmp_path):
    source = written(tmp_path / "graph.csv", "a,b,0.5\n")
    table = veilmine.measure_anonymity(source)
    for targets in ({"dot": source}, {"report": tmp_path / "no" / "p.html"}):
        with pytest.raises(InputError):
            table.save(tmp_path / "pairs.csv", **targets)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a,b,0.5\n"]


def test_names_stay_text_in_dot(tmp_path):
    veilmine.read_graph([('a"]; b [x="\\', "&lt;\\N", 0.5)]).save(dot=tmp_path / "g.dot")
    lines = (tmp_path / "g.dot").read_text().splitlines()
    assert lines[-2] == r'  "a\"]; b [x=\"\\" -> "&lt;\\N" [label="0.5", penwidth=2.2];'
    assert lines[4].startswith(r'  "&lt;\\N" [label="&amp;lt;\\N", ')


def test_a_tables_graph_can_be_saved_too(tmp_path):
    log = written(tmp_path / "access.log", visits("a b"))
    veilmine.measure_anonymity([("/a", "/b", 1)], logs=log).graph.save(tmp_path / "graph.csv")
    assert (tmp_path / "graph.csv").read_text() == "source,destination,probability\n/a,/b,1.0\n"
