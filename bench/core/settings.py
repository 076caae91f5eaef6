"""The types that suite keys and entries' options are checked against."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, Strict, ValidationInfo


class Settings(BaseModel):
    """A section of a suite. Unknown keys and values of the wrong type are errors."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def _beside_suite(path: Path, info: ValidationInfo) -> Path:
    return ((info.context or {}).get("folder", Path()) / path.expanduser()).absolute()


SuitePath = Annotated[Path, Strict(False), AfterValidator(_beside_suite)]
"""A path relative to the suite file. As an explainer's or metric's option, its content joins the key."""

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Fill = Literal["black", "mean", "blur"]
Output = Literal["logit", "probability"]
