"""A graph of services in DOT, Graphviz's language."""

from collections.abc import Collection, Iterator

from veilmine.conversations.graph import ServiceGraph


def dot_lines(graph: ServiceGraph, marked: Collection[str]) -> Iterator[str]:
    """Yield the graph in Graphviz's language, with the `marked` services in red."""
    yield "digraph conversations {"
    yield "  rankdir=LR;"
    yield '  node [shape=box, style="rounded,filled", color="#0b7a75", fillcolor="#e6f3f1"];'
    yield '  edge [color="#7b9196"];'
    for name in graph.services:
        # Graphviz reads HTML entities in a label, which is otherwise the name.
        looks = [f"label={_quoted(name.replace('&', '&amp;'))}"] * bool(set(name) & set("&\\"))
        looks += ['color="#a8321f"', 'fillcolor="#fdece8"'] * (name in marked)
        yield f"  {_quoted(name)} [{', '.join(looks)}];" if looks else f"  {_quoted(name)};"
    for edge in graph:
        yield (
            f"  {_quoted(edge.source)} -> {_quoted(edge.destination)} "
            f'[label="{edge.probability:.3g}", penwidth={1 + 2.5 * edge.probability:.1f}];'
        )
    yield "}"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
