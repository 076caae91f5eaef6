import subprocess
import sys
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from bench.core.digest import array_digest
from bench.core.needs import Members
from bench.metrics import lipschitz as module
from bench.metrics.distances import distances
from bench.metrics.lipschitz import lipschitz, lipschitz_raw


def members_of(images, maps, labels=None, groups=None, predicted=None, ids=None, store=None):
    """From flat images and maps. By default, one class, and a group for each image."""
    images, maps = np.asarray(images, np.float32)[:, None, None], np.asarray(maps, np.float32)[:, None]
    ids = np.array([f"i{row}" for row in range(len(images))] if ids is None else ids, dtype=object)
    labels = np.array(["a"] * len(ids) if labels is None else list(labels), dtype=object)
    store = {} if store is None else store
    return Members(
        ids=ids,
        groups=ids if groups is None else np.array(list(groups), dtype=object),
        labels=labels,
        predicted=labels if predicted is None else np.array(list(predicted), dtype=object),
        digests=np.array([array_digest(image) for image in images], dtype=object),
        maps=lambda rows: maps[rows],
        images=lambda rows: images[rows],
        shared=lambda key, compute: store[key] if key in store else store.setdefault(key, compute()),
    )


def values(scores):
    return [score.value for score in scores]


def draw(seed, count=12):
    rng = np.random.default_rng(seed)
    return rng.random((count, 9), dtype=np.float32), rng.standard_normal((count, 6), dtype=np.float32)


IMAGES = [[0, 0], [0.5, 0], [0, 1]]
MAPS = [[0, 1], [3, 5], [2, 1]]


def test_raw_by_hand():
    scores = lipschitz_raw(members_of(IMAGES, MAPS))
    assert values(scores) == pytest.approx([5 / 0.5, 5 / 0.5, 17**0.5 / 1.25**0.5])
    assert [score.partner for score in scores] == ["i1", "i0", "i1"]


def test_standardised_by_hand():
    # The maps become (−1, 1), (−1, 1) and (1, −1).
    scores = lipschitz(members_of(IMAGES, MAPS))
    assert values(scores) == pytest.approx([8**0.5, 8**0.5 / 1.25**0.5, 8**0.5])
    assert [score.partner for score in scores] == ["i2", "i2", "i0"]


@pytest.mark.parametrize(
    "change",
    [
        lambda maps: maps * 100,
        lambda maps: maps + 100,
        lambda maps: maps * 1e-30,
        lambda maps: (maps - maps.min(1, keepdims=True)) / np.ptp(maps, axis=1, keepdims=True),
    ],
)
def test_units_and_offsets_do_not_matter(change):
    images, maps = draw(0)
    expected = values(lipschitz(members_of(images, maps)))
    assert values(lipschitz(members_of(images, change(maps)))) == pytest.approx(expected, rel=1e-4)


def test_a_constant_map_is_undefined_and_no_partner_unless_raw():
    members = members_of([*IMAGES, [0.001, 0]], [*MAPS, [0.1, 0.1]])
    *others, constant = lipschitz(members)
    assert (constant.status, constant.value) == ("undefined", None)
    assert "constant" in constant.detail
    assert others == lipschitz(members_of(IMAGES, MAPS))
    assert lipschitz_raw(members)[0].partner == "i3"


def test_one_map_for_all_images_scores_exactly_zero():
    images, maps = draw(0)
    assert values(lipschitz(members_of(images, maps[[0] * 12]))) == [0] * 12


def test_who_is_paired():
    def partners(members, **options):
        return [score.partner or score.status for score in lipschitz_raw(members, **options)]

    assert partners(members_of(IMAGES, MAPS, groups="xxy")) == ["i2", "i2", "i1"]
    assert partners(members_of(IMAGES, MAPS, groups="xxy"), same_group=True) == ["i1", "i0", "i1"]
    split = members_of(IMAGES, MAPS, labels="aab", predicted="abb")
    assert partners(split) == ["i1", "i0", "undefined"]
    assert partners(split, pairs="predicted") == ["undefined", "i2", "i1"]
    assert partners(members_of([[0.3, 0.7]] * 2, MAPS[:2]), same_group=True) == ["undefined"] * 2
    assert lipschitz(members_of(np.empty((0, 2)), np.empty((0, 2)))) == []


@given(st.integers(0, 999), st.integers(1, 13), st.booleans())
def test_any_blocks_equal_brute_force_in_any_order(seed, block, raw):
    rng = np.random.default_rng(seed)
    images, maps = draw(seed)
    images[1], images[2], maps[3] = images[0], np.nextafter(images[0], 1), maps[4]
    labels, groups = rng.choice(["a", "b"], 12), rng.choice(list("stuvwxyz"), 12)
    compared = maps.astype(np.float64)
    if not raw:
        compared = (compared - compared.mean(1, keepdims=True)) / compared.std(1, keepdims=True)
    apart = cdist(images, images)
    paired = (labels[:, None] == labels) & (groups[:, None] != groups) & (apart > 0)
    ratios = cdist(compared, compared) / np.where(paired, apart, np.inf)
    expected = [row.max() if some else None for row, some in zip(ratios, paired.any(1), strict=True)]

    measure, order = lipschitz_raw if raw else lipschitz, rng.permutation(12)
    members = members_of(images, maps, labels, groups)
    with patch.object(module, "BLOCK_IMAGES", block):
        scores = measure(members)
        shuffled = members_of(
            images[order], maps[order], labels[order], groups[order], ids=members.ids[order]
        )
        assert measure(shuffled) == [scores[row] for row in order]
    assert values(scores) == pytest.approx(expected, rel=1e-6)


def reads_of(members):
    """The members, and a list that gets the number of images in each read."""
    sizes = []
    return replace(members, images=lambda rows: sizes.append(len(rows)) or members.images(rows)), sizes


def test_image_distances_serve_the_next_explainer_but_not_other_images():
    (images, maps), (others, other_maps), store = draw(0), draw(1), {}
    lipschitz(members_of(images, maps, store=store))
    members, sizes = reads_of(members_of(images, other_maps, store=store))
    assert lipschitz(members) == lipschitz(members_of(images, other_maps))
    assert sizes == [1]
    assert lipschitz(members_of(others, maps, store=store)) == lipschitz(members_of(others, maps))


def test_memory_is_bounded(monkeypatch):
    expected, store = values(lipschitz(members_of(*draw(0)))), {}
    monkeypatch.setattr(module, "BLOCK_BYTES", 3 * 9 * 8)
    monkeypatch.setattr(module, "REMEMBERED_BYTES", 100)
    members, sizes = reads_of(members_of(*draw(0), store=store))
    assert values(lipschitz(members)) == pytest.approx(expected)
    assert max(sizes) == 3
    assert 0 < sum(table.nbytes for known in store.values() for table in known.values()) <= 100


@given(st.integers(0, 999))
def test_distances_keep_their_digits_in_nested_clusters(seed):
    rng = np.random.default_rng(seed)
    points = sum(scale * rng.random((2, 200))[rng.integers(2, size=14)] for scale in (1, 1e-5, 1e-10))
    for a, b in ((points, points), (points[:6], points[6:])):
        np.testing.assert_allclose(distances(a, b), cdist(a, b), rtol=1e-7)


def test_imports_no_torch():
    code = "import sys, bench.metrics.lipschitz; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
