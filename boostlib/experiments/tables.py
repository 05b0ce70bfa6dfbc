"""Tables made from records."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.stats import binomtest

from boostlib.experiments.models import TITLES
from boostlib.experiments.records import Record, labels_and_predictions
from boostlib.help import documented
from boostlib.io.delimited import guarded


def title(record: Record) -> str:
    parameters = record["parameters"]
    is_mh = parameters.get("settings", {}).get("algorithm") == "MH"
    return TITLES[parameters["model"]] + (".MH" if is_mh else "")


def describe(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


@documented()
def summary(records: Sequence[Record]) -> pd.DataFrame:
    """Tabulate each model's test scores, size and times.

    Parameters:
        records (sequence of dict): Records whose test rows were scored, as from `read_records` or
            `published_records`.

    Returns:
        pandas.DataFrame: A row of text for each record. An error comes with its 95% interval.
    """
    rows = []
    for record in records:
        metrics, cost = record["metrics"], record["cost"]
        if record["data"]["task"] == "classification":
            low, high = error_interval(record)
            scores = {
                "test error": f"{metrics['test_error']:.2%}",
                "95% interval": f"{low:.2%} to {high:.2%}",
                "log loss": f"{metrics['test_log_loss']:.3f}",
            }
        else:
            scores = {"test RMSE": f"{metrics['test_rmse']:.4g}", "test MAE": f"{metrics['test_mae']:.4g}"}
        sizes = {"trees": f"{cost['trees']:,}", "leaves": f"{cost['leaves']:,}"}
        times = {"fit (s)": f"{cost['fit_seconds']:.1f}", "predict (s)": f"{cost['predict_seconds']:.2f}"}
        rows.append(scores | sizes | times)
    return pd.DataFrame(rows, index=[title(record) for record in records])


def error_interval(record: Record) -> tuple[float, float]:
    """Wilson's 95% interval for the test error. It covers the draw of the test rows, not of the training."""
    y, predicted = labels_and_predictions(record)
    return tuple(binomtest(int((y != predicted).sum()), len(y)).proportion_ci(method="wilson"))


@documented()
def paired_tests(records: Sequence[Record]) -> pd.DataFrame:
    """Test whether either of each pair of classifiers makes more of the mistakes that they do not share.

    Parameters:
        records (sequence of dict): Records of classifiers that were scored on the same test rows.

    Returns:
        pandas.DataFrame: For each pair, the numbers of rows that only one and that both get wrong, and the p-value of
            McNemar's exact test.
    """
    if len({record["data"]["checksum"] for record in records}) > 1:
        raise ValueError("A paired test needs records of the same data.")
    wrong = [(title(record), np.not_equal(*labels_and_predictions(record))) for record in records]
    rows = []
    for (name_a, a), (name_b, b) in itertools.combinations(wrong, 2):
        only_a, only_b = int((a & ~b).sum()), int((b & ~a).sum())
        p = binomtest(only_a, only_a + only_b).pvalue if only_a + only_b else 1.0
        rows.append((name_a, name_b, only_a, only_b, int((a & b).sum()), p))
    columns = ["A", "B", "only A wrong", "only B wrong", "both wrong", "p-value"]
    return pd.DataFrame(rows, columns=columns).set_index(["A", "B"])


def error_by_time(records: Sequence[Record], seconds: Sequence[float]) -> pd.DataFrame:
    """The test error at the last recorded round within each time, or NaN if the first had not ended."""
    errors = {
        title(record): pd.Series(record["curves"]["test_error"], record["curves"]["seconds"]).asof(seconds)
        for record in records
    }
    return pd.DataFrame(errors).T.rename(columns="after {:g} s".format)


def candidates(records: Sequence[Record]) -> pd.DataFrame:
    """One row of text for each classifier: its settings, validation error and size."""
    rows = [
        {
            "settings": describe(record["parameters"]["settings"]),
            "validation error": f"{record['metrics']['validation_error']:.2%}",
            "leaves": f"{record['cost']['leaves']:,}",
        }
        for record in records
    ]
    return pd.DataFrame(rows, index=[title(record) for record in records])


def class_report(record: Record, part: str = "test") -> pd.DataFrame:
    """Precision, recall and F1 of each class, and their plain and weighted means. 0/0 counts as 0."""
    confusion = np.array(record["confusion"][part])
    right, support, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    table = pd.DataFrame(
        {
            "precision": right / predicted.clip(min=1),
            "recall": right / support.clip(min=1),
            "F1": 2 * right / (support + predicted).clip(min=1),
        },
        index=record["data"]["classes"],
    )[support + predicted > 0]
    rows = support[support + predicted > 0]
    means = pd.DataFrame([table.mean(), rows @ table / rows.sum()], index=["macro mean", "weighted mean"])
    return pd.concat([table.assign(rows=rows), means.assign(rows=rows.sum())])


def class_reports(records: Sequence[Record]) -> pd.DataFrame:
    """The models' per-class reports side by side."""
    reports = {title(record): class_report(record) for record in records}
    table = pd.concat({name: report.drop(columns="rows") for name, report in reports.items()}, axis=1)
    return table.map("{:.3f}".format, na_action="ignore").fillna("")


def provenance(records: Sequence[Record]) -> str:
    """Say which data, software and threads made the records."""
    lines = (
        line
        for record in records
        for line in (
            f"Data: {record['data']['name']}, checksum {record['data']['checksum'][:16]}",
            f"Rows: {describe(record['data']['rows'])}",
            f"Software: {describe(record['software'])}",
            f"Platform: {record['platform']}, threads={record['parameters']['n_jobs']}",
        )
    )
    return "\n".join(dict.fromkeys(lines))


def as_csv(table: pd.DataFrame) -> str:
    """CSV in which no text can be taken for a formula by a spreadsheet."""

    def guard(cell: Any) -> Any:
        return guarded(pa.array([cell]))[0].as_py() if isinstance(cell, str) else cell

    return table.map(guard).rename(index=guard, columns=guard).to_csv(lineterminator="\n")
