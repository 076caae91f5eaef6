"""Plates of small images and maps."""

import io
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from PIL import Image

from .colours import map_picture
from .run import Run
from .table import percent

_SAMPLES = 4
_COMPARED = 8
_MANY_MAPS = 500


@dataclass(frozen=True)
class Strip:
    name: str
    remark: str
    pictures: list[Image.Image | None]


@dataclass(frozen=True)
class Plate:
    title: str
    about: str
    header: list[str]
    """Over each picture of a strip. A plate of images alone has none."""
    strips: list[Strip]


class Gallery:
    def __init__(self, run: Run) -> None:
        self._run = run
        maps = run.table("gallery/maps")
        self._maps = {
            (model, explainer, image): np.frombuffer(values, np.int8).reshape(height, width)
            for model, explainer, image, height, width, values in maps[
                ["model", "explainer", "image", "height", "width", "values"]
            ].itertuples(index=False)
        }
        side = 160 if len(self._maps) <= _MANY_MAPS else 96
        images = run.table("gallery/images")
        self._images = {
            image: _opened(jpeg, side) for image, jpeg in zip(images["image"], images["jpeg"], strict=True)
        }

    def picture(self, model: str, explainer: str, image: str) -> Image.Image | None:
        values = self._maps.get((model, explainer, image))
        return (
            None if values is None or image not in self._images else map_picture(values, self._images[image])
        )

    def plates(self) -> Iterator[Plate]:
        models = list(dict.fromkeys(model for model, _, _ in self._maps))
        plates = [*map(self._confident, models)]
        if len(models) > 1:
            entries = self._run.manifest.explainers.items()
            plates += [
                self._side_by_side(name, models) for name, one in entries if not one.declaration.control
            ]
        return (plate for plate in plates if plate.strips)

    def samples(self) -> Plate:
        found: dict[str, list[Image.Image | None]] = {name: [] for name in self._run.manifest.classes}
        for planned in self._run.manifest.images:
            if planned.image in self._images:
                found[planned.label].append(self._images[planned.image])
        strips = [Strip(name, "", pictures[:_SAMPLES]) for name, pictures in found.items() if pictures]
        return Plate("Samples by class", "As the models see them.", [], strips)

    def _confident(self, model: str) -> Plate:
        explainers, rows = self._run.manifest.explainers, self._predictions(model)
        names = sorted(explainers, key=lambda name: explainers[name].declaration.control)
        strips = []
        for label in self._run.manifest.classes:
            own = rows[rows["label"] == label]
            for chosen in (own[own["predicted"] == label], own[own["predicted"] != label]):
                for row in chosen.nlargest(1, "confidence").itertuples():
                    outcome = "right" if row.predicted == label else f"taken for {row.predicted}"
                    pictures = [self._images[row.image], *(self.picture(model, n, row.image) for n in names)]
                    strips.append(
                        Strip(f"{label}, {outcome}", f"{percent(row.confidence)} sure, {row.image}", pictures)
                    )
        target = "label" if self._run.manifest.suite.get("target") == "label" else "predicted class"
        about = (
            "The most confident right and wrong prediction in each class, among the explained images. "
            f"Red speaks for the {target} and blue against it. Each map has its own scale, centred on zero."
        )
        header = ["image", *(name + " (control)" * explainers[name].declaration.control for name in names)]
        return Plate(f"Maps · {model}", about, header, strips)

    def _predictions(self, model: str) -> pd.DataFrame:
        """Of the images that have a map, with the probability of the predicted class."""
        table, classes = self._run.table("predictions"), self._run.manifest.classes
        mapped = {image for name, _, image in self._maps if name == model} & set(self._images)
        rows = table[(table["model"] == model) & table["image"].isin(mapped)]
        pairs = zip(rows["probabilities"], rows["predicted"], strict=True)
        return rows.assign(
            confidence=np.array([shares[classes.index(name)] for shares, name in pairs], float)
        )

    def _side_by_side(self, explainer: str, models: list[str]) -> Plate:
        shown = [
            planned
            for planned in self._run.manifest.images
            if planned.image in self._images
            and sum((m, explainer, planned.image) in self._maps for m in models) > 1
        ]
        strips = [
            Strip(
                one.label,
                one.image,
                [self._images[one.image], *(self.picture(m, explainer, one.image) for m in models)],
            )
            for one in shown[:_COMPARED]
        ]
        about = "Each model's map of the same image: red for the class that it explains, and blue against."
        return Plate(f"Models side by side · {explainer}", about, ["image", *models], strips)


def _opened(jpeg: bytes, side: int) -> Image.Image:
    """With `side` pixels on its longer side."""
    image = Image.open(io.BytesIO(jpeg), formats=["JPEG"]).convert("RGB")
    width, height = (max(round(length * side / max(image.size)), 1) for length in image.size)
    return image.resize((width, height))
