import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bench.core import BadInput
from bench.core.cache import Cache
from bench.data import store
from bench.data.folder import folder
from bench.data.listing import Generated, Listing
from tests.data.pictures import class_folders, load, noise, save

PIXELS = np.array([noise(number) for number in range(6)])


@pytest.fixture
def loaded(tmp_path):
    class_folders(tmp_path / "images")
    save(tmp_path / "masks" / "dog2.png", noise(0, (6, 8)) > 99)
    return lambda: load(folder, tmp_path / "cache", root=tmp_path / "images", masks=tmp_path / "masks")


@pytest.fixture
def decoded(monkeypatch):
    """The ids of the images that have been decoded."""
    ids, decode = [], store.decode
    monkeypatch.setattr(store, "decode", lambda item, recipe: ids.append(item.id) or decode(item, recipe))
    return ids


def stored_files(tmp_path):
    return [path for path in (tmp_path / "cache" / "images").rglob("*") if path.is_file()]


def test_only_changed_files_are_decoded_again(tmp_path, loaded, decoded):
    before = loaded().table
    decoded.clear()
    pickle.loads(pickle.dumps(loaded())).pixels(range(6))
    assert not decoded

    path = tmp_path / "images" / "cat" / "cat1.png"
    status = path.stat()
    save(path, noise(50))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert path.stat().st_size == status.st_size
    save(tmp_path / "masks" / "dog2.png", noise(1, (6, 8)) > 99)
    changed = loaded().table != before
    assert sorted(decoded) == ["cat1", "dog2"]
    assert [list(np.flatnonzero(changed[name])) for name in ("digest", "masks")] == [[1], [5]]


DAMAGE = {
    "flipped": lambda path: path.write_bytes(path.read_bytes()[:-1] + bytes([path.read_bytes()[-1] ^ 1])),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "cut": lambda path: os.truncate(path, 200),
    "emptied": lambda path: os.truncate(path, 0),
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.parametrize("during_the_run", [False, True])
@pytest.mark.parametrize("which", [min, max], ids=["pack", "index"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_repaired(tmp_path, loaded, damage, which, during_the_run):
    data = loaded()
    DAMAGE[damage](which(stored_files(tmp_path), key=lambda path: path.stat().st_size))
    data = data if during_the_run else loaded()
    assert np.array_equal(data.images[:], PIXELS)
    assert np.array_equal(data.masks(5)["mask"], noise(0, (6, 8)) > 99)


def test_a_repair_never_substitutes_another_image(tmp_path, loaded):
    data = loaded()
    shutil.rmtree(tmp_path / "cache")
    save(tmp_path / "images" / "cat" / "cat1.png", noise(50))
    with pytest.raises(BadInput, match="cat1: its files changed during the run"):
        data.pixels([1])


def test_an_interrupted_load_keeps_its_finished_packs(loaded, decoded, monkeypatch):
    decode = store.decode

    def interrupted(item, recipe):
        if item.id == "dog1":
            raise KeyboardInterrupt
        return decode(item, recipe)

    with monkeypatch.context() as patch:
        patch.setattr(store, "_SECONDS_A_PACK", 0)
        patch.setattr(store, "decode", interrupted)
        with pytest.raises(KeyboardInterrupt):
            loaded()
    decoded.clear()
    assert np.array_equal(loaded().images[:], PIXELS)
    assert sorted(decoded) == ["dog1", "dog2"]


def test_each_image_is_written_to_the_index_once(loaded, monkeypatch):
    written = []

    def counting(write):
        return lambda cache, section, key, value: written.extend(value) or write(cache, section, key, value)

    monkeypatch.setattr(store, "_SECONDS_A_PACK", 0)
    for name in ("put_json", "append_json"):
        monkeypatch.setattr(Cache, name, counting(getattr(Cache, name)))
    loaded()
    assert len(written) == len(PIXELS)


def test_runs_that_share_a_cache_decode_once(loaded, decoded):
    with ThreadPoolExecutor(3) as threads:
        results = [threads.submit(loaded) for _ in range(3)]
    assert all(np.array_equal(result.result().images[:], PIXELS) for result in results)
    assert len(decoded) == 6


def test_a_failed_write_is_an_error_and_leaves_nothing(tmp_path, loaded):
    script = f"""
import resource, pathlib
from bench.data.folder import folder
from tests.data.pictures import load
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
load(folder, pathlib.Path({str(tmp_path / "cache")!r}), root={str(tmp_path / "images")!r})
"""
    result = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)
    assert result.returncode == 1
    assert f"File too large: '{tmp_path}" in result.stderr
    assert not stored_files(tmp_path)


def test_generated_images_are_made_once(tmp_path):
    made = []

    def generated():
        image = Generated("key", lambda: made.append(1) or (noise(0), {"rim": np.eye(6, 8, dtype=bool)}))
        return Listing(["a"], ["cat"], [image], size=(6, 8))

    load(generated, tmp_path)
    data = load(generated, tmp_path)
    assert np.array_equal(data.images[0], noise(0))
    assert np.array_equal(data.masks(0)["rim"], np.eye(6, 8))
    assert len(made) == 1


def test_generated_images_follow_their_functions_options(tmp_path):
    def generated(number):
        return Listing(["a"], ["cat"], [Generated("a", lambda: (noise(number), {}))])

    for number in (0, 1):
        assert np.array_equal(load(generated, tmp_path, number=number).images[0], noise(number))


@pytest.mark.parametrize("index", [-1, [], [4, 0, 4], np.s_[1:5:2], np.s_[2, 0], np.s_[[1, 2], :, :, 0]])
def test_stored_images_index_as_an_array_does(loaded, index):
    assert np.array_equal(loaded().images[index], PIXELS[index])
