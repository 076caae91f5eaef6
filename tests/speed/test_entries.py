"""Seconds an image for each explainer and metric at its defaults, beside its library called directly.

`bench` is timed through the unit of work, as a run calls it, so that start-up stays out of figures of a few
milliseconds. `test_overhead` measures what the rest of a run adds to each image.
"""

import math
import time
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import median

import numpy as np
import pytest
import torch

import bench
from bench.catalogue import builtins
from bench.core.needs import Members
from bench.core.prepare import prepare
from bench.suite.entries import entry_of
from bench.work.allocator import keeping_memory
from bench.work.unit import Job, Sample, Setup, Unit
from bench.work.worker import Worker
from tests.speed.agreement import correlation, gap
from tests.speed.bed import CLASSES, DEVICE, WARM_UP_SIZE, Bed, bed_of, briefly, counted, timed
from tests.speed.libraries import EXPLAINERS, METRICS, SCORED
from tests.speed.peer import Peer, tuned

ENOUGH_SECONDS = 1
ROUNDS = 3
UNIT_IMAGES = counted("UNIT_IMAGES", 1, 16)
IMAGE_METRICS, SET_METRICS = (
    [name for name, found in builtins("metric").items() if found.declaration.scope == scope]
    for scope in ("image", "set")
)
OWN_EXPLAINERS = [
    name
    for name, found in builtins("explainer").items()
    if not (found.declaration.control or found.declaration.prefix or found.declaration.stored)
    and found.declaration.family != "attention"
]


@dataclass
class Sides:
    """Each side's `(seconds, results)` for the images in `rows`."""

    bed: Bed
    peer: Peer

    @cached_property
    def images(self):
        return self.bed.images.to(DEVICE)

    @cached_property
    def targets(self):
        return self.peer.logits(self.images).argmax(1)

    @cached_property
    def masks(self):
        """The central quarter. No timing depends on where a mask is."""
        height, width = self.images.shape[2:]
        masks = np.zeros((len(self.images), height, width), dtype=bool)
        masks[:, height // 4 : 3 * height // 4, width // 4 : 3 * width // 4] = True
        return masks

    @cached_property
    def prepared(self):
        return prepare(self.bed.model, self.images[:1])

    def library(self, library, name, rows):
        given = [self.images[rows], self.targets[rows]]
        if name in METRICS:
            given += [EXPLAINERS[SCORED.get(name, "saliency")].call(self.peer, *given), self.masks[rows]]
        return timed(lambda: library.call(self.peer, *given))

    def worker(self, name, kind, few_samples=False):
        explainer = name if kind == "explainer" else SCORED.get(name, "saliency")
        setup = Setup(
            {explainer: entry_of(briefly(explainer) if few_samples else explainer, "explainer")},
            {name: entry_of(name, "metric")} if kind == "metric" else {},
            background=(self.bed.images[:100].numpy(), self.bed.labels[:100]),
        )
        return Worker(setup, lambda _: self.prepared, DEVICE)

    def ours(self, worker, rows):
        """The time between a unit's results goes to the later one, so a metric is not charged for its map."""
        [explainer], metrics = worker.setup.explainers, {name: name for name in worker.setup.metrics}
        seconds, results = 0.0, []
        for at in range(0, len(rows), UNIT_IMAGES):
            samples = [
                Sample(
                    str(row), self.bed.images[row].numpy(), int(self.targets[row]), {"mask": self.masks[row]}
                )
                for row in rows[at : at + UNIT_IMAGES]
            ]
            jobs = [Job(place, explainer, sample.id, None, metrics) for place, sample in enumerate(samples)]
            start = time.perf_counter()
            for result in worker.run(Unit("model", samples, jobs)):
                # An audit has done its work by the time that it finds its region missing.
                searched = result.record["detail"].startswith(("found no ", "the image has no "))
                assert searched or result.record["status"] in ("ok", "by_definition", "undefined"), (
                    result.record
                )
                if not metrics or result.key != result.map_key:
                    seconds += time.perf_counter() - start
                    results.append(result.record["value"] if metrics else (result.arrays or {})["maps"][0])
                start = time.perf_counter()
        return seconds, results


@pytest.fixture(scope="module")
def tiny(real_data):
    bed = bed_of(real_data, "paper_cnn", 2, WARM_UP_SIZE)
    return Sides(bed, Peer(bed.model, 10, 10, samples=40, background=bed.images.to(DEVICE)))


@pytest.fixture(scope="module")
def sides(real_data):
    bed = bed_of(real_data, "paper_cnn", 1 + ROUNDS * counted("IMAGES", 32, 200))
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        return Sides(bed, tuned(bed))


@keeping_memory()
def steady(runs, available):
    """For each side's `run(rows)`: seconds an image, and the first image's result.

    The sides take turns, and each gets its median round, so that a busy moment on the machine decides
    nothing. The first image only says how many to time. Each round has other images, because the engine and
    the segmenter remember their last ones. A side that takes seconds an image has one round. Both sides
    have the allocator setting of a run.
    """
    firsts = [run([0]) for run in runs]
    rounds = [[] for _ in runs]
    for turn in range(ROUNDS):
        for run, (seconds, _), times in zip(runs, firsts, rounds, strict=True):
            if turn == 0 or seconds < 3 * ENOUGH_SECONDS:
                rows = list(range(1 + turn, available, ROUNDS))[: math.ceil(ENOUGH_SECONDS / seconds)]
                times.append(run(rows)[0] / len(rows))
    return [(median(times), results[:1]) for times, (_, results) in zip(rounds, firsts, strict=True)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("kind", "name"), [*(("explainer", n) for n in OWN_EXPLAINERS), *(("metric", n) for n in IMAGE_METRICS)]
)
def test_entry(kind, name, tiny, sides, fair, once, report):
    library, count = (EXPLAINERS if kind == "explainer" else METRICS).get(name), len(sides.images)
    tiny.ours(tiny.worker(name, kind, few_samples=True), [0])
    runs = [partial(sides.ours, sides.worker(name, kind))]
    if library is not None:
        tiny.library(library, name, [0])
        runs.append(partial(sides.library, library, name))
    (ours, results), *others = once(lambda: steady(runs, count))[1]
    title, row = f"Seconds an image for each {kind}: {sides.bed.name}", {kind: name, "bench": ours}
    if library is None:
        report(title, row)
        return
    [(theirs, expected)] = others
    measure, found = ("correlation", correlation) if kind == "explainer" else ("gap", partial(gap, name))
    found = None if library.limit is None else found(results, expected)
    row |= {"library": library.name, "its time": theirs, "ratio": theirs / ours}
    report(title, row | {"within 10%": "yes" if ours <= 1.1 * theirs else "no", measure: found})
    assert found is None or (found >= library.limit if kind == "explainer" else found <= library.limit)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["sparseness", "complexity", "pointing_game", "relevance_mass"])
def test_against_quantus_with_its_checks(name, sides, once, report):
    """`test_entry` spares Quantus its checks on the maps, which a script that follows its docs pays for."""
    runs = [partial(sides.ours, sides.worker(name, "metric")), partial(sides.library, METRICS[name], name)]
    (ours, results), (theirs, expected) = once(lambda: steady(runs, len(sides.images)))[1]
    row = {"metric": name, "bench": ours, "Quantus": theirs, "ratio": theirs / ours}
    report("Seconds an image, with Quantus's checks on", row)
    assert gap(name, results, expected) <= METRICS[name].limit


@pytest.mark.parametrize("name", SET_METRICS)
def test_set_metric(name, sides, once, report):
    """These compare images with each other, so their time an image grows with the number of images."""
    images, entry = sides.bed.images.numpy(), entry_of(name, "metric")
    maps, ids = sides.peer.saliency(sides.images, sides.targets), np.arange(len(images)).astype(str)
    predicted = sides.targets.cpu().numpy()
    members = Members(
        ids,
        ids,
        sides.bed.labels,
        predicted,
        ids,
        maps.__getitem__,
        images.__getitem__,
        lambda _, make: make(),
    )
    compute = entry.load()
    seconds, scores = once(lambda: compute(members, **entry.options))
    report(
        "Seconds an image for each set metric",
        {"metric": name, "images": len(ids), "bench": seconds / len(ids)},
    )
    assert len(scores) == len(ids)


def test_overhead(sides, once, report):
    """A run of a control and a metric that compute next to nothing, on one image and on all."""
    bed = sides.bed

    def run(count):
        images, labels = bed.images[:count], bed.labels[:count]
        return bench.evaluate(
            bed.model, images, labels, ["random"], ["fidelity"], classes=CLASSES, device=DEVICE
        )

    run(1)
    one, _ = timed(lambda: run(1))
    many, results = once(lambda: run(len(bed.images)))
    each = (many - one) / (len(bed.images) - 1)
    report("What a run adds: predictions, cache and tables", {"start-up, s": one - each, "s an image": each})
    assert len(results.scores) == len(bed.images)
