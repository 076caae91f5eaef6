import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bench.reports.statistics import differences, estimate, holm, interval, p_value, partner_inflation
from tests.reports import simulations
from tests.reports.simulations import GROUPS, SHAPES

LESIONS = GROUPS["lesions of 1 to 3"]


def test_single_images_give_students_error_and_p():
    values = np.random.default_rng(0).normal(0.3, size=(5, 17))
    found = estimate(values, np.arange(17))
    assert found.error == pytest.approx(stats.sem(values, axis=1))
    assert found.std == pytest.approx(values.std(1, ddof=1))
    assert p_value(found) == pytest.approx(stats.ttest_1samp(values, 0, axis=1).pvalue)


def test_symmetric_scores_get_students_interval():
    values = np.array([1.0, 2, 4, 6, 7])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert np.ravel(interval(estimate(values[None], np.arange(5)))) == pytest.approx(expected)


@given(st.integers(0, 1000))
def test_the_error_is_that_of_leaving_out_each_group(seed):
    rng = np.random.default_rng(seed)
    values, groups, weights = rng.normal(size=30), rng.integers(0, 8, 30), rng.uniform(1, 3, 30)
    values[rng.random(30) < 0.2] = np.nan
    has = ~np.isnan(values)
    means = np.array(
        [np.average(values[kept := has & (groups != g)], weights=weights[kept]) for g in set(groups[has])]
    )
    mean = np.average(values[has], weights=weights[has])
    found = estimate(values[None], groups, weights)
    assert found.mean[0] == pytest.approx(mean)
    assert found.error[0] ** 2 == pytest.approx((len(means) - 1) * np.mean((means - mean) ** 2))


def test_copies_within_a_group_do_not_narrow_an_interval():
    values = np.random.default_rng(0).lognormal(size=(1, 9))
    once = interval(estimate(values, np.arange(9)))
    copied = interval(estimate(values.repeat(5, axis=1), np.arange(9).repeat(5)))
    assert np.allclose(once, copied)


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_a_percentage_gets_the_exact_binomial_interval(hits):
    found = estimate(100.0 * (np.arange(20) < hits)[None], np.arange(20))
    expected = 100 * np.array(stats.binomtest(hits, 20).proportion_ci())
    assert np.ravel(interval(found, (0, 100), binary=True)) == pytest.approx(expected)


def test_equal_bounded_scores_keep_an_interval():
    low, high = interval(estimate(np.ones((1, 20)), np.arange(20)), (0, 1))
    assert (low[0], high[0]) == pytest.approx(stats.binomtest(20, 20).proportion_ci())


def test_one_group_has_no_interval_and_no_test():
    found = estimate(np.array([[1.0, 2.0, 4.0]]), np.zeros(3))
    assert np.isnan([*interval(found), p_value(found)]).all()


def test_a_few_unanimous_groups_are_not_certainty():
    assert p_value(estimate(np.full((1, 3), 0.1), np.arange(3)))[0] == stats.binomtest(3, 3).pvalue
    assert p_value(estimate(np.zeros((1, 30)), np.arange(30)))[0] == 1


def test_rounding_is_not_a_difference():
    assert differences(np.array([8.0, 8.0]), np.array([8.000001, 7.5])).tolist() == [0, 0.5]


def test_holm_by_hand():
    adjusted = holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6]))
    assert adjusted == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.6], nan_ok=True)


def test_a_shared_partner_inflates_more_than_mutual_pairs():
    mutual, star = [1, 0, 3, 2, 5, 4], [1, 0, 0, 0, 0, 0]
    assert partner_inflation(np.array([mutual, star, [-1] * 6])) == pytest.approx([2, (36 + 4 + 4) / 12, 2])


@pytest.mark.parametrize("groups", GROUPS)
def test_intervals_cover_symmetric_scores_without_being_too_wide(groups):
    assert 0.92 <= simulations.coverage("normal", GROUPS[groups]) <= 0.98


@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_cover_skewed_and_binary_scores(shape):
    assert simulations.coverage(shape, LESIONS) >= 0.92


@pytest.mark.parametrize("shape", ["normal", "lognormal, σ = 1", "binary, 50%"])
def test_ten_identical_explainers_are_seldom_told_apart(shape):
    assert simulations.false_findings(shape, LESIONS) <= 0.05


def test_a_real_difference_is_found():
    assert simulations.detection(1.0, LESIONS) >= 0.85


@pytest.mark.parametrize("dimensions", [4, 16])
def test_lipschitz_needs_and_gets_an_allowance_for_shared_partners(dimensions):
    assert simulations.lipschitz_coverage(dimensions, inflate=False) < 0.92
    assert simulations.lipschitz_coverage(dimensions) >= 0.92
    assert simulations.lipschitz_false_findings(dimensions) <= 0.05


def test_lipschitz_intervals_cover_on_real_images(real_data):
    assert simulations.real_lipschitz_coverage(real_data) >= 0.92
