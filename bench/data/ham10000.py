"""HAM10000, from the official download, Kaggle's copy or the ISIC 2018 challenge's files."""

from pathlib import Path

from bench.core import BadInput, SuitePath, dataset
from bench.core.cache import Cache

from .download import Remote, download
from .files import Files, stem
from .listing import OBJECT_MASK, Listing
from .problems import some
from .settings import DataSettings
from .table import read_labels

CLASSES = ("akiec", "bcc", "bkl", "df", "mel", "nv", "vasc")
_IMAGES = 10_015
_CREDIT = (
    "HAM10000, © ViDIR Group, Medical University of Vienna, CC BY-NC 4.0. Tschandl, Rosendahl and Kittler, "
    "Scientific Data 5, 180161 (2018). Masks: Tschandl et al., doi 10.1038/s41591-020-0942-0 (2020)."
)
_HOST = "https://dataverse.harvard.edu/api/access/datafile"
REMOTES = (
    Remote(
        "HAM10000_metadata.csv",
        f"{_HOST}/4338392?format=original",
        690_218,
        "8f85fb1aa29d80a2797247e434deb79d",
    ),
    Remote(
        "HAM10000_segmentations_lesion_tschandl.zip",
        f"{_HOST}/3838943",
        10_800_000,
        "6e8d252e09cfdb0189199f15985a5b84",
    ),
    Remote(
        "HAM10000_images_part_1.zip", f"{_HOST}/3172585", 1_366_522_108, "4639bfa73ab251610530a97c898e6e46"
    ),
    Remote(
        "HAM10000_images_part_2.zip", f"{_HOST}/3172584", 1_403_566_547, "da43d6cc50f6613013be07e8986b384b"
    ),
)
_LABELS = (
    "HAM10000_metadata.csv",
    "HAM10000_metadata",
    "HAM10000_metadata.tab",
    "ISIC2018_Task3_Training_GroundTruth.csv",
)
_GROUPINGS = "ISIC2018_Task3_Training_LesionGroupings.csv"


@dataset(
    family="dermoscopy", source="Tschandl, Rosendahl and Kittler (2018)", needs=("root", "cache", "settings")
)
def ham10000(
    *, root: list[Path], cache: Cache, settings: DataSettings, labels: SuitePath | None = None
) -> Listing:
    """10,015 dermoscopic images of seven kinds of skin lesion, with lesion masks. CC BY-NC 4.0.

    Without a root, it downloads 2.8 GB. `labels` names the metadata if that is not under the root.
    """
    root = root or [download("HAM10000", REMOTES, f"non-commercial use only. {_CREDIT}", cache)]
    files = Files(root, settings.mask_folders().values())
    labels = labels or files.named(*_LABELS)
    if labels is None:
        raise BadInput(f"{some(map(str, root))}: found no {_LABELS[0]}; name it with data.labels")
    rows = read_labels(labels, None, {})
    if "group" not in rows:
        groupings = files.named(_GROUPINGS) or labels.with_name(_GROUPINGS)
        if not groupings.is_file():
            raise BadInput(
                f"{labels} has no lesion_id, which a split by lesion needs; put {_GROUPINGS} beside it"
            )
        rows = read_labels(labels, groupings, {})

    ids, diagnoses = [stem(name) for name in rows["image"]], [label.lower() for label in rows["label"]]
    images = [files.image(image) for image in ids]
    masks = [files.image(f"{image}_segmentation") for image in ids]
    unknown = [
        f"{labels}:{line}: {label!r} is not one of {', '.join(CLASSES)}"
        for line, label in zip(rows.index, diagnoses, strict=True)
        if label not in CLASSES
    ]
    return Listing(
        ids=ids,
        labels=diagnoses,
        images=images,
        groups=rows["group"].tolist(),
        masks={OBJECT_MASK: masks},
        classes=CLASSES,
        title="HAM10000",
        credit=_CREDIT,
        notes=[]
        if len(ids) == _IMAGES
        else [f"This copy lists {len(ids):,} images; the original has {_IMAGES:,}."],
        size=(150, 200),
        problems=[*unknown, *files.problems],
    )
