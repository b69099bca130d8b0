"""`veilmine mine`."""

import argparse
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import veilmine
from veilmine.cli import mining_output, rule_filters
from veilmine.cli import options as shared
from veilmine.cli import provider as outsourced
from veilmine.cli.progress import showing_progress
from veilmine_common.command_line import note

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

    mining_output.add_options(parser)
    rule_filters.add_options(parser)

    outsourced.add_options(parser).add_argument(
        "--detach", action="store_true", help="send the job and leave; see `veilmine jobs`"
    )
    shared.add_sales_file(parser, with_categories=True)
    group = parser.add_argument_group("mining by category (or see --category-column)")
    group.add_argument(
        "--categories", type=Path, metavar="FILE", help="a table of items and their categories"
    )


def run(options: argparse.Namespace) -> None:
    if options.no_rules and options.output:
        raise veilmine.InputError("With --no-rules there is nothing for -o. Use --itemsets.")
    if (options.closed or options.maximal or options.top_k is not None) and not options.output:
        options.no_rules = True
    if options.detach:
        _detach(options)
    else:
        _mine(options)


def _mine(options: argparse.Namespace) -> None:
    with ExitStack() as stack:
        provider = options.provider or stack.enter_context(
            veilmine.EmbeddedProvider(options.engine)
        )
        # The libraries load while the provider starts.
        from veilmine.cli import display  # noqa: F401

        mining_output.check_files(options, _inputs(options))
        on_progress = stack.enter_context(showing_progress())
        result = veilmine.mine(
            shared.sales_file(options),
            provider=provider,
            budget=options.budget,
            progress=on_progress,
            on_round=outsourced.announce,
            **_question(options),
        )
        mining_output.save(result, options, on_progress)
    mining_output.present(result, options, bool(options.provider) or options.verify != "auto")


def _detach(options: argparse.Namespace) -> None:
    if not options.provider:
        raise veilmine.InputError(
            "--detach needs --provider: the embedded provider stops with this command."
        )
    mining_output.check_files(options, _inputs(options))
    with showing_progress() as on_progress:
        job = veilmine.submit(
            shared.sales_file(options),
            provider=options.provider,
            outputs=mining_output.files_named(options),
            progress=on_progress,
            **_question(options),
        )
    print(job.short_id)
    note(f"The provider has the job. For its result, run: veilmine jobs fetch {job.short_id}")


def _question(options: argparse.Namespace) -> dict[str, Any]:
    names = ("min_support", "min_count", "max_length", "closed", "maximal", "top_k", "categories")
    ways = ("privacy", "algorithm", "engine", "verify")
    confidence = None if options.no_rules else options.min_confidence
    given = {name: getattr(options, name) for name in names + ways}
    return given | {"min_confidence": confidence, "filter": rule_filters.rule_filter(options)}


def _inputs(options: argparse.Namespace) -> list[Path]:
    return [path for path in (*options.files, options.categories, options.provider) if path]
