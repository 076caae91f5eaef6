import hashlib
import shutil
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from bench.core import BadInput
from bench.core.cache import Cache
from bench.data import isic as source
from tests.data.pictures import load, noise, save

TABLES = {
    "2019_Training_GroundTruth": "image,MEL a1,1.0 a2_downsampled,1.0 a3,0.0 a4,0.0 a5,0.0",
    "2019_Training_Metadata": "image,lesion_id a1,L1 a2_downsampled, a3,L1 a4,L1 a5,L1",
    "2020_Training_GroundTruth": (
        "image_name,patient_id,diagnosis,target b1,P1,melanoma,1 b2,P2,nevus,0 b3,P3,melanoma,1 "
        "b4,P3,nevus,0 b5,P4,unknown,0 b6,P4,unknown,0"
    ),
    # The patients P1 and P2 are linked only through images that are left out.
    "2020_Training_Duplicates": "image_name_1,image_name_2 b1,b5 b6,b2",
}
IMAGES = ["a1", "a2_downsampled", "a3", "a4", "a5", "b1", "b2", "b3", "b4", "b5", "b6"]


@pytest.fixture(autouse=True)
def no_real_host(monkeypatch):
    monkeypatch.setattr(source, "HOST", "unreachable://")


def write_images(folder, names):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        Image.new("RGB", (8, 6), tuple(hashlib.md5(name.encode()).digest()[:3])).save(folder / f"{name}.jpg")
    return folder


@pytest.fixture
def root(tmp_path):
    write_images(tmp_path / "isic" / "images", IMAGES)
    for name, rows in TABLES.items():
        (tmp_path / "isic" / f"ISIC_{name}.csv").write_text(rows.replace(" ", "\n"))
    return tmp_path / "isic"


def listed(*roots, seed=0, cache=None, **options):
    return source.isic(root=list(roots), seed=seed, cache=cache, **options)


def by_id(listing, values):
    return dict(zip(listing.ids, values, strict=True))


def present(listing):
    return Counter(label for label, image in zip(listing.labels, listing.images, strict=True) if image)


def test_each_year_is_balanced_and_unknowns_are_left_out(root):
    listing = listed(root)
    counts = Counter((name[0], label) for name, label in by_id(listing, listing.labels).items())
    assert counts == {(year, label): 2 for year in "ab" for label in ("melanoma", "other")}
    assert not {"b5", "b6"} & set(listing.ids)
    assert listed(root, years=[2020]).ids == ["b1", "b2", "b3", "b4"]


def test_the_seed_picks_the_others_and_the_order_of_rows_does_not(root):
    picks = [set(listed(root, seed=seed).ids) for seed in range(4)]
    assert len(set(map(frozenset, picks))) > 1
    header, *rows = TABLES["2019_Training_GroundTruth"].split()
    (root / "ISIC_2019_Training_GroundTruth.csv").write_text("\n".join([header, *rows[::-1]]))
    assert [set(listed(root, seed=seed).ids) for seed in range(4)] == picks


def test_groups_join_lesions_patients_and_duplicates(root):
    listing = listed(root)
    groups = by_id(listing, listing.groups)
    assert sorted(Counter(listing.groups).values()) == [1, 2, 2, 3]
    assert groups["b1"] == groups["b2"] != groups["b3"] == groups["b4"]
    assert listing.groups.count(groups["a1"]) == 3


def test_a_partial_copy_is_balanced_as_it_is_and_lists_what_it_lacks(root):
    for name in ("a1", "b2"):
        (root / "images" / f"{name}.jpg").unlink()
    listing = listed(root)
    assert present(listing) == {"melanoma": 2, "other": 2}
    assert [name for name, image in by_id(listing, listing.images).items() if not image] == ["a1", "b2"]
    assert "has 7 of the 9 images" in listing.notes[0]
    assert "keeps 4: 1 of each class from 2019 and 1 of each class from 2020" in listing.notes[0]


def test_identical_images_with_conflicting_labels_are_left_out(root, tmp_path):
    for number, name in enumerate(IMAGES):
        save(root / "images" / f"{name}.jpg", noise(number))
    whole = load(source.isic, tmp_path / "cache", root=root, years=[2020], size=[6, 8])
    shutil.copy(root / "images" / "b1.jpg", root / "images" / "b2.jpg")
    data = load(source.isic, tmp_path / "cache", root=root, years=[2020], size=[6, 8])
    assert list(data.table["image"]) == ["b3", "b4"]
    assert (data.images[:] == whole.images[2:]).all()
    assert "Left out 2 images that have an identical copy with another label: b1, b2." in data.notes


def test_further_roots_fill_gaps_and_bring_masks(root, tmp_path):
    (root / "images" / "a2_downsampled.jpg").unlink()
    more = write_images(tmp_path / "more", ["a1", "a2", "a1_segmentation"])
    listing = listed(root, more)
    images = by_id(listing, map(Path, listing.images))
    assert (images["a1"], images["a2_downsampled"]) == (root / "images" / "a1.jpg", more / "a2.jpg")
    assert [name for name, mask in by_id(listing, listing.masks["mask"]).items() if mask] == ["a1"]
    assert not listing.problems


@pytest.mark.parametrize(
    ("table", "rows", "message"),
    [
        (
            "2019_Training_GroundTruth",
            "image,MEL a1,yes",
            r"GroundTruth.csv:2: MEL should be 0 or 1, not 'yes'",
        ),
        ("2019_Training_Metadata", "image,lesion_id a1,L1", "no row for a2_downsampled"),
        ("2020_Training_Duplicates", None, "found no ISIC_2020_Training_Duplicates.csv"),
    ],
)
def test_bad_tables_are_named(root, table, rows, message):
    path = root / f"ISIC_{table}.csv"
    path.write_text(rows.replace(" ", "\n")) if rows else path.unlink()
    with pytest.raises(BadInput, match=message):
        listed(root)


def test_nothing_is_downloaded_without_consent(tmp_path):
    with pytest.raises(BadInput, match=r"34 GB.*CC BY-NC.*data.download=true"):
        listed(cache=Cache(tmp_path))
    assert not list(tmp_path.iterdir())


def test_with_consent_the_files_are_downloaded_once(root, tmp_path, monkeypatch):
    served = tmp_path / "served" / "2019"
    shutil.copytree(root, served)
    shutil.make_archive(served / "ISIC_2019_Training_Input", "zip", root / "images")
    contents = {
        end: (served / f"ISIC_2019_Training_{end}").read_bytes() for end, *_ in source.OFFICIAL_FILES[2019]
    }
    files = [(end, len(content), hashlib.md5(content).hexdigest()) for end, content in contents.items()]
    monkeypatch.setattr(source, "OFFICIAL_FILES", {2019: files})
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    again = partial(listed, cache=Cache(tmp_path / "cache"), years=[2019], download=True)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served.parent)
    ) as server:
        monkeypatch.setattr(source, "HOST", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            assert present(again()) == {"melanoma": 2, "other": 2}
        finally:
            server.shutdown()
    assert present(again()) == {"melanoma": 2, "other": 2}


def test_the_official_tables_give_the_studys_counts(real_data, tmp_path):
    for path in (real_data / "isic").glob("*.csv"):
        shutil.copy(path, tmp_path)
    listing = listed(tmp_path)
    assert len(set(listing.ids)) == 10_212
    assert Counter(listing.labels) == {"melanoma": 5_106, "other": 5_106}

    groups = pd.Series(listing.groups, listing.ids)
    lesions = pd.read_csv(tmp_path / "ISIC_2019_Training_Metadata.csv", index_col=0)["lesion_id"]
    patients = pd.read_csv(tmp_path / "ISIC_2020_Training_GroundTruth.csv", index_col=0)["patient_id"]
    assert groups.index.isin(patients.index).sum() == 2 * 584
    assert groups.groupby(pd.concat([lesions, patients])).nunique().max() == 1


def test_ham10000_supplies_images_of_2019(real_data):
    # Its 1,113 melanomas, and the 19 of the ISIC folder.
    assert present(listed(real_data / "isic", real_data / "ham10000")) == {"melanoma": 1_132, "other": 1_132}
