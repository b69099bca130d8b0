"""A provider's wrong clock loses nothing, locks no one out, and heals when it is put right."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

import veilmine
from tests.support.accidents import DAY, Machine, provider_on_faulty_machine, wrong_clock
from tests.support.harness import Provider, succeed, wait_until
from tests.support.relay import relaying
from tests.support.sealed_jobs import assert_exact, assert_mines, ready_job
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.storage.state import StateDirectory

EXPIRY = ("veilmine_certificate_expiry_timestamp_seconds",)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with provider_on_faulty_machine(tmp_path_factory.mktemp("clock")) as both:
        yield both


def days_left(provider):
    return round((provider.metrics()[EXPIRY] - time.time()) / DAY)


def key_hours_left(provider):
    return round(
        (StateDirectory(provider.state).keyring().newest().expires_at - time.time()) / 3600
    )


def rounds_used(provider, tenant):
    until = ("--since", "2020-01-01", "--until", datetime.now(UTC).date())
    lines = map(json.loads, provider.command("usage", "--json", *until).splitlines())
    return next(each["rounds"] for each in lines if each["tenant"] == tenant)


@pytest.mark.parametrize("days", [40, -40, 3650, -20_000])
def test_a_clock_that_jumps_while_serving(own, days):
    provider, machine = own
    invite = provider.add_tenant(f"shop {days}")
    waiting = ready_job(invite)
    with wrong_clock(provider, machine, days):
        assert_mines(invite)
        made_meanwhile = ready_job(invite)
    left = waiting.status().kept_until - datetime.now(UTC)
    assert timedelta(days=6.9) < left <= timedelta(days=7)
    assert_exact(waiting.fetch())
    assert_exact(made_meanwhile.fetch())
    assert wait_until(lambda: rounds_used(provider, f"shop {days}") == 3, seconds=30)
    assert (days_left(provider), key_hours_left(provider)) == (30, 24)
    assert not provider.events("expired")


@pytest.mark.parametrize("days", [40, -40])
def test_a_clock_that_is_wrong_from_the_start_to_a_crash(own, days):
    provider, machine = own
    invite = provider.add_tenant(f"restarted {days}")
    waiting = ready_job(invite)
    for error in (days, 0):
        provider.kill()
        machine.set_clock(error)
        provider.command("rotate-key")
        provider.command("renew-certificate")
        provider.start()
        assert_mines(invite)
    assert_exact(waiting.fetch())
    assert wait_until(lambda: rounds_used(provider, f"restarted {days}") == 3, seconds=30)


def test_a_key_that_is_replaced_at_both_ends_of_a_jump_fails_no_job(own, tmp_path):
    provider, machine = own
    errors = [40, 0]

    def jump(request):
        if isinstance(request, wire.UploadRequest) and errors:
            machine.set_clock(errors.pop(0))

    with relaying(provider, tmp_path / "relayed.invite") as relay:
        relay.before = jump
        assert_mines(tmp_path / "relayed.invite")
    assert len(relay.requests) == 3


def test_an_idle_provider_renews_its_certificate_and_its_metric(own):
    provider, machine = own
    assert days_left(provider) == 30
    with wrong_clock(provider, machine, 16):
        assert wait_until(lambda: days_left(provider) == 46, seconds=30)
    assert wait_until(lambda: days_left(provider) == 30, seconds=30)


@pytest.mark.parametrize(
    ("days", "words"),
    [(400, None), (-2, "sealing key has expired"), (-20_000, "certificate that has expired")],
)
def test_a_provider_that_was_made_under_a_wrong_clock(tmp_path, days, words):
    machine = Machine(tmp_path)
    machine.set_clock(days)
    provider = Provider(tmp_path, ["--metrics=off"], environment=machine.environment)
    first = ("invite", "founder", "--address", "127.0.0.1:1", "-o", tmp_path / "founder.invite")
    succeed("veilmine-provider", *first, "--state", provider.state, env=machine.environment)
    provider.start()
    try:
        invite = provider.add_tenant("deli")
        if words:
            advice = r"clock says .* UTC\. If that is right, the fault is the provider's"
            with pytest.raises(veilmine.UntrustedProviderError, match=f"{words}.*{advice}"):
                assert_mines(invite)
        machine.set_clock(0)
        assert_mines(invite)
    finally:
        provider.kill()
