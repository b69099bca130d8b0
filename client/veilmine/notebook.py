"""Results as a notebook shows them: a few sentences over the top of a table, all as text."""

from collections.abc import Iterable, Sequence
from html import escape

ROWS_SHOWN = 10


def as_html(
    summary: str, header: Sequence[str], rows: Iterable[Sequence[str]], notes: Iterable[str] = ()
) -> str:
    """A fragment with no script or style sheet, for a result's `_repr_html_`."""

    def row(tag: str, cells: Sequence[str]) -> str:
        # In one cell with its neighbour, a right-to-left name would turn a rule round.
        inner = (f'<{tag} dir="auto">{escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{''.join(inner)}</tr>"

    body = "".join(row("td", cells) for cells in rows)
    table = f"<table><thead>{row('th', header)}</thead><tbody>{body}</tbody></table>" * bool(body)
    remarks = "".join(f"<p><small>{escape(note)}</small></p>" for note in notes)
    # Without these classes, MathJax takes the text between two dollar signs for a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(summary)}</p>{table}{remarks}</div>'
    )
