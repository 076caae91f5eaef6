import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import bench
from bench.core import BadInput
from bench.fixtures import inference
from bench.models.ensemble import ensemble
from tests.fixtures.study import dataset_of, logits, probabilities, resolve, tiny

FUSIONS = ["hard", "soft", "max", "accuracy", "tanh_all", "tanh"]
MEMBERS = torch.tensor([[[0.9, 0.1]], [[0.4, 0.6]], [[0.2, 0.8]]], dtype=torch.float64)
SCORES = {
    "a": {"accuracy": 0.9, "precision": 1.0, "recall": 1.0, "f1": 1.0, "auc": 1.0},
    "b": {"accuracy": 0.6, "precision": 0.5, "recall": 0.5, "f1": 0.5, "auc": 0.5},
    "c": {"accuracy": 0.5, "precision": 0.0, "recall": 0.0, "f1": 0.0, "auc": 0.5},
}
# tanh of 1, 0.9, 0.6 and 0.5 is 0.76159, 0.71630, 0.53705 and 0.46212.
FIRST_CLASS = {
    "hard": 1 / 3,
    "soft": 0.5,
    "max": 0.9 / (0.9 + 0.8),
    "accuracy": (0.9 * 0.9 + 0.6 * 0.4 + 0.5 * 0.2) / 2,
    "tanh": (3.04638 * 0.9 + 1.84847 * 0.4 + 0.46212 * 0.2) / 5.35697,
    "tanh_all": (3.76268 * 0.9 + 2.38552 * 0.4 + 0.92424 * 0.2) / 7.07244,
}
THREE = [
    {"use": use, "name": name, "train": {"epochs": 2, "batch_size": 9, "seed": seed}}
    for seed, (name, use) in enumerate({"a": "linear", "b": "small_cnn", "c": "small_cnn"}.items())
]


def fused(fusion, members):
    plan = ensemble(members=list(SCORES), fusion=fusion)
    weights = list(plan.weights(SCORES, {}).values())
    return plan.network([], weights, torch.zeros(3, members.shape[2])).fuse(members).exp()


def of(fusion, **more):
    return {"use": "ensemble", "name": fusion, "members": ["a", "b", "c"], "fusion": fusion, **more}


@pytest.mark.parametrize("fusion", FUSIONS)
def test_each_fusion_matches_a_value_worked_by_hand(fusion):
    expected = [FIRST_CLASS[fusion], 1 - FIRST_CLASS[fusion]]
    assert fused(fusion, MEMBERS.log() + 3)[0].tolist() == pytest.approx(expected, abs=1e-5)


@given(st.sampled_from(FUSIONS[1:]), st.lists(st.floats(-200, 200), min_size=2, max_size=5))
def test_members_that_agree_fuse_to_themselves(fusion, values):
    same = torch.tensor(values).expand(3, 1, -1)
    torch.testing.assert_close(fused(fusion, same), same[0].softmax(1))


def test_selection_is_by_accuracy_and_auc_from_cross_validation_if_all_have_it():
    plan = ensemble(members=list(SCORES), select=2)
    swapped = SCORES | {"a": SCORES["c"], "c": SCORES["a"]}
    assert plan.weights(SCORES, {}) == plan.weights(SCORES, {"c": SCORES["a"]}) == {"a": 0.5, "b": 0.5}
    assert list(plan.weights(SCORES, swapped)) == ["b", "c"]
    with pytest.raises(BadInput, match="more than one class"):
        plan.weights(SCORES | {"a": SCORES["a"] | {"auc": math.nan}}, {})


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_ensembles_reuse_their_members_predictions_and_their_networks_agree(tmp_path, monkeypatch, device):
    data = tiny(("melanoma", "other"))
    written = [THREE[0] | {"threshold": 0.9}, *THREE[1:]]
    members = resolve(tmp_path, data, *written, device=device)
    monkeypatch.delattr(inference, "probabilities_of")
    fixtures = resolve(tmp_path, data, *map(of, FUSIONS), *written, device=device)[:6]
    for fixture in fixtures:
        values = logits(fixture, data, device)
        assert values.isfinite().all()
        np.testing.assert_allclose(values.softmax(1), probabilities(fixture), atol=1e-4)
        assert fixture.load(device).differentiable == (fixture.name != "hard")
    votes = np.mean([member.predictions["predicted"] == "melanoma" for member in members], 0)
    np.testing.assert_allclose(probabilities(fixtures[0])[:, 0], votes, atol=1e-11)
    assert len({fixture.key for fixture in fixtures}) == 6


def test_test_labels_change_no_weight_and_no_selection(tmp_path):
    data = tiny()
    written = [member | {"train": member["train"] | {"folds": 2}} for member in THREE]
    written += [of("tanh_all", select=2), of("accuracy")]

    def outcome(split):
        labels = data.labels(range(60))
        labels[data.rows(split)] = (labels[data.rows(split)] + 1) % 3
        changed = dataset_of(data.images, labels, data.table["split"], data.classes, data.table["group"])
        return [(fixture.key, fixture.facts) for fixture in resolve(tmp_path / split, changed, *written)]

    unchanged = outcome("no split")
    assert outcome("test") == unchanged
    assert outcome("validation")[-1][1]["fusion_weights"] != unchanged[-1][1]["fusion_weights"]


def test_gradient_methods_explain_a_soft_vote_and_not_a_hard_one(tmp_path):
    data = tiny()
    statuses = {}
    for fixture in resolve(tmp_path, data, of("hard"), of("soft"), *THREE)[:2]:
        images, labels = data.pixels([0, 2]), [0, 1]
        results = bench.evaluate(
            fixture.load("cpu"), images, labels, explainers=["saliency"], metrics=["stability"]
        )
        statuses[fixture.name] = set(results.scores.query("explainer == 'saliency'")["status"])
    assert statuses == {"hard": {"not_applicable"}, "soft": {"ok"}}


def test_one_member_without_gradients_leaves_the_ensemble_without(tmp_path):
    class Detached(torch.nn.Module):
        def forward(self, images):
            return images.detach().mean((2, 3))

    members = [THREE[0], {"use": Detached, "name": "b"}]
    *_, fused = resolve(tmp_path, tiny(), *members, {"use": "ensemble", "members": ["a", "b"]})
    assert not fused.load("cpu").differentiable
