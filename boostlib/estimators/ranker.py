"""The estimator that learns to rank."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from boostlib.arrays import Array, Floats, Matrix
from boostlib.binning.schema import as_table, labels_of
from boostlib.estimators.booster import Resources
from boostlib.estimators.evaluation import Function
from boostlib.estimators.inputs import Data, check_present, distinct_values, read_rows
from boostlib.estimators.newton_base import NewtonBoost
from boostlib.estimators.parameters import FLAG, one_of, parameter
from boostlib.estimators.rows import Given, held_out_sets
from boostlib.formulas.averages import weighted_mean
from boostlib.formulas.ranking import NdcgLoss, PairwiseLoss
from boostlib.model_selection import RowGroups
from boostlib.objectives import metrics
from boostlib.objectives.base import Objective, unwrapped
from boostlib.objectives.classification import Pairwise
from boostlib.objectives.metrics import Metric

LOSSES = {"rank:pairwise": PairwiseLoss, "rank:ndcg": NdcgLoss}


@dataclass(kw_only=True, eq=False, repr=False)
class NewtonBoostRanker(NewtonBoost):
    """Second-order boosting of a score that orders the rows of each query by their relevance y."""

    objective: Any = parameter("rank:pairwise", one_of(*LOSSES))
    lambdarank_normalization: bool = parameter(True, FLAG)
    lambdarank_score_normalization: bool = parameter(True, FLAG)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        qid: Any = None,
        group: Any = None,
        groups: Any = None,
        base_margin: Any = None,
        eval_set: Any = None,
        eval_qid: Any = None,
        eval_group: Any = None,
        verbose: bool | int | None = False,
        xgb_model: Any = None,
        sample_weight_eval_set: Any = None,
        base_margin_eval_set: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Train. `qid` names each row's query, in any order, and `eval_qid` does so for each pair of `eval_set`.

        Where the rows of each query stand together, `group` and `eval_group` may give the queries' sizes instead.
        Without either, a frame's column "qid" names the queries, and is no feature.
        Weights belong to queries: give one for each query in sorted order, or the same one for all its rows.
        Early stopping holds out whole queries, or whole `groups` of them, such as a user's. The other arguments are
        those of `NewtonBoostRegressor.fit`.
        """
        held_out = held_out_sets(
            eval_set,
            X_val,
            y_val,
            sample_weight_eval_set=sample_weight_eval_set,
            base_margin_eval_set=base_margin_eval_set,
            eval_qid=eval_qid,
            eval_group=eval_group,
        )
        training = _by_row(Given(X, y, sample_weight, base_margin, qid, group, groups))
        return self._fit_given(training, [_by_row(given) for given in held_out], xgb_model, verbose)

    def score(
        self,
        X: Any,
        y: Any,
        qid: Any = None,
        sample_weight: Any = None,
        *,
        group: Any = None,
        base_margin: Any = None,
    ) -> float:
        """The mean NDCG of the queries, over the top 32 rows of each. The arguments are those of `fit`."""
        given = _by_row(Given(X, y, sample_weight, qid=qid, group=group))
        F = self._predicted_for_score(given.X, base_margin)
        data = read_rows(F[:, None], y, given.sample_weight, given.qid)
        return float(self._metrics(data._replace(y=self._targets(data)))["ndcg@32"](unwrapped(data.X)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _features(self, X: Any) -> Matrix:
        check_is_fitted(self)
        return super()._features(X if "qid" in (self.columns_.labels or []) else _without_qid(X))

    def _targets(self, data: Data) -> Array:
        y = super()._targets(data)
        if not 0 <= y.min() <= y.max() <= 1000:
            raise ValueError(
                f"Relevance y must lie from 0 to 1000, as NDCG takes 2ʸ, not {y.min():g} to {y.max():g}."
            )
        if not _constant_in_queries(data.w, data):
            raise ValueError("sample_weight differs within a query. A weight belongs to a whole query.")
        return y

    def _objective(self, data: Data, resources: Resources) -> Objective:
        if _constant_in_queries(data.y, data):
            raise ValueError(
                "No query (qid) has two rows of different relevance y, so there is no pair to learn."
            )
        loss = LOSSES[self.objective](
            data.query, self.lambdarank_score_normalization, self.lambdarank_normalization
        )
        return Pairwise(loss, data.y, resources.threads)

    def _weighted(self, data: Data) -> Data:
        return data._replace(w=data.w / _by_query(data.w, data).mean())  # as XGBoost does

    def _prediction(self, F: Floats) -> Floats:
        return F[:, 0]

    def _units(self, data: Data) -> RowGroups:
        if data.groups is None:
            return RowGroups(data.query.astype(np.uint64), np.ones(len(data.y), np.int64))
        if not _constant_in_queries(data.groups, data):
            raise ValueError("groups differs within a query, but a query is held out whole.")
        return super()._units(data)

    def _strata(self, data: Data) -> Array:
        """The queries with a pair to learn are one, so that training keeps some."""
        differs = data.y != _by_query(data.y, data)[data.query]
        return (np.bincount(data.query, differs) > 0)[data.query]

    def _own_metric(self, function: Function, data: Data) -> Metric:
        """The mean over the queries. As in XGBoost, a query of one row counts as 1."""
        queries = np.split(np.argsort(data.query, kind="stable"), np.bincount(data.query).cumsum()[:-1])
        w = _by_query(data.w, data)

        def mean(F: Floats) -> float:
            values = [function(data.y[rows], F[rows]) if len(rows) > 1 else 1.0 for rows in queries]
            return weighted_mean(np.array(values), w)

        return mean

    def _metrics(self, data: Data) -> dict[str, Metric]:
        return metrics.for_rankings(data, self._metric_names())


def _by_query(values: Array, data: Data) -> Array:
    """The value in each query's first row."""
    return values[np.unique(data.query, return_index=True)[1]]


def _constant_in_queries(values: Array, data: Data) -> bool:
    return np.array_equal(values, _by_query(values, data)[data.query])


def _queries_of_sizes(group: Any, y: Any) -> Array:
    """Each row's query, where the first `group[0]` rows form one, the next `group[1]` another, and so on."""
    sizes = np.asarray(group)
    if sizes.ndim != 1 or sizes.dtype.kind not in "iuf" or not ((sizes > 0) & (sizes == sizes.round())).all():
        raise ValueError("group and each eval_group must list the number of rows in each query, from 1.")
    if np.ndim(y) and sizes.sum() != len(y):
        raise ValueError(
            f"The sizes in group or eval_group add up to {sizes.sum():.0f}, but y has {len(y)} rows. "
            "To name each row's query, pass qid."
        )
    return np.repeat(np.arange(len(sizes)), sizes.astype(np.intp))


def _has_qid(X: Any) -> bool:
    return "qid" in (labels_of(X) or [])


def _without_qid(X: Any) -> Any:
    return as_table(X).drop(columns="qid") if _has_qid(X) else X


def _by_row(given: Given) -> Given:
    """The rows with their queries, and with weights that were given by query spread over each query's rows."""
    X, y, w, _, qid, group, *_ = given
    if qid is None and group is None and _has_qid(X):
        X, qid = _without_qid(X), X["qid"]
    if (qid is None) == (group is None):
        raise ValueError(
            "A ranker needs each row's query: pass qid or group, and eval_qid or eval_group with an eval_set, "
            "but not both. A frame may have a column 'qid' instead."
        )
    if qid is None:
        qid = _queries_of_sizes(group, y)
    if np.ndim(w) == np.ndim(qid) == 1 and len(w) != len(qid):
        queries, position = distinct_values(check_present(np.asarray(qid), "qid"), "qid")
        if len(w) != len(queries):
            raise ValueError(
                f"sample_weight has {len(w)} entries, for {len(queries)} queries and {len(qid)} rows."
            )
        w = np.asarray(w)[position]
    return given._replace(X=X, sample_weight=w, qid=qid)
