"""The report's charts."""

from collections.abc import Iterator

import numpy as np

from bench.core.classification import auc, positive_class

from .analysis import Analysis
from .chart import Chart, Series, linear, logarithmic, look, named, shares
from .model_tables import Classified
from .overview import FAITHFULNESS
from .sheets import Sheet
from .table import number, percent

_STEPS = np.linspace(0, 1, 101)
_MOST_ROC_POINTS = 400


def cost_charts(analysis: Analysis, model: str) -> Iterator[Chart]:
    """Quality against cost."""
    if contest := analysis.overviews[model].families.get(FAITHFULNESS):
        seconds = analysis.costs.loc[model, "seconds"].to_numpy()
        shown = contest.ranking.ranked & (seconds > 0) & ~np.isnan(contest.wins)
        if shown.any():
            looks, x, y = _looks(analysis), np.log10(seconds[shown]), contest.wins[shown]
            yield Chart(
                analysis.titled("Faithfulness against cost", model),
                "Higher is more faithful, and further left is quicker.",
                "points",
                logarithmic("seconds for one map (log scale)", x),
                shares("faithfulness contests won"),
                [Series(name, x[[k]], y[[k]], *looks[name]) for k, name in enumerate(analysis.names(shown))],
            )


def curve_charts(analysis: Analysis, model: str) -> Iterator[Chart]:
    """The mean curve of each metric that has one, such as deletion and insertion."""
    table, looks = analysis.run.table("curves"), _looks(analysis)
    for metric, rows in table[table["model"] == model].groupby("metric", sort=False):
        entry = analysis.run.manifest.metrics[metric]
        curves = {name: _mean_curve(part.tolist()) for name, part in rows.groupby("explainer")["curve"]}
        drawn = [name for name in looks if name in curves and np.isfinite(curves[name]).all()]
        if drawn:
            yield Chart(
                analysis.titled(f"{metric}, the mean curve", model),
                entry.declaration.summary,
                "lines",
                shares("from nothing changed to all changed"),
                linear(str(entry.options.get("output", "")), np.array([curves[name] for name in drawn])),
                [Series(name, _STEPS, curves[name], *looks[name]) for name in drawn],
            )


def _mean_curve(curves: list[np.ndarray]) -> np.ndarray:
    """Curves can differ in length, as when each step removes a superpixel."""
    return np.mean([np.interp(_STEPS, np.linspace(0, 1, len(curve)), curve) for curve in curves], axis=0)


def image_charts(analysis: Analysis, model: str) -> Iterator[Chart]:
    """The Lipschitz value of every image."""
    for board, *_ in analysis.boards_of(model):
        sheet = board.sheet
        if "lipschitz" in sheet.declaration.name and not np.isnan(sheet.measured).all():
            yield _strip(analysis, sheet)


def _strip(analysis: Analysis, sheet: Sheet) -> Chart:
    values = sheet.measured
    positive = values[values > 0]
    about = "A dot is an image, and its colour is the class."
    if len(positive) and positive.max() > 100 * positive.min() and not (values < 0).any():
        about += " A value of zero has no place on this scale." * bool((values == 0).any())
        values = np.log10(np.where(values > 0, values, np.nan))
        axis = logarithmic(f"{sheet.metric} (log scale)", np.log10(positive))
    else:
        axis = linear(sheet.metric, values[~np.isnan(values)])
    shown = ~np.isnan(values).all(1)
    values = values[shown]
    # Within an explainer's row, each class has a band of its own.
    offsets = (sheet.labels.argsort(kind="stable").argsort() + 0.5) / len(sheet.labels) * 0.76 - 0.38
    heights = np.arange(len(values))[:, None] + offsets
    series = [
        Series(name, values[chosen], heights[chosen], *look(k))
        for k, name in enumerate(analysis.run.manifest.classes)
        if (chosen := (sheet.labels == k) & ~np.isnan(values)).any()
    ]
    title = analysis.titled(f"{sheet.metric}, image by image", sheet.model)
    return Chart(title, about, "dots", axis, named(analysis.names(shown)), series)


def recall_chart(one: Classified) -> Chart:
    series = [
        Series(percent(share), np.array([share]), np.array([k]))
        for k, share in enumerate(one.recall)
        if not np.isnan(share)
    ]
    title, about = f"Share correct by class · {one.model}", f"Over all {one.split} images, explained or not."
    return Chart(title, about, "bars", shares("recall"), named(one.classes), series)


def roc_charts(found: list[Classified]) -> Iterator[Chart]:
    """With two classes, one chart of all the models. With more, one for each model, of all the classes."""
    if found and len(classes := found[0].classes) == 2:
        k = positive_class(classes)
        yield from _roc_chart("ROC curves", f"For detecting {classes[k]}.", [(m.model, m, k) for m in found])
        return
    for one in found:
        tasks = [(name, one, k) for k, name in enumerate(one.classes)]
        yield from _roc_chart(f"ROC curves · {one.model}", "Each class against the rest.", tasks)


def _roc_chart(title: str, about: str, tasks: list[tuple[str, Classified, int]]) -> Iterator[Chart]:
    series = []
    for position, (name, one, k) in enumerate(tasks):
        positive, scores = one.labels == k, one.probabilities[:, k]
        if not np.isnan(area := auc(positive, scores)):
            x, y = roc(positive, scores)
            kept = np.unique(np.linspace(0, len(x) - 1, _MOST_ROC_POINTS).round().astype(int))
            series.append(Series(f"{name} (AUC {number(area, 1)})", x[kept], y[kept], *look(position)))
    if series:
        chance = Series("chance", np.arange(2), np.arange(2), *look(0, muted=True))
        axes = shares("false positive rate"), shares("true positive rate")
        yield Chart(title, about, "lines", *axes, [*series, chance])


def roc(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, from (0, 0) through each distinct score as the threshold."""
    levels = np.unique(-scores, return_inverse=True)[1]
    false, true = (
        np.append(0, np.bincount(levels, side).cumsum() / side.sum()) for side in (~positive, positive)
    )
    return false, true


def _looks(analysis: Analysis) -> dict[str, tuple[str, tuple[float, ...]]]:
    """An explainer looks the same in every chart."""
    entries = analysis.run.manifest.explainers
    return {
        name: look(position, muted)
        for muted in (False, True)
        for position, name in enumerate(n for n in entries if entries[n].declaration.control == muted)
    }
