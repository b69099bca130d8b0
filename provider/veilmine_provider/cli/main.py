"""The `veilmine-provider` command. Each subcommand imports what it needs when it runs."""

import argparse
import importlib
from collections.abc import Sequence
from dataclasses import asdict
from datetime import date
from functools import partial
from pathlib import Path

from veilmine_common import command_line
from veilmine_provider.limits import TENANT_LIMITS, ProviderLimits


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command_line.Parser(
        prog="veilmine-provider", description="Mine baskets for shop owners, as a service."
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    add = partial(_add_command, commands)
    _invite_options(add("invite", "add a tenant and write its invite", keys=True))
    _serve_options(add("serve", "answer tenants until stopped", keys=True))
    revoke = add("revoke", "end a tenant's access and its jobs at once")
    revoke.add_argument("name", metavar="NAME", help="the tenant")
    limit = add("limit", "give one tenant limits of its own")
    limit.add_argument("name", metavar="TENANT", help="the tenant")
    limit.add_argument(
        "settings",
        nargs="+",
        metavar="NAME=VALUE",
        help=f"`default` as VALUE is the server's; NAME is one of {', '.join(TENANT_LIMITS)}",
    )
    add("tenants", "list the tenants", json=True)
    jobs = add("jobs", "list the open jobs, a line for each round", json=True)
    jobs.add_argument("--tenant", metavar="NAME", help="only this tenant's")
    jobs.add_argument("--all", action="store_true", help="those that have ended too")
    cancel = add("cancel", "stop a job and delete its data")
    cancel.add_argument("job", metavar="JOB", help="its id, or the start of it")
    usage = add("usage", "show what each tenant has used; by default this month", json=True)
    for flag in ("--since", "--until"):
        usage.add_argument(flag, type=_day, metavar="YYYY-MM-DD", help="inclusive, in UTC")
    add("renew-certificate", "issue a new TLS certificate; invites stay valid", keys=True)
    add("rotate-key", "replace the sealing key; accepted jobs still run", keys=True)
    backup = add("backup", "save the keys, tenants and usage; safe while serving", keys=True)
    backup.add_argument(
        "-o", "--output", required=True, type=Path, metavar="BACKUP", help="the file to write"
    )
    restore = add("restore", "check a backup, and put it in the place of the state", keys=True)
    restore.add_argument("backup", type=Path, metavar="BACKUP", help="from `backup`")
    restore.add_argument(
        "--old-state",
        type=Path,
        metavar="DIR",
        help="what is left of the state elsewhere, for its later invites and revocations",
    )
    return command_line.run(parser, arguments)


def _add_command(
    commands: "argparse._SubParsersAction[command_line.Parser]",
    name: str,
    summary: str,
    *,
    keys: bool = False,
    json: bool = False,
) -> argparse.ArgumentParser:
    """Add a subcommand with --state, and with --keys or --json if it takes them."""
    command = commands.add_parser(name, help=summary, description=summary)
    command.set_defaults(run=partial(_run, name))
    command.add_argument(
        "--state", required=True, type=Path, metavar="DIR", help="holds tenants and jobs"
    )
    if keys:
        command.add_argument(
            "--keys", type=Path, metavar="DIR", help="holds the keys; default: the state's DIR"
        )
    if json:
        command.add_argument("--json", action="store_true", help="one object per line")
    return command


def _run(name: str, options: argparse.Namespace) -> None:
    module = importlib.import_module(".serve" if name == "serve" else ".commands", __package__)
    getattr(module, name.replace("-", "_"))(options)


def _invite_options(invite: argparse.ArgumentParser) -> None:
    invite.add_argument("name", metavar="NAME", help="the tenant, as the log will call it")
    invite.add_argument(
        "--address", required=True, metavar="HOST:PORT", help="where the tenant reaches you"
    )
    invite.add_argument(
        "-o", "--output", required=True, type=Path, metavar="INVITE", help="the file to write"
    )
    invite.add_argument(
        "--public-ca", action="store_true", help="trust public CAs for HOST, instead of your own"
    )


def _serve_options(serve: argparse.ArgumentParser) -> None:
    serve.add_argument(
        "--listen", default="127.0.0.1:7443", metavar="HOST:PORT", help="default: %(default)s"
    )
    serve.add_argument(
        "--metrics", metavar="HOST:PORT", help="for Prometheus, or `off`; default: 127.0.0.1:7444"
    )
    serve.add_argument(
        "--spark", metavar="MASTER", help="for --engine spark: spark://HOST:PORT; default: local[*]"
    )
    serve.add_argument("--certificate", type=Path, metavar="PEM", help="a chain from a public CA")
    serve.add_argument("--certificate-key", type=Path, metavar="PEM", help="its private key")
    defaults = ", ".join(f"{name}={value}" for name, value in asdict(ProviderLimits()).items())
    serve.add_argument(
        "--limit",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help=f"repeatable; defaults: {defaults}",
    )


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a day like 2026-01-31") from None
