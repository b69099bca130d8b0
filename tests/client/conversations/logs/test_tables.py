"""Tables as spreadsheets and data frames write them."""

import random

import pytest

import veilmine
from tests.support.service_logs import written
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


def visits(tmp_path, header, *lines):
    """Three clients in turn. Each line is given a client, a time and a random number."""
    chance = random.Random(1)
    rows = [
        line.format(c=f"203.0.113.{n}", t=f"2026-03-02 10:0{n}:0{at}", n=chance.randint(5, 900))
        for n in range(3)
        for at, line in enumerate(lines)
    ]
    return written(tmp_path / "calls.log", [f"{row}\n" for row in [*filter(None, [header]), *rows]])


@pytest.mark.parametrize("column", ["caller", "source", "client"])
def test_a_service_with_a_dot_keeps_its_name_when_it_calls(edges_of, tmp_path, column):
    lines = ("{t},{c},a.svc", "{t},a.svc,b.svc", "{t},b.svc,c.svc")
    edges = edges_of(visits(tmp_path, f"time,{column},service", *lines))
    assert edges == {("a.svc", "b.svc"): 3, ("b.svc", "c.svc"): 3}


@pytest.mark.parametrize("title", ["@timestamp", "date"])
def test_a_duration_is_not_the_time_of_a_call(edges_of, tmp_path, title):
    lines = [f"{{t}},{{n}},{{c}},{service}" for service in "abc"]
    edges = edges_of(visits(tmp_path, f"{title},time,client,service", *lines))
    assert edges == {("a", "b"): 3, ("b", "c"): 3}


def test_urls_keep_their_hosts_and_lose_what_is_personal(edges_of, tmp_path):
    urls = ("https://ann:pw@a.shop/api", "https://b.shop/u/ann%2540x.org/@bo@x.org")
    edges = edges_of(visits(tmp_path, "time,client,service", *(f"{{t}},{{c}},{u}" for u in urls)))
    assert edges == {("a.shop/api", "b.shop/u/{id}/{id}"): 3}


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ("10.0.0.1", '"-" "curl" {c}'),
        ("10.0.0.1", '"{c}"'),
        ("{c}", '"-" "curl" "10.0.0.9:8080"'),
        ("{c}", "10.0.0.9"),
    ],
)
def test_the_client_is_told_from_the_proxy_and_the_server(edges_of, tmp_path, first, last):
    lines = [f'{first} - - [{{t}} +0000] "GET /{path} HTTP/1.1" 200 1 {last}' for path in "ab"]
    assert edges_of(visits(tmp_path, "", *lines)) == {("/a", "/b"): 3}


def test_a_last_line_that_is_cut_inside_quotes_is_counted(embedded, tmp_path):
    path = visits(tmp_path, "time,client,service", '"{t}","{c}","a"', '"{t}","{c}","b"')
    path.write_text(path.read_text() + '"2026-03-02 11:00:00","203.0')
    graph = veilmine.mine_conversations(path, provider=embedded)
    assert ([edge.count for edge in graph], graph.malformed) == ([3], 1)


def test_logs_can_show_a_way_round_what_the_graph_makes_unavoidable(embedded, tmp_path):
    rows = [f"{n},{n},help\n" for n in range(10, 40)] + ["1,10,home\n", "2,11,home\n"]
    path = written(tmp_path / "calls.csv", ["time,client,service\n", *rows])
    table = veilmine.measure_anonymity(veilmine.mine_conversations(path, provider=embedded))
    assert not table.pair("home", "help").is_unavoidable
