"""The commands that change a provider's state. A running server follows them within a second."""

import argparse

from veilmine_common.address import Address
from veilmine_common.errors import InputError
from veilmine_provider.operating.certificates import Certificates
from veilmine_provider.storage.ledger import STORED, Ledger
from veilmine_provider.storage.state import State


def invite(options: argparse.Namespace) -> None:
    state, address = State(options.state, options.keys), Address.parse(options.address)
    state.invite(options.name, address, options.output, options.public_ca)
    print(f"Wrote {options.output}. It holds a secret token: give it to {options.name} privately.")


def revoke(options: argparse.Namespace) -> None:
    State(options.state).revoke(options.name)
    print(f"Revoked the invite of {options.name}.")


def cancel(options: argparse.Namespace) -> None:
    with State(options.state).database() as database, database.transaction():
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
    state = State(options.state, options.keys)
    expiry = Certificates(state.identity(), state.keys_directory).renew()
    print(f"Issued a certificate until {expiry:%Y-%m-%d}. New connections get it.")


def rotate_key(options: argparse.Namespace) -> None:
    State(options.state, options.keys).keyring().rotate()
    print("Made a new sealing key. The server destroys the old one once no job needs it.")
