"""Seeded runs with made-up scores, for tests that need a `Run` and no model."""

import io
from itertools import combinations

import numpy as np
import pandas as pd
from PIL import Image

from bench.core import Declaration
from bench.reports.run import COLUMNS, DataRecord, EntryRecord, Manifest, ModelRecord, PlannedImage, Run

CONTROLS = ("constant", "random", "blurred_random", "edges", "centre")
EXPLAINERS = {"good": 2.0, "fair": 1.0, "poor": 0.0, "random": 0.0, "centre": 0.0}
METRICS = {
    "deletion": {"family": "faithfulness", "higher_is_better": False},
    "insertion": {"family": "faithfulness"},
    "lipschitz": {"family": "robustness", "higher_is_better": False, "scope": "set"},
    "stability": {"family": "robustness", "binary": True, "bounds": (0, 100)},
}


def made_up(
    seed=0,
    *,
    explainers=EXPLAINERS,
    metrics=METRICS,
    classes=("mel", "nv"),
    per_class=20,
    group_size=1,
    models=("cnn",),
    extras=False,
    **manifest,
):
    """A run in which each explainer's scores are normal, with unit noise, about its quality.

    `explainers` maps names to qualities, and those named as in `CONTROLS` are controls. `metrics` maps names
    to fields of their declaration. `extras` adds costs, curves, agreement and a gallery. Further keywords
    replace fields of the manifest. The seed changes the scores only, so two seeds can be paired by image.
    """
    rng = np.random.default_rng(seed)
    images = pd.DataFrame(
        [
            (f"image_{k}_{i}", f"group_{k}_{i // group_size}", label)
            for k, label in enumerate(classes)
            for i in range(per_class)
        ],
        columns=["image", "group", "label"],
    )
    predictions = pd.concat([_predictions(images, classes, name, k) for k, name in enumerate(models)])
    declared = {
        name: Declaration("metric", name, f"What {name} measures.", **fields)
        for name, fields in metrics.items()
    }
    grid = pd.MultiIndex.from_product([list(explainers), list(metrics)], names=["explainer", "metric"])
    scores = predictions[["model", "image", "group", "label", "predicted"]].merge(
        grid.to_frame(index=False), how="cross"
    )
    quality = scores["explainer"].map(explainers).to_numpy(float) + rng.normal(size=len(scores))
    sign = scores["metric"].map({name: 1 if one.higher_is_better else -1 for name, one in declared.items()})
    binary = scores["metric"].isin([name for name, one in declared.items() if one.binary])
    value = np.where(binary, 100.0 * (quality > 0.5), sign.to_numpy(float) * quality)
    scores = scores.assign(value=value.astype(float), status="ok", detail="")

    tables = {"scores": scores[COLUMNS["scores"]], "predictions": predictions.reset_index(drop=True)}
    if extras:
        tables |= _extras(rng, scores, images, models, explainers)
    fields = {
        "name": "made-up",
        "key": f"key-{seed}",
        "suite": {"seed": seed, "target": "predicted"},
        "command": "bench run made-up.yaml",
        "classes": list(classes),
        "data": DataRecord(
            use="folder",
            title="Made-up images",
            synthetic=False,
            credit="No rights reserved.",
            notes=[],
            fingerprint="data",
            shape=(3, 24, 32),
            counts={"test": dict.fromkeys(classes, per_class)},
        ),
        "images": [PlannedImage(**row, digest=row["image"], masks="") for row in images.to_dict("records")],
        "models": {name: ModelRecord(use=name, options={}, key=name) for name in models},
        "explainers": {
            name: _entry(Declaration("explainer", name, f"What {name} does.", control=name in CONTROLS))
            for name in explainers
        },
        "metrics": {name: _entry(declaration) for name, declaration in declared.items()},
    }
    return Run(Manifest(**fields | manifest), tables)


def spoil(run, query, status="failed", detail="RuntimeError: broken", value=np.nan):
    """A copy of `run` in which the scores that match a pandas `query` have this status and value."""
    scores = run.scores.copy()
    scores.loc[scores.eval(query, engine="python"), ["value", "status", "detail"]] = value, status, detail
    return with_scores(run, scores)


def with_scores(run, scores):
    return Run(run.manifest, run.tables | {"scores": scores})


def _entry(declaration):
    name = declaration.name
    return EntryRecord(use=name, options={}, code=name, key=name, declaration=declaration)


def _predictions(images, classes, model, seed):
    logits = np.random.default_rng(seed).normal(size=(len(images), len(classes)))
    logits += 1.5 * (images["label"].to_numpy()[:, None] == np.array(classes))
    probabilities = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    predicted = [classes[k] for k in probabilities.argmax(1)]
    table = images.assign(model=model, split="test", predicted=predicted, probabilities=list(probabilities))
    return table[COLUMNS["predictions"]]


def _extras(rng, scores, images, models, explainers):
    cells = scores[["model", "explainer", "image"]].drop_duplicates()
    effort = 10 ** cells["explainer"].map(explainers).to_numpy(float)
    curves = scores[scores["metric"] == "deletion"]
    rates = np.exp(-curves["value"].to_numpy() / 2)
    members = [(model, explainer) for model in models for explainer in explainers]
    alike = [(*a, *b) for a, b in combinations(members, 2) if a[0] == b[0] or a[1] == b[1]]
    shown = images.groupby("label").head(4)["image"]
    maps = cells[cells["image"].isin(shown)]
    return {
        "costs": cells.assign(seconds=effort / 100, passes=effort.round()),
        "curves": curves[COLUMNS["curves"][:-1]].assign(
            curve=list(np.exp(-rates[:, None] * np.linspace(0, 1, 11)))
        ),
        "agreement": pd.DataFrame(
            [(*pair, len(images), rng.uniform(-0.2, 0.9), 0.1) for pair in alike],
            columns=COLUMNS["agreement"],
        ),
        "gallery/images": pd.DataFrame({"image": shown, "jpeg": [_jpeg(rng) for _ in shown]}),
        "gallery/maps": maps.assign(
            height=24,
            width=32,
            scale=1.0,
            values=[rng.integers(-127, 128, (24, 32), dtype=np.int8).tobytes() for _ in range(len(maps))],
        ),
    }


def _jpeg(rng):
    file = io.BytesIO()
    Image.fromarray(rng.integers(0, 256, (3, 4, 3), dtype=np.uint8)).resize((32, 24)).save(file, "JPEG")
    return file.getvalue()
