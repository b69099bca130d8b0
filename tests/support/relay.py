"""Something that has got past TLS: it sits before a real provider and edits the messages."""

from contextlib import contextmanager
from dataclasses import replace

import grpc

from tests.support.harness import LOOPBACK
from veilmine.protocol.channel import connect
from veilmine.protocol.consent import read_invite
from veilmine_common.progress import ignore_progress
from veilmine_common.protocol.transport import SERVER_NAME
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.gate import Gate
from veilmine_provider.server import listening
from veilmine_provider.storage.state import State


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
    pem = State(provider.state).identity().issue_server_certificate()
    with connect(invite, ignore_progress, patient=False) as connection:
        relay = Relay(connection)
        handler = Gate(relay, lambda _: "anyone").handler()
        with listening([handler], grpc.ssl_server_credentials([(pem, pem)]), LOOPBACK) as address:
            invite_path.write_text(replace(invite, address=address).to_json())
            yield relay
