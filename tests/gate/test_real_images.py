"""The shipped gate suite on dermoscopic images, with the trained model shrunk to a quarter of their side."""

import json
import shutil
from pathlib import Path

import pandas as pd
import torch
from safetensors.torch import load_file, save_file
from torch.nn.functional import adaptive_avg_pool2d

BLIND = """
import bench
from bench.explainers.integrated_gradients import integrated_gradients

@bench.explainer(complete=True)
def blind(model, images, targets):
    return integrated_gradients(model, images, model(images).argmax(1), steps=20)
"""


def lay_out(real_data):
    labels = pd.read_csv(next(real_data.glob("ham10000/HAM10000_metadata*")), sep=None, engine="python")
    tested = pd.read_csv(real_data / "trained/split.csv").query("split == 'test'")["image"]
    chosen = labels[labels["image_id"].isin(tested)].drop_duplicates("lesion_id").groupby("dx").head(25)
    for row in chosen.itertuples():
        Path("images", row.dx).mkdir(parents=True, exist_ok=True)
        shutil.copy(next(real_data.glob(f"ham10000/*/{row.image_id}.jpg")), Path("images", row.dx))

    weights = {
        name: one.float() for name, one in load_file(real_data / "trained/paper_cnn.safetensors").items()
    }
    dense = adaptive_avg_pool2d(weights["head.1.weight"].view(128, 64, 37, 50), (9, 12))
    weights["head.1.weight"] = dense.flatten(1) * (37 * 50) / (9 * 12)
    save_file(weights, "trained.safetensors")
    layer = weights["features.6.weight"]
    order = torch.randperm(layer.numel(), generator=torch.Generator().manual_seed(0))
    save_file(weights | {"features.6.weight": layer.flatten()[order].view_as(layer)}, "scrambled.safetensors")
    Path("blind.py").write_text(BLIND)


def test_three_faults_are_caught_and_a_rerun_passes(real_data, tmp_path, monkeypatch, cli, no_report):
    monkeypatch.chdir(tmp_path)
    lay_out(real_data)
    settings = [
        "data={use: folder, root: images, size: [36, 48], split: none, per_class: 3}",
        "models=[{use: paper_cnn, weights: trained.safetensors, normalize: {mean: [0.625], std: [0.18]}}]",
        "explainers=[{use: integrated_gradients, steps: 20}]",
        "metrics.deletion.steps=3",
        "metrics.insertion.steps=3",
    ]

    def run(*changes, words=("--baseline", "kept")):
        overrides = [f"--set={setting}" for setting in (*settings, *changes)]
        return cli("run", "gate", "--device", "cpu", *overrides, *words)[0]

    def caught(change):
        assert run(change) == 1
        checks = json.loads(Path("runs/gate/comparison.json").read_text())["checks"]
        assert all(check["kind"] != "missing" for check in checks)
        return {check["metric"] for check in checks if check["verdict"] == "regression"}

    assert run(words=()) == 0
    assert cli("report", "runs/gate", "--baseline-out", "kept")[0] == 0
    assert run("gate.inconclusive=fail", words=("--baseline", "kept", "--no-cache")) == 0
    assert "completeness" in caught("explainers.0.steps=2")
    assert caught('explainers.0={use: "blind.py:blind", name: integrated_gradients}') == {"random_logit"}
    assert "accuracy" in caught("models.0.weights=scrambled.safetensors")
