"""`veilmine mine`, and the saving and showing of a result, which `jobs fetch` shares."""

import argparse
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import veilmine
from veilmine.cli import group as together
from veilmine.cli import options as shared
from veilmine.cli import provider as outsourced
from veilmine.cli import rule_filters
from veilmine.cli.messages import note
from veilmine.cli.progress import showing_progress
from veilmine_common.progress import OnProgress

_RULES_SHOWN, _ITEMSETS_SHOWN = 10, 20

SUMMARY = "find the itemsets and rules in a sales file"


def add_options(parser: argparse.ArgumentParser) -> None:
    group = shared.add_thresholds(
        parser, "thresholds (inclusive; without any, they are chosen for you)"
    )
    rules = group.add_mutually_exclusive_group()
    rules.add_argument(
        "--min-confidence",
        default="auto",
        metavar="SHARE",
        help="50%% if only the support is given",
    )
    rules.add_argument("--no-rules", action="store_true", help="find only the itemsets")
    group.add_argument(
        "--max-length", type=shared.whole_number, metavar="N", help="most items in one itemset"
    )

    group = parser.add_argument_group("fewer itemsets (and no rules, unless -o asks for them)")
    kinds = group.add_mutually_exclusive_group()
    kinds.add_argument("--closed", action="store_true", help="those with no superset as common")
    kinds.add_argument("--maximal", action="store_true", help="those with no frequent superset")
    group.add_argument(
        "--top-k", type=shared.whole_number, metavar="K", help="the K commonest; needs no threshold"
    )

    add_output_options(parser)
    rule_filters.add_options(parser)

    outsourced.add_options(parser).add_argument(
        "--detach",
        action="store_true",
        help="send the job and leave; see `veilmine jobs`. With --group, wait for nobody",
    )
    together.add_mining_options(parser)
    shared.add_products(parser)
    shared.add_sales_file(parser, with_categories=True)
    shared.add_categories(parser)


def run(options: argparse.Namespace) -> None:
    if options.no_rules and options.output:
        raise veilmine.InputError("With --no-rules there is nothing for -o. Use --itemsets.")
    if (options.closed or options.maximal or options.top_k is not None) and not options.output:
        options.no_rules = True
    if options.group:
        _mine_with_group(options)
    elif options.names or options.code_column or options.left_out:
        raise veilmine.InputError("--names, --code-column and --left-out need --group.")
    elif options.detach:
        _detach(options)
    else:
        _mine(options)


def add_output_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    group.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="RULES",
        help="as .csv, .jsonl, .xlsx, .parquet or .pmml",
    )
    group.add_argument("--itemsets", type=Path, metavar="ITEMSETS", help="likewise, but not .pmml")
    group.add_argument("--report", type=Path, metavar="PAGE.html", help="a page to read and search")
    group.add_argument(
        "--top",
        type=shared.whole_number,
        metavar="N",
        help="how many to show; default: 10 rules or 20 itemsets",
    )
    group.add_argument(
        "--sort",
        choices=("evidence", "revenue", "opportunity"),
        default="evidence",
        help="opportunity is what the right side would take in the baskets that lack it",
    )


def files_named(options: argparse.Namespace) -> dict[str, Path]:
    """The files to write, by the option that names each."""
    names = ("output", "itemsets", "report")
    return {option: path for option in names if (path := getattr(options, option))}


def check_files(options: argparse.Namespace, inputs: Iterable[Path]) -> None:
    """Refuse those files before any long work, if they cannot be written."""
    from veilmine.api.mining import check_targets

    check_targets(options.output, options.itemsets, options.report, inputs)


def save(
    result: "veilmine.MiningResult", options: argparse.Namespace, on_progress: OnProgress
) -> None:
    if files_named(options):
        result.save(options.output, options.itemsets, report=options.report, progress=on_progress)


def present(
    result: "veilmine.MiningResult", options: argparse.Namespace, tell_disclosure: bool
) -> None:
    """Print the notes, what the provider saw, the best of the result and the files written."""
    for line in result.notes:
        note(line)
    outsourced.say_what_it_saw(result.disclosure, result.checked, tell_disclosure)
    _show(result, options)
    for path in files_named(options).values():
        note(f"Wrote {path}.")


def _mine(options: argparse.Namespace) -> None:
    with ExitStack() as stack:
        provider = options.provider or stack.enter_context(
            veilmine.EmbeddedProvider(options.engine)
        )
        # The libraries load while the provider starts.
        from veilmine.cli import display  # noqa: F401

        check_files(options, _inputs(options))
        on_progress = stack.enter_context(showing_progress())
        result = veilmine.mine(
            shared.sales_file(options),
            provider=provider,
            budget=options.budget,
            progress=on_progress,
            on_round=outsourced.announce,
            **_mining_options(options),
        )
        save(result, options, on_progress)
    present(result, options, bool(options.provider) or options.verify != "auto")


def _mine_with_group(options: argparse.Namespace) -> None:
    from veilmine.io.table_writer import check_table_target

    check_files(options, inputs := _inputs(options))
    if options.left_out:
        check_table_target(options.left_out, [*inputs, *files_named(options).values()])
    if not files_named(options):
        note(
            "Nothing will be saved without -o, --itemsets or --report, and another run needs "
            "every member again."
        )

    def save_all(result: "veilmine.GroupResult") -> None:
        save(result, options, on_progress)
        if options.left_out:
            result.save_left_out(options.left_out)

    try:
        with showing_progress() as on_progress:
            result = veilmine.mine(
                shared.sales_file(options),
                group=options.group,
                provider=options.provider,
                names=options.names,
                code_column=options.code_column,
                wait=not options.detach,
                on_waiting=together.tell_who_is_missing,
                on_group_result=save_all,
                progress=on_progress,
                **_mining_options(options),
            )
    except veilmine.WaitingError as error:
        note(str(error))
        return
    except KeyboardInterrupt:
        note("Your part so far is saved. Run the same command again to go on.")
        raise
    assert isinstance(result, veilmine.GroupResult)
    present(result, options, tell_disclosure=True)
    if options.left_out:
        note(f"Wrote {options.left_out}.")
    if options.top != 0:
        together.show_missed(result)


def _detach(options: argparse.Namespace) -> None:
    if not options.provider:
        raise veilmine.InputError(
            "--detach needs --provider: the embedded provider stops with this command."
        )
    check_files(options, _inputs(options))
    try:
        with showing_progress() as on_progress:
            job = veilmine.submit(
                shared.sales_file(options),
                provider=options.provider,
                outputs=files_named(options),
                progress=on_progress,
                **_mining_options(options),
            )
    except veilmine.InputError as error:
        # What is another function in Python is a flag here.
        reworded = str(error).replace("Call `mine` instead", "Leave out --detach")
        raise veilmine.InputError(reworded) from None
    print(job.short_id)
    note(f"The provider has the job. For its result, run: veilmine jobs fetch {job.short_id}")


def _mining_options(options: argparse.Namespace) -> dict[str, Any]:
    names = ("min_support", "min_count", "max_length", "closed", "maximal", "top_k", "categories")
    ways = ("privacy", "algorithm", "engine", "verify", "sort")
    confidence = None if options.no_rules else options.min_confidence
    given = {name: getattr(options, name) for name in names + ways}
    return given | {"min_confidence": confidence, "filter": rule_filters.rule_filter(options)}


def _inputs(options: argparse.Namespace) -> list[Path]:
    named = *options.files, options.categories, options.provider, options.group, options.names
    return [path for path in named if path]


def _show(result: "veilmine.MiningResult", options: argparse.Namespace) -> None:
    print(result.summary())
    if advice := result.advice():
        note(advice)
    elif options.top != 0:
        print()
        (_show_itemsets if result.min_confidence is None else _show_rules)(result, options)


def _show_rules(result: "veilmine.MiningResult", options: argparse.Namespace) -> None:
    from veilmine.cli import display

    findings = result.findings(options.top or _RULES_SHOWN)
    display.print_findings(findings)
    if len(findings) < len(result.rules):
        is_saved = options.output or options.report
        more = "" if is_saved else " See them all with --report FILE.html or -o FILE.csv."
        first = "the strongest" if result.sort == "evidence" else f"by {result.sort} the first"
        note(f"Showing {first} {len(findings):,} of {len(result.rules):,}.{more}")


def _show_itemsets(result: "veilmine.MiningResult", options: argparse.Namespace) -> None:
    from veilmine.cli import display

    shown = result.itemsets.commonest(options.top or _ITEMSETS_SHOWN)
    display.print_itemsets(shown)
    if len(shown) < len(result.itemsets):
        more = "" if options.itemsets else " Save them all with --itemsets FILE.csv."
        note(f"Showing the first {len(shown):,} of {len(result.itemsets):,}.{more}")
