"""How often the gate raises a false alarm, and how often it finds a drop. Run it to print the rates."""

import numpy as np

from bench.core import Declaration
from bench.reports.gate.settings import Gate
from bench.reports.gate.shifts import Pairing, shift_checks
from bench.reports.gate.tolerances import tolerance
from bench.reports.sheets import ALL, Sheet

SIDE = 10
GROUPS = 50
NOISES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "lognormal": lambda rng, shape: (rng.lognormal(size=shape) - 1.649) / 2.161,
    "Student's, 3 degrees": lambda rng, shape: rng.standard_t(3, size=shape) / 3**0.5,
}


class Grid:
    """10 explainers by 10 metrics, as the rows of one sheet, on classes of 50 groups of one or two images.

    A score is its image's own level plus noise of the same size, half of whose variance its group shares.
    """

    def __init__(self, seed, noise="normal", classes=3):
        self.rng, self.noise = np.random.default_rng(seed), NOISES[noise]
        self.groups = np.repeat(np.arange(classes * GROUPS), 1 + (np.arange(classes * GROUPS) % 3 == 0))
        self.labels = self.groups // GROUPS
        self.levels = self.rng.normal(size=(SIDE * SIDE, len(self.groups)))
        self.parts = np.array([self.labels >= 0, *(self.labels == k for k in range(classes))])

    def run(self, drop=0.0, training=0.0):
        """`drop` is in standard deviations of the paired differences, in the first cell and class.
        `training` is the standard deviation by which a training seed moves each cell's mean in each class.
        """
        rows, images = self.levels.shape
        shared = self.noise(self.rng, (rows, self.groups[-1] + 1))[:, self.groups]
        values = self.levels + (shared + self.noise(self.rng, (rows, images))) / 2**0.5
        values += training * self.rng.normal(size=(rows, self.labels[-1] + 1))[:, self.labels]
        values[0, self.labels == 0] -= drop * 2**0.5
        names, zeros = list(map(str, range(rows))), np.zeros((rows, images), int)
        return Sheet(
            *("model", "metric", Declaration("metric", "metric"), names, np.zeros(rows, bool)),
            *((None, None), False, values, zeros, zeros - 1, np.arange(images)),
            *(self.groups, self.labels, zeros[0]),
        )

    def regressions(self, baselines, new):
        (base, *seeds), on = baselines, np.ones(SIDE * SIDE, bool)
        tolerances = tolerance("score", base, Gate(), seeds, self.parts)
        pairings = [
            Pairing(
                "score", str(k - 1) if k else ALL, base.only(part), new.only(part), base.images, on, own, ~on
            )
            for k, (part, own) in enumerate(zip(self.parts, tolerances, strict=True))
        ]
        return {(one.explainer, one.part) for one in shift_checks(pairings) if one.verdict == "regression"}


def false_alarms(trials, noise="normal", classes=3, seeds=1, training=0.0):
    grids = (Grid(trial, noise, classes) for trial in range(trials))
    found = (
        grid.regressions([grid.run(0, training) for _ in range(seeds)], grid.run(0, training))
        for grid in grids
    )
    return np.mean([bool(cells) for cells in found])


def detections(trials, noise="normal", classes=3, drop=1.0, seeds=1, training=0.0):
    grids = (Grid(trial, noise, classes) for trial in range(trials))
    found = (
        grid.regressions([grid.run(0, training) for _ in range(seeds)], grid.run(drop, training))
        for grid in grids
    )
    return np.mean([("0", "0") in cells for cells in found])


if __name__ == "__main__":
    for noise, classes in [*((name, 3) for name in NOISES), ("normal", 7)]:
        rates = false_alarms(200, noise, classes), detections(100, noise, classes)
        print(f"{noise}, {classes} classes: false alarms {rates[0]:.1%}, found {rates[1]:.0%}", flush=True)
    for seeds in (1, 3, 5):
        rates = false_alarms(50, seeds=seeds, training=0.5), detections(50, drop=4, seeds=seeds, training=0.5)
        print(
            f"{seeds} training seeds: false alarms {rates[0]:.0%}, a drop of 4 found {rates[1]:.0%}",
            flush=True,
        )
