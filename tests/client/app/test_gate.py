"""The gate of a real server refuses every route and method, unless all its checks are met."""

import itertools
import socket

import psutil
import pytest

from tests.support.app import started_app
from veilmine.app import screens
from veilmine.app.gate import FRAME_PATHS, SECRET_HEADER, SESSION_PATH
from veilmine.app.routes import application

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
NAMES = {
    "/screens/{name}": screens.SCREENS,
    "/actions/{name}": screens.ACTIONS,
    "/uploads/{name}": screens.UPLOADS,
    "/downloads/{name}": screens.DOWNLOADS,
}
ROUTES = [
    route.path.format(name=name)
    for route in application(None, None).routes
    for name in NAMES.get(route.path, ["any"])
]
PATHS = [*ROUTES, SESSION_PATH, "/unknown", "/app.js/", "//", "/app.js/../screens/sales"]


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with started_app(tmp_path_factory.mktemp("app")) as started:
        yield started.open_session()


def admitted(app, query="", methods=METHODS, **headers):
    return {
        (method, path)
        for method, path in itertools.product(methods, PATHS)
        if app.request(method, path + query, **headers).status != 403
    }


def test_nothing_opens_without_the_secret(app):
    assert len(ROUTES) > 30
    assert app.request("GET", "/screens/sales").status == 200
    for secret in (None, app.token, app.secret[:-1]):
        assert not admitted(app, **{SECRET_HEADER: secret})
    elsewhere = {SECRET_HEADER: None, "Cookie": f"{SECRET_HEADER}={app.secret}"}
    assert not admitted(app, f"?token={app.secret}", **elsewhere)


def test_a_spent_token_opens_only_the_frame_which_holds_no_secret(app):
    query, bare = f"?token={app.token}", {SECRET_HEADER: None}
    assert admitted(app, query, **bare) == {("GET", path) for path in FRAME_PATHS}
    for path in FRAME_PATHS:
        assert app.secret.encode() not in app.request("GET", path + query, **bare).body


def test_the_secret_does_not_make_up_for_the_host_or_the_origin(app):
    query, port = f"?token={app.token}", int(app.host.partition(":")[2])
    for host in (f"shop.example:{port}", "127.0.0.1"):
        assert not admitted(app, query, Host=host)
    for origin in ("null", f"http://127.0.0.1:{port - 1}"):
        assert not admitted(app, query, Origin=origin)
    assert not admitted(app, query, METHODS[1:], Origin=None)


def test_a_request_for_a_websocket_meets_the_same_gate(app):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", SECRET_HEADER: None}
    assert app.request("GET", "/screens/sales", **upgrade).status == 403


@pytest.mark.parametrize("path", ["/", "/screens/sales", "/unknown"])
@pytest.mark.parametrize("headers", [{}, {SECRET_HEADER: None}])
def test_every_answer_has_the_policy_and_is_not_cached(app, path, headers):
    found = app.request("GET", path, **headers).headers
    policy = found["content-security-policy"]
    assert policy.startswith("default-src 'none';")
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert found["cache-control"] == "no-store"
    assert "set-cookie" not in found


def test_it_listens_on_loopback_only(app):
    process = psutil.Process(app.process.pid)
    listening = {
        (each.family, each.laddr.ip)
        for one in (process, *process.children(recursive=True))
        for each in one.net_connections()
        if each.status == psutil.CONN_LISTEN and each.laddr.port == int(app.host.partition(":")[2])
    }
    assert listening == {(socket.AF_INET, "127.0.0.1")}


def test_no_route_takes_a_path(app, tmp_path):
    (other := tmp_path / "other.csv").write_text("tea,jam\n", encoding="utf-8")
    for path in ("/downloads/..%2Fother.csv", f"/downloads/{other.name}", "/screens/..%2Fframe"):
        assert {app.request(method, path).status for method in ("GET", "POST")} <= {404, 405}
    assert app.act("answer", value=f'{{"path": "{other.as_posix()}"}}').status == 400
    for name in ("../../other.csv", "..\\..\\other.csv", "..", "NUL.csv", "é" * 300):
        assert app.upload(name, b"tea,jam\n").status == 200
    assert [len(path.relative_to(app.temporary).parts) for path in app.files()] == [3] * 5
    app.act("pick", lines="tea => jam", on="yes")
    assert b"no earlier file" in app.act("try", value=f'{{"after": "{other.as_posix()}"}}').body


@pytest.mark.parametrize("body", [b"", b"[1]", b'{"value": 1}', b"\xff"])
def test_a_malformed_form_is_refused(app, body):
    assert app.request("POST", "/actions/remove", body).status == 400
