"""`veilmine conversations anonymity`."""

import argparse

import veilmine
from veilmine.cli.conversations import options as shared
from veilmine.cli.messages import note
from veilmine.cli.progress import showing_progress
from veilmine.phrasing import counted

SUMMARY = "measure every pair of services, and name the calls that give others away"


def add_options(parser: argparse.ArgumentParser) -> None:
    shared.add_graph(parser)
    shared.add_evidence(parser)
    shared.add_outputs(parser, "TABLE")
    shared.add_reading(parser)


def run(options: argparse.Namespace) -> None:
    from veilmine.conversations.saving import check_targets

    outputs = (options.output, options.dot, options.report)
    logs = shared.logs_of_graph(options)
    inputs = [options.graph, *(logs.inputs() if logs else ())]
    check_targets(inputs, [options.output], options.dot, options.report)
    with showing_progress() as progress:
        table = veilmine.measure_anonymity(
            shared.graph_of(options),
            logs=logs,
            window=options.window,
            certainty=options.certainty,
            progress=progress,
        )
        if any(outputs):
            table.save(options.output, dot=options.dot, report=options.report)
    for line in table.notes:
        note(line)
    _show(table, options.top)
    if not logs and table.graph.counts is not None:
        note("This is from the graph alone. Add --logs to see what the windows show.")
    if table and not options.output:
        note("Save every pair with -o TABLE.csv.")
    for path in filter(None, outputs):
        note(f"Wrote {path}.")


def _show(table: "veilmine.AnonymityTable", top: int) -> None:
    from veilmine.cli.display import print_table

    total, services = int(table.is_giveaway.sum()), counted(len(table.graph.services), "service")
    found = (
        f"In {total:,}, a call gives the other away." if total else "No call gives another away."
    )
    print(f"Measured {counted(len(table), 'pair')} among {services}. {found}")
    if total and top:
        print()
        print_table(
            ("A call to", "gives away", "Evidence"),
            ("k", "Probabilistic k"),
            (
                (p.destination, p.source, p.evidence, f"{p.k:,}", f"{p.probabilistic_k:.3f}")
                for p in table.giveaways(top)
            ),
        )
    if total > top > 0:
        note(f"Showing the first {top:,} of {total:,}.")
