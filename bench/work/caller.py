"""Calling an explainer or a metric on one model: its needs, its seed, and the checks on what it returns."""

from collections.abc import Callable, Hashable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from bench.core import Explanation, NotApplicable, Score
from bench.core.digest import array_digest, seed_of
from bench.core.entry import Entry
from bench.core.needs import Background
from bench.core.passes import Passes
from bench.core.prepared import Prepared

from .isolation import Condition, seeded
from .maps import as_explanation, joined, split
from .scores import as_scores
from .segmenter import Segmenter
from .unit import Sample, Setup

T = TypeVar("T")


@dataclass
class Subject:
    """An image while it is being worked on."""

    sample: Sample
    shared: dict[Hashable, Any] = field(default_factory=dict)
    explained: dict[Hashable, Explanation] = field(default_factory=dict)
    """Maps of it and of its altered copies, made in this process."""
    batches: dict[str, Sequence["Subject"]] = field(default_factory=dict)
    """By explainer, the images that it was explained with. A repeat takes them all, and so the same path."""

    @cached_property
    def digest(self) -> str:
        return array_digest(self.sample.pixels)

    def share(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self.shared:
            self.shared[key] = compute()
        return self.shared[key]

    def key(self, explainer: Entry, repeat: int) -> Hashable:
        """Of its map in `explained`."""
        return explainer.name, self.digest, self.sample.target, repeat

    def forget(self) -> None:
        for kept in (self.shared, self.explained, self.batches):
            kept.clear()


class Caller:
    def __init__(
        self, model: Prepared, device: str, setup: Setup, segmenter: Segmenter | None = None
    ) -> None:
        self.model = model
        self.device = torch.device(device)
        self.setup = setup
        self.segmenter = segmenter or Segmenter()
        self._passes = Passes(model)
        self._pristine: tuple[Prepared, Condition] | None = None

    def images(self, subjects: Sequence[Subject]) -> Tensor:
        return self._tensor([subject.sample.pixels for subject in subjects])

    def explain(
        self, explainer: Entry, subjects: Sequence[Subject], repeat: int = 0, model: Prepared | None = None
    ) -> Explanation:
        """The maps of `subjects`. `model` stands in for the caller's own."""
        if explainer.declaration.gradients and not self.model.differentiable:
            raise NotApplicable("the model has no gradients, as a hard vote has none")
        returned = self._call(explainer, subjects, (), {}, repeat, model)
        explanation = as_explanation(returned, self.images(subjects))
        if model is None:
            for subject, own in zip(subjects, split(explanation), strict=True):
                subject.explained[subject.key(explainer, repeat)] = own
        return explanation

    def score(
        self,
        metric: Entry,
        explainer: Entry,
        subjects: Sequence[Subject],
        explanations: Sequence[Explanation],
    ) -> list[Score]:
        if explainer.declaration.stored and "explain" in metric.declaration.needs:
            raise NotApplicable("these maps were made elsewhere, and the metric must run the explainer again")

        def explain(
            images: Tensor, targets: Tensor, *, repeat: int = 0, model: Prepared | None = None
        ) -> Explanation:
            return self._explain_again(explainer, subjects, images, targets, repeat, model)

        explanation = joined(explanations)
        more = {"explain": explain, "explanation": explanation, "explainer": explainer.declaration}
        return as_scores(self._call(metric, subjects, (explanation.maps,), more), len(subjects))

    def _explain_again(
        self,
        explainer: Entry,
        originals: Sequence[Subject],
        images: Tensor,
        targets: Tensor,
        repeat: int,
        model: Prepared | None,
    ) -> Explanation:
        if len(originals) > 1 and {"masks", "regions", "ids"} & set(explainer.declaration.needs):
            raise ValueError("it is not known which of the batch's images each altered one came from")
        original = originals[0]
        copies = [
            Subject(replace(original.sample, pixels=pixels, target=target), explained=original.explained)
            for pixels, target in zip(images.detach().float().cpu().numpy(), targets.tolist(), strict=True)
        ]
        if "segments" in explainer.declaration.needs:
            for copy in copies:
                self.segmenter.start(copy.digest, copy.sample.pixels)
        if model is not None:
            return joined([self.explain(explainer, [copy], repeat, model) for copy in copies])
        keys = [copy.key(explainer, repeat) for copy in copies]
        for copy, key in zip(copies, keys, strict=True):
            if key not in original.explained:
                unaltered = key == original.key(explainer, repeat)
                batch = original.batches.get(explainer.name) if unaltered else None
                self.explain(explainer, batch or [copy], repeat)
        return joined([original.explained[key] for key in keys])

    def _call(
        self,
        entry: Entry,
        subjects: Sequence[Subject],
        maps: tuple[Tensor, ...],
        more: dict[str, Any],
        repeat: int = 0,
        stand_in: Prepared | None = None,
    ) -> Any:
        declaration = entry.declaration
        seed = seed_of(
            self.setup.seed,
            subjects[0].digest,
            declaration.kind,
            declaration.stream or declaration.name,
            repeat,
        )
        model = self.model if stand_in is None else stand_in
        needs = {
            need: more[need] if need in more else self._supply(need, subjects, seed, model)
            for need in declaration.needs
        }
        options = entry.options
        if not entry.builtin:  # These outlive the call, and a plug-in might change them.
            options = deepcopy(options)
            needs |= {"background": deepcopy(needs["background"])} if "background" in needs else {}
        targets = torch.tensor([subject.sample.target for subject in subjects], device=self.device)
        guarded = not entry.builtin and stand_in is None
        if guarded and self._pristine is None:
            self._pristine = deepcopy(model), Condition.of(model)
        try:
            with seeded(seed, self.device), torch.enable_grad():
                returned = entry.load()(model, self.images(subjects), targets, *maps, **needs, **options)
        finally:
            changed = guarded and self._restore()
        if changed:
            raise RuntimeError(
                f"{entry.name} changed the model's weights or mode; let it work on a copy.deepcopy"
            )
        return returned

    def _restore(self) -> bool:
        """Undo whatever a plug-in did to the model. True if that had changed what the model computes."""
        assert self._pristine is not None
        pristine, before = self._pristine
        now = Condition.of(self.model)
        if now != before:
            used, self.model = self.model, deepcopy(pristine)
            self.model.passes, self.model.batch_size = used.passes, used.batch_size
            self._passes = Passes(self.model)
            self._pristine = pristine, Condition.of(self.model)
        return now.function != before.function

    def _supply(self, need: str, subjects: Sequence[Subject], seed: int, model: Prepared) -> Any:
        samples = [subject.sample for subject in subjects]
        match need:
            case "rng":
                return np.random.default_rng(seed)
            case "passes":
                return self._passes if model is self.model else Passes(model)
            case "segments":
                started = [
                    self.segmenter.start(subject.digest, subject.sample.pixels) for subject in subjects
                ]
                return self._tensor([future.result() for future in started]).long()
            case "masks":
                if not all("mask" in sample.masks for sample in samples):
                    raise NotApplicable("the image has no mask")
                if not all(sample.masks["mask"].any() for sample in samples):
                    raise NotApplicable("the image's mask is empty")
                return self._tensor([sample.masks["mask"] for sample in samples])
            case "regions":
                return {name: self._tensor([mask]) for name, mask in samples[0].masks.items()}
            case "background":
                return self._background
            case "ids":
                return [sample.id for sample in samples]
            case "shared":
                return subjects[0].share

    @cached_property
    def _background(self) -> Background:
        assert self.setup.background is not None
        return Background(*(torch.tensor(array, device=self.device) for array in self.setup.background))

    def _tensor(self, arrays: list[np.ndarray]) -> Tensor:
        """Always a new copy, so that no entry can change what another is given."""
        return torch.from_numpy(np.stack(arrays)).to(self.device)
