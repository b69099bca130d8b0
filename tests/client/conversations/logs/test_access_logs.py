import gzip
import json
import random

import pytest

import veilmine
from tests.support.service_logs import line, visits, written
from veilmine import InputError, LimitError, ServiceLogs
from veilmine.conversations import limits

ROUTES = ["quote order pay", "quote order", "quote help"]
RIGHT = {("/quote", "/order"): 2, ("/order", "/pay"): 1, ("/quote", "/help"): 1}
# Each span's id, its parent's and its service.
SPANS = [("a1", "", "web"), ("b2", "a1", "web"), ("c3", "b2", "cart"), ("d4", "a1", "pay")]
CALLS = {("web", "cart"): 1, ("web", "pay"): 1}


def test_formats_zones_order_and_gzip_make_no_difference(edges_of, tmp_path):
    chance, lines = random.Random(1), []
    for number, route in enumerate(ROUTES):
        for step, name in enumerate(route.split()):
            tail = chance.choice(["", ' "-" "curl/8 \\"x\\""'])
            zone = chance.choice([-8, 0, 5.5, 13])
            lines.append(
                line(f"2001:db8::{number}", 3 * step, f"/{name}?u={step}", 200, zone, tail)
            )
    chance.shuffle(lines)
    written(tmp_path / "access.log", lines[:3])
    (tmp_path / "access.log.1.gz").write_bytes(gzip.compress("".join(lines[3:]).encode()))
    assert edges_of(tmp_path) == RIGHT


@pytest.mark.parametrize(
    "name", ["{}.LOG", "{}/logs/access.log", "{}-access.log.2026-03-02", "{}-ssl_access.log"]
)
def test_each_file_is_a_service(edges_of, tmp_path, name):
    for second, service in enumerate(("quote", "order", "pay")):
        lines = [line("10.0.0.1", second, "/v1"), line("10.0.0.9", second, "/healthz")]
        written(tmp_path / name.format(service), lines)
    assert edges_of(tmp_path) == {("quote", "order"): 1, ("order", "pay"): 1}


def test_copies_of_one_server_are_named_by_path(edges_of, tmp_path):
    lines = visits(*ROUTES)
    files = [written(tmp_path / "east.log", lines[:3]), written(tmp_path / "west.log", lines[3:])]
    assert edges_of(files) == RIGHT


def test_virtual_hosts_and_forwarded_clients(edges_of, tmp_path):
    calls = [("a", 1), ("c", 2), ("b", 1), ("d", 2)]
    lines = [
        f"{host}.test:443 " + line("10.9.9.9", at, "/", tail=f' "-" "-" "192.0.2.{who}, 10.1.1.1"')
        for at, (host, who) in enumerate(calls)
    ]
    right = {("a.test", "b.test"): 1, ("c.test", "d.test"): 1}
    assert edges_of(written(tmp_path / "access.log", lines)) == right


def test_a_service_that_calls_from_its_own_address_is_the_source(edges_of, tmp_path):
    written(tmp_path / "logs/web.log", [line("192.0.2.7", at, "/") for at in (0, 100)])
    written(tmp_path / "logs/cart.log", [line("10.0.0.1", 1, "/"), line("10.0.0.1", 101, "/")])
    written(tmp_path / "logs/pay.log", [line("10.0.0.1", 2, "/")])
    addresses = written(tmp_path / "own.csv", "address,service\n10.0.0.1,web\n")
    logs = ServiceLogs(tmp_path / "logs", addresses=addresses)
    assert edges_of(logs, window="10s") == {("web", "cart"): 2, ("web", "pay"): 1}


def test_what_is_no_call_is_counted_and_never_quoted(embedded, tmp_path):
    lines = [
        *visits(*ROUTES),
        line("10.0.0.0", 1, "/broken", 500),
        line("10.0.0.0", 1, "/logo.png"),
        "\n",
        "10.7.7.7 - - [02/Mar/2026:12\n",
        line("10.7.7.7", 0, "/x").replace("02/Mar", "31/Feb"),
    ]
    log = written(tmp_path / "access.log", lines)
    graph = veilmine.mine_conversations(log, min_count=1, provider=embedded)
    assert {(edge.source, edge.destination): edge.count for edge in graph} == RIGHT
    assert graph.malformed == 2
    assert graph.notes[1:3] == (
        "Left out 1 failed call, 1 page asset.",
        f"Skipped 2 malformed lines: line 11 of {log}, line 12 of {log}.",
    )


@pytest.mark.parametrize(
    "secret",
    [
        "10.1.2.3",
        "10%2E1%2E2%2E3",
        "10-1-2-3",
        "2001:db8::7",
        "ann@shop.test",
        "pc7.shop.test",
        "42",
    ],
)
def test_a_path_loses_what_names_a_client(edges_of, tmp_path, secret):
    lines = [line("PC7.shop.test", 0, "/home"), line("PC7.shop.test", 1, f"/who/{secret}/is")]
    assert edges_of(written(tmp_path / "access.log", lines)) == {("/home", "/who/{id}/is"): 1}


def test_paths_can_be_grouped_and_ignored(edges_of, tmp_path):
    log = written(tmp_path / "access.log", visits("a/x ads/1 a/y b/z"))
    assert edges_of(ServiceLogs(log, depth=1, ignore="/ad*")) == {("/a", "/b"): 1}
    with pytest.raises(InputError, match="matches no service"):
        edges_of(ServiceLogs(log, ignore="/c"))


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
    with pytest.raises(InputError, match="--timezone"):
        edges_of(mixed)
    assert edges_of(ServiceLogs(mixed, timezone="Europe/Paris")) == {("s1", "s0"): 1}


@pytest.mark.parametrize("title", ["source", "client", "caller"])
def test_a_caller_is_a_service_and_an_outsider_is_not_named(edges_of, tmp_path, title):
    rows = f"time,{title},destination\n1,192.0.2.7,web\n2,web,cart\n3,web,pay\n"
    assert edges_of(written(tmp_path / "calls.csv", rows)) == CALLS


def test_a_trace_id_outlasts_any_silence(edges_of, tmp_path):
    rows = "when,req,service\n0,t1,a\n1,t2,c\n9000,t1,b\n"
    logs = ServiceLogs(written(tmp_path / "c.csv", rows), columns={"time": "when", "trace": "2"})
    assert edges_of(logs) == {("a", "b"): 1}


def zipkin(own, parent, service):
    return {
        "traceId": "f",
        "id": own,
        "parentId": parent,
        "localEndpoint": {"serviceName": service},
    }


def jaeger(own, parent, service):
    references = [{"refType": "CHILD_OF", "spanID": parent}] * bool(parent)
    return {"traceID": "f", "spanID": own, "references": references, "processID": service[0]}


def otlp(own, parent, service):
    name = {"key": "service.name", "value": {"stringValue": service}}
    span = {"traceId": "0F", "spanId": own.upper(), "parentSpanId": parent}
    return {"resource": {"attributes": [name]}, "scopeSpans": [{"spans": [span]}]}


TRACE = {
    "spans": [jaeger(*span) for span in SPANS],
    "processes": {name[0]: {"serviceName": name} for _, _, name in SPANS},
}
TRACE_FILES = {
    "zipkin": json.dumps([[zipkin(*span) for span in reversed(SPANS)]], indent=1),
    "jaeger list": json.dumps({"data": [TRACE]}),
    "jaeger object": json.dumps({"data": TRACE}, indent=1),
    "otlp": json.dumps({"resourceSpans": [otlp(*span) for span in SPANS]}, indent=1),
    "otlp lines": "\n".join(json.dumps({"resourceSpans": [otlp(*span)]}) for span in SPANS),
    "csv": "TraceID,SpanID,ParentID,PodName\n"
    + "".join(f"f,{own},{up or 'root'},{name}-579b9bff58-t2dbm\n" for own, up, name in SPANS),
}


@pytest.mark.parametrize("kind", TRACE_FILES)
def test_parents_give_the_direction_and_siblings_no_edge(edges_of, tmp_path, kind):
    assert edges_of(written(tmp_path / "traces", TRACE_FILES[kind])) == CALLS


def test_zipkin_halves_that_share_an_id(edges_of, tmp_path):
    spans = [
        zipkin("a", "", "web"),
        {**zipkin("b", "a", "cart"), "shared": True},
        {**zipkin("b", "a", "web"), "kind": "CLIENT"},
        {**zipkin("c", "b", "cart"), "kind": "CLIENT", "remoteEndpoint": {"serviceName": "db"}},
        {"traceId": "f", "id": "nameless"},
    ]
    path = written(tmp_path / "zipkin.json", json.dumps(spans))
    assert edges_of(path) == {("web", "cart"): 1, ("cart", "db"): 1}
    assert ServiceLogs(path).read().malformed == 1


def test_a_loop_of_parents_ends(edges_of, tmp_path):
    path = written(tmp_path / "s.csv", "trace,span,parent,service\nt,1,2,a\nt,2,1,b\n")
    assert edges_of(path) == {("a", "b"): 1, ("b", "a"): 1}


@pytest.mark.parametrize(
    ("content", "error", "phrase"),
    [
        (b"", InputError, "no calls"),
        (b"pc 10.0.0.1,pay\npc 10.0.0.2,pay\n", InputError, "not an access log"),
        (b"10.0.0.1,pay\n10.0.0.2,pay\n", InputError, "--column service=NUMBER"),
        (b"client,service\n10.0.0.1,pay\n", InputError, "no time column"),
        (gzip.compress(line("10.0.0.1", 0, "/").encode())[:-6], InputError, "gzip, but damaged"),
        (TRACE_FILES["otlp"][:-9].encode(), InputError, "not valid JSON"),
        (b'{"resourceSpans": [7]}', InputError, "not laid out"),
        (b"[" * 100_000, LimitError, "nested too deeply"),
        (line("10.0.0.1", 0, "/").encode() + b"x" * 2**21, LimitError, "line of more than"),
    ],
    ids=range(9),
)
def test_what_is_no_log_is_refused_without_quoting_it(tmp_path, content, error, phrase):
    (tmp_path / "log").write_bytes(content)
    with pytest.raises(error, match=phrase) as raised:
        ServiceLogs(tmp_path / "log").read()
    assert "10.0.0" not in str(raised.value)


@pytest.mark.parametrize("limit", ["MAX_CALLS", "MAX_SERVICES", "MAX_LOG_CHARACTERS"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(LimitError, match="more than 3 "):
        ServiceLogs(written(tmp_path / "access.log", visits(*ROUTES))).read()


def test_a_call_back_to_a_client_does_not_make_it_a_service(edges_of, tmp_path):
    rows = ["time,source,destination\n"]
    for hour, client in enumerate(("203.0.113.1", "2001:db8::2")):
        calls = (f"{client},cart", f"{client},pay", f"pay,{client}")
        rows += [f"2026-03-01 0{hour}:00:0{at},{call}\n" for at, call in enumerate(calls)]
    edges = edges_of(written(tmp_path / "calls.csv", rows))
    assert edges == {("cart", "pay"): 2, ("pay", "{id}"): 2}


@pytest.mark.parametrize("name", ["find 203.0.113.1", "find 203-0-113-1"])
def test_a_clients_address_is_masked_in_a_tables_service(edges_of, tmp_path, name):
    names = enumerate((name, "db 10.0.0.5"))
    rows = [f"2026-03-01 09:00:0{at},203.0.113.1,{service}\n" for at, service in names]
    table = written(tmp_path / "calls.csv", ["time,client,service\n", *rows])
    assert edges_of(table) == {("find {id}", "db 10.0.0.5"): 1}


def test_a_source_is_one_client_on_any_port(edges_of, tmp_path):
    rows = [f"2026-03-01 09:00:0{at},192.0.2.7:500{at},{name}\n" for at, name in enumerate("ab")]
    table = written(tmp_path / "calls.csv", ["time,source,destination\n", *rows])
    assert edges_of(table) == {("a", "b"): 1}


def test_the_proxies_after_a_client_make_no_difference(edges_of, tmp_path):
    lines = [
        each.replace(" ", ", 10.9.9.9" * (at % 3) + " ", 1)
        for at, each in enumerate(visits(*ROUTES))
    ]
    assert edges_of(written(tmp_path / "access.log", lines)) == RIGHT


def test_error_logs_in_the_folder_are_left_out(embedded, tmp_path):
    written(tmp_path / "access.log", visits(*ROUTES))
    written(tmp_path / "error.log.1", ["2026/03/01 10:00:00 [error] 7#7: client: 192.0.2.7\n"])
    graph = veilmine.mine_conversations(tmp_path, provider=embedded, min_count=1)
    assert len(graph) == len(RIGHT)
    assert "Left out 1 error log." in graph.notes


def test_services_that_are_known_by_address_keep_it(edges_of, tmp_path):
    calls = enumerate(("192.0.2.7:5001,10.0.0.1", "10.0.0.1:5002,10.0.0.2"))
    rows = [f"2026-03-01 09:00:0{at},{call}\n" for at, call in calls]
    table = written(tmp_path / "calls.csv", ["time,source,destination\n", *rows])
    assert edges_of(table) == {("10.0.0.1", "10.0.0.2"): 1}


@pytest.mark.parametrize(
    "tail", ['"-" "192.0.2.{}:5{}"', '"-" "[2001:DB8::{}]:5{}"', '"a \\"b\\"" "192.0.2.{}"']
)
def test_a_forwarded_client_is_found_however_it_is_written(edges_of, tmp_path, tail):
    lines = [
        line("10.9.9.9", at, f"/{name}", tail=' "-" ' + tail.format(at % 2, at))
        for at, name in enumerate("acbd")
    ]
    assert edges_of(written(tmp_path / "access.log", lines)) == {("/a", "/b"): 1, ("/c", "/d"): 1}


def test_the_proxy_before_a_client_is_no_virtual_host(edges_of, tmp_path):
    lines = [f"10.9.9.{at % 2} {each}" for at, each in enumerate(visits(*ROUTES))]
    assert edges_of(written(tmp_path / "access.log", lines)) == RIGHT


def test_a_long_number_in_a_files_name_does_not_hang(tmp_path):
    name = f"pay-20260302-{'1' * 60}-a"
    log = written(tmp_path / f"{name}.log", visits("a"))
    assert ServiceLogs(log, service="file").read().services == (name,)


def test_an_address_within_a_caller_a_query_or_a_peer_is_not_written(edges_of, tmp_path):
    rows = "time,caller,service\n1,ip-192-0-2-7,a\n2,ip-192-0-2-7,b?from=192.0.2.8\n"
    assert edges_of(written(tmp_path / "calls.csv", rows)) == {("a", "b"): 1}
    hook = {"kind": "CLIENT", "remoteEndpoint": {"serviceName": "http://192.0.2.7/hook"}}
    spans = json.dumps([{**zipkin("a", "", "web"), **hook}])
    assert ServiceLogs(written(tmp_path / "zipkin.json", spans)).read().services == ("web",)
