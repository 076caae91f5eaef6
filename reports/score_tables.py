"""The tables that show one metric's means: by class, right and wrong, and across models."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from .analysis import Analysis
from .leaderboard import Board, board, random_controls
from .sheets import BY_DEFINITION, NOT_APPLICABLE, STATUSES
from .table import NONE, Cell, Row, Table, counted, listed, number, settings

KEY = (
    "A cell has the mean, its 95% interval and the rank: 1 plus the number of explainers that are "
    "significantly better on the same images, so those that cannot be told apart share a rank. "
    "† was not shown to beat the random control. ‡ has fewer than 10 independent groups of images. "
    "Controls ignore the model, and are never ranked."
)
_WORDS = [status.replace("_", " ") for status in STATUSES]


def leaderboard_table(analysis: Analysis, boards: list[Board]) -> Table:
    """`boards` are of one model and metric, and the first, of all images, orders the rows."""
    sheet = boards[0].sheet
    entry = analysis.run.manifest.metrics[sheet.metric]
    declaration = entry.declaration
    direction = "higher is better" if declaration.higher_is_better else "lower is better"
    details = {"Reduction": declaration.reduction.rstrip("."), "Options": settings(entry.options)}
    return Table(
        title=analysis.titled(sheet.metric, sheet.model),
        subtitle=f"{declaration.family}, {direction if declaration.ranked else 'not ranked'}",
        about=declaration.summary,
        header=["explainer", *(one.part + "‡" * one.few_groups for one in boards)],
        rows=_rows(analysis, boards),
        warnings=_control_wins(analysis, boards),
        notes=[
            *(f"{name}: {text}." for name, text in details.items() if text),
            *filter(None, [declaration.caveat]),
            *_gap_notes(analysis, boards[0]),
        ],
    )


def split_table(analysis: Analysis, overall: Board) -> Table:
    """The same leaderboard on the images that the model gets right, and on those that it gets wrong."""
    sheet = overall.sheet
    parts = {"right": sheet.right, "wrong": ~sheet.right}
    boards = [board(sheet.only(on), f"{name} ({on.sum():,})") for name, on in parts.items() if on.any()]
    table = leaderboard_table(analysis, [overall, *boards])
    return replace(table, title=f"{table.title}, right and wrong", about="", warnings=[], notes=[])


def audit_tables(analysis: Analysis) -> list[Table]:
    """Each audit metric with the models side by side, which shows who leans on a shortcut."""
    metrics = defaultdict(list)
    for overall, *_ in analysis.boards:
        if overall.sheet.declaration.family == "audit" and len(analysis.models) > 1:
            metrics[overall.sheet.metric].append(replace(overall, part=overall.sheet.model))
    tables = []
    for metric, boards in metrics.items():
        table = leaderboard_table(analysis, boards)
        rows = [replace(row, remark="control" * row.muted) for row in table.rows]
        notes = list(filter(None, [boards[0].sheet.declaration.caveat]))
        tables.append(replace(table, title=f"{metric}, by model", rows=rows, warnings=[], notes=notes))
    return tables


def _rows(analysis: Analysis, boards: list[Board]) -> list[Row]:
    overall = boards[0]
    sheet, random = overall.sheet, random_controls(analysis.run)
    # [boards, E, 3]
    spans = np.stack([np.stack([one.low, one.high, one.scores.mean], axis=1) for one in boards])
    sizes = _sizes(spans[..., 2], overall)
    bars = _bars(spans) if sheet.declaration.ranked else np.full(spans.shape, np.nan)
    columns = [_cells(one, sizes, bar, random) for one, bar in zip(boards, bars, strict=True)]
    ranks = overall.ranking.ranks
    merit = -sheet.direction * overall.scores.mean * sheet.declaration.ranked
    return [
        Row(
            sheet.explainers[e],
            [column[e] for column in columns],
            remark=_remark(overall.not_ranked[e]),
            muted=bool(sheet.controls[e]),
        )
        for e in np.lexsort((merit, ranks, sheet.controls))
    ]


def _remark(reason: str) -> str:
    return {"too many missing": "not ranked", "control": "control", "by definition": "by definition"}.get(
        reason, ""
    )


def _sizes(means: np.ndarray, overall: Board) -> np.ndarray:
    """[E] the size that sets each row's decimals: one for the table, but for rows on a scale of their own."""
    own = np.abs(np.nan_to_num(means)).max(0)
    floor, ceiling = overall.sheet.bounds
    if floor is not None and ceiling is not None:
        return np.full(len(own), max(abs(floor), abs(ceiling)) / 2)
    middle = np.median(own[own > 0]) if own.any() else 0.0
    usual = (own == 0) | ((middle / 20 < own) & (own < middle * 20))
    return np.where(usual, own[usual].max(initial=0), own)


def _bars(spans: np.ndarray) -> np.ndarray:
    """The scale shows all the means, and is not stretched by a few long intervals."""
    means = spans[..., 2][~np.isnan(spans[..., 2])]
    if not means.size or not np.ptp(means):
        return np.full(spans.shape, np.nan)
    return np.clip((spans - means.min()) / np.ptp(means) * 0.76 + 0.12, 0, 1).round(2)


def _cells(one: Board, sizes: np.ndarray, bars: np.ndarray, random: np.ndarray) -> list[Cell]:
    ranking = one.ranking
    ranks, doubted = ranking.ranks, ranking.doubted(random)
    ahead = ranking.ahead & ~doubted

    def cell(e: int) -> Cell:
        mean, low, high, size = float(one.scores.mean[e]), float(one.low[e]), float(one.high[e]), sizes[e]
        lacking = {
            status: count for status, count in enumerate(one.counts[:, e].tolist()) if status and count
        }
        missing = ", ".join(f"{count:,} {_WORDS[status]}" for status, count in lacking.items())
        if not one.scores.n[e]:
            text = "n/a" if set(lacking) == {NOT_APPLICABLE} else NONE
            return Cell(text, missing="" if text == "n/a" else missing)
        known = not np.isnan(low)
        return Cell(
            number(mean, size),
            mean,
            interval=f"{number(low, size)} to {number(high, size)}" if known else "",
            reach=f"±{number(max(mean - low, high - mean), size)}" if known else "",
            rank=int(ranks[e]) if ranking.ranked[e] else None,
            ahead=bool(ahead[e]),
            doubted=bool(doubted[e]),
            missing=""
            if one.not_ranked[e] == "by definition" and set(lacking) == {BY_DEFINITION}
            else missing,
            bar=None if np.isnan(bars[e]).any() else tuple(bars[e].tolist()),
        )

    return [cell(e) for e in range(len(ranks))]


def _control_wins(analysis: Analysis, boards: list[Board]) -> list[str]:
    overall, *classes = boards
    if winners := analysis.names(overall.ranking.winning_controls):
        return [f"A control beats every explainer here: {listed(winners)}."]
    if parts := [one.part for one in classes if one.ranking.winning_controls.any()]:
        return [f"A control beats every explainer in {listed(parts)}."]
    return []


def _gap_notes(analysis: Analysis, overall: Board) -> list[str]:
    """Who lacks values and why. Explainers with the same story share a sentence."""
    sheet, stories = overall.sheet, defaultdict(list)
    for gap in analysis.gaps.get((sheet.model, sheet.metric), []):
        by_class = listed(f"{count:,} in {label}" for label, count in gap.labels.items())
        where = (
            "every image" if gap.count == len(sheet.images) else f"{counted(gap.count, 'image')} ({by_class})"
        )
        cause = f": {gap.cause.rstrip('.')}" if gap.cause else ""
        stories[f"{gap.status.replace('_', ' ').capitalize()} on {where}", cause].append(gap.explainer)
    notes = [f"{story} for {listed(names)}{cause}." for (story, cause), names in stories.items()]
    if unranked := analysis.names(overall.not_ranked == "too many missing"):
        notes.append(
            f"Not ranked, for lacking over 10% of the images that others scored: {listed(unranked)}."
        )
    return notes
