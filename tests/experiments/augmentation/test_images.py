"""Stroke features against SciPy and against geometry, and the classifier that uses them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, sparse

from boostlib import NewtonBoostClassifier
from boostlib.datasets import load_dataset
from boostlib.experiments.augmentation.image_boosting import StrokeBoostClassifier
from boostlib.experiments.augmentation.images import (
    LEVELS,
    SIDE,
    SPREAD,
    direction_planes,
    halve,
    stroke_features,
    tilted,
    upright,
)

SMALL = {"multi_strategy": "multi_output_tree", "n_estimators": 3, "max_depth": 3, "max_bin": 8}
NOISE = np.random.default_rng(0).uniform(0, 255, (8, 12, 3))  # a batch of three images


@pytest.fixture(scope="module")
def digits():
    mnist = load_dataset()
    return mnist.X[:100], mnist.y[:100]


@pytest.fixture(scope="module")
def images(digits):
    return digits[0].reshape(-1, 28, 28)


def test_upright_images_are_centred_unslanted_and_of_one_size(images):
    points = np.indices((SIDE, SIDE)).reshape(2, -1)
    for ink in upright(images).reshape(SIDE**2, -1).T:
        spread = np.cov(points, aweights=ink, bias=True)
        assert_allclose(np.average(points, axis=1, weights=ink), (SIDE - 1) / 2, atol=0.3)
        assert abs(spread[0, 1] / spread[0, 0]) < 0.05
        assert np.sqrt(spread.max()) == pytest.approx(SPREAD, rel=0.05)


def test_a_shift_changes_a_feature_by_rounding_at_most(images):
    shifted = np.pad(images, ((0, 0), (5, 0), (0, 3)))
    assert_allclose(stroke_features(shifted).astype(int), stroke_features(images), atol=1)


@pytest.mark.parametrize("slope", [-0.15, 1.0])
def test_tilting_is_scipys_rotation(images, slope):
    degrees = -np.degrees(np.arctan(slope))
    expected = ndimage.rotate(1.0 * images, degrees, (1, 2), reshape=False, order=1, mode="grid-constant")
    assert_allclose(tilted(images, slope), expected, atol=0.501)


def test_the_direction_planes_add_up_to_the_sobel_gradient():
    planes, angles = direction_planes(NOISE), np.arange(8) * np.pi / 4
    for axis, component in ((1, np.cos(angles)), (0, np.sin(angles))):
        expected = ndimage.sobel(NOISE[..., 0], axis, mode="constant")
        assert_allclose(planes[..., 0] @ component, expected, atol=1e-9)
    assert planes.min() == 0
    assert (planes > 0).sum(axis=2).max() == 2


def test_halving_is_a_blur_and_every_second_pixel():
    weights = np.outer([1, 3, 3, 1], [1, 3, 3, 1])[..., None] / 64
    assert_allclose(halve(NOISE), ndimage.correlate(NOISE, weights, mode="constant")[1::2, 1::2])


def test_the_strongest_edge_fits_in_a_byte():
    patterns = 255.0 * (np.arange(512) >> np.arange(9)[:, None] & 1).reshape(3, 3, 512)
    assert LEVELS * np.sqrt(direction_planes(patterns).max()) < 255


def test_a_blank_image_has_no_edges_and_a_dot_has_some():
    pair = np.zeros((2, 5, 5))
    pair[1, 0, 0] = 255
    assert stroke_features(pair).any(axis=1).tolist() == [False, True]


def test_features_depend_on_neither_the_other_images_nor_the_threads(images):
    alone = [stroke_features(image[None], slope=0.15)[0] for image in images]
    assert_array_equal(stroke_features(images, n_jobs=2, slope=0.15), alone)


@pytest.mark.parametrize("weights", [None, np.arange(100) % 3], ids=["unweighted", "weighted"])
def test_the_classifier_boosts_the_features_of_the_images_and_their_tilted_copies(digits, images, weights):
    X, y = digits
    copies = np.vstack(
        [stroke_features(part) for part in (images, tilted(images, -0.2), tilted(images, 0.2))]
    )
    repeated = None if weights is None else np.tile(weights, 3)
    expected = NewtonBoostClassifier(**SMALL).fit(copies, np.tile(y, 3), repeated)
    model = StrokeBoostClassifier(tilt=0.2, **SMALL).fit(sparse.csr_array(X), y, weights)
    assert_array_equal(model.predict_proba(X), expected.predict_proba(copies[:100]))


def test_a_saved_classifier_takes_pixels_again(digits, tmp_path):
    model = StrokeBoostClassifier(**SMALL).fit(*digits)
    model.save_model(tmp_path / "model.json")
    loaded = StrokeBoostClassifier().load_model(tmp_path / "model.json")
    assert_array_equal(loaded.predict_proba(digits[0]), model.predict_proba(digits[0]))


@pytest.mark.parametrize(
    ("X", "settings", "cause"),
    [
        (np.ones((4, 10)), {}, "square image"),
        *((np.full((4, 9), value), {}, "from 0 to 255") for value in (0.5, -1, 256, np.nan)),
        (np.ones((5, 9)), {"tilt": 0.1}, r"\b5\b"),
        (np.ones((4, 9)), {"tilt": 10}, "tilt=10"),
    ],
)
def test_bad_input_is_refused(X, settings, cause):
    with pytest.raises(ValueError, match=cause):
        StrokeBoostClassifier(**settings).fit(X, [0, 1, 0, 1])
