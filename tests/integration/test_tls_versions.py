"""The client behind proxies: one that ends its TLS, and one that only tunnels it."""

import asyncio
import base64
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace

import pytest

import veilmine
from tests.support.harness import assert_one_line_failure, run
from tests.support.oracle import PAPER_BASKETS
from veilmine.protocol.channel import connect
from veilmine.protocol.consent import read_invite
from veilmine.protocol.tls_guard import proxy_for, read_server_hello
from veilmine_common.progress import ignore_progress
from veilmine_common.protocol.invite import Address
from veilmine_common.protocol.transport import PROTOCOL_VERSION, SERVER_NAME
from veilmine_common.wire import mining_pb2 as wire

HELLO = wire.GetSealingKeyRequest(protocol_version=PROTOCOL_VERSION)


@pytest.fixture(autouse=True)
def no_proxy_of_the_machine(monkeypatch):
    for name in ("grpc_proxy", "https_proxy", "http_proxy", "no_grpc_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)


@contextmanager
def serving(handle):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                handle(self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield Address(*server.server_address)
        finally:
            server.shutdown()


def carry(near, far, heard):
    other = {near: far, far: near}
    for end in other:
        end.setblocking(False)
    while True:
        for source in select.select(list(other), [], [])[0]:
            with suppress(ssl.SSLWantReadError):
                if not (data := source.recv(2**16)):
                    return
                heard += data if source is near else b""
                other[source].setblocking(True)
                other[source].sendall(data)
                other[source].setblocking(False)


class Terminator:
    """It holds the provider's certificate, and reaches the provider over TLS 1.3."""

    def __init__(self, provider, version):
        self.provider, self.version = provider, version
        self.heard, self.clients = bytearray(), []
        self.curve = None

    def __call__(self, client):
        invite = read_invite(self.provider.invite)
        front = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        front.load_cert_chain(self.provider.state / "tls.pem")
        front.maximum_version = self.version
        if self.curve:
            front.set_ecdh_curve(self.curve)
        back = ssl.create_default_context(cadata=invite.ca_certificate)
        back.verify_flags &= ~ssl.VERIFY_X509_STRICT
        for context in (front, back):
            context.set_alpn_protocols(["h2"])
        with (
            front.wrap_socket(client, server_side=True) as near,
            socket.create_connection((invite.address.host, invite.address.port)) as upstream,
            back.wrap_socket(upstream, server_hostname=SERVER_NAME) as far,
        ):
            self.clients.append(near)
            carry(near, far, self.heard)


@contextmanager
def terminating(provider, version, folder):
    terminator = Terminator(provider, version)
    with serving(terminator) as address:
        terminator.invite = folder / "proxied.invite"
        terminator.invite.write_text(
            replace(read_invite(provider.invite), address=address).to_json()
        )
        yield terminator


@pytest.mark.parametrize("privacy", ["blind", "symbols"])
def test_a_proxy_with_tls_1_2_gets_not_even_the_token(provider, paper_file, tmp_path, privacy):
    with terminating(provider, ssl.TLSVersion.TLSv1_2, tmp_path) as proxy:
        done = run("veilmine", "mine", paper_file, "--provider", proxy.invite, "--privacy", privacy)
    assert_one_line_failure(done, "without TLS 1.3", "operator")
    assert (proxy.clients, proxy.heard) == ([], b"")


@pytest.mark.parametrize("curve", [None, "secp384r1"], ids=["at once", "after a second hello"])
def test_a_proxy_with_tls_1_3_serves(provider, tmp_path, curve):
    with terminating(provider, ssl.TLSVersion.TLSv1_3, tmp_path) as proxy:
        proxy.curve = curve
        result = veilmine.mine(PAPER_BASKETS, min_count=2, provider=proxy.invite)
    assert len(result.itemsets) == 14
    assert read_invite(provider.invite).token.encode() in proxy.heard


def test_every_new_connection_is_checked(provider, tmp_path):
    with (
        terminating(provider, ssl.TLSVersion.TLSv1_3, tmp_path) as proxy,
        connect(read_invite(proxy.invite), ignore_progress) as connection,
    ):
        connection.call(HELLO)
        proxy.version = ssl.TLSVersion.TLSv1_2
        socket.socket.shutdown(proxy.clients[0], socket.SHUT_RDWR)
        with pytest.raises(veilmine.UntrustedProviderError, match=r"without TLS 1\.3"):
            connection.call(HELLO)
    assert len(proxy.clients) == 1


def test_a_detached_job_waits_for_its_proxy_to_be_mended(provider, tmp_path):
    with terminating(provider, ssl.TLSVersion.TLSv1_3, tmp_path) as proxy:
        job = veilmine.submit(PAPER_BASKETS, min_count=2, provider=proxy.invite, privacy="symbols")
        proxy.version = ssl.TLSVersion.TLSv1_2
        assert job.status().state == "unknown"
        with pytest.raises(veilmine.UntrustedProviderError):
            job.fetch()
        proxy.version = ssl.TLSVersion.TLSv1_3
        assert len(job.fetch().itemsets) == 14


@pytest.mark.parametrize("status", [200, 407])
def test_an_https_proxy_tunnels_the_connection(provider, monkeypatch, status):
    own, requests = read_invite(provider.invite), []

    def tunnel(client):
        requests.append(client.recv(4096))
        client.sendall(b"HTTP/1.1 %d So it is\r\n\r\n" % status)
        with socket.create_connection((own.address.host, own.address.port)) as upstream:
            carry(client, upstream, bytearray())

    # Only the proxy is told this name, and it looks up nothing.
    invite = replace(own, address=Address("provider.invalid", 7443))
    with serving(tunnel) as address:
        monkeypatch.setenv("https_proxy", f"http://shop:p%40ss@{address}")
        with connect(invite, ignore_progress) as connection:
            if status == 200:
                assert connection.call(HELLO).signature
            else:
                with pytest.raises(veilmine.UnreachableError):
                    connection.call(HELLO)
    assert requests[0].startswith(b"CONNECT provider.invalid:7443 ")
    assert b"Proxy-Authorization: Basic " + base64.b64encode(b"shop:p@ss") in requests[0]


@pytest.mark.parametrize(
    ("host", "variables", "port"),
    [
        ("a.invalid", {}, 1),
        ("a.invalid", {"https_proxy": "http://127.0.0.1:2"}, 2),
        ("a.invalid", {"https_proxy": "http://127.0.0.1:2", "grpc_proxy": ""}, None),
        ("a.invalid", {"https_proxy": "socks5://127.0.0.1:2"}, None),
        ("A.invalid", {"no_proxy": "b.test, .INVALID"}, None),
        ("a.invalid", {"no_proxy": "invalid", "no_grpc_proxy": "b.test,"}, 1),
        ("192.0.2.10", {"no_proxy": "192.0.2.0/24"}, None),
        ("192.0.2.10", {"no_proxy": "192.0.2.1"}, 1),
        ("[2001:db8::1]", {"no_proxy": "2001:db8::/32"}, None),
        ("localhost", {}, None),
    ],
)
def test_the_proxy_is_chosen_as_grpc_does(monkeypatch, host, variables, port):
    for name, value in ({"http_proxy": "http://127.0.0.1:1"} | variables).items():
        monkeypatch.setenv(name, value)
    proxy = proxy_for(Address(host, 7443))
    assert (proxy and proxy.port) == port


def server_hello(extensions, record_bytes=2**14):
    body = b"\3\3" + bytes(32) + b"\x20" + bytes(32) + b"\x13\x01\0"
    body += len(extensions).to_bytes(2) + extensions
    message = b"\2" + len(body).to_bytes(3) + body
    pieces = (message[at : at + record_bytes] for at in range(0, len(message), record_bytes))
    return b"".join(b"\x16\3\3" + len(piece).to_bytes(2) + piece for piece in pieces)


def read(sent):
    async def reading():
        reader = asyncio.StreamReader()
        reader.feed_data(sent)
        reader.feed_eof()
        return await read_server_hello(reader)

    return asyncio.run(reading())


@pytest.mark.parametrize(
    ("sent", "is_tls_1_3"),
    [
        (server_hello(b"\0\x2b\0\2\3\4"), True),
        (server_hello(b"\0\x33\0\3abc\0\x2b\0\2\3\4", record_bytes=1), True),
        (server_hello(b""), False),
        (server_hello(b"\0\x2b\0\2\3\3"), False),
        (server_hello(b"\0\x10\0\6\0\x2b\0\2\3\4"), False),
        (b"\x15\3\1\0\2\2\x46", False),
    ],
    ids=["1.3", "in pieces", "no extension", "1.2", "inside another extension", "older still"],
)
def test_the_version_is_read_from_the_servers_hello(sent, is_tls_1_3):
    assert read(sent + b"more") == (sent, is_tls_1_3)


@pytest.mark.parametrize(
    "sent",
    [b"HTTP/1.1 400 Bad Request\r\n", b"\x16\3\3\0\4\2\0\0\0", b"\x16\3\3\0\0" * 30_000],
    ids=["no TLS", "an empty hello", "endless records"],
)
def test_what_is_no_hello_ends_the_connection(sent):
    with pytest.raises(ConnectionAbortedError):
        read(sent)
