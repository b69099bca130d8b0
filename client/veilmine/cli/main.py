"""The entry point of the `veilmine` command, and the list of its subcommands."""

import atexit
import functools
import gc
import os
import warnings
from collections.abc import Sequence
from pathlib import Path

from veilmine.cli import (
    allow_symbols,
    anonymize,
    app,
    audit,
    compare,
    conversations,
    demo,
    group,
    hide,
    jobs,
    mine,
    recommend,
    recount,
    suggest,
    together,
)
from veilmine.cli.messages import note
from veilmine.parameters import in_flags
from veilmine_common import command_line
from veilmine_common.drafts import delete_abandoned_drafts

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def build_parser() -> command_line.Parser:
    """The parser of every subcommand. Each is named after its module."""
    parser = command_line.Parser(
        prog="veilmine",
        description="Find what sells together, and hide the valuable rules before sharing sales.",
        epilog="Start with: veilmine demo",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in (
        app,
        demo,
        mine,
        jobs,
        group,
        recount,
        compare,
        together,
        recommend,
        suggest,
        hide,
        audit,
        anonymize,
        conversations,
        allow_symbols,
    ):
        name = module.__name__.rpartition(".")[2].replace("_", "-")
        command = commands.add_parser(name, help=module.SUMMARY, description=module.SUMMARY)
        command.set_defaults(run=module.run)
        module.add_options(command)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or else in `sys.argv`, and return its exit status."""
    if arguments is None:
        # The process is our own, and garbage collection would take a tenth of a short run.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        # Arrow and numpy then reuse each other's memory, and one call gives it all back.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # A killed run's draft may hold sales, and its folder may never be written to again.
    delete_abandoned_drafts(Path())
    # A file may be read twice, and is remarked on once.
    note_once = functools.cache(note)
    with warnings.catch_warnings(action="always", category=UnicodeWarning):
        warnings.showwarning = lambda message, *_, **__: note_once(str(message))
        return command_line.run(build_parser(), arguments, in_flags)
