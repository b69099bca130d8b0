"""`veilmine allow-symbols`: record or withdraw the owner's consent for one provider."""

import argparse
from pathlib import Path

import veilmine
from veilmine.cli.messages import note

SUMMARY = "record that one provider may see baskets of symbols"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("invite", type=Path, metavar="INVITE", help="the provider's invite")
    parser.add_argument("--undo", action="store_true", help="go back to blind mining")


def run(options: argparse.Namespace) -> None:
    record = veilmine.allow_symbols(options.invite, allowed=not options.undo)
    if options.undo:
        print("This provider now mines blind, unless you add --privacy symbols.")
    else:
        print("This provider now gets baskets of symbols, unless you add --privacy blind.")
        print("With similar sales data it can name most of them: see `veilmine audit`.")
    note(f"Recorded in {record}.")
