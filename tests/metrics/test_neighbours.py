from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.metrics import neighbours
from bench.metrics.neighbours import consistency, sufficiency
from tests import nets
from tests.metrics.scoring import linear, members, normal, quantus

IMAGES, NET = nets.images(30, (2, 2), channels=1), linear(normal(3, 1, 2, 2, seed=2))
PREDICTED = np.array(list("abc"))[NET(IMAGES).argmax(1)]
MAPS = normal(30, 2, 2, seed=1)
MAPS /= MAPS.abs().amax((1, 2), keepdim=True)


def values(scores):
    return [score.value for score in scores]


def test_consistency_equals_quantus_on_one_batch():
    expected = quantus("Consistency", NET, IMAGES, MAPS, discretise_func=np.argmax)
    assert len(set(PREDICTED)) > 1
    assert values(consistency(members(MAPS, PREDICTED))) == pytest.approx(expected, abs=1e-6)


def test_sufficiency_equals_quantus_on_one_batch():
    expected = quantus("Sufficiency", NET, IMAGES, MAPS)
    assert values(sufficiency(members(MAPS, PREDICTED))) == pytest.approx(expected)


@pytest.mark.parametrize("metric", [consistency, sufficiency])
class TestBoth:
    @given(order=st.permutations(range(30)), block=st.integers(1, 30))
    def test_order_and_blocks_do_not_count(self, metric, order, block):
        expected = values(metric(members(MAPS, PREDICTED)))
        with patch.object(neighbours, "BLOCK", block):
            assert values(metric(members(MAPS[order], PREDICTED[order]))) == [expected[at] for at in order]

    def test_a_zero_map_is_undefined_and_changes_no_other_score(self, metric):
        *others, zero = metric(members([*MAPS.numpy(), np.zeros((2, 2))], [*PREDICTED, "a"]))
        assert (zero.status, zero.detail) == ("undefined", "the map is all zero")
        assert others == metric(members(MAPS, PREDICTED))

    def test_a_fixed_map_scores_the_share_of_its_prediction_among_the_others(self, metric):
        assert values(metric(members(MAPS[[0] * 4], "aaab"))) == pytest.approx([2 / 3] * 3 + [0])

    def test_its_own_group_and_identical_images_are_no_partners(self, metric):
        maps, twins = MAPS[[0] * 3], IMAGES[[0, 0, 1]].numpy()
        assert values(metric(members(maps, "aab", groups="xxy"))) == [0, 0, 0]
        assert values(metric(members(maps, "aab", images=twins))) == [0, 0, 0]
        assert {score.status for score in metric(members(maps, "aab", groups="xxx"))} == {"undefined"}

    def test_no_members_have_no_scores(self, metric):
        assert metric(members(MAPS[:0], "")) == []
