"""Where each part of a chart goes on the page. The `chart` macro writes the SVG."""

import numpy as np

from .chart import Chart, Series

WIDTH = 420
_LETTER = 6.6
_LINE = 13


class Drawing:
    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        self.left = round(_LETTER * max(map(len, chart.y.ticks.values()))) + (12 if chart.y.named else 30)
        self.right, self.top = WIDTH - (40 if chart.kind == "bars" else 20), 12
        row = 38 if chart.kind == "dots" else 26
        self.bottom = self.top + (row * len(chart.y.ticks) if chart.y.named else 230)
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

    def labels(self) -> list[tuple[str, float, float]]:
        """The text, left end and height of each point's or bar's name, moved down where two would meet."""
        if self.chart.kind not in ("points", "bars"):
            return []
        placed: list[tuple[str, float, float]] = []
        for series in sorted(self.chart.series, key=lambda series: float(self.y(series.y)[0])):
            x, y, length = float(self.x(series.x)[0]), float(self.y(series.y)[0]), _LETTER * len(series.name)
            x = x + 8 if x + 8 + length < WIDTH else x - 8 - length
            for name, left, middle in sorted(placed, key=lambda label: label[2]):
                if x < left + _LETTER * len(name) and left < x + length and abs(y - middle) < _LINE:
                    y = middle + _LINE
            placed.append((series.name, round(x, 1), y))
        return placed
