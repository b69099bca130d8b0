"""The data of the page that compares slices of the sales."""

import numpy as np

from veilmine.io.column import Column
from veilmine.report.page import Page
from veilmine.report.pages import page_of
from veilmine.report.widgets import Chart, ChartAxis, DataTable, Joined, Series, TableField, Widget
from veilmine.rules.comparison import BaseComparison
from veilmine.rules.rule import ratio
from veilmine_common.ragged import Ints

MAX_PAGE_ROWS = 50_000
_CARDS = 6
_together = " + ".join


@page_of.register
def comparison_page(result: BaseComparison) -> Page:
    """The clearest differences in words, how many each slice has, and then all of them."""
    rows = result.ranked_rows()
    widgets: dict[str, Widget] = {"slices": _slice_table(result, rows)}
    if len(rows):
        widgets |= _difference_widgets(result, rows[:MAX_PAGE_ROWS])
    values = {
        "result": result,
        "sources": [path.name for path in result.inputs],
        "differences": result.differences(_CARDS),
        "found": len(rows),
        "tests": int(np.count_nonzero(~np.isnan(result.log_p_values))),
        "most_rows": MAX_PAGE_ROWS,
    }
    return Page("pages/comparison.html", values, widgets)


def _slice_table(result: BaseComparison, rows: Ints) -> DataTable:
    width = len(result.slices)
    higher, lower = (
        np.bincount(rows[result.directions[rows] == sign] % width, minlength=width)
        for sign in (1, -1)
    )
    fields = [
        TableField(result.by, list(result.slices)),
        TableField("Baskets", np.array(list(result.slices.values()))),
        TableField("Higher", higher, hint="Rules that hold more often here than elsewhere"),
        TableField("Lower", lower, hint="Rules that hold less often here than elsewhere"),
    ]
    return DataTable(fields, "slices")


def _difference_widgets(result: BaseComparison, rows: Ints) -> dict[str, Widget]:
    """The table "differences" and the chart "scatter", which share their columns."""
    numbers, places = np.divmod(rows, len(result.slices))
    rules, here = result.rules.at(numbers), result.counts.at(rows)
    left, right = (side.texts(_together) for side in rules.sides().values())
    slices = Column(places, list(result.slices))
    both, on_left, _ = rules.counts()
    there, elsewhere = ratio(here.both, here.left), ratio(both - here.both, on_left - here.left)
    causes = Column(result.causes[rows], ["", "the pairing", "its own sales"])
    fields = [
        TableField(result.by, slices),
        TableField("Baskets with", left),
        TableField("also have", right),
        TableField(
            "Baskets", here.left, hint="How many of the slice's baskets have the first side"
        ),
        TableField("There", there, "percent", "Of those, the share with both sides"),
        TableField("Elsewhere", elsewhere, "percent", "The same share in all the other baskets"),
        TableField(
            "Cause",
            causes,
            hint="The pairing itself, or perhaps only how well the second side sells there",
        ),
    ]
    chart = Chart(
        ChartAxis("Confidence elsewhere", "percent"),
        ChartAxis("Confidence in the slice", "percent", from_zero=True),
        [Series(elsewhere, there, labels=Joined([left, " \u2192 ", right, " (", slices, ")"]))],
        table="differences",
    )
    names = Joined([left, " \u2192 ", right])
    return {"differences": DataTable(fields, "differences", names=names), "scatter": chart}
