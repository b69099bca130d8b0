"""Malformed messages for a running provider, under a cap on memory: no crash, and no hang."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil

import veilmine
from tests.fuzzing.damage import damaged
from tests.fuzzing.targets import TARGETS, TASK, request_for
from tests.support import oracle
from tests.support.harness import started_provider
from tests.support.relay import channel_to
from veilmine.protocol.channel import connect
from veilmine.protocol.consent import read_invite
from veilmine.protocol.sealed_job import SealedJob
from veilmine_common.progress import ignore_progress
from veilmine_common.protocol.envelope import Direction, JobKey, Sealer
from veilmine_common.protocol.keys import verify_sealing_key
from veilmine_common.wire import mining_pb2 as wire

CAP_MB = 1500
_SENDERS = 4
_HANG_SECONDS = 120
_FAULTY = ("INTERNAL", "UNKNOWN", "UNAVAILABLE", "DEADLINE_EXCEEDED")
_AMPLE = {"rounds_per_day": 10**6, "queue_per_tenant": 256, "abandon_seconds": 5}


def run(folder, report, messages):
    with started_provider(folder, **_AMPLE) as provider:
        server = psutil.Process(provider.process.pid)
        # Its workers inherit the cap.
        server.rlimit(psutil.RLIMIT_DATA, (CAP_MB * 10**6,) * 2)
        invite, started = read_invite(provider.invite), time.monotonic()
        with ThreadPoolExecutor(_SENDERS) as threads:
            shares = [messages // _SENDERS] * _SENDERS
            answers = sum(
                threads.map(_send, [invite] * _SENDERS, range(_SENDERS), shares), Counter()
            )
        for (layer, status), count in sorted(answers.items()):
            report(f"{count:7,} x {layer}: {status}")
        report(
            f"{time.monotonic() - started:.0f} s; server: {server.memory_info().rss // 10**6} MB"
        )
        options = {"provider": provider.invite, "privacy": "symbols", "min_count": 2}
        result = veilmine.mine(oracle.PAPER_BASKETS, **options)
        assert oracle.itemsets_of(result.itemsets) == oracle.itemsets(oracle.PAPER_BASKETS, 2)
        assert not [line for line in provider.log.splitlines() if '"level": "error"' in line][:3]
        assert not provider.events("queued again"), "a worker died"
        assert not [status for _, status in answers if status in _FAULTY]
    return answers


def _send(invite, seed, count):
    chance, answers = random.Random(seed), Counter()
    with channel_to(invite) as channel, connect(invite, ignore_progress, False) as connection:
        announcement = connection.call(wire.GetSealingKeyRequest(protocol_version=2))
        key = verify_sealing_key(announcement, invite.signing_key, time.time())
        held = SealedJob(connection)
        held.upload(0, request_for(TASK), detach=True)
        for _ in range(count):
            way = chance.random()
            if way < 0.1:
                answers["inside the seal", _sealed(connection, chance)] += 1
                continue
            layer, token = ("wrong token", "x" * 43) if way < 0.2 else ("outside", invite.token)
            request = _valid_call(chance, key, held.key.job_id)
            answers[layer, _call(channel, token, request, chance)] += 1
    return answers


def _valid_call(chance, sealing_key, held_id):
    name = wire.RoundName(job_id=held_id)
    if chance.random() < 0.5:
        return chance.choice(
            (
                wire.GetSealingKeyRequest(protocol_version=2),
                wire.WatchRoundRequest(name=name),
                wire.DownloadRequest(name=name, cursor=0),
                wire.EndRoundRequest(name=wire.RoundName(job_id=chance.randbytes(16))),
            )
        )
    key = JobKey.generate()
    header = wire.RoundHeader(
        name=wire.RoundName(job_id=key.job_id),
        sealing_key_id=sealing_key.key_id,
        wrapped_job_key=key.wrap(sealing_key.public_key),
    )
    batches = Sealer(key, Direction.REQUEST, 0).seal_all(request_for(TASK))
    return wire.UploadRequest(header=header, batches=batches)


def _call(channel, token, request, chance):
    method = channel.unary_unary(f"/veilmine.v1.Mining/{type(request).__name__[:-7]}")
    content = b"".join(damaged([request], chance))
    try:
        method(content, _HANG_SECONDS, [("authorization", f"Bearer {token}")])
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


class _Verbatim(bytes):
    def SerializeToString(self):  # noqa: N802 (what the sealer asks of a part)
        return bytes(self)


def _sealed(connection, chance):
    """A tenant can seal anything, so these reach the decoders and the workers."""
    valid = TARGETS["symbols-request" if chance.random() < 0.9 else "blind-task"]().valid
    deadline = time.monotonic() + _HANG_SECONDS

    def watch(*_):
        assert time.monotonic() < deadline, "a round hangs"

    connection.on_progress = watch
    try:
        list(SealedJob(connection).run_round(map(_Verbatim, damaged(valid, chance))))
    except (veilmine.ProtocolError, veilmine.LimitError, veilmine.InputError) as error:
        return type(error).__name__
    return "OK"
