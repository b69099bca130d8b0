"""`veilmine hide`: its options, and its calls of `hide` and `compare_methods`."""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import veilmine
from veilmine.cli import options as shared
from veilmine.cli.messages import note
from veilmine.cli.progress import showing_progress
from veilmine.hiding.methods.registry import METHODS
from veilmine.parameters import in_flags
from veilmine.phrasing import counted
from veilmine_common.files import check_output

if TYPE_CHECKING:
    from veilmine.api.hiding import MethodResults
    from veilmine.hiding.secret import Secret

SUMMARY = "write a copy of the sales that does not give the secret pairings away"


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("-o", "--output", type=Path, metavar="SHARED", help="the .csv file to share")
    group.add_argument(
        "--keep", action="append", default=[], metavar="COLUMN", help="write it too; repeatable"
    )
    group.add_argument(
        "--after",
        type=Path,
        action="append",
        default=[],
        metavar="EARLIER",
        help="a shared file, or its id, beside which new edits may show",
    )
    group.add_argument(
        "--forget",
        action="append",
        default=[],
        metavar="EARLIER",
        help="a file, or its id, that was never shared; repeatable",
    )
    group.add_argument(
        "--report", type=Path, metavar="PAGE.html", help="before and after; not for sharing"
    )
    group.add_argument("--json", action="store_true", help="print the summary as JSON")
    group.add_argument(
        "--private-folder",
        type=Path,
        metavar="DIR",
        help="for your key and the records of releases; default: veilmine in your settings folder",
    )

    group = parser.add_argument_group("method")
    group.add_argument(
        "--method",
        metavar="NAME",
        help="split or remove, which hold at any threshold (default: the safer); or, only at "
        f"yours: {_methods_at_thresholds()}",
    )
    group.add_argument("--compare", action="store_true", help="show what each method would cost")
    group.add_argument("--spark", metavar="MASTER", help="run fsr on your own Spark")

    group = shared.add_thresholds(parser, "thresholds (optional; no secret is minable at them)")
    group.add_argument(
        "--min-confidence", metavar="SHARE", help="50%% if only the support is given"
    )
    group.add_argument(
        "--margin",
        choices=("random", "none"),
        default="random",
        help="push secrets to a random 70 to 95%% of the threshold (default); or just under it, "
        "which hides them only at these thresholds",
    )

    group = parser.add_argument_group("secrets (they can be combined)")
    group.add_argument(
        "--top",
        type=shared.whole_number,
        metavar="N",
        help="the strongest pairings, as `mine` ranks",
    )
    group.add_argument("--among", type=Path, metavar="RULES", help="for --top: rank these rules")
    for flag, destination, metavar, meaning in (
        ("--from", "lists", "SECRETS", "a list, such as `veilmine suggest` writes"),
        ("--itemset", "itemsets", '"a, b"', "items that must not seem to go together"),
        ("--rule", "rules", '"a, b => c"', "a rule, with its reverse and all longer ones"),
        ("--item", "items", "a", "an item that must seem to go with nothing"),
    ):
        group.add_argument(
            flag, dest=destination, action="append", default=[], metavar=metavar, help=meaning
        )
    shared.add_products(parser)
    shared.add_sales_file(parser)


def run(options: argparse.Namespace) -> None:
    from veilmine.cli import hiding_summary

    _check_options(options)
    report, methods = _hide_and_compare(options)

    reports = [
        each for each in (report, *methods.values()) if isinstance(each, veilmine.HidingReport)
    ]
    for line in reports[0].notes if reports else ():
        note(line)
    if options.json:
        summary = _as_json(report) if report else {}
        if methods:
            summary["methods"] = {name: _as_json(result) for name, result in methods.items()}
        print(json.dumps(summary, indent=2))
    else:
        if methods:
            hiding_summary.print_methods(methods)
            _note_refusals(methods)
        if report:
            hiding_summary.print_report(report)
    if report:
        baskets = counted(report.baskets, "basket")
        note(f"Wrote {options.output} ({baskets}) and checked it from disk.")
    if report and options.report:
        report.save_page(options.report)
        note(f"Wrote {options.report}. It names the secrets, so keep it to yourself.")


def _methods_at_thresholds() -> str:
    """The methods' names for the help, with those that invent purchases last."""
    methods = sorted(METHODS.values(), key=lambda method: method.invents)
    *names, last = (method.name for method in methods if not method.hides_links)
    return f"{', '.join(names)} or {last}"


def _check_options(options: argparse.Namespace) -> None:
    """Refuse options that do not go together, and outputs that would replace an input."""
    if not options.output and (options.report or not options.compare):
        raise veilmine.InputError("Name the file to write with -o, as in -o shared.csv.")
    if options.compare and options.spark:
        raise veilmine.InputError("--compare runs on this machine. Leave out --spark.")
    if len(options.after) > 1:
        raise veilmine.InputError(
            "--after takes one file. The edits of the other releases are repeated without it."
        )
    inputs = [
        *options.files,
        *map(Path, options.lists),
        *options.after,
        *filter(None, [options.among]),
    ]
    if options.output:
        check_output(options.output, inputs)
    if options.report:
        from veilmine.report import check_page_target

        check_page_target(options.report, [*inputs, options.output])


def _hide_and_compare(
    options: argparse.Namespace,
) -> "tuple[veilmine.HidingReport | None, MethodResults]":
    secrets = _secrets(options)
    file = replace(shared.sales_file(options), keep=options.keep)
    with showing_progress() as on_progress:
        # Standard input can be read only once.
        sales = file.read() if options.compare and options.output else file
        common = {
            "top": options.top,
            "among": options.among,
            "min_support": options.min_support,
            "min_count": options.min_count,
            "min_confidence": options.min_confidence,
            "margin": options.margin == "random",
            "after": next(iter(options.after), None),
            "private_folder": options.private_folder,
            "progress": on_progress,
        }
        methods = veilmine.compare_methods(sales, secrets, **common) if options.compare else {}
        report = options.output and veilmine.hide(
            sales,
            secrets,
            options.output,
            method=options.method,
            forget=options.forget,
            spark=options.spark,
            **common,
        )
    return report, methods


def _note_refusals(methods: "MethodResults") -> None:
    """One line for all the methods that have the same reason."""
    alike: dict[str, list[str]] = {}
    for name, result in methods.items():
        if isinstance(result, veilmine.VeilmineError):
            reason = in_flags(str(result)).replace(f"--method {name}", "this method")
            alike.setdefault(reason, []).append(name)
    for reason, names in alike.items():
        note(f"{', '.join(names)}: {reason}")


def _as_json(result: "veilmine.HidingReport | veilmine.VeilmineError") -> dict[str, object]:
    if isinstance(result, Exception):
        return {"error": in_flags(str(result))}
    return result.as_dict() | {"notes": list(map(in_flags, result.notes))}


def _secrets(options: argparse.Namespace) -> "list[Secret]":
    """The secrets that the options list or name."""
    from veilmine.hiding.secret import parse_secret

    secrets = [secret for path in options.lists for secret in veilmine.read_secrets(path)]
    for texts, kind, example in (
        (options.itemsets, veilmine.SensitiveItemset, '--itemset "a, b"'),
        (options.rules, veilmine.SensitiveRule, '--rule "a, b => c"'),
    ):
        for text in texts:
            secrets.append(parse_secret(text))
            if not isinstance(secrets[-1], kind):
                raise veilmine.InputError(f"`{text}` does not fit its flag. Write {example}.")
    secrets += map(veilmine.SensitiveItem, options.items)
    if options.lists and not secrets and not options.top:
        raise veilmine.InputError(f"{options.lists[0]} lists no secrets. Add one per line.")
    if not (secrets or options.top or options.among):
        raise veilmine.InputError(
            "Nothing to hide was named. Use --top, --from, --itemset, --rule or --item."
        )
    return secrets
