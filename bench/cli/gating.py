"""What `bench run --baseline` adds to a run."""

from collections.abc import Sequence
from pathlib import Path

from bench.core import BadInput
from bench.data.load import load_dataset
from bench.data.selection import planned_rows
from bench.reports.gate.baseline import read_baseline
from bench.reports.gate.comparable import refuse_other_images, refuse_other_settings
from bench.reports.gate.comparison import compare, refuse_odd_baselines
from bench.reports.gate.files import files_in, write_files
from bench.reports.gate.floors import refuse_unknown_classes
from bench.reports.gate.formats import show
from bench.reports.gate.settings import Gate
from bench.reports.run import PlannedImage, Run
from bench.reports.sheets import class_names
from bench.running.runner import Options, open_cache
from bench.suite.suite import Suite

from .arguments import results_console


def checked_baselines(folders: Sequence[Path], suite: Suite, options: Options, out: Path) -> list[Run]:
    """Refuse, before any training or explaining, what the comparison would refuse after it."""
    if options.shard:
        raise BadInput(
            "a shard cannot be compared. Merge the shards with `bench report`, then `bench compare`"
        )
    if out.resolve() in [folder.resolve() for folder in folders]:
        raise BadInput(f"{out}: the run would replace its own baseline. Use another --out")
    # An older comparison must not stand for a run that is refused or stopped.
    for path in files_in(out).values():
        path.unlink(missing_ok=True)
    baselines = list(map(read_baseline, folders))
    refuse_odd_baselines(baselines)
    base = baselines[0]
    metrics = {name: (entry.declaration, entry.plain_options()) for name, entry in suite.metrics.items()}
    refuse_other_settings(base.manifest, suite.settings.target, metrics)
    refuse_unknown_classes(suite.settings.gate or Gate(), class_names(base))
    if options.use_cache:  # With none, the run would have to fetch and decode the images again.
        settings, seed = suite.data_settings, suite.settings.seed
        with open_cache(options) as cache:
            dataset = load_dataset(suite.data, settings, seed=seed, cache=cache)
        planned = dataset.table.iloc[planned_rows(dataset, settings, seed)].to_dict("records")
        refuse_other_images(base.manifest, dataset.classes, map(PlannedImage.model_validate, planned))
    return baselines


def passes_gate(baselines: Sequence[Run], run: Run, out: Path) -> bool:
    comparison = compare(baselines, run)
    show(comparison, results_console())
    write_files(comparison, files_in(out))
    return comparison.passed
