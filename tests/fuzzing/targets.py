"""Each decoder of the other party's bytes, with a valid input for it.

`feed` takes a list of byte strings. It may return or raise a VeilmineError, and nothing else.
"""

import tempfile
from collections.abc import Callable
from contextlib import closing
from fractions import Fraction
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from tests.support import oracle
from tests.support.harness import LOOPBACK
from veilmine.mining.request import select
from veilmine.protocol.symbols import disguise
from veilmine.protocol.verification import check_result
from veilmine.sales.baskets import baskets_from_lists
from veilmine_common import batch_file
from veilmine_common.ckks import codec, parameters
from veilmine_common.ckks.parameters import Plan, Shape
from veilmine_common.ckks.scheme import Scheme
from veilmine_common.patterns import Task
from veilmine_common.progress import ignore_progress
from veilmine_common.protocol import codecs, transport
from veilmine_common.protocol.envelope import Direction, JobKey, Opener, Sealer
from veilmine_common.protocol.invite import Invite
from veilmine_common.protocol.keys import SealingKeyPair, verify_sealing_key
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.identity import Identity
from veilmine_provider.rounds.kinds import answer, summarise

BASKETS = baskets_from_lists(oracle.shop(1, 300, items=7))
TASK = Task(12, Fraction(1, 2))
DISGUISED = disguise(BASKETS, TASK.min_count)


class Target(NamedTuple):
    """A decoder to `feed`, and the parts of one input that it accepts."""

    valid: list
    feed: Callable[[list[bytes]], object]


def request_for(task):
    return list(codecs.encode_request(task, DISGUISED.baskets_of_symbol, DISGUISED.baskets))


def _parsed(kind, parts):
    return [transport.parse(kind, part) for part in parts]


def symbols_request():
    """As far as the kernels, which check no index."""

    def feed(parts):
        first, *rest = _parsed(wire.RequestPart, parts) or [wire.RequestPart()]
        if summarise(first)[:2] == ("symbols", "native"):
            list(answer(iter([first, *rest]), None, None, ignore_progress))

    return Target(request_for(TASK), feed)


def symbols_reply(task):
    """Whatever passes a full verification must be the true result."""

    def opened(parts):
        patterns = codecs.decode_reply(parts)
        rules, _ = check_result(
            patterns, task, DISGUISED.item_of_symbol, BASKETS, "full", ignore_progress
        )
        return list(select(rules.itemsets, task, task)[0]), list(rules)

    def feed(parts):
        assert opened(_parsed(wire.ReplyPart, parts)) == truth

    valid = list(answer(iter(request_for(task)), None, None, ignore_progress))
    truth = opened(valid)
    return Target(valid, feed)


def blind_task():
    plan = Plan(Shape.padded(5000, 40, 20), tile_width=16, baby_steps=2)
    valid = [wire.RequestPart(blind_task=codec.encode_plan(plan))]
    return Target(valid, lambda parts: list(map(summarise, _parsed(wire.RequestPart, parts))))


def ciphertexts():
    """The parts are stretched, so that a short input reaches SEAL as whole records."""
    sizes = (parameters.FRESH_BYTES, parameters.RESULT_BYTES, parameters.KEY_BYTES)
    scheme = cache(Scheme)

    def feed(parts):
        pattern = b"".join(parts) or b"\0"
        fresh, result, key = ((pattern * (size // len(pattern) + 1))[:size] for size in sizes)
        scheme().fresh_from_bytes(fresh)
        scheme().result_from_bytes(result)
        scheme().keys_from_bytes([key, key], [3])

    return Target([bytes(64)], feed)


def sealed_file():
    key, secret = JobKey(bytes(16), bytes(32)), [wire.ReplyPart(rules=bytes(12))] * 2
    with tempfile.NamedTemporaryFile() as file:
        batch_file.write(Path(file.name), 0, Sealer(key, Direction.REPLY, 0).seal_all(secret))
        valid = file.read()

    def feed(parts):
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(b"".join(parts))
            with closing(batch_file.read_batches(Path(file.name))) as batches:
                opened = list(Opener(key, Direction.REPLY, 0).open_all(batches))
        assert _parsed(wire.ReplyPart, opened) == secret

    return Target([valid], feed)


def sealing_key():
    """Signed after the damage, as a provider can sign anything."""
    signer = Identity.generate().signing_key
    pair = SealingKeyPair.of_seed(SealingKeyPair.new_seed(), signer, 2**40)

    def feed(parts):
        key = b"".join(parts)
        signature = signer.sign(b"veilmine v1 sealing key\0" + key)
        announcement = wire.GetSealingKeyResponse(sealing_key=key, signature=signature)
        trusted = verify_sealing_key(announcement, signer.public_key().public_bytes_raw(), 0)
        JobKey.generate().wrap(trusted.public_key)

    return Target([wire.SealingKey.FromString(pair.announcement.sealing_key)], feed)


def invite():
    valid = Identity.generate().invite(LOOPBACK, "token", False).to_json().encode()
    return Target([valid], lambda parts: Invite.from_json(b"".join(parts), "the invite"))


TARGETS = {
    name: cache(make)
    for name, make in {
        "symbols-request": symbols_request,
        "symbols-reply": partial(symbols_reply, TASK),
        "closed-reply": partial(symbols_reply, Task(TASK.min_count, kind="closed")),
        "blind-task": blind_task,
        "ciphertexts": ciphertexts,
        "sealed-file": sealed_file,
        "sealing-key": sealing_key,
        "invite": invite,
    }.items()
}
