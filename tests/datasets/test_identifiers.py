import numpy as np
import pandas as pd
import pytest

from boostlib.datasets import load_dataset

N = 300
RANDOM = np.random.default_rng(0)
IDENTIFIERS = {
    "instant": np.arange(1, N + 1),
    "shuffled": RANDOM.permutation(N),
    "customer": np.sort(RANDOM.choice(np.arange(5000, 5600), N, replace=False)),
    "account": np.sort(RANDOM.choice(np.arange(15_000_000, 16_000_000), N, replace=False)),
    "itemid": RANDOM.choice(10**7, N, replace=False),
    "order no.": RANDOM.choice(10**5, N, replace=False),
    "user_id": np.arange(N) % 200 * 17,
    "token": [f"t{k:x}" for k in range(N)],
    "name": [f"person {k % 295}" for k in range(N)],
}
FEATURES = {
    "population": np.sort(RANDOM.choice(10**7, N, replace=False)),
    "amount paid": RANDOM.choice(10**6, N, replace=False),
    "salary": RANDOM.integers(30_000, 90_000, N),
    "harvest": np.arange(1701, 1701 + N),
    "day": np.arange(N),
    "timestamp": 1_700_000_000 + 60 * np.arange(N),
    "level": np.linspace(0, 1, N),
    "store_id": np.arange(N) % 12,
    "number of rooms": RANDOM.integers(1, 9, N),
    "town": [f"town {k % 100}" for k in range(N)],
    "fee": [f"${k}" for k in range(N)],
}


@pytest.fixture(params=[1, 2], ids=["once", "twice"])
def path(request, tmp_path):
    frame = pd.DataFrame(IDENTIFIERS | FEATURES | {"y": np.sin(np.arange(N))})
    pd.concat([frame] * request.param).to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def test_identifiers_are_left_out_and_named_and_no_feature_is(path):
    dataset = load_dataset(path, "y")
    assert dataset.features == list(FEATURES) == list(dataset.reading["columns"])
    named = [line for line in dataset.describe().splitlines() if "identifier" in line]
    assert all(repr(name) in "".join(named) for name in IDENTIFIERS)


def test_a_column_can_be_kept(path):
    assert load_dataset(path, "y", keep=["Instant"]).features == ["instant", *FEATURES]
