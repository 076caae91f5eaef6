"""How well each model classifies."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.core.classification import classification_scores, confusion, positive_class, recall_by_class

from .run import Run
from .table import Cell, Row, Table, counted, listed, number, percent

HEADINGS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "auc": "AUC",
}


@dataclass(frozen=True)
class Classified:
    """One model's predictions for every image of the evaluated split, explained or not."""

    model: str
    split: str
    classes: list[str]
    labels: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray

    @property
    def scores(self) -> dict[str, float]:
        return classification_scores(self.labels, self.predicted, self.probabilities, self.classes)

    @property
    def recall(self) -> np.ndarray:
        return recall_by_class(self.labels, self.predicted, len(self.classes))

    @property
    def sentence(self) -> str:
        scores = self.scores
        return (
            f"{self.model} is right on {percent(scores['accuracy'], 1)} of "
            f"{counted(len(self.labels), self.split + ' image')} "
            f"({percent(scores['balanced_accuracy'], 1)} with classes weighted equally)."
        )


def classified(run: Run) -> list[Classified]:
    classes, table = run.manifest.classes, run.table("predictions")
    split = run.manifest.suite.get("data", {}).get("evaluate_on", "test")
    positions = pd.Index(classes).get_indexer
    return [
        Classified(
            model,
            split,
            classes,
            positions(rows["label"]),
            positions(rows["predicted"]),
            np.stack(rows["probabilities"].tolist()),
        )
        for model, rows in table[table["split"] == split].groupby("model", sort=False)
    ]


def score_cell(name: str, value: float) -> Cell:
    return Cell(number(value, 0.5) if name == "auc" else percent(value, 1), value)


def classification_table(run: Run, found: list[Classified]) -> Table:
    """Members and fusions in one table."""
    if not found:
        return Table("Classification", [], [])
    classes, models = run.manifest.classes, run.manifest.models
    binary = len(classes) == 2
    names = list(HEADINGS) if binary else ["accuracy", "balanced_accuracy", "auc"]
    rows, teams = [], {}
    for one in found:
        scores, facts = one.scores, models[one.model].facts
        fusion = facts.get("fusion", one.model)
        remark = "" if fusion == one.model else f"{fusion} fusion"
        rows.append(Row(one.model, [score_cell(name, scores[name]) for name in names], remark))
        if "members" in facts:
            teams[one.model] = listed(facts["members"])
    notes = [
        f"Precision, recall, F1 and AUC are for {classes[positive_class(classes)]}."
        if binary
        else "Balanced accuracy and AUC are means over the classes.",
        *(
            f"Ensembles of {team}: {listed((name for name in teams if teams[name] == team), len(teams))}."
            for team in dict.fromkeys(teams.values())
        ),
    ]
    subtitle = counted(len(found[0].labels), f"{found[0].split} image")
    return Table(
        "Classification", ["model", *(HEADINGS[name] for name in names)], rows, subtitle, notes=notes
    )


def cross_validation_table(run: Run) -> Table:
    means = {name: model.facts.get("cross_validation") for name, model in run.manifest.models.items()}
    rows = [
        Row(model, [score_cell(name, scores.get(name, np.nan)) for name in HEADINGS])
        for model, scores in means.items()
        if scores
    ]
    return Table("Cross-validation", ["model", *HEADINGS.values()], rows, "the mean over folds")


def recall_table(run: Run, found: list[Classified]) -> Table:
    classes = run.manifest.classes
    rows = [Row(one.model, [Cell(percent(share, 1), share) for share in one.recall]) for one in found]
    for one in found[:1]:
        counts = np.bincount(one.labels, minlength=len(classes))
        rows.append(Row("images", [Cell(f"{count:,}", count) for count in counts], muted=True))
    return Table("Recall by class", ["model", *classes], rows)


def confusion_table(one: Classified) -> Table:
    matrix = confusion(one.labels, one.predicted, len(one.classes))
    rows = [
        Row(name, [Cell(f"{count:,}", count, shade=count / max(sum(counts), 1)) for count in counts])
        for name, counts in zip(one.classes, matrix.tolist(), strict=True)
    ]
    about = "Rows are labels and columns are predictions. Shading is the share of the row."
    return Table(f"Confusion matrix · {one.model}", ["label", *one.classes], rows, about=about)
