import socket
import ssl
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace

import grpc
import pytest

from tests.support.harness import assert_one_line_failure, run, succeed, wait_until
from tests.support.relay import channel_to, method
from veilmine import AccessDeniedError
from veilmine.protocol.channel import connect
from veilmine.protocol.consent import read_invite
from veilmine.protocol.sealed_job import SealedJob
from veilmine_common.patterns import Task
from veilmine_common.progress import ignore_progress
from veilmine_common.protocol.codecs import encode_request
from veilmine_common.protocol.invite import Address
from veilmine_common.protocol.transport import PROTOCOL_VERSION, SERVER_NAME
from veilmine_common.ragged import Ragged
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.identity import Identity
from veilmine_provider.limits import MAX_OPEN_CALLS_PER_TENANT
from veilmine_provider.storage.state import StateDirectory

HELLO = wire.GetSealingKeyRequest(protocol_version=PROTOCOL_VERSION)
NO_PROXY = [("grpc.enable_http_proxy", 0)]


def mine(paper_file, invite):
    return run("veilmine", "mine", paper_file, "--provider", invite, "--privacy", "symbols")


def changed_invite(provider, folder, **changes):
    (folder / "changed.invite").write_text(
        replace(read_invite(provider.invite), **changes).to_json()
    )
    return folder / "changed.invite"


def token_of(provider):
    return [("authorization", f"Bearer {read_invite(provider.invite).token}")]


def test_a_revoked_token_stops_at_once_and_only_that_one(provider, paper_file):
    invite = provider.add_tenant("leaver")
    assert mine(paper_file, invite).returncode == 0
    succeed("veilmine-provider", "revoke", "leaver", "--state", provider.state)
    assert_one_line_failure(mine(paper_file, invite), "revoked", "new invite")
    assert mine(paper_file, provider.invite).returncode == 0


def test_a_token_revoked_during_the_upload_gets_no_answer(provider):
    invite = read_invite(provider.add_tenant("slow-uploader"))

    def parts():
        yield from encode_request(Task(1), Ragged.from_lengths([1], [0]), 1)
        succeed("veilmine-provider", "revoke", "slow-uploader", "--state", provider.state)

    with pytest.raises(AccessDeniedError), connect(invite, ignore_progress) as connection:
        list(SealedJob(connection).run_round(parts()))


def test_a_wrong_token(provider, paper_file, tmp_path):
    invite = changed_invite(provider, tmp_path, token="guess")
    assert_one_line_failure(mine(paper_file, invite), "token", "new invite")


@pytest.mark.parametrize(
    ("field", "words"), [("ca_certificate", "not the one"), ("signing_key", "not signed")]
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


@pytest.mark.parametrize("name", wire.DESCRIPTOR.services_by_name["Mining"].methods_by_name)
def test_a_caller_without_a_token_is_refused_unread_and_unlogged(provider, name):
    log_before, never = provider.log, threading.Event()
    with channel_to(read_invite(provider.invite)) as channel:
        call = channel.stream_unary(f"/veilmine.v1.Mining/{name}")
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            call(iter(never.wait, True), timeout=60)
        never.set()
    assert name not in provider.log.removeprefix(log_before)


def test_a_call_needs_a_deadline(provider):
    with (
        channel_to(read_invite(provider.invite)) as channel,
        pytest.raises(grpc.RpcError, match="needs a deadline"),
    ):
        method(channel, "GetSealingKey")(HELLO, metadata=token_of(provider))


def test_silent_calls_hold_only_their_own_tenants_share(provider, paper_file):
    invite, never = read_invite(provider.add_tenant("silent")), threading.Event()
    token = [("authorization", f"Bearer {invite.token}")]
    with ExitStack() as stack:
        stack.callback(never.set)
        calls = [
            stack.enter_context(channel_to(invite))
            .stream_unary("/veilmine.v1.Mining/Upload")
            .future(iter(never.wait, True), 120, token)
            for _ in range(MAX_OPEN_CALLS_PER_TENANT + 1)
        ]
        (refused,) = wait_until(lambda: [call for call in calls if call.done()])
        assert refused.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert mine(paper_file, provider.invite).returncode == 0


def test_a_compressed_message_is_not_unpacked(provider):
    bomb = wire.UploadRequest(batches=[wire.Batch(ciphertext=bytes(2**26))])
    with (
        channel_to(read_invite(provider.invite)) as channel,
        pytest.raises(grpc.RpcError, match="disabled"),
    ):
        method(channel, "Upload")(bomb, 60, token_of(provider), compression=grpc.Compression.Gzip)


def test_another_protocol_version_is_told_so(provider):
    hello = wire.GetSealingKeyRequest(protocol_version=99)
    with (
        channel_to(read_invite(provider.invite)) as channel,
        pytest.raises(grpc.RpcError, match="version 99, and the provider version 2"),
    ):
        method(channel, "GetSealingKey")(hello, 60, token_of(provider))


def test_there_is_no_plain_text_mode(provider):
    with (
        grpc.insecure_channel(provider.address, NO_PROXY) as channel,
        pytest.raises(grpc.RpcError, match="UNAVAILABLE"),
    ):
        method(channel, "GetSealingKey")(HELLO, 60, token_of(provider))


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
        arguments = (listener, read_invite(provider.invite), ssl.TLSVersion.TLSv1_2)
        threading.Thread(target=tunnel, args=arguments, daemon=True).start()
        address = str(Address(*listener.getsockname()))
        with (
            grpc.insecure_channel(address, NO_PROXY) as channel,
            pytest.raises(grpc.RpcError, match=r"needs TLS 1\.3"),
        ):
            method(channel, "GetSealingKey")(HELLO, 60, token_of(provider))


def test_a_second_server_can_share_neither_the_port_nor_the_state(provider, tmp_path):
    StateDirectory(tmp_path / "state").invite("shop", Address("127.0.0.1", 1), tmp_path / "invite")
    for state, address, words in (
        (tmp_path / "state", provider.address, "in use"),
        (provider.state, "127.0.0.1:0", "Another server"),
    ):
        done = run("veilmine-provider", "serve", "--state", state, "--listen", address)
        assert_one_line_failure(done, words)
