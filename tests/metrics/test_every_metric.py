"""What must hold for every built-in metric."""

from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import torch

import bench
from bench import catalogue
from bench.core import BadInput
from bench.core.ambient import standard_torch
from bench.core.prepare import prepare
from bench.suite.entries import entry_of
from tests import nets
from tests.harness import explain, score
from tests.metrics.scoring import exact, members
from tests.quantus_oracle import library

METRICS = {name: builtin.declaration for name, builtin in catalogue.builtins("metric").items()}
KINDS = {"colour": (3, (15, 22)), "grey": (1, (16, 16))}
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


@bench.explainer(complete=True)
def hundredfold(model, images, targets):
    return 100 * exact(model, images, targets).double()


@bench.explainer(complete=True)
def blank(model, images, targets):
    return torch.zeros_like(images)


@cache
def case(kind, device):
    channels, size = KINDS[kind]
    images = nets.images(12, size, channels).to(device)
    return prepare(nets.cnn(size=size, channels=channels), images), images


def regions_of(images):
    """A lesion in the middle, a hair across it, and a rim down one side."""
    mask, hair, rim = torch.zeros(3, len(images), *images.shape[2:], dtype=torch.bool)
    mask[:, 3:12, 4:13], hair[:, 7], rim[:, :, 0] = True, True, True
    return {"masks": mask, "regions": {"hair": hair, "rim": rim}}


@cache
@standard_torch()
def scores(name, explainer, kind="colour", device="cpu"):
    """Of one image, or of twelve for a set metric."""
    model, images = case(kind, device)
    targets = torch.arange(len(images)) % 3
    if METRICS[name].scope == "image":
        more = regions_of(images[:1])
        return score(name, model, images[:1], targets[:1], explainer, background=(images, targets), **more)
    maps = explain(explainer, model, images, targets).maps.cpu()
    entry = entry_of(name, "metric")
    return entry.load()(members(maps, "abc" * 4, images=images.cpu().numpy()), **entry.options)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", METRICS)
def test_it_gives_a_value_within_its_bounds(name, kind, device):
    low, high = METRICS[name].bounds
    found = scores(name, exact, kind, device)
    if METRICS[name].scope == "set":
        # An image may have no partner.
        found = [result for result in found if result.status != "undefined"]
    assert {result.status for result in found} == {"by_definition" if name == "fidelity" else "ok"}
    for result in found:
        assert low is None or result.value >= low
        assert high is None or result.value <= high
        assert not METRICS[name].binary or result.value in (low, high)
        assert result.curve is None or METRICS[name].reduction


@pytest.mark.cuda
@pytest.mark.parametrize("name", [name for name in METRICS if not name.startswith("relative_")])
def test_a_gpu_agrees_with_the_cpu(name):
    """The relative stabilities divide by the pixels nearest to zero, and so by rounding noise."""
    found = ([s.value for s in scores(name, exact, "colour", where)] for where in ("cuda", "cpu"))
    np.testing.assert_allclose(*(np.array(values, float) for values in found), rtol=0.05, atol=0.02)


@pytest.mark.parametrize(
    "name", [name for name in METRICS if METRICS[name].ranked and name != "completeness"]
)
def test_the_units_of_a_map_do_not_count(name):
    scaled, plain = (np.array([s.value for s in scores(name, by)], float) for by in (hundredfold, exact))
    assert np.isfinite(plain).any()
    np.testing.assert_allclose(scaled, plain, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", sorted(set(METRICS) - {"lipschitz_raw", "fidelity", "completeness"}))
def test_an_all_zero_map_is_undefined_with_a_reason(name):
    assert {(result.status, bool(result.detail)) for result in scores(name, blank)} == {("undefined", True)}


@pytest.mark.parametrize("name", METRICS)
def test_a_constant_map_is_scored_or_has_a_reason(name):
    for result in scores(name, "constant"):
        assert result.status != "failed"
        assert result.value is not None or result.detail


@pytest.mark.parametrize("name", METRICS)
def test_it_declares_what_the_catalogue_shows(name):
    declaration = METRICS[name]
    assert declaration.summary
    assert declaration.source
    assert declaration.family != "other"


def test_every_quantus_metric_is_one_builtin_under_two_names():
    listed = {kind.__name__ for family in library().AVAILABLE_METRICS.values() for kind in family.values()}
    assert len(listed) == 37
    assert sorted(d.quantus for d in METRICS.values() if d.quantus) == sorted(listed)
    for name, declaration in METRICS.items():
        if declaration.quantus:
            long, short = (entry_of(use, "metric") for use in (f"quantus:{declaration.quantus}", name))
            assert (long.load(), long.options) == (short.load(), short.options)


def test_quantus_exports_only_two_other_names_and_they_are_duplicates():
    base = library().Metric
    exported = {n for n, c in vars(library()).items() if isinstance(c, type) and issubclass(c, base)}
    others = exported - {d.quantus for d in METRICS.values()} - {"Metric", "BatchedMetric"}
    assert others == {"ModelParameterRandomisation", "BatchSufficiency"}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("quantus:ModelParameterRandomisation", "model_randomisation"),
        ("quantus:BatchSufficiency", "quantus:Sufficiency"),
        ("quantus:mprt", "quantus:MPRT"),
        ("quantus:auc", "quantus:AUC"),
    ],
)
def test_another_spelling_is_pointed_to_its_metric(written, meant):
    with pytest.raises(BadInput, match=f"did you mean '{meant}'"):
        entry_of(written, "metric")


@pytest.mark.parametrize("broken", [0.0, np.nan, np.inf])
def test_a_broken_map_has_a_status_and_a_reason_and_leaves_the_others_alone(broken):
    images = nets.images(2, (8, 12))

    def sometimes(model, given, targets):
        return exact(model, given, targets) * (broken if torch.equal(given, images[1:]) else 1)

    table = evaluated(images, [exact, sometimes], ["sparseness", "deletion", "max_sensitivity"])
    first, second = (table.xs(mean, level="image") for mean in images.mean((1, 2, 3)).tolist())
    assert first.loc["sometimes", "value"].tolist() == first.loc["exact", "value"].tolist()
    assert set(second.loc["sometimes", "status"]) == {"undefined" if broken == 0 else "failed"}
    assert all(second.loc["sometimes", "detail"])


def evaluated(images, explainers, metrics="all", batch_size=5):
    """Every metric's score, by explainer, metric and the image's mean."""
    model = nets.cnn(size=(8, 12))
    masks = regions_of(images)["masks"]
    labels = (images[:, 0, 0, 0] > 0.5).long()
    with patch("bench.core.prepare._batch_size", return_value=batch_size):
        table = bench.evaluate(
            model, images, labels, masks=masks, explainers=explainers, metrics=metrics
        ).scores
    means = dict(zip(sorted(table["image"].unique()), images.mean((1, 2, 3)).tolist(), strict=True))
    return (
        table.assign(image=table["image"].map(means)).set_index(["explainer", "metric", "image"]).sort_index()
    )


def test_scores_do_not_depend_on_the_batch_size_the_order_or_other_images():
    images = nets.images(5, (8, 12))
    together = evaluated(images, [exact])
    assert "failed" not in set(together["status"])
    reverse = evaluated(images.flip(0), [exact], batch_size=1)
    pd.testing.assert_series_equal(reverse["value"], together["value"], rtol=1e-3, atol=1e-5)

    # Focus draws on the other images for its mosaics, as set metrics do for their pairs.
    alone = [name for name, d in METRICS.items() if d.scope == "image" and "background" not in d.needs]
    pair = evaluated(images[:2], [exact], batch_size=2).query("metric in @alone", local_dict={"alone": alone})
    pd.testing.assert_series_equal(pair["value"], together["value"][pair.index], rtol=1e-3, atol=1e-5)
