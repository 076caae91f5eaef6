import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bench.explainers.shap_partition import shap_partition
from tests.explainers.players import call, linear_net, noise, small_net


def test_equals_shap_with_a_budget_that_runs_out():
    import shap

    net, image = small_net(1), noise(1, 15, 20)

    def logit(batch):
        return net(torch.tensor(batch, dtype=torch.float32).permute(0, 3, 1, 2))[:, 1].double().numpy()

    library = shap.PartitionExplainer(logit, shap.maskers.Image(0.0, (15, 20, 1)))
    expected = library(image.permute(1, 2, 0)[None].numpy(), max_evals=200, batch_size=50, silent=True).values
    explanation = call(shap_partition, net, image, 1, samples=200, fill="black")
    np.testing.assert_allclose(explanation.maps, expected[..., 0], atol=1e-5)


def test_enough_passes_give_a_linear_model_its_exact_contributions():
    weights, image = noise(2, 3, 3, 5, seed=1) - 0.5, noise(3, 3, 5)
    explanation = call(shap_partition, linear_net(weights), image, 0, fill="black")
    torch.testing.assert_close(explanation.maps[0], (weights[0] * image).sum(0))


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 80))
def test_adds_up_at_any_size_and_budget(height, width, samples):
    net, image = small_net(), noise(3, height, width)
    explanation = call(shap_partition, net, image, 0, samples=samples, fill="black")
    gain = float(net(image[None])[0, 0] - net(0 * image[None])[0, 0])
    assert float(explanation.maps.sum()) == pytest.approx(gain, abs=1e-4)
    assert float(explanation.total) == pytest.approx(gain, abs=1e-4)
