"""The page of `--report`."""

import numpy as np

from veilmine import report
from veilmine.conversations import limits
from veilmine.conversations.anonymity_table import AnonymityTable, Pair
from veilmine.conversations.graph import ConversationGraph
from veilmine.io.column import Column
from veilmine.phrasing import counted
from veilmine.report import DataTable, Field, Section, Text
from veilmine.report.page import Block

_CARDS = 6


def graph_page(graph: ConversationGraph, table: AnonymityTable | None) -> report.Page:
    """`table` is None for a graph that is too large to measure."""
    figures = [("services", len(graph.services)), ("edges", len(graph))]
    figures += [("windows", len(graph.windows))] if graph.windows else []
    marked = table.telling_services() if table else set()
    figures += [("give another away", len(marked))] if table is not None else []
    blocks: list[Block] = [
        report.Figures([(caption, f"{number:,}") for caption, number in figures]),
        Section("What leads to what", _drawing(graph, marked)),
        Section("Calls that give others away", _giveaways(table)),
    ]
    blocks += [Section("All pairs", _pairs(table))] if table else []
    blocks += [Section("All edges", _edges(graph))] if graph else []
    if notes := (graph.notes if table is None else table.notes):
        blocks.append(Section("How the input was read", [report.Bullets(notes)]))
    question = "If someone sees a call to one service, what else do they learn?"
    return report.Page("Service conversations", question, blocks)


def _drawing(graph: ConversationGraph, marked: set[str]) -> list[Block]:
    if not graph:
        return [Text("No service leads to another.")]
    is_mined = graph.counts is not None
    rank = graph.probabilities if graph.counts is None else graph.counts
    drawn = [graph.edge(at) for at in np.argsort(-rank, kind="stable")[: limits.MAX_DRAWN_EDGES]]
    text = "An arrow gives the chance that a conversation goes straight on from one to the other."
    text += " A red service gives another away." * bool(marked)
    if len(drawn) < len(graph):
        kind = "busiest" if is_mined else "likeliest"
        text += f" These are the {len(drawn)} {kind} of {len(graph):,} edges."
    arrows = [
        report.Edge(
            edge.source,
            edge.destination,
            edge.probability,
            f"{edge.probability:.0%}" if edge.probability >= 0.01 else "<1%",
            f"{edge}, in {counted(edge.count, 'window')}" if edge.count else "",
        )
        for edge in drawn
    ]
    return [Text(text), report.Graph(arrows, marked)]


def _giveaways(table: AnonymityTable | None) -> list[Block]:
    if table is None:
        return [Text(f"This is measured for at most {limits.MAX_PAIRED_SERVICES:,} services.")]
    if not (total := int(table.is_giveaway.sum())):
        return [Text("No call gives another away.")]
    text = "Whoever sees the one call can conclude that the other came before it."
    text += f" These are the {_CARDS} most telling of {total:,}." * (total > _CARDS)
    return [Text(text), report.Cards(list(map(_card, table.giveaways(_CARDS))))]


def _card(pair: Pair) -> report.Card:
    bars = [("Probabilistic k", pair.probabilistic_k), ("Path probability", pair.path_probability)]
    evidence = pair.evidence
    if pair.windows and pair.observed_share is not None and pair.usual_share is not None:
        evidence = f"seen in {counted(pair.windows, 'window')}"
        bars = [("Before this call", pair.observed_share), ("In any window", pair.usual_share)]
    return report.Card(
        pair.destination, f"gives away {pair.source}", bars, f"k = {pair.k:,}; {evidence}"
    )


def _pairs(table: AnonymityTable) -> list[Block]:
    shares = table.probabilistic_ks if table.observed_shares is None else table.observed_shares
    others = np.argsort(-shares, kind="stable")
    order = np.append(table.ranked_giveaways(), others[~table.is_giveaway[others]])
    rows, names = order[: limits.MAX_REPORTED_ROWS], list(table.graph.services)
    fields = [
        Field("Call seen", Column(table.destinations[rows], names)),
        Field("Earlier call", Column(table.sources[rows], names)),
        Field("Given away", Column(table.is_giveaway[rows].astype(np.intc), ["", "yes"])),
        Field("k", table.ks[table.destinations[rows]], hint="Services that reach the call seen"),
        Field("Path", table.path_probabilities[rows], "percent", "The best path's probability"),
        Field("Probabilistic k", table.probabilistic_ks[rows], "percent", "Its share of all paths"),
    ]
    if table.observed_shares is not None:
        hint = "Of the windows with the call seen, those in which the other came before the first"
        fields.append(Field("Observed", table.observed_shares[rows], "percent", hint))
    return [*_cut(len(table), "most telling"), DataTable(fields, "pairs")]


def _edges(graph: ConversationGraph) -> list[Block]:
    rows, names = slice(limits.MAX_REPORTED_ROWS), list(graph.services)
    fields = [
        Field("From", Column(graph.sources[rows], names)),
        Field("To", Column(graph.destinations[rows], names)),
        Field("Probability", graph.probabilities[rows], "percent"),
    ]
    fields += [] if graph.counts is None else [Field("Windows", graph.counts[rows])]
    return [*_cut(len(graph), "first"), DataTable(fields, "edges")]


def _cut(total: int, kind: str) -> list[Block]:
    shown = limits.MAX_REPORTED_ROWS
    return [Text(f"These are the {kind} {shown:,} of {total:,}.")] if total > shown else []
