"""The data of the page on a graph of services."""

import numpy as np

from veilmine.conversations import limits
from veilmine.conversations.anonymity import PairTable, pairs_if_few
from veilmine.conversations.graph import ServiceGraph
from veilmine.io.column import Column
from veilmine.phrasing import counted, rough_percent
from veilmine.report.graph import Arrow, lay_out
from veilmine.report.page import Page
from veilmine.report.pages import page_of
from veilmine.report.widgets import DataTable, Joined, TableField

_CARDS = 6


def graph_page(graph: ServiceGraph, table: PairTable | None) -> Page:
    """The graph, and the calls that give others away. `table` is None if it is too large."""
    widgets = {"edges": _edge_table(graph)}
    if table:
        widgets["pairs"] = _pair_table(table)
    values = {
        "graph": graph,
        "table": table,
        "files": [path.name for path in graph.inputs],
        "window_count": len(graph.windows) if graph.windows else 0,
        "layout": lay_out(_arrows(graph)),
        "marked": table.telling_services() if table else set(),
        "giveaways": table.giveaways(_CARDS) if table else [],
        "giveaway_count": int(table.is_giveaway.sum()) if table else 0,
        "notes": graph.notes if table is None else table.notes,
        "most_rows": limits.MAX_REPORTED_ROWS,
        "most_services": limits.MAX_PAIRED_SERVICES,
    }
    return Page("pages/conversations.html", values, widgets)


@page_of.register
def _of_graph(graph: ServiceGraph) -> Page:
    return graph_page(graph, pairs_if_few(graph))


@page_of.register
def _of_pairs(table: PairTable) -> Page:
    return graph_page(table.graph, table)


def _arrows(graph: ServiceGraph) -> list[Arrow]:
    """The busiest edges or, where the graph has no counts, the likeliest."""
    rank = graph.probabilities if graph.counts is None else graph.counts
    return [
        Arrow(
            edge.source,
            edge.destination,
            edge.probability,
            f"{edge.probability:.0%}" if edge.probability >= 0.01 else "<1%",
            f"{rough_percent(edge.probability)} go straight on"
            + (f", in {counted(edge.count, 'window')}." if edge.count else "."),
        )
        for edge in map(graph.edge, np.argsort(-rank, kind="stable")[: limits.MAX_DRAWN_EDGES])
    ]


def _pair_table(table: PairTable) -> DataTable:
    shares = table.probabilistic_ks if table.observed_shares is None else table.observed_shares
    others = np.argsort(-shares, kind="stable")
    order = np.append(table.ranked_giveaways(), others[~table.is_giveaway[others]])
    rows, names = order[: limits.MAX_REPORTED_ROWS], list(table.graph.services)
    earlier, seen = Column(table.sources[rows], names), Column(table.destinations[rows], names)
    fields = [
        TableField("Call seen", seen),
        TableField("Earlier call", earlier),
        TableField("Given away", Column(table.is_giveaway[rows].astype(np.intc), ["", "yes"])),
        TableField(
            "k", table.ks[table.destinations[rows]], hint="Services that reach the call seen"
        ),
        TableField(
            "Path", table.path_probabilities[rows], "percent", "The best path's probability"
        ),
        TableField(
            "Probabilistic k", table.probabilistic_ks[rows], "percent", "Its share of all paths"
        ),
    ]
    if table.observed_shares is not None:
        hint = "Of the windows with the call seen, those in which the other came before the first"
        fields.append(TableField("Observed", table.observed_shares[rows], "percent", hint))
    return DataTable(fields, "pairs", names=Joined([earlier, " \u2192 ", seen]))


def _edge_table(graph: ServiceGraph) -> DataTable:
    rows, names = slice(limits.MAX_REPORTED_ROWS), list(graph.services)
    sources, targets = Column(graph.sources[rows], names), Column(graph.destinations[rows], names)
    fields = [
        TableField("From", sources),
        TableField("To", targets),
        TableField("Probability", graph.probabilities[rows], "percent"),
    ]
    if graph.counts is not None:
        fields.append(TableField("Windows", graph.counts[rows]))
    return DataTable(fields, "edges", names=Joined([sources, " \u2192 ", targets]))
