import pytest
import torch
from torch import backends

from bench.core.ambient import standard_torch
from bench.core.prepare import prepare
from tests import nets

OPERATIONS = (backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul, backends.mkldnn.matmul)
HABITS = {
    "none": lambda: None,
    "older switch": lambda: torch.set_float32_matmul_precision("medium"),
    "newer switch": lambda: setattr(backends.cuda.matmul, "fp32_precision", "tf32"),
    "switches that disagree": lambda: setattr(backends.cudnn.conv, "fp32_precision", "tf32"),
    "benchmark": lambda: setattr(backends.cudnn, "benchmark", True),
}


def switches():
    precisions = [operation.fp32_precision for operation in OPERATIONS]
    return precisions, backends.cudnn.benchmark, backends.cudnn.deterministic


@pytest.mark.parametrize("habit", HABITS)
def test_the_users_switches_are_set_aside_and_put_back(habit):
    original = switches()
    with standard_torch():  # This one undoes the habit.
        HABITS[habit]()
        before = switches()
        with standard_torch():
            assert switches() == (["ieee"] * 4, False, True)
            assert not backends.cudnn.allow_tf32 and not backends.cuda.matmul.allow_tf32
        assert switches() == before
    assert switches() == original


def test_the_older_switches_can_still_be_read_afterwards():
    before = backends.cudnn.allow_tf32, torch.get_float32_matmul_precision()
    with standard_torch():
        pass
    assert (backends.cudnn.allow_tf32, torch.get_float32_matmul_precision()) == before


def test_a_model_that_is_prepared_in_inference_mode_has_gradients():
    net = nets.resnet()
    with torch.inference_mode():
        model = prepare(net, nets.images())
    assert model.differentiable


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_a_pass_is_in_full_float32_under_the_users_autocast(device):
    net, images = nets.cnn().to(device), nets.images().to(device)
    with torch.autocast(device), standard_torch():
        logits = net(images)
    torch.testing.assert_close(logits.cpu(), nets.cnn()(nets.images()))
