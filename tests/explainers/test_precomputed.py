import numpy as np
import pytest
import torch
from PIL import Image

import bench
from bench.core import BadInput
from bench.explainers.precomputed import precomputed
from tests import nets
from tests.harness import explain, score

VALUES = np.arange(256).reshape(16, 16)


def read(root, name="0"):
    return precomputed(None, nets.images(1), torch.tensor([0]), ids=[name], root=root)


def test_an_exported_segment_map_scores_as_the_original(tmp_path):
    net, images, stored = nets.cnn(), nets.images(1), {"use": "precomputed", "root": str(tmp_path)}
    original = explain("feature_ablation", net, images, [1])
    np.save(tmp_path / "0.npy", original.maps[0].numpy())
    np.save(tmp_path / "0.segments.npy", original.segments[0].numpy().astype(np.int16) * 3 - 1)
    heldout = {"use": "fidelity_heldout", "samples": 20}
    assert score(heldout, net, images, [1], explainer=stored) == score(heldout, net, images, [1], original)
    assert score("stability", net, images, [1], explainer=stored)[0].status == "not_applicable"


@pytest.mark.parametrize(
    ("file", "values"),
    [
        ("0.png", VALUES.astype(np.uint8)),
        ("0.png", VALUES.astype(np.uint16) * 200),
        ("0.tif", VALUES.astype(np.float32) / 8 - 3),
        ("0.tiff", VALUES.astype(np.int32) - 100),
    ],
)
def test_pictures_keep_their_values(tmp_path, file, values):
    Image.fromarray(values).save(tmp_path / file)
    np.testing.assert_array_equal(read(tmp_path).maps[0], values)


def test_an_id_may_have_folders_and_dots(tmp_path):
    (tmp_path / "cats").mkdir()
    np.save(tmp_path / "cats" / "a.b.npy", VALUES.astype(">f8"))
    np.testing.assert_array_equal(read(tmp_path, "cats/a.b").maps[0], VALUES)


def test_channels_are_summed_and_a_coarse_map_is_enlarged(tmp_path):
    np.save(tmp_path / "0.npy", np.ones((3, 4, 4)))
    maps = explain({"use": "precomputed", "root": str(tmp_path)}, nets.cnn(), nets.images(1), [0]).maps
    assert torch.equal(maps, torch.full((1, 16, 16), 3.0))


def save_truncated(root):
    np.save(root / "0.npy", VALUES)
    (root / "0.npy").write_bytes((root / "0.npy").read_bytes()[:200])


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda root: None, "has no 0.npy"),
        (lambda root: np.save(root / "0.npy", np.array([{}])), "0.npy: .*Python objects"),
        (lambda root: np.save(root / "0.npy", VALUES * 1j), "not real numbers"),
        (lambda root: np.save(root / "0.npy", np.ones((16, 16, 3))), r"not \[16, 16, 3\]"),
        (lambda root: (root / "0.npy").touch(), "0.npy: "),
        (save_truncated, "0.npy: "),
        (lambda root: (root / "0.png").write_text("no picture"), "0.png: "),
        (lambda root: Image.new("RGB", (16, 16)).save(root / "0.png"), "one channel"),
        (lambda root: Image.new("P", (16, 16)).save(root / "0.png"), "one channel"),
        (lambda root: [(root / file).touch() for file in ("0.npy", "0.png")], "several maps"),
        (lambda root: [np.save(root / file, VALUES / 2) for file in ("0", "0.segments")], "integers"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, write, cause):
    write(tmp_path)
    with pytest.raises(BadInput, match=cause) as caught:
        read(tmp_path)
    assert str(tmp_path) not in str(caught.value)


def test_an_id_cannot_lead_out_of_the_folder(tmp_path):
    np.save(tmp_path / "outside.npy", VALUES)
    (tmp_path / "maps").mkdir()
    with pytest.raises(BadInput, match="lead out"):
        read(tmp_path / "maps", "../outside")


def test_a_run_scores_its_own_exported_maps_alike(tmp_path):
    suite = tmp_path / "suite.yaml"
    suite.write_text(
        "data: {use: synthetic, size: [16, 16], images: 60, per_class: 3}\n"
        "models: [{use: paper_cnn, name: net, train: {epochs: 1}}]\n"
        "explainers: [{use: lime, samples: 20}]\n"
        "metrics: [{use: lipschitz, same_group: true}, {use: fidelity_heldout, samples: 20}]\n"
    )
    made = bench.run(suite, out=tmp_path / "made", export_maps=tmp_path / "maps").scores
    stored = ["explainers=[{use: precomputed, root: maps/net/lime}]"]
    read_back = bench.run(suite, out=tmp_path / "read", set=stored).scores
    assert set(made["status"]) == {"ok"}
    assert read_back["value"].tolist() == made["value"].tolist()
