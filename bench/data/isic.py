"""ISIC 2019 and 2020 as melanoma against the rest, balanced as Perera et al. (2024) did."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import pandas as pd

from bench.core import BadInput, dataset
from bench.core.cache import Cache

from .download import Remote
from .download import download as fetch
from .files import Files
from .listing import OBJECT_MASK, Listing
from .problems import refuse, some
from .selection import lots
from .tables import Table, read_table

CLASSES = ("other", "melanoma")
LICENCE = "CC BY-NC 4.0"
CREDIT = (
    "ISIC 2019: HAM10000, © ViDIR Group, Medical University of Vienna; BCN_20000, © Hospital Clínic de "
    "Barcelona; MSK, © Anonymous. ISIC 2020: International Skin Imaging Collaboration, "
    f"doi 10.34970/2020-ds01. {LICENCE}."
)
HOST = "https://isic-archive.s3.amazonaws.com/challenges"
OFFICIAL_FILES: dict[int, list[tuple[str, int, str | None]]] = {
    2019: [
        ("GroundTruth.csv", 1_291_479, "2c02bdcc6e7f36d355f4f86b210595ae"),
        ("Metadata.csv", 1_214_351, "8ca5fdef200ffd8579f48c823b504f7e"),
        ("Input.zip", 9_771_618_190, "0ecdc9554ef6273b04e59a0bc420ca9d"),
    ],
    2020: [
        ("GroundTruth.csv", 2_056_020, "86657c7009b003543b377b62a8745b4c"),
        ("Duplicates.csv", 11_500, "62992a2252b492095a54dbc5ce0d5b3e"),
        ("JPEG.zip", 24_707_698_022, None),
    ],
}


@dataset(
    needs=("root", "seed", "cache"), family="dermoscopy", source="International Skin Imaging Collaboration"
)
def isic(
    *,
    root: Sequence[Path],
    seed: int,
    cache: Cache,
    years: list[Literal[2019, 2020]] = (2019, 2020),  # type: ignore[assignment]
    download: bool = False,
) -> Listing:
    """Dermoscopy images of ISIC 2019 and 2020: every melanoma, and as many others from each year.

    Images with an unknown diagnosis are left out, as are identical images whose labels differ. A group holds
    a lesion, a patient and their listed duplicates. Of several roots, the first that has a file supplies it.
    A file called `ID_segmentation` is that image's mask.

    With no root, `download: true` agrees to fetching the official files, 34 GB.
    """
    if not years:
        raise BadInput("isic: `years` is empty; it takes 2019, 2020 or both")
    years = sorted(set(years))
    copy = _Copy(root or [_downloaded(years, download, cache)])
    table = pd.concat([_READERS[year](copy).assign(year=year) for year in years], ignore_index=True)
    table["path"] = [copy.image(name) for name in table["image"]]

    present = table["path"].notna()
    usable = _balanced(table[present], seed)
    # The images that a whole copy would supply stay listed, for `missing` to refuse or skip.
    lacking = _balanced(table, seed).index.intersection(table.index[~present])
    chosen = table.loc[usable.index.union(lacking)].sort_index()
    counts = [f"{(usable['year'] == year).sum() // 2:,} of each class from {year}" for year in years]
    return Listing(
        ids=chosen["image"].tolist(),
        labels=chosen["label"].tolist(),
        images=[copy.image(name) for name in chosen["image"]],
        groups=chosen["group"].tolist(),
        masks={OBJECT_MASK: [copy.image(f"{name}_segmentation") for name in chosen["image"]]},
        classes=CLASSES,
        title=f"ISIC {' and '.join(map(str, years))}",
        credit=CREDIT,
        notes=[
            f"This copy has {present.sum():,} of the {len(table):,} images with a diagnosis. "
            f"Balancing keeps {len(usable):,}: {' and '.join(counts)}."
        ],
        size=(224, 224),
        skip_conflicts=True,
        problems=[problem for files in copy.folders for problem in files.problems],
    )


class _Copy:
    """The official files, spread over some folders. HAM10000's images are ISIC 2019's, so they may repeat."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self.roots = roots
        self.folders = [Files([root]) for root in roots]

    def table(self, year: int, ending: str, key: str) -> Table:
        name = _file_name(year, ending)
        for files in self.folders:
            if path := files.named(name):
                return read_table(path, [key])
        raise BadInput(f"{some(map(str, self.roots))}: found no {name}, which is at {HOST}/{year}/{name}")

    def image(self, name: str) -> str | None:
        # The challenge marks the images that it reduced, and copies from the archive do not.
        spellings = (name, name.removesuffix("_downsampled"))
        found = (files.image(spelling) for files in self.folders for spelling in spellings)
        return next(filter(None, found), None)


def _read_2019(copy: _Copy) -> pd.DataFrame:
    truth, metadata = copy.table(2019, "GroundTruth.csv", "image"), copy.table(2019, "Metadata.csv", "image")
    images = truth.column("image")
    lesions = dict(zip(metadata.column("image"), metadata.column("lesion_id"), strict=True))
    if unlisted := [image for image in images if image not in lesions]:
        raise BadInput(f"{metadata.path}: there is no row for {some(unlisted)}, so the lesion is not known")
    groups = [lesions[image] or image for image in images]
    return pd.DataFrame({"image": images, "label": _labels(truth, "MEL"), "group": groups})


def _read_2020(copy: _Copy) -> pd.DataFrame:
    from scipy.cluster.hierarchy import DisjointSet

    truth = copy.table(2020, "GroundTruth.csv", "image_name")
    duplicates = copy.table(2020, "Duplicates.csv", "image_name_1")
    images, patients = truth.column("image_name"), truth.column("patient_id")
    links = [
        *((image, patient or image) for image, patient in zip(images, patients, strict=True)),
        *zip(duplicates.column("image_name_1"), duplicates.column("image_name_2"), strict=True),
    ]
    joined = DisjointSet(name for link in links for name in link)
    for link in links:
        joined.merge(*link)
    # The least name does not depend on the order of the rows, and is a patient's: IP_ sorts before ISIC_.
    names = {joined[first]: first for first in map(min, joined.subsets())}
    groups = [names[joined[image]] for image in images]
    table = pd.DataFrame({"image": images, "label": _labels(truth, "target"), "group": groups})
    return table[truth.column("diagnosis") != "unknown"]


_READERS = {2019: _read_2019, 2020: _read_2020}


def _labels(truth: Table, column: str) -> pd.Series:
    cells = truth.column(column)
    labels = pd.to_numeric(cells, errors="coerce").map(dict(enumerate(CLASSES)))
    wrong = cells[labels.isna()]
    refuse(f"{truth.path}:{line}: {column} should be 0 or 1, not {cell!r}" for line, cell in wrong.items())
    return labels


def _balanced(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """In each year, all of the smaller class and a seeded sample, as large, of the other."""
    shuffled = table.iloc[lots(table["image"].tolist(), seed, "balance").argsort()]
    counts = pd.crosstab(table["year"], table["label"]).reindex(columns=CLASSES, fill_value=0)
    quota = shuffled["year"].map(counts.min(axis="columns"))
    return shuffled[shuffled.groupby(["year", "label"]).cumcount() < quota]


def _file_name(year: int, ending: str) -> str:
    return f"ISIC_{year}_Training_{ending}"


def _downloaded(years: Sequence[int], agreed: bool, cache: Cache) -> Path:
    remotes = [
        Remote(_file_name(year, ending), f"{HOST}/{year}/{_file_name(year, ending)}", size, md5)
        for year in years
        for ending, size, md5 in OFFICIAL_FILES[year]
    ]
    if not agreed:
        raise BadInput(
            f"ISIC is a download of {sum(remote.size for remote in remotes) / 1e9:.0f} GB, under {LICENCE}. "
            "Agree to it with `--set data.download=true`, or name the folder of your own copy with --data."
        )
    return fetch("ISIC", remotes, LICENCE, cache)
