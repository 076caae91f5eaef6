"""Preparing images: against a plain Pillow loop, and as their number grows."""

import json
import subprocess
import sys
import time

import numpy as np
from PIL import Image

from bench.data.folder import folder
from tests.data.pictures import load

SIZE = [150, 200]
LOAD_TWICE = """
import json, pathlib, sys, time
from bench.data.table import table
from tests.data.pictures import load

root, cpu = pathlib.Path(sys.argv[1]), []
for _ in range(2):
    start = time.process_time()
    images = len(load(table, root / ".cache", labels=root / "labels.csv", size=[32, 32]).table)
    cpu.append(time.process_time() - start)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
row = {"images": images, "first, CPU s": cpu[0], "again, CPU s": cpu[1], "peak MB": int(peak) / 1024}
print(json.dumps(row))
"""


def clocked(work):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return time.perf_counter() - wall, time.process_time() - cpu, result


def test_decoding(real_data, tmp_path, benchmark, report):
    originals = sorted((real_data / "full_size").rglob("*.jpg"))
    paths = [tmp_path / "images" / "all" / f"{number:04}.jpg" for number in range(20 * len(originals))]
    paths[0].parent.mkdir(parents=True)
    for path, original in zip(paths, originals * 20, strict=True):
        path.write_bytes(original.read_bytes())

    def plain():
        return [np.asarray(Image.open(path).resize(SIZE[::-1], Image.Resampling.BILINEAR)) for path in paths]

    def ours():
        return load(folder, tmp_path / "cache", root=tmp_path / "images", size=SIZE)

    plain_wall, plain_cpu, expected = clocked(plain)
    wall, cpu, data = benchmark.pedantic(clocked, (ours,), rounds=1)
    difference = np.abs(data.images[:28].astype(int) - expected[:28]).mean()
    row = {
        "images a second": len(paths) / wall,
        "a CPU second": len(paths) / cpu,
        "grey levels apart": difference,
    }
    report("Preparing 600 x 450 JPEGs", row | {"ratio": plain_wall / wall, "ratio of CPU": plain_cpu / cpu})
    assert difference < 1


def many_images(root, count):
    """Distinct 8 x 8 images in seven classes, two to a group."""
    root.mkdir()
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (count, 8, 8, 3), np.uint8)):
        Image.fromarray(pixels).save(root / f"{number}.bmp")
    rows = (f"{number},{number // 2 % 7},{number // 2}\n" for number in range(count))
    (root / "labels.csv").write_text("image,label,group\n" + "".join(rows))
    return root


def test_ten_times_the_images(tmp_path, benchmark, report):
    def measure(root):
        return json.loads(subprocess.check_output([sys.executable, "-c", LOAD_TWICE, root]))

    few = measure(many_images(tmp_path / "few", 10_000))
    many = benchmark.pedantic(measure, (many_images(tmp_path / "many", 100_000),), rounds=1)
    for row in (few, many, {name: many[name] / few[name] for name in few}):
        report("Indexing and preparing many images, and the ratio", row)
    assert (few["images"], many["images"]) == (10_000, 100_000)
    assert many["peak MB"] < 4000
