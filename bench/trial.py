"""One call of an explainer or metric on a tiny model and images, by the code that a run uses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor, nn

from .core import NotApplicable, Score, Undefined
from .core.entry import Entry
from .core.needs import Members
from .core.prepare import prepare
from .core.prepared import Prepared
from .suite.entries import entry_of
from .work.caller import Caller, Subject
from .work.isolation import Condition, seeded
from .work.maps import split
from .work.scores import as_scores, score_of_error
from .work.unit import Sample, Setup

SHAPE = (3, 24, 32)
"""Not square, so that a transposed map is caught."""
CLASSES = 3
IMAGES = 4

Outcome = np.ndarray | Score
"""One image's map or value, or else the status that it has in place of one."""


def gradient_times_input(model: nn.Module, images: Tensor, targets: Tensor) -> Tensor:
    logits = model(images.requires_grad_()).gather(1, targets[:, None])
    return torch.autograd.grad(logits.sum(), images)[0] * images


@dataclass(frozen=True)
class Trial:
    """The circumstances of a call. A check changes one, and compares the outcomes."""

    order: Sequence[int] = tuple(range(IMAGES))
    together: bool = False
    """All the images in one call."""
    brightness: float = 1.0
    channels: int = SHAPE[0]
    weights: int = 0
    """The seed of the model's weights."""
    target: int = 0
    """Of the first image. The next image has the next class."""
    seed: int = 0
    explainer: Callable[..., Any] = gradient_times_input
    """What makes the maps that a metric scores."""


@dataclass
class Candidate:
    """An entry on trial, and what it has been seen to do to its arguments."""

    entry: Entry
    touched: set[str] = field(default_factory=set)
    """Of `images`, `targets`, `maps` and `fittings`. A change to the model's weights or mode is an error."""

    def run(self, trial: Trial) -> list[Outcome]:
        """An outcome for each image, in the order of the images' numbers. Errors pass through."""
        pixels = _pixels()[:, : trial.channels] * np.float32(trial.brightness)
        setup = Setup({}, {}, trial.seed, background=(pixels, np.arange(IMAGES) % CLASSES))
        caller = Caller(_model(trial.weights, trial.channels), "cpu", setup)
        subjects = [
            Subject(Sample(str(at), pixels[at], (trial.target + at) % CLASSES, _masks()))
            for at in trial.order
        ]
        whole = trial.together or self.entry.declaration.scope == "set"
        outcomes: list[Outcome] = []
        for batch in [subjects] if whole else [[subject] for subject in subjects]:
            try:
                outcomes += self._call(caller, batch, entry_of(trial.explainer, "explainer"))
            except (NotApplicable, Undefined) as error:
                outcomes += [score_of_error(error)] * len(batch)
        return [outcomes[at] for at in np.argsort(trial.order)]

    def _call(self, caller: Caller, batch: list[Subject], explainer: Entry) -> list[Outcome]:
        entry = replace(self.entry, load=lambda: self._watched)
        if entry.declaration.kind == "explainer":
            return list(caller.explain(entry, batch).maps.numpy())
        explanations = [split(caller.explain(explainer, [subject]))[0] for subject in batch]
        if entry.declaration.scope == "set":
            members = _members(batch, np.concatenate([one.maps.numpy() for one in explanations]))
            scores = as_scores(self.entry.load()(members, **entry.options), len(batch))
        else:
            scores = caller.score(entry, explainer, batch, explanations)
        if failed := [score for score in scores if score.status == "failed"]:
            raise ValueError(failed[0].detail)
        return [score if score.value is None else np.array(score.value) for score in scores]

    def _watched(self, model: Prepared, *tensors: Tensor, **options: Any) -> Any:
        before, copies = Condition.of(model), [tensor.clone() for tensor in tensors]
        returned = self.entry.load()(model, *tensors, **options)
        for name, tensor, copy in zip(("images", "targets", "maps"), tensors, copies, strict=False):
            if not torch.equal(tensor, copy):
                self.touched.add(name)
        if not self.entry.builtin and Condition.of(model).fittings != before.fittings:
            self.touched.add("fittings")
        return returned


@cache
def _pixels() -> np.ndarray:
    """[IMAGES, C, H, W]: patches of colour under a little grain."""
    rng = np.random.default_rng(0)
    patches = gaussian_filter(rng.standard_normal((IMAGES, *SHAPE)), (0, 0, 3, 3))
    return np.clip(0.5 + 2 * patches + 0.03 * rng.standard_normal(patches.shape), 0, 1).astype(np.float32)


def _masks() -> dict[str, np.ndarray]:
    mask = np.zeros(SHAPE[1:], dtype=bool)
    mask[6:16, 8:22] = True
    return {"mask": mask}


def _model(weights: int, channels: int) -> Prepared:
    with seeded(weights, torch.device("cpu")):
        net = nn.Sequential(
            *(nn.Conv2d(channels, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(8, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Flatten(), nn.Linear(8 * (SHAPE[1] // 4) * (SHAPE[2] // 4), CLASSES)),
        )
        for part in net:
            if isinstance(part, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(part.weight)
    return prepare(net, torch.tensor(_pixels()[:1, :channels]))


def _members(subjects: list[Subject], maps: np.ndarray) -> Members:
    ids = np.array([subject.sample.id for subject in subjects])
    labels = np.full(len(ids), "one class")
    pixels = np.stack([subject.sample.pixels for subject in subjects])
    return Members(
        *(ids, ids, labels, labels),
        digests=np.array([subject.digest for subject in subjects]),
        maps=lambda rows: maps[np.asarray(rows)],
        images=lambda rows: pixels[np.asarray(rows)],
        shared=subjects[0].share,
    )
