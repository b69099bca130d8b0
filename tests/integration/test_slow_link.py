"""A slow link is only slow, and a dead one is noticed. Time runs ten times as fast here."""

import os
from contextlib import ExitStack
from unittest import mock

import pytest

from tests.support.harness import started_provider, succeed
from tests.support.owner_accidents import with_quick_timeouts
from tests.support.relay import slowed
from veilmine.protocol import silence
from veilmine.protocol.channel import connect
from veilmine.protocol.consent import read_invite
from veilmine_common.errors import UnreachableError
from veilmine_common.progress import ignore_progress
from veilmine_common.protocol.transport import PROTOCOL_VERSION
from veilmine_common.wire import mining_pb2 as wire

FACTOR = 10
SLOW, FAST, DELAY = 32_000 * FACTOR, 10**9, 0.15 / FACTOR
HELLO = wire.GetSealingKeyRequest(protocol_version=PROTOCOL_VERSION)
# The same call with an unknown field, number 15, of 2**20 bytes.
LARGE = type(HELLO).FromString(HELLO.SerializeToString() + b"\x7a\x80\x80\x40" + bytes(2**20))


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    return with_quick_timeouts(tmp_path_factory.mktemp("quick"), FACTOR)


@pytest.fixture(scope="module")
def own(quick, tmp_path_factory):
    with ExitStack() as stack:
        with mock.patch.dict(os.environ, quick):
            started = stack.enter_context(started_provider(tmp_path_factory.mktemp("slow")))
        yield started


@pytest.fixture
def link(provider, tmp_path, monkeypatch):
    monkeypatch.setattr(silence, "SILENT_SECONDS", silence.SILENT_SECONDS / FACTOR)
    with slowed(provider, tmp_path / "slow.invite", FAST, DELAY) as link:
        link.invite = read_invite(tmp_path / "slow.invite")
        yield link


def test_a_blind_job_ends_behind_a_slow_proxy(own, quick, paper_file, tmp_path):
    mine = ("veilmine", "mine", paper_file, "--min-count", 2, "--max-length", 2)
    with slowed(own, tmp_path / "slow.invite", SLOW // 2, DELAY):
        patience = {"VEILMINE_PATIENCE": str(120 // FACTOR)}
        slow = succeed(*mine, "--provider", tmp_path / "slow.invite", env=quick | patience)
    assert slow.stdout == succeed(*mine).stdout


def test_any_large_call_is_given_its_time(link):
    link.rate = SLOW
    with connect(link.invite, ignore_progress, patient=False) as connection:
        assert connection.call(LARGE).sealing_key


def test_a_slow_answer_is_waited_for_while_bytes_arrive(link):
    with connect(link.invite, ignore_progress, patient=False) as connection:
        expected = connection.call(HELLO)
        link.rate, link.chunk_bytes = expected.ByteSize() / (2 * silence.SILENT_SECONDS), 32
        assert connection.call(HELLO) == expected


def test_a_link_that_slows_down_costs_a_second_try(link):
    with connect(link.invite, ignore_progress) as connection:
        expected = connection.call(LARGE)
        link.rate = SLOW
        assert connection.call(LARGE) == expected


@pytest.mark.parametrize("request_", [HELLO, LARGE], ids=["small", "large"])
def test_a_connection_that_falls_silent_is_replaced(link, request_):
    with connect(link.invite, ignore_progress) as connection:
        expected = connection.call(request_)
        link.fall_silent()
        assert connection.call(request_) == expected
    assert link.connections > 1


def test_a_provider_that_stays_silent_is_given_up(link):
    with connect(link.invite, ignore_progress, patient=False) as connection:
        connection.call(HELLO)
        link.fall_silent()
        with pytest.raises(UnreachableError, match="does not answer"):
            connection.call(HELLO)
        # As a job does on its way out, after the call that was given up.
        connection.call_best_effort(HELLO)
