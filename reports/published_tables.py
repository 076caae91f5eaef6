"""A study's figures beside the measured ones."""

from dataclasses import replace

from .analysis import Analysis
from .leaderboard import Board
from .model_tables import HEADINGS, classified
from .published import Published
from .table import NONE, Cell, Row, Table, number


def published_tables(analysis: Analysis) -> list[Table]:
    """The first names the source, and the last lists our assumptions."""
    section = analysis.run.manifest.suite.get("published")
    if not section:
        return []
    published = Published.model_validate(section)
    tables = [
        _classification(analysis, published),
        *(_metric(analysis, published, m) for m in published.leaderboard),
    ]
    if tables := [table for table in tables if table.rows]:
        tables[0] = replace(tables[0], about=f"Published by {published.source.rstrip('.')}.")
        tables[-1] = replace(tables[-1], notes=[f"Assumed: {text}" for text in published.assumptions])
    return tables


def _classification(analysis: Analysis, published: Published) -> Table:
    measured = {one.model: one.scores for one in classified(analysis.run)}
    theirs = {
        model: {str(k): str(v) for k, v in row.items()} for model, row in published.classification.items()
    }
    names = [name for name in HEADINGS if any(name in row for row in theirs.values())]
    rows = []
    for model, figures in theirs.items():
        rows.append(Row(f"{model}, published", [Cell(figures.get(name, NONE)) for name in names], muted=True))
        if scores := measured.get(model):
            cells = [Cell(number(scores[name] * (1 if name == "auc" else 100), 1)) for name in names]
            rows.append(Row(f"{model}, measured", cells))
    header = ["model", *(HEADINGS[name] for name in names)]
    return Table("Classification, published and measured", header, rows, "percentages, but for AUC")


def _metric(analysis: Analysis, published: Published, metric: str) -> Table:
    boards = {
        (one.sheet.model, one.part): one
        for by_class in analysis.boards
        for one in by_class
        if one.sheet.metric == metric
    }
    rows = [
        Row(
            f"{explainer}, {part}",
            [
                Cell(str(figure)),
                *(_measured(boards.get((model, part)), explainer) for model in analysis.models),
            ],
        )
        for explainer, figures in published.leaderboard[metric].items()
        for part, figure in figures.items()
    ]
    header = ["explainer, class", "published", *(analysis.titled("measured", m) for m in analysis.models)]
    return Table(f"{metric}, published and measured", header, rows, "mean ± standard deviation")


def _measured(board: Board | None, explainer: str) -> Cell:
    if board is None or explainer not in board.sheet.explainers:
        return Cell(NONE)
    e = board.sheet.explainers.index(explainer)
    mean, std = board.scores.mean[e], board.scores.std[e]
    if board.not_ranked[e] == "by definition":
        return Cell(f"{number(mean)} by definition", mean)
    spread = "" if board.sheet.binary or board.scores.n[e] < 2 else f" ± {number(std, abs(mean))}"
    return Cell(number(mean) + spread, mean)
