"""The keys of a suite's `data` section that every kind of data shares."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from bench.core import Count, Settings, SuitePath
from bench.core.errors import suggestion

from .preprocess import Step

MAX_SIDE = 4096
SplitRule = Literal["grouped", "random", "none"]


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _rule_or_file(split: SplitRule | Path) -> SplitRule | Path:
    if isinstance(split, Path) and not split.suffix and not split.exists():
        rules = get_args(SplitRule)
        raise ValueError(f"{split.name!r} is not {', '.join(rules)} or a file{suggestion(split.name, rules)}")
    return split


def _distinct(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError("a class is listed twice")
    return names


_Size = Annotated[list[Annotated[int, Field(ge=1, le=MAX_SIDE)]], Field(min_length=2, max_length=2)]
_Split = Annotated[SplitRule | SuitePath, Field(union_mode="left_to_right"), AfterValidator(_rule_or_file)]


class DataSettings(Settings):
    root: Annotated[list[SuitePath], BeforeValidator(_listed, list[Path] | Path)] = Field(
        default_factory=list
    )
    """One folder or several."""
    size: _Size | None = None
    """Height and width. The default is the data set's own."""
    channels: Literal["auto", 1, 3] = "auto"
    """`auto` is 1 when every image is greyscale, and otherwise 3."""
    preprocess: list[Step] = Field(default_factory=list)
    classes: Annotated[list[str], Field(min_length=1), AfterValidator(_distinct)] | None = None
    """The classes to use, in the order of the models' outputs."""
    masks: SuitePath | None = None
    """A folder of object masks, named as their images."""
    regions: dict[str, SuitePath] = Field(default_factory=dict)
    """Folders of other masks, by the region's name."""
    masks_drawn_on: Literal["auto", "upright", "stored"] = "auto"
    """Whether masks lie on an image as its EXIF tag turns it, or as its pixels are stored."""
    missing: Literal["error", "skip"] = "error"
    limit: Count | None = None
    """Use at most this many images of each class, over all splits."""
    split: _Split | None = None
    """The default is the data's own split where it has one, and otherwise `grouped`."""
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    validation_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """Of the images that are not test images."""
    evaluate_on: Literal["test", "validation"] = "test"
    per_class: Count | None = None
    """Explain at most this many images of each class."""

    def mask_folders(self) -> dict[str, Path]:
        return {**self.regions, **({"mask": self.masks} if self.masks else {})}
