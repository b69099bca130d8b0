"""The graph in Graphviz's language."""

from collections.abc import Collection, Iterator

from veilmine.conversations.graph import ConversationGraph


def dot_lines(graph: ConversationGraph, marked: Collection[str]) -> Iterator[str]:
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
