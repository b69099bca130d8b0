"""`veilmine conversations mine`."""

import argparse
import itertools
from contextlib import ExitStack
from pathlib import Path

import veilmine
from veilmine.cli import provider as outsourced
from veilmine.cli.conversations import options as shared
from veilmine.cli.messages import note
from veilmine.cli.options import whole_number
from veilmine.cli.progress import showing_progress
from veilmine.phrasing import counted

SUMMARY = "find which service leads to which, in access logs, tables of calls or traces"

_PASSED_ON = (
    *("min_support", "min_count", "min_confidence", "window", "keep_noise"),
    *("privacy", "algorithm", "engine", "verify", "budget"),
)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", nargs="+", type=Path, metavar="LOG", help="a file or a folder")
    add = parser.add_argument_group("thresholds for an edge (inclusive)").add_argument
    add("--min-support", metavar="SHARE", help="of all windows, as 1%% or 0.01")
    add("--min-count", type=whole_number, metavar="N", help="windows; default: 2, or 1 in traces")
    add("--min-confidence", default="0", metavar="SHARE", help="least probability; default: 0")
    add("--keep-noise", action="store_true", help="keep edges that chance would explain")
    shared.add_outputs(parser, "GRAPH").add_argument(
        "--anonymity", type=Path, metavar="TABLE", help="all pairs, with their observed shares"
    )
    shared.add_file_options(shared.add_reading(parser))
    outsourced.add_options(parser)
    parser.set_defaults(algorithm=None)


def run(options: argparse.Namespace) -> None:
    outputs = (options.output, options.anonymity, options.dot, options.report)
    with ExitStack() as stack:
        provider = options.provider or stack.enter_context(
            veilmine.EmbeddedProvider(options.engine)
        )
        # The libraries load while the provider starts.
        from veilmine.conversations.saving import check_targets

        logs = shared.service_logs(options, options.sheet)
        inputs = [*logs.inputs(), *filter(None, [options.provider])]
        check_targets(inputs, outputs[:2], options.dot, options.report)
        graph = veilmine.mine_conversations(
            logs,
            provider=provider,
            progress=stack.enter_context(showing_progress()),
            on_round=outsourced.announce,
            **{name: getattr(options, name) for name in _PASSED_ON},
        )
    if any(outputs):
        graph.save(
            options.output, anonymity=options.anonymity, dot=options.dot, report=options.report
        )
    for line in graph.notes:
        note(line)
    if graph.disclosure:
        is_wanted = bool(options.provider) or options.verify != "auto"
        outsourced.say_what_it_saw(graph.disclosure, graph.checked, is_wanted)
    _show(graph, options)
    for path in filter(None, outputs):
        note(f"Wrote {path}.")


def _show(graph: "veilmine.ConversationGraph", options: argparse.Namespace) -> None:
    from veilmine.cli.display import print_table

    print(f"Found {counted(len(graph), 'edge')} between {counted(len(graph.services), 'service')}.")
    if not graph:
        note("Try --min-count 1 or a longer --window; or for traces, --service operation.")
    elif options.top:
        print()
        print_table(
            ("From", "To"),
            ("Windows", "Probability"),
            (
                (edge.source, edge.destination, f"{edge.count:,}", f"{edge.probability:.1%}")
                for edge in itertools.islice(graph, options.top)
            ),
        )
        if len(graph) > options.top:
            more = "" if options.output else " Save them all with -o GRAPH.csv."
            note(f"Showing the first {options.top:,} of {len(graph):,}.{more}")
