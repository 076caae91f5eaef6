"""Same-class Lipschitz at the size of the study's largest class, and at ten times that."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.speed.bed import counted, real_images
from tests.speed.many_images import members_of


def by_definition(members):
    """The first image's score, a pair at a time."""

    def read(row):
        values = members.maps([row]).astype(float)
        return (values - values.mean()) / values.std(), members.images([row]).astype(float)

    own_map, own_image = read(0)
    others = map(read, np.flatnonzero(members.labels == members.labels[0]))
    return max(
        np.linalg.norm(e - own_map) / np.linalg.norm(x - own_image)
        for e, x in others
        if (x != own_image).any()
    )


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory from /proc")
@pytest.mark.parametrize(
    ("count", "target"),
    [pytest.param(1341, "seconds", id="one_class"), pytest.param(13410, "under 4 GB", id="tenfold")],
)
def test_many_images(count, target, real_data, tmp_path, once, report):
    real, _ = real_images(real_data, 1341)
    largest = min(count, counted("LARGEST_CLASS", 1341, 1341))
    np.save(tmp_path / "images.npy", real)
    command = [
        sys.executable,
        "-m",
        "tests.speed.many_images",
        tmp_path / "images.npy",
        str(count),
        str(largest),
    ]
    found = json.loads(once(lambda: subprocess.check_output(command, cwd=Path(__file__).parents[2]))[1])
    report(
        "Same-class Lipschitz",
        {
            "images": count,
            "in a class": largest,
            "real (the rest are shifted copies)": len(real),
            "seconds": found["seconds"],
            "peak memory, GB": found["peak"] / 1e9,
            "target": target,
        },
    )
    assert found["first"] == pytest.approx(by_definition(members_of(real, count, largest)), rel=1e-5)
    assert found["peak"] < 4e9
