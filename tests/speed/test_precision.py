"""What `precision: bf16` and `fp16` gain over float32, and how far they move the scores."""

import pytest

import bench
from tests.speed.bed import CLASSES, DEVICE, WARM_UP_SIZE, bed_of, briefly, counted, timed

EXPLAINERS = ["saliency", "lime", "occlusion"]
METRICS = ["deletion", "faithfulness_correlation", "sparseness"]


def evaluated(bed, precision, explainers=EXPLAINERS):
    results = bench.evaluate(
        bed.model,
        bed.images,
        bed.labels,
        explainers,
        METRICS,
        classes=CLASSES,
        device=DEVICE,
        precision=precision,
    )
    assert "failed" not in set(results.scores["status"]), set(results.scores["detail"])
    return results.scores.set_index(["metric", "explainer", "image"])["value"]


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_half(precision, real_data, once, report):
    tiny = bed_of(real_data, "paper_cnn", 1, WARM_UP_SIZE)
    for warmed in ("fp32", precision):
        evaluated(tiny, warmed, map(briefly, EXPLAINERS))
    bed = bed_of(real_data, "paper_cnn", counted("IMAGES", 1, 200))
    full_seconds, full = timed(lambda: evaluated(bed, "fp32"))
    seconds, half = once(lambda: evaluated(bed, precision))
    changes = (half - full).abs().groupby("metric")
    report(
        f"Lower precision on {', '.join(EXPLAINERS)}: each score's mean (and largest) change",
        {
            "precision": precision,
            "model": bed.name,
            "images": len(bed.images),
            "fp32, s an image": full_seconds / len(bed.images),
            "s an image": seconds / len(bed.images),
            "gain": full_seconds / seconds,
            **{metric: f"{change.mean():.2g} ({change.max():.2g})" for metric, change in changes},
        },
    )
    assert changes.max().max() > 0, "the precision was not used"
