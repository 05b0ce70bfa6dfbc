import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from boostlib.datasets import load_dataset
from boostlib.experiments.experiment import Experiment
from boostlib.model_selection import folds

N = 200


def rows(n=N, seed=0, **columns):
    random = np.random.default_rng(seed)
    numbers = pd.DataFrame(random.normal(size=(n, 3)).round(4), columns=["a", "b", "y"])
    return numbers.assign(**columns)


@pytest.fixture
def save(tmp_path):
    def save(frame, name="table.csv", **options):
        frame.to_csv(tmp_path / name, index=False, **options)
        return tmp_path / name

    return save


def splits(dataset):
    """Each pair of row sets that a run or a sweep makes, as positions in the file."""
    train, test = dataset.X.index.to_numpy() - 2, dataset.X_test.index.to_numpy() - 2
    inner = [Experiment().split(dataset), *folds(dataset.groups(), None, 5, 0, dataset.by_time)]
    assert len(inner) == 6
    return [(train, test), *((train[own], train[held]) for own, held in inner)]


def test_distinct_rows_are_drawn_as_scikit_learn_draws_them(save):
    dataset = load_dataset(save(rows(203)), "y")
    train, test = train_test_split(rows(203).y.to_numpy(), test_size=0.2, random_state=12)
    assert (list(dataset.y), list(dataset.y_test)) == (list(train), list(test))


@pytest.mark.parametrize(("distinct", "times"), [(100, 2), (60, 3), (30, 12)])
@pytest.mark.parametrize("as_classes", [False, True])
def test_no_split_divides_copies_even_if_their_identifiers_differ(save, distinct, times, as_classes):
    frame = pd.concat([rows(distinct)] * times).sample(frac=1, random_state=0, ignore_index=True)
    frame = frame.assign(id=frame.index, y=frame.y > 0 if as_classes else frame.y)
    dataset = load_dataset(save(frame), "y")
    assert len(dataset.y_test) == len(frame) / 5
    for own, held in splits(dataset):
        assert len(held)
        assert set(frame.a[own]).isdisjoint(frame.a[held])


def test_rows_that_agree_by_chance_are_on_both_sides(save):
    town = np.repeat(np.arange(40), 8)
    frame = pd.DataFrame({"town": [f"town {k}" for k in town], "y": town % 3 == 0})
    dataset = load_dataset(save(frame), "y")
    assert set(dataset.X_test.town) <= set(dataset.X.town)


def test_no_split_divides_a_group_or_copies_in_two_groups(save):
    frame = rows(Patient=np.arange(N) // 4)
    frame.loc[100:119, ["a", "b", "y"]] = frame.loc[:19, ["a", "b", "y"]].to_numpy()
    dataset = load_dataset(save(frame), "y", group="patient")
    assert dataset.features == ["a", "b"] == list(dataset.reading["columns"])
    for own, held in splits(dataset):
        assert set(frame.Patient[own]).isdisjoint(frame.Patient[held])
        assert set(frame.a[own]).isdisjoint(frame.a[held])


@pytest.mark.parametrize("drop", [[], ["day"]])
def test_every_split_by_time_scores_later_rows_than_it_learns(save, drop):
    frame = rows(day=np.random.default_rng(1).permutation(pd.date_range("2024-01-01", periods=50).repeat(4)))
    dataset = load_dataset(save(frame), "y", time="day", drop=drop)
    assert "from 2024-02-10 on" in dataset.describe()
    assert ("day" in dataset.features) == (not drop)
    for own, held in splits(dataset):
        assert frame.day[own].max() < frame.day[held].min()


@pytest.mark.parametrize("seed", range(5))
def test_a_rare_class_is_learnt_first_and_tested_if_it_has_a_row_to_spare(save, seed):
    labels = np.random.default_rng(seed).permutation(["cat"] * (N - 6) + ["dog"] * 3 + ["owl"] * 2 + ["yak"])
    dataset = load_dataset(save(rows(y=labels)), "y")
    assert pd.Series(dataset.y).value_counts()[["dog", "owl", "yak"]].tolist() == [2, 2, 1]
    assert set(dataset.y_test) == {"cat", "dog"}


def test_a_test_file_is_read_like_the_table_and_stays_whole(save):
    train = rows(town=["Ulm", "Bonn"] * 100, y=["yes", "no"] * 100, id=range(N))
    new = rows(3, seed=1, town=["ULM", "Kiel", "Bonn"], y=["no.", "", "maybe"], extra=1)
    test = pd.concat([new, train[:2].drop(columns="id")]).iloc[:, ::-1]
    dataset = load_dataset(save(train), "y", test=save(test, "test.csv", sep=";", decimal=","))
    assert list(dataset.y_test) == ["no", "maybe", "yes", "no"]
    assert list(dataset.X_test.a) == list(test.a.iloc[[0, 2, 3, 4]])
    assert list(dataset.X_test.town) == ["Ulm", "Bonn", "Ulm", "Bonn"]
    assert dataset.X.dtypes.equals(dataset.X_test.dtypes)
    assert list(dataset.X.a) == list(train.a[2:])
    assert dataset.classes == ["maybe", "no", "yes"]


def test_each_design_has_its_own_checksum(save):
    path, test = save(rows(g=np.arange(N) // 5)), save(rows(seed=1, g=99), "test.csv")
    designs = [{}, {"time": "g"}, {"group": "g", "keep": ["g"]}]
    assert len({load_dataset(path, "y", test=test, **design).checksum for design in designs}) == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"time": "a", "group": "b"}, "not both"),
        ({"time": "town"}, "'town' holds text"),
        ({"time": "gaps"}, "Line 3 has no time"),
        ({"group": "town"}, "'town' has 2 different values"),
        ({"group": "y"}, "is the target"),
        ({"group": "absent"}, "no column 'absent'"),
        ({"keep": "a"}, "keep='a' is not valid.*Give a list"),
        ({"test": "table.csv"}, "repeats nearly all"),
        ({"test": "unlabelled.csv"}, "no column 'y'.*boostlib predict"),
    ],
)
def test_a_design_that_cannot_work_is_refused_with_its_cause(save, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    frame = rows(town=["Ulm", "Bonn"] * 100, gaps=[1, None] * 100)
    save(frame.drop(columns="y"), "unlabelled.csv")
    with pytest.raises(ValueError, match=cause):
        load_dataset(save(frame), "y", **options)
