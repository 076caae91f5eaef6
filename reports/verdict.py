"""The run's findings in plain words."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from .analysis import Analysis
from .leaderboard import FEW_GROUPS
from .overview import FAITHFULNESS, Contest, Overview
from .run import Run
from .table import counted, listed

_MOST_PARTS = 4


@dataclass(frozen=True)
class Verdict:
    models: list[str]
    leaders: list[str]
    headline: str
    findings: list[tuple[str, str]]
    """A topic and a sentence."""

    @property
    def subject(self) -> str:
        return listed(self.models, len(self.models))


def flags(run: Run) -> list[str]:
    """What must be said wherever the results are shown."""
    manifest, found = run.manifest, []
    if manifest.partial:
        found.append(f"PARTIAL ({run.scores['image'].nunique():,} of {len(manifest.images):,} images)")
    if manifest.shard:
        found.append(f"SHARD {manifest.shard[0]} of {manifest.shard[1]}")
    if manifest.data.synthetic:
        found.append("SYNTHETIC data")
    return found


def scope(analysis: Analysis) -> str:
    manifest = analysis.run.manifest
    controls = sum(entry.declaration.control for entry in manifest.explainers.values())
    parts = [
        counted(analysis.finished, "image"),
        counted(len(manifest.classes), "class", "classes"),
        counted(len(manifest.explainers) - controls, "explainer"),
        counted(controls, "control"),
        counted(len(manifest.metrics), "metric"),
    ]
    return f"{manifest.data.title}: {', '.join(parts)}"


def verdicts(analysis: Analysis) -> list[Verdict]:
    """Models of which the same can be said share a verdict."""
    found: dict[tuple[object, ...], Verdict] = {}
    for model in analysis.models:
        one = _verdict(analysis, model)
        found.setdefault((one.headline, *one.findings), replace(one, models=[])).models.append(model)
    return list(found.values())


def _verdict(analysis: Analysis, model: str) -> Verdict:
    overview = analysis.overviews[model]
    faithful = overview.families.get(FAITHFULNESS)
    nobody = np.zeros(len(analysis.run.manifest.explainers), dtype=bool)
    credible = faithful.ranking.beats_controls if faithful else nobody
    families = defaultdict(list)
    for family, contest in overview.families.items():
        if family != FAITHFULNESS:
            families[_on_family(analysis, contest, credible)].append(family)
    findings = [
        ("Closest", _closest(analysis, faithful)),
        ("By class", _by_class(analysis, overview)),
        *((listed(names).capitalize(), sentence) for sentence, names in families.items()),
        ("Disagreement", _disagreement(analysis, overview)),
    ]
    leaders = analysis.names(faithful.leaders if faithful else nobody)
    return Verdict([model], leaders, _headline(analysis, faithful), [pair for pair in findings if pair[1]])


def _headline(analysis: Analysis, faithful: Contest | None) -> str:
    if faithful is None:
        return "No leader is named, because no faithfulness scores could be compared."
    ranking, leaders = faithful.ranking, analysis.names(faithful.leaders)
    if not ranking.ranked.any():
        return "No leader is named, because every explainer lacks too many faithfulness scores."
    if not ranking.compared[:, ranking.controls].any():
        return "No leader is named, because no control was scored to compare with."
    if not leaders:
        who = "no explainer that ranks first" if ranking.beats_controls.any() else "no explainer"
        return f"No leader: {who} was shown to beat every control on faithfulness."
    if len(leaders) > 1:
        return f"{listed(leaders)} share the lead on faithfulness, and beat every control on it."
    if tied := analysis.names(faithful.first & ~faithful.leaders):
        return (
            f"{leaders[0]} leads on faithfulness: it cannot be told from {listed(tied)}, "
            "but it alone was shown to beat every control."
        )
    return f"{leaders[0]} leads on faithfulness, and beats every control on it."


def _closest(analysis: Analysis, faithful: Contest | None) -> str:
    """With no leader, what stands in the way."""
    if faithful is None or faithful.leaders.any() or not faithful.first.any():
        return ""
    ranking = faithful.ranking
    best = int(np.argmax(np.where(faithful.first, faithful.wins, -1)))
    sentence = f"{list(analysis.run.manifest.explainers)[best]} scores best on faithfulness"
    if unbeaten := analysis.names(ranking.controls & ranking.compared[best] & ~ranking.beats[best]):
        return f"{sentence}, but was not shown to beat {listed(unbeaten)}."
    return f"{sentence}, which does not show that it is faithful."


def _by_class(analysis: Analysis, overview: Overview) -> str:
    if len(overview.classes) < 2:
        return ""
    led: dict[str, list[str]] = defaultdict(list)
    for name, contest in overview.classes.items():
        for leader in analysis.names(contest.leaders):
            led[leader].append(name)
    if not led:
        return "No class on its own shows a leader."
    alike = defaultdict(list)
    for leader, names in sorted(led.items(), key=lambda item: -len(item[1])):
        alike["every class" if len(names) == len(overview.classes) else listed(names)].append(leader)
    parts = []
    for where, who in alike.items():
        verb = "share{} the lead" if "every class" in alike and where != "every class" else "lead{}"
        parts.append(f"{listed(who)} {verb.format('s' * (len(who) == 1))} in {where}")
    if len(parts) > _MOST_PARTS:
        parts[_MOST_PARTS:] = ["others lead too"]
    if nobody := [name for name, contest in overview.classes.items() if not contest.leaders.any()]:
        parts.append(f"nobody leads in {listed(nobody)}")
    return "; ".join(parts) + "."


def _on_family(analysis: Analysis, contest: Contest, credible: np.ndarray) -> str:
    ranking, first = contest.ranking, analysis.names(contest.first)
    if not first:
        return "No explainer could be ranked."
    if ranking.ranked.sum() == 1:
        sentence = f"Only {first[0]} could be ranked."
    elif len(first) == ranking.ranked.sum():
        sentence = "The explainers cannot be told apart."
    else:
        sentence = f"{listed(first)} {'ranks' if len(first) == 1 else 'rank'} first"
        doubted = analysis.names(contest.first & ~credible)
        if doubted:
            who = "" if doubted == first else f"{listed(doubted)} "
            sentence += f", but {who}without being shown to beat the controls on faithfulness"
        sentence += "."
    if winners := analysis.names(ranking.winning_controls):
        sentence += f" A control does better than every explainer: {listed(winners)}."
    return sentence


def _disagreement(analysis: Analysis, overview: Overview) -> str:
    """The first reversal between two families, and how many pairs of families have one."""
    names, reversals = list(analysis.run.manifest.explainers), []
    for (one, a), (other, b) in combinations(overview.families.items(), 2):
        both = a.ranking.ranked & b.ranking.ranked
        opposite = np.argwhere(a.ranking.beats & b.ranking.beats.T & both & both[:, None])
        if len(opposite):
            winner, loser = max(opposite, key=lambda pair: a.wins[pair[0]] + b.wins[pair[1]])
            reversals.append(f"{names[winner]} beats {names[loser]} on {one}, and loses to it on {other}.")
    more = f" In all, {len(reversals)} pairs of families disagree." if len(reversals) > 1 else ""
    return "".join(reversals[:1]) + more


def caveats(analysis: Analysis) -> list[str]:
    manifest, found = analysis.run.manifest, []
    if manifest.partial:
        found.append("The run stopped early. Run the same command again to finish it.")
    if manifest.data.synthetic:
        found.append("The images are generated, so the results say nothing about real ones.")
    found += manifest.warnings
    if failed := sum(gap.count for gaps in analysis.gaps.values() for gap in gaps if gap.status == "failed"):
        found.append(f"{counted(failed, 'score')} failed. Each leaderboard marks the cells that lack any.")
    fooled = [board.sheet.metric for board, *_ in analysis.boards if board.ranking.winning_controls.any()]
    if fooled:
        found.append(
            f"A control, which ignores the model, beats every explainer on {listed(dict.fromkeys(fooled))}. "
            "A good score there is no reason to trust a map."
        )
    if few := [board.part for by_class in analysis.boards[:1] for board in by_class[1:] if board.few_groups]:
        where = "Every class has" if len(few) == len(manifest.classes) else "These classes have"
        which = "" if len(few) == len(manifest.classes) else f": {listed(few)}"
        found.append(
            f"{where} fewer than {FEW_GROUPS} independent groups of images, "
            f"so only large differences can show there{which}."
        )
    return found + manifest.data.notes


def failures(analysis: Analysis) -> list[str]:
    """A sentence for each cause, the commonest first."""
    causes = defaultdict(list)
    for (model, metric), gaps in analysis.gaps.items():
        for gap in gaps:
            if gap.status == "failed":
                causes[gap.cause].append((model, gap.explainer, metric, gap.count))
    found = []
    for cause, cells in causes.items():
        *names, counts = zip(*cells, strict=True)
        models, explainers, metrics = (listed(dict.fromkeys(part), 3) for part in names)
        where = f"{explainers} on {metrics}, with {models}"
        found.append((sum(counts), f"{where}: {counted(sum(counts), 'score')} failed. {cause}"))
    return [sentence for _, sentence in sorted(found, reverse=True)]
