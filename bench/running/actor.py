"""A worker as a Ray actor."""

from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import ray
import torch

from bench.work.allocator import keeping_memory
from bench.work.unit import Result, Unit
from bench.work.worker import Worker

from .manifest import compute_fingerprint
from .parcel import Parcel


class Actor:
    def __init__(self, device: str, cores: int, fingerprint: str) -> None:
        self._device, self._cores, self._fingerprint = device, cores, fingerprint
        self._worker: Worker | None = None

    def run(self, parcel: list[Any], unit: Unit) -> list[Result | int]:
        """`parcel` holds a reference, which Ray leaves unfetched: only a new or restarted actor needs it."""
        self._worker = self._worker or self._start(ray.get(parcel[0]))
        with keeping_memory():
            return [*self._worker.run(unit), len(unit.samples)]

    def _start(self, parcel: Parcel) -> Worker:
        if self._fingerprint != compute_fingerprint():
            raise RuntimeError("this node's explanation-bench, torch, NumPy, SciPy or scikit-image differs")
        torch.set_num_threads(max(self._cores, 1))
        # Ray's own folder, because an actor is ended with no chance to tidy up.
        mirror = mkdtemp(prefix="bench-", dir=ray.get_runtime_context().get_temp_dir())
        setup, models = parcel.unpack(Path(mirror))
        return Worker(setup, lambda name: models[name](self._device), self._device)
