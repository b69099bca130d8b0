"""A chart of points, or of lines through them."""

from collections.abc import Sequence
from dataclasses import dataclass

from veilmine.report.data import Numbers, PageData, Texts
from veilmine.report.data_table import Style


@dataclass(frozen=True, eq=False)
class Series:
    x: Numbers
    y: Numbers
    # For the legend.
    name: str = ""
    # A line through the points, in their order.
    joined: bool = False
    # One for each point, shown with its values when the pointer is near.
    labels: Texts | None = None
    # A third value for each point, above 0: the greater, the darker. See `Chart.shade_title`.
    shades: Numbers | None = None


@dataclass(frozen=True, eq=False)
class Chart:
    """The axes fit the points. Those with a missing value are left out."""

    x_title: str
    y_title: str
    series: Sequence[Series]
    x_style: Style = "number"
    y_style: Style = "number"
    # For values that are all above 0.
    log_x: bool = False
    y_from_zero: bool = False
    shade_title: str = ""

    def html(self, data: PageData) -> str:
        series = [
            {
                "name": each.name,
                "joined": each.joined,
                "x": data.column(each.x),
                "y": data.column(each.y),
                "labels": None if each.labels is None else data.column(each.labels),
                "shades": None if each.shades is None else data.column(each.shades),
            }
            for each in self.series
        ]
        return data.widget(
            "chart",
            x={"title": self.x_title, "style": self.x_style, "log": self.log_x},
            y={"title": self.y_title, "style": self.y_style, "fromZero": self.y_from_zero},
            shadeTitle=self.shade_title,
            series=series,
        )
