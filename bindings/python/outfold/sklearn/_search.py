"""A stand-in for GridSearchCV."""

import numbers
import time
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn import get_config
from sklearn.base import _fit_context, clone, is_classifier
from sklearn.metrics._scorer import _MultimetricScorer
from sklearn.model_selection import GridSearchCV, GroupKFold, ParameterGrid, check_cv
from sklearn.model_selection._validation import _insert_error_scores, _warn_or_raise_about_fit_failures
from sklearn.utils import column_or_1d, get_tags, indexable
from sklearn.utils.metadata_routing import MethodMapping
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import _check_method_params, _num_samples, check_array, check_consistent_length

from ..errors import ValidationError
from . import _fits
from ._chains import Chains, Params, runs_by_step
from ._groups import Indices, Split, grouped_inside, grouped_splits, has_classes
from ._plan import Fold, Plan, Training, choose, plan

Results = Callable[[list[Fold]], list[_fits.Result]]
"""Gives each candidate's result on each of some folds, candidate by candidate."""


class OutfoldSearchCV(GridSearchCV):  # type: ignore[misc]
    """GridSearchCV with an honest score, which keeps groups whole and fits a Pipeline's common steps once.

    It takes GridSearchCV's arguments and has its attributes, with the same splits and scores.

    Parameters
    ----------
    nested : bool, default=True
        Whether to cross-validate the whole search, choosing included. With 5 folds this takes 3 times the fits.

    Attributes
    ----------
    nested_score_ : float or None
        The score to expect from the search on new data: the mean of `nested_scores_`. `best_score_` is the best of
        many, so it flatters. This is None if `nested` is off or `refit` chooses nothing. With several metrics it is
        that of `refit`, or a dict of all if `refit` is a function.
    nested_scores_ : ndarray or None
        For each outer fold, the score of the candidate that was chosen without that fold.
    """

    _parameter_constraints = {**GridSearchCV._parameter_constraints, "nested": ["boolean"]}

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        nested: bool = True,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.nested = nested

    @_fit_context(prefer_skip_nested_validation=False)  # type: ignore[untyped-decorator]
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Scores every candidate, chooses one and refits it.

        No split parts the rows that share a value of `groups`, whatever `cv` is. Other `params` go to the estimator.
        """
        if getattr(self, "_skl_callbacks", None):
            raise TypeError("OutfoldSearchCV runs no callbacks of its own. Set them on the estimator instead.")
        if y is None and get_tags(self.estimator).target_tags.required:
            raise ValueError(f"{type(self.estimator).__name__} requires y to be passed, but the target y is None.")
        scorer, metric = self._get_scorers()
        X, y = indexable(X, y)
        params = _check_method_params(X, params=params)
        routed = self._get_routed_params_for_fit(params)
        fit_params = dict(routed.estimator.fit)
        groups = _codes(X, params.get("groups"))
        splits = self._splits(X, y, dict(routed.splitter.split), params.get("groups"), groups)
        candidates = list(ParameterGrid(self.param_grid))
        if not candidates or not splits:
            raise ValueError("No fits were performed, because `cv` gives no splits or `param_grid` no candidates.")
        self.n_splits_ = len(splits)

        # With routing, a Pipeline decides by itself which of its steps get what.
        is_routed = get_config()["enable_metadata_routing"] and (fit_params or routed.scorer.score)
        chains = Chains(self.estimator, by_step=not is_routed and runs_by_step(self.estimator, fit_params))
        steps = [chains.of(candidate) for candidate in candidates]
        nested = bool(self.nested) and (bool(self.refit) or not isinstance(scorer, _MultimetricScorer))
        work = self._plan(steps, splits, _num_samples(X), y, groups, nested)

        repeats = groups is not None and groups.max() + 1 < len(groups)
        inner_groups = groups if repeats and "groups" not in fit_params else None
        setup = _fits.Setup(
            x=X,
            y=y,
            groups=inner_groups,
            fit_params=fit_params,
            score_params=dict(routed.scorer.score),
            scorer=scorer,
            error_score=self.error_score,
            train_scores=self.return_train_score,
            verbose=self.verbose,
        )
        labels = (
            ", ".join(f"{k}={v}" for k, v in sorted(own.items())) if self.verbose > 1 else "" for own in candidates
        )
        members = [
            _fits.Candidate(number, path, tuple(chains.steps[step] for step in chain), label)
            for number, (path, chain, label) in enumerate(zip(work.paths, steps, labels, strict=True))
        ]
        results = self._run(setup, work, members)

        outer = results(work.folds)
        _warn_or_raise_about_fit_failures(outer, self.error_score)
        cv_results = self._table(candidates, outer)
        self.multimetric_ = isinstance(outer[0]["test_scores"], dict)
        if callable(self.scoring) and self.multimetric_:
            self._check_refit_for_multimetric(outer[0]["test_scores"])
            metric = self.refit

        self.nested_score_: Any = None
        self.nested_scores_: Any = None
        if self.refit or not self.multimetric_:
            self.best_index_ = self._choose(cv_results, metric) or 0
            if not callable(self.refit):
                self.best_score_ = cv_results[f"mean_test_{metric}"][self.best_index_]
            self.best_params_ = candidates[self.best_index_]
            if nested:
                self._score_the_search(work, candidates, results, metric, has_choice=len(set(steps)) > 1)
        if self.refit:
            self._refit(X, y, fit_params, inner_groups)
        self.scorer_ = scorer._scorers if isinstance(scorer, _MultimetricScorer) else scorer
        self.cv_results_ = cv_results
        return self

    def _splits(self, x: Any, y: Any, params: Params, groups: Any, codes: Indices | None) -> list[Split]:
        """GridSearchCV's splits, unless they would part a group."""
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        if groups is not None and (self.cv is None or isinstance(self.cv, numbers.Integral)):
            return grouped_splits(cv, x, y, groups) or []
        rows = np.arange(_num_samples(x))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            splits = [(rows[train], rows[test]) for train, test in cv.split(x, y, **params)]
        if codes is not None and any(np.isin(codes[test], codes[train]).any() for train, test in splits):
            return grouped_splits(cv, x, y, groups) or splits
        return splits

    def _plan(
        self, steps: list[tuple[int, ...]], splits: list[Split], rows: int, y: Any, groups: Indices | None, nested: bool
    ) -> Plan:
        classes = np.unique(np.ravel(y), return_inverse=True)[1] if nested and has_classes(self.estimator, y) else None
        try:
            return plan(steps, splits, rows, classes, groups, nested)
        except ValidationError as error:
            if not nested:
                raise
            reason = error.message
        # What GridSearchCV can search is searched, even if it is too small to nest.
        flat = plan(steps, splits, rows, None, groups, nested=False)
        warnings.warn(f"nested_score_ is NaN: {reason}. Pass nested=False to do without it.", stacklevel=4)
        return flat

    def _run(self, setup: _fits.Setup, work: Plan, candidates: list[_fits.Candidate]) -> Results:
        if self.verbose > 0:
            count, folds = len(candidates), len(work.folds)
            more = (len(work.trainings) - folds) * count
            nest = f", and {more} more for the nested score" if more else ""
            print(f"Fitting {folds} folds for each of {count} candidates, totalling {folds * count} fits{nest}")
        jobs = list(_fits.jobs(work.trainings, candidates, effective_n_jobs(self.n_jobs)))
        parallel = Parallel(n_jobs=self.n_jobs, pre_dispatch=self.pre_dispatch, batch_size=1)
        done: dict[tuple[Training, int], list[_fits.Result]] = {}
        for job, answer in zip(jobs, parallel(delayed(_fits.run)(setup, job) for job in jobs), strict=True):
            for (training, members), results in zip(job, answer, strict=True):
                done.update(((training, member.number), own) for member, own in zip(members, results, strict=True))
        if callable(self.scoring):
            # Only a successful call tells whether a function gives one score or several.
            _insert_error_scores([result for own in done.values() for result in own], _number(self.error_score))
        return lambda folds: [done[training, one.number][test] for one in candidates for training, test in folds]

    def _table(self, candidates: list[Params], results: list[_fits.Result]) -> dict[str, Any]:
        return self._format_results(candidates, len(results) // len(candidates), results)  # type: ignore[no-any-return]

    def _choose(self, table: dict[str, Any], metric: Any) -> int | None:
        if callable(self.refit):
            return int(self._select_best_index(self.refit, metric, table))
        return choose(table[f"mean_test_{metric}"])

    def _score_the_search(
        self, work: Plan, candidates: list[Params], results: Results, metric: Any, has_choice: bool
    ) -> None:
        """Repeats the choice inside each outer fold. With one candidate, its own score is unbiased."""
        chosen = [] if has_choice else results(work.folds)[: len(work.folds)]
        for outer, inner in work.nest:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
                table = self._table(candidates, results(inner))
            on_outer = results([outer])
            if not callable(self.refit):
                # A candidate that cannot be fitted on the whole training set could not be chosen from it.
                table[f"mean_test_{metric}"][[result["fit_error"] is not None for result in on_outer]] = np.nan
            if (choice := self._choose(table, metric)) is None:
                message = "no candidate can be fitted and scored on all inner folds of an outer fold"
                warnings.warn(f"nested_score_ is NaN: {message}. Pass nested=False to do without it.", stacklevel=4)
                chosen = []
                break
            chosen.append(on_outer[choice])

        def scores(name: Any) -> Any:
            return np.array([own["test_scores"][name] if self.multimetric_ else own["test_scores"] for own in chosen])

        if chosen and self.multimetric_ and callable(self.refit):
            self.nested_scores_ = {name: scores(name) for name in chosen[0]["test_scores"]}
            self.nested_score_ = {name: float(own.mean()) for name, own in self.nested_scores_.items()}
        else:
            self.nested_scores_ = scores(metric)
            self.nested_score_ = float(self.nested_scores_.mean()) if chosen else np.nan

    def _refit(self, x: Any, y: Any, params: Params, groups: Indices | None) -> None:
        self.best_estimator_ = clone(self.estimator).set_params(**clone(self.best_params_, safe=False))
        started = time.perf_counter()
        with grouped_inside(self.best_estimator_, x, y, groups):
            self.best_estimator_.fit(*((x,) if y is None else (x, y)), **params)
        self.refit_time_ = time.perf_counter() - started
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(self.best_estimator_, "feature_names_in_"):
            self.feature_names_in_ = self.best_estimator_.feature_names_in_

    def get_metadata_routing(self) -> Any:
        """As GridSearchCV's, except that `groups` is always requested."""
        mapping = MethodMapping().add(caller="fit", callee="split")
        return super().get_metadata_routing().add(groups=GroupKFold(), method_mapping=mapping)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags = get_tags(self.estimator).target_tags
        return tags


def _codes(x: Any, groups: Any) -> Indices | None:
    if groups is None:
        return None
    groups = column_or_1d(check_array(groups, input_name="groups", ensure_2d=False, dtype=None))
    check_consistent_length(x, groups)
    return np.unique(groups, return_inverse=True)[1]


def _number(error_score: Any) -> Any:
    return np.nan if error_score == "raise" else error_score
