"""Tables as spreadsheets and data frames write them."""

import pytest

import veilmine
from tests.service_logs import written
from veilmine import InputError, ServiceLogs


@pytest.fixture
def calls(tmp_path):
    """One client's calls to a, b and c, of which b has the second status."""

    def calls(good, bad, title="status", repeats=1):
        rows = [f"1;ann;a;{good}\n"] * repeats + [f"2;ann;b;{bad}\n", f"3;ann;c;{good}\n"]
        return written(tmp_path / "calls.csv", [f"time;client;service;{title}\n", *rows])

    return calls


@pytest.mark.parametrize(
    "cells",
    [
        ("2E+02", "5E+02"),
        ("2,00E+02", "5,03E+02"),
        ("200.0", "500.0"),
        ("HTTP 204", "HTTP 404"),
        ("2xx", "5xx"),
        ("200", "0"),
        ("Created", "Not Found"),
        ("OK", "DEADLINE_EXCEEDED"),
        ("STATUS_CODE_UNSET", "STATUS_CODE_ERROR"),
        ("NaN", "Failed"),
        ("1.0", "0.0", "Success?"),
    ],
)
def test_a_failure_is_left_out_however_it_is_written(edges_of, calls, cells):
    assert edges_of(calls(*cells)) == {("a", "c"): 1}


@pytest.mark.parametrize("cells", [("0", "1"), ("ok", "10.0.0.1")])
def test_a_status_that_says_neither_is_refused_or_if_rare_malformed(calls, cells):
    with pytest.raises(InputError, match=r"status on line 3 of \S+ does not say"):
        ServiceLogs(calls(*cells)).read()
    log = ServiceLogs(calls(*cells, repeats=100)).read()
    assert (log.services, log.malformed) == (("a", "c"), 1)


@pytest.mark.parametrize("parents", [("", "0", "1"), ("NaN", "0.0", "1.0"), ("\\N", "00", "1E+00")])
def test_numbered_spans_find_their_parents(edges_of, tmp_path, parents):
    rows = (f"0,{at},{parent},{'abc'[at]}\n" for at, parent in enumerate(parents))
    table = written(tmp_path / "spans.csv", ["trace,span,parent,service\n", *rows])
    assert edges_of(table) == {("a", "b"): 1, ("b", "c"): 1}


def test_a_parent_of_zeros_is_not_missing(tmp_path):
    table = written(tmp_path / "spans.csv", "trace,span,parent,service\nt,1,0000,a\nt,2,1,b\n")
    assert len(ServiceLogs(table).read().notes) == 1


@pytest.mark.parametrize("nothing", ["NULL", "nan", "None", "0" * 32])
def test_a_missing_trace_id_joins_no_clients(edges_of, tmp_path, nothing):
    rows = (f"{at},{nothing},{call}\n" for at, call in enumerate(("7,a", "8,c", "7.0,b", "NULL,d")))
    table = written(tmp_path / "calls.csv", ["time,trace_id,client,service\n", *rows])
    assert edges_of(table) == {("a", "b"): 1}


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        ("time,client,service\n1,1.23E+11,a\n", "client column .* lost their last digits"),
        ("trace,span,parent,service\nt,1,1.2345678901234568e+18,a\n", "parent column"),
        ("time,client,service\n1.7725E+12,ann,a\n", "lost their seconds"),
        ("time,client,service\n2026-03-02,ann,a\n2026-03-03,ann,b\n", "No time in"),
    ],
)
def test_what_has_lost_its_digits_is_refused(tmp_path, content, phrase):
    with pytest.raises(InputError, match=phrase):
        ServiceLogs(written(tmp_path / "calls.csv", content)).read()


def test_a_frames_float_times_are_read(edges_of, tmp_path):
    rows = "time,client,service\n1.772496000001e+18,ann,b\n1.772496e+18,ann,a\n"
    assert edges_of(written(tmp_path / "calls.csv", rows)) == {("a", "b"): 1}


def test_an_unclear_date_is_refused_beside_a_file_with_another(edges_of, tmp_path):
    def table(name, day, second):
        row = f"{day} 10:00:0{second},ann,{name}\n"
        return written(tmp_path / f"{name}.csv", ["time,client,service\n", row])

    first = table("a", "12/03/2026", 1)
    assert edges_of([first, table("b", "12/03/2026", 2)]) == {("a", "b"): 1}
    with pytest.raises(InputError, match=r"a\.csv may have the day or the month first"):
        edges_of([first, table("b", "2026-03-12", 2)])


@pytest.mark.parametrize("count", ["1200", "1200.0", "1,200", "1.200", "1 200", "1.20E+03"])
def test_a_graphs_counts(tmp_path, count):
    rows = f"source;destination;probability;count\na;b;0.5;{count}\n"
    assert veilmine.read_graph(written(tmp_path / "graph.csv", rows)).edge(0).count == 1200
