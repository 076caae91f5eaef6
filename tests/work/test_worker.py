"""The contract with plug-ins, through `bench.evaluate`."""

import random
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

import bench
from bench.core.ambient import standard_torch
from tests.study import assert_same_scores

IMAGES = torch.rand(5, 3, 12, 16, generator=torch.Generator().manual_seed(0))
LABELS = [0, 1, 0, 1, 0]
IDS = list("abcde")


def network():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        return nn.Sequential(
            nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Tanh(), nn.Flatten(), nn.Linear(560, 2)
        )


def scores(explainers, metrics, order=range(5), **more):
    order = list(order)
    labels, ids = [LABELS[at] for at in order], [IDS[at] for at in order]
    more = {"device": "cpu", **more}
    return bench.evaluate(network(), IMAGES[order], labels, explainers, metrics, ids=ids, **more).scores


@bench.metric(higher_is_better=True)
def total(model, images, targets, maps):
    return maps.sum((1, 2))


@bench.metric(higher_is_better=True)
def draw(model, images, targets, maps):
    return [torch.rand(()).item() + np.random.rand() + random.random()]


@bench.metric(higher_is_better=True, batched=True)
def logit(model, images, targets, maps):
    return model(images).gather(1, targets[:, None])


def noise(model, images, targets):
    return torch.randn_like(images) + np.random.rand() + random.random()


EXPLAINERS = [
    "saliency",
    {"use": "integrated_gradients", "steps": 4},
    {"use": "lime", "samples": 20},
    "random",
    noise,
]
METRICS = [
    "lipschitz",
    "stability",
    "fidelity_heldout",
    {"use": "deletion", "steps": 4},
    {"use": "faithfulness_correlation", "subsets": 8},
    {"use": "max_sensitivity", "samples": 2},
    {"use": "avg_sensitivity", "samples": 2},
    draw,
    logit,
]


@pytest.fixture(scope="module")
def reference():
    return scores(EXPLAINERS, METRICS)


@settings(max_examples=6)
@given(
    order=st.permutations(range(5)),
    batch_size=st.sampled_from([1, 2, 5]),
    explainers=st.lists(st.sampled_from(range(len(EXPLAINERS))), min_size=1, unique=True),
    metrics=st.lists(st.sampled_from(range(len(METRICS))), min_size=1, unique=True),
)
def test_scores_ignore_batch_size_order_and_other_entries(reference, order, batch_size, explainers, metrics):
    some = scores(
        [EXPLAINERS[at] for at in explainers], [METRICS[at] for at in metrics], order, batch_size=batch_size
    )
    same = reference[
        reference["explainer"].isin(some["explainer"]) & reference["metric"].isin(some["metric"])
    ]
    assert "failed" not in set(some["status"])
    assert_same_scores(some, same, rtol=1e-5)


@pytest.mark.cuda
def test_a_gpu_gives_the_scores_of_the_cpu(reference):
    on_gpu = scores(EXPLAINERS[:-1], METRICS, device="cuda")
    assert_same_scores(on_gpu, reference.query("explainer != 'noise'"), rtol=2e-3)


def test_the_callers_switches_change_no_score():
    entries = ["saliency"], [METRICS[3]]
    expected = scores(*entries)
    with standard_torch(), torch.inference_mode(), torch.autocast("cpu"):  # The first undoes the next line.
        torch.backends.cudnn.conv.fp32_precision = "tf32"
        assert_same_scores(scores(*entries), expected)


def test_all_explainers_face_the_same_draws_and_images_their_own(reference):
    values = reference.query("metric == 'draw'").pivot(index="image", columns="explainer", values="value")
    assert (values.nunique(axis=1) == 1).all()
    assert (values.nunique() == 5).all()


def test_the_callers_model_and_generators_are_left_alone():
    model = network().train()
    before = {name: value.clone() for name, value in model.state_dict().items()}
    states = torch.get_rng_state(), np.random.get_state()[1].copy(), random.getstate()
    bench.evaluate(model, IMAGES, LABELS, [noise, "saliency"], [draw])
    assert model.training and all(parameter.requires_grad for parameter in model.parameters())
    assert all(torch.equal(value, before[name]) for name, value in model.state_dict().items())
    assert torch.equal(torch.get_rng_state(), states[0])
    assert np.array_equal(np.random.get_state()[1], states[1]) and random.getstate() == states[2]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda images: torch.ones(1, 12, 16), 192),
        (lambda images: np.ones((1, 1, 12, 16)), 192),
        (lambda images: torch.ones(1, 3, 12, 16, dtype=torch.float64, requires_grad=True), 3 * 192),
        (lambda images: [np.ones((3, 4), dtype=bool)], 192),
    ],
)
def test_every_form_of_map_becomes_one_number_a_pixel(make, expected):
    assert set(scores([lambda model, images, targets: make(images)], [total])["value"]) == {expected}


def raises(model, images, targets):
    raise KeyError("my fault")


def exits(model, images, targets):
    sys.exit(3)


def channels_last(model, images, targets):
    return images.permute(0, 2, 3, 1)


def returns_nothing(model, images, targets):
    pass


def returns_nan(model, images, targets):
    return images * torch.nan


def changes_weights(model, images, targets):
    next(model.parameters()).data.neg_()
    return images


def changes_mode(model, images, targets):
    model.train()
    return images


def changes_images(model, images, targets):
    targets.zero_()
    return images.neg_()


def leaves_a_hook(model, images, targets):
    model.layer("0").register_forward_hook(lambda module, inputs, output: output * 0)
    torch.set_grad_enabled(False)
    return images


@pytest.mark.parametrize(
    ("culprit", "status", "cause"),
    [
        (raises, "failed", "KeyError: 'my fault'"),
        (exits, "failed", "SystemExit"),
        (channels_last, "failed", "[1, 12, 16, 3]"),
        (returns_nothing, "failed", "None"),
        (returns_nan, "failed", "NaN"),
        (changes_weights, "failed", "changed the model"),
        (changes_mode, "failed", "changed the model"),
        (changes_images, "ok", ""),
        (leaves_a_hook, "ok", ""),
    ],
)
def test_a_faulty_explainer_spoils_only_its_own_cells(reference, culprit, status, cause):
    table = scores([culprit, *EXPLAINERS[:2]], [METRICS[3], logit])
    own = table[table["explainer"] == culprit.__name__]
    assert len(own) == 10 and set(own["status"]) == {status}
    assert own["detail"].str.contains(cause, regex=False).all()
    assert own["value"].isna().all() == (status == "failed")
    expected = reference.query(
        "explainer in ('saliency', 'integrated_gradients') and metric in ('deletion', 'logit')"
    )
    assert_same_scores(table.drop(own.index), expected)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (lambda maps: [1.0, 2.0], "failed"),
        (lambda maps: [float("inf")], "failed"),
        (lambda maps: [None], "failed"),
        (lambda maps: maps.zero_().sum(), "ok"),
        (lambda maps: [bench.Score(3.0, "undefined", "why")], "undefined"),
    ],
)
def test_a_faulty_metric_spoils_only_its_own_cells(body, status):
    culprit = bench.metric(higher_is_better=True, name="culprit")(
        lambda model, images, targets, maps: body(maps)
    )
    table = scores([lambda model, images, targets: images], [culprit, total])
    assert set(table.query("metric == 'culprit'")["status"]) == {status}
    assert table.query("status != 'ok'")["value"].isna().all()
    assert table.query("metric == 'total'")["value"].to_numpy() == pytest.approx(
        IMAGES.sum((1, 2, 3)).numpy(), 1e-5
    )


def test_one_bad_image_leaves_the_rest_of_its_batch():
    sizes = []

    @bench.explainer(batched=True)
    def picky(model, images, targets):
        sizes.append(len(images))
        return torch.where((images == IMAGES[3]).flatten(1).all(1)[:, None, None, None], torch.nan, images)

    table = scores([picky], [total, "lipschitz"], batch_size=5)
    assert sizes[0] == 5
    assert table.query("metric == 'total'")["status"].tolist() == ["ok", "ok", "ok", "failed", "ok"]
    # Image b loses its one partner.
    assert table.query("metric == 'lipschitz'")["status"].tolist() == [
        "ok",
        "undefined",
        "ok",
        "failed",
        "ok",
    ]


def test_a_repeat_takes_the_batch_that_the_map_was_made_in():
    sizes = []

    @bench.explainer(batched=True)
    def rounded(model, images, targets):
        """As on a GPU, the batch's size leaves a trace in the result."""
        sizes.append(len(images))
        return images + 1e-3 * len(images)

    table = scores([rounded], ["stability", "stability_rank"], batch_size=3)
    assert sizes == [3, 3, 2, 2]
    assert table.query("metric == 'stability'")["value"].tolist() == [100] * 5


def test_a_batched_explainer_that_draws_is_not_stable():
    drawing = bench.explainer(batched=True)(lambda model, images, targets: torch.randn_like(images))
    assert scores([drawing], ["stability"], batch_size=5)["value"].tolist() == [0] * 5


@pytest.mark.parametrize("batch_size", [1, 5])
def test_running_out_of_memory_between_a_map_and_its_repeat_is_not_instability(batch_size):
    calls = []

    @bench.explainer(batched=True)
    def rounded(model, images, targets):
        calls.append(model.batch_size)
        if len(calls) > 1 and model.batch_size == calls[0]:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return images + 1e-3 * model.batch_size

    assert scores([rounded], ["stability"], batch_size=batch_size)["value"].tolist() == [100] * 5


def test_running_out_of_memory_halves_the_batch_and_carries_on():
    def hungry(model, images, targets):
        if model.batch_size > 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return images

    assert set(scores([hungry], [total])["status"]) == {"ok"}


@pytest.mark.cuda
def test_a_full_gpu_halves_the_batch_and_carries_on():
    model = nn.Sequential(
        nn.Conv2d(3, 64, 3), nn.ReLU(), nn.Conv2d(64, 64, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    )
    images = torch.rand(2, 3, 200, 200)
    explainers = ["integrated_gradients", {"use": "rise", "samples": 200}]
    expected = bench.evaluate(model, images, [0, 1], explainers, [total], device="cuda").scores
    torch.cuda.empty_cache()
    failures = torch.cuda.memory_stats()["num_ooms"]
    room = torch.cuda.memory_reserved() + 500e6
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.get_device_properties(0).total_memory)
    try:
        squeezed = bench.evaluate(model, images, [0, 1], explainers, [total], device="cuda").scores
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    assert set(squeezed["status"]) == {"ok"}
    assert_same_scores(squeezed, expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"images": IMAGES.permute(0, 2, 3, 1)}, r"\[N, C, H, W\]"),
        ({"images": IMAGES * 4 - 2}, "before normalisation"),
        ({"labels": [0, 1]}, "as many labels"),
        ({"labels": [0, 1, 2, 0, 1]}, "each label"),
        ({"labels": list("xyzxy")}, "3 classes"),
        ({"masks": np.ones((5, 3, 3))}, "masks are"),
        ({"ids": ["a", "a", "b", "c", "d"]}, "same id"),
        ({"explainers": ["limme"]}, "'lime'"),
        ({"sed": 1}, "'seed'"),
        ({"model": "resnet"}, "torch.nn.Module"),
    ],
)
def test_bad_arguments_name_their_cause(changes, cause):
    arguments = {
        "model": network(),
        "images": IMAGES,
        "labels": LABELS,
        "explainers": ["edges"],
        "metrics": [total],
    }
    with pytest.raises(bench.BadInput, match=cause):
        bench.evaluate(**arguments | changes)


def test_bytes_and_floats_give_the_same_scores():
    pixels = (IMAGES * 255).to(torch.uint8)
    tables = [
        bench.evaluate(network(), images, LABELS, [noise], [total, "lipschitz"]).scores
        for images in (pixels, pixels.numpy() / np.float32(255))
    ]
    assert_same_scores(*tables)
