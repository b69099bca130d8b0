"""Ways to provoke an operator's accidents on a real provider. None changes this machine."""

import json
import os
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support.harness import started_provider, succeed, wait_until
from veilmine_provider.storage.latest import RollbackMarker

DAY = 24 * 3600
MB = 10**6
HOOKS = Path(__file__).with_name("faulty_machine") / "sitecustomize.py"


class Machine:
    """The clock and the disk that a provider's processes see. Both can change while it runs.

    The clock is `time.time`, the provider's only source of dates. The disk is the state's folder.
    """

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self._path = folder / "machine.json"
        self._settings = {"disk_folder": str((folder / "state").resolve())}
        self._set(clock_error=0, disk_bytes=None, filler_bytes=0)
        paths = [str(HOOKS.parent), os.environ.get("PYTHONPATH")]
        self.environment = os.environ | {
            "FAULTY_MACHINE": str(self._path),
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        }

    def set_clock(self, days_ahead):
        """0 puts it right, and less than 0 puts it behind."""
        self._set(clock_error=days_ahead * DAY)

    def set_disk(self, mb, filler_mb=0):
        """Give the disk a size, and other programs a part of it. None is the real disk."""
        self._set(disk_bytes=mb and mb * MB, filler_bytes=filler_mb * MB)

    def _set(self, **changes):
        self._settings |= changes
        draft = self._path.with_suffix(".draft")
        draft.write_text(json.dumps(self._settings))
        draft.replace(self._path)


@contextmanager
def provider_on_faulty_machine(folder, *options, **limits):
    """Yields a running provider and its `Machine`, on which nothing is wrong yet."""
    machine = Machine(folder)
    with started_provider(folder, *options, environment=machine.environment, **limits) as provider:
        yield provider, machine


@contextmanager
def wrong_clock(provider, machine, days_ahead):
    """The clock is wrong in the block. The server has noticed when it begins, and when it ends."""

    def jump_to(days):
        before = len(provider.events("the clock jumped"))
        machine.set_clock(days)
        wait_until(lambda: len(provider.events("the clock jumped")) > before, seconds=30)

    jump_to(days_ahead)
    try:
        yield
    finally:
        jump_to(0)


def back_up(provider, name="backup.zip"):
    provider.command("backup", "-o", provider.folder / name)
    return provider.folder / name


def copy_database(provider, name="copy.db"):
    """A bare copy, as `sqlite3 provider.db .backup` makes it."""
    with (
        closing(sqlite3.connect(provider.state / "provider.db")) as source,
        closing(sqlite3.connect(provider.folder / name)) as copy,
    ):
        source.backup(copy)
    return provider.folder / name


def restore(provider, backup, *options):
    """Returns the finished command. The server must be stopped."""
    command = ("restore", backup, "--state", provider.state, *options)
    return succeed("veilmine-provider", *command, env=provider.environment)


def restart_and_checkpoint(provider):
    """A server takes its first checkpoint at once, and any other after ten seconds."""
    provider.kill()
    before = RollbackMarker.read(provider.state).generation
    provider.start()
    wait_until(lambda: RollbackMarker.read(provider.state).generation > before, seconds=30)


def copy_over_database(provider, copy):
    """Kill the server and put a copy in its database's place by hand, under the WAL that stays."""
    provider.kill()
    shutil.copyfile(copy, provider.state / "provider.db")


def damage_database(provider, table="tenants"):
    """Kill the server, and overwrite the first page of a table or an index."""
    provider.kill()
    path = provider.state / "provider.db"
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = ?"
        page, size = database.execute(query, [table]).fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


def lose_state(provider):
    """Kill the server and take its folder away. Returns where that now lies."""
    provider.kill()
    shutil.rmtree(provider.folder / "lost", ignore_errors=True)
    return provider.state.rename(provider.folder / "lost")


def lose_round_files(provider):
    for path in provider.stored_files():
        path.unlink(missing_ok=True)


def invite_with_mistyped_state(provider, *options):
    """Returns an invite to this address from another provider, and the finished command."""
    path = provider.folder / "mistyped.invite"
    path.unlink(missing_ok=True)
    shutil.rmtree(provider.folder / "stat", ignore_errors=True)
    where = ("--state", provider.folder / "stat", "--address", provider.address, "-o", path)
    return path, succeed("veilmine-provider", "invite", "deli", *where, *options)
