"""What an operator sees and does while the server runs."""

import json
import os
import re
import socket
import ssl
import time
from datetime import UTC, datetime, timedelta

import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from grpc_health.v1 import health_pb2, health_pb2_grpc

import veilmine
from tests.support.accidents import invite_with_mistyped_state
from tests.support.harness import (
    assert_one_line_failure,
    run,
    started_provider,
    succeed,
    wait_until,
)
from tests.support.oracle import PAPER_BASKETS
from tests.support.relay import channel_to
from veilmine.protocol.consent import read_invite
from veilmine_common.protocol.invite import Address
from veilmine_common.protocol.transport import SERVER_NAME
from veilmine_provider import identity
from veilmine_provider.certificates import Certificates
from veilmine_provider.storage.state import StateDirectory


def mine(invite):
    return veilmine.mine(PAPER_BASKETS, min_count=2, provider=invite, privacy="symbols")


def served_certificate(provider, name=SERVER_NAME):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    address = Address.parse(provider.address)
    with (
        socket.create_connection((address.host, address.port)) as plain,
        context.wrap_socket(plain, server_hostname=name) as secure,
    ):
        return secure.getpeercert(binary_form=True)


def write_public_certificate(folder, ca, host, days=9):
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        identity._certificate_for(
            key,
            identity._name(host),
            ca.ca_certificate.subject,
            datetime.now(UTC) + timedelta(days),
        )
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .sign(ca.ca_key, hashes.SHA256())
    )
    (folder / "key.pem").write_bytes(identity._private_pem(key))
    (folder / "chain.pem").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))


def test_listings(provider):
    invite = provider.add_tenant("Ann's deli")
    mine(invite)
    provider.command("revoke", "ann's deli")
    assert re.search("Ann's deli +revoked", provider.command("tenants"))
    assert provider.command("jobs", "--tenant", "Ann's deli") == ""
    job = json.loads(provider.command("jobs", "--all", "--json", "--tenant", "Ann's deli"))
    used = json.loads(provider.command("usage", "--json").splitlines()[0])
    assert (job["state"], job["privacy"], used["rounds"]) == ("fetched", "symbols", 1)
    assert used["reply_bytes"] == job["reply_bytes"] > 14 * 12
    long_ago = provider.command("usage", "--until", "2020-01-31").splitlines()[1]
    assert long_ago.split()[-4:] == ["0"] * 4


def test_health_needs_no_token(provider):
    with channel_to(read_invite(provider.invite)) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check
        assert (
            check(health_pb2.HealthCheckRequest()).status == health_pb2.HealthCheckResponse.SERVING
        )
        with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
            check(health_pb2.HealthCheckRequest(service="other"))


def test_metrics(provider):
    mine(provider.add_tenant("measured"))
    samples = provider.metrics()
    assert samples["veilmine_accepted_rounds_total", "measured"] == 1
    assert samples["veilmine_calls_total", "Upload", "OK"] >= 1
    assert samples["veilmine_healthy",] == 1


def test_a_renewed_certificate_is_served_at_once_under_the_same_invites(provider):
    before = served_certificate(provider)
    assert served_certificate(provider) == before
    provider.command("renew-certificate")
    assert served_certificate(provider) != before
    assert len(mine(provider.invite).itemsets) == 14


@pytest.mark.parametrize("fault", ["past half its life", "years ahead", "another CA's", "damaged"])
def test_a_certificate_that_is_due_or_unusable_is_replaced(tmp_path, fault):
    own, now = identity.Identity.generate(), datetime.now(UTC)
    (tmp_path / "tls.pem").write_bytes(
        {
            "past half its life": own.issue_server_certificate(now + timedelta(days=14)),
            "years ahead": own.issue_server_certificate(now + timedelta(days=900)),
            "another CA's": own.generate().issue_server_certificate(now + timedelta(days=20)),
            "damaged": b"-----BEGIN",
        }[fault]
    )
    certificates = Certificates(own, tmp_path, time.time)
    certificates.credentials()
    assert abs(certificates.expires_at() - now - timedelta(days=30)) < timedelta(hours=1)


def test_a_broken_public_certificate_does_not_hold_up_the_providers_own(tmp_path):
    ca, date = identity.Identity.generate(), time.time()
    write_public_certificate(tmp_path, ca, "localhost", days=90)
    public = tmp_path / "key.pem", tmp_path / "chain.pem"
    certificates = Certificates(ca, tmp_path, lambda: date, public)
    certificates.credentials()
    before, date = certificates.expires_at(), date + 16 * 24 * 3600
    (tmp_path / "key.pem").unlink()
    certificates.refresh()
    assert certificates.expires_at() - before == timedelta(days=16)


def test_a_mistyped_state_is_announced_and_its_invite_is_called_another_providers(
    provider, paper_file
):
    invite, first = invite_with_mistyped_state(provider)
    assert (
        f"Made a new provider, with keys of its own, in {provider.folder / 'stat'}" in first.stderr
    )
    refused = run("veilmine", "mine", paper_file, "--provider", invite)
    assert_one_line_failure(refused, "is not the one that wrote this invite")
    assert "clock" not in refused.stderr
    options = ("--state", provider.state, "--address", provider.address, "-o", f"{invite}2")
    assert succeed("veilmine-provider", "invite", "second", *options).stderr == ""


def test_a_public_certificate_serves_beside_the_providers_own(tmp_path, paper_file):
    ca = identity.Identity.generate()
    (tmp_path / "roots.pem").write_bytes(ca.ca_certificate.public_bytes(serialization.Encoding.PEM))
    write_public_certificate(tmp_path, ca, "localhost")
    options = ("--certificate", tmp_path / "chain.pem", "--certificate-key", tmp_path / "key.pem")
    trusting = os.environ | {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": str(tmp_path / "roots.pem")}
    with started_provider(tmp_path / "provider", *options) as provider:
        address = Address("localhost", Address.parse(provider.address).port)
        StateDirectory(provider.state).invite(
            "public", address, tmp_path / "invite", public_ca=True
        )
        command = ("mine", paper_file, "--provider", tmp_path / "invite", "--privacy", "symbols")
        succeed("veilmine", *command, env=trusting)
        assert_one_line_failure(run("veilmine", *command), "does not vouch")
        assert len(mine(provider.invite).itemsets) == 14

        StateDirectory(tmp_path / "mistyped").invite(
            "public", address, tmp_path / "other", public_ca=True
        )
        mistaken = run("veilmine", *command, "--provider", tmp_path / "other", env=trusting)
        assert_one_line_failure(mistaken, "is not the one that wrote this invite")

        # The metric follows a renewal with no handshake.
        expiry = ("veilmine_certificate_expiry_timestamp_seconds",)
        first = provider.metrics()[expiry]
        write_public_certificate(tmp_path, ca, "localhost", days=20)
        assert wait_until(lambda: provider.metrics()[expiry] - first > 10 * 24 * 3600, 30)

        before = served_certificate(provider, "localhost")
        (tmp_path / "key.pem").write_text("half a renewal")
        assert served_certificate(provider, "localhost") == before
        write_public_certificate(tmp_path, ca, "another.invalid")
        assert_one_line_failure(run("veilmine", *command, env=trusting), "does not vouch")


def test_a_public_chain_with_the_providers_own_key_is_not_cured_by_renewal(tmp_path):
    write_public_certificate(tmp_path, identity.Identity.generate(), "localhost")
    with started_provider(tmp_path / "provider") as provider:
        provider.kill()
        files = ("--certificate", tmp_path / "chain.pem", "--certificate-key")
        command = ("serve", "--state", provider.state, *files, provider.state / "tls.pem")
        refused = run("veilmine-provider", *command, "--listen=127.0.0.1:0", "--metrics=off")
        assert_one_line_failure(refused, "Give both as PEM")


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--limit=speed=1", "Choose from: workers"),
        ("--limit=workers=0", "from 1 to"),
        ("--limit=round_seconds=1h", "like round_seconds=3600"),
        ("--certificate=chain.pem", "both"),
    ],
)
def test_serve_refuses_unusable_options(provider, option, words):
    assert_one_line_failure(
        run("veilmine-provider", "serve", "--state", provider.state, option), words
    )
