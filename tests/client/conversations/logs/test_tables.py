"""Tables of calls and of spans, also as spreadsheets and data frames write them."""

import random
from collections import Counter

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


def test_an_event_log_is_read_by_pm4pys_titles_alone(edges_of, tmp_path):
    steps = ("Open claim", "Accept/Reject?", "Close claim")
    rows = [
        f"{step},odile,2026-05-0{day} 09:00:00+02:00,case {case},pending,portal\n"
        for case in range(2)
        for day, step in enumerate(steps, 1)
    ]
    header = "concept:name,org:resource,time:timestamp,case:concept:name,status,application\n"
    edges = edges_of(written(tmp_path / "claims.csv", [header, *rows]))
    assert edges == {steps[:2]: 2, steps[1:]: 2}


@pytest.mark.parametrize("header", ["", "wer;wann;was\n", "0;1;2\n"])
@pytest.mark.parametrize("time", ["2026-05-04 09:00:0{}", "177245280{}"])
@pytest.mark.parametrize("names", ["ab", ("start", "app")])
def test_numbered_columns_lose_no_row(embedded, tmp_path, header, time, names):
    rows = [f"{who};{time.format(at)};{names[at]}\n" for who in ("user", "pax") for at in (0, 1)]
    columns = {"client": "1", "time": "2", "service": "3"}
    logs = ServiceLogs(written(tmp_path / "calls.csv", [header, *rows]), columns=columns)
    log = logs.read()
    assert Counter(log.services[at] for at in log.calls.service) == dict.fromkeys(names, 2)
    assert not log.malformed


def test_spans_without_a_header_lose_no_row(edges_of, tmp_path):
    columns = {"trace": "1", "span": "2", "parent": "3", "service": "4"}
    logs = ServiceLogs(written(tmp_path / "s.csv", "t,a,,web\nt,b,a,tax\n"), columns=columns)
    assert edges_of(logs) == {("web", "tax"): 1}


def test_columns_that_can_mean_one_thing_need_no_numbers(edges_of, tmp_path):
    calls = enumerate(("/quote,200", "/help,404", "/pay?by=card,200"))
    rows = [f"2026-05-04,09:00:0{at},192.0.2.1,{call}\n" for at, call in calls]
    assert edges_of(written(tmp_path / "calls.csv", rows)) == {("/quote", "/pay"): 1}

    unclear = written(tmp_path / "calls.csv", [f"10.1.1.1,{row}" for row in rows])
    with pytest.raises(InputError, match=r"columns=\{'client': 'NUMBER'\}"):
        edges_of(unclear)
    assert edges_of(ServiceLogs(unclear, columns={"client": "4"})) == {("/quote", "/pay"): 1}


@pytest.mark.parametrize(
    "times",
    [
        ("2026-03-02T23:59:58Z", "2026-03-03T01:00:01+01:00"),
        ("20260302235958", "20260303T000001"),
        ("1772495998", "1772496001000"),
        ("13/03/2026 23:59:58", "14/03/2026 00:00:01"),
        ("3/13/2026 11:59:58 PM", "3/14/2026 12:00:01 AM"),
    ],
)
def test_a_table_of_calls(edges_of, tmp_path, times):
    rows = [
        "Timestamp;Client IP;Service;Status\n",
        f"{times[1]};10.0.0.1:5501;pay;200\n",
        f"{times[1]};10.0.0.1;help;503\n",
        f"{times[0]};::ffff:10.0.0.1;order;200\n",
    ]
    assert edges_of(written(tmp_path / "calls.csv", rows), window=5) == {("order", "pay"): 1}


def test_times_that_could_mean_two_things_are_refused(edges_of, tmp_path):
    def table(*times):
        rows = (f"{time},ann,s{at}\n" for at, time in enumerate(times))
        return written(tmp_path / "calls.csv", ["time,client,service\n", *rows])

    with pytest.raises(InputError, match="day or the month first"):
        edges_of(table("01/02/2026 10:00", "02/02/2026 10:00"))
    with pytest.raises(InputError, match="day numbers"):
        edges_of(table("46083.999884259", "46084"))
    mixed = table("2026-07-01 12:00:05", "2026-07-01T10:00:00Z")
    with pytest.raises(InputError, match="`timezone="):
        edges_of(mixed)
    assert edges_of(ServiceLogs(mixed, timezone="Europe/Paris")) == {("s1", "s0"): 1}


@pytest.mark.parametrize("title", ["source", "client", "caller"])
def test_a_caller_is_a_service_and_an_outsider_is_not_named(edges_of, tmp_path, title):
    rows = f"time,{title},destination\n1,192.0.2.7,web\n2,web,cart\n3,web,pay\n"
    assert edges_of(written(tmp_path / "calls.csv", rows)) == {
        ("web", "cart"): 1,
        ("web", "pay"): 1,
    }


def test_a_trace_id_outlasts_any_silence(edges_of, tmp_path):
    rows = "when,req,service\n0,t1,a\n1,t2,c\n9000,t1,b\n"
    logs = ServiceLogs(written(tmp_path / "c.csv", rows), columns={"time": "when", "trace": "2"})
    assert edges_of(logs) == {("a", "b"): 1}


def test_a_source_is_one_client_on_any_port(edges_of, tmp_path):
    rows = [f"2026-03-01 09:00:0{at},192.0.2.7:500{at},{name}\n" for at, name in enumerate("ab")]
    table = written(tmp_path / "calls.csv", ["time,source,destination\n", *rows])
    assert edges_of(table) == {("a", "b"): 1}
