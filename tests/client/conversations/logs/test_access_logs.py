import gzip
import random

import pytest

import veilmine
from tests.support.service_logs import line, visits, written
from veilmine import InputError, ServiceLogs

ROUTES = ["quote order pay", "quote order", "quote help"]
RIGHT = {("/quote", "/order"): 2, ("/order", "/pay"): 1, ("/quote", "/help"): 1}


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


def test_the_proxies_after_a_client_make_no_difference(edges_of, tmp_path):
    lines = [
        each.replace(" ", ", 10.9.9.9" * (at % 3) + " ", 1)
        for at, each in enumerate(visits(*ROUTES))
    ]
    assert edges_of(written(tmp_path / "access.log", lines)) == RIGHT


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


def test_iis_logs_of_several_days_whose_fields_change(embedded, tmp_path):
    first = """\ufeff#Software: Microsoft Internet Information Services 10.0
#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query cs-username c-ip cs-host sc-status
2026-05-04 23:59:50 10.1.1.1 GET /quote.aspx who=odile - 192.0.2.1 www.shop.test 200
2026-05-04 23:59:51 10.1.1.1 GET /logo.png - - 192.0.2.1 www.shop.test 200
2026-05-04 23:59:52 10.1.1.1 GET /help.aspx - - 192.0.2.1 shop.test 500
2026-05-04 23:59:53 10.1.1.1 GET /cut
#Date: 2026-05-04 23:59:54
#Fields: c-ip time cs-uri-stem cs-host X-Forwarded-For
10.1.1.2 23:59:55 /users/odile shop.test:443 192.0.2.1,+10.1.1.3
"""
    second = "#Fields: date time c-ip cs-uri-stem\n2026-05-05 00:00:02 192.0.2.1 /pay.aspx\n"
    written(tmp_path / "W3SVC1/u_ex260504.log", first.replace("\n", "\r\n"))
    written(tmp_path / "W3SVC1/u_ex260505_x.log", second)
    graph = veilmine.mine_conversations(tmp_path, provider=embedded, min_count=1)
    assert {f"{edge.source} {edge.destination}": edge.probability for edge in graph} == {
        "/quote.aspx /users/{id}": 1,
        "/users/{id} /pay.aspx": 1,
    }
    assert graph.notes[1] == "Left out 1 failed call, 1 page asset."
    assert graph.notes[2].startswith("Skipped 1 malformed line: line 6 of")


def test_an_iis_log_without_clients_is_refused(tmp_path):
    with pytest.raises(InputError, match="lacks the field c-ip"):
        ServiceLogs(written(tmp_path / "a.log", "#Fields: date time cs-uri-stem\n")).read()


def test_error_logs_in_the_folder_are_left_out(embedded, tmp_path):
    written(tmp_path / "access.log", visits(*ROUTES))
    written(tmp_path / "error.log.1", ["2026/03/01 10:00:00 [error] 7#7: client: 192.0.2.7\n"])
    graph = veilmine.mine_conversations(tmp_path, provider=embedded, min_count=1)
    assert len(graph) == len(RIGHT)
    assert "Left out 1 error log." in graph.notes
