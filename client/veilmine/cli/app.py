"""`veilmine app`: its options, and the address that it prints."""

import argparse
from contextlib import suppress
from pathlib import Path

from veilmine.cli.messages import note

SUMMARY = "do the whole job in your browser, with no further command"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="sales to start with")
    parser.add_argument(
        "--port", type=int, default=0, metavar="N", help="listen on this one; default: any free one"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def run(options: argparse.Namespace) -> None:
    from veilmine.app.server import serve

    def announce(address: str) -> None:
        print(address, flush=True)
        note("Veilmine is ready at that address. Leave this window open while you work.")
        if not options.no_browser:
            note("If it does not appear in your browser, paste the address there.")

    # Ctrl-C is one of the usual ways to stop it.
    with suppress(KeyboardInterrupt):
        serve(options.files, options.port, announce, opens_browser=not options.no_browser)
    note("Veilmine has stopped.")
