"""Call one explainer or metric as a run would, with no data set, cache or report around it.

Entries are names, mappings with `use`, or functions. A model is a module or a `Prepared`. Images are a
float32 tensor [N, C, H, W], on the device to use. `masks` is [N, H, W], `regions` is {name: [N, H, W]}, and
`background` is (images, labels), by default the images with their targets.
"""

import numpy as np
import torch

from bench.core import NotApplicable, Undefined
from bench.core.prepare import prepare
from bench.core.prepared import Prepared
from bench.suite.entries import entry_of
from bench.work.caller import Caller, Subject
from bench.work.maps import as_explanation, joined, split
from bench.work.scores import score_of_error
from bench.work.unit import Sample, Setup


def _array(values):
    return values.detach().cpu().numpy() if isinstance(values, torch.Tensor) else np.asarray(values)


def _set_up(model, images, targets, *, masks=None, regions=None, background=None, seed=0):
    named = {**(regions or {}), **({} if masks is None else {"mask": masks})}
    subjects = [
        Subject(
            Sample(str(at), pixels, int(target), {n: _array(m[at]).astype(bool) for n, m in named.items()})
        )
        for at, (pixels, target) in enumerate(zip(_array(images), targets, strict=True))
    ]
    setup = Setup({}, {}, seed, background=tuple(map(_array, background or (images, targets))))
    prepared = model if isinstance(model, Prepared) else prepare(model, images)
    return Caller(prepared, str(images.device), setup), subjects


def explain(explainer, model, images, targets, *, repeat=0, **more):
    """The `Explanation` of all the images. Whatever the explainer raises passes through."""
    caller, subjects = _set_up(model, images, targets, **more)
    entry = entry_of(explainer, "explainer")
    batches = [subjects] if entry.declaration.batched else [[subject] for subject in subjects]
    return joined([caller.explain(entry, batch, repeat) for batch in batches])


def score(metric, model, images, targets, maps=None, *, explainer=None, **more):
    """A `Score` for each image: of `maps` (maps or an `Explanation`), or of the maps that `explainer` makes.

    `NotApplicable` and `Undefined` become statuses, and other errors pass through. For a set metric, use
    `bench.evaluate`.
    """
    if explainer is None and (isinstance(maps, str | dict) or callable(maps)):
        explainer, maps = maps, None
    caller, subjects = _set_up(model, images, targets, **more)
    metric, explainer = entry_of(metric, "metric"), entry_of(explainer or _no_explainer, "explainer")
    given = None if maps is None else split(as_explanation(maps, images))
    scores = []
    for at, subject in enumerate(subjects):
        try:
            explanation = given[at] if given else caller.explain(explainer, [subject])
            scores += caller.score(metric, explainer, [subject], [explanation])
        except (NotApplicable, Undefined) as error:
            scores.append(score_of_error(error))
    return scores


def _no_explainer(model, images, targets):
    raise AssertionError("this metric explains again, so give score() an explainer")
