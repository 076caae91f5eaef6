"""Scores same-class Lipschitz in a process whose peak memory is its own, and prints JSON:

    python -m tests.speed.many_images IMAGES.npy COUNT LARGEST_CLASS

Images beyond those in the file are shifted copies of them, and a map is an image's horizontal differences.
"""

import json
import re
import sys
import time
from pathlib import Path

import numpy as np

from bench.core.needs import Members
from bench.data.dataset import as_pixels
from bench.metrics.lipschitz import lipschitz


def members_of(real, count, largest):
    def stored(rows):
        return np.stack(
            [np.roll(real[row % len(real)], divmod(row // len(real), 16), (0, 1)) for row in rows]
        )

    ids, label = np.arange(count).astype(str), (np.arange(count) // largest).astype(str)
    return Members(
        ids,
        ids,
        label,
        label,
        ids,
        maps=lambda rows: np.diff(stored(rows)[..., 1].astype(np.float32), append=np.float32(0)),
        images=lambda rows: as_pixels(stored(rows)),
        shared=lambda key, compute: compute(),
    )


if __name__ == "__main__":
    members = members_of(np.load(sys.argv[1]), *map(int, sys.argv[2:]))
    start = time.perf_counter()
    first = lipschitz(members)[0]
    seconds = time.perf_counter() - start
    # Unlike getrusage, this does not count the parent's memory at the fork.
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    print(json.dumps({"seconds": seconds, "peak": peak, "first": first.value}))
