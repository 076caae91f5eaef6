"""The project under its own gate. To accept a change in its scores: python -m tests.gate.test_pinned"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import bench
from bench.reports.gate.baseline import write_baseline

PINNED = Path(__file__).with_name("pinned")


def images_in(folder):
    for at in range(30):
        path = folder / "images" / "abc"[at % 3] / f"{at}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = (np.arange(16 * 16 * 3) + 1000 * at) ** 2 * (at + 7) % 65_521 % 256
        Image.fromarray(pixels.astype(np.uint8).reshape(16, 16, 3)).save(path)
    return folder / "images"


def test_the_built_in_methods_score_as_they_did(tmp_path, cli, no_report):
    words = ["run", PINNED / "suite.yaml", "--data", images_in(tmp_path), "--out", tmp_path / "run"]
    words += ["--device", "cpu", "--baseline", PINNED / "baseline"]
    code, printed = cli(*words)
    assert code == 0 and "0 improvements" in printed, printed
    assert "predicts another class" not in printed
    code, printed = cli(*words, "--set", "explainers.integrated_gradients.steps=1")
    assert code == 1 and "integrated_gradients · completeness" in printed


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        folder = Path(name)
        results = bench.run(
            PINNED / "suite.yaml", data=images_in(folder), out=folder / "run", device="cpu", cache=False
        )
        write_baseline(results.run, PINNED / "baseline")
    (PINNED / "baseline/.run.lock").unlink(missing_ok=True)
