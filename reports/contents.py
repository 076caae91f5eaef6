"""What the report holds, in order. The page, the Markdown and a paper's files all follow it."""

from collections.abc import Iterable
from dataclasses import dataclass

from . import charts
from . import summary_tables as summary
from .analysis import Analysis
from .chart import Chart
from .gallery import Gallery, Plate
from .model_tables import (
    classification_table,
    classified,
    confusion_table,
    cross_validation_table,
    recall_table,
)
from .published_tables import published_tables
from .score_tables import KEY, audit_tables, leaderboard_table, split_table
from .table import Table

Item = Table | Chart | Plate


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    items: list[Item]
    about: str = ""
    folded: bool = False
    """The page shows only the titles of its tables at first."""

    @property
    def tables(self) -> list[Table]:
        return [item for item in self.items if isinstance(item, Table)]


def contents(analysis: Analysis) -> list[Section]:
    run, models = analysis.run, analysis.models
    gallery, classifiers = Gallery(run), classified(run)

    def section(
        name: str, title: str, *parts: Iterable[Item], about: str = "", folded: bool = False
    ) -> Section:
        return Section(name, title, [item for part in parts for item in part if _filled(item)], about, folded)

    sections = [
        section(
            "overview",
            "Overview",
            (table(analysis, m) for m in models for table in (summary.overview_table, summary.class_table)),
        ),
        section(
            "leaderboards",
            "Leaderboards",
            (leaderboard_table(analysis, b) for b in analysis.boards),
            about=KEY,
        ),
        section("published", "Published", published_tables(analysis)),
        section("audit", "Audit", audit_tables(analysis)),
        section("maps", "Maps", gallery.plates(), [summary.model_agreement_table(analysis)]),
        section(
            "curves",
            "Curves and spread",
            *(make(analysis, m) for make in (charts.curve_charts, charts.image_charts) for m in models),
        ),
        section(
            "cost",
            "Cost",
            *(charts.cost_charts(analysis, m) for m in models),
            (summary.cost_table(analysis, m) for m in models),
        ),
        section(
            "metrics",
            "Ratings and agreement",
            (
                table(analysis, m)
                for m in models
                for table in (
                    summary.rating_table,
                    summary.metric_agreement_table,
                    summary.map_agreement_table,
                )
            ),
        ),
        section(
            "mistakes",
            "Right and wrong",
            (split_table(analysis, overall) for overall, *_ in analysis.boards),
            about="Each leaderboard again, on the images that the model classifies right and wrong.",
            folded=True,
        ),
        section(
            "models",
            "Models and data",
            [
                classification_table(run, classifiers),
                cross_validation_table(run),
                recall_table(run, classifiers),
            ],
            map(confusion_table, classifiers),
            (charts.recall_chart(one) for one in classifiers if run.manifest.models[one.model].explained),
            charts.roc_charts(classifiers),
            [gallery.samples()],
        ),
    ]
    return [one for one in sections if one.items]


def _filled(item: Item) -> bool:
    return bool(
        item.rows if isinstance(item, Table) else item.series if isinstance(item, Chart) else item.strips
    )
