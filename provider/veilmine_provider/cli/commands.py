"""Every subcommand but `serve`, as a function of the same name.

They work on the state directly, and need no server. One that runs follows a change within a second.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from veilmine_common.command_line import note
from veilmine_common.errors import InputError
from veilmine_common.protocol.invite import Address
from veilmine_provider.limits import parse_tenant_limit
from veilmine_provider.storage import backups
from veilmine_provider.storage.ledger import STATES, STORED, Ledger, Usage
from veilmine_provider.storage.state import StateDirectory
from veilmine_provider.storage.tenants import Tenants

# One line of a listing, by the names of its columns.
_Listed = dict[str, object]


def invite(options: argparse.Namespace) -> None:
    state, address = StateDirectory(options.state, options.keys), Address.parse(options.address)

    def on_created() -> None:
        note(
            f"Made a new provider, with keys of its own, in {state.directory.resolve()}. "
            "If you meant one that exists, this invite will not work there: check --state."
        )

    state.invite(options.name, address, options.output, options.public_ca, on_created)
    print(f"Wrote {options.output}. It holds a secret token: give it to {options.name} privately.")


def revoke(options: argparse.Namespace) -> None:
    StateDirectory(options.state).revoke(options.name)
    print(f"Revoked the invite of {options.name}.")


def limit(options: argparse.Namespace) -> None:
    values = dict(map(parse_tenant_limit, options.settings))
    with StateDirectory(options.state).database() as database:
        Tenants(database).set_limits(options.name, values)
        own = _as_settings(Tenants(database).own_limits(options.name))
    print(f"{options.name} has the server's limits{f', except {own}' if own else ''}.")


def backup(options: argparse.Namespace) -> None:
    backups.back_up(StateDirectory(options.state, options.keys), options.output)
    print(f"Wrote {options.output}. It holds the provider's keys: keep it private.")


def restore(options: argparse.Namespace) -> None:
    state = StateDirectory(options.state, options.keys)
    done = backups.restore(options.backup, state, options.old_state, bool(options.keys))
    print(f"Restored the provider in {state.directory.resolve()}.")
    print(f"Tenants with access: {', '.join(done.active) or 'none'}.")
    if done.revoked:
        print(f"Invites that were revoked since, and stay so: {', '.join(done.revoked)}.")
    if done.lost_rounds:
        print(f"Jobs that lack their data, and must be sent again: {done.lost_rounds:,}.")
    if done.replaced:
        print(f"The database that was there is now in {done.replaced}.")
    if done.consulted:
        note(f"Followed the revocations in {' and '.join(map(str, done.consulted))}.")
    else:
        note(
            "Found no record of revocations since the backup. Before you serve, revoke those "
            "tenants again, or restore again with --old-state."
        )


def cancel(options: argparse.Namespace) -> None:
    with StateDirectory(options.state).database() as database, database.transaction():
        ledger, start = Ledger(database), options.job.strip().lower()
        rounds = [r for r in ledger.in_state(*STORED) if start and r.job_id.hex().startswith(start)]
        if len({(each.tenant, each.job_id) for each in rounds}) != 1:
            raise InputError(
                f"{'More than one' if rounds else 'No'} open job has an id that starts with "
                f"{options.job!r}. See `veilmine-provider jobs`."
            )
        ledger.cancel(rounds, "Its operator cancelled the job.")
    print(f"Cancelled job {rounds[0].job_id.hex()} of {rounds[0].tenant}.")


def renew_certificate(options: argparse.Namespace) -> None:
    # It loads gRPC, which the other commands do without.
    from veilmine_provider.certificates import Certificates

    state = StateDirectory(options.state, options.keys)
    expiry = Certificates(state.identity(), state.keys_directory, state.clock().date).renew()
    print(f"Issued a certificate until {expiry:%Y-%m-%d}. New connections get it.")


def rotate_key(options: argparse.Namespace) -> None:
    StateDirectory(options.state, options.keys).keyring().rotate()
    print("Made a new sealing key. The server destroys the old one once no job needs it.")


def tenants(options: argparse.Namespace) -> None:
    with StateDirectory(options.state).database() as database:
        stored, table = Ledger(database).stored_bytes(), Tenants(database)
        shown: Callable[[dict[str, int]], object] = dict if options.json else _as_settings
        rows: list[_Listed] = [
            {
                "tenant": each.name,
                "access": "active" if each.is_active else "revoked",
                "invited": f"{each.invited_at.replace(' ', 'T')}Z",
                "stored_bytes": stored.get(each.name, 0),
                "own_limits": shown(table.own_limits(each.name)),
            }
            for each in table.all()
        ]
    _show(rows, options.json, "There are no tenants.")


def jobs(options: argparse.Namespace) -> None:
    with StateDirectory(options.state).database() as database:
        if options.tenant:
            Tenants(database).require(options.tenant)
        rows: list[_Listed] = [
            {
                **each.label,
                "privacy": each.privacy,
                "engine": each.engine,
                "state": each.state,
                "begun": f"{datetime.fromtimestamp(each.created_at, UTC):%Y-%m-%dT%H:%M:%SZ}",
                "seconds": round(each.seconds, 2),
                "request_bytes": each.request_bytes,
                "reply_bytes": each.reply_bytes,
                **({"failure": each.failure, "starts": each.starts} if options.json else {}),
            }
            for each in Ledger(database).in_state(*(STATES if options.all else STORED))
            if each.tenant.lower() == (options.tenant or each.tenant).lower()
        ]
    empty = "There are no jobs." if options.all else "No job is open. --all shows ended ones too."
    _show(rows, options.json, empty)


def usage(options: argparse.Namespace) -> None:
    today = datetime.fromtimestamp(StateDirectory(options.state).clock().date(), UTC).date()
    last = options.until or today
    first = options.since or last.replace(day=1)
    if first > last:
        raise InputError(f"{first} is after {last}. Give an earlier --since.")
    with StateDirectory(options.state).database() as database:
        totals = Ledger(database).usage.totals(first.isoformat(), last.isoformat())
        rows: list[_Listed] = []
        for tenant in Tenants(database).all():
            used = totals.get(tenant.name, Usage())
            figures = used._asdict() | {"seconds": round(used.seconds, 2)}
            del figures["begun"]
            rows.append({"tenant": tenant.name, **figures})
    note(f"From {first} to {last}, in UTC.")
    _show(rows, options.json, "There are no tenants.")


def _as_settings(limits: dict[str, int]) -> str:
    return " ".join(f"{name}={value}" for name, value in limits.items())


def _show(rows: Sequence[_Listed], as_json: bool, if_empty: str) -> None:
    """Print a listing as a table, or as one JSON object on each line."""
    if as_json:
        print(*map(json.dumps, rows), sep="\n", end="\n" * bool(rows))
    elif not rows:
        note(if_empty)
    else:
        columns = [_aligned(title, [row[title] for row in rows]) for title in rows[0]]
        for cells in zip(*columns, strict=True):
            print("  ".join(cells).rstrip())


def _aligned(title: str, values: list[object]) -> list[str]:
    is_text = isinstance(values[0], str)
    cells = [title.upper(), *(str(value) if is_text else f"{value:,}" for value in values)]
    width = max(map(len, cells))
    return [cell.ljust(width) if is_text else cell.rjust(width) for cell in cells]
