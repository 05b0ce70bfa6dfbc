"""A sweep's answer, its LaTeX and PDF, and the tables and figures of records with folds and several data sets."""

import itertools
import re
import shutil
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from boostlib.cli import main
from boostlib.datasets import load_dataset
from boostlib.experiments import figures, tables
from boostlib.experiments.experiment import Experiment
from boostlib.experiments.records import as_frame, labels_and_predictions
from boostlib.experiments.sweeps import answers, ranking
from boostlib.experiments.sweeps import figures as sweep_figures
from boostlib.experiments.training import train

AWKWARD = r"[a_b] & 5% #1 {x} ~^ \input <b>|$ --"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with plt.rc_context({"figure.figsize": (figures.COLUMN, 2.6), "figure.constrained_layout.use": True}):
        yield
    plt.close("all")


def made_up(scores, data="a", metric="rmse", **settings):
    """One setting's records, with a score for each of three folds. None is a fold that failed."""
    return [
        {
            "parameters": Experiment(settings=settings, folds=3, fold=fold).parameters,
            "data": {"name": data, "task": "regression", "checksum": data},
            "metrics": {f"validation_{metric}": score},
            "cost": {"fit_seconds": 1 + fold, "trees": 1, "leaves": 1},
            "software": {"code": ""},
        }
        for fold, score in enumerate(scores)
        if score is not None
    ]


def result(*settings, metric="rmse"):
    records = [own for k, scores in enumerate(settings) for own in made_up(scores, metric=metric, k=k)]
    return ranking.DataResults("a", records, metric)


def overall(losses):
    """From each entrant's (down) loss on each data set (across). NaN is a failure on one fold."""
    records = [
        record
        for (k, j), loss in np.ndenumerate(losses)
        for record in made_up([0.0, None] if np.isnan(loss) else [loss] * 2, f"d{j}", k=k)
    ]
    return ranking.Overall(ranking.by_data(records, {"regression": "rmse"}))


@pytest.mark.parametrize(
    ("others", "ending"),
    [
        ([[3, 4.1, 4.9]], "2.000 ahead of the next, and it can be told from the other (p < 0.05)."),
        (
            [[3, 4.1, 4.9], [0, 4, 3.5]],
            "0.500 ahead of the next, but it cannot be told from 1 of the 2 others",
        ),
        ([[3, 2, 1]], "level with the next, but it cannot be told from the other (p ≥ 0.05)."),
        ([[8, 9, None]], "It is the only setting with a score on these splits, so nothing was tested."),
        ([[0, 4, 3.5], [8, 9, None]], "the other that was tested (p ≥ 0.05). 1 more could not be tested"),
    ],
)
def test_the_answer_names_the_winner_its_lead_and_what_the_tests_found(others, ending):
    text = answers.verdict(result([1, 2, 3], *others))
    assert re.match(r"On a, “newton, k=0” .* a validation RMSE of 2\.000 \(the mean of 3 splits\)", text)
    assert ending in text


def test_a_score_that_should_be_high_is_ranked_and_marked_so():
    own = result([0.1, 0.2, 0.3], [0.5, 0.7, 0.9], [-0.1, 0.0, None], metric="r2")
    assert "k=1” wins with a validation R2 of 0.7000 (the mean of 3 splits), 0.5000 ahead" in answers.verdict(
        own
    )
    p = 2 * stats.t.sf(0.5 / np.sqrt(0.01 * (1 / 3 + 1 / 2)), 2)
    assert answers.ranking_latex([own]).splitlines()[6:9] == [
        r"\textbf{1} & \textbf{newton, k=1} & \textbf{0.7000 $\pm$ 0.2000} & best \\",
        rf"2 & newton, k=0 & 0.2000 $\pm$ 0.1000 & {p:.3f} \\",
        r"3 & newton, k=2 (only 2 of 3 splits) & $-$0.0500 $\pm$ 0.0707 & untested \\",
    ]


def test_an_equal_lead_on_a_few_folds_is_no_certainty():
    table = result([0.1, 0.2, 0.3], [0.2, 0.3, 0.4]).table
    assert table.p[2] == pytest.approx(stats.binomtest(3, 3).pvalue)


def test_a_long_name_breaks_between_its_parts():
    assert (
        figures.wrapped("a, objective=my.losses:Focal, g=0.25", 17)
        == "a, objective=my.\nlosses:Focal,\ng=0.25"
    )


def test_settings_that_failed_on_different_folds_are_not_compared():
    assert list(result([1, 1, None], [9, None, 9]).table.like_best) == ["best", "untested"]


def test_failures_across_data_sets_are_no_evidence():
    found = overall([[1.0] * 10, [np.nan] * 8 + [2.0] * 2, [np.nan] * 10])
    assert list(found.table.like_best) == ["best", "yes", "untested"]
    assert found.labels[1] == "newton, k=1 (only 2 of 10 data sets)"
    assert found.alike(3) == [[0, 1, 2]]
    assert np.isnan(found.friedman())


@pytest.mark.parametrize(("entrants", "needed"), [(2, 6), (5, 8), (10, 9)])
def test_the_answer_says_how_many_data_sets_the_test_needs(entrants, needed):
    few, enough = (overall(1 + np.outer(range(entrants), range(1, n + 1))) for n in (needed - 1, needed))
    assert f"at least {needed} data sets" in answers.overall_verdict(few)[1]
    assert "cannot be told" in answers.overall_verdict(few)[0]
    assert "it can be told" in answers.overall_verdict(enough)[0]


def holm_rejects(p):
    order = sorted(p, key=p.get)
    return set(itertools.takewhile(lambda pair: p[pair] * (len(p) - order.index(pair)) < 0.05, order))


@pytest.mark.parametrize("seed", range(4))
def test_the_diagrams_bars_join_exactly_the_pairs_that_scipy_cannot_tell_apart(seed):
    random = np.random.default_rng(seed)
    losses = 10 + 0.5 * np.arange(6)[:, None] + random.uniform(0.1, 1, (6, 1)) * random.normal(size=(6, 14))
    found, ranks = overall(losses), stats.rankdata(losses, axis=0).mean(axis=1)
    assert found.friedman() == pytest.approx(stats.friedmanchisquare(*losses).pvalue)
    order = found.table.k.to_numpy(int)
    assert list(found.table.mean_rank) == pytest.approx(ranks[order]) == sorted(ranks)
    losses, pairs = losses[order], list(itertools.combinations(range(6), 2))
    p = {(a, b): stats.wilcoxon((losses[a] - losses[b]) / (losses[a] + losses[b])).pvalue for a, b in pairs}
    apart = holm_rejects({pair: p[pair] for pair in pairs[:5]}) | holm_rejects({k: p[k] for k in pairs[5:]})
    assert 0 < len(apart) < len(pairs)
    groups = found.alike(6)
    assert {pair for group in groups for pair in itertools.combinations(group, 2)} == set(pairs) - apart
    assert list(found.table.like_best[1:] == "no") == [pair in apart for pair in pairs[:5]]
    sweep_figures.critical_difference(found)
    bars = [list(line.get_xdata()) for line in plt.gca().lines if line.get_gid() == "alike"]
    stems = np.array([line.get_xdata()[-1] for line in plt.gca().lines[:6]])
    assert bars == [list(stems[group]) for group in groups]
    assert np.diff(stems).min() > 0.19  # so that a dot cannot be taken for a neighbour's
    assert stems == pytest.approx(ranks[order], abs=0.2)


def test_the_cost_plot_shows_the_rankings_means_and_no_setting_that_lacks_a_fold():
    sweep_figures.score_against_cost(result([1, 2, 6], [4, 5, 6], [0, 0, None]))
    (points,) = plt.gcf().axes[0].lines
    assert points.get_xydata().tolist() == [[2, 3], [2, 5]]
    assert "mean of 3 splits" in plt.gcf().legends[0].get_title().get_text()


def test_latex_prints_a_users_text_as_it_is():
    table = pd.DataFrame({"a_b": [0.123456, np.nan], "x": [AWKWARD, "two\n\nlines"]}, index=["*", "[1]"])
    assert tables.as_latex(table, bold=[1]).splitlines()[2:6] == [
        r" & a\_b & x \\",
        r"\midrule",
        r"{*} & 0.1235 & {[}a\_b{]} \& 5\% \#1 \{x\} \textasciitilde{}\textasciicircum{} \textbackslash{}input"
        r" \textless{}b\textgreater{}\textbar{}\$ -{}- \\",
        r"\textbf{{[}1{]}} &  & \textbf{two lines} \\",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX with booktabs")
def test_latex_compiles_with_long_and_awkward_names():
    records = [own for data in (AWKWARD, "b") for k in "12" for own in made_up([1, 2], data, k=AWKWARD + k)]
    results = ranking.by_data(records, {"regression": "rmse"})
    body = answers.ranking_latex(results) + "\n" + answers.mean_ranks_latex(ranking.Overall(results))
    body += "\n" + tables.as_latex(pd.DataFrame({"last": [2 * AWKWARD] * 2}))
    Path("p.tex").write_text(
        f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}\n{body}\\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "p.tex"], capture_output=True, input=b"", check=False
    )
    assert done.returncode == 0, done.stdout


def test_a_parameter_with_one_value_gets_no_figure():
    records = made_up([1, 2, 3], max_depth=1) + made_up([2, 3, 4], max_depth=2, subsample=0.8)
    assert sweep_figures.parameters(ranking.DataResults("a", records, "rmse")) == ["max_depth"]


def test_data_sets_get_file_names_that_are_safe_and_distinct():
    names = [
        sweep_figures.pdf_name("cost", data) for data in ("adult", "Adult", "../x", "..x", "数", "据", "")
    ]
    assert (names[0], names[-1]) == ("figures/cost-adult.pdf", "figures/cost.pdf")
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"figures/[a-z0-9_-]+\.pdf", name) for name in names)


def test_a_sweep_writes_its_tables_and_figures_and_opens_with_its_answer(table, trained):
    shutil.copy(table, "t.csv")
    Path("g.toml").write_text(
        'folds = 2\ndatasets = { kinds = { target = "kind" }, prices = { target = "price" } }\n'
        'fixed = { data = "t.csv", n_estimators = 3 }\ngrid = { max_depth = [1, 3] }'
    )
    assert main(["sweep", "g.toml"]) == 0
    folder, kinds = Path("results/sweeps/g"), ("influence", "parameter-max_depth", "cost", "curves")
    names = {f"{kind}-{data}" for kind in kinds for data in ("kinds", "prices")} | {"critical-difference"}
    assert {path.stem for path in folder.glob("figures/*.pdf")} == names
    for path in folder.glob("figures/*.pdf"):
        assert b"/FontFile2" in path.read_bytes()
        assert b"/Type3" not in path.read_bytes()
    assert (folder / "ranking.tex").read_text().count(r"\toprule") == 2
    assert r"\textbf{newton, max\_depth=" in (folder / "mean_ranks.tex").read_text()
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert page.index("Across 2 data sets, “newton, max_depth=") < page.index("<h2")
    assert "second-order" not in page
    assert 'base64":' not in (folder / "report.ipynb").read_text(encoding="utf-8")


def test_saving_a_figure_loses_no_earlier_file():
    with pytest.raises(ValueError, match="No figure"):
        figures.save("a.pdf")
    Path("a.pdf").write_text("mine")
    plt.plot([1, 2])
    figures.save("a.pdf")
    figures.save("a.pdf")
    assert [path.read_text() for path in Path("superseded").rglob("*.pdf")] == ["mine"]
    with pytest.raises(ValueError, match=r"ends in \.pdf"):
        figures.save("a.png")


@pytest.fixture(scope="module")
def scored(table):
    """Two depths on three folds of two data sets. The folds stop at different rounds."""
    records = []
    for target, depth, fold in itertools.product(("kind", "price"), (1, 3), range(3)):
        settings = {"max_depth": depth, "n_estimators": 30, "early_stopping_rounds": 2}
        experiment = Experiment(settings=settings, folds=3, fold=fold, score_test=True)
        records.append(train(experiment, load_dataset(table, target)))
        records[-1]["data"]["name"] = target
    return records


@pytest.fixture
def folded(scored):
    """The same, as a sweep leaves them by default: without the test rows."""
    return [
        {name: own for name, own in record.items() if name not in ("test", "importances")}
        | {"metrics": {name: own for name, own in record["metrics"].items() if "test" not in name}}
        for record in scored
    ]


def test_the_summary_has_a_row_for_each_data_set_and_setting(folded):
    table, scores = tables.summary(folded), as_frame(folded).groupby(["data", "max_depth"])
    error, rmse = (
        scores.get_group(("kind", 3)).validation_error,
        scores.get_group(("price", 1)).validation_rmse,
    )
    assert len(table) == len(tables.candidates(folded)) == len(tables.error_by_time(folded, [9])) == 4
    row = table.loc["kind", "second-order, max_depth=3"]
    assert (row["validation error"], row["validation RMSE"]) == (
        f"{error.mean():.2%} ± {error.std():.2%}",
        "",
    )
    assert table["validation RMSE"].iloc[2] == f"{rmse.mean():.4g} ± {rmse.std():.4g}"
    assert tables.error_by_time(folded, [99]).iloc[2, 0] == pytest.approx(rmse.mean(), rel=1e-3)
    right = sum(np.array(record["confusion"]["validation"]) for record in folded[:3])
    assert tables.class_reports(folded).iloc[0, 1] == f"{right[0, 0] / right[0].sum():.3f}"


def test_paired_tests_over_folds_are_t_tests_with_a_widened_variance(folded):
    table, frame = tables.paired_tests(folded[::-1]), as_frame(folded)
    for data, metric in (("kind", "validation_error"), ("price", "validation_rmse")):
        a, b = (frame[(frame.data == data) & (frame.max_depth == depth)][metric] for depth in (1, 3))
        t = stats.ttest_rel(a, b).statistic / np.sqrt(1 + 3 / 2)
        expected = [a.mean() - b.mean(), 2 * stats.t.sf(abs(t), 2)]
        assert list(table.loc[data].iloc[0][["A − B", "p-value"]]) == pytest.approx(expected)
    assert tables.paired_tests(folded[1:]).loc["kind"]["p-value"].isna().all()


def test_paired_tests_of_test_rows_take_regression_and_several_splits(scored):
    a, b = (np.subtract(*labels_and_predictions(scored[k])) ** 2 for k in (6, 9))
    assert tables.paired_tests(scored[6::3])["p-value"].item() == pytest.approx(stats.ttest_rel(a, b).pvalue)
    errors = as_frame(scored[:6]).groupby("max_depth").test_error.mean()
    assert tables.paired_tests(scored)["A − B"].iloc[0] == pytest.approx(errors[1] - errors[3])


def test_a_mean_curve_ends_at_the_mean_score_though_the_folds_stop_apart(folded):
    assert len({record["cost"]["rounds"] for record in folded[:3]}) > 1
    means = as_frame(folded[:6]).groupby("max_depth").validation_error.mean()
    figures.learning_curves(folded, "validation_error")
    assert len(plt.get_fignums()) == 1
    assert [line.get_ydata()[-1] for line in plt.gca().lines] == pytest.approx(100 * means, rel=1e-3)
    assert len(plt.gcf().legends[0].get_texts()) == 2
    sweep_figures.best_curves(ranking.DataResults("kind", folded[:6], "error"))
    assert [line.get_ydata()[-1] for line in plt.gca().lines] == pytest.approx(sorted(means), rel=1e-3)


@pytest.mark.parametrize(
    ("name", "titles", "panels"),
    [
        ("errors", ["kind", "price"], 1),
        ("race", ["kind"], 1),
        ("confusion_matrices", ["kind"], 2),
        ("predictions", ["price"], 2),
        ("importances", ["kind", "price"], 2),
    ],
)
def test_each_data_set_gets_a_figure_and_each_setting_a_panel(scored, name, titles, panels):
    getattr(figures, name)(scored)
    drawn = list(map(plt.figure, plt.get_fignums()))
    assert [(figure.get_suptitle(), len(figure.axes)) for figure in drawn] == [
        (own, panels) for own in titles
    ]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (figures.importances, "score_test"),
        (figures.predictions, "score_test"),
        (lambda records: tables.summary(records, "test"), "score_test"),
        (lambda records: figures.learning_curves(records, "error"), "They have: .*validation_error"),
        (lambda records: tables.paired_tests(records[::3]), "folds = 5"),
        (lambda records: tables.paired_tests(records[:3]), "two settings"),
        (lambda records: tables.paired_tests(records, metric="auc"), "price have no validation_auc"),
        (lambda records: tables.class_reports(records[6:]), "classifiers"),
        (lambda records: tables.summary([]), "no records"),
    ],
)
def test_what_the_records_cannot_show_is_refused_with_its_cause(folded, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(folded)
