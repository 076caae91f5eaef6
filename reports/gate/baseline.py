"""A baseline: a run folder with only what a comparison needs, small enough to commit."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.core import BadInput

from ..folder import MANIFEST, check_writable, read_manifest, read_run, write_run
from ..run import Manifest, Run

_FOLDERS = re.compile(r"""(?<![\w.:/\\)\]])(?:[A-Za-z]:)?[/\\](?:[^\s/\\'"]+[/\\]+)+""")
_KEY = "baseline-"
_KEPT_WHOLE = ["costs", "partners"]


def read_baseline(folder: Path) -> Run:
    run = read_run(folder)
    _refuse_incomplete(run.manifest, f"{folder}: this run")
    return run


def write_baseline(run: Run, folder: Path) -> None:
    """It may replace an older baseline, but never a whole run."""
    _refuse_incomplete(run.manifest, "the run")
    if (folder / MANIFEST).exists() and not read_manifest(folder).key.startswith(_KEY):
        raise BadInput(f"{folder}: a baseline would replace the run in this folder. Give it one of its own")
    check_writable(folder)
    write_run(_reduced(run), folder)


def evaluated(run: Run) -> pd.DataFrame:
    """The predictions for every image of the split that the explained ones come from."""
    table = run.table("predictions")
    return table[table["split"] == run.manifest.suite.get("data", {}).get("evaluate_on", "test")]


def without_folders(value: Any) -> Any:
    """`value`, with each absolute path in its text cut to the last part."""
    if isinstance(value, dict):
        return {key: without_folders(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(without_folders, value))
    return _FOLDERS.sub("", value) if isinstance(value, str) else value


def _refuse_incomplete(manifest: Manifest, subject: str) -> None:
    if manifest.shard:
        raise BadInput(f"{subject} is one shard, so it is no baseline. Merge the shards with `bench report`")
    if manifest.partial:
        raise BadInput(f"{subject} is partial, so it is no baseline. Its command finishes it")


def _reduced(run: Run) -> Run:
    record = run.manifest.model_dump(mode="json")
    # With a key of its own, `bench run` cannot take it for a finished run.
    record["key"] = _KEY + record["key"].removeprefix(_KEY)
    for part in ("suite", "command", "data", "models", "explainers", "metrics", "warnings"):
        record[part] = without_folders(record[part])

    details = run.scores["detail"]
    scores = run.scores.assign(detail=details.map({text: without_folders(text) for text in details.unique()}))
    predictions = evaluated(run)
    rounded = [np.asarray(row, np.float16).astype(np.float32) for row in predictions["probabilities"]]
    tables = {name: table for name, table in run.tables.items() if name in _KEPT_WHOLE}
    tables |= {"scores": scores, "predictions": predictions.assign(probabilities=rounded)}
    return Run(Manifest.model_validate(record), tables)
