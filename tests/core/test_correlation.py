import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bench.core import Undefined
from bench.core.correlation import pearson, ranks, spearman


@given(st.integers(0, 99), st.sampled_from([2, 5, 10**6]))
def test_agrees_with_scipy_with_and_without_ties(seed, levels):
    a, b = np.random.default_rng(seed).integers(levels, size=(2, 60)).astype(np.float32)
    np.testing.assert_array_equal(ranks(a), stats.rankdata(a))
    assert pearson(a, b) == pytest.approx(np.corrcoef(a, b)[0, 1])
    assert spearman(a, b) == pytest.approx(stats.spearmanr(a, b).statistic)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_units_do_not_matter(scale):
    assert pearson(np.array([1.0, 2, 3]) * scale, np.array([1.0, 3, 2]) * scale) == pytest.approx(0.5)


@pytest.mark.parametrize("correlate", [pearson, spearman])
def test_a_constant_side_is_undefined(correlate):
    with pytest.raises(Undefined):
        correlate(np.arange(7.0), np.full(7, 0.1))


@pytest.mark.parametrize("correlate", [pearson, spearman])
def test_nan_is_an_error(correlate):
    with pytest.raises(ValueError, match="not finite"):
        correlate(np.arange(3.0), np.array([1, np.nan, 2]))
