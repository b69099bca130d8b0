"""`veilmine mine`."""

import argparse
from contextlib import ExitStack
from pathlib import Path

import veilmine
from veilmine.cli import options as shared
from veilmine.cli.progress import showing_progress
from veilmine.phrasing import counted, data_size, percent
from veilmine_common.command_line import note

SUMMARY = "find the itemsets and rules in a sales file"


def add_options(parser: argparse.ArgumentParser) -> None:
    group = shared.add_thresholds(parser, "thresholds (inclusive; by default 1% of the baskets)")
    rules = group.add_mutually_exclusive_group()
    rules.add_argument("--min-confidence", default="50%", metavar="SHARE", help="default: 50%%")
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

    group = parser.add_argument_group("output")
    group.add_argument("-o", "--output", type=Path, metavar="RULES", help="as .csv or .jsonl")
    group.add_argument("--itemsets", type=Path, metavar="ITEMSETS", help="as .csv or .jsonl")
    group.add_argument(
        "--top", type=shared.whole_number, default=20, metavar="N", help="rows to show; default: 20"
    )

    group = parser.add_argument_group("provider (by default a second process on this machine)")
    group.add_argument("--provider", type=Path, metavar="INVITE", help="a remote one's invite")
    group.add_argument(
        "--privacy",
        choices=("blind", "symbols"),
        help="what the provider sees: padded sizes (the default if remote), or baskets of symbols",
    )
    group.add_argument(
        "--budget", default="2GB", metavar="SIZE", help="most traffic for `blind`; default: 2GB"
    )
    group.add_argument(
        "--verify", default="auto", choices=("auto", "full"), help="`full` recounts every itemset"
    )
    group.add_argument("--engine", default="native", help="native (the default), mlxtend or spark")
    group.add_argument(
        "--algorithm", default="auto", choices=("auto", "apriori", "fpgrowth", "eclat")
    )
    shared.add_sales_file(parser, with_categories=True)


def run(options: argparse.Namespace) -> None:
    if options.no_rules and options.output:
        raise veilmine.InputError("With --no-rules there is nothing for -o. Use --itemsets.")
    if (options.closed or options.maximal or options.top_k is not None) and not options.output:
        options.no_rules = True
    outputs = [path for path in (options.output, options.itemsets) if path]
    with ExitStack() as stack:
        provider = options.provider or stack.enter_context(
            veilmine.EmbeddedProvider(options.engine)
        )
        # The libraries load while the provider starts.
        from veilmine.cli import display  # noqa: F401
        from veilmine.rules.files import check_targets

        check_targets(outputs, [path for path in (*options.files, options.provider) if path])
        on_progress = stack.enter_context(showing_progress())
        result = veilmine.mine(
            shared.sales_file(options),
            min_support=options.min_support,
            min_count=options.min_count,
            min_confidence=None if options.no_rules else options.min_confidence,
            max_length=options.max_length,
            closed=options.closed,
            maximal=options.maximal,
            top_k=options.top_k,
            provider=provider,
            privacy=options.privacy,
            algorithm=options.algorithm,
            engine=options.engine,
            verify=options.verify,
            budget=options.budget,
            progress=on_progress,
            on_round=_announce,
        )
        if outputs:
            result.save(options.output, options.itemsets, progress=on_progress)
    for line in result.notes:
        note(line)
    sent = result.disclosure
    if sent.bytes_sent and (options.provider or sent.rounds or options.verify == "full"):
        seen = "ciphertexts and padded sizes" if sent.rounds else "baskets of symbols"
        traffic = data_size(sent.bytes_sent + sent.bytes_received)
        note(f"The provider saw {seen}; the traffic was {traffic}.")
        note(result.checked)
    _show(result, options)
    for path in outputs:
        note(f"Wrote {path}.")


def _announce(level: "veilmine.BlindRound") -> None:
    note(
        f"Counting sets of {level.length} items blind: {level.shape}, {data_size(level.traffic)}..."
    )


def _show(result: "veilmine.MiningResult", options: argparse.Namespace) -> None:
    from veilmine.cli import display

    kind = "closed " if options.closed else "maximal " if options.maximal else ""
    top, is_saved = options.top, options.itemsets if options.no_rules else options.output
    itemsets = counted(len(result.itemsets), f"{kind}itemset")
    found = f"{itemsets} in at least {counted(result.min_count, 'basket')}"
    if result.min_confidence is None:
        print(f"Found {found}.")
        total, flag = len(result.itemsets), "--itemsets"
    else:
        rules = counted(len(result.rules), "rule")
        print(
            f"Found {found}, and {rules} with at least {percent(result.min_confidence)} confidence."
        )
        total, flag = len(result.rules), "-o"
    if total and top:
        print()
        if result.min_confidence is None:
            display.print_itemsets(result.itemsets.commonest(top))
        else:
            display.print_rules(result.rules[:top])
    if total > top > 0:
        more = "" if is_saved else f" Save them all with {flag} FILE.csv."
        note(f"Showing the first {top:,} of {total:,}.{more}")
    if not total and not kind:
        note(
            "A rule needs a --max-length of 2 or more."
            if options.max_length == 1 and result.itemsets
            else _advice(result)
        )


def _advice(result: "veilmine.MiningResult") -> str:
    # Itemsets are ordered by length, so the last is the longest.
    if result.itemsets and len(result.itemsets[-1].items) > 1:
        return "Some items do sell together. Try a lower --min-confidence."
    if result.min_count == 1:
        return "No basket holds two items. Check how the file was read."
    return "No two items are together that often. Try a lower --min-support or --min-count."
