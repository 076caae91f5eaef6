"""A worker as a Ray actor."""

import pickle
from pathlib import Path
from tempfile import mkdtemp

import ray
import torch

from bench.work.unit import Result, Unit
from bench.work.worker import Worker

from .manifest import compute_fingerprint
from .parcel import Parcel


class Actor:
    def __init__(self, parcel: Parcel, device: str, cores: int, fingerprint: str) -> None:
        if fingerprint != compute_fingerprint():
            raise RuntimeError(
                "this node's explanation-bench, torch, NumPy, SciPy or scikit-image is not the driver's"
            )
        torch.set_num_threads(max(cores, 1))
        setup = parcel.unpack(Path(mkdtemp(prefix="bench-", dir=ray.get_runtime_context().get_temp_dir())))
        self._worker = Worker(setup, lambda name: pickle.loads(parcel.models[name]).moved_to(device), device)

    def run(self, unit: Unit) -> list[Result | int]:
        return [*self._worker.run(unit), len(unit.samples)]
