from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.core import BadInput
from bench.data.synthetic import synthetic


def listed(**options):
    return synthetic(**{"size": (24, 24), "seed": 0, "images": 300, **options})


def accuracy(listing, feature, scored):
    """Of a linear classifier on `feature(pixels, masks)`, fitted on the images that are not `scored`."""
    features = np.array([feature(*image.make()) for image in listing.images])
    labels = np.array(listing.labels)
    fitted = make_pipeline(StandardScaler(), LogisticRegression()).fit(features[~scored], labels[~scored])
    return fitted.score(features[scored], labels[scored])


def inside(pixels, masks):
    return pixels[masks["mask"]].mean(0)


def outside(pixels, masks):
    return np.median(pixels[~masks["mask"]], axis=0)


def hair_slope(pixels, masks):
    return [np.diff(masks["hair"], axis=axis).sum() for axis in (0, 1)]


def rim_side(pixels, masks):
    return np.argwhere(masks["rim"]).mean(0)


def test_only_the_masked_region_decides_the_class():
    later = np.arange(300) >= 150
    assert accuracy(listed(), inside, later) > 0.98
    assert accuracy(listed(), outside, later) < 0.5
    assert accuracy(listed(contrast=0), inside, later) < 0.5


@pytest.mark.parametrize(("shortcut", "feature"), [("hair", hair_slope), ("rim", rim_side)])
def test_a_shortcut_works_everywhere_but_in_the_test_images(shortcut, feature):
    listing = listed(shortcut=shortcut, class_count=2)
    splits = np.array(listing.splits)
    training = listing.take(np.flatnonzero(splits != "test"))
    assert accuracy(training, feature, np.array(training.splits) == "validation") > 0.95
    assert accuracy(listing, feature, splits == "test") < 0.7
    assert pd.Series(splits).groupby(listing.groups).nunique().max() == 1
    assert accuracy(listed(artefacts=[shortcut], class_count=2), feature, splits == "test") < 0.7


def test_classes_are_even_and_a_group_is_one_lesion():
    listing = listed(images=60, class_count=5)
    assert Counter(listing.labels) == dict.fromkeys(listing.classes, 12)
    assert set(Counter(listing.groups).values()) == {2}
    assert len(set(zip(listing.groups, listing.labels, strict=True))) == 30
    assert listing.synthetic


def test_lesions_are_not_always_central():
    masks = np.array([image.make()[1]["mask"] for image in listed(images=60, size=(24, 32)).images])
    assert masks[:, 12, 16].mean() < 0.7


def test_the_key_changes_exactly_when_the_image_does():
    first = listed().images[5]
    same = listed(images=30).images[5]
    assert same.key == first.key
    assert np.array_equal(same.make()[0], first.make()[0])
    changes = {"seed": 1, "size": (24, 25), "class_count": 2, "contrast": 0.5, "artefacts": ["rim"]}
    for name, value in {**changes, "shortcut": "hair"}.items():
        other = listed(**{name: value}).images[5]
        assert other.key != first.key
        assert not np.array_equal(other.make()[0], first.make()[0])


@given(st.integers(12, 40), st.integers(12, 40), st.integers(0, 99))
def test_masks_are_true_at_any_size(height, width, seed):
    pixels, masks = (
        listed(size=(height, width), seed=seed, images=3, artefacts=["hair", "rim"]).images[0].make()
    )
    assert (pixels.shape, pixels.dtype) == ((height, width, 3), np.uint8)
    assert not (masks["rim"] & (masks["mask"] | masks["hair"])).any()
    skin = ~(masks["rim"] | masks["mask"] | masks["hair"])
    assert max(pixels[masks[name]].mean() for name in ("hair", "rim")) < 0.5 * pixels[skin].mean()


@pytest.mark.parametrize(
    "options", [{"class_count": 1}, {"class_count": 8}, {"images": 2}, {"images": 10**9}]
)
def test_impossible_counts_are_refused(options):
    with pytest.raises(BadInput, match=f"{next(iter(options))} must be from"):
        listed(**options)
