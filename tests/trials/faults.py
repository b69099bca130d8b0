"""One fault in each job: it ends in the exact result or a clear error, and is charged once."""

import itertools
import json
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
from tests import oracle
from tests.harness import started_provider, wait_until
from tests.trials.wiretap import Wiretap
from veilmine.reading.baskets import baskets_from_lists
from veilmine_common.invite import Invite

_MOMENTS = ("uploading", "running", "ready", "downloading", "any time")
_DISK_MB = 64


class Case(NamedTuple):
    fault: str
    moment: str
    kind: str


def cases(faults=("provider killed", "worker killed", "connection cut", "disk full")):
    kinds = ("symbols", "detached", "blind")
    return [Case(*each) for each in itertools.product(faults, _MOMENTS, kinds)]


def run(folder, report, chosen, lanes=3):
    """A full disk is a small tmpfs, so only that fault needs the right to mount."""

    def run_lane(number):
        with _lane(folder / str(number), any(c.fault == "disk full" for c in chosen)) as lane:
            return [(case, lane.run_case(case)) for case in chosen[number::lanes]]

    with ThreadPoolExecutor(lanes) as threads:
        outcomes = Counter(
            (case.fault, outcome)
            for lane in threads.map(run_lane, range(lanes))
            for case, outcome in lane
        )
    for (fault, outcome), count in sorted(outcomes.items()):
        report(f"{count:4} x {fault}: {outcome}")
    return outcomes


@cache
def _work(is_blind):
    """Large enough for the request and the reply to take several calls each."""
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
        invite = Invite.load(provider.invite)
        wiretap = stack.enter_context(closing(Wiretap(invite.address)))
        provider.invite.write_text(replace(invite, address=wiretap.address).to_json())
        yield Lane(provider, wiretap, random.Random(folder.name))


class Lane:
    def __init__(self, provider, wiretap, chance):
        self._provider, self._wiretap, self._chance = provider, wiretap, chance
        self._usual = {}

    def run_case(self, case):
        if case.kind not in self._usual:
            started = time.monotonic()
            self._wiretap.reset()
            self._mine(case.kind, lambda *_: None)
            self._usual[case.kind] = self._wiretap.passed | {"seconds": time.monotonic() - started}
        # A job that ends before its fault strikes does not count.
        for _ in range(20):
            if outcome := self._try(case):
                return outcome
        raise AssertionError(f"{case} never struck")

    def _try(self, case):
        before, ended, struck = len(self._provider.rounds()), threading.Event(), []
        with ThreadPoolExecutor(2) as aside:

            def strike():
                if not struck and not ended.is_set():
                    struck.append(self._inject(case.fault, aside, ended))

            listener = self._arm(case, strike, aside, ended)
            try:
                self._mine(case.kind, listener)
                outcome = "exact"
            except veilmine.BusyError as error:
                outcome = str(error).partition(": ")[2]
            finally:
                ended.set()
        assert outcome == "exact" or case.fault == "disk full", (case, outcome)
        for recovery in filter(None, struck):
            recovery.result()
        self._check_books(before, outcome == "exact")
        return any(struck) and outcome

    def _arm(self, case, strike, aside, ended):
        usual, share = self._usual[case.kind], self._chance.uniform(0.05, 0.95)
        direction = {"uploading": "up", "downloading": "down"}.get(case.moment)
        self._wiretap.reset(direction, share * usual.get(direction, 0), strike)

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
            stays = None if self._chance.random() < 0.5 else pause
            return aside.submit(lambda: (ended.wait(stays), filler.unlink()))
        if fault == "connection cut":
            self._wiretap.cut()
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
        assert oracle.itemsets_of(result.itemsets) == expected

    def _check_books(self, before, succeeded):
        provider = self._provider
        rounds = provider.rounds()
        assert len(rounds) - before in ((1,) if succeeded else (0, 1))
        # A client whose parting call was lost leaves its round to expire. Here it must make room.
        for each in rounds[before:]:
            if each.state in ("uploading", "queued", "running", "ready"):
                provider.command("cancel", each.job_id.hex())
        wait_until(lambda: not provider.stored_files())
        charged = sum(
            json.loads(line)["rounds"] for line in provider.command("usage", "--json").splitlines()
        )
        assert charged == sum(each.starts > 0 for each in rounds)
