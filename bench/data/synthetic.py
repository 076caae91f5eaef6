"""Generated lesions, for which the truth about what decides the class is known."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np

from bench.core import BadInput, Count, Share, dataset
from bench.core.digest import digest, seed_of

from .lesions import PIGMENTS, Lesion, photograph
from .listing import Generated, Listing

MAX_IMAGES = 100_000
_SIZE = (48, 64)
_PHOTOGRAPHS = 2
_SPLIT_CYCLE = ("train", "test", "validation", "train", "train", "train", "test", "train", "train", "train")


@dataset(needs=("size", "seed"), family="generated", source="explanation-bench")
def synthetic(
    *,
    size: Sequence[int] | None,
    seed: int,
    images: Count = 600,
    class_count: Count = 3,
    contrast: Share = 1.0,
    artefacts: list[Literal["hair", "rim"]] = (),  # type: ignore[assignment]
    shortcut: Literal["hair", "rim"] | None = None,
) -> Listing:
    """Generated lesions whose colour decides their class, each with its true mask.

    Each lesion is photographed twice, in other places, and is a group. `contrast` below 1 moves the
    classes' colours together, until at 0 they are equal. `artefacts` are drawn on every image, with their
    masks. The `shortcut` is an artefact whose direction gives the class away in the training and validation
    images, and says nothing in the test images. For that reason such data comes with its own split.
    """
    if not 2 <= class_count <= len(PIGMENTS):
        raise BadInput(f"synthetic: class_count must be from 2 to {len(PIGMENTS)}, not {class_count}")
    if not class_count <= images <= MAX_IMAGES:
        raise BadInput(f"synthetic: images must be from {class_count} to {MAX_IMAGES:,}, not {images:,}")
    height, width = size or _SIZE
    classes = list(PIGMENTS)[:class_count]
    pigments = np.array([PIGMENTS[name] for name in classes])
    pigments = contrast * pigments + (1 - contrast) * pigments.mean(0)
    drawn = sorted({*artefacts, *([shortcut] if shortcut else [])})

    numbers = np.arange(images)
    labels = numbers % class_count
    # Which of its class's lesions each image shows.
    turns = numbers // (class_count * _PHOTOGRAPHS)
    lesions = turns * class_count + labels
    splits = [_SPLIT_CYCLE[turn % len(_SPLIT_CYCLE)] for turn in turns]

    def make(number: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        own = np.random.default_rng(seed_of(seed, "lesion", int(lesions[number])))
        rng = np.random.default_rng(seed_of(seed, "photograph", number))
        directions: dict[str, float] = {name: rng.random() for name in drawn}
        if shortcut:
            hinted = rng.integers(class_count) if splits[number] == "test" else labels[number]
            directions[shortcut] = hinted / class_count
        return photograph(Lesion.random(pigments[labels[number]], own), (height, width), directions, rng)

    recipe = digest(seed, height, width, class_count, contrast, drawn, shortcut)
    note = f"The direction of the {shortcut} gives the class away, except in the test images."
    return Listing(
        ids=[f"synthetic_{number:05d}" for number in range(images)],
        labels=[classes[label] for label in labels],
        images=[Generated(f"{recipe}-{number}", partial(make, number)) for number in range(images)],
        groups=[f"lesion_{lesion:05d}" for lesion in lesions],
        splits=splits if shortcut else None,
        classes=classes,
        title="Synthetic lesions",
        synthetic=True,
        notes=[note] if shortcut else [],
        size=(height, width),
    )
