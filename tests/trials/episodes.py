"""An episode is one job or group run, from its first command until it equals the oracle's result.

Whenever a command fails, the episode does what the docs tell its user to do.
"""

import json
import os
import queue
import random
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import veilmine
from tests.support import accidents, oracle, owner_accidents
from tests.support.groups import Shops, pooled_itemsets
from tests.support.harness import started_provider, succeed, wait_until, write_baskets
from tests.support.relay import SlowLink
from tests.support.system import OWN_TERMINAL
from veilmine.protocol.consent import read_invite
from veilmine_provider.storage import backups
from veilmine_provider.storage.latest import RollbackMarker
from veilmine_provider.storage.ledger import STORED, Ledger
from veilmine_provider.storage.state import StateDirectory

# How many times shorter the network's timeouts are.
HASTE = 3
FULL_SPEED = 10**10
WENT_ON, REPEATED, REFUSED, FAILED = OUTCOMES = ("went on", "repeated", "refused", "failed")

_HANG_SECONDS = 150
_CLIENT = Path(__file__).with_name("stepped_client.py")
_OUT_OF_STARTS = "worker stopped|no room for the result|disk is full"
_IN_SERVER = f"""
if "serve" in sys.orig_argv:
    exec({owner_accidents.quick_timeouts(HASTE)!r})
    # The trial's own calls have the usual deadline.
    limits.MAX_CALL_SECONDS *= {HASTE}
    import veilmine_provider.failures
    veilmine_provider.failures._DISK_RETRY_SECONDS = 0.5
"""


@dataclass
class Fault:
    kind: str
    outcome: str = WENT_ON
    is_delivered: bool = False


class Promise(NamedTuple):
    """How the docs say that a fault may end a command, and what its user is then to do."""

    fault: Fault
    pattern: str
    mend: object = None
    is_required: bool = False


class Lasting(NamedTuple):
    """A fault that stays until `is_over`, and is ended by closing `stack`."""

    is_over: object
    stack: ExitStack


class Backup(NamedTuple):
    archive: Path
    bare: Path
    generation: int
    # The numbers of the rounds that were ready, and an invite that was revoked afterwards.
    ready: set
    revoked: Path


@contextmanager
def faulty_provider(folder):
    """Yields a provider whose timeouts are short, and its `Machine`."""
    machine = accidents.Machine(folder)
    hooks = owner_accidents.starting_with(accidents.HOOKS.read_text() + _IN_SERVER, folder)
    variables = machine.environment | {"PYTHONPATH": hooks["PYTHONPATH"]}
    with started_provider(folder, environment=variables, spare_disk_mb=2) as provider:
        yield provider, machine


@dataclass
class Owner:
    """A job's owner or a group's member, and the command that it is running."""

    tenant: str
    folder: Path
    variables: dict
    link: SlowLink = None
    arguments: list = None
    process: subprocess.Popen = None
    said: str = ""
    # The call or draft before which the command stands, and that call's size.
    stop: str = None
    size: int = 0
    answers: int = 0
    starts: int = 0
    is_done: bool = False
    # These three are for the present command alone.
    promises: list = field(default_factory=list)
    more_variables: dict = field(default_factory=dict)
    checks: list = field(default_factory=list)

    @property
    def private(self):
        return Path(self.variables["XDG_CONFIG_HOME"])

    def go_on(self):
        if self.stop:
            self.stop = None
            with suppress(BrokenPipeError):
                os.write(self.process.stdin.fileno(), b"\n")

    def succeed(self, *arguments):
        return succeed("veilmine", *arguments, env=self.variables, cwd=self.folder)


class Episode:
    """`work` is symbols, detached, blind, group or local. `strike` is called at every moment."""

    def __init__(self, provider, machine, folder, seed, work, strike):
        self.provider, self.machine, self.folder = provider, machine, folder
        self.seed, self.work, self._strike = seed, work, strike
        self.chance = random.Random(f"episode {seed}")
        self.faults, self.owners, self.lasting = [], [], {}
        # The faults that have cost the job or run its state, and a detached job's id.
        self.losses, self.job = [], None
        self._earlier_jobs = set()
        self._events, self._is_striking = queue.SimpleQueue(), False

    def play(self):
        with ExitStack() as stack:
            self._set_up(stack)
            stack.callback(self._kill_commands)
            stack.callback(self._heal_after_failure)
            for owner in self.owners:
                self._start(owner)
            self._run_to_the_end()
            self.heal(*self.lasting)
            self._check_provider()

    def rounds(self, *states):
        """The present job's rounds in these states. Those that a killed client left are not."""
        rounds = self._all_rounds()
        return [r for r in rounds if r.state in states and r.job_id not in self._earlier_jobs]

    def _all_rounds(self):
        tenants = {owner.tenant for owner in self.owners}
        return [each for each in self.provider.rounds() if each.tenant in tenants]

    def heal(self, *names):
        for name in names:
            if name in self.lasting:
                self.lasting.pop(name).stack.close()

    def back_up(self):
        """Take a backup and a bare copy while the provider serves, and then revoke a tenant."""
        provider, state = self.provider, StateDirectory(self.provider.state)
        # A backup would bring the limit back.
        self.heal("limit")
        leaver, archive = provider.add_tenant("leaver"), provider.folder / "backup.zip"
        ready = {each.number for each in self.rounds("ready")}
        backups.back_up(state, archive)
        (provider.folder / "copy.db").unlink(missing_ok=True)
        bare = accidents.copy_database(provider)
        # The file follows the database, so the copy may be one generation on.
        self.backup = Backup(
            archive, bare, RollbackMarker.read(provider.state).generation + 1, ready, leaver
        )
        state.revoke("leaver")

    def cancel_rounds(self, tenants):
        with StateDirectory(self.provider.state).database() as database:
            ledger = Ledger(database)
            ledger.cancel([r for r in ledger.in_state(*STORED) if r.tenant in tenants], "Tidied.")

    def transcript(self):
        said = [f"{owner.tenant}: {owner.said}" for owner in self.owners]
        return "\n".join([*said, *self.provider.log.splitlines()[-15:]])

    def _set_up(self, stack):
        self.folder.mkdir()
        # Reading the log is how faults learn that they have struck, so it is kept short.
        listening = self.provider.events("listening")[-1]
        (self.provider.folder / "log").write_text(json.dumps(listening) + "\n")
        names = ("north", "south", "east") if self.work == "group" else ("owner",)
        self.owners = [self._new_owner(name, stack) for name in names]
        self.back_up()

        sizes = [self.chance.randint(60, 300) for _ in names]
        sales = [oracle.shop(self.chance.random(), size, items=8) for size in sizes]
        count, length = sum(sizes) // self.chance.randint(8, 20), None
        options = ["--provider", "own.invite", "--privacy", "symbols"]
        if self.work == "group":
            invites = {n: o.folder / "own.invite" for n, o in zip(names, self.owners, strict=True)}
            options = ["--group", Shops(self.folder, invites.get).file]
        elif self.work == "detached":
            options.append("--detach")
        elif self.work == "blind":
            length = self.chance.choice((2, 3))
            if length == 2:
                # Its request and its reply each take several calls.
                sales, count = [oracle.shop(self.seed, 2000, items=60)], 150
            options[-1:] = ["blind", "--max-length", length]
        elif self.work == "local":
            sales, count, options = [oracle.PAPER_BASKETS], 2, []
        is_group = self.work == "group"
        self._expected = (
            pooled_itemsets(sales, count) if is_group else oracle.itemsets(*sales, count, length)
        )
        assert self._expected
        for owner, baskets in zip(self.owners, sales, strict=True):
            write_baskets(owner.folder / "sales.csv", baskets)
            outputs = ["-o", "rules.csv", "--itemsets", "itemsets.csv"]
            owner.arguments = ["mine", "sales.csv", "--min-count", count, *options, *outputs]

    def _new_owner(self, name, stack):
        (folder := self.folder / name).mkdir()
        is_local = self.work == "local"
        variables = os.environ if is_local else owner_accidents.with_quick_timeouts(folder, HASTE)
        private = {"XDG_CONFIG_HOME": str(self.folder / f"{name}-private")}
        owner = Owner(f"{name}-{self.seed}", folder, variables | private)
        invite = read_invite(self.provider.add_tenant(owner.tenant))
        owner.link = SlowLink(invite.address, FULL_SPEED, 0)
        owner.link.chunk_bytes = 2**16
        stack.callback(owner.link.close)
        (folder / "own.invite").write_text(replace(invite, address=owner.link.address).to_json())
        return owner

    def _start(self, owner):
        if self.job:
            wait_until(lambda: not self.rounds("queued", "running"), _HANG_SECONDS)
            if self.rounds("ready") and not any(owner.private.rglob("*.reply")):
                self._strike(self, owner, "rest")
        else:
            if self.work != "group":
                self.losses = []
                self._earlier_jobs |= {each.job_id for each in self._all_rounds()}
            self._strike(self, owner, "start")
        arguments = ["jobs", "fetch", self.job] if self.job else owner.arguments
        owner.said, owner.stop, owner.is_done = "", None, False
        owner.starts += not self.job
        owner.process = subprocess.Popen(
            [sys.executable, "-P", _CLIENT, *map(str, arguments)],
            cwd=owner.folder,
            # Coverage could not save its data on a full disk, and would print a traceback.
            env={
                name: value
                for name, value in (owner.variables | owner.more_variables).items()
                if not name.startswith("COVERAGE_")
            },
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            **OWN_TERMINAL,
        )
        threading.Thread(target=self._listen, args=[owner], daemon=True).start()

    def _listen(self, owner):
        """While a fault is being struck, commands do not stop, and so meet it as they would."""
        for line in owner.process.stdout:
            text, _, signal = line.partition("\0")
            owner.said += text
            if not signal:
                continue
            name, size = signal.split()
            if name == "answered":
                owner.answers += 1
                continue
            owner.stop, owner.size = name, int(size)
            if self._is_striking:
                owner.go_on()
            else:
                self._events.put((owner, False))
        owner.process.wait()
        self._events.put((owner, True))

    def _run_to_the_end(self):
        deadline, count = 0, -1
        while not all(owner.is_done for owner in self.owners):
            if len(self.faults) > count:
                deadline, count = time.monotonic() + _HANG_SECONDS, len(self.faults)
            assert time.monotonic() < deadline, "it hangs"
            self.heal(*[name for name, each in self.lasting.items() if each.is_over()])
            try:
                owner, has_ended = self._events.get(timeout=0.1)
            except queue.Empty:
                continue
            if has_ended:
                self._after_command(owner)
            elif owner.stop:
                self._is_striking = True
                self._strike(self, owner, "draft" if owner.stop == "draft" else "call")
                self._is_striking = False
                owner.go_on()
                self._call_back_members()

    def _after_command(self, owner):
        with owner.process as process:
            status = process.returncode
        assert not re.search("Traceback|Exception", owner.said), owner.said
        written = self._check_outputs(owner)
        promise = self._promise_kept(owner, status)
        self.heal("limit", "disk")
        for check in owner.checks:
            check()
        owner.promises, owner.more_variables, owner.checks = [], {}, []
        if promise:
            promise.fault.outcome = REPEATED if status in (-9, 130) else REFUSED
            promise.fault.is_delivered = True
            if promise.mend:
                promise.mend()
        elif self.work == "detached" and not self.job:
            self.job = re.search(r"jobs fetch (\w+)", owner.said)[1]
        else:
            assert written == 2
            left = [*owner.folder.glob(".*.draft"), *owner.private.rglob(".*.draft")]
            left += [*owner.private.glob("*/jobs/*.npz"), *owner.private.rglob("run-*")]
            assert not left
            owner.is_done = True
            return
        self._start(owner)

    def _promise_kept(self, owner, status):
        """The promise that a failure keeps. Any other failure is the product's fault."""
        if not status:
            assert not any(each.is_required for each in owner.promises), "a fault went unnoticed"
            return None
        errors = [line for line in owner.said.splitlines() if line.startswith("veilmine: ")]
        assert len(errors) == 1 or status == -9
        promises = list(owner.promises)
        if self.work != "group":
            promises += [
                Promise(f, "Send (it|the job) again", self._drop) for f in self.losses[-1:]
            ]
            if any(each.reruns == 2 for each in self.rounds("failed")):
                causes = [each for each in self.faults if re.search("worker|disk", each.kind)]
                promises += [Promise(each, _OUT_OF_STARTS, self._drop) for each in causes[-1:]]
        ending = f"status {status}: {''.join(errors)}"
        kept = next((each for each in reversed(promises) if re.search(each.pattern, ending)), None)
        assert kept, ending
        return kept

    def _drop(self):
        """Give up a job that has no result, to send it again."""
        if self.job:
            self.owners[0].succeed("jobs", "cancel", self.job)
        self.job = None

    def _call_back_members(self):
        """A run that has started again needs those too who had finished the earlier one."""
        if done := [owner for owner in self.owners if owner.is_done]:
            query = "SELECT 1 FROM group_seats WHERE next_terms IS NOT NULL AND tenant LIKE ?"
            with StateDirectory(self.provider.state).database() as database:
                if not database.rows(query, f"%-{self.seed}"):
                    return
            assert self.losses, "a member has lost the result"
            self.losses[-1].outcome = REPEATED
            for owner in done:
                self._start(owner)

    def _check_outputs(self, owner):
        """Check and delete whatever was written, however the command ended. Returns how many."""
        itemsets, rules = owner.folder / "itemsets.csv", owner.folder / "rules.csv"
        if itemsets.exists():
            assert oracle.itemsets_of(veilmine.read_itemsets(itemsets)) == self._expected
        if rules.exists():
            found = oracle.rules_of(veilmine.read_rules(rules))
            assert found == oracle.rules(self._expected, Fraction(1, 2))
        written = [path for path in (itemsets, rules) if path.exists()]
        for path in written:
            path.unlink()
        return len(written)

    def _check_provider(self):
        """It logged no exception, ran and charged nothing twice, and keeps no file."""
        logged = map(json.loads, self.provider.log.split("\n")[:-1])
        assert not [line for line in logged if line.get("cause")]
        if self.work == "group":
            assert len(self.provider.events("group began a run")) <= 1 + len(self.losses)
        elif not any("restored" in each.kind for each in self.faults):
            (owner,), rounds = self.owners, self._all_rounds()
            with StateDirectory(self.provider.state).database() as database:
                used = Ledger(database).usage.totals().get(owner.tenant)
            assert sum(each.starts > 0 for each in rounds) <= (used.rounds if used else 0)
            assert (used.rounds if used else 0) <= len(rounds)
            assert len({each.job_id for each in rounds}) <= owner.starts
        # A killed client leaves its round to expire.
        self.cancel_rounds({each.tenant for each in self.provider.rounds()})
        wait_until(lambda: not self.provider.stored_files(), 30)
        for replaced in self.provider.state.glob("replaced-*"):
            shutil.rmtree(replaced)

    def _heal_after_failure(self):
        for name in list(self.lasting):
            # A provider that is down does not notice, and that must not hide the failure.
            with suppress(AssertionError):
                self.heal(name)

    def _kill_commands(self):
        for owner in self.owners:
            if owner.process:
                owner.process.kill()
