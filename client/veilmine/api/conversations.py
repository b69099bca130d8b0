"""Mining, reading and measuring a graph of services, with results that can save themselves."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from veilmine.conversations.anonymity import (
    PairTable,
    check_size,
    measure_pairs,
    pairs_if_few,
    parse_certainty,
    with_logs,
)
from veilmine.conversations.dot import dot_lines
from veilmine.conversations.graph import ServiceGraph
from veilmine.conversations.graph_reader import GraphSource, load_graph
from veilmine.conversations.logs.reader import Logs, as_logs
from veilmine.conversations.logs.times import Duration, parse_duration
from veilmine.io.table_writer import check_table_target, write_draft
from veilmine.thresholds import Share, Support, parse_confidence
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike, check_output, staged_together
from veilmine_common.progress import OnProgress, ignore_progress

if TYPE_CHECKING:
    from veilmine.protocol.embedded import EmbeddedProvider
    from veilmine.rules.result import BlindRound


class ConversationGraph(ServiceGraph):
    """A conversation graph says which service leads to which. Iterating gives the edges."""

    def save(
        self,
        table: PathLike | None = None,
        *,
        anonymity: PathLike | None = None,
        dot: PathLike | None = None,
        report: PathLike | None = None,
    ) -> None:
        """Write the edges, the pairs, DOT, a page, or several. On an error none appears."""
        _save(self, None, edges=table, pairs=anonymity, dot=dot, report=report)


class AnonymityTable(PairTable):
    """An anonymity table says what each call reveals about earlier ones.

    Iterating gives the pairs, by source and then by destination.
    """

    graph: ConversationGraph

    def save(
        self,
        table: PathLike | None = None,
        *,
        dot: PathLike | None = None,
        report: PathLike | None = None,
    ) -> None:
        """Write the pairs, the graph as DOT, a page, or several. On an error none appears."""
        _save(self.graph, self, edges=None, pairs=table, dot=dot, report=report)


def mine_conversations(
    logs: Logs,
    *,
    min_support: Share | None = None,
    min_count: int | None = None,
    min_confidence: Share = 0,
    window: Duration | None = None,
    keep_noise: bool = False,
    provider: "PathLike | EmbeddedProvider | None" = None,
    privacy: str | None = None,
    algorithm: str | None = None,
    engine: str = "native",
    verify: str = "auto",
    budget: str | int = "2GB",
    encoding: str | None = None,
    progress: OnProgress = ignore_progress,
    on_round: "Callable[[BlindRound], None]" = lambda _: None,
) -> ConversationGraph:
    """Find which service leads to which, and how often.

    `logs` is a file, a folder, several of either, or a `ServiceLogs`. `window` is the silence
    that ends a client's window, such as "30s"; by default it is chosen from the logs. Without a
    threshold, an edge needs two windows, or one if a trace or a named caller shows it. The
    provider's arguments are those of `mine`. It finds the services that share windows, and
    never gets a client, a time or an order.
    """
    # Only mining needs gRPC and the ciphers.
    from veilmine.conversations.mining import GraphRequest, mine_graph

    source = as_logs(logs, encoding)
    request = GraphRequest(
        support=Support.parse(min_support, min_count),
        confidence=parse_confidence(min_confidence),
        timeout=None if window is None else parse_duration(window),
        keep_noise=keep_noise,
        provider=provider,
        privacy=privacy,
        algorithm=algorithm,
        engine=engine,
        verify=verify,
        budget=budget,
    )
    return ConversationGraph(**_fields_of(mine_graph(source, request, progress, on_round)))


def read_graph(
    source: GraphSource, *, sheet: str | None = None, encoding: str | None = None
) -> ConversationGraph:
    """Read a table of `source,destination,probability`, a WSCL file, or a list of such triples."""
    if isinstance(source, ConversationGraph):
        return source
    return ConversationGraph(**_fields_of(load_graph(source, sheet=sheet, encoding=encoding)))


def measure_anonymity(
    graph: GraphSource,
    *,
    logs: Logs | None = None,
    window: Duration | None = None,
    certainty: Share = "90%",
    encoding: str | None = None,
    progress: OnProgress = ignore_progress,
) -> AnonymityTable:
    """Give each pair's best path probability, k and probabilistic k.

    `graph` is whatever `read_graph` takes. Observed shares come from `logs`, cut by `window` as
    in `mine_conversations`, or from a graph that has just been mined. A call gives another away
    if it implies it with at least this `certainty`.
    """
    graph, least = read_graph(graph, encoding=encoding), parse_certainty(certainty)
    # Reading the logs may take minutes, so a graph that is too large is refused first.
    check_size(graph)
    table = measure_pairs(with_logs(graph, logs, window, encoding, progress), least)
    return AnonymityTable(**_fields_of(table))


def check_targets(
    inputs: Iterable[Path],
    tables: Iterable[PathLike | None],
    dot: PathLike | None,
    report: PathLike | None,
) -> None:
    """Refuse an output that cannot be written, or that would overwrite an input or another one."""
    from veilmine.report import check_page_target

    taken = list(inputs)
    checks = [(path, check_table_target) for path in tables]
    for path, check in (*checks, (dot, check_output), (report, check_page_target)):
        if path:
            check(Path(path), taken)
            taken.append(Path(path))


def _save(
    graph: ServiceGraph,
    table: PairTable | None,
    *,
    edges: PathLike | None,
    pairs: PathLike | None,
    dot: PathLike | None,
    report: PathLike | None,
) -> None:
    """Write the files together: all of them appear, or none. Only their owner can read them."""
    if not (edges or pairs or dot or report):
        raise InputError("There is nowhere to save to. Give a path, dot=PATH or report=PATH.")
    check_targets(graph.inputs, (edges, pairs), dot, report)
    if table is None and (pairs or dot or report):
        table = measure_pairs(graph) if pairs else pairs_if_few(graph)
    with staged_together() as draft:
        for path, rows in ((edges, graph), (pairs, table)):
            if path and rows is not None:
                write_draft(draft(path), Path(path).suffix.lower(), rows.columns())
        if dot:
            lines = dot_lines(graph, table.telling_services() if table else ())
            draft(dot).write_text("\n".join(lines) + "\n", "utf-8", newline="")
        if report:
            from veilmine.report.pages.conversations import graph_page

            graph_page(graph, table).write(draft(report))


def _fields_of(result: ServiceGraph | PairTable) -> dict[str, Any]:
    return {field.name: getattr(result, field.name) for field in fields(result)}
