"""Made-up runs, changed as a commit might change them."""

from bench.reports.gate.comparison import compare
from bench.reports.run import Run
from tests.reports.made_up import with_scores


def moved(run, query, by):
    scores = run.scores.copy()
    scores.loc[scores.eval(query, engine="python"), "value"] += by
    return with_scores(run, scores)


def without(run, query):
    return with_scores(run, run.scores[~run.scores.eval(query, engine="python")])


def edited(run, **fields):
    return Run(run.manifest.model_copy(update=fields), run.tables)


def with_record(run, section, name, **fields):
    records = getattr(run.manifest, section)
    return edited(run, **{section: records | {name: records[name].model_copy(update=fields)}})


def judged(base, new, **gate):
    return compare([base], edited(new, suite=new.manifest.suite | {"gate": gate}))


def cells(comparison, verdict="regression"):
    return {(check.kind, check.explainer, check.metric, check.part) for check in comparison.having(verdict)}
