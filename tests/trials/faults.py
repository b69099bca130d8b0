"""One fault in each job: it ends in the exact result or a clear error, and is charged once."""

import itertools
import random
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import psutil

import veilmine
from tests.support import oracle
from tests.support.harness import started_provider, wait_until
from tests.trials.tcp_proxy import TcpProxy
from veilmine.protocol.consent import read_invite
from veilmine.sales.baskets import baskets_from_lists
from veilmine_provider.storage.ledger import STORED, Ledger
from veilmine_provider.storage.state import State

_MOMENTS = ("uploading", "running", "ready", "downloading", "any time")
_DISK_MB = 64
_LONGEST_SECONDS = 300


class Case(NamedTuple):
    """A fault, the moment at which it strikes, and the kind of job that it strikes."""

    fault: str
    moment: str
    kind: str


def cases(faults=("provider killed", "worker killed", "connection cut", "disk full")):
    kinds = ("symbols", "detached", "blind")
    return [Case(*each) for each in itertools.product(faults, _MOMENTS, kinds)]


def run(folder, report, chosen, lanes=3):
    """Run the chosen cases, and count their outcomes.

    A full disk is a small tmpfs, so only that fault needs the right to mount.
    """

    def run_lane(number):
        with _lane(folder / str(number), any(c.fault == "disk full" for c in chosen)) as lane:
            for case in chosen[number::lanes]:
                try:
                    outcomes.append((case.fault, lane.run_case(case)))
                except Exception as error:
                    # The other lanes go on for a long while.
                    report(f"{case} failed: {error!r}")
                    raise
                if len(outcomes) % 20 == 0:
                    report(f"{len(outcomes)} of {len(chosen)}...")

    outcomes = []
    with ThreadPoolExecutor(lanes) as threads:
        list(threads.map(run_lane, range(lanes)))
    for (fault, outcome), count in sorted(Counter(outcomes).items()):
        report(f"{count:4} x {fault}: {outcome}")
    return Counter(outcomes)


@cache
def _work(is_blind):
    """Baskets and their itemsets, large enough that a request and a reply take several calls."""
    chance = random.Random(1)
    items, size, count = (60, 3, 6000) if is_blind else (560, 14, 90_000)
    lists = [[f"p{item}" for item in chance.sample(range(items), size)] for _ in range(count)]
    return baskets_from_lists(lists), oracle.itemsets(lists, 10, 2)


@contextmanager
def _lane(folder, needs_own_disk):
    with ExitStack() as stack:
        (folder / "state").mkdir(parents=True)
        if needs_own_disk:
            mount = ["mount", "-t", "tmpfs", "-o", f"size={_DISK_MB}m", "trial", folder / "state"]
            subprocess.run(mount, check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", folder / "state"], check=True)
        # With no room kept spare, the fault reaches the writes themselves.
        provider = stack.enter_context(started_provider(folder, spare_disk_mb=0))
        invite = read_invite(provider.invite)
        proxy = stack.enter_context(closing(TcpProxy(invite.address)))
        provider.invite.write_text(replace(invite, address=proxy.address).to_json())
        yield Lane(provider, proxy, random.Random(folder.name))


class Lane:
    """One provider, on which cases run one after another."""

    def __init__(self, provider, proxy, chance):
        self._provider, self._proxy, self._chance = provider, proxy, chance
        self._usual, self._known_exact = {}, set()
        self._accepted = 0

    def run_case(self, case):
        if case.kind not in self._usual:
            started = time.monotonic()
            self._proxy.reset()
            self._mine(case.kind, lambda *_: None)
            self._accepted += 1
            self._usual[case.kind] = self._proxy.passed | {"seconds": time.monotonic() - started}
        # A job that ends before its fault strikes does not count.
        for _ in range(20):
            if outcome := self._try(case):
                return outcome
            self._usual[case.kind]["seconds"] *= 0.7 if case.moment == "any time" else 1
        raise AssertionError(f"{case} never struck")

    def _try(self, case):
        before, ended, struck = len(self._provider.rounds()), threading.Event(), []
        with ThreadPoolExecutor(2) as aside:

            def strike():
                if not struck and not ended.is_set():
                    struck.append(self._inject(case.fault, aside, ended))

            listener, started = self._arm(case, strike, aside, ended), time.monotonic()
            try:
                self._mine(case.kind, listener)
                outcome = "exact"
            except veilmine.BusyError as error:
                outcome = str(error).partition(": ")[2]
                assert case.fault == "disk full", (case, outcome)
            except veilmine.UnreachableError:
                outcome = "cannot be reached, and nothing was sent"
                assert len(self._provider.rounds()) == before, case
            finally:
                ended.set()
        assert time.monotonic() - started < _LONGEST_SECONDS, f"{case} hung"
        for recovery in filter(None, struck):
            recovery.result()
        self._check_ledger(before, outcome == "exact")
        return any(struck) and outcome

    def _arm(self, case, strike, aside, ended):
        usual, share = self._usual[case.kind], self._chance.uniform(0.05, 0.95)
        direction = {"uploading": "up", "downloading": "down"}.get(case.moment)
        self._proxy.reset(direction, share * usual.get(direction, 0), strike)

        def when_running():
            while not ended.wait(0.005):
                if self._provider.rounds()[-1].state == "running":
                    return strike()
            return None

        if case.moment == "running":
            aside.submit(when_running)
        elif case.moment == "any time":
            aside.submit(lambda: ended.wait(share**2 * usual["seconds"]) or strike())
        is_due = case.moment == "ready"
        return lambda stage, *_: strike() if is_due and stage is veilmine.Stage.RECEIVING else None

    def _inject(self, fault, aside, ended):
        """Returns the recovery, which goes on beside the client; None if there was no victim."""
        provider, pause = self._provider, self._chance.uniform(0, 2)
        if fault == "provider killed":
            provider.kill()
            return aside.submit(lambda: (time.sleep(pause), provider.start()))
        if fault == "disk full":
            filler = provider.state / "filler"
            with suppress(OSError), filler.open("wb", buffering=0) as file:
                while file.write(bytes(2**16)):
                    pass
            # Half of the time it stays full until the client has its answer.
            stays = _LONGEST_SECONDS if self._chance.random() < 0.5 else pause
            return aside.submit(lambda: (ended.wait(stays), filler.unlink()))
        if fault == "connection cut":
            self._proxy.cut()
        elif workers := psutil.Process(provider.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                self._chance.choice(workers).kill()
        else:
            return None
        return aside.submit(lambda: None)

    def _mine(self, kind, listener):
        baskets, expected = _work(kind == "blind")
        options = {"provider": self._provider.invite, "progress": listener}
        options |= {"min_count": 10, "max_length": 2, "min_confidence": None}
        if kind == "detached":
            job = veilmine.submit(baskets, privacy="symbols", **options)
            try:
                result = job.fetch(listener)
            finally:
                job.forget()
        else:
            result = veilmine.mine(baskets, privacy=kind, **options)
        found = result.itemsets
        content = b"".join(map(bytes, (found.members.starts, found.members.values, found.counts)))
        # Comparing with the oracle takes longer than the job, so equal bytes are spared it.
        if (found.names, content) not in self._known_exact:
            assert oracle.itemsets_of(found) == expected
            self._known_exact.add((found.names, content))

    def _check_ledger(self, before, succeeded):
        """Check that the job made at most one round, left no file, and was charged once."""
        provider = self._provider
        rounds = provider.rounds()
        assert len(rounds) - before in ((1,) if succeeded else (0, 1))
        # A client whose last call was lost leaves its round to expire. Here it must make room.
        for each in rounds[before:]:
            self._accepted += each.starts > 0 or each.state == "queued"
            if each.state in STORED:
                provider.command("cancel", each.job_id.hex())
        wait_until(lambda: not provider.stored_files())
        with State(provider.state).database() as database:
            charged = sum(used.rounds for used in Ledger(database).usage.totals().values())
        assert charged == self._accepted
