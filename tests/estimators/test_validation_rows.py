"""Early stopping on a share of the training rows."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from boostlib import (
    GBDTClassifier,
    GBDTRegressor,
    NewtonBoostClassifier,
    NewtonBoostRanker,
    NewtonBoostRegressor,
)
from boostlib.datasets.examples import toy
from boostlib.model_selection import RowGroups

X, y, binary, classes, w = toy(n=400)
STOPPING = {"early_stopping_rounds": 3, "validation_fraction": 0.2}
CLASSIFIERS = [NewtonBoostClassifier(**STOPPING), GBDTClassifier(n_iter_no_change=3, learning_rate=0.5)]


def held_targets(model, X, y, **options):
    """The targets of each set of rows that the model is judged on."""
    seen = []
    model.set_params(eval_metric=lambda y, _: seen.append(y) or 0.0, n_estimators=1).fit(X, y, **options)
    return seen[2 * len(seen) // 3 :]  # two calls before training find the metric's direction


def test_it_is_a_fit_on_the_other_rows_with_those_as_eval_set():
    model = NewtonBoostRegressor(**STOPPING).fit(X, y)
    held = np.isin(y, held_targets(NewtonBoostRegressor(**STOPPING), X, y))
    want = NewtonBoostRegressor(early_stopping_rounds=3).fit(
        X[~held], y[~held], eval_set=[(X[held], y[held])]
    )
    assert held.sum() == 80
    assert model.evals_result_ == want.evals_result_
    assert_array_equal(model.predict(X), want.predict(X))


def test_the_rows_follow_the_seed_and_not_their_order():
    def held(rows, seed):
        return set(*held_targets(GBDTRegressor(n_iter_no_change=1, random_state=seed), X[rows], y[rows]))

    assert held(slice(None), None) == held(slice(None, None, -1), None) != held(slice(None), 1)


def test_each_class_gives_its_share_and_keeps_a_row():
    strata = np.repeat(np.arange(4), [1, 2, 30, 200])
    for share, want in [(0.1, [0, 1, 3, 20]), (0.999, [0, 1, 29, 199])]:
        assert (
            np.bincount(strata, RowGroups.of_groups(np.arange(233)).for_stopping(strata, share, 0)).tolist()
            == want
        )


@pytest.mark.parametrize(
    "model", [NewtonBoostRegressor(**STOPPING), GBDTRegressor(n_iter_no_change=3)], ids=repr
)
def test_groups_stay_whole(model):
    patients = np.array([f"patient {i % 40}" for i in range(400)])
    held = np.isin(y, held_targets(model, X, y, groups=patients))
    assert held.any()
    assert set(patients[held]).isdisjoint(patients[~held])


@pytest.mark.parametrize(
    ("groups", "cause"),
    [([0] * 400, "two groups"), ([0, 1], "groups has 2"), ([0, None] * 200, "groups is missing")],
)
def test_groups_that_cannot_serve_are_refused(groups, cause):
    with pytest.raises(ValueError, match=cause):
        NewtonBoostRegressor(**STOPPING).fit(X, y, groups=groups)


def test_the_groups_of_a_splitter_reach_the_fit():
    groups, model = np.arange(400) % 40, NewtonBoostRegressor(**STOPPING)
    with sklearn.config_context(enable_metadata_routing=True):
        run = cross_validate(model, X, y, cv=GroupKFold(2), params={"groups": groups}, return_estimator=True)
    rows, _ = next(GroupKFold(2).split(X, y, groups))
    assert run["estimator"][0].evals_result_ == model.fit(X[rows], y[rows], groups=groups[rows]).evals_result_


@pytest.mark.parametrize(
    "stopping", [{"n_iter_no_change": 3, "tol": 0}, {"early_stopping_rounds": 3}], ids=str
)
def test_a_pipeline_transforms_X_val_and_stopping_judges_by_it(stopping):
    (X_val, y_val, *_), scale = toy(seed=1), StandardScaler().fit(X + 100)
    with sklearn.config_context(enable_metadata_routing=True):
        booster = GBDTRegressor(learning_rate=0.5, random_state=0, **stopping).set_fit_request(
            X_val=True, y_val=True
        )
        steps = [("scale", StandardScaler()), ("boost", booster)]
        Pipeline(steps, transform_input=["X_val"]).fit(X + 100, y, X_val=X_val + 100, y_val=y_val)
    want = GBDTRegressor(learning_rate=0.5, random_state=0, early_stopping_rounds=3)
    want.fit(scale.transform(X + 100), y, eval_set=[(scale.transform(X_val + 100), y_val)])
    assert booster.evals_result_ == want.evals_result_
    assert booster.n_rounds_ < 100


def test_queries_stay_whole():
    queries = held_targets(NewtonBoostRanker(**STOPPING), X, np.arange(400), qid=np.arange(400) % 20)
    assert [np.diff(rows).tolist() for rows in queries] == [[20] * 19] * 4


@pytest.mark.parametrize("model", CLASSIFIERS, ids=["newton", "gbdt"])
def test_it_stops_inside_a_pipeline_and_on_copies_of_noise(model):
    assert cross_val_score(make_pipeline(StandardScaler(), model), X, binary, cv=2).min() > 0.6
    noise = np.random.default_rng(0).integers(2, size=400)
    assert model.fit(np.tile(X, (5, 1)), np.tile(noise, 5)).n_rounds_ < 10


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_table_of_few_distinct_rows_learns_them_all(noise):
    random = np.random.default_rng(0)
    x, means = random.integers(20, size=(2000, 1)), random.normal(size=20)
    model = NewtonBoostRegressor(**STOPPING).fit(x, means[x[:, 0]] + noise * random.normal(size=2000))
    assert_allclose(model.predict(np.arange(20)[:, None]), means, atol=0.06)


@pytest.mark.parametrize("model", CLASSIFIERS, ids=["newton", "gbdt"])
@pytest.mark.parametrize("labels", [[0, 1], [0, 0, 1], [0, 1, 2, 2, 2]], ids=str)
def test_tiny_tables_fit(model, labels):
    assert model.fit(X[: len(labels)], labels).predict_proba(X).shape == (400, len(set(labels)))


def test_tol_is_a_share_of_the_first_loss():
    def tried(tol, unit=1.0):
        model = GBDTRegressor(n_estimators=300, n_iter_no_change=4, tol=tol).fit(X, unit * y)
        assert model.n_estimators_ == 1 + np.argmin(model.evals_result_["validation_0"]["rmse"])
        return len(model.round_seconds_)

    assert 5 == tried(1) < tried(0.1) == tried(0.1, 2.0**-40) < tried(0) < 300
