"""Options that several `conversations` commands share."""

import argparse
from pathlib import Path

import veilmine
from veilmine.cli.options import whole_number

_READING = (
    *("service", "depth", "ignore", "keep_name", "keep_assets"),
    *("addresses", "timezone", "column"),
)


def add_graph(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "graph",
        type=Path,
        metavar="GRAPH",
        help="a table of source,destination,probability; or WSCL",
    )
    add_file_options(parser)


def add_file_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--sheet", metavar="NAME", help="of a workbook with several")
    parser.add_argument("--encoding", metavar="NAME", help="of a text, such as cp1251 or gbk")


def graph_of(options: argparse.Namespace) -> "veilmine.ConversationGraph":
    return veilmine.read_graph(options.graph, sheet=options.sheet, encoding=options.encoding)


def add_evidence(parser: argparse.ArgumentParser) -> None:
    """What decides whether a call gives another away."""
    parser.add_argument(
        "--logs", nargs="+", type=Path, metavar="LOG", help="the graph's logs, for observed shares"
    )
    parser.add_argument(
        "--certainty", default="90%", metavar="SHARE", help="that gives a call away; default: 90%%"
    )


def add_outputs(parser: argparse.ArgumentParser, table: str) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("output")
    add_table(group, table)
    group.add_argument("--report", type=Path, metavar="PAGE.html", help="a page with the graph")
    group.add_argument("--dot", type=Path, metavar="GRAPH.dot", help="the graph for Graphviz")
    group.add_argument(
        "--top", type=whole_number, default=20, metavar="N", help="rows to show; default: 20"
    )
    return group


def add_table(parser: argparse._ActionsContainer, name: str) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar=name, help="as .csv, .jsonl, .xlsx or .parquet"
    )


def add_reading(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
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


def service_logs(options: argparse.Namespace, sheet: str | None) -> "veilmine.ServiceLogs":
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


def logs_of_graph(options: argparse.Namespace) -> "veilmine.ServiceLogs | None":
    if not options.logs and any(getattr(options, name) for name in _READING):
        raise veilmine.InputError("There are options for reading logs, but no logs. Give --logs.")
    return service_logs(options, None) if options.logs else None


def _role_and_title(text: str) -> tuple[str, str]:
    role, _, title = text.partition("=")
    if not title.strip():
        raise argparse.ArgumentTypeError(f"{text!r} lacks a role; write it like client=user_name")
    return role.strip().lower(), title
