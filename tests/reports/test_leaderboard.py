import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bench.reports.leaderboard import boards, leaderboard, pairs
from bench.reports.run import COLUMNS, Run
from tests.reports.made_up import made_up, spoil, with_scores

ONE = {"score": {"family": "faithfulness"}}


def overall(run, metric="score", part="all"):
    table = leaderboard(run)
    return table[(table["metric"] == metric) & (table["class"] == part)].set_index("explainer")


def test_columns_and_means_are_those_of_the_scores():
    run = spoil(made_up(models=("a", "b"), group_size=2), "image == 'image_0_3' and explainer == 'fair'")
    table = leaderboard(run)
    fixed = ["model", "metric", "class", "explainer", "n", "mean", "std", "ci_low", "ci_high", "rank"]
    assert list(table.columns[:10]) == fixed
    both = pd.concat([run.scores, run.scores.assign(label="all")])
    expected = both.groupby(["model", "metric", "label", "explainer"])["value"].agg(["count", "mean", "std"])
    assert np.allclose(table.set_index(fixed[:4]).sort_index()[["n", "mean", "std"]], expected)


@pytest.mark.parametrize("metric", ["deletion", "insertion"])
def test_rank_counts_the_significantly_better_in_either_direction(metric):
    run = made_up(explainers={"a": 3, "b": 3, "c": 1.5, "d": 0, "random": 0})
    table = overall(run, metric)
    assert table["rank"].tolist() == [1, 1, 3, 4, pd.NA]
    assert table["beats_random"].tolist() == [True, True, True, False, pd.NA]


def test_a_control_moves_no_rank_however_good():
    assert overall(made_up(explainers={"a": 0, "centre": 5}, metrics=ONE))["rank"].tolist() == [1, pd.NA]


def test_pairs_are_compared_on_the_same_images():
    run = made_up(explainers={"a": 0.5, "b": 0}, metrics=ONE)
    difficulty = run.scores["image"].factorize()[0]
    run = spoil(with_scores(run, run.scores.assign(value=run.scores["value"] + difficulty)), "index == 1")
    wide = run.scores.pivot(index="image", columns="explainer", values="value").dropna()
    row = pairs(boards(run)).iloc[0]
    assert (row["explainer"], row["other"], row["n"]) == ("a", "b", 39)
    assert row["difference"] == pytest.approx((wide["a"] - wide["b"]).mean())
    assert row["p_adjusted"] == pytest.approx(stats.ttest_rel(wide["a"], wide["b"]).pvalue)
    assert row["ci_low"] < row["difference"] < row["ci_high"]


@pytest.mark.parametrize(("lost", "ranks"), [(4, [1, 2]), (5, [pd.NA, 1])])
@pytest.mark.parametrize("status", ["failed", "undefined", "not_applicable"])
def test_lacking_over_a_tenth_of_the_images_forfeits_the_rank(lost, ranks, status):
    run = made_up(explainers={"a": 3, "b": 0}, metrics=ONE)
    table = overall(spoil(run, f"explainer == 'a' and index < {2 * lost}", status))
    assert table["rank"].tolist() == ranks
    assert table.loc["a", [status, "n"]].tolist() == [lost, 40 - lost]


def test_images_that_nobody_can_score_count_against_nobody():
    run = spoil(made_up(explainers={"a": 3, "b": 0}, metrics=ONE), "label == 'nv'", "not_applicable")
    assert overall(run)["rank"].tolist() == [1, 2]
    assert overall(run, part="nv")[["mean", "rank"]].isna().all(axis=None)


def test_a_value_by_definition_is_shown_with_no_rank_or_interval():
    run = spoil(
        made_up(explainers={"a": 0, "b": 0}, metrics=ONE), "explainer == 'a'", "by_definition", value=100
    )
    table = overall(run)
    assert table.loc["a", "mean"] == 100
    assert table.loc["a", ["ci_low", "ci_high"]].isna().all()
    assert table["rank"].tolist() == [pd.NA, 1]


def test_an_unranked_metric_names_no_winner():
    run = made_up(metrics={"score": {"ranked": False}})
    assert leaderboard(run)["rank"].isna().all()
    assert (pairs(boards(run))["better"] == "").all()


def test_an_undeclared_percentage_still_gets_an_honest_interval():
    run = made_up(explainers={"a": 0}, metrics=ONE)
    row = overall(with_scores(run, run.scores.assign(value=100.0))).iloc[0]
    assert row["ci_low"] == pytest.approx(100 * stats.binomtest(40, 40).proportion_ci().low)


def test_a_shared_partner_widens_the_interval():
    run = made_up(explainers={"a": 0}, metrics={"score": {"scope": "set"}}, classes=("x",))
    partners = run.scores.assign(partner=["image_0_1"] + ["image_0_0"] * 19)[COLUMNS["partners"]]
    plain, star = overall(run), overall(Run(run.manifest, run.tables | {"partners": partners}))
    widths = [(table["ci_high"] - table["ci_low"]).item() for table in (plain, star)]
    assert widths[1] / widths[0] == pytest.approx(np.sqrt((400 + 4 + 18) / 40 / 2))


def test_few_groups_are_flagged():
    table = leaderboard(made_up(group_size=4))
    assert table.groupby("class")["few_groups"].all().to_dict() == {"all": False, "mel": True, "nv": True}


def test_a_class_named_all_stays_apart():
    table = leaderboard(made_up(classes=("all", "all (class)"), explainers={"a": 0}, metrics=ONE))
    assert dict(zip(table["class"], table["n"], strict=True)) == {
        "all": 40,
        "all (class) (class)": 20,
        "all (class)": 20,
    }


def test_the_order_of_rows_changes_nothing():
    run = made_up(group_size=3)
    shuffled = with_scores(run, run.scores.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(leaderboard(run), leaderboard(shuffled), check_exact=True)
