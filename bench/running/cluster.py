"""Units on a Ray cluster. Scheduling, transport and retries are Ray's."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from bench.core import BadInput, progress
from bench.work.unit import Result, Unit

from .manifest import compute_fingerprint
from .work import Work

_RETRIES = 3


@dataclass(frozen=True)
class Cluster:
    device: str
    workers: int
    cores: int
    """For each worker."""

    def execute(self, work: Work, units: Iterable[Unit]) -> Iterator[Result | int]:
        """An `Executor`. Units are made as workers fall idle, so the driver holds few at a time."""
        import ray
        from ray.util import ActorPool

        from .actor import Actor
        from .parcel import pack

        progress.say(f"Ray: {self.workers} workers on {self.device}, with {self.cores} cores each.")
        parcel = ray.put(pack(work))
        remote = ray.remote(
            num_cpus=self.cores,
            num_gpus=int(self.device == "cuda"),
            max_restarts=-1,
            max_task_retries=_RETRIES,
        )(Actor)
        fingerprint = compute_fingerprint()
        actors: list[Any] = [remote.remote(self.device, self.cores, fingerprint) for _ in range(self.workers)]
        pool = ActorPool(actors)
        try:
            for unit in units:
                if not pool.has_free():
                    yield from pool.get_next_unordered()
                pool.submit(lambda actor, unit: actor.run.remote([parcel], unit), unit)
            while pool.has_next():
                # The worker of a lost node waits for room to start again, which idle ones must give up.
                while idle := pool.pop_idle():
                    ray.kill(idle)
                yield from pool.get_next_unordered()
        except ray.exceptions.RayError as error:
            raise BadInput(
                f"a Ray worker could not do its work; finished work is in the cache.\n{error}"
            ) from error
        finally:
            for actor in actors:
                ray.kill(actor)


@contextmanager
def connect(address: str, device: str) -> Iterator[Cluster]:
    """`local` starts a cluster on this machine, which reports to nobody and listens only on loopback."""
    if find_spec("ray") is None:
        raise BadInput("--ray needs Ray: install explanation-bench with its [ray] extra")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":  # Ray reads this as it is imported. Despite its name, it holds on Linux too.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    from unittest.mock import patch

    import ray

    ours = not ray.is_initialized()
    try:
        # With the dashboard and the statistics off, Ray still starts their process, which asks the cloud
        # providers' metadata addresses where it is running. No option stops that, and nothing here needs it.
        with patch("ray._private.node.Node.start_api_server"):
            if ours:
                ray.init(address, include_dashboard=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise BadInput(f"--ray {address}: {error}") from error
    try:
        yield _sized([node["Resources"] for node in ray.nodes() if node["Alive"]], device)
    finally:
        if ours:
            ray.shutdown()


def _sized(nodes: list[dict[str, float]], device: str) -> Cluster:
    """A worker for each GPU, with its share of the cores for segmentation; or else one for each core."""
    with_gpus = [node for node in nodes if node.get("GPU", 0) >= 1 and device != "cpu"]
    if with_gpus:
        cores = min(int(node.get("CPU", 0) // node["GPU"]) for node in with_gpus)
        return Cluster("cuda", sum(int(node["GPU"]) for node in with_gpus), cores)
    workers = sum(int(node.get("CPU", 0)) for node in nodes)
    if device.startswith("cuda") or not workers:
        raise BadInput(f"the Ray cluster has no {'GPU' if device.startswith('cuda') else 'CPU'} to work on")
    return Cluster("cpu", workers, 1)
