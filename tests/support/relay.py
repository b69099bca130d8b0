"""Relays before a real provider: one that has got past TLS and edits messages, and a slow link."""

import queue
import socket
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace

import grpc

from tests.support.harness import LOOPBACK
from veilmine.protocol.channel import connect
from veilmine.protocol.consent import read_invite
from veilmine_common.progress import ignore_progress
from veilmine_common.protocol.invite import Address
from veilmine_common.protocol.transport import SERVER_NAME
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.gate import Gate
from veilmine_provider.server import listening
from veilmine_provider.storage.state import StateDirectory


def unchanged(message):
    return message


class Relay:
    """A provider that forwards each call to the real one, through hooks that a test replaces.

    `before` and `after` hear each request, and lose it or its answer by raising.
    """

    def __init__(self, connection):
        self._connection = connection
        self.edit_key = self.edit_header = self.edit_request = self.edit_reply = unchanged
        self.before = self.after = unchanged
        self.requests, self.replies = [], []

    def forward(self, _, request):
        self.before(request)
        response = self._connection.call(request)
        self.after(request)
        return response

    watch_round = end_round = forward

    def get_sealing_key(self, tenant, request):
        return self.edit_key(self.forward(tenant, request))

    def upload(self, tenant, request):
        self.requests.append(list(request.batches))
        header, batches = self.edit_header(request.header), self.edit_request(self.requests[-1])
        return self.forward(tenant, wire.UploadRequest(header=header, batches=batches))

    def download(self, tenant, request):
        response = self.forward(tenant, request)
        if not response.batches:
            return response
        self.replies.append(list(response.batches))
        batches = self.edit_reply(self.replies[-1])
        return wire.DownloadResponse(batches=batches, cursor=response.cursor)


def channel_to(invite):
    credentials = grpc.ssl_channel_credentials(invite.ca_certificate.encode())
    options = [
        ("grpc.default_authority", SERVER_NAME),
        ("grpc.enable_http_proxy", 0),
        ("grpc.use_local_subchannel_pool", 1),
    ]
    return grpc.secure_channel(str(invite.address), credentials, options)


def method(channel, name):
    return channel.unary_unary(f"/veilmine.v1.Mining/{name}", lambda m: m.SerializeToString())


@contextmanager
def relaying(provider, invite_path):
    """Yields the relay, after writing an invite that leads through it."""
    invite = read_invite(provider.invite)
    pem = StateDirectory(provider.state).identity().issue_server_certificate()
    with connect(invite, ignore_progress, patient=False) as connection:
        relay = Relay(connection)
        handler = Gate(relay, lambda _: "anyone").handler()
        with listening([handler], grpc.ssl_server_credentials([(pem, pem)]), LOOPBACK) as address:
            invite_path.write_text(replace(invite, address=address).to_json())
            yield relay


class SlowLink:
    """A proxy that takes all bytes at once, and passes them on late and at a set rate each way.

    `rate`, in bytes a second, `delay` and `chunk_bytes` may be changed at any time.
    `before_passing` hears whether a chunk is the client's, and its size, and may hold it up.
    """

    chunk_bytes = 2**13

    def __init__(self, target, rate, delay):
        self.rate, self.delay, self._target = rate, delay, (target.host, target.port)
        self.before_passing = lambda is_up, size: None
        self._listener = socket.create_server((LOOPBACK.host, 0))
        self.address = Address(*self._listener.getsockname())
        self.connections, self._sockets, self._silenced = 0, [], set()
        _in_background(self._accept)

    def fall_silent(self):
        """Lose all that the open connections send from now on, without closing them."""
        self._silenced.update(self._sockets)

    def cut(self):
        for each in list(self._sockets):
            _hang_up(each)

    def close(self):
        for each in (self._listener, *self._sockets):
            _hang_up(each)
            each.close()

    def _accept(self):
        while near := self._listener.accept()[0]:
            self._sockets.append(near)
            try:
                far = socket.create_connection(self._target)
            except OSError:
                _hang_up(near)
                continue
            self.connections += 1
            self._sockets.append(far)
            for source, sink in ((near, far), (far, near)):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                buffer = queue.SimpleQueue()
                _in_background(self._take, source, buffer)
                _in_background(self._pass_on, buffer, source, sink, source is near)

    def _take(self, source, buffer):
        with suppress(OSError):
            while taken := source.recv(2**16):
                due_at, size = time.monotonic() + self.delay, self.chunk_bytes
                for start in range(0, len(taken), size):
                    buffer.put((due_at, taken[start : start + size]))
        buffer.put(None)

    def _pass_on(self, buffer, source, sink, is_up):
        free_at = 0
        with suppress(OSError):
            for due_at, chunk in iter(buffer.get, None):
                free_at = max(free_at, due_at) + len(chunk) / self.rate
                time.sleep(max(free_at - time.monotonic(), 0))
                self.before_passing(is_up, len(chunk))
                if sink not in self._silenced:
                    sink.sendall(chunk)
        if sink not in self._silenced:
            _hang_up(source)
            _hang_up(sink)


@contextmanager
def slowed(provider, invite_path, rate=32_000, delay=0.15):
    """Yields a `SlowLink` to the provider, after writing an invite that leads through it."""
    invite = read_invite(provider.invite)
    link = SlowLink(invite.address, rate, delay)
    try:
        invite_path.write_text(replace(invite, address=link.address).to_json())
        yield link
    finally:
        link.close()


def _in_background(work, *arguments):
    def until_closed():
        with suppress(OSError):
            work(*arguments)

    threading.Thread(target=until_closed, daemon=True).start()


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
