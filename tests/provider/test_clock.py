import re
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import veilmine_provider
from veilmine_provider.storage import clock
from veilmine_provider.storage.clock import SETTLING_SECONDS, Clock
from veilmine_provider.storage.database import StateDatabase
from veilmine_provider.storage.ledger import Ledger, Usage

DAY = 24 * 3600


class World:
    """The true time, and a machine's clock that is `error` seconds ahead of it."""

    def __init__(self):
        self.true, self.error = time.time(), 0
        self.database = StateDatabase(None)

    def serve(self, running, seconds):
        running.tick()
        self.true += seconds
        running.tick()
        running.save()


@pytest.fixture
def world(monkeypatch):
    world = World()
    fake = SimpleNamespace(time=lambda: world.true + world.error, monotonic=lambda: world.true)
    monkeypatch.setattr(clock, "time", fake)
    return world


def test_running_time_counts_neither_a_jump_nor_a_stop(world):
    first = Clock(world.database)
    start = first.now()
    world.error = 40 * DAY
    world.serve(first, 100)
    world.true, world.error = world.true + 9 * DAY, 0
    second = Clock(world.database)
    assert second.now() - start == pytest.approx(100)
    assert second.date() == world.true


def test_a_clock_that_stays_behind_is_believed_in_the_end_also_across_restarts(world):
    world.error = -40 * DAY
    for _ in range(3):
        running = Clock(world.database)
        assert running.date() == pytest.approx(world.true, abs=5)
        world.serve(running, SETTLING_SECONDS / 3 + 1)
    assert running.date() == pytest.approx(world.true + world.error, abs=5)


def test_a_jump_at_the_end_of_a_long_doubt_is_not_believed(world):
    world.true += 3 * DAY
    running = Clock(world.database)
    world.serve(running, SETTLING_SECONDS - 1)
    world.error = 40 * DAY
    world.serve(running, 2)
    world.error = 0
    assert running.date() == world.true


def test_no_real_days_usage_moves_however_long_the_clock_is_behind(world):
    ledger = Ledger(world.database)
    for _ in range(3):
        world.serve(ledger.clock, DAY)
        ledger.usage.charge("deli", Usage(rounds=1))
    days = world.database.rows("SELECT * FROM usage")
    world.error = -400 * DAY
    for seconds in (1, DAY):
        world.serve(ledger.clock, seconds)
        ledger.usage.redate_future()
        assert world.database.rows("SELECT * FROM usage") == days
    assert len(days) == 3


def test_only_the_clock_reads_the_machines_date():
    """The migration starts the clock, and a backup notes when it was made."""
    package = Path(veilmine_provider.__file__).parent
    reading = re.compile(r"time\.time\b|datetime\.(utc)?now|date\.today|[ (]date\(\)|'now'")
    readers = {
        path.name for path in package.rglob("*.py") if reading.search(path.read_text("utf-8"))
    }
    assert readers == {"clock.py", "database.py", "backups.py"}
