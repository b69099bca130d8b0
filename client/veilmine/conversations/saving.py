"""Writing any of a job's files together: all of them appear, or none. Each is private."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from veilmine.conversations.anonymity import measure_anonymity
from veilmine.conversations.anonymity_table import AnonymityTable
from veilmine.conversations.graph import ConversationGraph
from veilmine.conversations.graph_reader import dot_lines
from veilmine.conversations.limits import MAX_PAIRED_SERVICES
from veilmine.io.table_writer import Cells, check_table_target, write_draft
from veilmine.report import check_page_target
from veilmine.report.pages.conversations import graph_page
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike, check_output, staged


def check_targets(
    inputs: Iterable[Path],
    tables: Iterable[PathLike | None],
    dot: PathLike | None,
    report: PathLike | None,
) -> None:
    """Refuse a target before any long work."""
    taken = list(inputs)
    checks = [(path, check_table_target) for path in tables]
    for path, check in (*checks, (dot, check_output), (report, check_page_target)):
        if path:
            check(Path(path), taken)
            taken.append(Path(path))


def save_table(path: PathLike, columns: Mapping[str, Cells], inputs: Iterable[Path]) -> None:
    form = check_table_target(path, inputs)
    with staged(Path(path), private=True) as draft:
        write_draft(draft, form, columns)


def save(
    graph: ConversationGraph,
    table: AnonymityTable | None = None,
    *,
    edges: PathLike | None = None,
    pairs: PathLike | None = None,
    dot: PathLike | None = None,
    report: PathLike | None = None,
) -> None:
    if not (edges or pairs or dot or report):
        raise InputError("There is nowhere to save to. Give a path, dot=PATH or report=PATH.")
    check_targets(graph.inputs, (edges, pairs), dot, report)
    can_measure = len(graph.services) <= MAX_PAIRED_SERVICES
    if table is None and (pairs or ((dot or report) and can_measure)):
        table = measure_anonymity(graph)
    with ExitStack() as stack:

        def draft(path: PathLike) -> Path:
            return stack.enter_context(staged(Path(path), private=True))

        for path, rows in ((edges, graph), (pairs, table)):
            if path and rows is not None:
                write_draft(draft(path), Path(path).suffix.lower(), rows.columns())
        if dot:
            lines = dot_lines(graph, table.telling_services() if table else ())
            draft(dot).write_text("\n".join(lines) + "\n", "utf-8")
        if report:
            graph_page(graph, table).write(draft(report))
