"""The report on a release. It holds figures and titles, and no cell of the table."""

from veilmine.anonymity.limits import FULLY_CHARTED_ROWS
from veilmine.anonymity.release import TableRelease
from veilmine.anonymity.summary import Grid, release_grids
from veilmine.phrasing import counted
from veilmine.report import Bullets, Chart, DataTable, Field, Figures, Page, Section, Series, Text
from veilmine.report.page import Block

_EXPLANATIONS = {
    "Sensitive": "l counts the values in a class, and entropy l discounts the rare ones: higher is "
    "safer. c says how far the commonest outnumbers the rest, and t how far a class differs from "
    "the whole table: lower is safer. A row is nearly revealed if one value, or a narrow range of "
    "numbers, fills most of its class.",
    "Combinations of": "A fake is a combination of values that a bucket allows, and nobody has.",
    "Masked": "Recoverable values are those that somebody who knows the column's range gets "
    "exactly right. At best, they also know how common each value is. Guessing is naming the "
    "commonest value every time.",
}


def release_page(release: TableRelease, source_name: str) -> Page:
    grids, subtitle = list(release_grids(release)), counted(release.rows, "row")
    subtitle += f" from {source_name}"
    blocks: list[Block] = []
    if release.cautions:
        blocks.append(Section("Take care", [Bullets(release.cautions)]))
    if release.guarantee:
        subtitle += f", at {release.guarantee}"
        headlines = Figures([(caption, value) for caption, value in grids.pop(0).rows])
        blocks = [headlines, *blocks, *_trade_off(release, release.guarantee.k)]
    blocks += map(_section, grids)
    return Page("Anonymised table", subtitle, blocks)


def _trade_off(release: TableRelease, k: int) -> list[Section]:
    sizes = [point.k for point in release.trade_off]
    losses = [point.loss for point in release.trade_off]
    risks = [point.average_risk for point in release.trade_off]
    is_rough = release.rows > FULLY_CHARTED_ROWS
    series = [
        Series(sizes, losses, "Quick estimate" if is_rough else "Other values of k", joined=True),
        Series([k], [release.loss], "This release"),
    ]
    explanation = Text(
        "A larger k hides each person among more others, and blurs their cells more. The loss is "
        "0 when every cell is exact, and 1 when none says anything. Each point meets the rest "
        "of the request too."
    )
    chart = Chart("k", "Information loss", series, log_x=True, y_from_zero=True)
    fields = [
        Field("k", sizes),
        Field("Information loss", [round(loss, 3) for loss in losses]),
        Field(
            f"Average {'linkage' if release.buckets else 're-identification'} risk",
            risks,
            "percent",
        ),
    ]
    return [Section("What k costs", [explanation, chart, DataTable(fields, "values of k")])]


def _section(grid: Grid) -> Section:
    columns = zip((*grid.words, *grid.numbers), zip(*grid.rows, strict=True), strict=True)
    table = DataTable([Field(title, list(cells)) for title, cells in columns])
    explanation = _EXPLANATIONS.get(grid.words[0])
    return Section(grid.heading, [Text(explanation), table] if explanation else [table])
