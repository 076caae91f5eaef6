"""A report's tables as LaTeX, and its figures as PDF and SVG. Only this file imports matplotlib."""

import re
from itertools import count
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from .chart import Chart
from .contents import Item, Section
from .escaping import visible
from .gallery import Plate
from .latex import latex_table
from .table import Table

_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    # Users' names are never mathematics or TeX, whatever their own matplotlibrc says.
    "text.parse_math": False,
    "text.usetex": False,
    # Publishers refuse the default Type 3 fonts.
    "pdf.fonttype": 42,
    # The page grows to hold names of any length.
    "savefig.bbox": "tight",
    "savefig.dpi": 200,
    "svg.hashsalt": "bench",
}


def export(sections: list[Section], folder: Path, flags: list[str]) -> None:
    """Write tables/ and figures/. `flags` go on each, because each will be seen alone."""
    tables, figures = folder / "tables", folder / "figures"
    tables.mkdir(exist_ok=True)
    figures.mkdir(exist_ok=True)
    taken: set[str] = set()
    for section in sections:
        for item in section.items:
            stem = re.sub(r"[^a-z0-9_]+", "-", item.title.lower()).strip("-")[:80] or section.name
            name = next(name for k in count(1) if (name := f"{stem}-{k}" if k > 1 else stem) not in taken)
            taken.add(name)
            if isinstance(item, Table):
                caption = " ".join([section.about, *(f"{flag}." for flag in flags)]).strip()
                (tables / f"{name}.tex").write_text(latex_table(item, caption), encoding="utf-8")
            with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
                if figure := _figure(item):
                    figure.axes[0].set_title(visible(" · ".join([item.title, *flags])), fontsize=10)
                    figure.savefig(figures / f"{name}.pdf", metadata={"CreationDate": None})
                    figure.savefig(figures / f"{name}.svg", metadata={"Date": None})


def _figure(item: Item) -> Figure | None:
    if isinstance(item, Chart):
        return _chart(item)
    if isinstance(item, Plate):
        return _plate(item)
    return _heat_map(item) if any(cell.shade for row in item.rows for cell in row.cells) else None


def _chart(chart: Chart) -> Figure:
    height = 1 + 0.35 * len(chart.y.ticks) if chart.y.named else 3.4 + 0.06 * min(len(chart.series), 40)
    figure = Figure((4.4, height))
    axes = figure.subplots()
    handles = []
    for series in chart.series:
        if chart.kind == "bars":
            axes.barh(series.y, series.x, 0.6, color=series.colour)
        elif chart.kind == "lines":
            dashes = (0, series.dashes) if series.dashes else "-"
            handles += axes.plot(series.x, series.y, color=series.colour, linestyle=dashes)
        else:
            size = 3 if chart.kind == "dots" else 6
            handles += axes.plot(series.x, series.y, "o", color=series.colour, markersize=size, clip_on=False)
        if chart.kind == "bars":
            point = series.x[0], series.y[0]
            axes.annotate(visible(series.name), point, (5, 0), textcoords="offset points", va="center")
    for series, share in chart.column(0.18 / height) if chart.kind == "points" else []:
        pointer = {"arrowstyle": "-", "color": series.colour, "linestyle": ":", "relpos": (0, 0.5)}
        point, place = (series.x[0], series.y[0]), (1.05, share)
        axes.annotate(
            visible(series.name), point, place, textcoords="axes fraction", va="center", arrowprops=pointer
        )
    axes.set_xticks(list(chart.x.ticks), list(chart.x.ticks.values()))
    axes.set_yticks(list(chart.y.ticks), list(map(visible, chart.y.ticks.values())))
    axes.set(xlim=(chart.x.start, chart.x.end), ylim=(chart.y.start, chart.y.end))
    axes.set(xlabel=visible(chart.x.label), ylabel=visible(chart.y.label))
    if chart.legend:
        names = [visible(series.name) for series in chart.legend]
        axes.legend(handles, names, loc=(1.04, 0), frameon=False, ncols=1 + len(names) // 18)
    return figure


def _plate(plate: Plate) -> Figure:
    """One set of axes, in which each picture is a unit wide."""
    first = plate.strips[0].pictures[0]
    step = (first.height / first.width if first else 1) + 0.04
    columns, rows = max(len(strip.pictures) for strip in plate.strips), len(plate.strips)
    figure = Figure((1.2 * columns, 1.2 * step * rows))
    axes = figure.subplots()
    for row, strip in enumerate(plate.strips):
        for column, picture in enumerate(strip.pictures):
            if picture:
                left, top = 1.04 * column, step * row
                axes.imshow(picture, extent=(left, left + 1, top + step - 0.04, top), interpolation="none")
    axes.set_xticks(
        1.04 * np.arange(len(plate.header)) + 0.5, list(map(visible, plate.header)), rotation=25, ha="left"
    )
    axes.set_yticks(step * (np.arange(rows) + 0.5), [visible(strip.name) for strip in plate.strips])
    axes.set(xlim=(0, 1.04 * columns), ylim=(step * rows, 0), frame_on=False)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    return figure


def _heat_map(table: Table) -> Figure:
    shades = np.array([[cell.shade for cell in row.cells] for row in table.rows])
    rows, columns = shades.shape
    figure = Figure((0.7 * columns, 0.5 * rows))
    axes = figure.subplots()
    axes.imshow(shades, cmap="PuOr", vmin=-1.6, vmax=1.6, aspect="auto", interpolation="none")
    # A larger grid is read by its colours, and its table has the numbers.
    for (row, column), _ in np.ndenumerate(shades if shades.size <= 400 else []):
        axes.text(column, row, table.rows[row].cells[column].text, ha="center", va="center", fontsize=8)
    axes.set_xticks(range(columns), list(map(visible, table.header[1:])), rotation=45, ha="right")
    axes.set_yticks(range(rows), [visible(row.name) for row in table.rows])
    axes.set(ylabel=table.header[0], frame_on=False)
    return figure
