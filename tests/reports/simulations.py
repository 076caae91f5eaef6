"""The simulations behind docs/statistics.md. `python -m tests.reports.simulations` prints their figures."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

from bench.reports.ranking import pairs_of, rank
from bench.reports.statistics import differences, estimate, interval, partner_inflation

GROUPS = {
    "single images": [1] * 20,
    "lesions of 1 to 3": [3, 3, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1],
    "5 groups of 4": [4] * 5,
    "one patient has 8": [8, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1],
}
# Each turns standard normal scores into others, and has their true mean and bounds.
SHAPES = {
    "normal": (lambda z: z, 0.0, (None, None)),
    "lognormal, σ = 0.5": (lambda z: np.exp(z / 2), np.exp(1 / 8), (0, None)),
    "lognormal, σ = 1": (np.exp, np.exp(1 / 2), (0, None)),
    "binary, 50%": (lambda z: 100.0 * (z > 0), 50.0, (0, 100)),
    "binary, 97.7%": (lambda z: 100.0 * (z > -2), 97.725, (0, 100)),
}


def clustered(rng, rows, sizes):
    """Standard normal scores [rows, N] that correlate by 0.6 within a group, and the groups [N]."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    shared = rng.normal(size=(rows, len(sizes)))[:, groups]
    return np.sqrt(0.6) * shared + np.sqrt(0.4) * rng.normal(size=shared.shape), groups


def coverage(shape, sizes, trials=20_000):
    transform, truth, bounds = SHAPES[shape]
    scores, groups = clustered(np.random.default_rng(0), trials, sizes)
    low, high = interval(estimate(transform(scores), groups), bounds, binary=shape.startswith("binary"))
    return np.mean((low <= truth) & (truth <= high))


def told_apart(scores, groups, binary=False, inflation=None):
    """Whether any of the explainers, the rows of `scores`, is ranked below another."""
    controls = np.zeros(len(scores), dtype=bool)
    first, second = pairs_of(controls)
    factors = 1.0 if inflation is None else np.maximum(inflation[first], inflation[second])
    gaps = estimate(differences(scores[first], scores[second]), groups, inflation=factors)
    return rank(gaps, 1, controls, ~controls, binary).ranks.max() > 1


def false_findings(shape, sizes, trials=1000):
    """The share of trials in which ten equally good explainers do not all share rank 1."""
    rng = np.random.default_rng(1)
    scores, groups = clustered(rng, trials * 11, sizes)
    difficulty, noise = np.split(scores.reshape(trials, 11, -1), [1], axis=1)
    tables = SHAPES[shape][0]((difficulty + noise) / np.sqrt(2))
    return np.mean([told_apart(table, groups, shape.startswith("binary")) for table in tables])


def detection(gap, sizes, trials=500):
    """How often the better of two explainers is found, `gap` standard deviations of the differences ahead."""
    scores, groups = clustered(np.random.default_rng(2), trials, sizes)
    return np.mean([told_apart(np.stack([row + gap, 0 * row]), groups) for row in scores])


def lipschitz(rng, rows, dimensions, explainers=1, n=20):
    """Same-class Lipschitz values and partners, each [rows, explainers, n], of images that are points.

    Images differ in contrast, so the plainest is the partner of many. Maps are half image and half noise.
    """
    images = rng.normal(size=(rows, 1, n, dimensions)) * np.exp(0.3 * rng.normal(size=(rows, 1, n, 1)))
    maps = images + rng.normal(size=(rows, explainers, n, dimensions))
    maps /= np.linalg.norm(maps, axis=-1, keepdims=True)
    ratios = _distances(maps) / (_distances(images) + np.eye(n)) - np.eye(n)
    return ratios.max(-1), ratios.argmax(-1)


def lipschitz_coverage(dimensions, inflate=True, trials=2000):
    values, partners = (part[:, 0] for part in lipschitz(np.random.default_rng(3), trials, dimensions))
    return _partner_coverage(values, partners, inflate)


def real_lipschitz_coverage(data, inflate=True, trials=2000):
    """Classes of 20 drawn from 600 HAM10000 images at 40 x 30, whose maps are their standardised edges."""
    paths = sorted((data / "ham10000").glob("*part_1/*.jpg"))[:600]
    images = np.array([Image.open(path).resize((40, 30)) for path in paths]) / 255
    maps = np.hypot(*np.gradient(images.mean(-1), axis=(1, 2))).reshape(len(images), -1)
    maps = (maps - maps.mean(1, keepdims=True)) / maps.std(1, keepdims=True)
    same = np.eye(len(images))
    ratios = _distances(maps) / (_distances(images.reshape(len(images), -1)) + same) - same
    drawn = np.random.default_rng(5).random((trials, len(images))).argsort(1)[:, :20]
    tables = ratios[drawn[:, :, None], drawn[:, None]]
    return _partner_coverage(tables.max(-1), tables.argmax(-1), inflate)


def _partner_coverage(values, partners, inflate):
    inflation = partner_inflation(partners) if inflate else 1.0
    low, high = interval(estimate(values, np.arange(20), inflation=inflation))
    return np.mean((low <= values.mean()) & (values.mean() <= high))


def lipschitz_false_findings(dimensions, inflate=True, trials=300):
    values, partners = lipschitz(np.random.default_rng(4), trials, dimensions, explainers=10)
    factors = [partner_inflation(others) if inflate else None for others in partners]
    return np.mean([told_apart(v, np.arange(20), inflation=f) for v, f in zip(values, factors, strict=True)])


def _distances(points):
    gram = points @ points.swapaxes(-1, -2)
    squares = np.diagonal(gram, axis1=-1, axis2=-2)
    return np.sqrt(np.maximum(squares[..., None] + squares[..., None, :] - 2 * gram, 0))


if __name__ == "__main__":
    for measure in (coverage, false_findings):
        print(f"\n| {measure.__name__} |", " | ".join(GROUPS), "|")
        for shape in SHAPES:
            print(f"| {shape} |", " | ".join(f"{measure(shape, g):.1%}" for g in GROUPS.values()), "|")
    for gap in (0.5, 1.0):
        print(f"| detection of {gap} |", " | ".join(f"{detection(gap, g):.0%}" for g in GROUPS.values()), "|")
    for measure in (lipschitz_coverage, lipschitz_false_findings):
        for inflate in (False, True):
            figures = " | ".join(f"{measure(dimensions, inflate):.1%}" for dimensions in (4, 16, 64))
            print(f"| {measure.__name__}, {inflate=} | {figures} |")
    if data := os.environ.get("BENCH_TEST_DATA"):
        for inflate in (False, True):
            print(f"| real images, {inflate=} | {real_lipschitz_coverage(Path(data), inflate):.1%} |")
