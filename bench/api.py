"""`bench.run` and `bench.evaluate`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from .core.budget import Budget, seconds_in
from .inputs import suite_in_memory
from .reports.leaderboard import leaderboard
from .reports.run import Run
from .running.runner import Options, run_folder, run_suite
from .suite.suite import load_suite

StrPath = str | Path


@dataclass(frozen=True, repr=False)
class Results:
    """A finished or partial run."""

    run: Run
    folder: Path | None = None

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each model, explainer, metric and image."""
        return self.run.scores

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """A row for each model, metric, class and explainer."""
        return leaderboard(self.run)

    @property
    def partial(self) -> bool:
        return self.run.manifest.partial

    def __repr__(self) -> str:
        from rich.console import Console

        from .reports.terminal import show

        console = Console(color_system=None, force_jupyter=False)
        with console.capture() as captured:
            show(self.run, console)
        return captured.get()

    def _repr_html_(self) -> str:
        from .reports.render import leaderboard_html

        return leaderboard_html(self.run)


def run(
    suite: StrPath,
    *,
    data: StrPath | Sequence[StrPath] = (),
    out: StrPath | None = None,
    set: str | Sequence[str] = (),
    device: str = "auto",
    cache: StrPath | bool = True,
    budget: str | None = None,
    ray: str | None = None,
    export_maps: StrPath | None = None,
) -> Results:
    """Do what `bench run` does, with its flags as arguments. `cache=False` is `--no-cache`.

    Where the command would exit with 2 it raises `BadInput`, or `OSError` for a full or read-only disk.
    """
    options = Options(
        out=Path(out) if out else None,
        cache=None if isinstance(cache, bool) else Path(cache),
        use_cache=cache is not False,
        device=device,
        budget=Budget(seconds_in(budget)),
        ray=ray,
        export_maps=Path(export_maps) if export_maps else None,
    )
    roots = [Path(root) for root in ([data] if isinstance(data, StrPath) else data)]
    loaded = load_suite(suite, [set] if isinstance(set, str) else set, roots)
    folder = run_folder(loaded, options)
    outcome = run_suite(loaded, options, folder)
    if outcome.interrupted:  # The partial run is written, and a loop over suites must still stop.
        raise KeyboardInterrupt
    return Results(outcome.run, folder)


def evaluate(
    model: Any,
    images: Any,
    labels: Any,
    explainers: Sequence[Any] | str = ("integrated_gradients", "lime", "random"),
    metrics: Sequence[Any] | str = ("lipschitz", "stability", "fidelity_heldout"),
    *,
    masks: Any = None,
    groups: Any = None,
    ids: Any = None,
    classes: Sequence[str] | None = None,
    normalize: str | Mapping[str, Sequence[float]] | None = None,
    device: str = "auto",
    out: StrPath | None = None,
    **settings: Any,
) -> Results:
    """Score explainers on a model and images in memory. Nothing is cached, and `model` is left as it is.

    `model` is a `torch.nn.Module`, or a mapping of names to several. `images` are [N, C, H, W]: floats in
    0..1, or uint8. `labels` are positions among the model's outputs, or names from `classes`. `masks` are
    [N, H, W]. Entries are written as in a suite, and may also be functions. `settings` are a suite's other
    keys, such as `seed` and `target`. With `out`, a run folder is written there.
    """
    suite = suite_in_memory(
        model,
        images,
        labels,
        masks=masks,
        groups=groups,
        ids=ids,
        classes=classes,
        normalize=normalize,
        sections={"name": "evaluate", **settings, "explainers": explainers, "metrics": metrics},
    )
    folder = Path(out) if out else None
    return Results(run_suite(suite, Options(use_cache=False, device=str(device)), folder).run, folder)
