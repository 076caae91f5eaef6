"""What the benchmarks run on: real images, a model and a device.

| `BENCH_SPEED_...` | sets | CPU | GPU |
|---|---|---|---|
| `DEVICE` | the device | `auto` | `auto` |
| `IMAGES` | images for `bench` | paper 6, grid 1 | 200 |
| `PEER_IMAGES` | how many of them the peer script is timed on | paper 2, grid 1 | paper 4, grid 2 |
| `PEER_NEARBY` | how many of a sensitivity's 5 samples the peer runs; its time is scaled up to 5 | 2 | 5 |
| `UNIT_IMAGES` | images in a unit of work, when one explainer or metric is timed | 1 | 16 |
| `LARGEST_CLASS` | the most images in a class, for Lipschitz | 1341 | 1341 |
| `SIZE` | of the images; `24x32` tries the benchmarks themselves quickly | `150x200` | `150x200` |
"""

import os
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from PIL import Image
from safetensors.torch import load_file
from torch import nn
from torchvision.models import resnet18

from bench.models.cnn import paper_cnn
from bench.running.devices import choose_device
from bench.suite.entries import entry_of

CLASSES = ["akiec", "bcc", "bkl", "df", "mel", "nv", "vasc"]
TRAINED_SIZE = (150, 200)
WARM_UP_SIZE = (32, 40)
DEVICE = choose_device(os.environ.get("BENCH_SPEED_DEVICE", "auto"))
ON_GPU = DEVICE != "cpu"
SIZE = tuple(map(int, os.environ.get("BENCH_SPEED_SIZE", "150x200").split("x")))


@dataclass(frozen=True)
class Bed:
    name: str
    model: nn.Module
    images: torch.Tensor
    """[N, 3, H, W] on the CPU."""
    labels: np.ndarray


def counted(variable, cpu, gpu):
    return int(os.environ.get(f"BENCH_SPEED_{variable}", gpu if ON_GPU else cpu))


def timed(work):
    """The seconds that `work()` takes, with all that it queues on the device, and its result."""
    wait = torch.cuda.synchronize if ON_GPU else lambda device: None
    wait(DEVICE)
    start = time.perf_counter()
    result = work()
    wait(DEVICE)
    return time.perf_counter() - start, result


def briefly(explainer):
    """The entry with only a few samples, which is enough to load all that it uses."""
    return (
        {"use": explainer, "samples": 4}
        if "samples" in entry_of(explainer, "explainer").options
        else explainer
    )


def real_images(folder, count, size=SIZE):
    """uint8 [N, H, W, 3] and labels [N]: up to `count` of HAM10000's images, two of each class in turn."""
    files = {path.stem: path for path in (folder / "ham10000").rglob("*.jpg")}
    table = pd.read_csv(folder / "ham10000" / "HAM10000_metadata.csv").sort_values("image_id")
    table = table[table["image_id"].isin(files)]
    table = table.assign(turn=table.groupby("dx").cumcount() // 2).sort_values(["turn", "dx"]).head(count)
    images = [
        np.asarray(Image.open(files[name]).convert("RGB").resize(size[::-1])) for name in table["image_id"]
    ]
    return np.stack(images), pd.Index(CLASSES).get_indexer(table["dx"])


def bed_of(folder, architecture, count, size=SIZE):
    images, labels = real_images(folder, count, size)
    weights = folder / "trained" / f"{architecture}.safetensors"
    trained = weights.exists() and size == TRAINED_SIZE
    torch.manual_seed(0)
    if architecture == "paper_cnn":
        model = paper_cnn(shape=(3, *size), outputs=len(CLASSES))
    else:
        model = resnet18(num_classes=len(CLASSES))
    pixels = torch.from_numpy(images).permute(0, 3, 1, 2).contiguous() / 255
    if trained:
        assert not model.load_state_dict(load_file(weights), strict=False).unexpected_keys
    else:
        # At their first values the weights would let the logits all but ignore the image.
        for layer in model.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
    name = f"{architecture}, {'trained' if trained else 'seeded random'} weights"
    return Bed(name, model.eval().requires_grad_(False).to(DEVICE), pixels, labels)


def hardware():
    kernels = torch.backends.cpu.get_cpu_capability()
    cpu = f"{torch.get_num_threads()} threads on {os.cpu_count()} CPUs ({kernels})"
    device = f"{torch.cuda.get_device_name(DEVICE)}, {cpu}" if ON_GPU else cpu
    return f"{device}; torch {torch.__version__}; images of {SIZE[0]} x {SIZE[1]}"
