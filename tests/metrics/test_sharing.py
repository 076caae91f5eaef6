"""What one metric remembers in `shared` must not change another's score."""

import pytest

from bench import catalogue
from bench.core.prepare import prepare
from bench.suite.entries import entry_of
from tests import nets
from tests.harness import _set_up
from tests.metrics.scoring import SIZE, exact

SHARING = [
    name
    for name, builtin in catalogue.builtins("metric").items()
    if "shared" in builtin.declaration.needs and builtin.declaration.family != "audit"
]
IMAGES = nets.images(1, SIZE)
MODEL, EXPLAINER = prepare(nets.cnn(size=SIZE), IMAGES), entry_of(exact, "explainer")
OTHER = {
    "mean": "black",
    "both": "blur",
    "signed": "absolute",
    "absolute": "signed",
    "logit": "probability",
    "probability": "logit",
    "input": "output",
    "output": "input",
}


def in_turn(entries):
    """The scores of one image, whose metrics remember in one place."""
    caller, subjects = _set_up(MODEL, IMAGES, [0])
    explanation = caller.explain(EXPLAINER, subjects)
    return [caller.score(entry_of(entry, "metric"), EXPLAINER, subjects, [explanation]) for entry in entries]


def changed(option):
    return OTHER[option] if isinstance(option, str) else type(option)(option / 2)


@pytest.mark.parametrize("name", SHARING)
def test_every_option_is_in_the_key(name):
    options = entry_of(name, "metric").options
    variants = [{"use": name, key: changed(option)} for key, option in options.items()]
    assert in_turn([*variants, name])[-1:] == in_turn([name])


def test_a_metric_scores_alike_before_and_after_the_others():
    assert in_turn(SHARING) == in_turn(SHARING[::-1])[::-1]
