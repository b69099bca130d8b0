"""A group of real commands at a real provider: waiting, leaving, crashes, quotas and expiry."""

import signal
import sqlite3
import stat
from contextlib import ExitStack, closing

import pytest

import veilmine
from tests.support import oracle
from tests.support.groups import Shops, pooled_itemsets
from tests.support.harness import (
    assert_one_line_failure,
    client,
    finished,
    run,
    started_provider,
    succeed,
    wait_until,
    write_baskets,
)

SALES = [oracle.shop(seed, size) for seed, size in enumerate((300, 200, 100))]


def rows(provider, query):
    with closing(sqlite3.connect(provider.state / "provider.db")) as database:
        return database.execute(query).fetchall()


def test_members_come_and_go_and_the_provider_is_killed(tmp_path):
    with started_provider(tmp_path / "provider") as provider, ExitStack() as stack:
        shops = Shops(tmp_path, provider.add_tenant)

        def arguments(name):
            sales = write_baskets(tmp_path / f"{name}.csv", SALES[shops.names.index(name)])
            output = tmp_path / f"{name}-itemsets.csv"
            return [sales, "--group", shops.file, "--min-count", "20", "--itemsets", output]

        def started(name):
            return stack.enter_context(client(*arguments(name), env=shops.environment(name)))

        left = succeed(
            "veilmine", "mine", *arguments("south"), "--detach", env=shops.environment("south")
        )
        assert "Waiting for north and east to start" in left.stderr
        north = started("north")
        assert north.stderr.readline() == "Waiting for east...\n"
        status = succeed("veilmine", "group", "status", shops.file, env=shops.environment("east"))
        assert "waits for east" in status.stdout

        east = started("east")
        assert east.stderr.readline() == "Waiting for south...\n"
        east.send_signal(signal.SIGINT)
        assert "Run the same command again" in finished(east).stderr
        provider.kill()
        provider.start()
        assert not list(tmp_path.glob("*-itemsets.csv"))

        south, east = started("south"), started("east")
        wait_until(lambda: len(provider.events("group finished a sum")) >= 3)
        south.kill()
        provider.kill()
        provider.start()
        for name, process in zip(shops.names, (north, started("south"), east), strict=True):
            done = finished(process)
            assert done.returncode == 0, done.stderr
            found = veilmine.read_itemsets(tmp_path / f"{name}-itemsets.csv")
            assert oracle.itemsets_of(found) == pooled_itemsets(SALES, 20)
        assert len(provider.events("group began a run")) == 1

        stored = b"".join(path.read_bytes() for path in provider.state.glob("provider.db*"))
        assert not any(
            name.encode() in stored
            for name in ("min_count", *set().union(*SALES[0]))
            if len(name) > 5
        )
        private = [shops.file, *(tmp_path / "north-private").rglob("*.*")]
        assert {stat.S_IMODE(path.stat().st_mode) for path in private} == {0o600}


def test_a_seat_belongs_to_the_one_who_took_it(provider, tmp_path):
    shops = Shops(tmp_path, lambda name: provider.add_tenant(f"seats-{name}"))
    invite = provider.add_tenant("seats-other")
    join = ("veilmine", "group", "join", shops.file, "--provider", invite, "--as")
    assert_one_line_failure(run(*join, "north"), "another key")
    assert_one_line_failure(run(*join, "nort"), '"north"')
    assert_one_line_failure(
        run(*join, "south", env=shops.environment("north")), "joined this group as north"
    )
    assert_one_line_failure(run("veilmine", "group", "status", shops.file), "not joined")
    assert_one_line_failure(run("veilmine", "group", "status", invite), "not a Veilmine group")
    create = ("veilmine", "group", "create", "--members", "a,b,c", "-o", shops.file)
    assert_one_line_failure(run(*create), "exists")
    with shops.at("north"):
        with pytest.raises(veilmine.InputError, match="another tenant"):
            veilmine.join_group(shops.file, "north", invite)
        provider.command("revoke", "seats-north")
        renewed = veilmine.join_group(shops.file, "North", provider.add_tenant("seats-north"))
    with shops.at("east"):
        assert veilmine.group_status(shops.file).fingerprint == renewed.fingerprint


def test_a_groups_data_expires_and_the_run_starts_again(tmp_path):
    with started_provider(tmp_path / "provider") as provider:
        shops = Shops(tmp_path, provider.add_tenant)
        for name, sales in [*zip(shops.names, SALES, strict=True)] * 2:
            shops.turn(name, sales, min_count=20)
        assert rows(provider, "SELECT count(*) FROM group_sums") > [(0,)]
        provider.kill()
        provider.options.append("--limit=retention_seconds=1")
        provider.start()
        wait_until(lambda: provider.events("groups expired"))
        for table in ("groups", "group_seats", "group_sums"):
            assert rows(provider, f"SELECT * FROM {table}") == []
        provider.kill()
        provider.options.pop()
        provider.start()
        for result in shops.mine(SALES, min_count=20):
            assert oracle.itemsets_of(result.itemsets) == pooled_itemsets(SALES, 20)


def test_a_groups_sums_count_against_quotas(tmp_path):
    with started_provider(tmp_path / "provider", rounds_per_day=4) as provider:
        shops = Shops(tmp_path, provider.add_tenant)
        for name, sales in [*zip(shops.names, SALES, strict=True)] * 5:
            last = shops.turn(name, sales, min_count=20)
        assert isinstance(last, veilmine.BusyError)
        assert "quota of 4 rounds" in str(last)
        assert rows(provider, "SELECT rounds, request_bytes > 10000 FROM usage") == [(4, 1)] * 3


def test_the_demo_shows_what_each_party_saw():
    shown = succeed("veilmine", "demo", "--group").stdout
    north, east = (
        shown.split("What north saw")[1].split("What south saw")[0],
        shown.split("What east saw")[1],
    )
    assert ("truffle" in north, "eel" in north, "missing in your shop" in north) == (
        True,
        False,
        False,
    )
    assert "baskets with Fresh pasta also have Pesto" in east.split("missing in your shop")[1]
    assert "Each shop has the" in east


def test_ctrl_c_while_a_call_is_starting_ends_the_command(provider, tmp_path):
    shops = Shops(tmp_path, lambda name: provider.add_tenant(f"interrupted-{name}"))
    program = (
        "import signal, sys, grpc._channel, veilmine.cli.main as cli;"
        "grpc._channel._run_channel_spin_thread = lambda _: signal.raise_signal(signal.SIGINT);"
        "sys.exit(cli.main(sys.argv[1:]))"
    )
    done = run(
        "python", "-c", program, "group", "status", shops.file, env=shops.environment("east")
    )
    assert (done.returncode, done.stderr) == (130, "veilmine: Interrupted.\n")
