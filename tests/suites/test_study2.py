from collections import Counter

import pytest

import bench
from bench.suite.suite import load_suite

FUSIONS = {"hard", "soft", "max", "accuracy", "tanh_all", "tanh"}


def test_the_audit_tells_the_shortcut_model_from_the_honest_one(tmp_path):
    smaller = [
        "data.images=400",
        "data.size=[24, 24]",
        "data.per_class=6",
        "explainers=[{use: shap_gradient, samples: 30}, {use: integrated_gradients, steps: 10}, edges]",
        "metrics=[hair_beside_lesion]",
    ]
    results = bench.run("shortcuts", set=smaller, out=tmp_path, device="cpu")
    predictions = results.run.table("predictions")
    right = (predictions["label"] == predictions["predicted"]).groupby(
        [predictions["model"], predictions["split"]]
    )
    accuracy = right.mean()
    assert accuracy["shortcut", "validation"] > 0.9 > 0.7 > accuracy["shortcut", "test"]
    assert accuracy["honest", "test"] > 0.85

    assert set(results.scores["status"]) == {"ok"}
    hair = results.leaderboard.query("`class` == 'all'").set_index(["explainer", "model"])
    assert hair["ci_low"]["shap_gradient", "shortcut"] > hair["ci_high"]["shap_gradient", "honest"]
    assert hair["mean"]["shap_gradient", "shortcut"] > 2
    # Dark hair hardly differs from a black baseline, so this explainer hides the shortcut.
    assert hair["mean"]["integrated_gradients", "shortcut"] < 1
    assert hair["mean"]["edges", "shortcut"] == hair["mean"]["edges", "honest"]


@pytest.mark.parametrize(("name", "backbones"), [("isic-ensemble", 5), ("isic-ensemble-small", 3)])
def test_every_model_of_the_study_has_its_published_row(name, backbones):
    suite = load_suite(name)
    models = {entry.name: entry for entry, _ in suite.models}
    assert set(models) == set(suite.settings.published.classification)
    assert Counter(entry.declaration.family for entry in models.values()) == {
        "backbone": backbones,
        "ensemble": 6,
    }
    for fusion in FUSIONS:
        assert models[fusion].options["fusion"] == fusion
        assert set(models[fusion].options["members"]) == set(models) - FUSIONS
