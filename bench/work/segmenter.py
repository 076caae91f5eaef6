"""Superpixels, computed in threads and remembered for as long as they may be asked for again."""

from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch

_REMEMBERED = 128


class Segmenter:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(torch.get_num_threads())
        self._recent: dict[str, Future[np.ndarray]] = {}

    def start(self, digest: str, pixels: np.ndarray) -> Future[np.ndarray]:
        from bench.core.segments import superpixels

        future = self._recent.pop(digest, None) or self._pool.submit(superpixels, pixels)
        self._recent[digest] = future
        if len(self._recent) > _REMEMBERED:
            del self._recent[next(iter(self._recent))]
        return future
