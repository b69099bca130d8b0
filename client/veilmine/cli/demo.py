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
    parser.add_argument("--group", action="store_true", help="have three shops mine together")


def run(options: argparse.Namespace) -> None:
    from veilmine.cli import group_walkthrough, walkthrough

    walk_through = (group_walkthrough if options.group else walkthrough).walk_through
    if options.keep is None:
        with tempfile.TemporaryDirectory(
            prefix="veilmine-demo-", ignore_cleanup_errors=True
        ) as folder:
            walk_through(Path(folder))
        again = "veilmine demo --group" if options.group else "veilmine demo"
        print(f"\nTo keep these files and try the commands on them: {again} --keep shop")
        return
    if options.keep.exists() and (not options.keep.is_dir() or any(options.keep.iterdir())):
        raise InputError(f"{options.keep} is already in use. Give --keep a new or empty folder.")
    options.keep.mkdir(parents=True, exist_ok=True)
    walk_through(options.keep)
    sales = options.keep / ("north.csv" if options.group else "shared.csv")
    print(f"\nThe files are in {options.keep}. Try: veilmine mine {sales}")
