"""Whole workloads: the peer script's time over that of `bench.evaluate`, which starts from an empty cache."""

from dataclasses import replace

import numpy as np
import pytest

import bench
from tests.harness import explain
from tests.speed import peer as script
from tests.speed.agreement import SAME, SAMPLED, correlation, gap
from tests.speed.bed import CLASSES, DEVICE, ON_GPU, WARM_UP_SIZE, bed_of, briefly, counted, timed

PAPER = (["integrated_gradients", "lime"], ["lipschitz", "stability", "fidelity"])
GRID = (
    ["saliency", "integrated_gradients", "grad_cam", "lime", "kernel_shap", "occlusion"],
    ["deletion", "faithfulness_correlation", "max_sensitivity", "avg_sensitivity", "sparseness"],
)
DRAWING = {"lime", "kernel_shap"}
# The largest gap between scores: for a deterministic explainer, and for one that draws. Both sides draw their
# own subsets and noise, and a correlation over 100 subsets has a standard error of 0.1.
GAPS = {
    "lipschitz": (0.01, 0.25),
    "stability": (0, 0),
    "fidelity": (0, 0.5),
    "deletion": (0.02, 0.15),
    "faithfulness_correlation": (0.45, 0.45),
    "max_sensitivity": (0.6, 0.75),
    "avg_sensitivity": (0.5, 0.7),
    "sparseness": (0.005, 0.25),
}


def peer_paper(peer, images, labels):
    """Maps by explainer, and scores by explainer and metric."""
    targets = peer.logits(images).argmax(1)
    fits = [peer.lime_fit(image, target) for image, target in zip(images, targets, strict=True)]
    maps = {
        "integrated_gradients": peer.integrated_gradients(images, targets),
        "lime": np.array([values for values, _ in fits]),
    }
    scores = {
        ("integrated_gradients", "fidelity"): np.full(len(images), 100),
        ("lime", "fidelity"): 100 * (np.array([predicted for _, predicted in fits]) == targets.cpu().numpy()),
    }
    for name, first in maps.items():
        second = getattr(peer, name)(images, targets)
        scores[name, "stability"] = 100 * (abs(first - second).max((1, 2)) <= 1e-5 * abs(first).max((1, 2)))
        scores[name, "lipschitz"] = script.lipschitz(images, first, labels)
    return maps, scores


def peer_grid(peer, images, labels):
    targets = peer.logits(images).argmax(1)
    maps, scores = {}, {}
    for name in GRID[0]:
        maps[name] = getattr(peer, name)(images, targets)
        given = (images, targets, maps[name])
        additive = script.spread(maps[name]) if name in DRAWING else maps[name]
        scores[name, "deletion"] = peer.deletion(*given)
        scores[name, "faithfulness_correlation"] = peer.faithfulness_correlation(images, targets, additive)
        scores[name, "max_sensitivity"] = peer.sensitivity("MaxSensitivity", name, *given)
        scores[name, "avg_sensitivity"] = peer.sensitivity("AvgSensitivity", name, *given)
        scores[name, "sparseness"] = peer.quantus("Sparseness", *given, normalise_func=script.by_mean)
    return maps, scores


def evaluated(bed, workload):
    scores = bench.evaluate(
        bed.model, bed.images, bed.labels, *workload, classes=CLASSES, device=DEVICE
    ).scores
    return scores.sort_values("image", key=lambda ids: ids.astype(int))


def first(bed, count):
    return replace(bed, images=bed.images[:count], labels=bed.labels[:count])


@pytest.mark.parametrize(
    ("name", "architecture", "counts", "targets"),
    [
        pytest.param("paper", "paper_cnn", (6, 2), (6, 30), id="study"),
        pytest.param("grid", "paper_cnn", (1, 1), (8, 20), id="grid_cnn"),
        pytest.param("grid", "resnet18", (1, 1), (2, 15), id="grid_resnet"),
    ],
)
def test_workload(name, architecture, counts, targets, real_data, fair, once, report):
    workload, peer_script = (PAPER, peer_paper) if name == "paper" else (GRID, peer_grid)
    tiny = bed_of(real_data, "paper_cnn", 2, WARM_UP_SIZE)
    evaluated(tiny, (map(briefly, workload[0]), workload[1]))
    peer_script(script.Peer(tiny.model, 10, 10, samples=40), tiny.images.to(DEVICE), tiny.labels)

    bed = bed_of(real_data, architecture, counted("IMAGES", counts[0], 200))
    few = first(bed, counted("PEER_IMAGES", counts[1], 2 * counts[1]))
    peer, images = script.tuned(bed), few.images.to(DEVICE)
    ours, scores = once(lambda: evaluated(bed, workload))
    theirs, (peer_maps, peer_scores) = timed(lambda: peer_script(peer, images, few.labels))
    ours, theirs = ours / len(bed.images), (theirs + peer.spared) / len(images)
    report(
        "Workloads",
        {
            "workload": name,
            "model": bed.name,
            "images (peer, bench)": f"{len(images)}, {len(bed.images)}",
            "peer, s an image": theirs,
            "its sensitivity samples": f"{script.NEARBY} timed, scaled to 5" if peer.spared else "",
            "bench, s an image": ours,
            "ratio": theirs / ours,
            "target": targets[ON_GPU],
            "met": "yes" if theirs / ours >= targets[ON_GPU] else "no",
        },
    )
    assert set(scores["status"]) <= {"ok", "by_definition", "undefined"}, set(scores["detail"])

    if "lipschitz" in workload[1] and len(images) < len(bed.images):
        scores = evaluated(few, workload)  # It depends on the other images.
    values = scores.groupby(["explainer", "metric"])["value"]
    predicted, faults = peer.logits(images).argmax(1), []
    for explainer, maps in peer_maps.items():
        drawing = explainer in DRAWING
        alike = correlation(explain(explainer, bed.model, images, predicted).maps.cpu(), maps)
        gaps = {
            metric: gap(
                metric, values.get_group((explainer, metric))[: len(images)], peer_scores[explainer, metric]
            )
            for metric in workload[1]
        }
        title = f"Agreement on {name}, {bed.name}: correlation between maps, and gaps between scores"
        report(title, {"explainer": explainer, "maps": alike, **gaps})
        faults += [] if alike >= (SAMPLED if drawing else SAME) else [(explainer, "maps", alike)]
        faults += [(explainer, m, found) for m, found in gaps.items() if not found <= GAPS[m][drawing]]
    assert not faults
