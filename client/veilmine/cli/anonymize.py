"""`veilmine anonymize`: release a table, check one, or attack two releases."""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Any

import veilmine
from veilmine.cli.messages import note
from veilmine.cli.options import whole_number
from veilmine.cli.progress import showing_progress
from veilmine.phrasing import counted
from veilmine_common.command_line import inert
from veilmine_common.errors import InputError

if TYPE_CHECKING:
    from veilmine.anonymity.summary import Grid

SUMMARY = "anonymise a table of people, or measure how anonymous one is"

# Each option's name is that of its keyword in Python.
_GUARANTEE = ("k", "l", "diversity", "c", "t", "dlink")
_RELEASE = ("output", "keep", "max_suppressed", "mask", "noise", "clusters", "form", "report")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Example: veilmine anonymize t.csv --quasi age,zip --sensitive income -o out.csv"
    )
    add = parser.add_argument
    add("table", type=Path, metavar="TABLE", help="CSV, a workbook, Parquet or JSON Lines")
    add("-o", "--output", type=Path, metavar="OUT", help=".csv, .xlsx, .parquet or .jsonl")
    add("--report", type=Path, metavar="PAGE.html", help="chart the loss against k")
    columns: dict[str, Any] = {"action": "append", "metavar": "A,B"}

    add = parser.add_argument_group("columns (no others are written)").add_argument
    add("--quasi", **columns, help="what others may know of a person; generalised")
    add("--sensitive", **columns, help="what they must not learn")
    add("--keep", **columns, help="written as they are, unprotected")
    add("--person", **columns, help="tells whose row it is; none if each row is another's")
    add("--hierarchy", action="append", metavar="COLUMN=FILE", help="optional; as ARX writes it")

    add = parser.add_argument_group("what each class of like rows must have").add_argument
    add("-k", type=whole_number, help="people; default: 10")
    add("-l", help="sensitive values; without -l and -t, none may be nearly certain")
    add("--diversity", choices=("distinct", "entropy", "recursive"), help="the kind of l")
    add("-c", help="for recursive diversity; default: 3")
    add("-t", help="at most this distance from the table's sensitive values, as 0.2")
    add("--dlink", type=whole_number, metavar="D", help="values shared with another's release")
    add("--dlink-probability", metavar="P", help="default: 0.9")
    add("--other-rows", type=whole_number, metavar="N", help="in that release; default: as here")
    add("--max-suppressed", metavar="SHARE", help="of rows, if l needs some to go; default: 5%%")

    add = parser.add_argument_group("other forms of release").add_argument
    add("--form", choices=("generalized", "bucketized", "sliced"), help="default: generalized")
    add("--slice", **columns, help="columns that stay together when sliced; repeatable")
    add("--mask", **columns, help="numbers to put through noise and the S-shaped curve")
    add("--noise", metavar="SD", help="in standard deviations; default: fitted to the column")
    add("--clusters", type=whole_number, metavar="N", help="for the k-means agreement; default: 3")

    measuring = parser.add_argument_group("measuring, with no output")
    add = measuring.add_mutually_exclusive_group().add_argument
    add(
        "--check",
        action="store_true",
        help="print TABLE's k, l, t and risk; fail if any given is missed",
    )
    add(
        "--attack",
        nargs=2,
        type=Path,
        metavar="RELEASE",
        help="intersect two releases that both hold the people in TABLE",
    )

    add = parser.add_argument_group("reading TABLE (an ordinary file needs none)").add_argument
    add(
        "--type",
        action="append",
        metavar="COLUMN=TYPE",
        help="number, date, dmy, mdy, postcode or category",
    )
    add("--decimal", choices=("point", "comma"), help="the mark in 1.5 or 1,5")
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--separator", metavar="NAME", help="comma, semicolon, tab, pipe or space")
    add("--encoding", metavar="NAME", help="of a text, such as cp1251 or gbk")


def run(options: argparse.Namespace) -> None:
    table = veilmine.TableFile(
        options.table, options.sheet, options.separator, options.decimal, options.encoding
    )
    if options.check:
        _refuse_unused(options, "--check", (*_RELEASE, "slice", "hierarchy"))
        _check(table, _keywords(options))
    elif options.attack:
        _refuse_unused(options, "--attack", (*_RELEASE, "slice", *_GUARANTEE))
        _attack(table, options.attack, {"quasi": (), "sensitive": (), **_keywords(options)})
    elif options.output:
        _anonymize(table, _keywords(options))
    else:
        raise InputError("Name the output, as in -o anonymous.csv, or measure TABLE with --check.")


def _refuse_unused(options: argparse.Namespace, flag: str, names: Iterable[str]) -> None:
    for name in names:
        if getattr(options, name) is not None:
            other = "-" * min(2, len(name)) + name.replace("_", "-")
            raise InputError(f"{flag} only measures, and has no use for {other}. Drop one.")


def _keywords(options: argparse.Namespace) -> dict[str, Any]:
    """The options that were given, as the library's keywords. It supplies the defaults."""
    from veilmine.io.names import split_names

    given = {name: getattr(options, name) for name in (*_GUARANTEE, *_RELEASE)}
    for role in ("quasi", "sensitive", "keep", "mask", "person"):
        if texts := getattr(options, role):
            given[role] = [name for text in texts for name in split_names(text)]
    given["slices"], given["types"] = options.slice, _pairs(options.type, "--type", "zip=postcode")
    given["hierarchies"] = _pairs(options.hierarchy, "--hierarchy", "age=ages.csv")
    link = _present({"probability": options.dlink_probability, "other_rows": options.other_rows})
    if options.dlink is not None:
        given["dlink"] = veilmine.DLink(options.dlink, **link)
    elif link:
        raise InputError("--dlink-probability and --other-rows belong to dLink. Add --dlink 2.")
    return _present(given)


def _present(keywords: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if value is not None}


def _pairs(texts: Sequence[str] | None, flag: str, example: str) -> dict[str, str] | None:
    """Parse a repeated COLUMN=VALUE option."""
    pairs: dict[str, str] = {}
    for text in texts or ():
        column, _, value = map(str.strip, text.partition("="))
        if not column or not value:
            raise InputError(f"{flag} {text} needs two parts. Write it like {flag} {example}.")
        if pairs.setdefault(column, value) != value:
            raise InputError(f"{flag} names {column} twice. Give it once.")
    return pairs or None


def _anonymize(table: "veilmine.TableFile", keywords: dict[str, Any]) -> None:
    from veilmine.anonymity.summary import release_grids

    with showing_progress() as on_progress:
        release = veilmine.anonymize(table, **keywords, progress=on_progress)
    for line in release.notes:
        note(line)
    checked = f" Read back, it meets {release.guarantee}." if release.guarantee else ""
    if release.guarantee and release.guarantee.limits_shares:
        checked += (
            " No class makes a value or a narrow range nearly certain, unless the table does."
        )
    print(inert(f"Wrote {counted(release.rows, 'row')} to {keywords['output']}.{checked}"))
    _print_grids(release_grids(release))
    for line in release.cautions:
        note(line)
    if "report" in keywords:
        note(f"Wrote the report to {keywords['report']}.")


def _check(table: "veilmine.TableFile", keywords: dict[str, Any]) -> None:
    """Print the figures even of a table that misses what was asked, and fail afterwards."""
    from veilmine.anonymity.check import ShortfallError
    from veilmine.anonymity.summary import anonymity_grids

    failure = None
    try:
        anonymity = veilmine.check_anonymity(table, **keywords)
    except ShortfallError as error:
        anonymity, failure = error.anonymity, error
    for line in anonymity.notes:
        note(line)
    print(f"The table has {counted(anonymity.rows + anonymity.suppressed_rows, 'row')}.")
    _print_grids(anonymity_grids(anonymity))
    if failure:
        raise failure


def _attack(table: "veilmine.TableFile", paths: list[Path], keywords: dict[str, Any]) -> None:
    from veilmine.anonymity.summary import Grid, share_of

    risk = veilmine.composition_risk(table, *paths, **keywords)
    for line in risk.notes:
        note(line)
    print(f"People in both releases: {risk.people:,}")
    rows = [
        (label, *(share_of(count, risk.people) for count in astuple(pinned)))
        for label, pinned in (("for certain", risk.certain), ("by a good guess", risk.likely))
    ]
    titles = ("By the first", "By the second", "By both")
    _print_grids([Grid("", ("Pinned to their true value",), titles, rows)])


def _print_grids(grids: Iterable["Grid"]) -> None:
    from veilmine.cli.display import print_table

    for grid in grids:
        print()
        print_table(grid.text_titles, grid.number_titles, grid.rows)
