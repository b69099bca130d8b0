"""Writing tables and DOT. Each file is private, as the names of services may be confidential."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from veilmine.conversations.graph import ServiceGraph
from veilmine.io.table_writer import ColumnValues, check_table_target, write_draft
from veilmine_common.files import PathLike, staged


def save_table(path: PathLike, columns: Mapping[str, ColumnValues], inputs: Iterable[Path]) -> None:
    """Write a table that only its owner can read, and never over one of the inputs."""
    form = check_table_target(path, inputs)
    with staged(Path(path), private=True) as draft:
        write_draft(draft, form, columns)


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
