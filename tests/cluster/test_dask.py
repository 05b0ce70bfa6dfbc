"""Training on a real scheduler, with two worker processes on loopback."""

import datetime
import os
import signal
import time
from decimal import Decimal

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from boostlib import GBDTClassifier, NewtonBoostClassifier, NewtonBoostRegressor, cluster
from boostlib.cluster import driver
from boostlib.cluster.parts import joined
from boostlib.formulas.losses import SquaredError

LOCAL = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def client():
    with distributed.Client(n_workers=2, **LOCAL) as client:
        yield client


def table(n):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 300, (n, 5)) / 300
    return X, X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n) / 20


def spread(client, array):
    """A Dask array whose four chunks alternate between the workers."""
    client.wait_for_workers(2)
    workers = sorted(client.nthreads())
    chunks = [
        da.from_delayed(client.scatter(chunk, workers[i % 2], hash=False), chunk.shape, chunk.dtype)
        for i, chunk in enumerate(np.array_split(array, 4))
    ]
    return da.concatenate(chunks)


def recomputable(client, *arrays):
    """Dask arrays in four chunks that the scheduler can make again. They alternate between the workers."""
    client.wait_for_workers(2)
    workers = sorted(client.nthreads())

    def chunk(i, rows):
        future = client.submit(lambda: rows, workers=workers[i % 2], allow_other_workers=True, pure=False)
        return da.from_delayed(future, rows.shape, rows.dtype)

    return [da.concatenate([chunk(*run) for run in enumerate(np.array_split(array, 4))]) for array in arrays]


@pytest.fixture
def drivers(monkeypatch):
    """The driver of each fit."""
    found, run = [], driver.Driver.run
    monkeypatch.setattr(driver.Driver, "run", lambda self, parts: found.append(self) or run(self, parts))
    return found


@pytest.fixture
def once_under_way(monkeypatch):
    """Have the client call action(driver) as soon as it knows of three finished rounds."""
    look = driver.Driver._poll
    monkeypatch.setattr(driver, "POLL", 0.02)

    def arrange(action):
        pending = [action]

        def looking(self, *arguments):
            can_go_on = look(self, *arguments)
            if len(self.rounds) >= 3 and pending:
                pending.pop()(self)
            return can_go_on

        monkeypatch.setattr(driver.Driver, "_poll", looking)

    return arrange


def kill(client, *workers, how=signal.SIGKILL):
    for pid in client.run(os.getpid, workers=list(workers)).values():
        os.kill(pid, how)


def wait_until_no_shard_runs(client):
    def is_busy(dask_worker):
        from boostlib.cluster import worker

        return bool(dask_worker.active_keys or worker.JOBS)

    deadline = time.monotonic() + 120
    while any(client.run(is_busy).values()):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_two_workers_give_an_ordinary_model_with_the_trees_of_one_machine(client, drivers, tmp_path):
    X, y = table(2000)
    labels, w = np.array(["a", "b", "c"], object)[np.searchsorted([0.5, 1], y)], np.arange(2000.0) // 600
    held_out = [(X[:500], labels[:500])]  # rows of weight 0, which fill a whole chunk
    model = NewtonBoostClassifier(max_depth=3, learning_rate=1, subsample=0.8, early_stopping_rounds=2)
    want = clone(model).fit(X, labels, w, eval_set=held_out)
    assert cluster.fit(model, *(spread(client, a) for a in (X, labels, w)), eval_set=held_out) is model

    assert len(set(drivers[0].workers)) == 2
    assert model.get_params() == want.get_params()
    assert model.n_rounds_ == want.n_rounds_ < 100
    assert_array_equal(model.apply(X), want.apply(X))
    model.save_model(tmp_path / "model.json")
    loaded = NewtonBoostClassifier().load_model(tmp_path / "model.json")
    assert_allclose(loaded.predict_proba(X), want.predict_proba(X), atol=1e-12)
    assert_array_equal(loaded.predict(X), want.predict(X))


def test_the_bytes_exchanged_do_not_grow_with_the_rows(client, drivers):
    for n in (20_000, 200_000):
        model = NewtonBoostRegressor(n_estimators=2, max_depth=3, max_bin=300)  # the same bins for any n
        cluster.fit(model, *(spread(client, a) for a in table(n)))
    few, many = (fit.traffic[1] for fit in drivers)
    assert few.bytes > 2 * 4 * (5 * 301 * 16)  # trees, histograms that are built, and their size
    assert few == many


def test_a_parquet_folder_trains_and_predicts_as_the_frame_does(client, tmp_path):
    X, y = table(2000)
    frame = pd.DataFrame(
        {"x": X[:, 0], "town": (30 * X[:, 1]).astype(int).astype(str), "years": X[:, 3] + 0.5}
    )
    frame["claims"] = np.random.default_rng(0).poisson(frame.years * np.exp(y))
    frame["code"] = (9 * X[:, 2]).astype(int)
    frame = frame.sort_values("code", ignore_index=True)  # so each file has other codes
    for i in range(4):
        frame[500 * i : 500 * (i + 1)].to_parquet(tmp_path / f"{i}.parquet", index=True)
    rows, features = dd.read_parquet(tmp_path).astype({"code": "category"}), ["x", "town", "code"]
    frame = frame.astype({"code": "category"})

    model = NewtonBoostRegressor(objective="count:poisson", n_estimators=4, monotone_constraints={"x": 1})
    want = clone(model).fit(frame[features], frame.claims, base_margin=np.log(frame.years))
    cluster.fit(model, rows[features], rows.claims, base_margin=np.log(rows.years))
    assert model.columns_ == want.columns_
    predicted = cluster.predict(model, rows[features], base_margin=np.log(rows.years))
    assert_allclose(predicted.compute(), want.predict(frame[features], base_margin=np.log(frame.years)))


def test_columns_that_dask_turns_into_text_keep_their_meaning(client):
    draws = np.random.default_rng(0).integers(0, 200, (5, 600))
    frame = pd.DataFrame(
        {
            "day": [datetime.date(2020, 1, 1) + datetime.timedelta(int(k)) for k in draws[0]],
            "at": [datetime.time(k // 60, k % 60) for k in draws[1]],
            "price": [None] * 300 + [Decimal(int(k)) / 4 for k in draws[2, 300:]],
            "version": [f"1.{k % 12}" for k in draws[3]],
            "grade": pd.Categorical.from_codes(draws[4] % 3, ["low", "mid", "high", "top"], ordered=True),
        }
    )
    y, model = draws.sum(axis=0), NewtonBoostRegressor(n_estimators=4, categorical_features=["version"])
    rows, want = dd.from_pandas(frame.assign(y=y), npartitions=4), clone(model).fit(frame, y)
    cluster.fit(model, rows[list(frame)], rows.y)
    assert model.columns_ == want.columns_
    assert_allclose(cluster.predict(model, rows[list(frame)]).compute(), want.predict(frame))


def test_partitions_that_order_a_scale_differently_are_refused():
    runs = [
        {"X": pd.DataFrame({"c": pd.Categorical([*"ab"], [*order], ordered=True)})} for order in ("ab", "ba")
    ]
    with pytest.raises(ValueError, match="'c' differs in its order"):
        joined(runs)


def test_predictions_are_lazy_and_keep_their_rows(client):
    X, y = table(200)
    labels = np.array(["no", "yes"])[1 * (y > 0.7)]
    model, rows = GBDTClassifier(n_estimators=2).fit(X, labels), da.from_array(X, ((90, 0, 110), (2, 3)))
    assert cluster.predict(model, rows).chunks == ((90, 0, 110),)
    assert_array_equal(cluster.predict(model, rows).compute(), model.predict(X))
    assert_array_equal(cluster.predict_proba(model, rows).compute(), model.predict_proba(X))

    frame = pd.DataFrame(X, np.arange(200) * 3, list("abcde"))
    model, rows = model.fit(frame, labels), dd.from_pandas(frame, npartitions=3)
    assert cluster.predict(model, rows).compute().to_dict() == dict(
        zip(frame.index, model.predict(frame), strict=True)
    )
    assert_array_equal(cluster.predict_proba(model, rows)["yes"].compute(), model.predict_proba(frame)[:, 1])
    with pytest.raises(ValueError, match="feature names"):
        cluster.predict(model, rows[["a", "b"]])


def test_an_error_on_one_worker_reaches_the_caller_and_ends_the_other(client):
    X, y = table(400)
    y[150] = np.nan
    with pytest.raises(ValueError, match=r"y is missing(.|\n)*worker tcp://"):
        cluster.fit(NewtonBoostRegressor(), spread(client, X), spread(client, y))
    wait_until_no_shard_runs(client)


ROWS, COLUMN = da.ones((10, 2)), da.ones(10)
FRAME = dd.from_pandas(pd.DataFrame({"x": np.arange(10.0)}), npartitions=2)


@pytest.mark.parametrize(
    ("model", "arrays", "message"),
    [
        (GBDTClassifier(), (ROWS, COLUMN), "not GBDTClassifier"),
        (NewtonBoostRegressor(tree_method="exact"), (ROWS, COLUMN), "tree_method='exact'"),
        (NewtonBoostRegressor(booster="gblinear"), (ROWS, COLUMN), "booster='gblinear'"),
        (NewtonBoostClassifier(calibrate=True), (ROWS, COLUMN), "calibrate=False"),
        (NewtonBoostClassifier(shrinking_lambda=0.1), (ROWS, COLUMN), "calibrate=False"),
        (NewtonBoostRegressor(callbacks=[print]), (ROWS, COLUMN), "no callbacks"),
        (
            NewtonBoostRegressor(early_stopping_rounds=2, validation_fraction=0.2),
            (ROWS, COLUMN),
            "validation_fraction=0.2",
        ),
        (NewtonBoostRegressor(objective=SquaredError()), (ROWS, COLUMN), "a loss of your own"),
        (NewtonBoostRegressor(max_bin=70_000), (ROWS, COLUMN), "max_bin must be below"),
        (NewtonBoostRegressor(), (ROWS, np.ones(10)), "y must be a Dask array"),
        (NewtonBoostRegressor(), (ROWS, COLUMN[1:]), "X has 10 rows but y has 9"),
        (NewtonBoostRegressor(), (ROWS[COLUMN > 0], COLUMN), "compute_chunk_sizes"),
        (NewtonBoostRegressor(), (da.ma.masked_less(ROWS, 2), COLUMN), "not MaskedArray"),
        (NewtonBoostRegressor(), (ROWS, COLUMN, 0 * COLUMN), "No row has any weight"),
        (NewtonBoostRegressor(), (FRAME, COLUMN), "y must be a Dask series"),
        (NewtonBoostRegressor(), (FRAME, FRAME.x[FRAME.x > 0]), "other rows than that of X"),
    ],
)
def test_what_cannot_be_trained_is_refused_by_name(client, model, arrays, message):
    with pytest.raises(ValueError, match=message):
        cluster.fit(model, *arrays)


LONG = NewtonBoostRegressor(n_estimators=2000, subsample=0.7)


def test_ctrl_c_frees_the_workers(client, once_under_way):
    once_under_way(
        lambda _: signal.default_int_handler(signal.SIGINT, None)
    )  # a test runner may ignore the signal
    with pytest.raises(KeyboardInterrupt):
        cluster.fit(LONG, *(spread(client, a) for a in table(2000)))
    wait_until_no_shard_runs(client)


def test_a_client_that_is_not_the_default_trains_and_its_end_frees_the_workers(client, once_under_way):
    X, y = table(2000)
    other = distributed.Client(client.scheduler.address, set_as_default=False)
    model = cluster.fit(NewtonBoostRegressor(n_estimators=2), *recomputable(other, X, y), client=other)
    assert_allclose(model.predict(X), clone(model).fit(X, y).predict(X), atol=1e-12)

    once_under_way(lambda _: other.close())
    with pytest.raises(Exception, match=r"(?i)closed|not running"):
        cluster.fit(LONG, *recomputable(other, X, y), client=other)
    wait_until_no_shard_runs(client)


@pytest.mark.parametrize("victims", ["one", "all"])
def test_killed_workers_cost_no_finished_round_and_change_nothing(client, once_under_way, victims):
    X, y = table(2000)
    model = NewtonBoostRegressor(n_estimators=60, subsample=0.7, learning_rate=0.05, early_stopping_rounds=9)
    held_out = [(X[:100], y[:100])]
    want, before = clone(model).fit(X, y, eval_set=held_out), []

    def strike(fit):
        before.extend([fit, fit.workers[0], len(fit.rounds)])
        kill(client, *(fit.workers[:1] if victims == "one" else client.nthreads()))

    once_under_way(strike)
    # Dask gives no new worker a task that once found none, if the task names a worker that it prefers.
    anywhere = da.from_array(X, (500, -1)), da.from_array(y, 500)
    client.wait_for_workers(2)
    cluster.fit(model, *(recomputable(client, X, y) if victims == "one" else anywhere), eval_set=held_out)
    fit, victim, finished = before
    assert victim not in fit.workers
    assert finished < 60
    assert fit.traffic[0].exchanges < 16 * (60 - finished) + 30  # a tree takes at most 16
    assert_array_equal(model.apply(X), want.apply(X))
    assert_allclose(model.evals_result_["validation_0"]["rmse"], want.evals_result_["validation_0"]["rmse"])


def test_a_frozen_worker_is_replaced_when_dask_gives_it_up(once_under_way):
    X, y = table(2000)
    model, frozen = NewtonBoostRegressor(objective="reg:absoluteerror", n_estimators=40), []
    with (
        distributed.LocalCluster(n_workers=2, scheduler_kwargs={"worker_ttl": "6s"}, **LOCAL) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):

        def freeze(fit):
            frozen.append(fit.workers[0])  # the one that the client asks for new rounds
            kill(client, *frozen, how=signal.SIGSTOP)

        once_under_way(freeze)
        cluster.fit(model, *recomputable(client, X, y), eval_set=[(X[:99], y[:99])], client=client)
        assert frozen[0] not in client.nthreads()
    want = clone(model).fit(X, y, eval_set=[(X[:99], y[:99])])
    assert_array_equal(model.predict(X), want.predict(X))
    assert model.evals_result_ == want.evals_result_


def test_rows_that_are_gone_are_an_error_with_the_finished_rounds(client, once_under_way, tmp_path):
    X, y = table(2000)
    model = clone(LONG).set_params(n_estimators=2).fit(X, y)
    old = model.predict(X)
    once_under_way(lambda fit: kill(client, fit.workers[1]))
    with pytest.raises(cluster.WorkerLostError, match="cannot compute the rows again") as caught:
        cluster.fit(model.set_params(n_estimators=2000), spread(client, X), spread(client, y))
    assert_array_equal(model.predict(X), old)
    wait_until_no_shard_runs(client)

    caught.value.model.save_model(tmp_path / "model.json")
    saved = NewtonBoostRegressor().load_model(tmp_path / "model.json")
    assert saved.n_rounds_ >= 3
    assert_allclose(saved.predict(X), model.set_params(n_estimators=saved.n_rounds_).fit(X, y).predict(X))


def test_rows_that_only_a_lost_worker_may_compute_are_no_hang(client, monkeypatch):
    monkeypatch.setattr(driver, "ANY_WORKER", 0.5)
    pinned = client.submit(np.ones, (10, 2), workers=["a worker that is gone"])
    with pytest.raises(cluster.WorkerLostError, match="No worker is left"):
        cluster.fit(NewtonBoostRegressor(), da.from_delayed(pinned, (10, 2), float), COLUMN)


def test_a_cluster_that_shrinks_when_idle_lets_the_fit_run_and_one_worker_can_take_over(
    once_under_way, monkeypatch
):
    monkeypatch.setattr(driver, "REPLACEMENT", 0)
    X, y = table(2000)
    with (
        distributed.LocalCluster(n_workers=2, processes=False, protocol="tcp://", **LOCAL) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):

        def shrink(fit):
            assert len(set(fit.workers)) == 2
            assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.check_idle()) is None
            assert (
                client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.workers_to_close(target=1))
                == []
            )
            client.retire_workers([fit.workers[0]], close_workers=True)

        once_under_way(shrink)
        model = cluster.fit(NewtonBoostRegressor(n_estimators=40), *recomputable(client, X, y), client=client)
        assert len(client.nthreads()) == 1
    assert_array_equal(model.apply(X), clone(model).fit(X, y).apply(X))


def test_an_adaptive_cluster_grows_from_nothing_and_outlasts_its_idle_timeout(once_under_way):
    X, y = table(2000)
    model = NewtonBoostRegressor(objective="reg:absoluteerror", n_estimators=40)
    with (
        distributed.LocalCluster(n_workers=0, processes=False, protocol="tcp://", **LOCAL) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        local.adapt(minimum=0, maximum=2, interval="50ms", wait_count=1)

        def time_out(dask_scheduler):
            dask_scheduler.idle_timeout = 1e-9
            found = [dask_scheduler.check_idle() for _ in range(3)]
            dask_scheduler.idle_timeout = None
            return found

        checks = []
        once_under_way(lambda _: checks.extend(client.run_on_scheduler(time_out)))
        cluster.fit(model, da.from_array(X, (500, -1)), da.from_array(y, 500), client=client)
        assert checks == [None] * 3
        deadline = time.monotonic() + 120
        while client.nthreads():  # nothing of the fit keeps a worker
            assert time.monotonic() < deadline
            time.sleep(0.1)
    assert_array_equal(model.predict(X), clone(model).fit(X, y).predict(X))
