"""The `veilmine-provider` command."""

import argparse
import logging
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from veilmine_common import command_line
from veilmine_common.address import Address

_DEFAULT_LISTEN = "127.0.0.1:7443"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command_line.Parser(
        prog="veilmine-provider", description="Mine baskets for shop owners, as a service."
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    invite = commands.add_parser("invite", help="add a tenant and write its invite")
    invite.add_argument("name", metavar="NAME", help="the tenant, as the log will call it")
    invite.add_argument(
        "--address", required=True, metavar="HOST:PORT", help="where the tenant reaches you"
    )
    invite.add_argument(
        "-o", "--output", required=True, type=Path, metavar="INVITE", help="the file to write"
    )
    serve = commands.add_parser("serve", help="answer tenants until stopped")
    serve.add_argument(
        "--listen", default=_DEFAULT_LISTEN, metavar="HOST:PORT", help="default: %(default)s"
    )
    serve.add_argument(
        "--spark", metavar="MASTER", help="for --engine spark: spark://HOST:PORT; default: local[*]"
    )
    revoke = commands.add_parser("revoke", help="end a tenant's access at once")
    revoke.add_argument("name", metavar="NAME", help="the tenant")

    for command, run in ((invite, _invite), (serve, _serve), (revoke, _revoke)):
        command.add_argument(
            "--state", required=True, type=Path, metavar="DIR", help="holds the keys and tenants"
        )
        command.set_defaults(run=run)
    return command_line.run(parser, arguments)


def _invite(options: argparse.Namespace) -> None:
    from veilmine_provider.state import State

    State(options.state).invite(options.name, Address.parse(options.address), options.output)
    print(f"Wrote {options.output}. It holds a secret token: give it to {options.name} privately.")


def _revoke(options: argparse.Namespace) -> None:
    from veilmine_provider.state import State

    State(options.state).revoke(options.name)
    print(f"Revoked the invite of {options.name}.")


def _serve(options: argparse.Namespace) -> None:
    from veilmine_common.spark.installation import spark_home
    from veilmine_common.spark.master import Master
    from veilmine_provider.engines.spark.host import SparkHost
    from veilmine_provider.server import serving
    from veilmine_provider.state import State

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    state = State(options.state)
    spark = None
    if options.spark is not None:
        spark = SparkHost(Master.parse(options.spark))
        # The operator should hear what is missing before a tenant does.
        spark_home()
    listen = Address.parse(options.listen)
    with serving(state.identity(), state.tenant_of, listen, spark) as address:
        print(f"Listening on {address}", flush=True)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()
    logging.info("stopped")
    # An orderly exit would wait for an mlxtend job, which cannot be interrupted.
    os._exit(0)
