"""Which names are written, and which are taken for a person's or a secret."""

import json
import random
import string

import pytest

import veilmine
from tests.support.service_logs import line, written
from veilmine import ServiceLogs


@pytest.fixture
def names_in(tmp_path):
    """The services of a log in which each path has that many addresses, beside 30 other clients."""

    def names_in(paths, **options):
        lines = [line(f"10.9.0.{at}", at, "/home") for at in range(30)]
        for number, (path, addresses) in enumerate(paths.items()):
            clients = (f"10.{number >> 8}.{number & 255}.{at}" for at in range(addresses))
            lines += [line(client, at, path) for client in clients for at in (0, 4000, 8000)]
        log = written(tmp_path / "access.log", lines)
        return set(ServiceLogs(log, **options).read().services) - {"/home"}

    return names_in


@pytest.fixture
def table(tmp_path):
    def table(header, rows, **options):
        lines = [f"time,{header}\n", *(f"{at},{row}\n" for at, row in enumerate(rows))]
        return ServiceLogs(written(tmp_path / "calls.csv", lines), **options)

    return table


@pytest.mark.parametrize(
    ("path", "least", "masked"),
    [
        ("/shop/lanterns", 5, "/shop/{id}"),
        ("/wiki/odile.varga/edit", 20, "/wiki/{id}/edit"),
        ("/wiki/Odile%20Varga", 20, "/wiki/{id}"),
        ("/r/4TQ7-M2ZD", 20, "/r/{id}"),
        ("/users/odile/orders", 100, "/users/{id}/orders"),
        ("/reset-password/walnut", 100, "/reset-password/{id}"),
        ("/~odile/", 100, "/{id}/"),
        ("/r/qT7mXw2LpZ", 100, "/r/{id}"),
    ],
)
def test_the_more_personal_a_segment_looks_the_more_clients_it_needs(names_in, path, least, masked):
    assert names_in({path: least - 1}) == {masked}
    assert names_in({path: least}) == {path.replace("%20", " ")}


@pytest.mark.parametrize("number", ["5500-0000-0000-0004", "+1%20(202)%20555-0143", "078.05.1120"])
def test_a_number_in_groups_is_masked_however_many_share_it(names_in, number):
    assert names_in({f"/pay/{number}": 150}) == {"/pay/{id}"}


@pytest.mark.parametrize(
    "alphabet", [string.ascii_lowercase, string.ascii_letters + string.digits + "-_", "0123abcdef"]
)
def test_no_random_token_is_written(names_in, alphabet):
    chance = random.Random(1)
    tokens = ("".join(chance.choices(alphabet, k=chance.randint(6, 22))) for _ in range(300))
    assert names_in({f"/go/{token}": chance.randint(1, 8) for token in tokens}) <= {
        "/{id}/{id}",
        "/go/{id}",
    }


def test_people_with_many_addresses_each_are_not_pages(names_in):
    people = ("odile", "pax", "quentin", "rosalind", "silas", "tamsin", "ulric", "vesna")
    assert names_in({f"/wiki/{name}": 12 for name in people}) == {"/wiki/{id}"}
    assert names_in({"/wiki/odile": 12, "/wiki/pax": 1}) == {"/wiki/{id}"}


def test_pages_that_clients_browse_are_written_and_their_own_names_beside_them_are_not(tmp_path):
    chance = random.Random(1)
    pages = [f"/shop/{a}{b}" for a in ("tin", "oak", "jade") for b in ("cups", "rugs", "pots")]
    lines = [line(f"10.1.0.{n}", 0, page) for n in range(45) for page in chance.sample(pages, 2)]
    for person in range(20):
        own = ["/" + "".join(chance.choices(string.ascii_lowercase, k=9)) for _ in range(2)]
        addresses = [f"10.0.{person}.{n}" for n in range(chance.randint(1, 15))]
        lines += [line(address, 0, path) for address in addresses for path in (*own, "/zephyr")]
    services = ServiceLogs(written(tmp_path / "access.log", lines)).read().services
    assert set(services) == {*pages, "/zephyr", "/{id}"}


def test_what_follows_a_masked_segment_is_counted_over_all_of_them(names_in):
    paths = {f"/users/{name}/trophies": 1 for name in ("odile", "pax", "silas", "ulric", "vesna")}
    assert names_in(paths) == {"/users/{id}/trophies"}


def test_usual_words_need_no_second_client(names_in):
    paths = {"/api/v2/orders/17/refund": 1, "/users/me/settings": 1, "/signIn.aspx": 1}
    assert names_in(paths) == {"/api/v2/orders/{id}/refund", "/users/me/settings", "/signIn.aspx"}


def test_in_a_small_log_every_client_is_enough(tmp_path):
    paths = ("/lanterns", "/users/odile", "/odile.varga")
    lines = [line(f"10.0.0.{n}", 0, path) for n in (1, 2) for path in paths]
    services = ServiceLogs(written(tmp_path / "access.log", lines)).read().services
    assert services == ("/lanterns", "/users/{id}", "/{id}")


def test_one_login_or_one_ipv6_network_is_one_client(tmp_path):
    lines = [line(f"10.0.1.{n}", 0, "/home") for n in range(5)]
    for n in range(40):
        lines += [
            line(f"10.0.0.{n}", 0, "/a/walnut"),
            line(f"10.0.0.{n}", 1, "/home").replace("- -", "- odile"),
            line(f"2001:db8::{n}", 0, "/b/hazel"),
        ]
    services = ServiceLogs(written(tmp_path / "access.log", lines)).read().services
    assert services == ("/a/{id}", "/b/{id}", "/home")


def test_the_owner_can_keep_a_path_or_a_segment_and_ignore_a_masked_one(names_in):
    paths = {"/shop/lanterns": 1, "/users/odile/trophies": 1, "/old/kettles": 1}
    assert names_in(paths, keep_names=["/shop/*", "trophies"], ignore="/old/*") == {
        "/shop/lanterns",
        "/users/{id}/trophies",
    }


def test_a_graphs_own_names_are_found_in_logs_where_they_are_rare(tmp_path):
    lines = [line("10.0.0.1", at, path) for at, path in enumerate(("/lanterns", "/kettles"))]
    log = written(tmp_path / "access.log", lines)
    table = veilmine.measure_anonymity([("/lanterns", "/kettles", 1)], logs=log)
    assert table.pair("/lanterns", "/kettles").observed_share == 1


def test_a_users_own_subdomain_is_masked(tmp_path):
    hosts = ("www.blog.test", "odile.blog.test", "lanterns.test")
    lines = [f"{host} {line(f'10.0.0.{at}', 0, '/')}" for at, host in enumerate(hosts)]
    services = ServiceLogs(written(tmp_path / "access.log", lines)).read().services
    assert services == ("lanterns.test", "www.blog.test", "{id}")


@pytest.mark.parametrize(
    ("title", "name", "right"),
    [
        ("path", "/wiki/odile", "/wiki/{id}"),
        ("path", "odile", "{id}"),
        ("request", "GET /wiki/odile HTTP/1.1", "GET /wiki/{id}"),
        ("operation", "wiki/odile", "wiki/{id}"),
        ("service", "/wiki/odile", "/wiki/{id}"),
        ("service", "https://odile.blog.test/wiki/odile", "{id}/wiki/{id}"),
        ("service", "odile@blog.test", "{id}"),
        ("activity", "remind vesna", "remind {id}"),
    ],
)
def test_a_tables_names_are_judged_too(table, title, name, right):
    rows = [f"10.0.0.{n},vesna,{name}" for n in range(30)]
    assert table(f"ip,user,{title}", rows).read().services == (right,)


def test_many_sessions_may_be_one_persons(table):
    paths = {"/users/odile": 500, "/wiki/odile.varga": 500, "/blog/odile": 19, "/shop/kettles": 20}
    rows = [f"{at}-{n},{path}" for at, path in enumerate(paths) for n in range(paths[path])]
    services = table("session,path", rows).read().services
    assert services == ("/blog/{id}", "/shop/kettles", "/users/{id}", "/wiki/{id}")


def test_operations_lose_the_people_in_their_paths(tmp_path):
    names = ("GET /users/odile", "GET /blog/odile", "GET /users/{name}", "shop.Cart/Reprice")
    spans = [
        {
            "traceId": f"{trace:x}",
            "id": "1",
            "name": name,
            "localEndpoint": {"serviceName": "web"},
            "tags": {"enduser.id": "17", "key": "any"},
        }
        for trace, name in enumerate(names * 100, 1)
    ]
    logs = ServiceLogs(written(tmp_path / "zipkin.json", json.dumps(spans)), "operation")
    assert logs.read().services == (
        "web GET /blog/{id}",
        "web GET /users/{id}",
        "web GET /users/{name}",
        "web shop.Cart/Reprice",
    )


@pytest.mark.parametrize(
    "caller", ["odile", "Odile Varga", "o_varga", "user17", "customer", "李娜"]
)
@pytest.mark.parametrize("header", ["caller,service", "caller,service,trace"])
def test_a_caller_that_may_be_a_person_is_a_client(edges_of, table, caller, header):
    calls = [f"{caller},cart,t", f"{caller},pay,t"]
    rows = [call if "trace" in header else call[:-2] for call in calls]
    assert edges_of(table(header, rows)) == {("cart", "pay"): 1}


@pytest.mark.parametrize("caller", ["gateway", "zephyr-service", "zephyrservice", "nightly_job"])
def test_a_caller_that_is_plainly_a_service_is_written(edges_of, table, caller):
    assert edges_of(table("caller,service", [f"{caller},cart"])) == {(caller, "cart"): 1}


def test_a_source_that_is_plainly_a_program_is_a_caller_unless_it_describes_a_visit(
    edges_of, table
):
    rows = ["gateway,cart", "admin,cart", "odile,cart"]
    assert edges_of(table("source,destination", rows)) == {("gateway", "cart"): 1}
    rows = ["t,gateway,cart", "t,cart,pay"]
    assert edges_of(table("trace,from,to", rows)).keys() == {("gateway", "cart"), ("cart", "pay")}
    rows = ["t,web,cart", "t,web,pay"]
    assert edges_of(table("session,source,service", rows)) == {("cart", "pay"): 1}


def test_any_other_caller_needs_clients_a_title_or_the_owners_word(edges_of, table):
    def is_written(*given, **options):
        return ("zephyr", "cart") in edges_of(table(*given, **options))

    rows = [f"10.0.0.{n},zephyr,cart" for n in range(6)] + ["10.0.1.1,web,pay"] * 3
    assert is_written("client,caller,service", rows)
    assert not is_written("client,caller,service", rows[2:])
    assert not is_written("client,caller,service", [*rows, "10.0.2.1,odile,cart"])
    assert not is_written("trace,caller,service", rows)
    assert is_written("caller_service,service", ["zephyr,cart"])
    assert is_written("caller,service", ["zephyr,cart"], keep_names="zephyr")


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("caller,service", ["odile,cart", "cart,odile"]),
        ("source,destination", ["pc7.home.test,cart", "cart,pc7.home.test"]),
        ("caller,service", ["Odile Varga,cart", "mailer,Odile Varga"]),
        ("caller,service", ["Odile Varga,cart", "cart,Odile Varga", "mailer,Silas Okoro"]),
        ("user,caller,service", [",mailer,odile", "odile,,cart"]),
        ("source,destination", ["192.0.2.7:5001,10.0.0.1", "10.0.0.1:5002,192.0.2.7:80"]),
    ],
)
def test_a_client_that_is_called_back_is_not_written(table, header, rows):
    services = table(header, rows).read().services
    assert set(services) - {"cart", "mailer", "10.0.0.1"} == {"{id}"}


def test_a_service_whose_call_opens_the_log_is_still_one(edges_of, table):
    rows = ["zephyr,stock", "gateway,zephyr", "zephyr,stock"]
    assert edges_of(table("caller,service", rows)).keys() == {
        ("gateway", "zephyr"),
        ("zephyr", "stock"),
    }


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
