import socket
import ssl
import threading
from contextlib import suppress
from dataclasses import replace

import grpc
import pytest

from tests.harness import assert_one_line_failure, run, succeed
from tests.integration.relay import stub_for
from veilmine import AccessDeniedError
from veilmine.outsourcing.connection import connect
from veilmine.outsourcing.sealed_job import SealedJob
from veilmine_common.address import Address
from veilmine_common.invite import Invite
from veilmine_common.patterns import Task
from veilmine_common.progress import ignore_progress
from veilmine_common.ragged import Ragged
from veilmine_common.symbols_codec import encode_request
from veilmine_common.transport import PROTOCOL_VERSION, SERVER_NAME
from veilmine_common.wire import mining_pb2 as wire
from veilmine_common.wire.mining_pb2_grpc import MiningStub
from veilmine_provider.identity import Identity

HELLO = wire.GetSealingKeyRequest(protocol_version=PROTOCOL_VERSION)
NO_PROXY = [("grpc.enable_http_proxy", 0)]


def mine(paper_file, invite):
    return run("veilmine", "mine", paper_file, "--provider", invite, "--privacy", "symbols")


def changed_invite(provider, folder, **changes):
    (folder / "changed.invite").write_text(
        replace(Invite.load(provider.invite), **changes).to_json()
    )
    return folder / "changed.invite"


def token_of(provider):
    return [("authorization", f"Bearer {Invite.load(provider.invite).token}")]


def test_a_revoked_token_stops_at_once_and_only_that_one(provider, paper_file):
    invite = provider.add_tenant("leaver")
    assert mine(paper_file, invite).returncode == 0
    succeed("veilmine-provider", "revoke", "leaver", "--state", provider.state)
    assert_one_line_failure(mine(paper_file, invite), "revoked", "new invite")
    assert mine(paper_file, provider.invite).returncode == 0


def test_a_token_revoked_during_the_upload_gets_no_answer(provider):
    invite = Invite.load(provider.add_tenant("slow-uploader"))

    def parts():
        yield from encode_request(Task(1), Ragged.from_lengths([1], [0]), 1)
        succeed("veilmine-provider", "revoke", "slow-uploader", "--state", provider.state)

    with pytest.raises(AccessDeniedError), connect(invite) as stub:
        list(SealedJob(stub, invite.signing_key, ignore_progress).run_round(parts()))


def test_a_wrong_token(provider, paper_file, tmp_path):
    invite = changed_invite(provider, tmp_path, token="guess")
    assert_one_line_failure(mine(paper_file, invite), "token", "new invite")


@pytest.mark.parametrize(
    ("field", "words"), [("ca_certificate", "certificate"), ("signing_key", "not signed")]
)
def test_another_providers_keys(provider, paper_file, tmp_path, field, words):
    other = getattr(Identity.generate().invite(provider.address, "token"), field)
    invite = changed_invite(provider, tmp_path, **{field: other})
    assert_one_line_failure(mine(paper_file, invite), words, "new invite")


def test_a_provider_that_is_down(provider, paper_file, tmp_path):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        invite = changed_invite(provider, tmp_path, address=Address(*unanswered.getsockname()))
        assert_one_line_failure(mine(paper_file, invite), "cannot be reached", "serve")


def test_neither_call_works_without_a_token(provider):
    with stub_for(Invite.load(provider.invite)) as stub:
        for call in (lambda: stub.GetSealingKey(HELLO), lambda: next(stub.RunRound(iter([])))):
            with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
                call()


def test_another_protocol_version_is_told_so(provider):
    hello = wire.GetSealingKeyRequest(protocol_version=99)
    with (
        stub_for(Invite.load(provider.invite)) as stub,
        pytest.raises(grpc.RpcError, match="version 99"),
    ):
        stub.GetSealingKey(hello, metadata=token_of(provider))


def test_there_is_no_plain_text_mode(provider):
    with (
        grpc.insecure_channel(provider.address, NO_PROXY) as channel,
        pytest.raises(grpc.RpcError, match="UNAVAILABLE"),
    ):
        MiningStub(channel).GetSealingKey(HELLO, metadata=token_of(provider))


def tunnel(listener, invite, version):
    """Carries one plain connection to the provider over the given version of TLS."""
    context = ssl.create_default_context(cadata=invite.ca_certificate)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.maximum_version = version
    context.set_alpn_protocols(["h2"])
    upstream = socket.create_connection((invite.address.host, invite.address.port))
    with (
        listener.accept()[0] as plain,
        context.wrap_socket(upstream, server_hostname=SERVER_NAME) as secure,
        suppress(OSError),
    ):
        for end in (plain, secure):
            end.settimeout(0.01)
        while True:
            for source, target in ((plain, secure), (secure, plain)):
                with suppress(TimeoutError):
                    if not (data := source.recv(65536)):
                        return
                    target.sendall(data)


def test_tls_1_2_is_refused(provider):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = (listener, Invite.load(provider.invite), ssl.TLSVersion.TLSv1_2)
        threading.Thread(target=tunnel, args=arguments, daemon=True).start()
        address = str(Address(*listener.getsockname()))
        with (
            grpc.insecure_channel(address, NO_PROXY) as channel,
            pytest.raises(grpc.RpcError, match=r"needs TLS 1\.3"),
        ):
            MiningStub(channel).GetSealingKey(HELLO, metadata=token_of(provider), timeout=60)


def test_a_second_server_cannot_share_the_port(provider):
    done = run(
        "veilmine-provider", "serve", "--state", provider.state, "--listen", provider.address
    )
    assert_one_line_failure(done, "in use", "--listen")
