"""A group's run outlasts a restore, a full disk at either end, and a damaged record."""

import errno
import os
from unittest import mock

import pytest

import veilmine
from tests.support import accidents, oracle, owner_accidents
from tests.support.groups import Shops, pooled_itemsets
from tests.support.harness import assert_one_line_failure, run, write_baskets

SALES = {name: oracle.shop(name, 80, items=6) for name in ("north", "south", "east")}
ALL = list(SALES.values())


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    with accidents.provider_on_faulty_machine(tmp_path_factory.mktemp("accidents")) as both:
        yield both


@pytest.fixture
def own(both):
    return both[0]


@pytest.fixture
def shops(own, tmp_path):
    return Shops(tmp_path, lambda name: own.add_tenant(f"{name}-{tmp_path.name[-20:]}"))


def turn(shops, name, min_count=20):
    return shops.turn(name, SALES[name], min_count=min_count)


def take_turns(shops, rounds):
    for name in shops.names * rounds:
        assert isinstance(turn(shops, name), veilmine.WaitingError)


def assert_exact(*results):
    for result in results:
        assert not isinstance(result, Exception), result
        assert oracle.itemsets_of(result.itemsets) == pooled_itemsets(ALL, 20)


def test_a_restore_over_a_whole_database_keeps_the_last_sum(own, shops):
    backup, names = accidents.back_up(own), list(shops.names) * 30
    while isinstance(first := turn(shops, names.pop(0)), veilmine.WaitingError):
        pass
    own.kill()
    accidents.restore(own, backup)
    own.start()
    assert_exact(first, *(turn(shops, name) for name in names[:2]))


def test_no_run_is_taken_up_from_a_backup(own, shops):
    turn(shops, "east", min_count=30)
    backup = accidents.back_up(own)
    turn(shops, "east")
    accidents.lose_state(own)
    accidents.restore(own, backup)
    own.start()
    assert_exact(*shops.mine(ALL, min_count=20))


def test_a_key_that_is_due_on_a_full_disk_only_holds_the_run_up(both, shops, monkeypatch):
    own, machine = both
    monkeypatch.setenv("VEILMINE_PATIENCE", "1")
    take_turns(shops, 2)
    machine.set_disk(100, filler_mb=100)
    machine.set_clock(2)
    refused = turn(shops, "north")
    machine.set_clock(0)
    machine.set_disk(None)
    assert isinstance(refused, veilmine.BusyError)
    assert str(own.state.name) not in str(refused)
    assert_exact(*shops.mine(ALL, min_count=20))


def test_a_members_full_disk_does_not_end_the_run(own, shops):
    take_turns(shops, 2)
    runs = len(own.events("group began a run"))
    with mock.patch.object(os, "fsync", side_effect=OSError(errno.ENOSPC, "No space")):
        assert "Cannot write" in str(turn(shops, "north"))
    assert_exact(*shops.mine(ALL, min_count=20))
    assert len(own.events("group began a run")) == runs


@pytest.mark.parametrize("name", ["run.json", "terms.received", "0.received"])
@pytest.mark.parametrize("how", ["cut short", "one bit flipped"])
def test_a_damaged_record_starts_the_run_again_and_blames_no_one(shops, tmp_path, name, how):
    take_turns(shops, 3)
    (path,) = (tmp_path / "north-private").rglob(name)
    owner_accidents.damage(path, how)
    assert_exact(*shops.mine(ALL, min_count=20))


def test_a_member_waits_for_its_provider_and_mines_once_at_a_time(own, shops, tmp_path):
    sales = write_baskets(tmp_path / "sales.csv", SALES["north"])
    arguments = (sales, "--group", shops.file, "--min-count", "20", "-o", tmp_path / "rules.csv")
    variables, stages = shops.environment("north"), set()

    def start_when_missed(stage, *_):
        if stage is veilmine.Stage.RECONNECTING and stage not in stages:
            own.start()
        stages.add(stage)

    def run_another(missing):
        assert_one_line_failure(
            run("veilmine", "mine", *arguments, env=variables), "already mining"
        )
        raise KeyboardInterrupt

    own.kill()
    hooks = {"progress": start_when_missed, "on_waiting": run_another}
    with shops.at("north"), pytest.raises(KeyboardInterrupt):
        veilmine.mine(SALES["north"], group=shops.file, min_count=20, **hooks)
    assert_exact(*shops.mine(ALL, min_count=20))
