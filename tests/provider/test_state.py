import json
import sqlite3
from contextlib import closing

import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519

from tests.support.system import is_private
from veilmine.protocol.consent import read_invite
from veilmine_common.errors import InputError, TamperingError
from veilmine_common.protocol.envelope import JobKey
from veilmine_common.protocol.invite import Address, Invite
from veilmine_common.protocol.keys import verify_sealing_key
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.storage.database import _MIGRATIONS
from veilmine_provider.storage.keyring import LIFETIME_SECONDS, Keyring
from veilmine_provider.storage.state import StateDirectory
from veilmine_provider.storage.tenants import Tenants

ADDRESS = Address("127.0.0.1", 7443)


@pytest.fixture
def state(tmp_path):
    state = StateDirectory(tmp_path / "state")
    state.invite("deli", ADDRESS, tmp_path / "deli.invite")
    return state


def holder_of(state, token):
    with state.database() as database:
        return Tenants(database).holder_of(token)


def test_secrets_are_private_and_the_token_is_not_stored(state, tmp_path):
    token = read_invite(tmp_path / "deli.invite").token
    stored = list((tmp_path / "state").iterdir())
    assert holder_of(state, token) == "deli"
    assert all(map(is_private, [*stored, tmp_path / "deli.invite"]))
    assert not any(token.encode() in path.read_bytes() for path in stored)


def test_an_invite_is_replaced_only_after_revoking(state, tmp_path):
    with pytest.raises(InputError, match="revoke it first"):
        state.invite("DELI", ADDRESS, tmp_path / "new.invite")
    assert not (tmp_path / "new.invite").exists()
    state.revoke("deli")
    state.invite("deli", ADDRESS, tmp_path / "new.invite")
    old, new = (read_invite(tmp_path / name) for name in ("deli.invite", "new.invite"))
    assert (holder_of(state, old.token), holder_of(state, new.token)) == (None, "deli")
    assert (old.ca_certificate, old.signing_key) == (new.ca_certificate, new.signing_key)


def test_an_existing_invite_file_is_not_overwritten(state, tmp_path):
    with pytest.raises(InputError, match="exists"):
        state.invite("bakery", ADDRESS, tmp_path / "deli.invite")


@pytest.mark.parametrize("name", ["keys.json", "provider.db"])
def test_lost_state_is_not_silently_made_again(state, tmp_path, name):
    (tmp_path / "state" / name).unlink()
    with pytest.raises(InputError, match="Restore a backup"):
        state.invite("bakery", ADDRESS, tmp_path / "bakery.invite")


@pytest.mark.parametrize("version", [1, 99])
def test_a_database_of_an_unknown_version_is_refused(state, tmp_path, version):
    with closing(sqlite3.connect(tmp_path / "state/provider.db")) as database:
        database.execute(f"PRAGMA user_version = {version}")
    with pytest.raises(InputError, match="newer"):
        state.identity()


@pytest.mark.parametrize(
    "change",
    [
        {"version": 3},
        {"ca_certificate": None},
        {"token": "a\nb"},
        {"token": 5},
        {"signing_key": "00"},
        {"ca_certificate": ""},
        {"address": "unix:/tmp/x"},
    ],
)
def test_a_damaged_invite_is_refused(state, tmp_path, change):
    fields = json.loads((tmp_path / "deli.invite").read_text()) | change
    with pytest.raises(InputError):
        Invite.from_json(json.dumps(fields).encode(), "invite")


def test_keys_can_live_apart(tmp_path):
    apart = StateDirectory(tmp_path / "state", tmp_path / "keys")
    apart.invite("deli", ADDRESS, tmp_path / "deli.invite")
    with apart.locked_for_serving():
        assert {path.name for path in (tmp_path / "keys").iterdir()} == {
            "keys.json",
            "sealing-key-1.json",
        }
    assert not list((tmp_path / "state").glob("*.json"))
    with pytest.raises(InputError, match="--keys"):
        StateDirectory(tmp_path / "state").invite("bakery", ADDRESS, tmp_path / "bakery.invite")


def test_a_sealing_key_is_replaced_at_half_its_life_and_destroyed_once_unneeded(tmp_path):
    signer, now, job = ed25519.Ed25519PrivateKey.generate(), 0, JobKey.generate()
    first = Keyring(signer, tmp_path, lambda: now).newest().announcement
    key = verify_sealing_key(first, signer.public_key().public_bytes_raw(), now)
    header = wire.RoundHeader(
        name=wire.RoundName(job_id=job.job_id),
        sealing_key_id=key.key_id,
        wrapped_job_key=job.wrap(key.public_key),
    )
    now = LIFETIME_SECONDS // 2
    restarted = Keyring(signer, tmp_path, lambda: now)
    assert restarted.unwrap(header, is_new_round=True) == job
    now = 2 * LIFETIME_SECONDS
    with pytest.raises(TamperingError):
        restarted.unwrap(header, is_new_round=True)
    assert restarted.destroy_all_but({key.key_id}) == 0
    assert restarted.unwrap(header) == job
    assert restarted.destroy_all_but(()) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["sealing-key-2.json"]
    with pytest.raises(TamperingError):
        restarted.unwrap(header)


def test_a_migration_runs_once_and_keeps_the_tenants(state, monkeypatch):
    step = ("ALTER TABLE tenants ADD COLUMN note TEXT DEFAULT 'new'",)
    monkeypatch.setitem(_MIGRATIONS, version := max(_MIGRATIONS) + 1, step)
    for _ in range(2):
        with state.database() as database:
            assert database.rows("SELECT name, note FROM tenants") == [("deli", "new")]
            assert database.rows("PRAGMA user_version") == [(version,)]
