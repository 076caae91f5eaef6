import numpy as np
import pytest

from bench.reports.analysis import Analysis
from bench.reports.overview import contest
from bench.reports.ratings import concordance, separation, steadiness
from bench.reports.sheets import sheets
from bench.reports.verdict import caveats, verdicts
from tests.reports.made_up import made_up, spoil, with_scores

ONE = {"score": {"family": "faithfulness"}}


def judged(run):
    (found,) = verdicts(Analysis(run))
    return found


def negated(run, query):
    scores = run.scores.copy()
    scores.loc[scores.eval(query), "value"] *= -1
    return with_scores(run, scores)


def test_the_best_explainer_leads():
    found = judged(made_up())
    assert found.leaders == ["good"]
    assert found.headline.startswith("good leads")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"explainers": {"a": 2, "b": 0, "random": 0, "centre": 2}}, "beat every control"),
        ({"explainers": {"a": 2, "b": 0}}, "no control"),
        ({"metrics": {"sparse": {"family": "complexity"}}}, "no faithfulness scores"),
        ({"per_class": 1}, "beat every control"),
    ],
)
def test_nobody_leads_without_beating_the_controls_on_faithfulness(options, reason):
    found = judged(made_up(**options))
    assert found.leaders == []
    assert reason in found.headline


def test_with_no_leader_the_control_in_the_way_is_named():
    findings = dict(judged(made_up(explainers={"a": 2, "b": 0, "random": 0, "centre": 2})).findings)
    assert findings["Closest"] == "a scores best on faithfulness, but was not shown to beat centre."


def test_models_share_a_verdict_only_where_it_is_the_same():
    run = made_up(explainers={"a": 9, "b": -9, "random": 0}, metrics=ONE, models=("x", "y", "z"))
    found = verdicts(Analysis(negated(run, "model == 'y'")))
    assert [(one.models, one.leaders) for one in found] == [(["x", "z"], ["a"]), (["y"], ["b"])]


def test_leaders_are_named_class_by_class():
    run = made_up(explainers={"a": 3, "b": -3, "random": 0}, metrics=ONE)
    findings = dict(judged(negated(run, "label == 'nv'")).findings)
    assert findings["By class"] == "a leads in mel; b leads in nv."


def test_a_lead_beside_the_leader_of_every_class_is_called_shared():
    run = made_up(explainers={"a": 9, "b": 9, "random": 0}, metrics=ONE)
    findings = dict(judged(negated(run, "label == 'nv' and explainer == 'b'")).findings)
    assert findings["By class"] == "a leads in every class; b shares the lead in mel."


def test_families_that_disagree_and_controls_that_win_are_reported():
    metrics = ONE | {"calm": {"family": "robustness"}}
    run = negated(made_up(explainers={"a": 6, "b": 3, "constant": 0}, metrics=metrics), "metric == 'calm'")
    findings = dict(judged(run).findings)
    assert findings["Disagreement"] == "a beats b on faithfulness, and loses to it on robustness."
    assert "constant" in findings["Robustness"]
    assert any("beats every explainer on calm" in text for text in caveats(Analysis(run)))


def test_the_overview_weights_classes_equally():
    run = negated(made_up(explainers={"a": 50, "b": 0}, metrics=ONE), "label == 'nv'")
    two_against_twenty = run.scores.query("label == 'mel' or image in ['image_1_0', 'image_1_1']")
    assert contest(sheets(with_scores(run, two_against_twenty))).wins == pytest.approx([0.5, 0.5])


def test_a_failure_is_a_lost_contest():
    run = spoil(made_up(explainers={"a": 50, "b": 0}, metrics=ONE), "explainer == 'a' and index < 4")
    assert contest(sheets(run)).wins == pytest.approx([0.95, 0.05])


def test_a_metric_that_does_not_apply_costs_no_contest():
    run = made_up(explainers={"a": 50, "b": 0}, metrics=ONE | {"other": {"family": "faithfulness"}})
    found = contest(sheets(spoil(run, "explainer == 'a' and metric == 'other'", "not_applicable")))
    assert found.wins.tolist() == [1, 0]
    assert found.ranking.ranks.tolist() == [1, 2]


def test_metrics_are_rated():
    run = made_up(explainers={"a": 6, "b": 3, "c": 0, "random": 0})
    deletion, insertion, *_ = (by_class[0] for by_class in Analysis(run).boards)
    assert separation(deletion) == (2, 3)
    assert steadiness(deletion) == concordance(deletion, insertion) == 1
    reverse = Analysis(negated(run, "metric == 'insertion'")).boards[1][0]
    assert concordance(deletion, reverse) == 0


def test_the_order_of_equal_explainers_holds_by_chance():
    equal = dict.fromkeys("abcdefgh", 0)
    found = [
        steadiness(Analysis(made_up(seed, explainers=equal, metrics=ONE)).boards[0][0]) for seed in range(8)
    ]
    assert np.mean(found) == pytest.approx(0.5, abs=0.1)
