"""Jobs of known sizes, sent to a real provider round by round."""

import random
from contextlib import contextmanager

import veilmine
from tests.support import oracle
from tests.support.harness import wait_until
from veilmine.protocol.channel import connect
from veilmine.protocol.consent import read_invite
from veilmine.protocol.sealed_job import SealedJob
from veilmine.protocol.symbols import disguise
from veilmine.sales.baskets import baskets_from_lists
from veilmine_common.patterns import Task
from veilmine_common.progress import ignore_progress
from veilmine_common.protocol.codecs import encode_request

_chance = random.Random(1)
RUNAWAY = [_chance.sample(range(60), 30) for _ in range(20_000)], Task(800, engine="mlxtend")
SMALL = oracle.PAPER_BASKETS, Task(2)
# Half a million itemsets, in a reply of 6.3 MB.
LARGE = [range(19)], Task(1)


@contextmanager
def job_of(invite, key=None):
    with connect(read_invite(invite), ignore_progress, patient=False) as connection:
        yield SealedJob(connection, key)


def request(baskets, task):
    sent = disguise(baskets_from_lists(baskets), task.min_count)
    return encode_request(task, sent.baskets_of_symbol, sent.baskets)


def leave(invite, work, detach=True):
    with job_of(invite) as job:
        job.upload(0, request(*work), detach)
    return job.key


def run(invite, work):
    with job_of(invite) as job:
        return list(job.run_round(request(*work)))


def ready_job(invite):
    """An owner's detached job, whose result waits at the provider."""
    job = veilmine.submit(oracle.PAPER_BASKETS, min_count=2, provider=invite, privacy="symbols")
    wait_until(lambda: job.status().state == "ready")
    return job


def assert_exact(result):
    assert oracle.itemsets_of(result.itemsets) == oracle.itemsets(oracle.PAPER_BASKETS, 2)


def assert_mines(invite):
    assert_exact(
        veilmine.mine(oracle.PAPER_BASKETS, min_count=2, provider=invite, privacy="symbols")
    )
