"""The kinds of fault. Each returns True if it is delivered at once, and others note it later.

At "call" a command stands before a call, and at "draft" before it renames a finished draft. At
"rest" a detached job's result waits at the provider. At "start" any other command is about to run.
"""

import os
import re
import resource
import secrets
import shutil
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

import veilmine
from tests.support import accidents, owner_accidents, sealed_jobs
from tests.support.harness import assert_one_line_failure, run, wait_until
from tests.support.system import press_ctrl_c
from tests.trials.episodes import FULL_SPEED, HASTE, Lasting, Promise
from veilmine_common.files import locked
from veilmine_provider.storage.latest import RollbackMarker
from veilmine_provider.storage.ledger import STORED
from veilmine_provider.storage.state import StateDirectory
from veilmine_provider.storage.tenants import Tenants

JOBS = ("symbols", "detached", "blind")
REMOTE = (*JOBS, "group")
# A member gives up at its fifth start.
_MOST_LOSSES = 3


class Kind(NamedTuple):
    strike: object
    # Roughly, the cheaper the likelier.
    weight: float
    moments: tuple
    works: tuple


KINDS = {}


def kind(name, weight, at="call", of=REMOTE):
    def register(strike):
        KINDS[name] = Kind(strike, weight, tuple(at.split()), of)
        return strike

    return register


@contextmanager
def _in_flight(episode, owner):
    """Let the call go, and hold its request or its answer on the link while the block runs."""
    if owner.stop in (None, "draft"):
        yield
        return
    is_request = episode.chance.random() < 0.5
    left = episode.chance.random() * owner.size * is_request
    arrived, released = threading.Event(), threading.Event()

    def hold(is_up, size):
        nonlocal left
        if is_up == is_request and (left := left - size) < 0:
            arrived.set()
            released.wait()

    owner.link.before_passing = hold
    try:
        owner.go_on()
        assert arrived.wait(60), "a call was not made, or not answered"
        yield
    finally:
        owner.link.before_passing = lambda *_: None
        released.set()


def _last(episode, owner, fault, name, condition, seconds=None):
    """Keep a condition for the owner's next few calls. It is delivered if one was made under it."""
    if name in episode.lasting:
        return
    stack, refusals = ExitStack(), partial(episode.provider.events, "refused")
    stack.enter_context(condition)
    answers, refused, began = owner.answers, len(refusals()), time.monotonic()
    calls = episode.chance.randint(1, 3)

    def is_over():
        return owner.answers >= answers + calls or (seconds and time.monotonic() > began + seconds)

    def note():
        is_refused = any(each["tenant"] == owner.tenant for each in refusals()[refused:])
        fault.is_delivered |= owner.answers > answers or is_refused

    stack.callback(note)
    episode.lasting[name] = Lasting(is_over, stack)


# The link


@kind("connection cut", 24)
def _cut(episode, owner, fault):
    with _in_flight(episode, owner):
        owner.link.cut()
    return True


@kind("link falls silent", 1.5)
def _silence(episode, owner, fault):
    # A first large request is given minutes.
    if owner.size > 2**15:
        return False
    with _in_flight(episode, owner):
        owner.link.fall_silent()
    return True


@kind("slow link", 10)
def _slow(episode, owner, fault):
    @contextmanager
    def slowed(link):
        link.rate, link.delay = 32_000 * HASTE, 0.15 / HASTE
        yield
        link.rate, link.delay = FULL_SPEED, 0

    _last(episode, owner, fault, f"link of {owner.tenant}", slowed(owner.link))


# The provider's machine


@contextmanager
def _provider_down(episode, owner):
    # A server that must renew a key does not start on a full disk.
    episode.heal("disk")
    with _in_flight(episode, owner):
        episode.provider.kill()
        for each in episode.owners:
            each.link.cut()
    yield
    episode.provider.start()


@kind("provider killed", 5, at="call rest")
def _kill_provider(episode, owner, fault):
    with _provider_down(episode, owner):
        return True


@kind("worker killed", 12, of=JOBS)
def _kill_worker(episode, owner, fault):
    if owner.stop != "Upload":
        return False
    provider = episode.provider
    episode.heal("disk", "limit")
    reruns = len(provider.events("queued again"))
    # Or the round would be over before the signal came.
    held = provider.workers()
    _signal(held, psutil.Process.suspend)
    try:
        owner.go_on()
        wait_until(lambda: episode.rounds("running") or owner.process.poll() is not None)
        if episode.rounds("running"):
            _signal(wait_until(provider.workers), psutil.Process.kill)
            time.sleep(0.3)
    finally:
        _signal(held, psutil.Process.resume)
    return len(provider.events("queued again")) > reruns


def _signal(processes, send):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            send(process)


@kind("wrong clock", 18, at="call rest")
def _wrong_clock(episode, owner, fault):
    days = episode.chance.choice((2, 40, -40, 3650, -3650))
    wrong = accidents.wrong_clock(episode.provider, episode.machine, days)
    _last(episode, owner, fault, "clock", wrong)


@kind("certificate due while idle", 7, at="rest", of=("detached",))
def _certificate_due(episode, owner, fault):
    def days_left():
        expiry = episode.provider.metrics()[("veilmine_certificate_expiry_timestamp_seconds",)]
        return round((expiry - time.time()) / accidents.DAY)

    episode.heal("disk", "clock")
    wait_until(lambda: days_left() == 30, 30)
    with accidents.wrong_clock(episode.provider, episode.machine, 16):
        return wait_until(lambda: days_left() == 46, 30)


@contextmanager
def _disk_with_room(episode, mb):
    files = [path for path in episode.provider.state.rglob("*") if path.suffix[:3] == ".db"]
    used = sum(path.stat().st_size for path in files) / accidents.MB
    episode.machine.set_disk(1000, filler_mb=int(1000 - used - mb) if mb else 1000)
    yield
    episode.machine.set_disk(None)


@kind("provider's disk full", 14, at="call rest")
def _disk_full(episode, owner, fault):
    owner.promises.append(Promise(fault, "Your jobs fill"))
    _last(episode, owner, fault, "disk", _disk_with_room(episode, 0), seconds=1.5)


@kind("small disk, another tenant's results", 1, of=("symbols", "detached", "group"))
def _small_disk(episode, owner, fault):
    @contextmanager
    def hoarded():
        name = f"hoarder-{episode.seed}-{len(episode.faults)}"
        invite = episode.provider.add_tenant(name)

        def is_settled():
            own = [each for each in episode.provider.rounds() if each.tenant == name]
            return all(r.state == "ready" or (r.state == "queued" and r.needed_bytes) for r in own)

        # There is room for two of its results, which would leave none.
        with _disk_with_room(episode, 16):
            for _ in range(2):
                sealed_jobs.leave(invite, sealed_jobs.LARGE)
                wait_until(is_settled)
            yield
            episode.cancel_rounds({name})

    _last(episode, owner, fault, "disk", hoarded())


@kind("round's file lost", 3, at="call rest", of=JOBS)
def _lose_files(episode, owner, fault):
    if not episode.rounds(*STORED):
        return False
    accidents.lose_round_files(episode.provider)
    episode.losses.append(fault)
    return True


# The operator


@kind("tenant's limit lowered", 2.5)
def _limit(episode, owner, fault):
    @contextmanager
    def lowered():
        episode.provider.command("limit", owner.tenant, "rounds_per_day=1")
        yield
        with StateDirectory(episode.provider.state).database() as database:
            Tenants(database).set_limits(owner.tenant, {"rounds_per_day": None})

    if owner.stop in ("Upload", "Group"):
        episode.heal("disk")
        owner.promises.append(Promise(fault, "quota of 1 rounds"))
        _last(episode, owner, fault, "limit", lowered())


@kind("invite from a mistyped state", 3, at="start", of=JOBS)
def _mistyped(episode, owner, fault):
    if owner.promises:
        return
    episode.heal("disk")
    wrong, done = accidents.invite_with_mistyped_state(episode.provider)
    assert "Made a new provider" in done.stderr
    own = owner.folder / "own.invite"
    mend = partial(own.write_bytes, own.read_bytes())
    shutil.copyfile(wrong, own)
    owner.promises.append(Promise(fault, "not the one that wrote this invite", mend, True))


@contextmanager
def _restoring(episode, owner, fault, loses):
    """The block restores a killed provider. Unless that `loses` state, no command may fail."""
    episode.heal("limit")
    with _provider_down(episode, owner):
        yield
    if loses:
        episode.losses.append(fault)
    try:
        sealed_jobs.run(episode.backup.revoked, sealed_jobs.SMALL)
    except veilmine.AccessDeniedError:
        return
    raise AssertionError("a revoked invite works again")


def _is_covered(episode):
    """Whether the job is a result that was ready at the backup, and so outlasts the database."""
    numbers = {each.number for each in episode.rounds(*STORED)}
    return bool(episode.job and numbers) and numbers <= episode.backup.ready


def _assert_not_served(provider, words):
    options = ("--state", provider.state, "--listen=127.0.0.1:0", "--metrics=off")
    assert_one_line_failure(run("veilmine-provider", "serve", *options), words)


@kind("restored over a whole database", 1, at="call rest")
def _restore(episode, owner, fault):
    with _restoring(episode, owner, fault, loses=False):
        accidents.restore(episode.provider, episode.backup.archive)
    return True


@kind("database damaged, restored", 1, at="call rest")
def _restore_damaged(episode, owner, fault):
    if len(episode.losses) >= _MOST_LOSSES:
        return False
    with _restoring(episode, owner, fault, loses=not _is_covered(episode)):
        table = episode.chance.choice(("rounds", "usage", "group_seats", "group_sums"))
        accidents.damage_database(episode.provider, table)
        _assert_not_served(episode.provider, "veilmine-provider restore")
        accidents.restore(episode.provider, episode.backup.archive)
    return True


@kind("older copy put in place, restored", 1, at="call rest")
def _restore_copy(episode, owner, fault):
    provider = episode.provider
    if len(episode.losses) >= _MOST_LOSSES:
        return False
    # Until the next checkpoint, the WAL holds all that the copy lacks.
    episode.heal("disk")
    while RollbackMarker.read(provider.state).generation <= episode.backup.generation:
        accidents.restart_and_checkpoint(provider)
    with _restoring(episode, owner, fault, loses=not _is_covered(episode)):
        accidents.copy_over_database(provider, episode.backup.bare)
        _assert_not_served(provider, "older copy")
        accidents.restore(provider, provider.state / "provider.db")
    return True


@kind("state lost, restored afresh", 1, at="call rest")
def _restore_afresh(episode, owner, fault):
    if len(episode.losses) >= _MOST_LOSSES:
        return False
    with _restoring(episode, owner, fault, loses=True):
        old = accidents.lose_state(episode.provider)
        accidents.restore(episode.provider, episode.backup.archive, "--old-state", old)
    return True


# The owner


@kind("client killed", 3.5)
@kind("client killed with a draft open", 4, at="draft", of=(*REMOTE, "local"))
def _kill_client(episode, owner, fault):
    with _in_flight(episode, owner):
        owner.process.kill()
        owner.process.wait()
    owner.stop = None
    owner.promises.append(Promise(fault, "status -9", is_required=True))


@kind("client interrupted", 3, at="call draft")
def _interrupt(episode, owner, fault):
    with _in_flight(episode, owner):
        press_ctrl_c(owner.process)
    owner.go_on()
    owner.promises.append(Promise(fault, "status 130: .*Interrupted", is_required=True))


# The limit would also strike a blind job's files in memory.
@kind("owner's disk full", 1.5, of=("symbols", "detached", "group"))
def _owners_disk_full(episode, owner, fault):
    resource.prlimit(owner.process.pid, resource.RLIMIT_FSIZE, (16, 16))
    owner.promises.append(Promise(fault, "Cannot write .*free space"))
    owner.go_on()


def _damage(episode, path):
    owner_accidents.damage(path, episode.chance.choice(list(owner_accidents.DAMAGE)))


@kind("job's record damaged", 7, at="rest", of=("detached",))
def _damage_record(episode, owner, fault):
    if any(each.fault.kind == fault.kind for each in owner.promises):
        return False
    (record,) = owner.private.glob("*/jobs/*.npz")
    mend = partial(record.write_bytes, record.read_bytes())
    _damage(episode, record)
    owner.promises.append(Promise(fault, "is damaged.*Restore it", mend))
    return True


@kind("another job's record damaged", 5, at="rest", of=("detached",))
def _damage_other_record(episode, owner, fault):
    (record,) = owner.private.glob("*/jobs/*.npz")
    other = Path(shutil.copy(record, record.with_stem(secrets.token_hex(16))))
    _damage(episode, other)
    listed = owner.succeed("jobs").stdout
    assert episode.job in listed
    assert re.search(f"{other.stem[:8]}.*damaged", listed)
    owner.succeed("jobs", "cancel", "--here", other.stem)
    return True


@kind("member killed, its run's record damaged", 1.5, of=("group",))
def _damage_run(episode, owner, fault):
    if len(episode.losses) >= _MOST_LOSSES or not any(owner.private.rglob("run.json")):
        return
    _kill_client(episode, owner, fault)
    _damage(episode, episode.chance.choice(sorted(owner.private.rglob("run-*/[!.]*"))))
    episode.losses.append(fault)


@kind("second command of a member", 0.7, of=("group",))
def _second_command(episode, owner, fault):
    second = run("veilmine", *owner.arguments, env=owner.variables, cwd=owner.folder)
    assert_one_line_failure(second, "already mining")
    return True


@kind("embedded provider fails", 8, at="start", of=("local",))
def _embedded(episode, owner, fault):
    if owner.more_variables:
        return
    code = episode.chance.choice(list(owner_accidents.EMBEDDED_FAULTS.values()))
    hooks = owner_accidents.with_embedded_fault(code, episode.folder)
    owner.more_variables = {"PYTHONPATH": hooks["PYTHONPATH"]}
    clear = f"^(?!.*({owner_accidents.REMOTE_WORDS}))status 1: .*(embedded|memory|result is wrong)"
    owner.promises.append(Promise(fault, f"(?i){clear}", is_required=True))


@kind("compiled code damaged", 2, at="start", of=("local",))
def _damage_cache(episode, owner, fault):
    if not owner.more_variables:
        path = _kernel_in_use(episode, owner)
        _damage(episode, path)
        damaged = path.read_bytes()
        owner.checks.append(lambda: setattr(fault, "is_delivered", path.read_bytes() != damaged))


@kind("no room for compiled code", 2, at="start", of=("local",))
def _no_room_for_cache(episode, owner, fault):
    if owner.more_variables:
        return False
    _kernel_in_use(episode, owner).unlink()
    hooks = owner_accidents.with_full_disk(episode.folder)
    owner.more_variables |= {key: hooks[key] for key in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")}
    return True


def _kernel_in_use(episode, owner):
    """Give the next command a cache of its own, and return one of the files that it will load."""
    shared = episode.folder.parents[1] / "kernels"
    with locked(shared.with_suffix(".lock")):
        if not shared.exists():
            if usual := os.environ.get("NUMBA_CACHE_DIR"):
                shutil.copytree(usual, shared)
            for _ in range(2):
                # Loading a file that is days old renews its date.
                for path in shared.rglob("*.kernel"):
                    os.utime(path, (time.time() - 2 * accidents.DAY,) * 2)
                variables = owner.variables | {"NUMBA_CACHE_DIR": str(shared)}
                done = run("veilmine", *owner.arguments[:4], env=variables, cwd=owner.folder)
                assert done.returncode == 0, done.stderr
    own = shutil.copytree(shared, episode.folder / f"kernels-{len(episode.faults)}")
    owner.more_variables = {"NUMBA_CACHE_DIR": str(own)}
    recently = time.time() - accidents.DAY
    return episode.chance.choice(
        sorted(path for path in own.rglob("*.kernel") if path.stat().st_mtime > recently)
    )
