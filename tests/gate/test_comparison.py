from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bench.core import BadInput
from bench.reports.gate.comparison import compare
from bench.reports.gate.summary import summary
from bench.reports.run import Run
from tests.gate.edits import cells, edited, judged, moved, with_record, without
from tests.reports.made_up import made_up, spoil, with_scores

BASE = made_up(extras=True)
GOOD = "explainer == 'good' and metric == 'insertion'"


def retrained(run):
    return with_record(run, "models", "cnn", key="other")


def check_of(comparison, *cell):
    return next(one for one in comparison.checks if (one.kind, one.explainer, one.metric, one.part) == cell)


@pytest.mark.parametrize("per_class", [1, 20])
def test_an_identical_rerun_is_ok_however_small(per_class):
    run = made_up(per_class=per_class)
    found = judged(run, run, inconclusive="fail")
    assert {check.verdict for check in found.checks} == {"ok"}
    assert found.passed and found.changes == ["The gate: inconclusive warn → fail."]


def test_equal_scores_from_another_model_are_ok_only_with_enough_images():
    few, many = made_up(per_class=3), made_up(per_class=80)
    assert {check.verdict for check in judged(few, retrained(few)).checks} == {"inconclusive"}
    assert judged(few, retrained(few)).passed
    assert not judged(few, retrained(few), inconclusive="fail").passed
    # Twenty coin tosses that did not change cannot rule out a fall of five points.
    assert {metric for _, _, metric, _ in cells(judged(BASE, retrained(BASE)), "inconclusive")} == {
        "stability",
        "accuracy",
    }
    assert not cells(judged(many, retrained(many), accuracy=0.05), "inconclusive")


@pytest.mark.parametrize(("metric", "worse"), [("insertion", -1), ("deletion", 1), ("lipschitz", 1)])
def test_the_metrics_direction_decides(metric, worse):
    query = f"explainer == 'fair' and metric == '{metric}'"
    expected = {("score", "fair", metric, part) for part in ("all", "mel", "nv")}
    assert cells(judged(BASE, moved(BASE, query, worse))) == expected
    better = judged(BASE, moved(BASE, query, -worse))
    assert better.passed and cells(better, "improvement") == expected


def test_a_fall_in_one_class_is_found_though_another_makes_up_for_it():
    new = moved(moved(BASE, f"{GOOD} and label == 'mel'", -1), f"{GOOD} and label == 'nv'", 1)
    assert cells(judged(BASE, new)) == {("score", "good", "insertion", "mel")}


def test_a_regression_is_both_large_and_significant():
    assert not cells(judged(BASE, moved(BASE, GOOD, -0.05)))
    assert cells(judged(BASE, moved(BASE, GOOD, -0.05), tolerances={"insertion": 0.04}))
    assert not cells(judged(BASE, moved(BASE, GOOD, -1), tolerances={"insertion": 1.1}))
    one_image = judged(BASE, moved(BASE, f"{GOOD} and image == 'image_0_0'", -100))
    assert check_of(one_image, "score", "good", "insertion", "all").verdict == "inconclusive"


def test_photographs_of_one_lesion_count_once():
    run = made_up(group_size=20)
    assert check_of(judged(run, moved(run, GOOD, -1)), "score", "good", "insertion", "all").verdict == (
        "inconclusive"
    )


def test_the_only_test_has_the_p_of_a_paired_t_test_shared_by_two_tests_and_two_families():
    base, new = (made_up(seed, explainers={"good": -3.0 * seed}, metrics={"m": {}}) for seed in (0, 1))
    check = check_of(judged(base, new), "score", "good", "m", "all")
    before, after = base.scores["value"], new.scores["value"]
    assert check.p_adjusted == pytest.approx(4 * stats.ttest_rel(after, before).pvalue, abs=0)
    assert (check.before, check.after) == pytest.approx((before.mean(), after.mean()))
    assert [one[0] for one in check.images] == list(base.scores["image"][(after - before).nsmallest(3).index])


def test_a_few_huge_errors_do_not_hide_a_fall_on_every_image():
    new = moved(moved(BASE, GOOD, -1), f"{GOOD} and image == 'image_0_0'", -1e4)
    assert ("score", "good", "insertion", "all") in cells(judged(BASE, new))


def test_rounding_errors_that_grow_tenfold_are_no_regression():
    run = made_up(metrics={"completeness": {"family": "axiomatic", "higher_is_better": False}})
    base, new = (
        with_scores(run, run.scores.assign(value=run.scores["value"].abs() * k)) for k in (1e-7, 1e-6)
    )
    assert {one.verdict for one in judged(base, retrained(new)).checks if one.kind == "score"} == {"ok"}


@given(st.integers(0, 99), st.sampled_from([1e-9, 1e6]))
def test_verdicts_depend_on_neither_order_nor_units(seed, unit):
    base, new = (made_up(k, metrics={"m": {}}, explainers={"a": 2.0 * k, "b": -2.0 * k}) for k in (0, 1))

    def changed(run):
        scores = run.scores.sample(frac=1, random_state=seed)
        return with_scores(run, scores.assign(value=scores["value"] * unit))

    manifest = new.manifest
    other = edited(
        changed(new),
        images=manifest.images[::-1],
        classes=manifest.classes[::-1],
        explainers=dict(reversed(manifest.explainers.items())),
    )
    found = judged(changed(base), other)
    assert cells(found) == {("score", "b", "m", part) for part in ("all", "mel", "nv")}
    assert cells(found, "improvement") == {("score", "a", "m", part) for part in ("all", "mel", "nv")}


def test_controls_are_not_gated_nor_unranked_metrics_until_they_are_named():
    run = made_up(metrics={"raw": {"ranked": False}})
    new = moved(run, "explainer in ['good', 'random']", -5)
    assert judged(run, new).passed
    assert {cell[1] for cell in cells(judged(run, new, tolerances={"raw": 1.0}))} == {"good"}


@pytest.mark.parametrize("status", ["failed", "undefined", "not_applicable", "by_definition"])
def test_a_cell_that_is_no_longer_measured_is_a_regression(status):
    new = spoil(BASE, GOOD, status, "the cause", 1.0 if status == "by_definition" else np.nan)
    check = check_of(judged(BASE, new), "missing", "good", "insertion", "all")
    assert check.verdict == "regression"
    assert check.detail == f"lost 40 of 40 scores, now {status} (the cause)"
    assert judged(new, BASE).passed and judged(new, new).passed


@pytest.mark.parametrize("gone", ["explainer == 'random'", "metric == 'deletion'", "model == 'b'"])
def test_a_missing_cell_is_a_regression_and_a_new_one_is_not(gone):
    whole = made_up(models=("a", "b"))
    fewer = without(whole, gone)
    assert {cell[0] for cell in cells(judged(whole, fewer))} == {"missing"}
    assert judged(fewer, whole).passed and judged(fewer, whole).having("new")


def test_entries_that_leave_the_suite_are_regressions():
    whole, fewer = made_up(models=("a", "b")), made_up(models=("a",), explainers={"good": 2.0})
    lost = {(one.model, one.explainer) for one in judged(whole, fewer).having("regression")}
    assert {("a", "fair"), ("b", "good"), ("b", "")} <= lost
    assert "The model b is gone." in judged(whole, fewer).changes


def test_a_few_lost_images_are_tolerated_and_named():
    one = spoil(BASE, f"{GOOD} and image == 'image_0_0'")
    two = spoil(one, f"{GOOD} and image == 'image_0_1'")
    assert judged(BASE, one).passed
    assert "lost 1 of 40" in str(summary(judged(BASE, one)))
    assert cells(judged(BASE, two)) == {("missing", "good", "insertion", "mel")}
    assert judged(BASE, two, missing=0.1).passed


@pytest.mark.parametrize("unfinished", ["image == 'image_0_3'", "image != ''"])
def test_a_partial_run_fails(unfinished):
    new = edited(without(BASE, unfinished), partial=True)
    assert cells(judged(BASE, new)) == {("partial", "", "", "all")}


def test_floors_fail_where_the_whole_interval_is_beyond_them():
    def verdicts(metric, at, **more):
        found = judged(BASE, BASE, floors=[{"metric": metric, "at": at, **more}])
        return {check.explainer: check.verdict for check in found.checks if check.kind == "floor"}

    fair = BASE.scores.query("explainer == 'fair'").groupby("metric")["value"].mean()
    expected = {"good": "ok", "fair": "inconclusive", "poor": "regression"}
    assert verdicts("insertion", float(fair["insertion"]) + 0.05) == expected
    assert verdicts("deletion", float(fair["deletion"]) - 0.05) == expected
    assert verdicts("insertion", 9.0, explainers=["good"], classes=["mel"]) == {"good": "regression"}
    with pytest.raises(BadInput, match="did you mean 'mel'"):
        verdicts("insertion", 0.0, classes=["mell"])
    unmeasured = spoil(BASE, "metric == 'insertion'", "not_applicable")
    assert cells(judged(unmeasured, unmeasured, floors=[{"metric": "insertion", "at": 0.0}]), "inconclusive")


def test_accuracy_is_watched_by_class_and_reclassified_images_are_named():
    table = BASE.table("predictions")
    new = Run(BASE.manifest, BASE.tables | {"predictions": table.assign(predicted="nv")})
    found = judged(BASE, retrained(new))
    assert ("accuracy", "", "accuracy", "mel") in cells(found)
    assert ("accuracy", "", "accuracy", "nv") not in cells(found)
    assert list(found.reclassified["image"]) == list(table.query("predicted == 'mel'")["image"])
    assert judged(BASE, retrained(new), accuracy=1.0).passed


def test_passes_are_watched_on_request():
    costs = BASE.table("costs")
    new = Run(BASE.manifest, BASE.tables | {"costs": costs.assign(passes=costs["passes"] * 1.5)})
    assert judged(BASE, new).passed and judged(BASE, new, passes=0.6).passed
    assert {cell[1] for cell in cells(judged(BASE, new, passes=0.4))} == {"good", "fair", "poor"}


def test_several_baselines_widen_the_tolerance():
    seeds, new = [BASE, moved(BASE, GOOD, 0.5), moved(BASE, GOOD, -0.5)], moved(BASE, GOOD, -1)
    assert not compare(seeds[:1], new).passed
    reach = stats.t.isf(0.0002, df=2 * 2) * 0.5 * 2**0.5
    assert check_of(compare(seeds, new), "score", "good", "insertion", "all").tolerance == pytest.approx(
        reach
    )
    assert compare(seeds, new).passed and not compare(seeds, moved(BASE, GOOD, -9)).passed
    with pytest.raises(BadInput, match="3 or more"):
        compare(seeds[:2], new)


def other_image(**fields):
    first, *rest = BASE.manifest.images
    return edited(BASE, images=[first.model_copy(update=fields), *rest])


FLIPPED = replace(BASE.manifest.metrics["deletion"].declaration, higher_is_better=True)


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        (made_up(per_class=19), "different images .40 and 38"),
        (other_image(digest="x"), "pixels of 1 image: image_0_0"),
        (other_image(label="nv"), "label of 1 image"),
        (other_image(masks="x"), "masks of 1 image"),
        (edited(BASE, suite={"target": "label"}), "`target` was predicted"),
        (edited(BASE, shard=(1, 2)), "one shard"),
        (with_record(BASE, "metrics", "deletion", options={"steps": 3}), "deletion .*steps none → 3"),
        (with_record(BASE, "metrics", "deletion", declaration=FLIPPED), "higher_is_better false → true"),
    ],
)
def test_runs_that_measure_different_things_are_refused(new, reason):
    with pytest.raises(BadInput, match=reason):
        judged(BASE, new)


def test_other_changes_are_named():
    new = with_record(retrained(made_up(1)), "explainers", "good", options={"steps": 2})
    new = edited(with_record(new, "metrics", "deletion", code="other"), versions={"torch": "3"})
    found = judged(BASE, new, missing=0.5)
    assert found.passed
    for words in ("cnn changed: its weights", "steps none → 2", "deletion changed", "0 → 1", "torch", "0.5"):
        assert words in " ".join(found.changes)
