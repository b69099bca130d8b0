"""`veilmine conversations select`."""

import argparse
from pathlib import Path

import veilmine
from veilmine.cli.conversations import options as shared
from veilmine.cli.conversations.match import print_match
from veilmine.cli.messages import note
from veilmine.cli.options import whole_number
from veilmine.cli.progress import showing_progress
from veilmine_common.command_line import inert

SUMMARY = "of services that do the same job, pick the one that hides its caller best"


def add_options(parser: argparse.ArgumentParser) -> None:
    shared.add_graph(parser)
    parser.add_argument("--source", required=True, metavar="S", help="the service that calls")
    parser.add_argument("--candidates", required=True, metavar="A,B,C", help="those it could call")
    add = parser.add_argument_group("requirements (inclusive)").add_argument
    add("--max-probability", default="1", metavar="SHARE", help="highest probabilistic k, as 0.18")
    add("--min-k", type=whole_number, metavar="K", help="fewest services that can reach it")
    add("--policies", type=Path, metavar="FILE", help="its policy must match what S requires")
    shared.add_evidence(parser)
    shared.add_table(parser, "TABLE")
    shared.add_reading(parser)


def run(options: argparse.Namespace) -> None:
    from veilmine.cli.display import print_table

    with showing_progress() as progress:
        selection = veilmine.select_service(
            shared.graph_of(options),
            options.source,
            options.candidates,
            max_probability=options.max_probability,
            min_k=options.min_k,
            policies=options.policies,
            logs=shared.logs_of_graph(options),
            window=options.window,
            certainty=options.certainty,
            progress=progress,
        )
    if options.output:
        selection.save(options.output)
    if best := selection.chosen:
        share = f"its probabilistic k for {selection.source} is {best.probabilistic_k:.3g}"
        print(inert(f"Choose {best.service}: {share}."))
    else:
        print("No service meets the requirements.")
    print()
    print_table(
        ("Candidate", "Verdict"),
        ("k", "Path probability", "Probabilistic k"),
        (
            (
                each.service,
                "; ".join(each.faults) or ("chosen" if each is best else "would do"),
                f"{each.k:,}",
                f"{each.path_probability:.3g}",
                f"{each.probabilistic_k:.3g}",
            )
            for each in selection.candidates
        ),
    )
    for each in selection.candidates:
        if each.privacy is not None and each.privacy.failures:
            print()
            print_match(each.privacy)
    for line in selection.notes:
        note(line)
    if options.output:
        note(f"Wrote {options.output}.")
