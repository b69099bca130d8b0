"""`veilmine demo`: its folder. The steps are in `walkthrough`, which loads the heavy libraries."""

import argparse
import tempfile
from pathlib import Path

from veilmine_common.errors import InputError

SUMMARY = "walk through the whole job on a sample shop"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the files in this new folder"
    )


def run(options: argparse.Namespace) -> None:
    from veilmine.cli.walkthrough import walk_through

    if options.keep is None:
        with tempfile.TemporaryDirectory(prefix="veilmine-demo-") as folder:
            walk_through(Path(folder))
        print("\nTo keep these files and try the commands on them: veilmine demo --keep shop")
        return
    if options.keep.exists() and (not options.keep.is_dir() or any(options.keep.iterdir())):
        raise InputError(f"{options.keep} is already in use. Give --keep a new or empty folder.")
    options.keep.mkdir(parents=True, exist_ok=True)
    walk_through(options.keep)
    print(f"\nThe files are in {options.keep}. Try: veilmine mine {options.keep / 'shared.csv'}")
