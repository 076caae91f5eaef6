"""`bench check`: whether an explainer or metric keeps the contract, and what to fix if not."""

import inspect
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from rich.console import Console
from rich.table import Table
from rich.text import Text
from torch import Tensor, nn

from . import catalogue, plugins
from .core import BadInput, Score
from .core.declare import Kind
from .core.entry import Entry
from .core.progress import printable
from .suite.entries import entry_of
from .trial import IMAGES, SHAPE, Candidate, Outcome, Trial, gradient_times_input

Level = Literal["pass", "warn", "fail"]
Verdict = tuple[Level, str]
USUAL = Trial()


@dataclass(frozen=True)
class Finding:
    check: str
    level: Level
    """`fail` breaks the contract. `warn` is right for some methods, and a mistake in most."""
    message: str


def check_plugin(use: str | dict[str, Any]) -> list[Finding]:
    """Try an explainer or metric, written as in a suite. Raises `BadInput` if it cannot be loaded."""
    plugins.start_afresh()
    entry = entry_of(use, _kind(use if isinstance(use, str) else use["use"]))
    if entry.declaration.stored:
        raise BadInput(f"{entry.use} reads the maps of your own images, so try it in a run")
    checks = _Checks(Candidate(entry))
    findings = []
    # The later checks compare one call with another, which means nothing unless these two pass.
    for name, check in (("result", checks.result), ("seed", checks.seed)):
        findings.append(_finding(entry, name, check))
        if findings[-1].level != "pass":
            return findings
    return findings + [_finding(entry, name, check) for name, check in checks.others().items()]


def print_findings(findings: list[Finding]) -> None:
    colours = {"pass": "green", "warn": "yellow", "fail": "bold red"}
    table = Table(box=None, show_header=False, pad_edge=False)
    for _ in range(3):
        table.add_column(overflow="fold")
    for found in findings:
        table.add_row(Text(found.level, colours[found.level]), found.check, Text(printable(found.message)))
    Console().print(table)


def _kind(use: str) -> Kind:
    head, colon, _ = use.partition(":")
    if head in ("quantus", *catalogue.builtins("metric")) or use in catalogue.registered("metric"):
        return "metric"
    if not colon or head in catalogue.builtins("explainer"):
        return "explainer"
    function = plugins.locate(use, Path.cwd())[0]()
    if hasattr(function, "declaration"):
        return "metric" if function.declaration.kind == "metric" else "explainer"
    return "metric" if "maps" in inspect.signature(function).parameters else "explainer"


def _finding(entry: Entry, name: str, check: Callable[[], Verdict]) -> Finding:
    try:
        return Finding(name, *check())
    except (Exception, SystemExit) as error:  # The cell's boundary: a plug-in may raise anything.
        own = [at for at in traceback.extract_tb(error.__traceback__) if Path(at.filename) in entry.files]
        place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
        level, advice = _ON_ERROR.get(name, ("fail", ""))
        return Finding(name, level, f"{type(error).__name__}: {error}{place}. {advice}".strip())


_DRAW = 'draw from needs=("rng",) or a global generator, never from a new unseeded one'
_NO_VALUE = "Guard the division, or raise bench.Undefined(reason) where no value exists."
_ON_ERROR: dict[str, Verdict] = {
    "black image": ("warn", f"Such an image would be a failed cell. {_NO_VALUE}"),
    "greyscale": ("warn", "Take the number of channels from images.shape, or raise bench.NotApplicable."),
    "zero map": ("fail", f"Explainers do return all-zero maps. {_NO_VALUE}"),
}


class _Checks:
    def __init__(self, candidate: Candidate) -> None:
        self.candidate = candidate
        self.declaration = candidate.entry.declaration
        self.is_metric = self.declaration.kind == "metric"
        self.noun = "score" if self.is_metric else "map"
        self.usual: list[Outcome] = []

    def result(self) -> Verdict:
        self.usual = self.candidate.run(USUAL)
        if isinstance(first := self.usual[0], Score) and all(isinstance(one, Score) for one in self.usual):
            return "warn", f"It is {first.status} on a small CNN, so nothing was checked: {first.detail}"
        return "pass", f"A finite {self.noun} for each of {IMAGES} images of {list(SHAPE)}."

    def others(self) -> dict[str, Callable[[], Verdict]]:
        own: dict[str, Callable[[], Verdict]] = {"model": self.model, "target": self.target}
        if self.is_metric:
            zero = partial(self.copes, Trial(explainer=partial(_scaled, 0)))
            own = {"map": self.map, "units": self.units, "bounds": self.bounds, "zero map": zero}
        return {
            "batch": self.batch,
            **own,
            "black image": partial(self.copes, Trial(order=(0, 1), brightness=0)),
            "greyscale": partial(self.copes, Trial(order=(0, 1), channels=1)),
            # Last, so that it has watched every other trial.
            "untouched": self.untouched,
        }

    def seed(self) -> Verdict:
        draws = self._differs(Trial(seed=1))
        if self._differs(USUAL):
            source = "seed any generator from the data" if self.declaration.scope == "set" else _DRAW
            return (
                "fail",
                f"One seed gave two different {self.noun}s. Keep no state between calls, and {source}.",
            )
        return "pass", "It follows the seed." if draws else "It does not change with the seed."

    def batch(self) -> Verdict:
        backwards = Trial(order=USUAL.order[::-1], together=self.declaration.batched)
        if not self._differs(backwards, tolerance=1e-3):
            return "pass", f"An image's {self.noun} does not depend on its place among the others."
        if self.declaration.batched:
            return "fail", (
                f"An image's {self.noun} changes with its batch. Normalise and sum for each image alone, or "
                "remove batched=True, as a method that draws random numbers must."
            )
        return "fail", f"An image's {self.noun} changes with the order of the images."

    def model(self) -> Verdict:
        match self._differs(Trial(weights=1)), self.declaration.control:
            case True, True:
                return "fail", "A control must ignore the model. Remove control=True."
            case False, False:
                return "fail", (
                    "Two different models got the same map, so it explains neither. Use the `model` "
                    "argument, or declare @bench.explainer(control=True)."
                )
        return "pass", f"It {'ignores' if self.declaration.control else 'depends on'} the model."

    def target(self) -> Verdict:
        if self._differs(Trial(target=1)):
            return "pass", "It depends on the target."
        if self.declaration.control:
            return "pass", "It ignores the target, as a control may."
        return "warn", "Every class gets the same map. Explain `targets`, not the largest logit."

    def map(self) -> Verdict:
        if self._differs(Trial(explainer=_noise)):
            return "pass", "It depends on the map."
        return "warn", "Gradient times input and pure noise got the same scores. Does it read `maps`?"

    def units(self) -> Verdict:
        if not self._differs(Trial(explainer=partial(_scaled, 128)), tolerance=1e-3):
            return "pass", "A map's units do not matter."
        if not self.declaration.ranked:
            return "pass", "It is in the map's units, and is not ranked."
        return "warn", (
            "Multiplying a map changes its score, so an explainer can win by its units. Normalise each map, "
            "or declare ranked=False."
        )

    def bounds(self) -> Verdict:
        low, high = self.declaration.bounds
        outcomes = self.usual + self.candidate.run(Trial(explainer=_noise))
        for value in (float(one) for one in outcomes if not isinstance(one, Score)):
            inside = (low is None or value >= low - 1e-6) and (high is None or value <= high + 1e-6)
            if not inside or (self.declaration.binary and value not in (low, high)):
                return "fail", f"It returned {value:g}, which its bounds {(low, high)} do not allow."
        return "pass", "It declares none." if low is None and high is None else "Its scores are within them."

    def copes(self, trial: Trial) -> Verdict:
        first = self.candidate.run(trial)[0]
        return "pass", f"It is {first.status}." if isinstance(first, Score) else f"A finite {self.noun}."

    def untouched(self) -> Verdict:
        if changed := sorted(self.candidate.touched - {"fittings"}):
            return "fail", f"It changed {' and '.join(changed)} in place. Work on a .clone()."
        if self.candidate.touched:
            return "warn", (
                "It left a hook, flag or attribute on the model, so a run must copy the model after every "
                "call. Undo it in a `finally` block."
            )
        return "pass", "The model and the arguments end as they began."

    def _differs(self, trial: Trial, tolerance: float = 1e-5) -> bool:
        pairs = zip(self.usual, self.candidate.run(trial), strict=True)
        return not all(_same(usual, other, tolerance) for usual, other in pairs)


def _same(a: Outcome, b: Outcome, tolerance: float) -> bool:
    if isinstance(a, Score) or isinstance(b, Score):
        return isinstance(a, Score) and isinstance(b, Score) and a.status == b.status
    return bool(np.abs(a - b).max() <= tolerance * np.abs(a).max())


def _scaled(factor: float, model: nn.Module, images: Tensor, targets: Tensor) -> Tensor:
    return factor * gradient_times_input(model, images, targets)


def _noise(model: nn.Module, images: Tensor, targets: Tensor) -> Tensor:
    return torch.randn_like(images)
