"""Something that has got past TLS: it sits before a real provider and edits the messages."""

from contextlib import contextmanager
from dataclasses import replace

import grpc

from tests.harness import LOOPBACK
from veilmine_common.invite import Invite
from veilmine_common.transport import SERVER_NAME
from veilmine_common.wire.mining_pb2_grpc import MiningServicer, MiningStub
from veilmine_provider.server import listening
from veilmine_provider.state import State


def unchanged(messages):
    return messages


class Relay(MiningServicer):
    def __init__(self, stub):
        self.stub = stub
        self.edit_key = self.edit_request = self.edit_reply = unchanged
        self.requests, self.replies = [], []

    def GetSealingKey(self, request, context):  # noqa: N802
        return self.edit_key(
            self.stub.GetSealingKey(request, metadata=context.invocation_metadata())
        )

    def RunRound(self, request_iterator, context):  # noqa: N802
        self.requests.append(list(request_iterator))
        request = iter(self.edit_request(self.requests[-1]))
        try:
            reply = list(self.stub.RunRound(request, metadata=context.invocation_metadata()))
        except grpc.RpcError as error:
            context.abort(error.code(), error.details())
        self.replies.append([message for message in reply if message.HasField("batch")])
        yield from self.edit_reply(self.replies[-1])


@contextmanager
def stub_for(invite):
    credentials = grpc.ssl_channel_credentials(invite.ca_certificate.encode())
    options = [("grpc.default_authority", SERVER_NAME), ("grpc.enable_http_proxy", 0)]
    with grpc.secure_channel(str(invite.address), credentials, options) as channel:
        yield MiningStub(channel)


@contextmanager
def relaying(provider, invite_path):
    """Yields the relay, after writing an invite that leads through it."""
    invite = Invite.load(provider.invite)
    with stub_for(invite) as stub:
        relay = Relay(stub)
        with listening(relay, State(provider.state).identity(), LOOPBACK) as address:
            invite_path.write_text(replace(invite, address=address).to_json())
            yield relay
