"""What a restore refuses, and that no order of backups brings a revoked token back."""

import itertools
import json
import random
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

from veilmine.protocol.consent import read_invite
from veilmine_common.errors import InputError
from veilmine_common.protocol.invite import Address
from veilmine_provider.storage import backups, latest
from veilmine_provider.storage.clock import Clock
from veilmine_provider.storage.database import StateDatabase
from veilmine_provider.storage.state import StateDirectory
from veilmine_provider.storage.tenants import Tenants

_numbers = itertools.count()


def invite(state, name):
    path = state.directory.with_name(f"{next(_numbers)}.invite")
    state.invite(name, Address("127.0.0.1", 7443), path)
    return read_invite(path).token


def works(state, token):
    with state.database() as database:
        return bool(Tenants(database).holder_of(token))


def restore(backup, state, old_state=None):
    return backups.restore(backup, state, old_state, state.keys_directory != state.directory)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def state(tmp_path):
    state = StateDirectory(tmp_path / "state")
    invite(state, "founder")
    return state


@pytest.fixture
def backup(state, tmp_path):
    backups.back_up(state, tmp_path / "backup")
    return tmp_path / "backup"


@pytest.mark.parametrize("seed", range(3))
def test_after_any_history_exactly_the_unrevoked_invites_work(state, backup, tmp_path, seed):
    chance, saved, current, revoked = random.Random(seed), [backup], {}, []
    for step in range(25):
        name, action = chance.choice("ab"), chance.choice(["change", "change", "save", "restore"])
        if action == "save":
            saved.append(tmp_path / f"backup-{step}")
            backups.back_up(state, saved[-1])
        elif action == "restore":
            if lost := chance.choice([None, "provider.db", latest.FILE_NAME, "keys.json"]):
                (state.directory / lost).unlink()
            restore(chance.choice(saved), state)
        elif name in current:
            state.revoke(name)
            revoked.append(current.pop(name))
        else:
            current[name] = invite(state, name)
        assert all(works(state, token) for token in current.values())
        assert not any(works(state, token) for token in revoked)
    assert revoked


def test_a_folder_that_was_not_named_takes_access_away_and_gives_none(state, tmp_path):
    old = invite(state, "deli")
    backups.back_up(state, tmp_path / "backup")
    state.revoke("deli")
    new, other, fresh = (
        invite(state, "deli"),
        invite(state, "bakery"),
        StateDirectory(tmp_path / "fresh"),
    )
    assert restore(tmp_path / "backup", fresh).revoked == ["deli"]
    assert [works(fresh, token) for token in (old, new, other)] == [False, False, False]
    restore(tmp_path / "backup", fresh, state.directory)
    assert [works(fresh, token) for token in (old, new, other)] == [False, True, True]


def test_a_damaged_backup_changes_nothing(state, backup, tmp_path):
    good, before, chance = backup.read_bytes(), contents(state.directory), random.Random(1)
    for content in (b"", b"text", good[:-30], good[:200], b"SQLite format 3\0" + good):
        backup.write_bytes(content)
        with pytest.raises(InputError, match="is damaged, or is not"):
            restore(backup, state)
    assert contents(state.directory) == before

    # A changed byte is refused, unless it lies in a field of the zip file that means nothing.
    refusals, keys = 0, state.identity().to_json()
    for place in chance.sample(range(len(good)), 30) + list(range(len(good) - 70, len(good), 2)):
        backup.write_bytes(good[:place] + bytes([good[place] ^ 0x55]) + good[place + 1 :])
        fresh = StateDirectory(tmp_path / f"fresh-{next(_numbers)}")
        try:
            assert restore(backup, fresh).active == ["founder"]
            assert fresh.identity().to_json() == keys
        except InputError:
            refusals += 1
            assert not fresh.directory.exists()
    assert refusals > 30


def test_a_backup_of_a_later_version_asks_for_an_upgrade(state, tmp_path):
    with zipfile.ZipFile(tmp_path / "later", "w") as archive:
        archive.writestr("backup.json", json.dumps({"version": 2}))
    with pytest.raises(InputError, match="newer Veilmine"):
        restore(tmp_path / "later", state)


def test_two_providers_are_never_mixed(state, backup, tmp_path):
    other = StateDirectory(tmp_path / "other")
    token = invite(other, "founder")
    for source, target, old_state in (
        (backup, other, None),
        (backup, StateDirectory(other.directory, tmp_path / "no-keys"), None),
        (backup, StateDirectory(tmp_path / "fresh"), other.directory),
        (state.directory / "provider.db", other, None),
    ):
        with pytest.raises(InputError, match="another provider"):
            restore(source, target, old_state)
    assert works(other, token)
    with pytest.raises(InputError, match="another provider"):
        StateDirectory(state.directory, other.directory).identity()
    with pytest.raises(InputError, match="Check --old-state"):
        restore(backup, state, tmp_path / "mistyped")

    # Nor is one asked that has since been made where the backup's stood.
    shutil.rmtree(state.directory)
    other.directory.rename(state.directory)
    assert restore(backup, StateDirectory(tmp_path / "fresh")).consulted == []


def test_keys_that_were_kept_apart_stay_apart(tmp_path):
    apart, fresh = (
        StateDirectory(tmp_path / name, tmp_path / f"{name}-keys") for name in ("old", "new")
    )
    token = invite(apart, "deli")
    backups.back_up(apart, tmp_path / "backup")
    with pytest.raises(InputError, match="--keys"):
        restore(tmp_path / "backup", StateDirectory(fresh.directory))
    restore(tmp_path / "backup", fresh)
    assert works(fresh, token)
    assert fresh.identity().to_json() == apart.identity().to_json()
    assert not (fresh.directory / "keys.json").exists()


def test_a_backup_replaces_only_another_backup(state, backup, tmp_path):
    backups.back_up(state, backup)
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="is not a backup"):
        backups.back_up(state, tmp_path / "notes")
    with pytest.raises(InputError, match="outside it"):
        backups.back_up(state, state.directory / "backup")


def test_a_restore_that_is_cut_short_is_refused_until_it_is_run_again(state, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    token = invite(state, "deli")
    backups.back_up(state, tmp_path / "backup")
    state.revoke("deli")
    with monkeypatch.context() as patch:
        patch.setattr(backups, "sync_folder", interrupt)
        with pytest.raises(KeyboardInterrupt):
            restore(tmp_path / "backup", state)
    with pytest.raises(InputError, match="veilmine-provider restore"):
        state.identity()
    restore(tmp_path / "backup", state)
    assert not works(state, token)


def test_an_older_copy_is_named_also_if_the_wal_makes_it_unreadable(state, tmp_path):
    for number in range(60):
        invite(state, f"tenant-number-{number}")
    copy = shutil.copy(state.directory / "provider.db", tmp_path / "copy.db")
    # A backup's pages lie otherwise than the copy's.
    backups.back_up(state, tmp_path / "backup")
    restore(tmp_path / "backup", state)
    with state.database() as database:
        latest.Checkpoints(database, Clock(database), state.directory).take_if_due()
        token = invite(state, "newcomer")
        # A database that grows has its first page in the WAL.
        database.change("INSERT INTO group_sums VALUES ('', 0, 0, 1, 1, '', '', ?)", bytes(20_000))
        killed = StateDirectory(shutil.copytree(state.directory, tmp_path / "killed"))
    shutil.copyfile(copy, path := killed.directory / "provider.db")
    with pytest.raises(sqlite3.DatabaseError), closing(StateDatabase(path, True)) as mixed:
        latest.RollbackMarker.of(mixed)
    with pytest.raises(InputError, match="older copy"):
        killed.identity()
    restore(path, killed)
    assert works(killed, token)
