"""Small data sets on disk, and a way to load them."""

import numpy as np
from PIL import Image

from bench.core.cache import Cache
from bench.core.declare import declaration_of
from bench.core.entry import Entry
from bench.data.load import load_dataset
from bench.data.settings import DataSettings


def noise(seed, shape=(6, 8, 3)):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def class_folders(root, count=3):
    """`cat/cat0.png` and so on, where the image numbered n of all is `noise(n)`."""
    for number, (label, index) in enumerate((label, i) for label in ("cat", "dog") for i in range(count)):
        save(root / label / f"{label}{index}.png", noise(number))
    return root


def load(function, cache, *, seed=0, **keys):
    """As a suite's `data` section with these keys would."""
    settings = {key: keys.pop(key) for key in list(keys) if key in DataSettings.model_fields}
    declaration = getattr(function, "declaration", None) or declaration_of(function, "data")
    entry = Entry(declaration.name, declaration.name, declaration, keys, lambda: function, True, "code")
    return load_dataset(entry, DataSettings(**settings), seed=seed, cache=Cache(cache))


def column(dataset, name):
    return dict(zip(dataset.table["image"], dataset.table[name], strict=True))
