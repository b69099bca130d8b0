"""`veilmine conversations`."""

import argparse

from veilmine.cli.conversations import anonymity, match, mine, select

SUMMARY = "mine service logs, and measure what one call reveals about another"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(show_help=parser.print_help)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in (mine, anonymity, select, match):
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.SUMMARY, description=module.SUMMARY)
        command.set_defaults(run=module.run)
        module.add_options(command)


def run(options: argparse.Namespace) -> None:
    options.show_help()
