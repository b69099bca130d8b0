"""The data of the page on an anonymised table: figures and column names, and none of its cells."""

from veilmine.anonymity.limits import FULLY_CHARTED_ROWS
from veilmine.anonymity.release import TableRelease
from veilmine.anonymity.summary import Grid, release_grids
from veilmine.report.page import Page
from veilmine.report.pages import page_of
from veilmine.report.widgets import Chart, ChartAxis, DataTable, Series, TableField, Widget


@page_of.register
def release_page(release: TableRelease) -> Page:
    """The release's protection and loss, and what other values of k would have cost."""
    grids = list(release_grids(release))
    headlines = grids.pop(0).rows if release.guarantee else []
    widgets: dict[str, Widget] = {grid.heading: _table(grid) for grid in grids}
    if release.guarantee and release.trade_off:
        widgets |= _trade_off(release, release.guarantee.k)
    values = {
        "release": release,
        "headlines": headlines,
        # Each table's name, and the title of its first column, which tells what it is about.
        "tables": [(grid.heading, grid.text_titles[0]) for grid in grids],
    }
    return Page("pages/anonymity.html", values, widgets)


def _trade_off(release: TableRelease, k: int) -> dict[str, Widget]:
    sizes = [point.k for point in release.trade_off]
    losses = [point.loss for point in release.trade_off]
    risks = [point.average_risk for point in release.trade_off]
    is_rough = release.rows > FULLY_CHARTED_ROWS
    series = [
        Series(sizes, losses, "Quick estimate" if is_rough else "Other values of k", joined=True),
        Series([k], [release.loss], "This release"),
    ]
    risk = "linkage" if release.buckets else "re-identification"
    fields = [
        TableField("k", sizes),
        TableField("Information loss", [round(loss, 3) for loss in losses]),
        TableField(f"Average {risk} risk", risks, "percent"),
    ]
    return {
        "loss chart": Chart(
            ChartAxis("k", log=True), ChartAxis("Information loss", from_zero=True), series
        ),
        "loss table": DataTable(fields, "values of k"),
    }


def _table(grid: Grid) -> DataTable:
    columns = zip(
        (*grid.text_titles, *grid.number_titles), zip(*grid.rows, strict=True), strict=True
    )
    return DataTable([TableField(title, cells) for title, cells in columns])
