"""`veilmine conversations match`."""

import argparse
from pathlib import Path

import veilmine
from veilmine.cli.conversations import options as shared
from veilmine.cli.messages import note
from veilmine.phrasing import percent
from veilmine_common.command_line import inert

SUMMARY = "match privacy requirements against policies, for one service or a composition"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("policies", type=Path, metavar="POLICIES", help="policies and requirements, in TOML")
    add("--client", metavar="C", help="whose requirements to match")
    add("--service", metavar="S", help="against whose policy")
    add("--composition", metavar="NAME", help="or every dependency of one in the file")
    add("--graph", type=Path, metavar="GRAPH", help="measures kanon; alone, its edges are matched")
    shared.add_file_options(parser)
    add("--threshold", metavar="SHARE", help="least matching degree, in place of the file's")
    shared.add_table(parser, "TABLE")


def run(options: argparse.Namespace) -> None:
    pair = (options.client, options.service)
    if any(pair) and (options.composition or not all(pair)):
        raise veilmine.InputError("Give both --client and --service, or else --composition.")
    graph = shared.graph_of(options) if options.graph else None
    for line in () if graph is None else graph.notes:
        note(line)
    result = veilmine.match_composition(
        options.policies,
        [pair] if any(pair) else options.composition,
        graph=graph,
        threshold=options.threshold,
    )
    if options.output:
        result.save(options.output)
    if not any(pair):
        met = f"{sum(map(bool, result.matches)):,} of {len(result.matches):,} dependencies match"
        print(f"The composition is {'' if result else 'not '}compatible: {met}.\n")
    for match in result.matches:
        print_match(match)
    if options.output:
        note(f"Wrote {options.output}.")


def print_match(match: "veilmine.PrivacyMatch") -> None:
    degree = f"with a degree of {percent(match.degree)} where {percent(match.threshold)} is needed"
    if not match.has_requirements:
        verdict = "compatible, as nothing is required"
    elif match.is_compatible:
        verdict = f"compatible, {degree}"
    else:
        verdict = f"not compatible: {'; '.join(match.faults)}"
    print(inert(f"{match.client} -> {match.provider} is {verdict}."))
    for failure in match.failures:
        print(inert(f"  {failure}"))
