import os
import subprocess
import sys

USERS_TESTS = """
import sys
import pytest

def test_nothing_heavy_is_loaded():
    assert not {"torch", "numpy", "pandas", "pydantic", "bench.core"} & set(sys.modules)

@pytest.fixture
def gate(explanation_gate):
    import torch
    from torch import nn

    torch.manual_seed(0)
    model = nn.Sequential(nn.Flatten(), nn.Linear(48, 8), nn.Tanh(), nn.Linear(8, 2))
    model[1].weight.data *= 20
    images, labels = torch.rand(24, 3, 4, 4), [0, 1] * 12
    return lambda entry, **more: explanation_gate(model, images, labels, [entry], ["completeness"], **more)

def test_baseline(gate):
    assert gate("integrated_gradients", baseline="kept").scores["value"].median() < 0.01

def test_worse(gate):
    gate({"use": "integrated_gradients", "steps": 1}, baseline="kept")

def test_floor(gate):
    floor = {"metric": "completeness", "at": 1e-3}
    gate({"use": "integrated_gradients", "steps": 1}, gate={"floors": [floor]})

def test_broken(gate):
    gate(lambda model, images, targets: 1 / 0)

def test_no_baseline(gate):
    gate("integrated_gradients", baseline="absent")
"""
# Two sessions in one process, to import torch once.
SESSIONS = """
import pytest
words = ["-p", "bench.pytest_plugin", "-v", "suite"]
pytest.main([*words, "--update-explanation-baselines", "-k", "heavy or test_baseline"])
pytest.main([*words, "-k", "not heavy"])
"""


def test_a_users_tests_pass_and_fail_as_they_should(tmp_path):
    (tmp_path / "suite").mkdir()
    (tmp_path / "suite/test_mine.py").write_text(USERS_TESTS)
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    words = [sys.executable, "-c", SESSIONS]
    printed = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert "= 2 passed" in printed and "4 failed, 1 passed" in printed, printed
    assert printed.count("test_baseline PASSED") == 2
    for words in ("steps 50 → 1", "wholly above its limit", "ZeroDivisionError", "There is no baseline"):
        assert words in printed
    assert (tmp_path / "suite/kept/run.json").exists() and not (tmp_path / "suite/absent").exists()
