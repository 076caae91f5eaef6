"""The decorators with which a function says what it is and what it needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

Kind = Literal["data", "model", "explainer", "metric"]
F = TypeVar("F", bound=Callable[..., Any])

_PER_IMAGE = {"rng", "passes", "segments", "masks", "regions", "background", "ids"}
NEEDS: dict[Kind, set[str]] = {
    "data": {"root", "size", "seed", "cache", "settings"},
    "model": {"shape", "outputs", "members"},
    "explainer": _PER_IMAGE,
    "metric": _PER_IMAGE | {"explain", "explanation", "explainer", "shared"},
}
"""What each kind may ask for in `needs`, and then gets as keyword arguments. `needs.py` has the types."""


@dataclass(frozen=True)
class Declaration:
    """What the harness and the reports know of an entry without running it."""

    kind: Kind
    name: str
    summary: str = ""
    """The first paragraph of the function's docstring."""
    family: str = "other"
    source: str = ""
    """The paper or library that defines it."""
    needs: tuple[str, ...] = ()
    batched: bool = False
    """It takes several images a call, and each image's result does not depend on the others."""
    prefix: bool = False
    """Suites name it `NAME:VARIANT`, and its option `variant` gets the second part."""
    check: str = ""
    """A function of its module that gets the options before any work, and raises `BadInput`."""

    # Explainers
    control: bool = False
    """It ignores the model: shown for comparison, never ranked."""
    gradients: bool = False
    """It differentiates the model."""
    complete: bool = False
    """Its map should add up to `Explanation.total`, or else to logit(image) − logit(black)."""
    stored: bool = False
    """Its maps were made elsewhere, so it cannot explain another image, target or model."""

    # Metrics
    higher_is_better: bool = True
    ranked: bool = True
    scope: Literal["image", "set"] = "image"
    """A set metric is a NumPy function of `Members`: all the finished images of one model and explainer."""
    bounds: tuple[float | None, float | None] = (None, None)
    binary: bool = False
    """Each image scores one of the two `bounds`."""
    reduction: str = ""
    """How a curve, or one value for each layer, becomes one number."""
    caveat: str = ""
    """A sentence that reports print beside its table."""
    stream: str = ""
    """Metrics that name one stream get the same draws. The default is the metric's name."""
    quantus: str = ""
    """The Quantus class that it also answers to, as `quantus:CLASS`."""

    def __post_init__(self) -> None:
        if unknown := set(self.needs) - NEEDS[self.kind]:
            raise ValueError(
                f"{self.name} needs {sorted(unknown)}; the choices are {sorted(NEEDS[self.kind])}"
            )
        if self.batched and (single := {"rng", "regions", "shared"} & set(self.needs)):
            raise ValueError(f"{self.name} cannot be batched, because {sorted(single)} belong to one image")


def declaration_of(function: Callable[..., Any], kind: Kind, **fields: Any) -> Declaration:
    """The declaration of a function that has only its name, its docstring and `fields` to go by."""
    paragraph = (function.__doc__ or "").strip().split("\n\n")[0]
    name = getattr(function, "__name__", type(function).__name__)
    return Declaration(kind, **{"name": name, "summary": " ".join(paragraph.split()), **fields})


def _declaring(kind: Kind, fields: dict[str, Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        function.declaration = declaration_of(function, kind, **fields)  # type: ignore[attr-defined]
        return function

    return decorate


def dataset(**fields: Any) -> Callable[[F], F]:
    """Declare `function(**options)`, which lists a data set's images."""
    return _declaring("data", fields)


def model(**fields: Any) -> Callable[[F], F]:
    """Declare `function(**options)`, which returns a `torch.nn.Module`."""
    return _declaring("model", fields)


def explainer(**fields: Any) -> Callable[[F], F]:
    """Declare `function(model, images, targets, **options)`, which returns maps or an `Explanation`."""
    return _declaring("explainer", fields)


def metric(*, higher_is_better: bool, **fields: Any) -> Callable[[F], F]:
    """Declare `function(model, images, targets, maps, **options)`, which returns floats or `Score`s."""
    return _declaring("metric", {"higher_is_better": higher_is_better, **fields})
