"""What is timed: each workload's data, and matched settings for every library."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from benchmarks import catalogue
from benchmarks.job import THREADS, Run
from boostlib.experiments.adapters import CatBoost, LightGBM, XGBoost


class Workload(NamedTuple):
    title: str
    repeats: int
    runs: dict[str, Run]
    one_process: bool = False  # for short runs, whose memory is not measured


def second_order(
    data: str, *peers: str, rounds: int, depth: int = 8, rate: float = 0.3, classes: int = 2, **more: Any
) -> dict[str, Run]:
    """boostlib and the named peers, set to grow trees by the same rules. No classes means regression."""
    kind = "Classifier" if classes else "Regressor"
    shared = {"n_estimators": rounds, "max_depth": depth, "n_jobs": THREADS, "random_state": 0}
    ours = shared | {"learning_rate": rate, "min_child_weight": 1, "reg_lambda": 1} | more
    runs = {
        "boostlib": Run("fit", data, f"boostlib.NewtonBoost{kind}", ours),
        "XGBoost": Run("fit", data, f"xgboost.XGB{kind}", XGBoost().matched_settings(ours)),
        "LightGBM": Run("fit", data, f"lightgbm.LGBM{kind}", LightGBM().matched_settings(ours, classes)),
    }
    return {name: runs[name] for name in ("boostlib", *peers)}


def with_task(task: str, runs: dict[str, Run]) -> dict[str, Run]:
    return {name: run._replace(task=task) for name, run in runs.items()}


def in_cases(cases: dict[str, dict[str, Run]]) -> dict[str, Run]:
    """The runs of several comparisons, each named by its case and its library."""
    return {f"{case}: {name}": run for case, runs in cases.items() for name, run in runs.items()}


def by_case(runs: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The reverse of `in_cases`."""
    cases: dict[str, dict[str, Any]] = {}
    for label, run in runs.items():
        case, _, name = label.rpartition(": ")
        cases.setdefault(case, {})[name] = run
    return cases


def on_table(table: str, **changes: Any) -> dict[str, Run]:
    settings = {"rounds": 300, "depth": 6, "rate": 0.1, "classes": 0} | changes
    return with_task("short_fit", second_order(f"table {table}", "XGBoost", "LightGBM", **settings))


def three_tables(title: str, variant: str = "plain", **changes: Any) -> Workload:
    cases = {table: on_table(f"{table} {variant}", **changes) for table in TABLES}
    return Workload(title, 3, in_cases(cases), one_process=True)


def on_frame(table: str, classes: int) -> dict[str, Run]:
    """Both libraries on a frame's categories, and boostlib on a 0/1 column for each."""
    runs = second_order(f"frame {table}", "LightGBM", rounds=100, depth=6, rate=0.1, classes=classes)
    runs[INDICATORS] = runs["boostlib"]._replace(data=f"frame {table} indicators")
    return with_task("short_fit", runs)


def untuned(data: str, is_classes: bool) -> dict[str, Run]:
    """AutoBoost, and the peers' defaults."""
    kind, shared = "Classifier" if is_classes else "Regressor", {"n_jobs": THREADS}
    quiet = {CatBoost.threads: THREADS} | CatBoost.quiet
    codes = f"{data} codes" if data.startswith("frame") else data
    return {
        "boostlib": Run("whole_fit", data, f"boostlib.AutoBoost{kind}", shared),
        "CatBoost": Run("whole_fit", codes, f"catboost.CatBoost{kind}", quiet),
        "LightGBM": Run("whole_fit", data, f"lightgbm.LGBM{kind}", shared | LightGBM.quiet),
        "XGBoost": Run("whole_fit", codes, f"xgboost.XGB{kind}", shared | XGBoost().category_settings([])),
    }


def untuned_on(tables: Iterable[str]) -> dict[str, Run]:
    kinds = {table: catalogue.SOURCES[table].kind for table in tables}
    return in_cases({table: untuned(f"frame {table}", kind == "class") for table, kind in kinds.items()})


def best_first(table: str) -> dict[str, Run]:
    """LightGBM's defaults, and the GBDT that grows such trees."""
    shared = {"n_estimators": 100, "n_jobs": THREADS, "random_state": 0}
    ours = shared | {"max_depth": None, "max_leaf_nodes": 31, "min_samples_leaf": 20}
    return {
        "boostlib": Run("short_fit", f"table {table} plain", "boostlib.GBDTRegressor", ours),
        "LightGBM": Run(
            "short_fit", f"table {table} plain", "lightgbm.LGBMRegressor", shared | LightGBM.quiet
        ),
    }


def first_order(table: str, rounds: int, depth: int) -> dict[str, Run]:
    """GBDT for two classes. With λ = 0 the peers take the same step in a leaf, but weigh splits by the Hessian."""
    runs = on_table(table, rounds=rounds, depth=depth, classes=2, reg_lambda=0, min_child_weight=0.001)
    ours = {"n_estimators": rounds, "max_depth": depth, "n_jobs": THREADS, "random_state": 0}
    return runs | {"boostlib": runs["boostlib"]._replace(model="boostlib.GBDTClassifier", settings=ours)}


def threaded(task: str, table: str, rounds: int, n_jobs: int = THREADS) -> dict[str, Run]:
    """boostlib and XGBoost with `n_jobs` threads, and boostlib with one."""
    many = on_table(table, rounds=rounds, n_jobs=n_jobs)
    one = on_table(table, rounds=rounds, n_jobs=1)
    return with_task(task, {ALONE: one["boostlib"], "boostlib": many["boostlib"], "XGBoost": many["XGBoost"]})


def hashed(words: str) -> dict[str, Run]:
    return second_order(f"hashed {words}", "XGBoost", rounds=10, depth=6)


def recipe(*peers: str, rounds: int = 100, data: str = "mnist") -> dict[str, Run]:
    return second_order(data, *peers, rounds=rounds, depth=9, classes=10)


def classic(ours: str, theirs: str, rounds: int, depth: int) -> dict[str, Run]:
    """boostlib and scikit-learn on the same first rounds, and a longer fit, over which binning is spread."""
    settings = {"n_estimators": rounds, "max_depth": depth, "random_state": 0}
    threaded = settings | {"n_jobs": THREADS}
    return {
        "boostlib": Run("fit", "mnist", ours, threaded),
        "scikit-learn": Run("fit", "mnist", theirs, settings),
        LONGER: Run("fit", "mnist", ours, threaded | {"n_estimators": 20}),
    }


LONGER, SMALLER = "boostlib, 20 rounds", "boostlib, a tenth of the rows"
COLD, WARM = "after installing", "in a later process"
ALONE = "boostlib, one thread"
INDICATORS = "boostlib, 0/1 columns"
FRAMES = {"wa_churn": 2, "credit_data": 2, "hpc_data": 4, "HI": 2}  # with their numbers of classes
FRAMES |= {"ames": 0, "diamonds": 0, "hotel_rates": 0, "InstEval": 0}
TABLES = ("ames", "diamonds", "flights")

_DENSE = second_order("dense", "LightGBM", "XGBoost", rounds=100, rate=0.1)
_FIRST = second_order("small_dense", rounds=2)["boostlib"]._replace(task="first_fit")
_DIAMONDS = second_order("table diamonds plain", "XGBoost", rounds=300, depth=6, rate=0.1, classes=0)

# Keep these out of any tuning: they tell whether a gain on the three tables holds elsewhere.
_UNSEEN = {
    "pbc": on_table("pbc", rounds=200, depth=3, classes=3),
    "pd_speech": on_table("pd_speech", rounds=100, depth=4, classes=2, colsample_bynode=0.3),
    "loans": on_table("loans_full_schema", rounds=50, depth=10),
    "gss_wages": on_table("gss_wages", rounds=200, depth=8, max_bin=32),
    "Fertility": first_order("Fertility", rounds=100, depth=4),
}
_SMALL = {
    "320 rows of ames": threaded("short_fit", "ames few", 300),
    "ames": threaded("short_fit", "ames plain", 300),
}
_CROWDED = {
    "Eight threads asked for": threaded("short_fit", "diamonds plain", 100, n_jobs=8),
    "Beside four busy processes": threaded("busy_fit", "diamonds plain", 100),
    "In `GridSearchCV(n_jobs=-1)`": threaded("grid_search", "diamonds plain", 50),
}

WORKLOADS = {
    "regression": three_tables("Regression"),
    "binary": three_tables("Two classes", "binary", classes=2),
    "multiclass": three_tables("Four classes", "multiclass", classes=4, rounds=75),
    "missing": three_tables("Missing values", "missing"),
    "sampled": three_tables("Sampled", subsample=0.8, colsample_bytree=0.8, min_samples_leaf=20),
    "leaves": Workload(
        "31 leaves", 3, in_cases({table: best_first(table) for table in TABLES}), one_process=True
    ),
    "unseen": Workload("Other tables", 3, in_cases(_UNSEEN), one_process=True),
    "categories": Workload(
        "Categories",
        5,
        in_cases({table: on_frame(table, K) for table, K in FRAMES.items()}),
        one_process=True,
    ),
    "auto": Workload("Eight with categories", 2, untuned_on(catalogue.EIGHT), one_process=True),
    "auto-developed": Workload("Used in its design", 1, untuned_on(catalogue.DEVELOPED), one_process=True),
    "auto-unseen": Workload("Not used in its design", 1, untuned_on(catalogue.UNSEEN), one_process=True),
    "auto-large": Workload(
        "Large",
        1,
        untuned_on(catalogue.LARGE) | in_cases({"dense": untuned("dense", True)}),
        one_process=True,
    ),
    "threads": Workload("Small tables", 5, in_cases(_SMALL), one_process=True),
    "crowded": Workload("Crowded cores", 3, in_cases(_CROWDED), one_process=True),
    "predict-table": Workload(
        "Predicting 10,788 diamonds", 5, with_task("predict", _DIAMONDS), one_process=True
    ),
    "predict-row": Workload(
        "Predicting one diamond", 5, with_task("predict_row", _DIAMONDS), one_process=True
    ),
    "explain": Workload(
        "SHAP values of 1,000 diamonds", 3, with_task("explain", _DIAMONDS), one_process=True
    ),
    "recipe": Workload("MNIST recipe, 100 rounds", 2, recipe("LightGBM")),
    "recipe-start": Workload("MNIST recipe, 3 rounds", 1, recipe("XGBoost", rounds=3)),
    "recipe-sparse": Workload(
        "MNIST as a sparse matrix, 10 rounds",
        1,
        recipe("LightGBM", "XGBoost", rounds=10, data="sparse_mnist"),
    ),
    "predict": Workload(
        "Predicting 10,000 images", 3, with_task("predict", recipe("XGBoost")), one_process=True
    ),
    "dense": Workload(
        "Dense, 100 trees", 3, _DENSE | {SMALLER: _DENSE["boostlib"]._replace(data="small_dense")}
    ),
    "sparse": Workload("Sparse, 50 trees", 2, second_order("sparse", "LightGBM", rounds=50)),
    "sparse-start": Workload("Sparse, 5 trees", 1, second_order("sparse", "XGBoost", rounds=5)),
    "counts": Workload(
        "Sparse counts, 50 trees", 2, second_order("counts", "LightGBM", "XGBoost", rounds=50)
    ),
    "hashed": Workload("Hashed Zipf words, 10 trees", 1, hashed("zipf")),
    "hashed-uniform": Workload("Hashed uniform words, 10 trees", 1, hashed("uniform")),
    "exact": Workload(
        "Exact search, 20 trees",
        2,
        second_order("small_dense", "XGBoost", rounds=20, rate=0.1, tree_method="exact"),
    ),
    "gbdt": Workload(
        "GBDT, 1 round",
        1,
        classic("boostlib.GBDTClassifier", "sklearn.ensemble.GradientBoostingClassifier", rounds=1, depth=6),
    ),
    "samme": Workload(
        "SAMME, 2 rounds",
        2,
        classic("boostlib.AdaBoostClassifier", "benchmarks.peers.samme", rounds=2, depth=10),
    ),
    "compile": Workload("First fit", 2, {COLD: _FIRST, WARM: _FIRST}),
    "ladder": Workload("The steps of chapter 12", 3, {"boostlib": Run("ladder", "mnist", "", {})}),
}
