"""The tables that look across metrics: the overview, costs, the metrics' ratings and agreement."""

import math

import numpy as np

from .analysis import Analysis
from .overview import FAITHFULNESS, Contest
from .ratings import SPLITS, concordance, separation, steadiness
from .table import NONE, Cell, Row, Table, number, percent

_CONTESTS = (
    "The rank, and the share of contests won: one against each other explainer and control, on each metric "
    "and image. Classes count equally. † was not shown to beat every control."
)


def overview_table(analysis: Analysis, model: str) -> Table:
    title = analysis.titled("Overview by family of metrics", model)
    return _contest_table(analysis, title, analysis.overviews[model].families, _CONTESTS)


def class_table(analysis: Analysis, model: str) -> Table:
    title = analysis.titled("Faithfulness by class", model)
    about = "The overview's faithfulness column, within each class."
    return _contest_table(analysis, title, analysis.overviews[model].classes, about)


def _contest_table(analysis: Analysis, title: str, contests: dict[str, Contest], about: str) -> Table:
    if not contests:
        return Table(title, [], [])
    names, first = list(analysis.run.manifest.explainers), next(iter(contests.values()))
    controls = first.ranking.controls
    columns = [_contest_cells(contest) for contest in contests.values()]
    order = (
        contests[FAITHFULNESS].wins if FAITHFULNESS in contests else sum(c.wins for c in contests.values())
    )
    rows = [
        Row(names[e], [column[e] for column in columns], "control" * bool(controls[e]), bool(controls[e]))
        for e in np.lexsort((-np.nan_to_num(order), controls))
    ]
    return Table(title, ["explainer", *contests], rows, about=about)


def _contest_cells(contest: Contest) -> list[Cell]:
    ranking = contest.ranking
    ranks, doubted = ranking.ranks, ranking.doubted(ranking.controls)
    ahead = ranking.ahead & ~doubted
    return [
        Cell(
            percent(wins),
            wins,
            rank=int(ranks[e]) if ranking.ranked[e] else None,
            ahead=bool(ahead[e]),
            doubted=bool(doubted[e]),
            missing=""
            if ranking.ranked[e] or ranking.controls[e] or math.isnan(wins)
            else "too many missing",
            bar=None if math.isnan(wins) else (0.0, round(wins, 2), round(wins, 2)),
        )
        for e, wins in enumerate(contest.wins.tolist())
    ]


def cost_table(analysis: Analysis, model: str) -> Table:
    manifest = analysis.run.manifest
    rows = [
        Row(name, [Cell(number(seconds), seconds), Cell(f"{passes:,.0f}", passes)])
        for name, seconds, passes in analysis.costs.loc[model].dropna().sort_values("seconds").itertuples()
        if not manifest.explainers[name].declaration.control
    ]
    about = f"The mean for one map, on {manifest.device}. A pass is one image through the model."
    return Table(analysis.titled("Cost", model), ["explainer", "seconds", "model passes"], rows, about=about)


def rating_table(analysis: Analysis, model: str) -> Table:
    rows = []
    for board, *_ in analysis.boards_of(model):
        if board.ranking.ranked.any():
            (won, held), steady = separation(board), steadiness(board)
            winners = analysis.names(board.ranking.winning_controls)
            cells = [
                Cell(f"{won} of {held}", won / held) if held else Cell(NONE),
                Cell(percent(steady), steady),
                Cell(", ".join(winners) or NONE, len(winners)),
            ]
            rows.append(Row(board.sheet.metric, cells, board.sheet.declaration.family))
    return Table(
        analysis.titled("Ratings of the metrics", model),
        ["metric", "controls beaten", "order holds", "controls that beat all"],
        rows,
        about="A metric worth reading puts explainers above controls, and keeps its order on other images. "
        "Controls beaten: the pairs of an explainer and a control that the explainer wins significantly. "
        f"Order holds: how often two halves of the images order two explainers alike, over {SPLITS} random "
        "splits; chance is 50%.",
    )


def metric_agreement_table(analysis: Analysis, model: str) -> Table:
    boards = [board for board, *_ in analysis.boards_of(model) if board.ranking.ranked.sum() > 1]
    shares = {
        (a.sheet.metric, b.sheet.metric): concordance(a, b) for a in boards for b in boards if a is not b
    }
    cells = {pair: Cell(percent(share), share, shade=2 * share - 1) for pair, share in shares.items()}
    about = "The share of pairs of explainers that two metrics put in the same order; chance is 50%."
    return _matrix(analysis.titled("Agreement between metrics", model), "metric", cells, about)


def map_agreement_table(analysis: Analysis, model: str) -> Table:
    table = analysis.run.table("agreement")
    table = table[(table["model_a"] == model) & (table["model_b"] == model)]
    cells = _correlations(table[["explainer_a", "explainer_b", "mean"]].to_numpy().tolist())
    about = "The rank correlation of two explainers' maps of one image, averaged over images."
    return _matrix(analysis.titled("Agreement between maps", model), "explainer", cells, about)


def model_agreement_table(analysis: Analysis) -> Table:
    """How far the models' maps agree, such as those of an ensemble and its members."""
    table = analysis.run.table("agreement")
    real = [name for name, entry in analysis.run.manifest.explainers.items() if not entry.declaration.control]
    table = table[(table["model_a"] != table["model_b"]) & table["explainer_a"].isin(real)]
    means = table.pivot(index=["model_a", "model_b"], columns="explainer_a", values="mean")
    rows = [Row(f"{a} and {b}", list(map(_correlation, values))) for (a, b), values in means.iterrows()]
    about = "The rank correlation of two models' maps of one image under one explainer, averaged over images."
    return Table("Agreement between models' maps", ["models", *means.columns], rows, about=about)


def _correlation(value: float) -> Cell:
    return Cell(number(value, 1), value, shade=value)


def _correlations(rows: list[tuple[str, str, float]]) -> dict[tuple[str, str], Cell]:
    return {pair: _correlation(mean) for a, b, mean in rows for pair in ((a, b), (b, a))}


def _matrix(title: str, kind: str, cells: dict[tuple[str, str], Cell], about: str) -> Table:
    names = list(dict.fromkeys(name for pair in cells for name in pair))
    rows = [Row(a, [cells.get((a, b), Cell("")) for b in names]) for a in names]
    return Table(title, [kind, *names], rows, about=about)
