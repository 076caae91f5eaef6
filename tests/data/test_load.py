import os
import shutil
import subprocess
import sys
import unicodedata

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from pydantic import ValidationError

from bench.core import BadInput
from bench.data.folder import folder
from bench.data.ham10000 import ham10000
from bench.data.settings import DataSettings
from bench.data.table import table
from tests.data.pictures import class_folders, column, load, noise, save

MASK = noise(9, (6, 8)) > 127


@pytest.fixture
def root(tmp_path):
    return class_folders(tmp_path / "my images")


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def write(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def test_folders_as_they_come_out_of_an_archive(root, cache):
    for litter in (".DS_Store", "cat/._cat0.png", "__MACOSX/cat/cat0.png", "cat/notes.txt"):
        (root / litter).parent.mkdir(parents=True, exist_ok=True)
        (root / litter).write_bytes(b"junk")
    save(root / unicodedata.normalize("NFD", "é 猫") / "cat0.JPG", noise(7, (20, 10)))
    (root / "dog" / "loop").symlink_to(root)
    data = load(folder, cache, root=root)
    assert data.classes == ["cat", "dog", "é 猫"]
    assert list(data.table["image"]) == ["cat/cat0", "cat1", "cat2", "dog0", "dog1", "dog2", "é 猫/cat0"]
    assert np.array_equal(data.images[:6], [noise(number) for number in range(6)])
    assert np.ptp(data.images[6], axis=2).max() == 0
    assert data.notes == ["Left out 1 .txt files."]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_utf8_is_named(root, cache):
    (root / "cat" / "cat0.png").rename(root / "cat" / os.fsdecode("nævus.png".encode("cp1252")))
    with pytest.raises(BadInput, match=r"n.udce6vus.*not UTF-8"):
        load(folder, cache, root=root)


def test_split_folders_are_not_classes(tmp_path, cache):
    for number, path in enumerate(["train/cat/a", "train/dog/b", "Val/cat/c", "test/dog/d"]):
        save(tmp_path / "data" / f"{path}.png", noise(number))
    data = load(folder, cache, root=tmp_path / "data")
    assert data.classes == ["cat", "dog"]
    assert list(data.table["split"]) == ["train", "train", "validation", "test"]
    assert set(load(folder, cache, root=tmp_path / "data", split="none").table["split"]) == {"test"}


def test_channels(tmp_path, root, cache):
    save(tmp_path / "grey" / "a" / "x.png", noise(0, (6, 8)))
    grey, colour = (load(folder, cache, root=tmp_path / "grey", channels=n) for n in ("auto", 3))
    assert (grey.images.shape, colour.images.shape) == ((1, 6, 8, 1), (1, 6, 8, 3))
    assert grey.table["digest"][0] != colour.table["digest"][0]
    assert load(folder, cache, root=root, channels=1).pixels([0]).shape == (1, 1, 6, 8)


def test_classes_choose_and_order(root, cache):
    assert list(load(folder, cache, root=root, classes=["fox", "dog", "cat"]).labels([0, 5])) == [2, 1]
    assert set(load(folder, cache, root=root, classes=["dog"]).table["label"]) == {"dog"}
    with pytest.raises(BadInput, match="'dgo'; did you mean 'dog'"):
        load(folder, cache, root=root, classes=["cat", "dgo"])


def test_a_higher_limit_keeps_the_earlier_images(root, cache):
    one, two = (load(folder, cache, root=root, limit=limit).table for limit in (1, 2))
    assert list(two["label"]) == ["cat", "cat", "dog", "dog"]
    assert set(one["image"]) < set(two["image"])


def test_mask_folders_may_lie_inside_the_root(root, cache):
    save(root / "masks" / "cat1_mask.png", MASK)
    save(root / "hair" / "cat" / "cat1.png", ~MASK)
    data = load(folder, cache, root=root, masks=root / "masks", regions={"hair": root / "hair"})
    assert data.classes == ["cat", "dog"]
    assert np.array_equal(data.masks(1)["mask"], MASK)
    assert np.array_equal(data.masks(1)["hair"], ~MASK)
    assert data.masks(0) == {}
    assert list(data.table["masks"] != "") == [False, True, False, False, False, False]


def test_a_table_with_its_own_headings_and_every_way_to_name_a_file(root, cache):
    save(root / "outlines" / "cat0.png", MASK)
    labels = write(
        root / "labels.csv",
        "Photo,Kind,Patient,Mask,Split\n"
        "cat0,10,p1,outlines/cat0.png,Train\n"
        "cat1.png,2,p1,,train\n"
        "dog\\dog0.png,2,,,val\n"
        f"{root}/dog/dog1.png,10,dog0,,TEST\n",
    )
    data = load(table, cache, labels=labels, columns={"image": "photo", "label": "kind"})
    assert data.classes == ["2", "10"]
    assert column(data, "group") == {"cat0": "p1", "cat1": "p1", "dog0": "image dog0", "dog1": "dog0"}
    assert list(data.table["split"]) == ["train", "train", "validation", "test"]
    assert np.array_equal(data.images[:], [noise(number) for number in (0, 1, 3, 4)])
    assert np.array_equal(data.masks(0)["mask"], MASK)


def test_one_error_lists_every_fault(root, cache):
    cut = save(root / "cut.jpg", noise(0, (64, 64, 3)))
    cut.write_bytes(cut.read_bytes()[:-500])
    (root / "empty.png").touch()
    save(root / "dog" / "cat2.png", noise(20))
    save(root / "photo.jpg", noise(21))
    shutil.copy(root / "dog" / "dog1.png", root / "copy.png")
    rows = "cut,a empty,a gone,a cat0,a cat0.png,a cat1,a cat1,b cat2,a dog1,a copy,b dog2, dog0,B"
    labels = write(root / "labels.csv", "\n".join(["image,label,mask", *rows.split(), "photo,a,photo.png"]))
    with pytest.raises(BadInput) as raised:
        load(table, cache, labels=labels)
    for fault in (
        "cut.jpg: image file is truncated",
        "empty.png: damaged",
        "without them): gone",
        "cat0: duplicate id, listed 2 times",
        "cat1: duplicate id, with the conflicting labels a, b",
        "cat2: duplicate id, which fits",
        "conflicting labels: copy (b), dog1 (a)",
        "labels.csv:12: no label",
        "'B' and 'b' look like one label",
        "the mask photo.png is missing",
    ):
        assert fault in str(raised.value)


def test_missing_images_can_be_skipped(root, cache):
    labels = write(root / "labels.csv", "image,label\ncat0,a\ngone,a\n")
    data = load(table, cache, labels=labels, missing="skip")
    assert list(data.table["image"]) == ["cat0"]
    assert data.notes == ["Skipped 1 of 2 images, which are missing."]


def test_a_split_file(root, cache):
    shutil.copy(root / "cat" / "cat0.png", root / "cat" / "cat1.png")
    labels = write(root / "l.csv", "image,label,group\ncat0,a,\ncat1,a,\ncat2,a,\ndog0,b,rex\ndog1,b,rex\n")
    path = write(root / "s.csv", "Image;Split\ncat/cat0.png;train\ncat1;test\ndog0;Test\ndog1.png;val\n")
    data = load(table, cache, labels=labels, split=path)
    assert column(data, "split") == {"cat0": "train", "cat1": "train", "dog0": "test", "dog1": "validation"}
    assert list(data.table["group"]) == ["cat0", "cat0", "rex", "rex"]
    for fact in ("does not list: cat2", "identical image: cat1", "two sides, which flatters a model: rex"):
        assert fact in " ".join(data.notes)

    write(path, "image,split\ncat0,train\ncat0,test\nfox,test\ndog0,tset\n")
    with pytest.raises(BadInput, match=r"(?s)s.csv:3: duplicate.*s.csv:4: .*'fox'.*s.csv:5: .*'tset'"):
        load(table, cache, labels=labels, split=path)


def test_plug_ins_may_return_plain_rows(root, cache):
    rows = [
        {"image": Image.fromarray(noise(0)), "label": np.int64(10), "mask": MASK},
        {"image": noise(1).transpose(2, 0, 1) / 255, "label": torch.tensor(2)},
        {"image": "dog/dog0.png", "label": 2},
    ]
    for function in (lambda: rows, lambda: pd.DataFrame(rows)):
        data = load(function, cache, root=root)
        assert (data.classes, list(data.table["label"])) == (["2", "10"], ["10", "2", "2"])
        assert np.array_equal(data.images[:], [noise(0), noise(1), noise(3)])
        assert np.array_equal(data.masks(0)["mask"], MASK)
    with pytest.raises(BadInput, match="should return a data frame"):
        load(lambda: None, cache)
    with pytest.raises(BadInput, match=r"`label` is a name or a number, not array\(\[0, 1\]\)"):
        load(lambda: [{"image": noise(0), "label": np.array([0, 1])}], cache)


def test_ham10000_as_kaggle_has_it(tmp_path, cache):
    root = tmp_path / "kaggle"
    for number in range(2):
        for name in ("HAM10000_images_part_1", "ham10000_images_part_1"):
            save(root / name / f"ISIC_{number}.jpg", noise(number, (45, 60, 3)))
    save(root / "masks" / "ISIC_1_segmentation.png", MASK)
    write(root / "HAM10000_metadata.csv", "lesion_id,image_id,dx\nHAM_0,ISIC_0,nv\nHAM_0,ISIC_1,mel\n")
    data = load(ham10000, cache, root=root)
    assert (data.images.shape, list(data.labels([0, 1]))) == ((2, 150, 200, 3), [5, 4])
    assert list(data.table["group"]) == ["HAM_0", "HAM_0"]
    assert data.masks(1)["mask"].mean() == pytest.approx(MASK.mean())


def test_real_ham10000_with_the_trained_models_split(real_data, cache):
    path = real_data / "trained" / "split.csv"
    data = load(ham10000, cache, root=real_data / "ham10000", split=path, limit=3, size=[30, 40])
    assert (
        column(data, "split").items() <= dict(pd.read_csv(path).replace("val", "validation").values).items()
    )
    assert len(data.table) == 21
    assert all(0 < data.masks(row)["mask"].mean() < 1 for row in range(21))


def test_a_misspelt_split_rule_gets_a_suggestion():
    with pytest.raises(ValidationError, match="did you mean 'grouped'"):
        DataSettings(split="groupd")


def test_loading_imports_nothing_heavy():
    script = "import sys, bench.data.load, bench.data.ham10000; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert not {"torch", "sklearn", "scipy", "skimage", "pooch"} & set(modules.split())
