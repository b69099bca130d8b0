"""Self-contained HTML pages, for any command's `--report`.

    page = Page("Service calls", "From spans.csv", [
        Figures([("services", "12"), ("calls", "48,210")]),
        Section("Who calls whom", [Text("Each arrow is ..."), Graph([Edge("a", "b", 0.9, "90%")])]),
        Section("Loss", [Chart("k", "Loss", [Series([2, 5], [0.03, 0.06], joined=True)])]),
        Section("Calls", [DataTable([Field("From", ["a"]), Field("Chance", [0.9], "percent")])]),
    ])
    check_page_target(path, inputs)  # before the long work
    page.save(path, inputs=inputs)

Every string is shown as text, never as markup, so callers escape nothing. The page's policy lets
it make no network request and run no script but its own.
"""

from veilmine.report.graph import Edge, Graph
from veilmine.report.page import Joined, Page, check_page_target
from veilmine.report.widgets import (
    Bullets,
    Card,
    Cards,
    Chart,
    DataTable,
    Field,
    Figures,
    Picking,
    Section,
    Series,
    Text,
)

__all__ = [
    "Bullets",
    "Card",
    "Cards",
    "Chart",
    "DataTable",
    "Edge",
    "Field",
    "Figures",
    "Graph",
    "Joined",
    "Page",
    "Picking",
    "Section",
    "Series",
    "Text",
    "check_page_target",
]
