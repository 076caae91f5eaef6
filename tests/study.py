"""A small study on disk, as a user would lay one out: images, plug-ins and a suite."""

import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
from PIL import Image

import bench

CELL = ["model", "explainer", "metric", "image"]

MODELS = """
import torch
from torch import nn

def net(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.Tanh(), nn.Flatten(), nn.Linear(4 * 12 * 16, 2))
"""

# Each call leaves a line in calls.txt, which tells a test what was computed.
METHODS = """
import pathlib
import torch
import bench
from helper import SCALE

def note(name):
    with open(pathlib.Path(__file__).with_name("calls.txt"), "a") as file:
        print(name, file=file)

def gradient(model, images, targets, power: float = 1.0):
    note("gradient")
    images.requires_grad_()
    (slopes,) = torch.autograd.grad(model(images).gather(1, targets[:, None]).sum(), images)
    return SCALE * slopes.sign() * slopes.abs() ** power
"""

OTHERS = """
import pathlib
import torch
import bench

def note(name):
    with open(pathlib.Path(__file__).with_name("calls.txt"), "a") as file:
        print(name, file=file)

def noise(model, images, targets):
    note("noise")
    return torch.randn_like(images)

@bench.metric(higher_is_better=True)
def total(model, images, targets, maps):
    note("total")
    return maps.sum((1, 2))
"""


class Study:
    def __init__(self, folder, per_class=3):
        self.folder = folder
        self.out = folder / "out"
        self.path = folder / "suite.yaml"
        self.images = 2 * per_class
        for at in range(self.images):
            self.draw(at, seed=at)
        for name, text in {
            "models": MODELS,
            "methods": METHODS,
            "others": OTHERS,
            "helper": "SCALE = 1",
        }.items():
            (folder / f"{name}.py").write_text(text)
        self.suite = {
            "data": {"use": "folder", "root": "images", "size": [12, 16], "split": "none"},
            "models": ["models.py:net"],
            "explainers": ["methods.py:gradient", "others.py:noise"],
            "metrics": ["others.py:total", "lipschitz"],
        }

    def draw(self, at, seed):
        path = self.folder / "images" / "ab"[at % 2] / f"{at}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (12, 16, 3), dtype=np.uint8)).save(path)

    def write(self, **changes):
        self.suite |= changes
        self.path.write_text(json.dumps(self.suite))
        return self.path

    def run(self, *, options=None, **changes):
        return bench.run(self.write(**changes), **{"out": self.out, "device": "cpu", **(options or {})})

    def calls(self):
        """What has been called since this was last asked."""
        log = self.folder / "calls.txt"
        counted = Counter(log.read_text().split() if log.exists() else [])
        log.unlink(missing_ok=True)
        return dict(counted)

    def command(self, *words):
        return [sys.executable, "-m", "bench", *map(str, words)]

    def shell(self, *words, **more):
        return subprocess.run(self.command(*words), cwd=self.folder, capture_output=True, text=True, **more)


def assert_same_scores(actual, expected, rtol=0.0):
    actual, expected = (table.sort_values(CELL).reset_index(drop=True) for table in (actual, expected))
    assert len(expected) > 0
    exactness = {"check_exact": False, "rtol": rtol, "atol": rtol} if rtol else {"check_exact": True}
    pd.testing.assert_frame_equal(actual, expected, **exactness)
