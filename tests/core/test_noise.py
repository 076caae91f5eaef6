import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bench.core.noise import gaussian


def test_it_is_standard_normal_and_its_rows_are_unrelated():
    noise = gaussian(20, (50, 100), np.random.default_rng(0)).flatten(1).numpy()
    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.01
    # A correlation over 5,000 pairs has a standard error of 0.014.
    assert np.abs(np.corrcoef(noise) - np.eye(20)).max() < 0.06


@given(st.integers(0, 2**32), st.lists(st.integers(1, 5), min_size=1, max_size=4), st.integers(1, 40))
def test_several_calls_give_what_one_longer_call_would(seed, counts, width):
    rng = np.random.default_rng(seed)
    parts = [gaussian(count, (width,), rng) for count in counts]
    assert torch.equal(torch.cat(parts), gaussian(sum(counts), (width,), np.random.default_rng(seed)))
