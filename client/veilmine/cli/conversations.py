"""`veilmine conversations`, with its commands `mine`, `anonymity`, `select` and `match`."""

import argparse
import itertools
from contextlib import ExitStack
from pathlib import Path

import veilmine
from veilmine.cli import provider as outsourced
from veilmine.cli.messages import note
from veilmine.cli.options import whole_number
from veilmine.cli.progress import showing_progress
from veilmine.phrasing import counted, percent
from veilmine_common.command_line import inert

SUMMARY = "mine service logs, and measure what one call reveals about another"
_SUMMARIES = {
    "mine": "find which service leads to which, in access logs, tables of calls or traces",
    "anonymity": "measure every pair of services, and name the calls that give others away",
    "select": "of services that do the same job, pick the one that hides its caller best",
    "match": "match privacy requirements against policies, for one service or a composition",
}

# The options of `mine` that `mine_conversations` takes under the same names.
_PASSED_ON = (
    *("min_support", "min_count", "min_confidence", "window", "keep_noise"),
    *("privacy", "algorithm", "engine", "verify", "budget"),
)

# The options that make sense only with logs.
_READING = (
    *("service", "depth", "ignore", "keep_name", "keep_assets"),
    *("addresses", "timezone", "column"),
)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(show_help=parser.print_help)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, add_own_options, run_command in (
        ("mine", _add_mine, _run_mine),
        ("anonymity", _add_anonymity, _run_anonymity),
        ("select", _add_select, _run_select),
        ("match", _add_match, _run_match),
    ):
        command = commands.add_parser(name, help=_SUMMARIES[name], description=_SUMMARIES[name])
        command.set_defaults(run=run_command)
        add_own_options(command)


def run(options: argparse.Namespace) -> None:
    options.show_help()


def _add_mine(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", nargs="+", type=Path, metavar="LOG", help="a file or a folder")
    add = parser.add_argument_group("thresholds for an edge (inclusive)").add_argument
    add("--min-support", metavar="SHARE", help="of all windows, as 1%% or 0.01")
    add("--min-count", type=whole_number, metavar="N", help="windows; default: 2, or 1 in traces")
    add("--min-confidence", default="0", metavar="SHARE", help="least probability; default: 0")
    add("--keep-noise", action="store_true", help="keep edges that chance would explain")
    _add_outputs(parser, "GRAPH").add_argument(
        "--anonymity", type=Path, metavar="TABLE", help="all pairs, with their observed shares"
    )
    _add_file_options(_add_reading(parser))
    outsourced.add_options(parser)
    parser.set_defaults(algorithm=None)


def _run_mine(options: argparse.Namespace) -> None:
    outputs = (options.output, options.anonymity, options.dot, options.report)
    with ExitStack() as stack:
        provider = options.provider or stack.enter_context(
            veilmine.EmbeddedProvider(options.engine)
        )
        # The libraries load while the provider starts.
        from veilmine.api.conversations import check_targets

        logs = _service_logs(options, options.sheet)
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
    _show_edges(graph, options)
    _note_written(*outputs)


def _show_edges(graph: "veilmine.ConversationGraph", options: argparse.Namespace) -> None:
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


def _add_anonymity(parser: argparse.ArgumentParser) -> None:
    _add_graph(parser)
    _add_evidence(parser)
    _add_outputs(parser, "TABLE")
    _add_reading(parser)


def _run_anonymity(options: argparse.Namespace) -> None:
    from veilmine.api.conversations import check_targets

    outputs = (options.output, options.dot, options.report)
    logs = _logs_of_graph(options)
    inputs = [options.graph, *(logs.inputs() if logs else ())]
    check_targets(inputs, [options.output], options.dot, options.report)
    with showing_progress() as progress:
        table = veilmine.measure_anonymity(
            _graph_of(options),
            logs=logs,
            window=options.window,
            certainty=options.certainty,
            progress=progress,
        )
        if any(outputs):
            table.save(options.output, dot=options.dot, report=options.report)
    for line in table.notes:
        note(line)
    _show_giveaways(table, options.top)
    if not logs and table.graph.counts is not None:
        note("This is from the graph alone. Add --logs to see what the windows show.")
    if table and not options.output:
        note("Save every pair with -o TABLE.csv.")
    _note_written(*outputs)


def _show_giveaways(table: "veilmine.AnonymityTable", top: int) -> None:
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


def _add_select(parser: argparse.ArgumentParser) -> None:
    _add_graph(parser)
    parser.add_argument("--source", required=True, metavar="S", help="the service that calls")
    parser.add_argument("--candidates", required=True, metavar="A,B,C", help="those it could call")
    add = parser.add_argument_group("requirements (inclusive)").add_argument
    add("--max-probability", default="1", metavar="SHARE", help="highest probabilistic k, as 0.18")
    add("--min-k", type=whole_number, metavar="K", help="fewest services that can reach it")
    add("--policies", type=Path, metavar="FILE", help="its policy must match what S requires")
    _add_evidence(parser)
    _add_table(parser, "TABLE")
    _add_reading(parser)


def _run_select(options: argparse.Namespace) -> None:
    from veilmine.cli.display import print_table

    with showing_progress() as progress:
        selection = veilmine.select_service(
            _graph_of(options),
            options.source,
            options.candidates,
            max_probability=options.max_probability,
            min_k=options.min_k,
            policies=options.policies,
            logs=_logs_of_graph(options),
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
            _print_match(each.privacy)
    for line in selection.notes:
        note(line)
    _note_written(options.output)


def _add_match(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("policies", type=Path, metavar="POLICIES", help="policies and requirements, in TOML")
    add("--client", metavar="C", help="whose requirements to match")
    add("--service", metavar="S", help="against whose policy")
    add("--composition", metavar="NAME", help="or every dependency of one in the file")
    add("--graph", type=Path, metavar="GRAPH", help="measures kanon; alone, its edges are matched")
    _add_file_options(parser)
    add("--threshold", metavar="SHARE", help="least matching degree, in place of the file's")
    _add_table(parser, "TABLE")


def _run_match(options: argparse.Namespace) -> None:
    pair = (options.client, options.service)
    if any(pair) and (options.composition or not all(pair)):
        raise veilmine.InputError("Give both --client and --service, or else --composition.")
    if not (any(pair) or options.composition is not None or options.graph):
        raise veilmine.InputError(
            "There is nothing to match. Give --client and --service, --composition, or --graph."
        )
    graph = _graph_of(options) if options.graph else None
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
        _print_match(match)
    _note_written(options.output)


def _print_match(match: "veilmine.PrivacyMatch") -> None:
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


def _add_graph(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "graph",
        type=Path,
        metavar="GRAPH",
        help="a table of source,destination,probability; or WSCL",
    )
    _add_file_options(parser)


def _add_file_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--sheet", metavar="NAME", help="of a workbook with several")
    parser.add_argument("--encoding", metavar="NAME", help="of a text, such as cp1251 or gbk")


def _graph_of(options: argparse.Namespace) -> "veilmine.ConversationGraph":
    return veilmine.read_graph(options.graph, sheet=options.sheet, encoding=options.encoding)


def _add_evidence(parser: argparse.ArgumentParser) -> None:
    """Add the options that decide whether a call gives another away."""
    parser.add_argument(
        "--logs", nargs="+", type=Path, metavar="LOG", help="the graph's logs, for observed shares"
    )
    parser.add_argument(
        "--certainty", default="90%", metavar="SHARE", help="that gives a call away; default: 90%%"
    )


def _add_outputs(parser: argparse.ArgumentParser, table: str) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("output")
    _add_table(group, table)
    group.add_argument("--report", type=Path, metavar="PAGE.html", help="a page with the graph")
    group.add_argument("--dot", type=Path, metavar="GRAPH.dot", help="the graph for Graphviz")
    group.add_argument(
        "--top", type=whole_number, default=20, metavar="N", help="rows to show; default: 20"
    )
    return group


def _add_table(parser: argparse._ActionsContainer, name: str) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar=name, help="as .csv, .jsonl, .xlsx or .parquet"
    )


def _add_reading(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("reading logs (ordinary ones need none of these)")
    add = group.add_argument
    add("--window", metavar="TIME", help="the silence that ends a client's window, as 30s or 5m")
    add("--service", choices=("path", "file", "host", "operation"), help="what names a service")
    add("--depth", type=whole_number, metavar="N", help="keep only N segments of a path")
    add(
        "--ignore",
        action="append",
        default=[],
        metavar="NAME",
        help="drop a service; * is any text",
    )
    add(
        "--keep-name",
        action="append",
        default=[],
        metavar="NAME",
        help="write a path, segment or caller that few clients share; * is any text",
    )
    add("--keep-assets", action="store_true", help="keep images, scripts and health checks")
    add("--addresses", type=Path, metavar="FILE", help="your own services, as address,service")
    add("--timezone", metavar="ZONE", help="of times that have none, as UTC or Europe/Paris")
    add(
        "--column",
        type=_role_and_title,
        action="append",
        default=[],
        metavar="ROLE=TITLE",
        help="in a table, as client=user_name; repeatable",
    )
    return group


def _service_logs(options: argparse.Namespace, sheet: str | None) -> "veilmine.ServiceLogs":
    return veilmine.ServiceLogs(
        options.logs,
        service=options.service,
        depth=options.depth,
        ignore=options.ignore,
        keep_assets=options.keep_assets,
        columns=dict(options.column),
        sheet=sheet,
        timezone=options.timezone,
        addresses=options.addresses,
        keep_names=options.keep_name,
        encoding=options.encoding,
    )


def _logs_of_graph(options: argparse.Namespace) -> "veilmine.ServiceLogs | None":
    """Give the logs that `--logs` names, if it names any."""
    if not options.logs and any(getattr(options, name) for name in _READING):
        raise veilmine.InputError("There are options for reading logs, but no logs. Give --logs.")
    return _service_logs(options, None) if options.logs else None


def _role_and_title(text: str) -> tuple[str, str]:
    role, _, title = text.partition("=")
    if not title.strip():
        raise argparse.ArgumentTypeError(f"{text!r} lacks a role; write it like client=user_name")
    return role.strip().lower(), title


def _note_written(*outputs: Path | None) -> None:
    for path in filter(None, outputs):
        note(f"Wrote {path}.")
