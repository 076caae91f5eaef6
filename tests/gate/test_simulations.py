from tests.gate.simulations import detections, false_alarms


def test_reruns_with_other_seeds_seldom_raise_an_alarm():
    assert false_alarms(100) <= 0.05


def test_a_drop_of_one_deviation_in_one_class_is_found():
    assert detections(30) >= 0.9


def test_baselines_from_several_training_seeds_allow_for_their_spread():
    assert false_alarms(5, training=0.5) == 1
    assert false_alarms(10, seeds=5, training=0.5) <= 0.1
    assert detections(5, drop=4, seeds=5, training=0.5) == 1
