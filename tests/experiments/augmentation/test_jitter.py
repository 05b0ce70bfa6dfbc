import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

import boostlib
from boostlib import NewtonBoostClassifier
from boostlib.experiments.augmentation import jitter
from boostlib.experiments.augmentation.jitter import JitterBoostClassifier, jittered_copy, neighbours


def test_the_neighbours_are_the_nearest_of_the_class_whatever_the_units():
    random = np.random.default_rng(0)
    X, y = random.integers(0, 16, (1200, 6)), random.integers(0, 2, 1200)
    distances = cdist(X, X, "sqeuclidean")
    distances[(y[:, None] != y) | np.eye(1200, dtype=bool)] = np.inf
    expected = np.sort(np.argsort(distances, kind="stable")[:, :5])
    np.testing.assert_array_equal(neighbours(X * [1, 10, 1e3, 1, 1, 1e-3] + 7, y, 5), expected)


def test_a_large_class_is_searched_in_pools_and_a_lone_row_is_its_own_neighbour(monkeypatch):
    monkeypatch.setattr(jitter, "POOL", 3)
    found = neighbours(np.arange(7.0)[:, None], np.array([0, 0, 0, 0, 0, 0, 1]), 3)
    assert [set(row) for row in found] == [{1, 2}, {0, 2}, {0, 1}, {4, 5}, {3, 5}, {3, 4}, {6}]


def test_copies_stay_on_a_line_of_rows_and_within_their_range():
    t = np.random.default_rng(0).uniform(size=300)
    X = np.column_stack([t, 2 * t, np.where(t < 0.5, np.nan, 1)])
    copy = jittered_copy(X, neighbours(X, np.zeros(300), 10), 0.8, np.random.RandomState(0))
    np.testing.assert_allclose(copy[:, 1], 2 * copy[:, 0])
    np.testing.assert_array_equal(copy[:, 2], X[:, 2])
    assert t.min() <= copy[:, 0].min() < copy[:, 0].max() <= t.max()
    assert 0.001 < np.std(copy[:, 0] - t) < 0.05


def test_without_jitter_copies_are_weights():
    X, y = load_digits(return_X_y=True, n_class=3)
    settings = {"n_estimators": 3, "calibrate": False}
    copied = JitterBoostClassifier(copies=2, jitter=0, **settings).fit(csr_matrix(X), y)
    weighted = NewtonBoostClassifier(**settings).fit(X, y, np.full(len(y), 3))
    np.testing.assert_allclose(copied.predict_proba(X), weighted.predict_proba(X))


def test_it_takes_a_frame_and_its_file_is_an_ordinary_models(table, tmp_path):
    X = pd.read_csv(table)
    y = X.pop("kind")
    model = JitterBoostClassifier(copies=3, n_estimators=10, random_state=0).fit(X, y)
    model.save_model(tmp_path / "model.json")
    assert model.score(X, y) > 0.8
    np.testing.assert_array_equal(
        boostlib.load_model(tmp_path / "model.json").predict_proba(X), model.predict_proba(X)
    )


def test_it_does_not_stop_early_by_rows_that_went_into_the_copies():
    model = JitterBoostClassifier(copies=1, early_stopping_rounds=2, validation_fraction=0.2)
    with pytest.raises(ValueError, match="eval_set"):
        model.fit(*load_digits(return_X_y=True))


def test_no_copy_shows_the_pilot_a_held_out_row():
    """The labels are tosses of a coin, so any confidence is a leak."""
    X, new = np.split(load_digits().data[:800], 2)
    model = JitterBoostClassifier(copies=6, jitter=1, n_neighbours=2, n_estimators=40, calibrate=True)
    labellings = [np.random.default_rng(seed).integers(2, size=400) for seed in range(3)]
    p = np.array([model.fit(X, labels).predict_proba(new) for labels in labellings])
    assert np.abs(p - 0.5).mean() < 0.1
