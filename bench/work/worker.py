"""Computing a unit. Local runs, shards and Ray all come through here."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import torch

from bench.core import Explanation, Score
from bench.core.ambient import standard_torch
from bench.core.digest import array_digest
from bench.core.entry import Entry
from bench.core.prepared import Prepared

from .caller import Caller, Subject
from .maps import from_arrays, split, to_arrays
from .scores import score_of_error
from .segmenter import Segmenter
from .unit import Job, Result, Setup, Unit

T = TypeVar("T")


class Worker:
    """Keeps each model on the device from the first unit that needs it."""

    def __init__(self, setup: Setup, load_model: Callable[[str], Prepared], device: str) -> None:
        self.setup = setup
        self.load_model = load_model
        self.device = device
        self._segmenter = Segmenter()
        self._callers: dict[str, Caller] = {}

    def anticipate(self, unit: Unit) -> None:
        """Start the CPU's share of a unit, so that a GPU need not wait for it."""
        for job in unit.jobs:
            if job.stored is None and "segments" in self.setup.explainers[job.explainer].declaration.needs:
                pixels = unit.samples[job.sample].pixels
                self._segmenter.start(array_digest(pixels), pixels)

    def run(self, unit: Unit) -> Iterator[Result]:
        """Yields each map and score as soon as it is known, so that a crash loses only the one in hand."""
        if unit.model not in self._callers:
            model = self.load_model(unit.model)
            model.precision = self.setup.precision  # type: ignore[assignment]
            self._callers[unit.model] = Caller(model, self.device, self.setup, self._segmenter)
        self.anticipate(unit)
        yield from _UnitRun(self._callers[unit.model], unit).results()


class _UnitRun:
    def __init__(self, caller: Caller, unit: Unit) -> None:
        self.caller = caller
        self.setup = caller.setup
        self.jobs = unit.jobs
        self.subjects = [Subject(sample) for sample in unit.samples]
        self.maps = {
            job.key: from_arrays(job.stored, caller.images([self.subjects[job.sample]]))
            for job in unit.jobs
            if job.stored is not None
        }

    def results(self) -> Iterator[Result]:
        """Batched entries see the whole unit. The rest go image by image, sharing what they can."""
        explainers = self.setup.explainers
        for name, explainer in explainers.items():
            if explainer.declaration.batched:
                yield from self._explain(explainer, [job for job in self.jobs if job.explainer == name])
        for position, subject in enumerate(self.subjects):
            for job in self.jobs:
                if job.sample == position:
                    if not explainers[job.explainer].declaration.batched:
                        yield from self._explain(explainers[job.explainer], [job])
                    yield from self._score([job], batched=False)
            subject.forget()
        for name in explainers:
            yield from self._score([job for job in self.jobs if job.explainer == name], batched=True)

    def _explain(self, explainer: Entry, jobs: list[Job]) -> Iterator[Result]:
        def compute(some: Sequence[Job]) -> list[tuple[Explanation, dict[str, float]]]:
            explainer.load()  # Its imports are no part of its cost.
            start, passes = time.perf_counter(), self.caller.model.passes
            subjects = [self.subjects[job.sample] for job in some]
            explanation = self.caller.explain(explainer, subjects)
            for subject in subjects:
                subject.batches[explainer.name] = subjects
            cost = {"seconds": time.perf_counter() - start, "passes": self.caller.model.passes - passes}
            return [
                (one, {name: total / len(some) for name, total in cost.items()}) for one in split(explanation)
            ]

        jobs = [job for job in jobs if job.stored is None]
        for job, outcome in zip(jobs, self._attempt(compute, jobs), strict=True):
            if isinstance(outcome, Score):
                yield Result(job.key, job.key, {"status": outcome.status, "detail": outcome.detail})
            else:
                self.maps[job.key], cost = outcome
                yield Result(
                    job.key, job.key, {"status": "ok", "detail": "", **cost}, to_arrays(self.maps[job.key])
                )

    def _score(self, jobs: list[Job], batched: bool) -> Iterator[Result]:
        def compute(metric: Entry, some: Sequence[Job]) -> list[Score]:
            subjects = [self.subjects[job.sample] for job in some]
            explainer = self.setup.explainers[some[0].explainer]
            return self.caller.score(metric, explainer, subjects, [self.maps[job.key] for job in some])

        for name, metric in self.setup.metrics.items():
            if metric.declaration.batched == batched:
                wanted = [job for job in jobs if name in job.metrics and job.key in self.maps]
                for job, score in zip(wanted, self._attempt(partial(compute, metric), wanted), strict=True):
                    yield Result(job.key, job.metrics[name], vars(score))

    def _attempt(self, compute: Callable[[Sequence[Job]], list[T]], jobs: Sequence[Job]) -> list[T | Score]:
        """The cell's boundary: whatever goes wrong in `compute` becomes a score that holds the cause."""
        if not jobs:
            return []
        try:
            with standard_torch():
                return list(compute(jobs))
        except (Exception, SystemExit) as error:
            failure, out_of_memory = score_of_error(error), isinstance(error, torch.OutOfMemoryError)
        if len(jobs) > 1:  # One image must not take its batch with it.
            return self._attempt(compute, jobs[: len(jobs) // 2]) + self._attempt(
                compute, jobs[len(jobs) // 2 :]
            )
        if out_of_memory and self.caller.model.batch_size > 1:
            self.caller.model.batch_size //= 2
            for subject in self.subjects:
                subject.forget()  # Its maps took another path, which a repeat would not match to the bit.
            torch.cuda.empty_cache()
            return self._attempt(compute, jobs)
        return [failure]
