"""Where each part of a chart goes on the page. The `chart` macro writes the SVG."""

import numpy as np

from .chart import Chart, Series

WIDTH = 420
_LETTER = 6.6
_LINE = 14


class Drawing:
    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        self.left = round(_LETTER * max(map(len, chart.y.ticks.values()))) + (12 if chart.y.named else 30)
        names = [len(one.name) for one in chart.series if chart.kind in ("points", "bars")]
        self.right, self.top = WIDTH - 20 - round(_LETTER * min(max(names, default=0), 28)), 12
        row = 38 if chart.kind == "dots" else 26
        self.bottom = self.top + (row * len(chart.y.ticks) if chart.y.named else max(230, _LINE * len(names)))
        self.width, self.height = WIDTH, self.bottom + 42

    def x(self, values: np.ndarray) -> np.ndarray:
        return np.round(self.left + self.chart.x.share(values) * (self.right - self.left), 1)

    def y(self, values: np.ndarray) -> np.ndarray:
        return np.round(self.bottom - self.chart.y.share(values) * (self.bottom - self.top), 1)

    def path(self, series: Series) -> str:
        """A dot is a line of no length with round ends, which keeps thousands of them small."""
        points = [f"{x:g} {y:g}" for x, y in zip(self.x(series.x), self.y(series.y), strict=True)]
        if self.chart.kind == "lines":
            return "M" + " ".join(points)
        end = f"H{self.left}" if self.chart.kind == "bars" else "h0"
        return "".join(f"M{point}{end}" for point in points)

    def labels(self) -> list[tuple[Series, float, float]]:
        """Where each bar's or point's name begins. Points' names stand in a column, so that none collide."""
        if self.chart.kind == "bars":
            return [(one, self.x(one.x)[0] + 6, self.y(one.y)[0]) for one in self.chart.series]
        if self.chart.kind != "points":
            return []
        span = self.bottom - self.top
        return [
            (one, self.right + 14, round(self.bottom - share * span, 1))
            for one, share in self.chart.column(_LINE / span)
        ]
