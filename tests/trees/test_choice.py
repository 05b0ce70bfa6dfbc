"""Each search is chosen for the data that it was made for, whatever the number of threads."""

import numpy as np
import pytest
import scipy.sparse

from boostlib.datasets import load_mnist
from boostlib.runtime import threads
from boostlib.trees.grower import Grower
from boostlib.trees.settings import ALL, Rules, Settings

rng = np.random.default_rng(0)
IMAGES = load_mnist()[0][:3000]
MEASUREMENTS = rng.normal(size=(3000, 10))
WORDS = scipy.sparse.random_array((3000, 5000), density=0.004, rng=rng, format="csr")
PENALISED = Rules(lam=1)

CASES = {
    "measurements": (MEASUREMENTS, {}, "dense"),
    "measurements, 20 rows a leaf": (MEASUREMENTS, {"rules": Rules(min_samples_leaf=20)}, "dense"),
    "exact": (MEASUREMENTS, {"method": "exact"}, "sorted"),
    "mostly one value": (MEASUREMENTS > 0.7, {}, "sparse"),
    "few values": (MEASUREMENTS.round().clip(-1, 1), {"max_depth": 4}, "shared"),
    "few values, small leaves": (MEASUREMENTS.round().clip(-1, 1), {"max_depth": 10}, "dense"),
    "words": (WORDS.ceil(), {}, "sparse"),
    "weighted words, wide rows": (WORDS, {"outputs": 40}, "sorted"),
    "images": (IMAGES, {"rules": PENALISED}, "coarse"),
    "images, 20 rows a leaf": (IMAGES, {"rules": Rules(lam=1, min_samples_leaf=20)}, "coarse"),
    "images, first order": (IMAGES, {"is_unweighted": True}, "coarse"),
    "images, no floor under a child's weight": (IMAGES, {}, "sparse"),
    "images, class shares": (IMAGES, {"outputs": 10, "criterion": "gini"}, "streaming"),
    "images, a few pixels a node": (IMAGES, {"outputs": 10, "features": (ALL, ALL, 28)}, "drawn"),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("count", [1, 80])
def test_the_search_follows_from_the_data_alone(monkeypatch, case, count):
    monkeypatch.setattr(threads, "thread_count", lambda n_jobs: count)
    X, settings, search = CASES[case]
    X = X.astype(np.uint8) if X.dtype == bool else X
    with threads.Threads() as pool:
        assert Grower.of(X, None, Settings(**{"method": "hist"} | settings), pool).plan.name == search
